// Package disk looks at a run's files for code that is not confined. A run can plant
// symbolic links, so none is followed, in any part of a path: behind one, all is absent.
package disk

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"ksupervise/internal/audit"
	"ksupervise/internal/files"
)

const pathOnly = unix.O_PATH | unix.O_NOFOLLOW | unix.O_CLOEXEC

var errTooDeep = errors.New("it lies deeper than a path can name")

// A View finds objects by their absolute paths. The zero View is ready for use.
type View struct {
	// Unlock lets the view give the owner every right to a file or directory for the moment
	// in which it needs them. Otherwise `chmod 0` would hide a file from the log and the store.
	Unlock bool
	held   []heldRoot // an inner one comes before the one that holds it
}

type heldRoot struct {
	path string
	fd   int
}

// Hold returns a view that goes on finding what is below a directory if that is renamed.
func (v View) Hold(dir string) View {
	if fd, err := unix.Open(dir, pathOnly|unix.O_DIRECTORY, 0); err == nil {
		v.held = append(slices.Clone(v.held), heldRoot{dir, fd})
		slices.SortFunc(v.held, func(a, b heldRoot) int { return len(b.path) - len(a.path) })
	}
	return v
}

// Unlocked returns the view with Unlock set.
func (v View) Unlocked() View {
	v.Unlock = true
	return v
}

// Close lets go of the directories that the view holds.
func (v View) Close() {
	for _, root := range v.held {
		unix.Close(root.fd)
	}
}

// Look returns the object at a path. The caller closes it.
func (v View) Look(name string) (*Object, error) {
	o := &Object{Snapshot: *audit.Absent, Path: name, fd: -1, unlock: v.Unlock}
	fd, err := v.open(name)
	if leadsNowhere(err) || errors.Is(err, unix.ENAMETOOLONG) {
		return o, nil
	} else if err == nil {
		o.fd = fd
		err = o.stat()
	}
	if err != nil {
		o.Close()
		return nil, o.failure(err)
	}
	return o, nil
}

// Of returns the object that an open file is. The caller closes both.
func (v View) Of(file *os.File) (*Object, error) {
	fd, err := unix.Open("/proc/self/fd/"+strconv.Itoa(int(file.Fd())), unix.O_PATH|unix.O_CLOEXEC, 0)
	o := &Object{Path: file.Name(), fd: fd, unlock: v.Unlock}
	if err == nil {
		err = o.stat()
	}
	if err != nil {
		o.Close()
		return nil, o.failure(err)
	}
	return o, nil
}

// Stat is Look for those who only want the snapshot. The object is closed.
func (v View) Stat(name string) (*Object, error) {
	o, err := v.Look(name)
	if err == nil {
		o.Close()
	}
	return o, err
}

// Describe is Stat with what it takes to compare the object with some snapshots:
// its hash if one of them could have the same, and its attributes if asked.
func (v View) Describe(name string, attributes bool, others ...*audit.Snapshot) (*Object, error) {
	o, err := v.Look(name)
	if err != nil {
		return nil, err
	}
	defer o.Close()
	if attributes {
		_, err = o.ReadAttributes()
	}
	if err != nil || !o.IsFile() || !slices.ContainsFunc(others, func(s *audit.Snapshot) bool { return s != nil && s.SHA256 != "" && s.Size == o.Size }) {
		return o, err
	}
	file, err := o.Open(unix.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, io.LimitReader(file, o.Size)); err != nil {
		return nil, o.failure(err)
	}
	o.SHA256 = audit.Text(hex.EncodeToString(hash.Sum(nil)))
	return o, nil
}

func (v View) open(name string) (fd int, err error) {
	// A "…" that comes sooner than the directories past PATH_MAX can begin is a real name.
	const soonest = unix.PathMax - unix.NAME_MAX - 16
	if len(name) > soonest && strings.Contains(name[soonest:]+"/", "/…/") {
		return -1, errTooDeep
	} else if strings.Contains(name+"/", "/../") { // it could lead out of its root
		return -1, unix.EINVAL
	}
	from, rest := unix.AT_FDCWD, name
	if i := slices.IndexFunc(v.held, func(root heldRoot) bool { return files.Under(name, root.path) }); i >= 0 {
		if from, rest = v.held[i].fd, strings.TrimPrefix(name[len(v.held[i].path):], "/"); rest == "" {
			return unix.FcntlInt(uintptr(from), unix.F_DUPFD_CLOEXEC, 0)
		}
	} else if name == "/" || !path.IsAbs(name) {
		return unix.Open(name, pathOnly, 0)
	}
	if fd, err = unix.Openat2(from, rest, &unix.OpenHow{Flags: pathOnly, Resolve: unix.RESOLVE_NO_SYMLINKS}); err == nil || leadsNowhere(err) {
		return fd, err
	}
	// The path is too long for one call, a directory is closed to its owner, or there is no openat2.
	err = v.InParent(name, func(dir int, base string) (err error) {
		fd, err = unix.Openat(dir, base, pathOnly, 0)
		return err
	})
	return fd, err
}

func leadsNowhere(err error) bool {
	return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP)
}

// InParent does work on a name in the directory that holds it.
func (v View) InParent(name string, work func(dir int, base string) error) error {
	parent, err := v.Look(path.Dir(name))
	if err != nil {
		return err
	}
	defer parent.Close()
	if !parent.IsDir() {
		return unix.ENOTDIR
	}
	return parent.AsOwner(func() error { return work(parent.fd, path.Base(name)) })
}

// Walk visits all that lies below a directory, parents first. It goes on past a directory that
// cannot be listed, and then returns that error. An error of visit ends it, but fs.SkipAll is none.
func (v View) Walk(dir string, visit func(name string, kind fs.FileMode) error) error {
	var failure error
	var walk func(dir string) error
	walk = func(dir string) error {
		entries, err := v.List(dir)
		if failure == nil {
			failure = err
		}
		for _, entry := range entries {
			name := path.Join(dir, entry.Name())
			err := visit(name, entry.Type())
			if err == nil && entry.IsDir() && len(name) <= audit.MaxText {
				err = walk(name)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
	if err := walk(dir); errors.Is(err, fs.SkipAll) {
		return nil
	} else if err != nil {
		return err
	}
	return failure
}

// List returns the entries of a directory, sorted. Anything else has none.
func (v View) List(dir string) ([]fs.DirEntry, error) {
	o, err := v.Look(dir)
	if err != nil {
		return nil, err
	}
	defer o.Close()
	if !o.IsDir() {
		return nil, nil
	}
	file, err := o.Open(unix.O_RDONLY | unix.O_DIRECTORY)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	entries, err := file.ReadDir(0)
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return entries, err
}

// Search visits what is in the roots and has that type, apart from scratch files, until visit returns
// false. The objects are closed. An error says that some directory could not be searched.
func (v View) Search(roots audit.Roots, kind fs.FileMode, visit func(*Object) bool) (failure error) {
	more := true
	try := func(name string, found fs.FileMode) error {
		if found == kind && roots.Lasts(name) {
			if o, err := v.Stat(name); err == nil {
				more = visit(o)
			}
		}
		if !more {
			return fs.SkipAll
		}
		return nil
	}
	for i, root := range roots.Writable {
		if roots.Holding(root) == root && !slices.Contains(roots.Writable[:i], root) && try(root, 0) == nil {
			failure = errors.Join(failure, v.Walk(root, try))
		}
	}
	return failure
}
