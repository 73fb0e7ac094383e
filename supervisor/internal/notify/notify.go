// Package notify speaks seccomp's user notification, the only way to put a descriptor
// into another process. See seccomp_unotify(2).
package notify

import (
	"errors"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Support is what the kernel offers this process.
type Support struct {
	// Missing says why notification cannot be used. It is nil if it can.
	Missing error
	// Undisturbed says that once we have received a call, no signal but SIGKILL takes the
	// thread out of it (Linux 5.19). Otherwise a signal makes the call start again.
	Undisturbed bool
}

// FilterFlags returns the flags with which the filter must be installed.
func (s Support) FilterFlags() uint32 {
	switch {
	case s.Missing != nil:
		return 0
	case s.Undisturbed:
		return unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
	}
	return unix.SECCOMP_FILTER_FLAG_NEW_LISTENER
}

// Probe finds out what the kernel offers.
func Probe() Support {
	// The kernel checks the flags before it reads the filter, so EFAULT means that it knows them.
	_, _, errno := unix.RawSyscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, uintptr(Support{Undisturbed: true}.FilterFlags()), 0)
	s := Support{Undisturbed: errno == unix.EFAULT}
	if mode, err := unix.PrctlRetInt(unix.PR_GET_SECCOMP, 0, 0, 0, 0); err == nil && mode == 0 && s.Undisturbed {
		return s
	}
	tried := make(chan error)
	go func() {
		runtime.LockOSThread() // and never unlocked, so that the thread and its filter end with the goroutine
		tried <- tryListener()
	}()
	s.Missing = <-tried
	return s
}

// tryListener gives the calling thread a filter that allows everything, and a listener for it.
func tryListener() error {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	program := unix.SockFprog{Len: 1, Filter: &unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW}}
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER, uintptr(unsafe.Pointer(&program)))
	if errno == unix.EBUSY {
		return errors.New("another seccomp listener, such as a container engine's, already watches this process")
	} else if errno != 0 {
		return os.NewSyscallError("seccomp", errno)
	}
	defer unix.Close(int(fd))
	request := addRequest{flags: unix.SECCOMP_ADDFD_FLAG_SEND, source: uint32(fd)}
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, fd, unix.SECCOMP_IOCTL_NOTIF_ADDFD, uintptr(unsafe.Pointer(&request))); errno != unix.ENOENT {
		return errors.New("this kernel cannot answer a call with a descriptor, which needs Linux 5.14")
	}
	return nil
}

// A Call is a system call whose thread waits for our answer. It is the kernel's struct seccomp_notif.
type Call struct {
	ID     uint64
	TID    uint32
	_      uint32
	Number int32
	_      uint32 // the architecture: the filter sends only native calls
	_      uint64
	Args   [6]uint64
}

// response is struct seccomp_notif_resp.
type response struct {
	id    uint64
	value int64
	error int32
	flags uint32
}

// addRequest is struct seccomp_notif_addfd.
type addRequest struct {
	id                                 uint64
	flags, source, target, targetFlags uint32
}

// A Listener receives the calls of one filter. It is safe for concurrent use.
type Listener struct {
	fd          int
	closed      atomic.Bool
	undisturbed bool
	handingOver sync.RWMutex // read-locked by handOverAtOnce
}

// NewListener takes over the descriptor that installing the filter gave.
func NewListener(fd int, support Support) *Listener {
	l := &Listener{fd: fd, undisturbed: support.Undisturbed}
	runtime.AddCleanup(l, func(fd int) { unix.Close(fd) }, fd)
	// From Linux 6.6, caller and receiver can take turns on one core, which saves waking another.
	_ = unix.IoctlSetInt(fd, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	return l
}

// Close makes every later use fail. It does not wake a thread that waits in Receive. The garbage
// collector closes the descriptor once no thread has the Listener, so that none meets its number in new use.
func (l *Listener) Close() { l.closed.Store(true) }

func (l *Listener) ioctl(request uintptr, argument unsafe.Pointer) (int, error) {
	if l.closed.Load() {
		return 0, os.ErrClosed
	}
	defer runtime.KeepAlive(l)
	result, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(l.fd), request, uintptr(argument))
	if errno != 0 {
		return 0, errno
	}
	return int(result), nil
}

