package audit

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"ksupervise/diag"
)

// changes remembers the paths that a run was allowed to change.
type changes struct {
	paths pathSet
	// moved holds "INODE PATH" for each directory that may have arrived at PATH.
	// The inode tells later whether it did: mv first tries the name of the
	// directory that it moves something into.
	moved pathSet
}

func newChanges(dir string) changes { return changes{pathSet{dir: dir}, pathSet{dir: dir}} }

// note remembers a change that is about to happen, and reports whether its new name is taken.
func (c *changes) note(e *diag.Event) (replaces bool, err error) {
	if e.To == "" {
		return false, c.add(e.Path)
	}
	var from, to unix.Stat_t
	replaces = unix.Lstat(e.To, &to) == nil
	if err = c.add(e.To); e.Op != "rename" {
		return replaces, err
	}
	_ = unix.Lstat(e.Path, &from) // what is missing is no directory
	// RENAME_EXCHANGE moves both.
	return replaces, errors.Join(err, c.add(e.Path), c.arrives(&from, e.To), c.arrives(&to, e.Path))
}

func (c *changes) add(path string) error {
	if !filepath.IsAbs(path) || len(path) > maxText {
		return nil
	}
	return c.paths.add(path)
}

func (c *changes) arrives(st *unix.Stat_t, path string) error {
	if st.Mode&unix.S_IFMT != unix.S_IFDIR || len(path) > maxText {
		return nil
	}
	return c.moved.add(strconv.FormatUint(st.Ino, 10) + " " + path)
}

// describe calls emit with the members of an output record for each changed path,
// until it returns false. Everything in a moved directory counts as changed.
func (c *changes) describe(h hasher, emit func(fields) bool) (complete bool, err error) {
	complete = true
	err = c.moved.drain(func(entry string) bool {
		inode, path, _ := strings.Cut(entry, " ")
		if dir, err := openDirectory(path); err == nil {
			var st unix.Stat_t
			if unix.Fstat(dir, &st) == nil && strconv.FormatUint(st.Ino, 10) == inode && c.addTree(h, dir, ".", path) != nil {
				complete = false
			}
			unix.Close(dir)
		}
		return true
	})
	var f fields
	var parent lastDirectory
	defer parent.close()
	err = errors.Join(err, c.paths.drain(func(path string) bool {
		f = h.state(f[:0].text("path", path), &parent, path)
		return emit(f)
	}))
	return complete, err
}

// addTree adds all that lies in the directory name of parent, whose whole path is path.
func (c *changes) addTree(h hasher, parent int, name, path string) error {
	if h.late() || len(path) > maxText {
		return errNoTime
	}
	fd, err := unix.Openat(parent, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	dir := os.NewFile(uintptr(fd), path)
	defer dir.Close()
	var failure error
	for !h.late() {
		entries, err := dir.ReadDir(256)
		if errors.Is(err, io.EOF) {
			return failure
		} else if err != nil {
			return err
		}
		for _, entry := range entries {
			child := path + "/" + entry.Name()
			if err = c.add(child); err == nil && entry.IsDir() {
				err = c.addTree(h, fd, entry.Name(), child)
			}
			if err != nil {
				failure = err
			}
		}
	}
	return errNoTime
}

// openDirectory opens an absolute path without following any link in it.
func openDirectory(path string) (int, error) {
	const flags = unix.O_PATH | unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC
	dir, err := unix.Open("/", flags, 0)
	for name := range strings.SplitSeq(path, "/") {
		if err == nil && name != "" {
			parent := dir
			dir, err = unix.Openat(parent, name, flags, 0)
			unix.Close(parent)
		}
	}
	return dir, err
}

// A lastDirectory keeps one directory open, for paths that come in order.
type lastDirectory struct {
	path string
	fd   int
	err  error
}

func (d *lastDirectory) open(path string) (int, error) {
	if path != d.path {
		d.close()
		d.path = path
		d.fd, d.err = openDirectory(path)
	}
	return d.fd, d.err
}

func (d *lastDirectory) close() {
	if d.path != "" && d.err == nil {
		unix.Close(d.fd)
	}
}

// state appends what is now at path. The tree controls every name on the way,
// so no link is followed and only a regular file is opened.
func (h hasher) state(f fields, parent *lastDirectory, path string) fields {
	if h.late() {
		return f.unreachable(errNoTime)
	}
	dir, err := parent.open(filepath.Dir(path))
	if err != nil {
		return f.unreachable(err)
	}
	name := filepath.Base(path)
	var st unix.Stat_t
	if err := unix.Fstatat(dir, name, &st, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return f.unreachable(err)
	}
	switch kind := st.Mode & unix.S_IFMT; {
	case kind == unix.S_IFDIR:
		return f.text("state", StateDirectory)
	case kind == unix.S_IFLNK:
		n, _ := unix.Readlinkat(dir, name, h.buffer)
		return f.text("state", StateLink).text("to", string(h.buffer[:max(n, 0)]))
	case kind != unix.S_IFREG || strings.HasPrefix(path, "/proc/"):
		return f.text("state", StateSpecial)
	}
	f = f.text("state", StateFile)
	fd, err := unix.Openat(dir, name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		return f.integer("size", st.Size).text("unhashed", err.Error())
	}
	file := os.NewFile(uintptr(fd), path)
	defer file.Close()
	var opened unix.Stat_t
	if unix.Fstat(fd, &opened) != nil || opened.Mode != st.Mode {
		return f.integer("size", st.Size).text("unhashed", errUnsteady.Error())
	}
	return h.content(f, file, versionOf(&opened))
}

func (f fields) unreachable(err error) fields {
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ENAMETOOLONG) {
		return f.text("state", StateAbsent)
	}
	return f.text("state", StateUnknown).text("unhashed", err.Error())
}
