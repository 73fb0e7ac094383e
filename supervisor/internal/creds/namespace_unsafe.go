package creds

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"ksupervise/supervisor/internal/proc"
)

// ReopenInUserNamespace opens the file that our descriptor holds, from the user namespace of the thread tid. What an id map
// shows and accepts depends on that. A process of several threads cannot join a namespace, so a forked child makes the
// open, in the table of descriptors that it shares with us. The goroutine must be locked to its thread.
func ReopenInUserNamespace(tid, held, flags int) (int, error) {
	namespace, err := unix.Open(proc.Path(tid, "ns/user"), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	name, _ := unix.BytePtrFromString(proc.OwnDescriptor(held)) // it has no NUL
	var before unix.Sigset_t
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &unix.Sigset_t{Val: [16]uint64{^uint64(0)}}, &before) // the child must not run Go's handlers
	child, errno := forkAndOpen(uintptr(namespace), name, uintptr(flags))
	var status unix.WaitStatus
	if errno == 0 {
		_, err = unix.Wait4(int(child), &status, unix.WALL, nil)
	}
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil)
	if errno == 0 && (err != nil || !status.Exited()) {
		errno = unix.EIO
	} else if errno == 0 {
		errno = unix.Errno(status.ExitStatus())
	}
	if errno != 0 {
		unix.Close(namespace)
		return -1, errno
	}
	return namespace, nil
}

// forkAndOpen starts a child that puts the opened file in place of the descriptor namespace, and exits with its errno.
// The child has no Go runtime, so this function must not grow the stack.
//
//go:nosplit
//go:norace
func forkAndOpen(namespace uintptr, name *byte, flags uintptr) (child uintptr, errno syscall.Errno) {
	if child, _, errno = syscall.RawSyscall6(unix.SYS_CLONE, unix.CLONE_FILES, 0, 0, 0, 0, 0); child != 0 || errno != 0 {
		return child, errno
	}
	var fd uintptr
	if _, _, errno = syscall.RawSyscall6(unix.SYS_SETNS, namespace, unix.CLONE_NEWUSER, 0, 0, 0, 0); errno == 0 {
		fd, _, errno = syscall.RawSyscall6(unix.SYS_OPENAT, 0, uintptr(unsafe.Pointer(name)), flags, 0, 0, 0)
	}
	if errno == 0 {
		_, _, errno = syscall.RawSyscall6(unix.SYS_DUP3, fd, namespace, unix.O_CLOEXEC, 0, 0, 0)
		_, _, _ = syscall.RawSyscall6(unix.SYS_CLOSE, fd, 0, 0, 0, 0, 0)
	}
	for {
		_, _, _ = syscall.RawSyscall6(unix.SYS_EXIT_GROUP, uintptr(errno), 0, 0, 0, 0, 0)
	}
}
