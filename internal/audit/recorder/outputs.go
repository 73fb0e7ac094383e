package recorder

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"ksupervise/diag"
	"ksupervise/internal/audit"
	"ksupervise/internal/audit/hashing"
)

// changes remembers the paths that a run was allowed to change.
type changes struct {
	paths pathSet
	// moved holds "INODE PATH" for each directory that may have arrived at PATH.
	// The inode tells later whether it did: mv first tries the name of the
	// directory that it moves something into. Where the source could not be examined,
	// "!INODE PATH" stands for any directory but the one that was there.
	moved pathSet
}

func newChanges(dir string) changes { return changes{pathSet{dir: dir}, pathSet{dir: dir}} }

// note remembers a change that is about to happen, and reports whether its new name is taken.
func (c *changes) note(e *diag.Event) (replaces bool, err error) {
	if e.To == "" {
		return false, c.add(e.Path)
	}
	to := examine(e.To)
	// A link's source counts, because it can be changed under its new name.
	if err = errors.Join(c.add(e.To), c.add(e.Path)); e.Op == "rename" {
		from := examine(e.Path)
		// RENAME_EXCHANGE moves both.
		err = errors.Join(err, c.arrives(from, to, e.To), c.arrives(to, from, e.Path))
	}
	return to.inode != "", err
}

// An occupant is what has a name just before a rename or link.
type occupant struct {
	inode              string // empty if there is none, or it is unknown
	directory, unknown bool
}

func examine(path string) occupant {
	if tooDeep(path) {
		return occupant{unknown: true}
	}
	var st unix.Stat_t
	if err := unix.Lstat(path, &st); err != nil {
		return occupant{unknown: !errors.Is(err, unix.ENOENT) && !errors.Is(err, unix.ENOTDIR)}
	}
	return occupant{inode: strconv.FormatUint(st.Ino, 10), directory: st.Mode&unix.S_IFMT == unix.S_IFDIR}
}

var errTooDeep = errors.New("it lies deeper than a path can name")

// tooDeep reports whether path has the "…" that stands for directories past
// PATH_MAX. One that comes sooner than they can begin is a real name.
func tooDeep(path string) bool {
	const soonest = unix.PathMax - unix.NAME_MAX - 16
	return len(path) > soonest && strings.Contains(path[soonest:]+"/", "/…/")
}

func (c *changes) add(path string) error {
	if !filepath.IsAbs(path) || len(path) > audit.MaxText {
		return nil
	}
	return c.paths.add(path)
}

// arrives remembers that mover may take the place of former, at path.
func (c *changes) arrives(mover, former occupant, path string) error {
	switch {
	case len(path) > audit.MaxText:
	case mover.directory:
		return c.moved.add(mover.inode + " " + path)
	case mover.unknown:
		return c.moved.add("!" + former.inode + " " + path)
	}
	return nil
}

// arrived reports whether the open directory is the one that an entry of moved expects.
func arrived(dir int, expected string) bool {
	var st unix.Stat_t
	inode, anyOther := strings.CutPrefix(expected, "!")
	return unix.Fstat(dir, &st) == nil && (strconv.FormatUint(st.Ino, 10) == inode) != anyOther
}

// describe calls emit with the members of an output record for each changed path,
// until it returns false. Everything in a moved directory counts as changed.
func (c *changes) describe(h hashing.Hasher, emit func(fields) bool) (complete bool, err error) {
	complete = true
	err = c.moved.drain(func(entry string) bool {
		inode, path, _ := strings.Cut(entry, " ")
		if dir, err := openDirectory(path); err == nil {
			if arrived(dir, inode) && c.addTree(h, dir, ".", path) != nil {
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
		f = state(h, f[:0].text("path", path), &parent, path)
		return emit(f)
	}))
	return complete, err
}

// addTree adds all that lies in the directory name of parent, whose whole path is path.
func (c *changes) addTree(h hashing.Hasher, parent int, name, path string) error {
	if h.Late() || len(path) > audit.MaxText {
		return hashing.ErrNoTime
	}
	fd, err := unix.Openat(parent, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	dir := os.NewFile(uintptr(fd), path)
	defer dir.Close()
	var failure error
	for !h.Late() {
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
	return hashing.ErrNoTime
}

// openDirectory opens an absolute path without following any link in it.
func openDirectory(path string) (int, error) {
	const flags = unix.O_PATH | unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC
	if dir, err := unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: flags, Resolve: unix.RESOLVE_NO_SYMLINKS}); err == nil {
		return dir, nil
	}
	dir, err := unix.Open("/", flags, 0) // the path may be too long for one call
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
func state(h hashing.Hasher, f fields, parent *lastDirectory, path string) fields {
	if h.Late() {
		return f.unreachable(hashing.ErrNoTime)
	} else if tooDeep(path) {
		return f.unreachable(errTooDeep)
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
		return f.text("state", audit.StateDirectory)
	case kind == unix.S_IFLNK:
		target := make([]byte, unix.PathMax)
		n, _ := unix.Readlinkat(dir, name, target)
		return f.text("state", audit.StateLink).text("to", string(target[:max(n, 0)]))
	case kind != unix.S_IFREG || strings.HasPrefix(path, "/proc/"):
		return f.text("state", audit.StateSpecial)
	}
	f = f.text("state", audit.StateFile)
	fd, err := unix.Openat(dir, name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		return f.integer("size", st.Size).text("unhashed", err.Error())
	}
	defer unix.Close(fd)
	var opened unix.Stat_t
	if unix.Fstat(fd, &opened) != nil || opened.Mode != st.Mode {
		return f.integer("size", st.Size).text("unhashed", hashing.ErrUnsteady.Error())
	}
	return f.content(h.Content(fd, hashing.VersionOf(&opened)))
}

func (f fields) unreachable(err error) fields {
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ENAMETOOLONG) {
		return f.text("state", audit.StateAbsent)
	}
	return f.text("state", audit.StateUnknown).text("unhashed", err.Error())
}
