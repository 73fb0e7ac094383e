// Package wake gets the attention of a thread that is blocked in a system call.
package wake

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

// wakeSignal is one that nothing else sends, and that Go ignores. It is not a
// real-time signal: those are queued, and the tree could fill the user's queue.
const wakeSignal = unix.SIGPWR

// An Action is the kernel's struct sigaction. The zero Action is a signal's default.
type Action struct{ handler, flags, restorer, mask uint64 }

// SwapAction sets and gets what a signal does, behind Go's back. Either pointer may be nil.
func SwapAction(signal unix.Signal, action, old *Action) error {
	_, _, errno := unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(signal), uintptr(unsafe.Pointer(action)), uintptr(unsafe.Pointer(old)), 8, 0, 0)
	if errno != 0 {
		return errno
	}
	return nil
}

func changeFlags(signal unix.Signal, off, on uint64) error {
	var action Action
	if err := SwapAction(signal, nil, &action); err != nil {
		return err
	}
	action.flags = action.flags&^off | on
	return SwapAction(signal, &action, nil)
}

// A Thread is one that can be woken.
type Thread int

// Self returns the calling thread, to which the goroutine must be locked.
func Self() Thread {
	// The supervisor may have been started with the signal blocked.
	_ = unix.PthreadSigmask(unix.SIG_UNBLOCK, &unix.Sigset_t{Val: [16]uint64{1 << (wakeSignal - 1)}}, nil)
	return Thread(unix.Gettid())
}

// Interrupt makes the system call in which the thread waits fail with EINTR. It does
// nothing to a call that has not yet begun, so the caller repeats it. A Mailbox must have been opened.
func (t Thread) Interrupt() { _ = unix.Tgkill(os.Getpid(), int(t), wakeSignal) }

// A Mailbox takes work for the trace thread, which sleeps in wait4 and so cannot wait on a channel.
type Mailbox struct {
	full atomic.Bool

	mu     sync.Mutex // guards the fields below
	thread Thread     // 0 while no trace thread runs
	work   []func()
}

// Open makes the calling thread the one that does the work.
func (m *Mailbox) Open() error {
	const restart, noChildStop = 0x10000000, 1 // SA_RESTART, SA_NOCLDSTOP
	// Go asks the kernel to restart an interrupted call. And a SIGCHLD for each stop would wake another thread for nothing.
	if err := errors.Join(changeFlags(wakeSignal, restart, 0), changeFlags(unix.SIGCHLD, 0, noChildStop)); err != nil {
		return fmt.Errorf("preparing the trace thread: %w", err)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.thread = Self()
	return nil
}

// Close ends the waking. Work that is posted later is not done.
func (m *Mailbox) Close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.thread = 0
}

// Post has work run on the trace thread, if that still runs. It does not wait.
func (m *Mailbox) Post(work func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.work = append(m.work, work)
	if !m.full.Swap(true) && m.thread != 0 {
		m.thread.Interrupt()
		time.AfterFunc(time.Millisecond, m.remind)
	}
}

// remind wakes the thread again, in case the signal came just before it went to sleep.
func (m *Mailbox) remind() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.full.Load() && m.thread != 0 {
		m.thread.Interrupt()
		time.AfterFunc(time.Millisecond, m.remind)
	}
}

// HasWork reports whether DoWork has something to do.
func (m *Mailbox) HasWork() bool { return m.full.Load() }

// DoWork runs what has been posted.
func (m *Mailbox) DoWork() {
	if !m.full.Load() {
		return
	}
	m.mu.Lock()
	work := m.work
	m.work = nil
	m.full.Store(false)
	m.mu.Unlock()
	for _, do := range work {
		do()
	}
}
