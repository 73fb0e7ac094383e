package keep

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"ksupervise/internal/audit"
)

// An object is what an absolute path leads to when no symbolic link is followed, in any
// part of it. All of this package's access to a run's files goes through one, because a
// run can plant links, and we are not confined. Behind a link or a file, all is absent.
type object struct {
	snapshot
	path    string
	fd      int   // opened with O_PATH; -1 if absent
	changed int64 // ctime
}

const pathOnly = unix.O_PATH | unix.O_NOFOLLOW | unix.O_CLOEXEC

// look returns the object at a path. The caller closes it.
func look(name string) (*object, error) {
	fd, err := unix.Openat2(unix.AT_FDCWD, name, &unix.OpenHow{Flags: pathOnly, Resolve: unix.RESOLVE_NO_SYMLINKS})
	if err != nil && !leadsNowhere(err) && name != "/" {
		// The path is too long for one call, a directory is closed to its owner, or there is no openat2.
		err = inParent(name, func(dir int, base string) (err error) {
			fd, err = unix.Openat(dir, base, pathOnly, 0)
			return err
		})
	} else if err != nil && name == "/" {
		fd, err = unix.Open(name, pathOnly, 0)
	}
	o := &object{snapshot: absent, path: name, fd: -1}
	if leadsNowhere(err) {
		return o, nil
	} else if err != nil {
		return nil, o.failure(err)
	}
	o.fd = fd
	if err := o.stat(); err != nil {
		o.close()
		return nil, o.failure(err)
	}
	return o, nil
}

func leadsNowhere(err error) bool {
	return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP)
}

func (o *object) stat() error {
	var st unix.Stat_t
	if err := unix.Fstat(o.fd, &st); err != nil {
		return err
	}
	if o.snapshot, o.changed = snapshotOf(&st), st.Ctim.Nano(); o.State != audit.StateLink {
		return nil
	}
	text := make([]byte, unix.PathMax)
	n, err := unix.Readlinkat(o.fd, "", text)
	o.Target = audit.Text(text[:max(n, 0)])
	return err
}

func (o *object) close() {
	if o.fd >= 0 {
		unix.Close(o.fd)
		o.fd = -1
	}
}

func (o *object) failure(err error) error { return fmt.Errorf("%s: %w", o.path, audit.Cause(err)) }

// held returns a path that leads to this very object, wherever it has been moved.
func (o *object) held() string { return "/proc/self/fd/" + strconv.Itoa(o.fd) }

// asOwner does work on the object. If its mode denies that to its owner, as after
// chmod 000, the owner is given every right for the moment of the work.
func (o *object) asOwner(work func() error) error {
	err := work()
	if !errors.Is(err, fs.ErrPermission) || o.Mode&0o700 == 0o700 || unix.Chmod(o.held(), o.Mode&0o7777|0o700) != nil {
		return err
	}
	return errors.Join(work(), unix.Chmod(o.held(), o.Mode&0o7777))
}

// open opens a file or directory.
func (o *object) open(flags int) (file *os.File, err error) {
	err = o.asOwner(func() error {
		fd, err := unix.Open(o.held(), flags|unix.O_CLOEXEC, 0)
		if err == nil {
			file = os.NewFile(uintptr(fd), o.path)
		}
		return err
	})
	if err != nil {
		return nil, o.failure(err)
	}
	return file, nil
}

// read returns the content of a file, up to the size that it was seen to have.
func (o *object) read() ([]byte, error) {
	file, err := o.open(unix.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data := make([]byte, o.Size)
	n, err := file.ReadAt(data, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, o.failure(err)
	}
	return data[:n], nil
}

// hash sets the SHA256 of a file.
func (o *object) hash(stop <-chan struct{}) error {
	file, err := o.open(unix.O_RDONLY)
	if err != nil {
		return err
	}
	defer file.Close()
	sum, err := hashOf(file, stop)
	if err != nil {
		return o.failure(err)
	}
	o.SHA256 = sum
	return nil
}

// children returns the paths in a directory, sorted. Anything else has none.
func (o *object) children() ([]string, error) {
	if !isDir(&o.snapshot) {
		return nil, nil
	}
	dir, err := o.open(unix.O_RDONLY | unix.O_DIRECTORY)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	for i, name := range names {
		names[i] = path.Join(o.path, name)
	}
	slices.Sort(names)
	return names, err
}

// inParent does work on a name in the directory that holds it.
func inParent(name string, work func(dir int, base string) error) error {
	parent, err := look(path.Dir(name))
	if err != nil {
		return err
	}
	defer parent.close()
	if !isDir(&parent.snapshot) {
		return unix.ENOTDIR
	}
	return parent.asOwner(func() error { return work(parent.fd, path.Base(name)) })
}

// walk visits the object at a path and everything below it, parents first.
func walk(name string, visit func(*object) error) error {
	o, err := look(name)
	if err != nil {
		return err
	}
	var children []string
	if err = visit(o); err == nil {
		children, err = o.children()
	}
	o.close()
	for _, child := range children {
		if err == nil {
			err = walk(child, visit)
		}
	}
	return err
}

// roots are the places whose files are kept: the workspace, and then the --write roots.
type roots []string

// of returns the outermost root that holds a path, or "".
func (r roots) of(name string) (outermost string) {
	for _, root := range r {
		if audit.Within(name, root) && (outermost == "" || len(root) < len(outermost)) {
			outermost = root
		}
	}
	return outermost
}

// keeps reports whether changes to a path are kept.
func (r roots) keeps(name string) bool { return r.of(name) != "" && !audit.IsScratch(r[0], name) }

// filesWhere searches the roots for the files that match, and returns their paths by inode.
// It passes over directories that cannot be read.
func (r roots) filesWhere(matches func(*snapshot) bool) map[inode][]string {
	found := map[inode][]string{}
	var search func(name string)
	search = func(name string) {
		o, err := look(name)
		if err != nil {
			return
		}
		if isFile(&o.snapshot) && matches(&o.snapshot) && r.keeps(name) {
			found[inodeOf(&o.snapshot)] = append(found[inodeOf(&o.snapshot)], name)
		}
		children, _ := o.children()
		o.close()
		for _, child := range children {
			if !strings.HasPrefix(path.Base(child), stagingPrefix) {
				search(child)
			}
		}
	}
	for i, root := range r {
		if r.of(root) == root && !slices.Contains(r[:i], root) {
			search(root)
		}
	}
	return found
}
