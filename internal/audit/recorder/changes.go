package recorder

import (
	"cmp"
	"time"

	"golang.org/x/sys/unix"

	"ksupervise/diag"
	"ksupervise/internal/audit"
	"ksupervise/internal/audit/tracker"
)

// A lastChange is the latest change in the log. The order of changes matters, so a
// change counts as a repeat only of the one just before it, by the same process.
type lastChange struct {
	repeat
	number uint64 // 0 if it gets no outcome
	done   bool   // its outcome says that it was made
	// again is the number of a repeat that is being made. It is counted if it
	// succeeds too, and is otherwise written in full.
	again uint64
}

// Prepare does the hashing that a change must wait for. It suits supervisor.Command.Prepare.
func (w *Writer) Prepare(change diag.Event, mayWait bool) (ready bool, err error) {
	var work func()
	w.mu.Lock()
	if !w.closing && w.err == nil {
		work = w.tracker.BeforeChange(&change)
	}
	w.mu.Unlock()
	if work != nil && mayWait {
		work()
	}
	return work == nil || mayWait, nil
}

// recordChange puts a change into the file before it is made.
func (w *Writer) recordChange(e *diag.Event) {
	w.fail(w.tracker.Announce(e, w.calls.numbers))
	f := w.scratch[:0].count("pid", e.PID)
	afterPID := len(f)
	f = append(f.attempt(e).change(e), w.calls.member...)
	members := f[afterPID:]
	w.scratch = f
	if last := w.lastChange; last != nil && last.pid == e.PID && last.members == string(members) {
		if last.number == 0 && e.Change == 0 {
			last.count, last.last = last.count+1, e.Time
			return
		} else if last.done && last.again == 0 && e.Change != 0 {
			last.again, last.last = e.Change, e.Time
			return
		}
	}
	w.writeLastChange()
	w.lastChange = &lastChange{repeat: repeat{kind: diag.File, members: string(members), pid: e.PID, last: e.Time}, number: e.Change}
	w.add(diag.File, e.Time, f.count("change", int(e.Change)))
	_ = w.flush() // kept in w.err
}

// change appends what is needed to make the same change again.
func (f fields) change(e *diag.Event) fields {
	f = f.flag("replaces", e.To != "" && e.ToState.Mode != 0).flag("exchange", e.Exchange).flag("truncates", e.Truncates)
	f = f.flag("directory", e.State.Mode&unix.S_IFMT == unix.S_IFDIR).text("target", e.Target)
	if e.Op == "chmod" {
		f = f.mode(e.Mode)
	}
	if e.State.Mode&unix.S_IFMT == unix.S_IFREG && e.State.Links > 1 {
		f = f.integer("links", int64(e.State.Links))
	}
	return f
}

func (f fields) mode(mode uint32) fields {
	digit := func(shift int) byte { return '0' + byte(mode>>shift&7) }
	return append(f.name("mode"), '"', digit(9), digit(6), digit(3), digit(0), '"')
}

// recordOutcome leaves the record in the buffer, where the next change takes it along.
func (w *Writer) recordOutcome(e *diag.Event) {
	w.fail(w.tracker.Outcome(e))
	switch last := w.lastChange; {
	case last != nil && e.Errno == 0 && last.again == e.Change:
		last.again, last.count = 0, last.count+1
		return
	case last != nil && e.Errno == 0 && last.number == e.Change:
		last.done = true
	default:
		w.writeLastChange()
	}
	f := w.scratch[:0].count("change", int(e.Change))
	if e.Errno != 0 {
		f = f.text("error", cmp.Or(unix.ErrnoName(e.Errno), e.Errno.Error()))
	} else if e.State.Mode != 0 && (e.Op == "create" || e.Op == "mkdir" || e.Op == "mknod") {
		f = f.mode(e.State.Mode)
	}
	w.add(diag.Outcome, e.Time, f)
}

// writeLastChange writes the repeats of the latest change. The next one is written in full.
func (w *Writer) writeLastChange() {
	last := w.lastChange
	if w.lastChange = nil; last == nil {
		return
	}
	if last.count > 0 && last.done {
		w.add(diag.File, last.last, last.fields().text("outcome", string(audit.Done)).count("repeats", last.count))
	} else {
		w.writeRepeat(&last.repeat)
	}
	if last.again != 0 {
		w.add(diag.File, last.last, last.fields().count("change", int(last.again)))
	}
}

// recordFinding logs what the tracker has learnt of a file.
func (w *Writer) recordFinding(found tracker.Finding) {
	if found.Kind != audit.Input {
		w.writeLastChange() // so that no change seems to come after the hash of its result
	}
	f := w.scratch[:0].count("input", found.Input).text("path", found.Path).content(found.Content).text("to", found.Link)
	f = f.text("via", found.Via).flag("open", found.Open).flag("unchanged", found.Unchanged).numbers("calls", found.Calls)
	w.add(found.Kind, time.Now(), f.text("reason", found.Reason))
	w.arm()
}
