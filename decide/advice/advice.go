// Package advice puts a refusal into words: how loudly it is told, why it happened and what would help.
// It comes after the decision, in the keeper, and cannot allow anything.
package advice

import (
	"cmp"
	"path"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"ksupervise/decide"
	"ksupervise/decide/internal/hint"
	"ksupervise/decide/internal/home"
	"ksupervise/decide/internal/probe"
	"ksupervise/decide/internal/roots"
	"ksupervise/decide/policy"
	"ksupervise/diag"
)

// An Adviser words the refusals of one policy. It is safe for concurrent use.
type Adviser struct {
	policy   *policy.Policy
	rules    decide.Rules
	roots    *roots.Set
	searches probe.Searches
	// proposable remembers the answers of mayPropose, and told which program has been told of which directory of keys.
	proposable, told sync.Map
}

// New returns the adviser for a policy and the rules that were made from it.
func New(p *policy.Policy, rules decide.Rules) *Adviser {
	return &Adviser{policy: p, rules: rules, roots: rules.Roots}
}

// words say why something was refused, and what to do about it.
type words struct {
	reason, hint string
	grant        diag.Grant
}

var codes = map[diag.Kind]string{diag.File: diag.PathDenied, diag.Net: diag.NetworkDenied, diag.Syscall: diag.SyscallDenied}

// Explain returns the event of a refusal, and the errno for the program. The event has no
// Decision if there is nothing to record: a file was missed that the user does not have either.
func (a *Adviser) Explain(r decide.Refusal) (diag.Event, unix.Errno) {
	e := r.Event
	e.Code = codes[e.Kind]
	if r.Verdict.Cause == decide.AgentsOwn && !e.Write && path.Base(e.Path) != "mem" {
		e.Decision, e.Reason = diag.Probe, "harmless: a process listing does without the agent's variables and descriptors"
		return e, unix.EACCES
	}
	if e.Address == "unix:"+policy.AbsentAgent {
		return aboutAgent(e), cmp.Or(r.Errno, unix.ENOENT)
	}
	if e.Kind == diag.File && r.Verdict.Cause != decide.Stated {
		return a.explainFile(e, &r)
	}
	if e.Kind == diag.Syscall {
		e.Hint = cmp.Or(e.Hint, hint.ForCall(string(e.Op)))
	} else if r.Verdict.Cause != decide.Stated {
		w := a.aboutAddress(&e, r.Verdict.Cause)
		e.Reason, e.Hint, e.Grant = w.reason, w.hint, w.grant
	}
	if e.Decision == diag.Deny || e.Exists {
		if why := a.harmless(&e); why != "" {
			e.Decision, e.Reason, e.Hint, e.Grant = diag.Probe, "harmless: "+why, "", diag.Grant{}
		}
	}
	return e, r.Errno
}

// mayPropose remembers the policy's answers, for which it may look through a directory.
func (a *Adviser) mayPropose(g diag.Grant) bool {
	if answer, known := a.proposable.Load(g); known {
		return answer == true
	}
	answer := a.policy.MayPropose(g)
	if file, _ := a.policy.Homes().Real(g.Value); file.Kind != home.Data && file.Unit == g.Value { // the others are many, and quickly judged
		a.proposable.Store(g, answer)
	}
	return answer
}

// firstProposable returns the zero Grant if none is.
func (a *Adviser) firstProposable(grants []diag.Grant) diag.Grant {
	if i := slices.IndexFunc(grants, a.mayPropose); i >= 0 {
		return grants[i]
	}
	return diag.Grant{}
}

// proposing completes a hint with the flag that would help, if that may be proposed.
func (a *Adviser) proposing(w words, g diag.Grant, what string) words {
	if a.mayPropose(g) {
		w.grant, w.hint = g, w.hint+", or allow "+what+" with ksupervise "+g.Flag()
	}
	w.hint += "."
	return w
}
