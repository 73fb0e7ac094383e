package tracker

import (
	"errors"
	"io"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// A walker visits all that lies below a directory. It follows no link.
type walker struct {
	// visit gets each entry and the directory that holds it, and reports whether to go on.
	visit func(dir int, name, path string) bool
	// failed, if set, gets each directory that cannot be listed.
	failed func(path string, err error)
	// unlock lets the walker give a directory of the user's own the owner's read and search
	// rights while it lists it. Otherwise `chmod 311` would keep a file out of the log.
	unlock  bool
	stopped bool
}

// walk reports whether it visited everything below dir, which may be an O_PATH descriptor.
func (w *walker) walk(dir int, path string) (complete bool) {
	if w.unlock {
		defer unlock(dir)()
	}
	fd, err := unix.Openat(dir, ".", unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return w.fail(path, err)
	}
	list := os.NewFile(uintptr(fd), path)
	defer list.Close()
	complete = true
	for {
		entries, err := list.ReadDir(256)
		if errors.Is(err, io.EOF) {
			return complete
		} else if err != nil {
			return w.fail(path, err)
		}
		for _, entry := range entries {
			child := path + "/" + entry.Name()
			if w.stopped = w.stopped || !w.visit(fd, entry.Name(), child); w.stopped {
				return false
			}
			if entry.IsDir() {
				complete = w.descend(fd, entry.Name(), child) && complete
			}
		}
	}
}

func (w *walker) descend(parent int, name, path string) bool {
	if !isLoggable(path) {
		return w.fail(path, errTooDeep)
	}
	dir, err := unix.Openat(parent, name, directoryFlags, 0)
	if err != nil {
		return w.fail(path, err)
	}
	defer unix.Close(dir)
	return w.walk(dir, path)
}

func (w *walker) fail(path string, err error) (complete bool) {
	if w.failed != nil && !isAbsent(err) {
		w.failed(path, err)
	}
	return isAbsent(err)
}

// unlock lets the owner list dir, and returns the function that puts its mode back.
// A set-group-ID directory of a foreign group is left alone, because chmod would clear that bit.
func unlock(dir int) (restore func()) {
	const needed = unix.S_IRUSR | unix.S_IXUSR
	var st unix.Stat_t
	held := "/proc/self/fd/" + strconv.Itoa(dir)
	if unix.Fstat(dir, &st) != nil || st.Mode&needed == needed || st.Mode&unix.S_ISGID != 0 && int(st.Gid) != os.Getegid() ||
		unix.Chmod(held, st.Mode&0o7777|needed) != nil {
		return func() {}
	}
	return func() { _ = unix.Chmod(held, st.Mode&0o7777) } // it has just worked
}
