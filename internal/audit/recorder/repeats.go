package recorder

import (
	"time"

	"ksupervise/diag"
)

const (
	// repeatBudget bounds the memory for recognising repeats. When it is spent all
	// is forgotten, so an event may be written in full again, but none is lost.
	repeatBudget = 2 << 20
	// repeatOverhead is about what a repeat and its place in the map take.
	repeatOverhead = 128
)

// repeats recognises events that the log already holds, and counts them.
type repeats struct {
	seen    map[string]*repeat // by members
	size    int
	counted []*repeat // those whose count is not yet written
}

type repeat struct {
	kind    diag.Kind
	members string // all but the pid
	pid     int    // 0 if several processes share the count
	count   int
	last    time.Time
}

// isRepeat counts e, which is no change, if the log already has its like.
func (w *Writer) isRepeat(e *diag.Event, members fields) bool {
	r := &w.repeats
	if known := r.seen[string(members)]; known != nil && known.kind == e.Kind {
		if known.count == 0 {
			known.pid, r.counted = e.PID, append(r.counted, known)
		} else if known.pid != e.PID {
			known.pid = 0
		}
		known.count, known.last = known.count+1, e.Time
		return true
	}
	if r.seen == nil || r.size > repeatBudget {
		w.forgetRepeats()
	}
	first := &repeat{kind: e.Kind, members: string(members)}
	r.seen[first.members], r.size = first, r.size+len(members)+repeatOverhead
	return false
}

func (w *Writer) forgetRepeats() {
	w.writeRepeats()
	w.repeats.seen, w.repeats.size = map[string]*repeat{}, 0
}

func (w *Writer) writeRepeats() {
	r := &w.repeats
	for _, known := range r.counted {
		w.writeRepeat(known)
	}
	w.writeLastChange()
	r.counted = nil
}

// writeRepeat writes the event again with its count, so that a reader needs no memory of the first.
func (w *Writer) writeRepeat(r *repeat) {
	if r.count > 0 {
		w.add(r.kind, r.last, r.fields().count("repeats", r.count))
		r.count = 0
	}
}

func (r *repeat) fields() fields {
	return append(make(fields, 0, len(r.members)+64).count("pid", r.pid), r.members...)
}
