package wake

import "time"

// yieldEvery is less than the 10 ms for which Go lets one goroutine run.
const yieldEvery = 8 * time.Millisecond

// A Yielder tells a goroutine that serves calls without a pause when to pass through Go's scheduler.
// Otherwise Go's monitor thread steps in, and then wakes thousands of times a second on the tree's cores.
type Yielder struct{ last time.Time }

// Due reports whether it is time for runtime.Gosched. It is called between two calls.
func (y *Yielder) Due() bool {
	running := time.Since(y.last)
	if running > yieldEvery {
		y.last = time.Now()
	}
	return running > yieldEvery && running < 2*yieldEvery // after longer, the goroutine has been asleep
}
