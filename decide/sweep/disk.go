package sweep

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// The run may still be changing these directories, and this process is not confined. So nothing here follows a link.

func open(name string, flags int) (*os.File, error) {
	fd, err := unix.Openat2(unix.AT_FDCWD, name, &unix.OpenHow{Flags: uint64(flags | unix.O_CLOEXEC), Resolve: unix.RESOLVE_NO_SYMLINKS})
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), name), nil
}

func openDirectory(name string, flags int) (*os.File, error) {
	return open(name, flags|unix.O_DIRECTORY)
}

// opened runs work while the user has some access to a file of their own, which the run may have taken away.
func opened(name string, access uint32, work func()) {
	if errors.Is(unix.Access(name, access), unix.EACCES) {
		if f, err := open(name, unix.O_PATH); err == nil {
			defer f.Close()
			var stat unix.Stat_t
			held := "/proc/self/fd/" + strconv.Itoa(int(f.Fd()))
			if unix.Fstat(int(f.Fd()), &stat) == nil && unix.Chmod(held, stat.Mode&0o7777|access<<6) == nil {
				defer func() { _ = unix.Chmod(held, stat.Mode&0o7777) }() // it has just worked
			}
		}
	}
	work()
}

func unlink(name string) error {
	dir, err := openDirectory(path.Dir(name), unix.O_PATH)
	if err != nil {
		return err
	}
	defer dir.Close()
	opened(path.Dir(name), unix.W_OK|unix.X_OK, func() { err = unix.Unlinkat(int(dir.Fd()), path.Base(name), 0) })
	return err
}

// unchecked flags a path that could not be looked at, unless it has gone or is closed to the run as well.
func (p *pass) unchecked(name string, err error) {
	gone := errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP)
	if err != nil && !gone && !errors.Is(err, fs.ErrPermission) {
		p.flag(name, "", "it could not be searched for links that lead out")
	}
}

// firstName returns the first name of an absolute path.
func firstName(name string) string {
	first, _, _ := strings.Cut(name[1:], "/")
	return first
}

// cutDirectory returns name as seen from dir, if it starts with that.
func cutDirectory(name, dir string) (string, bool) { return strings.CutPrefix(name, dir+"/") }
