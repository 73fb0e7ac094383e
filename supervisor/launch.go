package supervisor

import (
	"errors"
	"fmt"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"ksupervise/diag"
	"ksupervise/supervisor/internal/message"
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
		if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.ENOMEM) {
			err = fmt.Errorf("%w; %s", err, message.LimitsHint)
		}
		return nil, fmt.Errorf("starting the command: %w", err)
	}
	return p, nil
}

// lastWords returns the first line that the stub, which has ended, wrote.
func (p *stubProcess) lastWords() string {
	text := make([]byte, 1024)
	n, _ := unix.Read(p.messages, text)
	line, _, _ := strings.Cut(strings.TrimSpace(string(text[:max(n, 0)])), "\n")
	return line
}

// seize gives the stub its plan, and starts tracing it. On the trace thread.
func (p *stubProcess) seize(plan stub.Plan, command *message.Command) error {
	plan.Path, plan.Argv, plan.Env = command.Path, command.Argv, command.Env
	if len(plan.Argv) > 0 {
		plan.Name = diag.Printable(plan.Argv[0])
	}
	// A long plan waits for its reader, so this comes before the stub can stop for its tracer.
	if err := plan.Send(p.gate); err != nil {
		return err
	}
	return ptrace.Seize(p.pid)
}

// openGate lets the stub go on. If it has died, the trace loop will hear of that.
func (p *stubProcess) openGate() { _ = unix.Send(p.gate, []byte{1}, unix.MSG_NOSIGNAL) }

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
		return fmt.Errorf("the process that confines the command could not start (%s); %s", said, message.LimitsHint)
	case status.Signaled() && status.Signal() != unix.SIGSEGV:
		return nil
	}
	return fmt.Errorf("%w, with status %d; %s", errStubSilent, exitStatus(status), message.LimitsHint)
}
