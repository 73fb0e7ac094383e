// Package rootlock holds the directories in which the tree may make changes, each with a lock.
//
// A change is resolved, judged, logged and made under its root's lock. So the tree cannot move anything
// between the decision and the act, and the log has the changes in their true order. The lock also
// holds between one user's runs on one machine, if their roots are the same or one lies in the other.
package rootlock

import (
	"encoding/binary"
	"errors"
	"hash/fnv"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"ksupervise/internal/files"
	"ksupervise/supervisor/internal/proc"
)

type root struct {
	path    string // as the policy knows it
	link    int    // the link in /proc to our descriptor for it, which tells where it is now
	movedTo atomic.Pointer[string]

	mu sync.Mutex
	// Other runs see our locks on bytes of the lock file. The root's own byte is locked for writing, and that of each
	// directory above it for reading. So two roots get in each other's way exactly if one is, or holds, the other.
	lockFile int // -1 for a root that no other run can have
	bytes    []int64
}

// A Set is the roots of one run. It is safe for concurrent use.
type Set struct {
	LockFile string
	// Waits is told of a root for which a change has long been waiting for another run.
	Waits func(root string)
	roots atomic.Pointer[[]*root] // in the order in which every run locks them
}

func (s *Set) all() []*root {
	if roots := s.roots.Load(); roots != nil {
		return *roots
	}
	return nil
}

// Add takes hold of a writable root. A root inside another shares that one's lock, so add the outer one
// first. shared says that other runs may have the root too. Two calls must not run at once.
func (s *Set) Add(name string, shared bool) error {
	if s.Holds(name) {
		return nil
	}
	r := &root{path: name, lockFile: -1}
	held, err := unix.Openat2(unix.AT_FDCWD, name, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
	if err == nil {
		r.link, err = unix.Open(proc.OwnDescriptor(held), unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	}
	// A root that is granted later may hold earlier ones, and would then wait for them in the lock file.
	holdsEarlier := slices.ContainsFunc(s.all(), func(inner *root) bool { return files.Under(inner.path, name) })
	if err == nil && shared && !holdsEarlier {
		r.lockFile, err = unix.Open(s.LockFile, unix.O_RDWR|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
		r.bytes = bytesOf(name)
	}
	if err != nil {
		return &os.PathError{Op: "taking hold of", Path: name, Err: err}
	}
	roots := append(slices.Clone(s.all()), r)
	slices.SortFunc(roots, func(a, b *root) int { return strings.Compare(a.path+"/", b.path+"/") })
	s.roots.Store(&roots)
	return nil
}

// bytesOf returns a place in the lock file for a directory, and then for each one above it. It goes by their identities.
func bytesOf(dir string) (places []int64) {
	for ; dir != "/"; dir = path.Dir(dir) {
		var stat unix.Stat_t
		if unix.Stat(dir, &stat) == nil {
			hash := fnv.New64a()
			_ = binary.Write(hash, binary.NativeEndian, files.IDOf(&stat)) // a hash takes everything
			places = append(places, int64(hash.Sum64()>>2))
		}
	}
	return places
}

// Holds reports whether name lies in one of the roots.
func (s *Set) Holds(name string) bool {
	return slices.ContainsFunc(s.all(), func(r *root) bool { return files.Under(name, r.path) })
}

// Paths returns the roots.
func (s *Set) Paths() (paths []string) {
	for _, r := range s.all() {
		paths = append(paths, r.path)
	}
	return paths
}

// A Lock holds some roots. The zero Lock holds none.
type Lock []*root

// ErrTaken says that a root is locked, and that the caller must not wait.
var ErrTaken = errors.New("the root is locked")

// Lock locks the roots in which the paths lie.
func (s *Set) Lock(paths []string, mayWait bool) (l Lock, err error) {
	for _, r := range s.all() {
		if !r.holdsAny(paths) {
			continue
		}
		if mayWait {
			r.mu.Lock()
		} else if !r.mu.TryLock() {
			l.Release()
			return nil, ErrTaken
		}
		l = append(l, r)
		if err := s.lockAgainstOtherRuns(r, mayWait); err != nil {
			l.Release()
			return nil, err
		}
	}
	return l, nil
}

// Pause waits until this run is in the middle of no change, and lets none begin until resume is called. Other runs can go on.
func (s *Set) Pause() (resume func()) {
	roots := s.all()
	for _, r := range roots {
		r.mu.Lock()
	}
	return func() {
		for _, r := range roots {
			r.mu.Unlock()
		}
	}
}

const longWait = 10 * time.Second

func (r *root) holdsAny(paths []string) bool {
	return slices.ContainsFunc(paths, func(name string) bool { return files.Under(name, r.path) })
}

func (s *Set) lockAgainstOtherRuns(r *root, mayWait bool) error {
	command := unix.F_OFD_SETLK
	if mayWait {
		command = unix.F_OFD_SETLKW
		defer time.AfterFunc(longWait, func() { s.Waits(r.path) }).Stop()
	}
	for i := len(r.bytes) - 1; i >= 0; { // from the top down, so that two runs cannot wait for each other
		place := unix.Flock_t{Type: unix.F_RDLCK, Start: r.bytes[i], Len: 1}
		if i == 0 {
			place.Type = unix.F_WRLCK
		}
		switch err := unix.FcntlFlock(uintptr(r.lockFile), command, &place); {
		case err == nil:
			i--
		case errors.Is(err, unix.EAGAIN), errors.Is(err, unix.EACCES):
			return ErrTaken
		case !errors.Is(err, unix.EINTR):
			return os.NewSyscallError("locking out other runs", err)
		}
	}
	return nil
}

// Covers reports whether the lock holds every root in which one of the paths lies.
func (s *Set) Covers(l Lock, paths []string) bool {
	return !slices.ContainsFunc(s.all(), func(r *root) bool { return r.holdsAny(paths) && !slices.Contains(l, r) })
}

// Release unlocks the roots. It may be called twice.
func (l *Lock) Release() {
	for _, r := range *l {
		if r.lockFile >= 0 {
			_ = unix.FcntlFlock(uintptr(r.lockFile), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_UNLCK}) // the whole file
		}
		r.mu.Unlock()
	}
	*l = nil
}

// Original returns the name by which the policy and the log know a path. That differs only if somebody
// outside the tree has renamed its root. It reports false for a path that has the name which such a
// root had, and so is not in it. moved is told once of each rename.
func (s *Set) Original(name string, moved func(from, to string)) (string, bool) {
	if slices.ContainsFunc(s.all(), func(r *root) bool { return files.Under(name, r.path) && r.newPlace() == "" }) {
		return name, true
	}
	vacated := false
	for _, r := range s.all() {
		if r.bytes == nil && !files.Under(name, r.path) { // nobody renames a run's private directory in order to go on using it
			continue
		}
		place := r.newPlace()
		if place == "" {
			continue
		}
		if before := r.movedTo.Swap(&place); before == nil || *before != place {
			moved(r.path, place)
		}
		if files.Under(name, place) {
			return r.path + name[len(place):], true
		}
		vacated = vacated || files.Under(name, r.path)
	}
	return name, !vacated
}

// newPlace returns where the root has been renamed to, or "". One that was removed or replaced stays known by its name.
func (r *root) newPlace() string {
	var buffer [unix.PathMax]byte
	n, err := unix.Readlinkat(r.link, "", buffer[:])
	if err != nil || string(buffer[:n]) == r.path || string(buffer[:n]) == r.path+" (deleted)" {
		return ""
	}
	return string(buffer[:n])
}
