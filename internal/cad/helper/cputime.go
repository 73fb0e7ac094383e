package helper

import (
	"context"
	"time"

	"golang.org/x/sys/unix"
)

// A CPUClock measures the processor time of a process or a thread. A limit on that
// time, unlike one on the wall's, does not depend on how busy the machine is.
type CPUClock int32

// ProcessClock returns the clock of a process. Its number is that of clock_getcpuclockid(3).
func ProcessClock(pid int) CPUClock { return CPUClock(^pid<<3 | 2) }

// ThreadClock returns the clock of the calling thread, to which the goroutine must be locked.
// Its number is that of pthread_getcpuclockid(3).
func ThreadClock() CPUClock { return CPUClock(^unix.Gettid()<<3 | 6) }

// Used returns the time so far, or 0 once the process or thread is gone.
func (c CPUClock) Used() time.Duration {
	var t unix.Timespec
	_ = unix.ClockGettime(int32(c), &t)
	return time.Duration(t.Nano())
}

// patience is how many times its limit a piece of work may take by the wall's clock. It ends work that only waits.
const patience = 10

// WithLimit is context.WithTimeout for the time on this clock. At the limit, the cause is context.DeadlineExceeded.
func (c CPUClock) WithLimit(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithTimeout(ctx, patience*limit)
	ctx, stop := context.WithCancelCause(ctx)
	end := c.Used() + limit
	go func() {
		for left := limit; left > 0; left = end - c.Used() {
			select {
			case <-ctx.Done():
				return
			case <-time.After(max(left, time.Millisecond)):
			}
		}
		stop(context.DeadlineExceeded)
	}()
	return ctx, cancel
}
