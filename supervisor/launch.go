package supervisor

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"ksupervise/diag"
	"ksupervise/supervisor/internal/ptrace"
	"ksupervise/supervisor/internal/stub"
)

// A stubProcess is the process that confines itself and then becomes the command. It
// waits at the gate, a socket to us, and leaves if that is closed before we open it.
type stubProcess struct {
	pid      int
	gate     int
	messages int // a pipe from its stdout and stderr
}

const limitsHint = "the limits on processes (ulimit -u) or on memory (ulimit -v) may be too low"

// earlyStub is a stub that StartEarly has begun to start, until a run takes it.
var earlyStub atomic.Pointer[func() (*stubProcess, error)]

// StartEarly makes the next Run in this process a few milliseconds quicker, if it is called before the
// policy is made. It starts, on another core, the process that is to become the command. That process
// waits, holds nothing of the caller's, and ends with the caller. It has the caller's umask and limits as they are now.
func StartEarly() {
	reserveProcessors() // it stops every goroutine, which is quick while there are few
	start := sync.OnceValues(startStub)
	if earlyStub.CompareAndSwap(nil, &start) {
		go func() { _, _ = start() }()
	}
}

// takeStub returns a stub that waits at its gate.
func takeStub() (*stubProcess, error) {
	if early := earlyStub.Swap(nil); early != nil {
		return (*early)()
	}
	return startStub()
}

func startStub() (*stubProcess, error) {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(ends[1])
	// Nobody reads the pipe before the stub has ended, so a long crash report must not wait for room.
	var pipe [2]int
	if err := unix.Pipe2(pipe[:], unix.O_NONBLOCK|unix.O_CLOEXEC); err != nil {
		unix.Close(ends[0])
		return nil, err
	}
	defer unix.Close(pipe[1])
	p := &stubProcess{gate: ends[0], messages: pipe[0]}
	files := []uintptr{uintptr(ends[1]), uintptr(pipe[1]), uintptr(pipe[1])}
	p.pid, err = syscall.ForkExec("/proc/self/exe", []string{"ksupervise-stub"}, &syscall.ProcAttr{Env: stub.Environment, Files: files})
	if err != nil {
		p.close()
		if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.ENOMEM) {
			err = fmt.Errorf("%w; %s", err, limitsHint)
		}
		return nil, fmt.Errorf("starting the command: %w", err)
	}
	return p, nil
}

// listener returns the seccomp listener, which the stub has sent before it became the command.
func (p *stubProcess) listener() (int, error) {
	control := make([]byte, unix.CmsgSpace(4))
	_, length, _, _, err := unix.Recvmsg(p.gate, make([]byte, 1), control, unix.MSG_DONTWAIT|unix.MSG_CMSG_CLOEXEC)
	if messages, _ := unix.ParseSocketControlMessage(control[:max(length, 0)]); len(messages) > 0 {
		if fds, _ := unix.ParseUnixRights(&messages[0]); len(fds) > 0 {
			return fds[0], nil
		}
	}
	// The kernel drops a descriptor in silence if we have no room for it.
	return -1, fmt.Errorf("receiving the seccomp listener: %w", cmp.Or(err, error(unix.EMFILE)))
}

// lastWords returns the first line that the stub, which has ended, wrote.
func (p *stubProcess) lastWords() string {
	text := make([]byte, 1024)
	n, _ := unix.Read(p.messages, text)
	line, _, _ := strings.Cut(strings.TrimSpace(string(text[:max(n, 0)])), "\n")
	return line
}

// seize gives the stub its plan, and starts tracing it. On the trace thread.
func (p *stubProcess) seize(s *setup, cmd *Command) error {
	filter, err := s.filter()
	if err != nil {
		return err
	}
	dir, err := unix.Open(cmp.Or(cmd.Dir, "/proc/self/cwd"), unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return fmt.Errorf("starting the command: %w", err)
	}
	defer unix.Close(dir)
	plan := stub.Plan{Dir: dir, Floor: -1, Filter: filter, FilterFlags: s.notification.FilterFlags(), Path: cmd.Path, Argv: cmd.Argv, Env: cmd.Env}
	for i, stream := range cmd.Streams {
		plan.Streams[i] = int(stream.Fd())
	}
	if s.floor != nil {
		plan.Floor = s.floor.FD
	}
	if len(cmd.Argv) > 0 {
		plan.Name = diag.Printable(cmd.Argv[0])
	}
	// A long plan waits for its reader, so this comes before the stub can stop for its tracer.
	if err := plan.Send(p.gate); err != nil {
		return err
	}
	return ptrace.Seize(p.pid)
}

// openGate lets the stub go on. If it has died, the trace loop will hear of that.
func (p *stubProcess) openGate() { _ = unix.Send(p.gate, []byte{1}, unix.MSG_NOSIGNAL) }

// close releases the gate and the pipe, once the stub has ended or has become the command.
func (p *stubProcess) close() {
	unix.Close(p.gate)
	unix.Close(p.messages)
}

// abandon sees out a stub that could not be seized, and returns the results of the run.
func (p *stubProcess) abandon(cause error) (int, error) {
	_ = unix.Shutdown(p.gate, unix.SHUT_WR)
	var status unix.WaitStatus
	_, _ = unix.Wait4(p.pid, &status, 0, nil)
	if failure := p.failure(status); failure == nil || !errors.Is(failure, errStubSilent) { // it had ended first
		return exitStatus(status), failure
	}
	return 0, cause
}

var errStubSilent = errors.New("the process that confines the command ended without a word")

// failure says why the stub ended before it had put its filter on. It is nil if a signal from outside, such as Ctrl-C, ended it.
func (p *stubProcess) failure(status unix.WaitStatus) error {
	switch said := p.lastWords(); {
	case said != "" && status.ExitStatus() == stub.Failed:
		return errors.New(said)
	case said != "": // the Go runtime's last words
		return fmt.Errorf("the process that confines the command could not start (%s); %s", said, limitsHint)
	case status.Signaled() && status.Signal() != unix.SIGSEGV:
		return nil
	}
	return fmt.Errorf("%w, with status %d; %s", errStubSilent, exitStatus(status), limitsHint)
}
