package wrap

import (
	"fmt"
	"slices"
	"sync"
)

// maxBatch is the most messages that one batch may have.
const maxBatch = 10_000

// A batch collects the answers to requests that the client sent as one array,
// as revision 2025-03-26 allows. Most servers do not read such an array, so the
// server gets its messages one by one.
type batch struct {
	mu      sync.Mutex // guards the rest
	waiting int        // answers still to come
	answers []value
	size    int
}

func (b *batch) expect() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.waiting++
}

// add takes an expected answer, or nil if there will be none. After the last, it returns the line for the client.
func (b *batch) add(id, answer value) (line []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if answer != nil {
		if b.size+len(answer) > maxLine {
			answer = failure(id, internalError, "the answer to the batch "+tooLong).value()
		}
		b.answers, b.size = append(b.answers, answer), b.size+len(answer)
	}
	if b.waiting--; b.waiting > 0 || len(b.answers) == 0 {
		return nil
	}
	return append(array(b.answers), '\n')
}

// batchFromClient forwards each item of a JSON array that is not empty.
func (r *Relay) batchFromClient(line []byte, items []value) {
	if len(items) > maxBatch {
		r.client.put(r.failureWithoutID(invalidRequest, fmt.Sprintf("the batch has more than %d messages", maxBatch)).line())
		return
	}
	if all, _ := messages(line); all != nil && !slices.ContainsFunc(all, func(m message) bool { return !m.isResponse() }) {
		r.server.put(line) // it answers a batch of the server's
		return
	}
	b := &batch{waiting: 1} // so that it cannot be complete before its last request has been sent
	for _, item := range items {
		m := message{item.object()}
		if m.isRequest() || !m.valid() {
			b.expect()
		}
		if m.valid() {
			r.forward(m, append(slices.Clone(item), '\n'), b)
		} else {
			r.respond(b, m.id(), failure(m.id(), invalidRequest, "an item of the batch "+malformed).value())
		}
	}
	r.respond(b, nil, nil)
}

// respond sends an answer to the client, or adds it to its batch. A nil answer says that there will be none.
func (r *Relay) respond(b *batch, id, answer value) {
	if b != nil {
		if line := b.add(id, answer); line != nil {
			r.client.put(line)
		}
	} else if answer != nil {
		r.client.put(append(answer, '\n'))
	}
}
