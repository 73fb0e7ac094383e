package supervisor

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"ksupervise/supervisor/internal/notify"
	"ksupervise/supervisor/internal/ptrace"
	"ksupervise/supervisor/internal/tree"
	"ksupervise/supervisor/internal/wake"
	"ksupervise/syscalls"
)

// A notifyLoop feeds the opens that come by seccomp notification to the pipeline. It has
// threads of its own, the receivers, which wait for no more than the trace thread does.
type notifyLoop struct {
	*pipeline
	mail    *wake.Mailbox
	returns returns // used only on the trace thread

	listener *notify.Listener           // used only on the trace thread; nil until the stub has become the command
	awake    [maxReceivers]atomic.Int64 // each receiver's thread, while it runs
}

const maxReceivers = 4

// receivers returns how many there are. One is busy only while a tracee waits, and that tracee needs a core afterwards.
func receivers() int { return min(max(runtime.NumCPU()/2, 1), maxReceivers) }

// start takes over the listener that the stub has sent.
func (n *notifyLoop) start(fd int) {
	n.listener = notify.NewListener(fd, n.notification)
	for i := range receivers() {
		go n.receive(n.listener, &n.awake[i])
	}
}

// stop closes the listener. Older kernels do not wake its receivers when the last process has ended, so it does.
func (n *notifyLoop) stop() {
	if n.listener != nil {
		n.listener.Close()
		n.listener = nil
	}
	go func() {
		for i := range n.awake {
			for ; n.awake[i].Load() != 0; time.Sleep(10 * time.Millisecond) {
				wake.Thread(n.awake[i].Load()).Interrupt()
			}
		}
	}()
}

func (n *notifyLoop) betweenHandOvers(f func()) { n.listener.BetweenHandOvers(f) }

func (n *notifyLoop) receive(listener *notify.Listener, thread *atomic.Int64) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	thread.Store(int64(wake.Self()))
	defer thread.Store(0)
	var yielder wake.Yielder
	for {
		if yielder.Due() { // which is much quicker for a goroutine that is not locked
			runtime.UnlockOSThread()
			runtime.Gosched()
			runtime.LockOSThread()
			thread.Store(int64(wake.Self()))
		}
		switch received, err := listener.Receive(); {
		case err == nil:
			n.received(listener, received)
		case errors.Is(err, os.ErrClosed):
			return
		case !errors.Is(err, unix.EINTR) && !errors.Is(err, unix.ENOENT):
			n.recorder.kill(fmt.Errorf("receiving a seccomp notification: %w", err))
			return
		}
	}
}

func (n *notifyLoop) received(listener *notify.Listener, received notify.Call) {
	t := n.tree.Thread(int(received.TID))
	if t == nil { // it has ended since
		listener.Answer(received.ID, -int64(unix.ESRCH))
		return
	}
	c := call{
		Call: syscalls.Lookup(uint64(received.Number)), args: received.Args, thread: t, notified: true,
		waiting: func() bool { return listener.Waiting(received.ID) },
	}
	t.Open.Blocked.Store(false)
	n.tree.Cwd.Seen(t)
	deliver := func(r reply) { n.deliver(listener, received.ID, c, r) }
	if n.notification.Undisturbed {
		n.serveToTheEnd(c, deliver)
	} else {
		n.serveOnce(c, deliver)
	}
}

// serveToTheEnd serves a call, on a worker if need be.
func (n *notifyLoop) serveToTheEnd(c call, deliver func(reply)) {
	n.serve(c, func(r reply) {
		if r.kind == replyLater {
			finishOnWorker(c, r, deliver)
		} else {
			deliver(r)
		}
	})
}

// serveOnce is for kernels on which a signal takes the thread out of a call that we are
// serving, and it then makes the call again. A change must not be repeated, so a thread's
// calls are served in turn, and a descriptor that came too late is kept for the next.
func (n *notifyLoop) serveOnce(c call, deliver func(reply)) {
	open := &c.thread.Open
	inTurn := func(r reply) {
		defer open.Turn.Unlock()
		deliver(r)
	}
	serve := func() {
		if kept, ok := open.TakeKept(c.args, func() (string, error) { return ptrace.Memory(c.thread.TID).ReadString(c.args[c.Path.Name]) }); ok {
			inTurn(reply{kind: replyDescriptor, descriptor: kept.FD, closeOnExec: kept.CloseOnExec, changedPath: kept.Path})
		} else {
			n.serveToTheEnd(c, inTurn)
		}
	}
	if open.Turn.TryLock() {
		serve()
		return
	}
	go func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		open.Turn.Lock()
		if c.waiting() {
			serve()
		} else {
			open.Turn.Unlock()
		}
	}()
}

func (n *notifyLoop) deliver(listener *notify.Listener, id uint64, c call, r reply) {
	t := c.thread
	if r.kind != replyRestart {
		t.Open.Blocked.Store(false)
	}
	switch {
	case n.recorder.stopped.Load(): // the thread is about to be killed
		r.discard()
	case r.kind == replyResult:
		listener.Answer(id, r.result)
	case r.kind == replyDescriptor:
		switch handed := listener.HandOver(id, r.descriptor, r.closeOnExec); {
		case handed:
		case r.changedPath != "":
			t.Open.Keep(tree.KeptOpen{Args: c.args, Path: r.changedPath, FD: r.descriptor, CloseOnExec: r.closeOnExec})
		default:
			r.discard()
		}
	case r.kind == replyLetThrough && r.returned == nil:
		listener.LetThrough(id)
	default:
		n.mail.Post(func() { n.deliverWithPtrace(listener, id, t, r) })
	}
}

// deliverWithPtrace gives the replies that need the trace thread: a restart, and letting through a
// call whose result we want. For the second, the call is first made again under ptrace's eye.
func (n *notifyLoop) deliverWithPtrace(listener *notify.Listener, id uint64, t *tree.Thread, r reply) {
	if t.Gone() || !listener.Waiting(id) {
		return
	}
	if r.kind == replyLetThrough {
		if n.returns.await(t, r.returned) {
			listener.LetThrough(id)
			return
		}
		r = restart(ptrace.RestartAlways)
	}
	ptrace.Tracee(t.TID).Interrupt() // the kernel restarts a call only if the thread has a reason to look at its signals
	listener.Answer(id, r.result)
}

// signalled is for a thread that has stopped at a signal. If that came while an open waited
// for us, the open must not fail with EINTR, unless the program would have been waiting anyway.
func (n *notifyLoop) signalled(t *tree.Thread) {
	if n.routing.NotifyChanges && !t.Open.Blocked.Swap(false) {
		ptrace.Tracee(t.TID).RestartIfInterrupted(func(number uint64, args *[6]uint64) bool {
			return n.routing.Notifies(syscalls.Lookup(number), args)
		})
	}
}
