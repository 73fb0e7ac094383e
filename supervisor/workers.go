package supervisor

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"ksupervise/supervisor/internal/proc"
	"ksupervise/supervisor/internal/ptrace"
	"ksupervise/supervisor/internal/wake"
)

// A worker is a thread that serves one call which may wait: for a network file system, a
// lock, a peer or the other end of a FIFO. The trace thread goes on with the others meanwhile.

// signalCheck is how often we look at the signals of a thread that waits for a worker. It cannot take them by itself.
const signalCheck = 50 * time.Millisecond

// workerSlots bounds the threads. A call that finds none free waits for one.
var workerSlots = make(chan struct{}, 4096)

// finishOnWorker does the work that a reply of kind replyLater has left, and then calls deliver, once.
func finishOnWorker(c call, pending reply, deliver func(reply)) {
	var worker atomic.Int64 // its thread, while it is in a call that a signal may interrupt
	var delivered sync.Once
	done := make(chan struct{})
	go func() {
		workerSlots <- struct{}{}
		defer func() { <-workerSlots }()
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		self := wake.Self()
		for pending.kind == replyLater {
			if pending.blocks {
				worker.Store(int64(self))
				c.thread.Open.Blocked.Store(c.notified)
			}
			pending = pending.rest()
			worker.Store(0)
		}
		close(done)
		late := true
		delivered.Do(func() { late = false; deliver(pending) })
		if late {
			pending.discard()
		}
	}()
	go func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(signalCheck):
			}
			status, gone := proc.Status(c.thread.TID), !c.waiting()
			if blocked := worker.Load(); blocked != 0 && (gone || status.WaitingSignals() != 0) {
				wake.Thread(blocked).Interrupt()
			} else if blocked == 0 && (gone || status.AboutToDie()) {
				// As in the kernel, only a signal that ends the process gets it out of a look-up that hangs.
				delivered.Do(func() { deliver(restart(ptrace.RestartAlways)) })
				return
			}
		}
	}()
}
