package recorder

import (
	"cmp"
	"io/fs"
	"strconv"
	"time"

	"ksupervise/internal/audit"
	"ksupervise/internal/audit/store"
	"ksupervise/internal/audit/tracker"
)

// ErrCallRefused marks an error of Record, at the start of a tool call, after which the run can go on but the call must not be made.
var ErrCallRefused = tracker.ErrCallRefused

func (w *Writer) startTracker(o Options, mode fs.FileMode) {
	c := tracker.Config{
		Roots: audit.Roots{Writable: append([]string{o.Workspace}, o.Writable...), Readable: o.Readable, ScratchHome: o.ScratchHome},
		Log:   findings{w}, Budget: &w.budget, Hurry: w.hurry, OnlyAtEnd: o.IsRestore,
	}
	if o.Keep {
		c.Store = &store.Writer{Dir: store.Of(w.path), Mode: mode, Limit: o.KeepLimit, Stop: w.hurry, Grown: w.Stored}
	}
	w.tracker = tracker.New(c)
}

// AddWritable says that the run may change one more path from now on, which is then hashed and kept like the others.
func (w *Writer) AddWritable(path string) { w.tracker.AddRoot(path) }

// AddReadable says that the run may read one more path from now on, which is then hashed as an input even if it lies in /tmp.
func (w *Writer) AddReadable(path string) { w.tracker.AddReadable(path) }

// Mark logs that ksupervise is about to restore or prune the run whose log is at path. op says which.
func (w *Writer) Mark(op, path string) error {
	log := findings{w}
	log.Add(tracker.Finding{Kind: audit.Kept, Op: op, Path: path})
	return log.Flush()
}

// findings is the log as the tracker sees it.
type findings struct{ *Writer }

func (w findings) Add(found tracker.Finding) {
	w.background(func() {
		if found.Kind != audit.Input {
			w.writeLastChange() // so that no change seems to come after the record of its result
		}
		f := w.scratch[:0].text("op", found.Op).count("input", found.Input).text("path", found.Path).content(found.Content).snapshot("kept", found.Kept)
		f = f.text("to", found.Link).text("via", found.Via).flag("open", found.Open).flag("unchanged", found.Unchanged).flag("unwatched", found.Unwatched)
		if !found.Closed.IsZero() {
			f = f.text("closed", found.Closed.UTC().Format(audit.TimeLayout))
		}
		w.scratch = f.numbers("calls", found.Calls).text("reason", found.Reason)
		w.add(found.Kind, time.Now(), w.scratch)
		w.arm()
	})
}

func (w findings) Flush() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.sealed {
		return errClosed
	}
	return w.flush()
}

func (w findings) Sync() error { return cmp.Or(w.Flush(), audit.Sync(w.file)) }

func (w findings) Calls(pid int, paths ...string) []int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.calls.of(pid, paths...)
}

func (f fields) snapshot(name string, s *audit.Snapshot) fields {
	if s == nil {
		return f
	}
	f = audit.AppendText(append(f.name(name), `{"state":`...), string(s.State))
	f = f.count("mode", int(s.Mode)).count("uid", int(s.UID)).count("gid", int(s.GID)).unsigned("device", s.Device).unsigned("inode", s.Inode)
	f = f.count("born", int(s.Born)).text("attributes", string(s.Attributes)).text("target", string(s.Target)).unsigned("links", s.Links)
	f = f.count("size", int(s.Size)).count("modified", int(s.Modified)).text("sha256", string(s.SHA256)).flag("stored", s.Stored)
	return append(f.text("chunks", string(s.Chunks)).text("notKept", string(s.NotKept)).flag("open", s.Open), '}')
}

func (f fields) unsigned(name string, value uint64) fields {
	if value == 0 {
		return f
	}
	return strconv.AppendUint(f.name(name), value, 10)
}
