package ptrace

import (
	"bytes"
	"runtime"
	"strconv"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A Kind is a reason for a tracee to stop.
type Kind int

// The kinds of Event.
const (
	Ended        Kind = iota // the thread is gone
	Filtered                 // the seccomp filter has stopped a call
	CallBoundary             // the thread enters or leaves a call, after ResumeUntilCall
	Executed                 // it has loaded a new program
	Forked                   // it has made a process or a thread
	JobStopped               // job control has stopped it, by Signal
	Ready                    // it is new, was continued, or met an Interrupt
	Signalled                // it is about to get Signal
)

// An Event is a stop or the end of a tracee.
type Event struct {
	Tracee Tracee
	Kind   Kind
	Signal unix.Signal
	Status unix.WaitStatus // for Ended
}

func classify(tid uintptr, status unix.WaitStatus) Event {
	e := Event{Tracee: Tracee(tid), Signal: status.StopSignal(), Status: status}
	switch event := int(status >> 16); {
	case !status.Stopped():
		e.Kind = Ended
	case event == unix.PTRACE_EVENT_SECCOMP:
		e.Kind = Filtered
	case e.Signal == unix.SIGTRAP|0x80:
		e.Kind = CallBoundary
	case event == unix.PTRACE_EVENT_EXEC:
		e.Kind = Executed
	case event == unix.PTRACE_EVENT_STOP && e.Signal != unix.SIGTRAP:
		e.Kind = JobStopped
	case event == unix.PTRACE_EVENT_STOP:
		e.Kind = Ready
	case event != 0:
		e.Kind = Forked
	default:
		e.Kind = Signalled
	}
	return e
}

const (
	// pollFor is how long the trace thread polls before it sleeps, while stops come
	// that fast. Waking a sleeping thread costs more than judging a call does.
	pollFor = 400 * time.Microsecond
	// loadLasts is how long one look at the machine's load is believed.
	loadLasts = time.Millisecond
	// crowdedLooks is how many it takes to stop polling. One may only have met a thread of ours that was about to sleep.
	crowdedLooks = 3
)

// A Waiter waits for the tracees' events.
type Waiter struct {
	busy    bool // the last event came quickly
	loadavg int  // /proc/loadavg; without it, a core is taken to be spare
	looked  time.Time
	crowded int // how many looks in a row have found more threads than cores
}

// NewWaiter returns a Waiter, which the caller closes.
func NewWaiter() *Waiter {
	fd, _ := unix.Open("/proc/loadavg", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	return &Waiter{loadavg: fd}
}

// Close releases the Waiter.
func (w *Waiter) Close() { unix.Close(w.loadavg) }

// Next returns the next event. It fails with ECHILD if no tracee is left, and with
// EINTR if a signal wakes it or, while it polls, otherWork reports true.
func (w *Waiter) Next(otherWork func() bool) (Event, error) {
	const anyChild, flags = ^uintptr(0), unix.WALL | unix.WNOTHREAD
	var status unix.WaitStatus
	began := time.Now()
	for poll := w.busy && w.coreToSpare(began); poll && time.Since(began) < pollFor; {
		tid, _, errno := unix.RawSyscall6(unix.SYS_WAIT4, anyChild, uintptr(unsafe.Pointer(&status)), flags|unix.WNOHANG, 0, 0, 0)
		if tid != 0 {
			return classify(tid, status), asError(errno)
		}
		if otherWork() {
			return Event{}, unix.EINTR
		}
		// Whatever waits for this core, which may be the tracee itself, has more use for it.
		_, _, _ = unix.RawSyscall(unix.SYS_SCHED_YIELD, 0, 0, 0)
	}
	if otherWork() {
		return Event{}, unix.EINTR
	}
	tid, _, errno := unix.Syscall6(unix.SYS_WAIT4, anyChild, uintptr(unsafe.Pointer(&status)), flags, 0, 0, 0)
	w.busy = runtime.NumCPU() > 1 && time.Since(began) < 2*pollFor // waking is part of that time
	return classify(tid, status), asError(errno)
}

// coreToSpare reports whether every thread that can run has a core. If not, polling
// takes one from them, maybe from the very tracee that it waits for.
func (w *Waiter) coreToSpare(now time.Time) bool {
	if now.Sub(w.looked) > loadLasts {
		var text [64]byte // "0.10 0.20 0.30 RUNNABLE/ALL PID"
		_, _ = unix.Pread(w.loadavg, text[:], 0)
		before, _, _ := bytes.Cut(text[:], []byte("/"))
		runnable, _ := strconv.Atoi(string(before[bytes.LastIndexByte(before, ' ')+1:]))
		if w.looked, w.crowded = now, w.crowded+1; runnable <= runtime.NumCPU() {
			w.crowded = 0
		}
	}
	return w.crowded < crowdedLooks
}
