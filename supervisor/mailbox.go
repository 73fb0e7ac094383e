package supervisor

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// bell is a real-time signal that nothing else uses. It interrupts a thread's system call.
const bell = unix.Signal(63)

// A mailbox takes work for the trace thread, which sleeps in wait4 rather than on a channel.
type mailbox struct {
	full atomic.Bool

	mu      sync.Mutex // guards the fields below
	thread  int        // 0 while no trace thread runs
	letters []func()
}

// sigaction is the kernel's struct of that name.
type sigaction struct{ handler, flags, restorer, mask uint64 }

func swapAction(signal unix.Signal, action, old *sigaction) error {
	_, _, errno := unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(signal), uintptr(unsafe.Pointer(action)), uintptr(unsafe.Pointer(old)), 8, 0, 0)
	return asError(errno)
}

func changeFlags(signal unix.Signal, off, on uint64) error {
	var action sigaction
	if err := swapAction(signal, nil, &action); err != nil {
		return err
	}
	action.flags = action.flags&^off | on
	return swapAction(signal, &action, nil)
}

// open makes the calling thread the one that is rung. Go's handler ignores the
// bell, but asks the kernel to restart the call that it interrupts.
func (m *mailbox) open() error {
	const restart, noChildStop = 0x10000000, 1 // SA_RESTART, SA_NOCLDSTOP
	// A SIGCHLD for each stop would wake another thread for nothing.
	if err := errors.Join(changeFlags(bell, restart, 0), changeFlags(unix.SIGCHLD, 0, noChildStop), hearBell()); err != nil {
		return fmt.Errorf("preparing the trace thread: %w", err)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.thread = unix.Gettid()
	return nil
}

// hearBell unblocks the bell for the calling thread, in case the supervisor was started with it blocked.
func hearBell() error {
	return unix.PthreadSigmask(unix.SIG_UNBLOCK, &unix.Sigset_t{Val: [16]uint64{1 << (bell - 1)}}, nil)
}

func (m *mailbox) close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.thread = 0
}

// post has letter run on the trace thread, if that still runs. It does not wait.
func (m *mailbox) post(letter func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.letters = append(m.letters, letter)
	if !m.full.Swap(true) {
		go m.ring()
	}
}

// ring repeats, because a signal that comes just before wait4 interrupts nothing.
func (m *mailbox) ring() {
	for ; m.full.Load(); time.Sleep(time.Millisecond) {
		m.mu.Lock()
		thread := m.thread
		m.mu.Unlock()
		if thread == 0 {
			return
		}
		_ = unix.Tgkill(os.Getpid(), thread, bell)
	}
}

func (m *mailbox) deliver() {
	if !m.full.Load() {
		return
	}
	m.mu.Lock()
	letters := m.letters
	m.letters = nil
	m.full.Store(false)
	m.mu.Unlock()
	for _, letter := range letters {
		letter()
	}
}
