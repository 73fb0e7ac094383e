package supervisor

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"ksupervise/diag"
)

// trace serves the tracees until none is left. On the trace thread, like all in this file.
func (s *Supervisor) trace() {
	waiter := newWaiter()
	defer waiter.close()
	for {
		s.mail.deliver()
		tid, status, errno := waiter.next(&s.mail)
		switch errno {
		case 0:
			s.handle(tid, status)
		case unix.EINTR:
		case unix.ECHILD:
			return
		default:
			s.end(fmt.Errorf("waiting for the command: %w", errno))
			return
		}
	}
}

func (s *Supervisor) handle(tid int, status unix.WaitStatus) {
	if !status.Stopped() {
		s.exited(tid, status)
		return
	}
	t := s.tree.adopt(tid)
	if t == nil || s.ending {
		_ = unix.Kill(tid, unix.SIGKILL) // a stopped tracee's id cannot have been reused
		return
	}
	signal := status.StopSignal()
	switch event := int(status >> 16); {
	case event == unix.PTRACE_EVENT_SECCOMP:
		s.launched = true
		s.stopped(t)
	case signal == unix.SIGTRAP|0x80:
		t.returned()
	case event == unix.PTRACE_EVENT_EXEC:
		s.execed(t)
	case event == unix.PTRACE_EVENT_STOP && signal != unix.SIGTRAP:
		s.groupStopped(t, signal)
		ptrace(unix.PTRACE_LISTEN, tid, 0, 0)
	case event == unix.PTRACE_EVENT_STOP: // a new thread, or the end of a group stop
		s.continued(t)
		t.resume(0)
	case event != 0: // fork, vfork or clone: name the child while its parent is known
		if child, err := unix.PtraceGetEventMsg(tid); err == nil {
			s.tree.adopt(int(child))
		}
		t.resume(0)
	case s.isEcho(t, signal):
		t.resume(0)
	default:
		t.resume(signal)
	}
}

func (s *Supervisor) execed(t *task) {
	// A thread that execs takes over its leader's id, and neither is heard of again.
	if former, err := unix.PtraceGetEventMsg(t.tid); err == nil {
		s.tree.forget(int(former))
	}
	s.tree.forget(t.tid)
	t = &task{tid: t.tid, process: t.process}
	s.tree.tasks[t.tid] = t
	if exe, err := os.Readlink(procPath(t.tid, "exe")); err == nil {
		t.exe = exe
	}
	if s.launched && !s.jobs.begun {
		s.begin()
	}
	// Before the launch, this is the stub's own exec.
	if !s.launched || s.emit(t.process, diag.Event{Kind: diag.Exec, PPID: t.ppid, Argv: commandLine(t.pid)}) {
		t.resume(0)
	}
}

func (s *Supervisor) exited(tid int, status unix.WaitStatus) {
	t := s.tree.forget(tid)
	if t == nil || tid != t.pid { // a leader is reported last
		return
	}
	code := status.ExitStatus()
	if status.Signaled() {
		code = 128 + int(status.Signal())
	}
	isMain := tid == s.tree.main
	leftover := s.ending && !isMain && status.Signaled() && status.Signal() == unix.SIGKILL
	s.emit(t.process, diag.Event{Kind: diag.Exit, PPID: t.ppid, Started: t.started, Status: code, Leftover: leftover})
	if isMain {
		s.status, s.tree.main = code, 0
		s.end(nil)
	}
}
