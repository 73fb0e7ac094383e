package supervisor

import (
	"errors"
	"fmt"
	"os"
	"syscall"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"

	"ksupervise/decide"
	"ksupervise/diag"
	"ksupervise/supervisor/internal/stub"
	"ksupervise/syscalls"
)

const traceOptions = unix.PTRACE_O_EXITKILL | unix.PTRACE_O_TRACESECCOMP | unix.PTRACE_O_TRACESYSGOOD |
	unix.PTRACE_O_TRACEFORK | unix.PTRACE_O_TRACEVFORK | unix.PTRACE_O_TRACECLONE | unix.PTRACE_O_TRACEEXEC

// startStub starts the process that will become the command. It waits at the
// gate, and leaves if that closes unopened.
func (s *Supervisor) startStub(cmd *Command) (pid int, gate *os.File, err error) {
	var pipe [2]int
	if err := unix.Pipe2(pipe[:], unix.O_CLOEXEC); err != nil {
		return 0, nil, err
	}
	defer unix.Close(pipe[0])
	files := []uintptr{cmd.Streams[0].Fd(), cmd.Streams[1].Fd(), cmd.Streams[2].Fd(), uintptr(pipe[0])}
	if s.floor.abi > 0 {
		files = append(files, uintptr(s.floor.fd))
	}
	pid, err = syscall.ForkExec("/proc/self/exe", []string{"ksupervise-stub"}, &syscall.ProcAttr{Dir: cmd.Dir, Env: stub.Environment, Files: files})
	if err != nil {
		unix.Close(pipe[1])
		return 0, nil, fmt.Errorf("starting the command: %w", err)
	}
	return pid, os.NewFile(uintptr(pipe[1]), "the launch stub"), nil
}

// launch takes hold of the stub and lets it go on, or else sees it out. On the trace thread.
func (s *Supervisor) launch(cmd *Command, pid int, gate *os.File) error {
	err := s.openGate(cmd, pid, gate)
	_ = gate.Close()
	if err == nil || s.tree.main != 0 { // the trace loop will hear of its end
		return nil
	}
	var status unix.WaitStatus
	if _, _ = unix.Wait4(pid, &status, 0, nil); status.Signaled() { // by Ctrl-C, say
		s.status = 128 + int(status.Signal())
		return nil
	}
	return err
}

func (s *Supervisor) openGate(cmd *Command, pid int, gate *os.File) error {
	plan, err := s.plan(cmd)
	if err != nil {
		return err
	}
	// A long plan waits for its reader, so this comes before the stub can stop for its tracer.
	if _, err := gate.Write(plan); err != nil {
		return err
	}
	if errno := ptrace(unix.PTRACE_SEIZE, pid, 0, traceOptions); errno != 0 {
		return noPtrace(errno)
	}
	s.tree.main = pid
	if s.tree.adopt(pid) == nil {
		s.end(errors.New("the command cannot be seen in /proc, which must be mounted for this PID namespace"))
		return unix.Kill(pid, unix.SIGKILL)
	}
	_, err = gate.Write([]byte{1})
	return err
}

func assembleFilter(p *decide.Policy) ([]unix.SockFilter, error) {
	program, err := syscalls.Filter(p.Watch == decide.WatchChanges)
	if err != nil {
		return nil, err
	}
	raw, err := bpf.Assemble(program)
	filter := make([]unix.SockFilter, len(raw))
	for i, r := range raw {
		filter[i] = unix.SockFilter{Code: r.Op, Jt: r.Jt, Jf: r.Jf, K: r.K}
	}
	return filter, err
}

func (s *Supervisor) plan(cmd *Command) ([]byte, error) {
	filter, err := s.filter()
	if err != nil {
		return nil, err
	}
	plan := stub.Plan{Floor: s.floor.abi > 0, Filter: filter, Path: cmd.Path, Argv: cmd.Argv, Env: cmd.Env}
	if len(cmd.Argv) > 0 {
		plan.Name = diag.Printable(cmd.Argv[0])
	}
	return plan.Encode()
}

func noPtrace(errno unix.Errno) error {
	remedy := "allow ptrace in the container's seccomp profile or the security module, and do not run ksupervise under a debugger or strace -f"
	if scope, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope"); len(scope) > 0 && scope[0] >= '2' {
		remedy = fmt.Sprintf("the sysctl kernel.yama.ptrace_scope is %c, and must be 0 or 1", scope[0])
	}
	return fmt.Errorf("ptrace is denied (%w): %s", errno, remedy)
}