// uninterrupted is ioctl for a request that a signal must not make us skip.
func (l *Listener) uninterrupted(request uintptr, argument unsafe.Pointer) (int, error) {
	for {
		if result, err := l.ioctl(request, argument); !errors.Is(err, unix.EINTR) {
			return result, err
		}
	}
}

// Receive waits for a call. It fails with os.ErrClosed when no more can come. EINTR and ENOENT mean: try again.
func (l *Listener) Receive() (call Call, err error) {
	if _, err = l.ioctl(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&call)); errors.Is(err, unix.ENOENT) && l.unused() {
		err = os.ErrClosed
	}
	return call, err
}

// unused reports whether the last process under the filter has ended.
func (l *Listener) unused() bool {
	defer runtime.KeepAlive(l)
	state := []unix.PollFd{{Fd: int32(l.fd)}}
	_, _ = unix.Poll(state, 0)
	return state[0].Revents&unix.POLLHUP != 0
}

// Waiting reports whether the thread still waits for the answer to this call.
func (l *Listener) Waiting(id uint64) bool {
	_, err := l.uninterrupted(unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&id))
	return err == nil
}

// Answer makes the call return result, which is an errno if it is negative.
func (l *Listener) Answer(id uint64, result int64) {
	l.respond(response{id: id, value: max(result, 0), error: int32(min(result, 0))})
}

// LetThrough has the kernel run the call.
func (l *Listener) LetThrough(id uint64) {
	l.respond(response{id: id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE})
}

// respond fails only if the thread no longer waits.
func (l *Listener) respond(r response) {
	_, _ = l.uninterrupted(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&r))
}

// HandOver makes the call return a copy of fd, and closes fd. If a signal or death has
// taken the thread out of the call, it reports false and leaves fd open.
func (l *Listener) HandOver(id uint64, fd int, closeOnExec bool) bool {
	request := addRequest{id: id, source: uint32(fd)}
	if closeOnExec {
		request.targetFlags = unix.O_CLOEXEC
	}
	if !l.undisturbed {
		return l.handOverAtOnce(&request)
	}
	// Our copy is closed before the thread runs again. While it is open, the file cannot be
	// executed, and locks on it outlive the program's own close.
	theirs, err := l.uninterrupted(unix.SECCOMP_IOCTL_NOTIF_ADDFD, unsafe.Pointer(&request))
	return l.conclude(&request, err, func() { l.Answer(id, int64(theirs)) })
}

// handOverAtOnce adds the descriptor and answers in one step, so that a signal cannot come
// between. If we are interrupted meanwhile, the kernel answers 0 instead, so our signals are blocked.
// The calling goroutine must be locked to its thread.
func (l *Listener) handOverAtOnce(request *addRequest) bool {
	l.handingOver.RLock()
	defer l.handingOver.RUnlock()
	var before unix.Sigset_t
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &unix.Sigset_t{Val: [16]uint64{^uint64(0)}}, &before)
	request.flags = unix.SECCOMP_ADDFD_FLAG_SEND
	_, err := l.ioctl(unix.SECCOMP_IOCTL_NOTIF_ADDFD, unsafe.Pointer(request))
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil)
	return l.conclude(request, err, func() {})
}

// conclude ends a hand-over whose ADDFD gave err.
func (l *Listener) conclude(request *addRequest, err error, answer func()) bool {
	errno, isErrno := errors.AsType[unix.Errno](err)
	if err != nil && (!isErrno || errno == unix.ENOENT || errno == unix.ESRCH) {
		return false
	}
	unix.Close(int(request.source))
	if err != nil { // such as EMFILE
		l.Answer(request.id, -int64(errno))
	} else {
		answer()
	}
	return true
}

// BetweenHandOvers runs f at a moment when no thread has been answered with a descriptor
// of which we still hold a copy. It may be called on a nil Listener.
func (l *Listener) BetweenHandOvers(f func()) {
	if l != nil {
		l.handingOver.Lock()
		defer l.handingOver.Unlock()
	}
	f()
}
