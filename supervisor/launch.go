package supervisor

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"ksupervise/diag"
	"ksupervise/supervisor/internal/ptrace"
	"ksupervise/supervisor/internal/stub"
)

// A stubProcess is the process that confines itself and then becomes the command. It
// waits at the gate, a socket to us, and leaves if that is closed before we open it.
type stubProcess struct {
	pid  int
	gate *os.File
	said chan string // gets all that it wrote to the gate, once it has closed its end
}

const limitsHint = "the limits on processes (ulimit -u) or on memory (ulimit -v) may be too low"

// startStub starts the stub. gotListener is called, on another goroutine, with the seccomp listener that it sends.
func startStub(s *setup, cmd *Command, gotListener func(fd int)) (*stubProcess, error) {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(ends[1])
	floor := -1
	if s.floor != nil {
		floor = s.floor.FD
	}
	files := stub.Files(ends[1], [3]uintptr{cmd.Streams[0].Fd(), cmd.Streams[1].Fd(), cmd.Streams[2].Fd()}, floor)
	pid, err := syscall.ForkExec("/proc/self/exe", []string{"ksupervise-stub"}, &syscall.ProcAttr{Dir: cmd.Dir, Env: stub.Environment, Files: files})
	if err != nil {
		unix.Close(ends[0])
		if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.ENOMEM) {
			err = fmt.Errorf("%w; %s", err, limitsHint)
		}
		return nil, fmt.Errorf("starting the command: %w", err)
	}
	p := &stubProcess{pid: pid, gate: os.NewFile(uintptr(ends[0]), "the stub's gate"), said: make(chan string, 1)}
	go p.listen(ends[0], gotListener)
	return p, nil
}

// listen reads the gate until the stub has become the command or has ended.
func (p *stubProcess) listen(gate int, gotListener func(fd int)) {
	defer p.gate.Close()
	var said strings.Builder
	text, control := make([]byte, 1024), make([]byte, unix.CmsgSpace(4))
	for {
		n, controlLength, _, _, err := unix.Recvmsg(gate, text, control, unix.MSG_CMSG_CLOEXEC)
		if errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil || n == 0 {
			p.said <- said.String()
			return
		}
		said.Write(text[:n])
		if messages, _ := unix.ParseSocketControlMessage(control[:controlLength]); len(messages) > 0 {
			if fds, _ := unix.ParseUnixRights(&messages[0]); len(fds) > 0 {
				gotListener(fds[0])
			}
		}
	}
}

// seize gives the stub its plan, and starts tracing it. On the trace thread.
func (p *stubProcess) seize(s *setup, cmd *Command) error {
	filter, err := s.filter()
	if err != nil {
		return err
	}
	plan := stub.Plan{Floor: s.floor != nil, Filter: filter, FilterFlags: s.notification.FilterFlags(), Path: cmd.Path, Argv: cmd.Argv, Env: cmd.Env}
	if len(cmd.Argv) > 0 {
		plan.Name = diag.Printable(cmd.Argv[0])
	}
	encoded, err := plan.Encode()
	if err != nil {
		return err
	}
	// A long plan waits for its reader, so this comes before the stub can stop for its tracer.
	if _, err := p.gate.Write(encoded); err != nil {
		return err
	}
	return ptrace.Seize(p.pid)
}

// openGate lets the stub go on. If it has died, the trace loop will hear of that.
func (p *stubProcess) openGate() { _, _ = p.gate.Write([]byte{1}) }

// abandon sees out a stub that could not be seized, and returns the results of the run.
func (p *stubProcess) abandon(cause error) (int, error) {
	if gate, err := p.gate.SyscallConn(); err == nil {
		_ = gate.Control(func(fd uintptr) { _ = unix.Shutdown(int(fd), unix.SHUT_WR) })
	}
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
	said, _, _ := strings.Cut(strings.TrimSpace(<-p.said), "\n")
	switch {
	case said != "" && status.ExitStatus() == stub.Failed:
		return errors.New(said)
	case said != "": // the Go runtime's last words
		return fmt.Errorf("the process that confines the command could not start (%s); %s", said, limitsHint)
	case status.Signaled() && status.Signal() != unix.SIGSEGV:
		return nil
	}
	return fmt.Errorf("%w, with status %d; %s", errStubSilent, exitStatus(status), limitsHint)
}
