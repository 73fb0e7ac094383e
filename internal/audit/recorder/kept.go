package recorder

import (
	"strconv"
	"time"

	"ksupervise/internal/audit"
)

// RecordKept logs a snapshot for --keep. One that precedes a change is in the file when this returns.
func (w *Writer) RecordKept(op, path string, s *audit.Snapshot) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closing {
		return errClosed
	}
	f := w.scratch[:0].text("op", op).text("path", path)
	if s != nil {
		f = audit.AppendText(append(f.name("kept"), `{"state":`...), string(s.State))
		f = f.count("mode", int(s.Mode)).count("uid", int(s.UID)).count("gid", int(s.GID)).unsigned("device", s.Device).unsigned("inode", s.Inode)
		f = f.text("target", string(s.Target)).unsigned("links", s.Links).count("size", int(s.Size)).count("modified", int(s.Modified))
		f = append(f.text("sha256", string(s.SHA256)).flag("stored", s.Stored).text("notKept", string(s.NotKept)).flag("open", s.Open), '}')
	}
	w.scratch = f
	w.add(audit.Kept, time.Now(), f)
	w.arm()
	if op == audit.KeptAfter {
		return w.err
	}
	return w.flush()
}

// Hurried is closed once Hurry has been called.
func (w *Writer) Hurried() <-chan struct{} { return w.hurry }

// OpenForWriting tells which files the run can write now without opening them again.
func (w *Writer) OpenForWriting() (isOpen func(inode uint64) bool) { return w.tracker.OpenForWriting() }

func (f fields) unsigned(name string, value uint64) fields {
	if value == 0 {
		return f
	}
	return strconv.AppendUint(f.name(name), value, 10)
}
