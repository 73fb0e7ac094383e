package wrap

import (
	"io"
	"slices"
	"sync"
	"time"
)

// backlog is how many bytes may wait for a peer before their source is made to wait.
const backlog = 1 << 20

// An outbox writes whole lines to one peer, in order, on a goroutine of its own.
type outbox struct {
	to   io.Writer
	done chan struct{} // closed when nothing more will be written

	mu        sync.Mutex // guards the rest
	changed   *sync.Cond
	queue     [][]byte // the first is being written
	size      int
	progress  time.Time // when the peer last took something, or had nothing to take
	unbounded bool      // put no longer waits for room
	closed    bool      // put accepts no more lines
}

func newOutbox(to io.Writer) *outbox {
	o := &outbox{to: to, done: make(chan struct{})}
	o.changed = sync.NewCond(&o.mu)
	go o.deliver()
	return o
}

// put waits for room, and reports whether the line was accepted.
func (o *outbox) put(line []byte) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	for o.size >= backlog && !o.unbounded && !o.closed {
		o.changed.Wait()
	}
	return o.add(line)
}

// offer drops the line if there is no room.
func (o *outbox) offer(line []byte) {
	o.change(func() {
		if o.size < backlog {
			o.add(line)
		}
	})
}

// add queues a line. The caller holds mu.
func (o *outbox) add(line []byte) bool {
	if o.closed {
		return false
	}
	if len(o.queue) == 0 {
		o.progress = time.Now()
	}
	o.queue, o.size = append(o.queue, line), o.size+len(line)
	o.changed.Broadcast()
	return true
}

func (o *outbox) change(f func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	f()
	o.changed.Broadcast()
}

// stopWaiting makes put accept every line at once, however many are queued.
func (o *outbox) stopWaiting() { o.change(func() { o.unbounded = true }) }

// close lets what has been accepted go out.
func (o *outbox) close() { o.change(func() { o.closed = true }) }

// next waits for a line, and returns nil at the end.
func (o *outbox) next() []byte {
	o.mu.Lock()
	defer o.mu.Unlock()
	for len(o.queue) == 0 {
		if o.closed {
			return nil
		}
		o.changed.Wait()
	}
	return o.queue[0]
}

func (o *outbox) deliver() {
	defer close(o.done)
	defer o.close()
	for line := o.next(); line != nil; line = o.next() {
		for piece := range slices.Chunk(line, 64<<10) {
			if _, err := o.to.Write(piece); err != nil {
				return
			}
			o.change(func() { o.progress = time.Now() })
		}
		o.change(func() { o.queue[0], o.queue, o.size = nil, o.queue[1:], o.size-len(line) })
	}
}

// await returns true when the outbox is done. It closes the outbox and
// returns false once the peer has taken nothing for as long as stallLimit.
func (o *outbox) await(stallLimit time.Duration) bool {
	for wait := time.Millisecond; wait > 0; {
		select {
		case <-o.done:
			return true
		case <-time.After(wait):
		}
		o.change(func() {
			if wait = stallLimit; len(o.queue) > 0 {
				wait -= time.Since(o.progress)
			}
		})
	}
	o.close()
	return false
}
