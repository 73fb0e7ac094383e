package resolve

import (
	"errors"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// deleted ends the kernel's name for a file that has none any more.
const deleted = " (deleted)"

// An Object is what a path leads to. The zero Object holds no descriptor.
type Object struct {
	// Path is absolute and free of links. If the walk failed, it is where the walk
	// stopped, joined with the rest unless that has a "..". A pipe or socket has the kernel's name for it.
	Path string
	// Err is what the kernel would say of the path; 0 means that the object exists.
	Err  unix.Errno
	Stat unix.Stat_t
	// FD is an O_PATH descriptor, if the object exists. Whatever happens to the
	// path afterwards, it stays the object that was judged.
	FD int
	// NoWait says that the object was resolved on a thread that must not wait, and
	// that some mounted file system could make it wait.
	NoWait bool

	open     bool   // FD is ours to close
	intended string // see Intended
}

// Exists reports whether the walk reached something.
func (o *Object) Exists() bool { return o.Err == 0 }

// Is reports whether the object exists and has a type such as unix.S_IFDIR.
func (o *Object) Is(format uint32) bool { return o.Exists() && o.Stat.Mode&unix.S_IFMT == format }

// Intended returns, for a failed path that has "..", where it would lead if the
// missing directories were made. Otherwise it returns "".
func (o *Object) Intended() string { return o.intended }

// Close releases the descriptor, if there is one.
func (o *Object) Close() {
	if o.open {
		unix.Close(o.FD)
	}
	o.FD, o.open = -1, false
}

// failed is the end of a walk that stopped at o, with rest still to go. It closes o.
func (o Object) failed(errno unix.Errno, rest string) Object {
	o.Close()
	result := Object{Path: o.Path, Err: errno, FD: -1}
	switch {
	case o.Path == "":
	case o.intended != "":
		result.intended = path.Join(o.intended, rest)
	case slices.Contains(strings.Split(rest, "/"), ".."):
		// Nothing is known of where the text leads, not even that nothing is there.
		result.intended = path.Join(o.Path, rest)
	default:
		result.Path = path.Join(o.Path, rest)
	}
	return result
}

// open takes hold of the entry name of dirfd, whose whole path is resolved.
func open(dirfd int, name, resolved string, flags int) Object {
	fd, err := unix.Openat(dirfd, name, unix.O_PATH|unix.O_CLOEXEC|flags, 0)
	return opened(fd, resolved, err)
}

// opened makes an Object of the results of an open call.
func opened(fd int, resolved string, err error) Object {
	o := Object{Path: resolved, FD: fd, open: err == nil}
	if err == nil {
		err = unix.Fstat(fd, &o.Stat)
	}
	if o.Err = errnoOf(err); err != nil {
		o.Close()
	}
	return o
}

func errnoOf(err error) unix.Errno {
	if err == nil {
		return 0
	}
	if errno, ok := errors.AsType[unix.Errno](err); ok {
		return errno
	}
	return unix.EIO
}

// ownDescriptors is /proc/self/fd, kept open because every relative path needs it.
var ownDescriptors = sync.OnceValues(func() (int, error) {
	return unix.Open("/proc/self/fd", unix.O_PATH|unix.O_CLOEXEC, 0)
})

// kernelName asks the kernel where one of our own descriptors leads.
func kernelName(fd int) (string, error) {
	descriptors, err := ownDescriptors()
	if err != nil {
		return "", err
	}
	return readlink(descriptors, strconv.Itoa(fd))
}

// openAndName opens name, following it if it is a link, and asks the kernel where that is.
func openAndName(dirfd int, name string) Object {
	o := open(dirfd, name, "", 0)
	if !o.Exists() {
		return o
	}
	var err error
	if o.Path, err = kernelName(o.FD); errors.Is(err, unix.ENAMETOOLONG) {
		o.Path, err = deepName(&o)
	}
	if err != nil {
		return o.failed(errnoOf(err), "")
	}
	if o.Stat.Nlink == 0 {
		o.Path = strings.TrimSuffix(o.Path, deleted)
	}
	return o
}

func readlink(dirfd int, name string) (string, error) {
	var buffer [unix.PathMax]byte
	n, err := unix.Readlinkat(dirfd, name, buffer[:])
	if err != nil {
		return "", err
	}
	return string(buffer[:n]), nil
}

// ProcessEntry splits /proc/PID/ENTRY.
func ProcessEntry(name string) (pid int, entry string, ok bool) {
	rest, ok := strings.CutPrefix(name, "/proc/")
	if !ok {
		return 0, "", false
	}
	number, entry, _ := strings.Cut(rest, "/")
	n, err := strconv.ParseUint(number, 10, 31)
	return int(n), entry, err == nil
}
