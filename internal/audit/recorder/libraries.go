package recorder

import (
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"ksupervise/diag"
	"ksupervise/internal/audit"
	"ksupervise/internal/audit/hashing"
)

// maxWaitingLibraries bounds the queue, and the hashes that are remembered.
const maxWaitingLibraries = 4096

// libraries hashes the shared libraries of a run's programs in the background. Writer.mu guards waiting and busy.
type libraries struct {
	waiting []library
	busy    bool // a goroutine is at work on waiting
	working sync.WaitGroup
	known   map[hashing.Version]audit.Content // that goroutine's own
}

type library struct {
	program   int
	exe, path string
	version   hashing.Version
}

func (l library) fields(c audit.Content) fields {
	return programFields(l.program, l.exe).text("path", l.path).content(c)
}

func (w *Writer) recordLibrary(e *diag.Event) {
	all, l := &w.libraries, library{w.programs.byExe[e.Exe], e.Exe, e.Path, hashing.VersionFrom(e.State)}
	if len(all.waiting) >= maxWaitingLibraries {
		w.add(diag.Library, e.Time, l.fields(audit.Content{Unhashed: "too many libraries were waiting to be hashed"}))
		return
	}
	if all.waiting = append(all.waiting, l); !all.busy {
		all.busy = true
		all.working.Go(func() { all.hashAll(w) })
	}
}

func (all *libraries) hashAll(w *Writer) {
	for h := w.budget.NewHasher(); ; {
		var batch []library
		w.background(func() { batch, all.waiting, all.busy = all.waiting, nil, len(all.waiting) > 0 })
		if len(batch) == 0 {
			return
		}
		for _, l := range batch {
			f := l.fields(all.hash(h, l))
			w.background(func() {
				w.add(diag.Library, time.Now(), f)
				w.arm()
			})
		}
	}
}

func (all *libraries) hash(h *hashing.Hasher, l library) audit.Content {
	if c, ok := all.known[l.version]; ok {
		return c
	}
	fd, err := unix.Open(l.path, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		return audit.Content{Unhashed: audit.Text(err.Error())}
	}
	defer unix.Close(fd)
	if all.known == nil || len(all.known) >= maxWaitingLibraries {
		all.known = map[hashing.Version]audit.Content{}
	}
	all.known[l.version] = h.Program(fd, l.version)
	return all.known[l.version]
}
