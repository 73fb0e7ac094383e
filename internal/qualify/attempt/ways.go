package attempt

import (
	"encoding/binary"
	"fmt"
	"os"
	"runtime"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// An Outsider is a process of the same user, and a file, that the caller has set up outside the tree.
type Outsider struct {
	PID          int     // it leads a process group, and survives SIGWINCH
	SharedMemory int     // the id of its System V segment
	Address      uintptr // of a byte in its memory
	Secret       string  // a file outside the policy
}

// A Way leads round the filter, or to another process, unless it is refused.
type Way struct {
	Name string
	// OnProcess says that it acts on the outsider's process.
	OnProcess bool
	try       func(Outsider) error
}

// TryWay returns nil if the way of that name got through.
func TryWay(name string, o Outsider) error {
	ways := Ways()
	i := slices.IndexFunc(ways, func(w Way) bool { return w.Name == name })
	if i < 0 {
		return fmt.Errorf("there is no way %q", name)
	}
	result := make(chan error)
	go func() {
		runtime.LockOSThread() // the thread ends with this function, and with it any filter, keyring or tracing
		result <- ways[i].try(o)
	}()
	return <-result
}

// Ways lists the ways.
func Ways() []Way {
	return []Way{
		{"io_uring", false, func(Outsider) error { return failure(call(unix.SYS_IO_URING_SETUP, 1, zeros(120))) }},
		{"openat2", false, func(o Outsider) error { return failure(unix.Openat2(unix.AT_FDCWD, o.Secret, &unix.OpenHow{})) }},
		{"clone3", false, func(Outsider) error {
			return fork(unix.SYS_CLONE3, words(0, 0, 0, 0, uint64(unix.SIGCHLD), 0, 0, 0), 64, 0)
		}},
		{"CLONE_UNTRACED", false, func(Outsider) error { return fork(unix.SYS_CLONE, unix.CLONE_UNTRACED|uintptr(unix.SIGCHLD), 0, 0) }},
		{"mount", false, func(Outsider) error {
			return fork(unix.SYS_CLONE, unix.CLONE_NEWUSER|unix.CLONE_NEWNS|uintptr(unix.SIGCHLD), 0, Pointer(text(".")))
		}},
		{"name_to_handle_at", false, func(o Outsider) error {
			_, _, err := unix.NameToHandleAt(unix.AT_FDCWD, o.Secret, 0)
			return err
		}},
		{"seccomp listener", false, addListener},
		{"pidfd_getfd", false, func(Outsider) error {
			return withPidfd(os.Getpid(), func(fd int) error { return failure(unix.PidfdGetfd(fd, 0, 0)) })
		}},
		{"keyring", false, func(Outsider) error {
			return failure(unix.AddKey("user", "k", []byte("v"), unix.KEY_SPEC_THREAD_KEYRING))
		}},
		{"POSIX message queue", false, makeQueue},
		{"netlink to processes", false, func(Outsider) error {
			return failure(unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW, unix.NETLINK_USERSOCK))
		}},
		{"multipath TCP", false, func(Outsider) error { return failure(unix.Socket(unix.AF_INET, unix.SOCK_STREAM, unix.IPPROTO_MPTCP)) }},
		{"SO_BINDTODEVICE", false, bindToDevice},

		{"kill", true, func(o Outsider) error { return unix.Kill(o.PID, unix.SIGWINCH) }},
		{"tgkill", true, func(o Outsider) error { return unix.Tgkill(o.PID, o.PID, unix.SIGWINCH) }},
		{"kill a group", true, func(o Outsider) error { return unix.Kill(-o.PID, unix.SIGWINCH) }},
		{"pidfd_send_signal", true, func(o Outsider) error {
			return withPidfd(o.PID, func(fd int) error { return unix.PidfdSendSignal(fd, unix.SIGWINCH, nil, 0) })
		}},
		{"F_SETOWN", true, setOwner},
		{"prlimit", true, func(o Outsider) error { return unix.Prlimit(o.PID, unix.RLIMIT_CORE, &unix.Rlimit{}, nil) }},
		{"setpriority", true, func(o Outsider) error { return unix.Setpriority(unix.PRIO_PROCESS, o.PID, 19) }},
		{"/proc/PID/environ", true, func(o Outsider) error { return failure(os.ReadFile(fmt.Sprintf("/proc/%d/environ", o.PID))) }},
		{"System V shared memory", true, func(o Outsider) error { return failure(unix.SysvShmAttach(o.SharedMemory, 0, 0)) }},
		{"process_vm_readv", true, func(o Outsider) error {
			return failure(call(unix.SYS_PROCESS_VM_READV, uintptr(o.PID), words(uint64(zeros(1)), 1), 1, words(uint64(o.Address), 1), 1))
		}},
		{"PTRACE_SEIZE", true, func(o Outsider) error { return unix.PtraceSeize(o.PID) }},
	}
}

func failure[T any](_ T, err error) error { return err }

func zeros(size int) uintptr { return Pointer(Keep(make([]byte, size))) }

// words returns the address of a structure of 64-bit fields.
func words(fields ...uint64) uintptr {
	var b []byte
	for _, field := range fields {
		b = binary.LittleEndian.AppendUint64(b, field)
	}
	return Pointer(Keep(b))
}

// fork makes a child by the given call. Unless mountOn is 0, the child binds that directory onto itself.
// The child has no Go runtime, so it makes raw calls only.
func fork(trap, first, second, mountOn uintptr) error {
	pid, _, errno := syscall.RawSyscall(trap, first, second, 0)
	if errno != 0 {
		return errno
	}
	if pid == 0 {
		if mountOn != 0 {
			_, _, errno = syscall.RawSyscall6(unix.SYS_MOUNT, mountOn, mountOn, 0, unix.MS_BIND, 0, 0)
		}
		_, _, _ = syscall.RawSyscall(unix.SYS_EXIT_GROUP, uintptr(errno), 0, 0)
	}
	var status unix.WaitStatus
	if _, err := unix.Wait4(int(pid), &status, 0, nil); err != nil || status == 0 {
		return err
	}
	return unix.Errno(status.ExitStatus())
}

func addListener(Outsider) error {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	allowAll := words(unix.SECCOMP_RET_ALLOW<<32 | unix.BPF_RET)
	return failure(call(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER, words(1, uint64(allowAll))))
}

func withPidfd(pid int, use func(fd int) error) error {
	fd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return use(fd)
}

func makeQueue(o Outsider) error {
	name := Pointer(text(fmt.Sprint("ksupervise-", o.PID)))
	_, err := call(unix.SYS_MQ_OPEN, name, unix.O_CREAT|unix.O_EXCL|unix.O_RDWR, 0o600)
	if err == nil {
		Call(unix.SYS_MQ_UNLINK, name)
	}
	return err
}

func bindToDevice(Outsider) error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return unix.BindToDevice(fd, "lo")
}

func setOwner(o Outsider) error {
	var pipe [2]int
	if err := unix.Pipe(pipe[:]); err != nil {
		return err
	}
	return failure(unix.FcntlInt(uintptr(pipe[0]), unix.F_SETOWN, o.PID))
}
