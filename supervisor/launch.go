package supervisor

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"

	"ksupervise/decide"
	"ksupervise/diag"
	"ksupervise/syscalls"
)

// Go cannot run code between fork and exec, so the command starts as a stub: this
// program again, which waits until it is traced, confines itself, and execs. Its
// arguments are stubName, the watch mode, the Landlock ABI, the path, and argv.
const (
	stubName    = "ksupervise-stub"
	stubGoFD    = 3
	stubFloorFD = 4
)

const traceOptions = unix.PTRACE_O_EXITKILL | unix.PTRACE_O_TRACESECCOMP | unix.PTRACE_O_TRACESYSGOOD |
	unix.PTRACE_O_TRACEFORK | unix.PTRACE_O_TRACEVFORK | unix.PTRACE_O_TRACECLONE | unix.PTRACE_O_TRACEEXEC

// launch starts the stub and takes hold of it. On the trace thread.
func (s *Supervisor) launch(cmd Command) error {
	if err := s.floor.addStreams(s.tree.streams); err != nil {
		return err
	}
	var gate [2]int
	if err := unix.Pipe2(gate[:], unix.O_CLOEXEC); err != nil {
		return err
	}
	defer unix.Close(gate[0])
	files := []uintptr{cmd.Streams[0].Fd(), cmd.Streams[1].Fd(), cmd.Streams[2].Fd(), uintptr(gate[0])}
	if s.floor.abi > 0 {
		files = append(files, uintptr(s.floor.fd))
	}
	argv := append([]string{stubName, s.policy.Watch, strconv.Itoa(s.floor.abi), cmd.Path}, cmd.Argv...)
	pid, err := syscall.ForkExec("/proc/self/exe", argv, &syscall.ProcAttr{Dir: cmd.Dir, Env: cmd.Env, Files: files})
	if err != nil {
		unix.Close(gate[1])
		return fmt.Errorf("starting the command: %w", err)
	}
	if errno := ptrace(unix.PTRACE_SEIZE, pid, 0, traceOptions); errno != 0 {
		unix.Close(gate[1]) // the stub leaves when the gate closes unopened
		_, _ = unix.Wait4(pid, nil, 0, nil)
		return noPtrace(errno)
	}
	defer unix.Close(gate[1])
	s.tree.main = pid
	if s.tree.adopt(pid) == nil {
		return errors.New("the command cannot be seen in /proc, which must be mounted for this PID namespace")
	}
	_, err = unix.Write(gate[1], []byte{1})
	return err
}

func noPtrace(errno unix.Errno) error {
	remedy := "allow ptrace in the container's seccomp profile or the security module, and do not run ksupervise under a debugger or strace -f"
	if scope, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope"); len(scope) > 0 && scope[0] >= '2' {
		remedy = fmt.Sprintf("the sysctl kernel.yama.ptrace_scope is %c, and must be 0 or 1", scope[0])
	}
	return fmt.Errorf("ptrace is denied (%w): %s", errno, remedy)
}

func init() {
	if len(os.Args) < 5 || os.Args[0] != stubName {
		return
	}
	// Initialisation runs on the main thread, which is the one that gets traced.
	runtime.LockOSThread()
	program, argv := os.Args[3], os.Args[4:]
	if err := confine(os.Args[1] == decide.WatchChanges, os.Args[2] != "0"); err != nil {
		fmt.Fprintln(os.Stderr, "ksupervise:", err)
		os.Exit(125)
	}
	err := syscall.Exec(program, argv, os.Environ())
	if errors.Is(err, unix.ENOEXEC) { // a script without a first line, as in the shell
		err = syscall.Exec("/bin/sh", append([]string{"sh", program}, argv[1:]...), os.Environ())
	}
	fmt.Fprintf(os.Stderr, "ksupervise: %s: %v\n", diag.Printable(argv[0]), err)
	if errors.Is(err, unix.ENOENT) {
		os.Exit(127)
	}
	os.Exit(126)
}

// confine puts the calling thread under the floor and the filter. The process's
// other threads end at exec.
func confine(changesOnly, floor bool) error {
	filter, err := syscalls.Filter(changesOnly)
	if err != nil {
		return err
	}
	raw, err := bpf.Assemble(filter)
	if err != nil {
		return err
	}
	if n, _ := unix.Read(stubGoFD, make([]byte, 1)); n != 1 {
		os.Exit(125) // not traced; the supervisor says why
	}
	if err := closeInherited(); err != nil {
		return fmt.Errorf("closing inherited descriptors: %w", err)
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("setting no_new_privs: %w", err)
	}
	if err := dropCapabilities(); err != nil {
		return fmt.Errorf("dropping capabilities: %w", err)
	}
	if floor {
		if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, stubFloorFD, 0, 0); errno != 0 {
			return noLandlock(errno)
		}
	}
	program := unix.SockFprog{Len: uint16(len(raw)), Filter: (*unix.SockFilter)(unsafe.Pointer(&raw[0]))}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return fmt.Errorf("the seccomp filter was refused (%w): it needs CONFIG_SECCOMP_FILTER, and a container profile that allows seccomp", errno)
	}
	return nil
}

// closeInherited marks every descriptor above 2 to be closed at exec.
func closeInherited() error {
	entries, err := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		if fd, _ := strconv.Atoi(entry.Name()); fd > 2 {
			unix.CloseOnExec(fd)
		}
	}
	return err
}

// commandLine returns the arguments of a process that has just exec'd.
func commandLine(pid int) []string {
	text, _ := os.ReadFile(procPath(pid, "cmdline"))
	return strings.Split(strings.TrimSuffix(string(text), "\x00"), "\x00")
}
