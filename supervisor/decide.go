package supervisor

import (
	"golang.org/x/sys/unix"

	"ksupervise/diag"
	"ksupervise/syscalls"
)

// Stage 3, decide: ask package decide about what was resolved, and rule on the call. This stage changes nothing.

// A ruling says what becomes of a call, and what the log must have of it.
type ruling struct {
	action action
	errno  unix.Errno // for returnErrno

	events     []diag.Event // recorded before the call goes on
	change     *diag.Event  // likewise, and its outcome afterwards
	ifSucceeds []diag.Event // recorded once the call is known to have worked

	// shared are the paths in /dev/shm or /tmp that the call makes, replaces or removes.
	shared []string
	// checkAfterwards says that the program makes the call, and that what it reached is then checked.
	checkAfterwards bool
	// otherwise is, for askForHost, the refusal if no host is named.
	otherwise *ruling
}

type action int

const (
	returnErrno action = iota // the call returns errno, and nothing is done
	letThrough                // the program makes the call
	perform                   // the supervisor makes it, on what was resolved
	askForHost                // the supervisor connects the socket to a stand-in of its own, and judges what is asked there
)

var (
	// allowed lets the program make the call, with nothing to record.
	allowed = ruling{action: letThrough}
	// pretendSuccess makes the call return 0 without running. It is the zero ruling, so a forgotten case lets nothing through.
	pretendSuccess = ruling{}
)

// failWith gives the errno that the kernel would give too. It is no refusal, and is not recorded.
func failWith(errno unix.Errno) ruling { return ruling{errno: errno} }

type judge struct{ *world }

func (j judge) decide(r *resolved) (ruling, error) {
	decision := j.rule(r)
	// Explaining a refusal may need a look at the file system.
	if decision.action == returnErrno && len(decision.events) > 0 && r.file.NoWait {
		return ruling{}, errWouldWait
	}
	return decision, nil
}

func (j judge) rule(r *resolved) ruling {
	if !r.Applies(&r.args) { // a filter of the tracee's own has asked for this stop
		return allowed
	}
	switch r.Class {
	case syscalls.Free:
		return allowed
	case syscalls.Forbidden:
		return j.forbid(&r.call, r.Reason)
	case syscalls.Open:
		return j.open(r)
	case syscalls.Look, syscalls.Watch:
		return j.look(r)
	case syscalls.Exec:
		return j.exec(r)
	case syscalls.Create:
		return j.create(r)
	case syscalls.Remove:
		return j.remove(r)
	case syscalls.Rename, syscalls.Link:
		return j.move(r)
	case syscalls.Alter:
		return j.alter(r)
	case syscalls.Socket:
		return j.socket(r)
	case syscalls.Connect:
		return j.connect(r)
	case syscalls.Bind:
		return j.bind(r)
	case syscalls.Listen:
		return j.listen(r)
	case syscalls.Send:
		return j.send(r)
	case syscalls.SocketOption:
		return j.socketOption(r)
	case syscalls.Signal, syscalls.Process:
		return j.actOnProcess(r)
	case syscalls.Control:
		return j.control(r)
	case syscalls.IPC:
		return j.useIPC(r)
	}
	return failWith(unix.ENOSYS)
}
