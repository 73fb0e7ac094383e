package tracker

import (
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"ksupervise/internal/audit"
)

const directoryFlags = unix.O_PATH | unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC

// A root is a writable root under the name that it had when the run began, which
// events go on using if it is renamed.
type root struct {
	path string
	fd   int // -1 for a single file, which is reached by its path
}

// roots are sorted so that an inner one comes before the one that holds it.
type roots []root

func openRoots(paths []string) (all roots) {
	for _, path := range paths {
		if fd, _ := unix.Open(path, directoryFlags, 0); path != "" {
			all = append(all, root{path, fd})
		}
	}
	slices.SortFunc(all, func(a, b root) int { return len(b.path) - len(a.path) })
	return all
}

func (all roots) close() {
	for _, r := range all {
		unix.Close(r.fd)
	}
}

// holding returns the innermost root that is or holds path, or nil.
func (all roots) holding(path string) *root {
	for i := range all {
		if audit.Within(path, all[i].path) {
			return &all[i]
		}
	}
	return nil
}

// outermost returns the directories among the roots that lie in no other.
func (all roots) outermost() (outer roots) {
	for i, r := range all {
		if r.fd >= 0 && all[i+1:].holding(r.path) == nil {
			outer = append(outer, r)
		}
	}
	return outer
}

// openDirectory opens an absolute path. The run controls the names on the way, so no link is followed.
func (all roots) openDirectory(path string) (int, error) {
	from, first := unix.AT_FDCWD, "/"
	if r := all.holding(path); r != nil && r.fd >= 0 {
		from, first, path = r.fd, ".", "."+path[len(r.path):]
	}
	if dir, err := unix.Openat2(from, path, &unix.OpenHow{Flags: directoryFlags, Resolve: unix.RESOLVE_NO_SYMLINKS}); err == nil {
		return dir, nil
	}
	dir, err := unix.Openat(from, first, directoryFlags, 0) // the path may be too long for one call
	for name := range strings.SplitSeq(path, "/") {
		if err == nil && name != "" {
			parent := dir
			dir, err = unix.Openat(parent, name, directoryFlags, 0)
			unix.Close(parent)
		}
	}
	return dir, err
}
