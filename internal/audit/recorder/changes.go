package recorder

import (
	"cmp"

	"golang.org/x/sys/unix"

	"ksupervise/diag"
	"ksupervise/internal/audit"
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

// Prepare does what must precede a change: hashing for the log and, with --keep, saving what the change would
// destroy. It may take long. After an error the change must not be made; otherwise its outcome must be recorded.
func (w *Writer) Prepare(change diag.Event) error { return w.tracker.Prepare(&change) }

// recordChange puts a change into the file before it is made.
func (w *Writer) recordChange(e *diag.Event) {
	f := w.scratch[:0].count("pid", e.PID)
	afterPID := len(f)
	f = f.attempt(e).change(e).numbers("calls", w.calls.of(e.PID, e.Path, e.To))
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
	if e.Op == diag.OpChmod {
		f = f.mode(e.Mode)
	}
	if e.State.Mode&unix.S_IFMT == unix.S_IFREG {
		if f = f.flag("amends", e.Op == diag.OpWrite && !e.Truncates && e.State.Size > 0).flag("unnamed", e.State.Links == 0); e.State.Links > 1 {
			f = f.integer("links", int64(e.State.Links))
		}
	}
	return f.flag("sameFile", e.ToState.Mode != 0 && e.State.Inode == e.ToState.Inode && e.State.Device == e.ToState.Device)
}

func (f fields) mode(mode uint32) fields {
	digit := func(shift int) byte { return '0' + byte(mode>>shift&7) }
	return append(f.name("mode"), '"', digit(9), digit(6), digit(3), digit(0), '"')
}

// recordOutcome leaves the record in the buffer, where the next change takes it along.
func (w *Writer) recordOutcome(e *diag.Event) {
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
	} else if e.State.Mode != 0 && e.Op.MakesFile() && e.Op != diag.OpSymlink {
		f = f.mode(e.State.Mode)
	}
	// A change that has no outcome after a kill is taken to have been made.
	if w.add(diag.Outcome, e.Time, f); e.Errno != 0 && (e.Op == diag.OpRename || e.Op == diag.OpRemove) {
		_ = w.flush() // kept in w.err
	}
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
