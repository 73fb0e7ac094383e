// Package rootlock holds the directories in which the tree may make changes, each with a lock.
//
// A change is resolved, judged, logged and made under its root's lock. So the tree cannot
// move anything between the decision and the act, and the log has the changes in their true order.
package rootlock

import (
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"ksupervise/supervisor/internal/proc"
)

type root struct {
	path string   // as the policy knows it
	held *os.File // nil for a directory of the system
	link *os.File // the link in /proc to held, which tells where it is now

	mu         sync.Mutex
	lastChange Moment // guarded by mu
	movedTo    atomic.Pointer[string]
}

// A Set is the roots of one run. It is safe for concurrent use.
type Set struct {
	roots []*root // the longest path first
	clock atomic.Uint64

	opened       time.Time
	inPlaceUntil atomic.Int64 // a time.Duration after opened; see Original
}

// A Moment is a point in the order of changes.
type Moment uint64

func within(name, dir string) bool {
	rest, ok := strings.CutPrefix(name, dir)
	return ok && (rest == "" || rest[0] == '/')
}

// Open takes hold of the policy's writable roots, and adds the system's directories in
// which the tree may make entries. A writable root inside another shares that one's lock.
func Open(writable, system []string) (*Set, error) {
	s := &Set{opened: time.Now()}
	for i, path := range writable {
		if slices.Contains(writable[:i], path) || slices.ContainsFunc(writable, func(outer string) bool { return outer != path && within(path, outer) }) {
			continue
		}
		fd, err := unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
		if err != nil {
			s.Close()
			return nil, &os.PathError{Op: "open", Path: path, Err: err}
		}
		r := &root{path: path, held: os.NewFile(uintptr(fd), path)}
		s.roots = append(s.roots, r)
		if r.link, err = os.OpenFile(proc.OwnDescriptor(fd), unix.O_PATH|unix.O_NOFOLLOW, 0); err != nil {
			s.Close()
			return nil, err
		}
	}
	for _, path := range system {
		if s.holding(path) == nil {
			s.roots = append(s.roots, &root{path: path})
		}
	}
	slices.SortFunc(s.roots, func(a, b *root) int { return len(b.path) - len(a.path) })
	return s, nil
}

// Close waits a moment for the changes that are under way, and lets go of the roots.
func (s *Set) Close() {
	deadline := time.Now().Add(100 * time.Millisecond)
	for _, r := range s.roots {
		for time.Now().Before(deadline) {
			if r.mu.TryLock() {
				r.mu.Unlock()
				break
			}
			time.Sleep(time.Millisecond)
		}
		_, _ = r.held.Close(), r.link.Close()
	}
}

func (s *Set) holding(path string) *root {
	for _, r := range s.roots {
		if within(path, r.path) {
			return r
		}
	}
	return nil
}

// Holds reports whether path lies in one of the roots.
func (s *Set) Holds(path string) bool { return s.holding(path) != nil }

// InSystemDirectory reports whether path lies below one of the system's directories, and in no writable root.
func (s *Set) InSystemDirectory(path string) bool {
	r := s.holding(path)
	return r != nil && r.held == nil && path != r.path
}

// Paths returns the roots.
func (s *Set) Paths() (paths []string) {
	for _, r := range s.roots {
		paths = append(paths, r.path)
	}
	return paths
}

// Now returns the present moment.
func (s *Set) Now() Moment { return Moment(s.clock.Load()) }

// A Lock holds some roots. The zero Lock holds none.
type Lock struct {
	set  *Set
	held []*root
}

// Lock locks the roots in which the paths lie. Unless mayWait is set, it reports false if one is taken.
func (s *Set) Lock(paths []string, mayWait bool) (Lock, bool) {
	l := Lock{set: s}
	for _, r := range s.roots { // always in this order, so that two cannot wait for each other
		if !slices.ContainsFunc(paths, func(path string) bool { return s.holding(path) == r }) {
			continue
		}
		if mayWait {
			r.mu.Lock()
		} else if !r.mu.TryLock() {
			l.Release()
			return Lock{}, false
		}
		l.held = append(l.held, r)
	}
	return l, true
}

// Covers reports whether the lock holds the root of each path that has one.
func (l *Lock) Covers(paths []string) bool {
	return !slices.ContainsFunc(paths, func(path string) bool {
		r := l.set.holding(path)
		return r != nil && !slices.Contains(l.held, r)
	})
}

// ChangedSince reports whether the tree may have changed one of the locked roots after that moment.
func (l *Lock) ChangedSince(m Moment) bool {
	return slices.ContainsFunc(l.held, func(r *root) bool { return r.lastChange > m })
}

// Release unlocks the roots, and notes that they may have changed. It may be called twice.
func (l *Lock) Release() {
	for _, r := range l.held {
		r.lastChange = Moment(l.set.clock.Add(1))
		r.mu.Unlock()
	}
	l.held = nil
}

// A Move is a root that somebody outside the tree has renamed during the run.
type Move struct{ From, To string }

// inPlaceLasts is how long a look that found every root in place is believed of the paths under their names.
// A root's new name is noticed at once; only a directory that takes its old name can pass for it meanwhile.
const inPlaceLasts = 5 * time.Millisecond

// Original returns the name by which the policy and the log know a path. That differs
// only if its root has been renamed. It reports false for a path that has the name
// which such a root had, and so is not in it. moved is told once of each rename.
func (s *Set) Original(path string, moved func(Move)) (string, bool) {
	now := time.Since(s.opened)
	if s.Holds(path) && now < time.Duration(s.inPlaceUntil.Load()) {
		return path, true
	}
	vacated, inPlace := false, true
	defer func() {
		if inPlace {
			s.inPlaceUntil.Store(int64(now + inPlaceLasts))
		}
	}()
	for _, r := range s.roots {
		if r.held == nil {
			continue
		}
		var buffer [unix.PathMax]byte
		n, err := unix.Readlinkat(int(r.link.Fd()), "", buffer[:])
		// A root that was removed or replaced stays known by its name, as for a single file that an editor saves.
		if err != nil || string(buffer[:n]) == r.path || string(buffer[:n]) == r.path+" (deleted)" {
			continue
		}
		place := string(buffer[:n])
		inPlace = false
		if before := r.movedTo.Swap(&place); before == nil || *before != place {
			moved(Move{r.path, place})
		}
		if within(path, place) {
			return r.path + path[len(place):], true
		}
		vacated = vacated || within(path, r.path)
	}
	return path, !vacated
}
