package supervisor

import (
	"golang.org/x/sys/unix"

	"ksupervise/decide"
	"ksupervise/diag"
)

// Stage 3, decide: how a refusal is told, to the program and in the log.

var codes = map[diag.Kind]string{diag.File: diag.PathDenied, diag.Net: diag.NetworkDenied, diag.Syscall: diag.SyscallDenied}

// refuse returns the ruling for a refusal or a probe. What the program is known to try at every start becomes a probe.
func (j judge) refuse(c *call, e diag.Event, v decide.Verdict, errno unix.Errno) ruling {
	e.Exe, e.Code, e.Reason, e.Hint, e.Grant = c.thread.Exe(), codes[e.Kind], v.Reason, v.Hint, v.Grant
	if e.Decision == diag.Deny || e.Exists {
		if why := j.policy.Harmless(&e); why != "" {
			e.Decision, e.Reason, e.Hint, e.Grant = diag.Probe, "harmless: "+why, "", diag.Grant{}
		}
	}
	return ruling{errno: errno, events: []diag.Event{e}}
}

// refuseFile returns the ruling for an attempt on a file that the verdict does not allow.
func (j judge) refuseFile(r *resolved, t *target, a attempt, v decide.Verdict) ruling {
	if a.creates && t.Is(unix.S_IFDIR) && !j.visible(t) {
		// mv, ln and mkdir -p want to work in that directory, so the hint is for it and not for its parent.
		v = j.policy.File(&t.Object, decide.Write, j.tree)
	}
	e := t.event(a)
	e.Exe = r.thread.Exe()
	e, errno := j.policy.Explain(e, &t.Object, a.creates, v)
	return ruling{errno: errno, events: []diag.Event{e}}
}

// forbid refuses a call whatever it names.
func (j judge) forbid(c *call, reason string) ruling { return j.forbidAs(c, diag.Deny, reason) }

func (j judge) forbidAs(c *call, decision diag.Decision, reason string) ruling {
	return j.refuse(c, diag.Event{Kind: diag.Syscall, Op: diag.Op(c.Name), Decision: decision}, decide.Verdict{Reason: reason, Hint: decide.CallHint(c.Name)}, unix.EPERM)
}
