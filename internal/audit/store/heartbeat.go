package store

import (
	"os"
	"path/filepath"
	"sync"
	"time"
)

// After kill -9 the log does not say how the run left the files that it was writing, so a restore
// goes by time: a file that changed after the run's last write was edited by someone else. The
// store's file "heartbeat" gives that time. It is rewritten at each beat while the run may be
// writing, and a last time when the run has no file open for writing any more.
const (
	heartbeatName = "heartbeat"
	beatWriting   = "writing\n"
	beatResting   = "resting\n"

	beatInterval = 100 * time.Millisecond
	// beatMargin is how long after its last beat a run that was writing may have lived.
	beatMargin = 3 * beatInterval
)

// A Heartbeat keeps that file. Its methods are safe for concurrent use.
type Heartbeat struct {
	mu      sync.Mutex
	file    *os.File
	timer   *time.Timer // nil once the file says that the run rests
	writing bool
}

// Writing says that the run may write from now on. The store must have been made.
func (h *Heartbeat) Writing(w *Writer) (err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.writing = true; h.timer != nil {
		return nil
	} else if h.file == nil {
		h.file, err = os.OpenFile(filepath.Join(w.Dir, heartbeatName), os.O_WRONLY|os.O_CREATE, w.Mode)
	}
	if err == nil {
		_, err = h.file.WriteAt([]byte(beatWriting), 0)
	}
	if err == nil {
		h.timer = time.AfterFunc(beatInterval, h.beat)
	}
	return w.failure(err)
}

// Resting says that the run writes no more, for now.
func (h *Heartbeat) Resting() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.writing = false
}

// beat ignores errors: a beat that is lost only makes a restore ask for --force.
func (h *Heartbeat) beat() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.timer != nil && h.writing {
		_, _ = h.file.WriteAt([]byte(beatWriting), 0)
		h.timer.Reset(beatInterval)
	} else if h.timer != nil {
		_, _ = h.file.WriteAt([]byte(beatResting), 0)
		h.timer = nil
	}
}

// Stop ends the beats. If the log describes all that the run left, the file is not needed.
func (h *Heartbeat) Stop(described bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.timer = nil; h.file != nil {
		if _ = h.file.Close(); described {
			_ = os.Remove(h.file.Name())
		}
	}
}

// LastWrite returns the latest time at which a killed run can have written a file, or the zero time.
func (r *Reader) LastWrite() time.Time {
	name := filepath.Join(r.Dir, heartbeatName)
	info, err := os.Stat(name)
	if err != nil {
		return time.Time{}
	}
	if text, _ := os.ReadFile(name); string(text) == beatResting {
		return info.ModTime()
	}
	return info.ModTime().Add(beatMargin)
}
