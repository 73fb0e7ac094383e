package supervisor

import (
	"bytes"
	"runtime"
	"strconv"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// pollFor is how long the trace thread polls before it sleeps, while stops come
	// that fast. Waking a sleeping thread costs more than judging a call does.
	pollFor = 150 * time.Microsecond
	// loadLasts is how long one look at the machine's load is believed.
	loadLasts = time.Millisecond
)

// A waiter waits for the tracees' stops. It belongs to the trace thread.
type waiter struct {
	busy    bool // the last stop came quickly
	loadavg int  // /proc/loadavg; without it, a core is taken to be spare
	looked  time.Time
	spare   bool
}

func newWaiter() *waiter {
	fd, _ := unix.Open("/proc/loadavg", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	return &waiter{loadavg: fd}
}

func (w *waiter) close() { unix.Close(w.loadavg) }

// next returns the next stop or end of a tracee, or EINTR if there is mail.
func (w *waiter) next(mail *mailbox) (int, unix.WaitStatus, unix.Errno) {
	const anyChild, flags = ^uintptr(0), unix.WALL | unix.WNOTHREAD
	var status unix.WaitStatus
	began := time.Now()
	for poll := w.busy && w.coreToSpare(began); poll && time.Since(began) < pollFor; {
		tid, _, errno := unix.RawSyscall6(unix.SYS_WAIT4, anyChild, uintptr(unsafe.Pointer(&status)), flags|unix.WNOHANG, 0, 0, 0)
		if tid != 0 {
			return int(tid), status, errno
		}
		if mail.full.Load() { // its bell interrupts nothing here
			return 0, 0, unix.EINTR
		}
	}
	tid, _, errno := unix.Syscall6(unix.SYS_WAIT4, anyChild, uintptr(unsafe.Pointer(&status)), flags, 0, 0, 0)
	w.busy = runtime.NumCPU() > 1 && time.Since(began) < 3*pollFor // waking is part of that time
	return int(tid), status, errno
}

// coreToSpare reports whether every thread that can run has a core. If not, polling
// takes one from them, maybe from the very tracee that it waits for.
func (w *waiter) coreToSpare(now time.Time) bool {
	if now.Sub(w.looked) > loadLasts {
		var text [64]byte // "0.10 0.20 0.30 RUNNABLE/ALL PID"
		_, _ = unix.Pread(w.loadavg, text[:], 0)
		before, _, _ := bytes.Cut(text[:], []byte("/"))
		runnable, _ := strconv.Atoi(string(before[bytes.LastIndexByte(before, ' ')+1:]))
		w.looked, w.spare = now, runnable <= runtime.NumCPU()
	}
	return w.spare
}
