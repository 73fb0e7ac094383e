package supervisor

import (
	"fmt"

	"golang.org/x/sys/unix"

	"ksupervise/diag"
	"ksupervise/supervisor/internal/query"
	"ksupervise/supervisor/internal/strategy"
	"ksupervise/supervisor/internal/sysv"
	"ksupervise/syscalls"
)

// Stage 3, decide, for calls on processes and System V objects, and for queries.

// signal returns the signal that a call of class Signal sends.
func (c *call) signal() unix.Signal {
	if c.Operation == syscalls.SignalThread {
		return unix.Signal(c.int(2))
	}
	return unix.Signal(c.int(1))
}

// actOnProcess lets a call go ahead if all that it reaches is the tree's.
func (j judge) actOnProcess(r *resolved) ruling {
	decision := diag.Deny
	if r.Class == syscalls.Signal && r.signal() == 0 || r.Operation == syscalls.OpenProcess { // it only asks whether the process is there
		decision = diag.Probe
	}
	byDescriptor := r.Operation == syscalls.SignalByDescriptor
	switch reach := r.aim.reach; {
	case reach == outsideProcess:
		return j.forbidAs(&r.call, decision, fmt.Sprintf("process %d is outside the supervised tree", r.aim.id))
	case reach == outsideGroup:
		return j.forbidAs(&r.call, decision, fmt.Sprintf("process group %d reaches outside the supervised tree", r.aim.id))
	case reach == manyProcesses:
		return j.forbid(&r.call, "a whole group or user reaches outside the supervised tree")
	case byDescriptor && !j.performs(strategy.SignalByPidfd):
		return allowed
	case reach == notAProcess:
		return failWith(unix.EBADF)
	case byDescriptor && r.int(3) != 0: // flags, which kill lacks
		return failWith(unix.EINVAL)
	case reach == noSuchProcess:
		return failWith(unix.ESRCH)
	case reach == partOfGroup, byDescriptor:
		return ruling{action: perform}
	case r.Operation == syscalls.ReachMemory && j.refuses(strategy.ReachMemory):
		return j.forbid(&r.call, "under --hide, and without the floor, no process may reach into the memory of another")
	}
	return allowed
}

func (j judge) control(r *resolved) ruling {
	switch {
	case r.query != nil:
		return j.answerQuery(r)
	case r.Operation == syscalls.ControlProcess && r.args[1] == 0:
		// A process that is not dumpable is hidden from an unprivileged tracer, so it is only told that it worked.
		return pretendSuccess
	case r.Operation == syscalls.Clone && r.args[0]&unix.CLONE_UNTRACED != 0:
		return j.forbid(&r.call, r.Reason)
	case r.Operation == syscalls.SetSignalOwner && r.int(r.Value) == unix.F_SETOWN_EX && j.refuses(strategy.SetSignalOwner):
		return j.forbid(&r.call, "F_SETOWN_EX could aim signals outside the supervised tree on this kernel")
	}
	return j.actOnProcess(r)
}

var kindsOfCode = map[string]diag.Kind{diag.PathDenied: diag.File, diag.NetworkDenied: diag.Net, diag.CommandRefused: diag.Syscall}

// answerQuery says what the log must have of a question from package inside. No question changes the policy.
func (j judge) answerQuery(r *resolved) ruling {
	decision, told := ruling{action: perform}, &r.query.Event
	switch r.query.Op {
	case query.Policy, query.Refusals:
	case query.Check:
		if !r.checked.Allowed { // the answer tells where an outside link leads
			decision.events = []diag.Event{{
				Kind: diag.File, Op: "stat", Path: r.checked.Resolved, Given: string(r.query.Path),
				Decision: diag.Probe, Code: diag.PathDenied, Reason: r.checked.Reason,
			}}
		}
	case query.Notice:
		decision.events = []diag.Event{{Kind: diag.Notice, Reason: told.Reason, Reported: true}}
	case query.Report:
		kind, known := kindsOfCode[told.Code]
		if !known {
			return failWith(unix.EBADMSG)
		}
		decision.events = []diag.Event{{
			Kind: kind, Decision: diag.Deny, Reported: true, Code: told.Code, Op: told.Op,
			Path: told.Path, Given: told.Given, Address: told.Address, Write: told.Write, Reason: told.Reason, Hint: told.Hint, Grant: told.Grant,
		}}
	default:
		return failWith(unix.EBADMSG)
	}
	return decision
}

// useIPC lets the tree use only the System V objects that it made.
func (j judge) useIPC(r *resolved) ruling {
	const outsiders = "that System V object was not made by the supervised tree"
	byKey := r.Operation == syscalls.GetIPC
	switch {
	case r.ipc.ownNamespace:
		return allowed
	case r.Operation == syscalls.ControlIPC && sysv.Lists(r.Op, r.int(r.Value)):
		return j.forbidAs(&r.call, diag.Probe, outsiders)
	case r.ipc.ours, byKey && r.int(0) == unix.IPC_PRIVATE:
		return allowed
	case r.ipc.exists && byKey && r.has(unix.IPC_EXCL):
		return failWith(unix.EEXIST)
	case r.ipc.exists:
		return j.forbid(&r.call, outsiders)
	case !byKey:
		return failWith(unix.EINVAL)
	case !r.has(unix.IPC_CREAT):
		return failWith(unix.ENOENT)
	}
	return ruling{action: perform} // so that it is known as the tree's before the next call is judged
}
