package tree

import (
	"os"
	"sync"
	"sync/atomic"
	"time"

	"ksupervise/supervisor/internal/proc"
)

// nameLasts is how long a working directory's name is believed. We hear of all that the tree does to it, but not of an outsider's rename.
const nameLasts = 2 * time.Millisecond

// WorkingDirectories remembers the names of the threads' working directories, since asking /proc costs a sixth of a call.
type WorkingDirectories struct {
	// version changes whenever a name may have become wrong.
	version atomic.Uint64
	// unsettled is the length of leaving. While it is not 0, no name is known.
	unsettled atomic.Int64

	mu sync.Mutex // guards leaving
	// leaving has the threads that were let through a chdir, and have not been seen since. Other threads may share their directory.
	leaving map[*Thread]bool
}

type directoryName struct {
	name    string
	version uint64
	at      time.Time
}

// Of returns the name of a thread's working directory, or "" if that must be asked of /proc.
func (w *WorkingDirectories) Of(t *Thread) string {
	version := w.version.Load()
	if w.unsettled.Load() > 0 {
		return ""
	}
	known := t.cwd.Load()
	if known == nil || known.version != version || time.Since(known.at) > nameLasts {
		known = &directoryName{version: version, at: time.Now()}
		known.name, _ = os.Readlink(proc.Path(t.TID, "cwd"))
		t.cwd.Store(known)
	}
	return known.name
}

// Moved is called when the tree has renamed or removed a directory.
func (w *WorkingDirectories) Moved() { w.version.Add(1) }

// Leaving is called before a thread changes its working directory.
func (w *WorkingDirectories) Leaving(t *Thread) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.leaving == nil {
		w.leaving = map[*Thread]bool{}
	}
	if !t.Gone() {
		w.leaving[t] = true
		w.unsettled.Store(int64(len(w.leaving)))
	}
}

// Seen is called when a thread has stopped again or has ended, and so is past any chdir.
func (w *WorkingDirectories) Seen(t *Thread) {
	if w.unsettled.Load() == 0 {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.leaving[t] {
		delete(w.leaving, t)
		w.version.Add(1)
		w.unsettled.Store(int64(len(w.leaving)))
	}
}
