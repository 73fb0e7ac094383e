package supervisor

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"ksupervise/decide"
	"ksupervise/diag"
	"ksupervise/syscalls"
)

// A call is a system call at which a thread has stopped. Its arguments are
// registers, which no other thread can change; what they point to is not safe.
type call struct {
	*syscalls.Call
	task *task
	args [6]uint64
	// spent is closed when the thread runs again, which spares it the wait. That does not
	// suit a call that removes a name: NFS would keep the file under another.
	spent decide.Object
}

// An outcome is what to do with a stopped call.
type outcome struct {
	action action
	result int64 // for answered: what the call returns
}

type action int

const (
	answered action = iota // the kernel skips the call; the zero outcome is never a pass
	passed                 // the kernel runs it
	deferred               // the thread stays stopped until someone calls act
)

var proceed = outcome{action: passed}

func fail(errno unix.Errno) outcome { return outcome{result: -int64(errno)} }

// answer passes on the result of a call that the supervisor made.
func answer(err error) outcome {
	if err == nil {
		return outcome{}
	}
	errno, ok := errors.AsType[unix.Errno](err)
	if !ok {
		errno = unix.EIO
	}
	return fail(errno)
}

func asError(errno unix.Errno) error {
	if errno == 0 {
		return nil
	}
	return errno
}

// int returns an argument as the kernel reads an int.
func (c *call) int(arg int) int { return int(int32(c.args[arg])) }

func (c *call) flags() int {
	if c.Flags == syscalls.None {
		return 0
	}
	return c.int(c.Flags)
}

// then has f run when the call has returned.
func (c *call) then(f func(result int64)) {
	earlier := c.task.after
	c.task.after = func(result int64) {
		if earlier != nil {
			earlier(result)
		}
		f(result)
	}
}

// rewrite changes an argument for the kernel, and puts the old value back for the program.
func (c *call) rewrite(arg int, value int) error {
	t, old := c.task, c.args[arg]
	c.then(func(int64) { _ = t.setArgument(arg, old) })
	return t.setArgument(arg, uint64(value))
}

func (s *Supervisor) view(t *task) decide.View {
	// Where the supervisor will act on the object itself, it must be the very one.
	acts := s.call.Class == syscalls.Alter || s.call.Class == syscalls.Connect ||
		s.floor.abi < abiRefer && (s.call.Class == syscalls.Rename || s.call.Class == syscalls.Link)
	return decide.View{PID: t.pid, TID: t.tid, Chrooted: s.chrooted, Quick: !acts, Tree: &s.tree}
}

// stopped serves a seccomp stop: decode, decide, record, act.
func (s *Supervisor) stopped(t *task) {
	info, errno := t.syscallInfo()
	if errno != 0 {
		t.kill()
		return
	}
	// The number decides, not the filter's data, which a filter of the tracee's own could replace.
	s.call = call{Call: syscalls.Lookup(info.number), task: t, args: info.args}
	if info.arch != syscalls.Arch() {
		s.call.Call = &syscalls.Call{Name: "interface of another architecture", Class: syscalls.Forbidden, Reason: "32-bit programs cannot be supervised"}
	}
	result := s.judge(&s.call)
	if s.failure == nil { // or else it is not on record, and the thread has been killed
		t.act(result)
	}
	s.call.spent.Close()
}

func (s *Supervisor) judge(c *call) (result outcome) {
	defer func() {
		if cause := recover(); cause != nil {
			result = s.trouble(fmt.Errorf("%v", cause))
		}
	}()
	if !c.Applies(&c.args) {
		return proceed
	}
	switch c.Class {
	case syscalls.Free:
		return proceed
	case syscalls.Forbidden:
		return s.forbid(c, diag.Deny, c.Reason)
	case syscalls.Open:
		return s.open(c)
	case syscalls.Look, syscalls.Watch:
		return s.look(c)
	case syscalls.Exec:
		return s.exec(c)
	case syscalls.Create, syscalls.Remove:
		return s.name(c)
	case syscalls.Rename, syscalls.Link:
		return s.move(c)
	case syscalls.Alter:
		return s.asTracee(c.task.tid, func() outcome { return s.alter(c) })
	case syscalls.Socket:
		return s.socket(c)
	case syscalls.Connect:
		return s.connect(c)
	case syscalls.Bind:
		return s.bind(c)
	case syscalls.Listen:
		return s.listen(c)
	case syscalls.Send:
		return s.send(c)
	case syscalls.SocketOption:
		return s.socketOption(c)
	case syscalls.Signal:
		return s.signal(c)
	case syscalls.Process:
		return s.actOnProcess(c)
	case syscalls.Control:
		return s.control(c)
	case syscalls.IPC:
		return s.useIPC(c)
	}
	return fail(unix.ENOSYS)
}

// refuse records a refusal or a probe of the current call. It reports whether
// the attempt is a harmless habit of the program.
func (s *Supervisor) refuse(e diag.Event, v decide.Verdict) (harmless bool) {
	e.Exe, e.Reason, e.Hint, e.Grant = s.call.task.exe, v.Reason, v.Hint, v.Grant
	e.Code = map[diag.Kind]string{diag.File: diag.PathDenied, diag.Net: diag.NetworkDenied, diag.Syscall: diag.SyscallDenied}[e.Kind]
	if e.Decision == diag.Deny || e.Exists {
		if why := s.policy.Harmless(&e); why != "" {
			e.Decision, e.Reason, e.Hint, e.Grant, harmless = diag.Probe, "harmless: "+why, "", diag.Grant{}, true
		}
	}
	s.emit(s.call.task.process, e)
	return harmless
}

// allow records an allowed call.
func (s *Supervisor) allow(e diag.Event) bool {
	e.Decision = diag.Allow
	return s.emit(s.call.task.process, e)
}

func (s *Supervisor) forbid(c *call, decision diag.Decision, reason string) outcome {
	s.refuse(diag.Event{Kind: diag.Syscall, Op: c.Name, Decision: decision},
		decide.Verdict{Reason: reason, Hint: "No setting allows this. Run this step outside the sandbox, or use a mode of the program that does without it."})
	return fail(unix.EPERM)
}

// trouble answers the current call when its operands could not be had. The
// tracee gets the kernel's errno if the fault is its own; anything else is a refusal.
func (s *Supervisor) trouble(err error) outcome {
	errno, _ := errors.AsType[unix.Errno](err)
	switch errno {
	case unix.EFAULT, unix.EINVAL, unix.EBADF, unix.ENOTSOCK, unix.ENAMETOOLONG, unix.ENOENT, unix.ESRCH, unix.E2BIG, unix.ERANGE:
		return fail(errno)
	}
	if _, gone := s.call.task.syscallInfo(); gone != 0 { // killed in mid-call
		return fail(unix.ESRCH)
	}
	return s.forbid(&s.call, diag.Deny, fmt.Sprintf("the supervisor could not examine the call (%v)", err))
}
