package decide

import (
	"errors"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// maxLinks is how many symbolic links the kernel follows in one path.
const maxLinks = 40

// deleted ends the kernel's name for a file that has none any more.
const deleted = " (deleted)"

// A View is the file system as one thread sees it: its working directory,
// descriptors, root and /proc/self. It is looked at through /proc, with the
// caller's permissions.
type View struct {
	PID, TID int
	// Chrooted says that the thread's root may differ from the caller's.
	Chrooted bool
	// Quick takes the shortcuts that go by a directory's name. If the directory is
	// replaced at that moment, the object may be its successor's.
	Quick bool
	// Tree says whose links under /proc/PID may be followed.
	Tree Tree

	link func(path string) // told of each symbolic link that is followed
}

// An Object is what a path leads to.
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

	// intended is where a failed path with ".." would lead if what is missing were made.
	intended string
}

// Exists reports whether the walk reached something.
func (o *Object) Exists() bool { return o.Err == 0 }

// Is reports whether the object exists and has a type such as unix.S_IFDIR.
func (o *Object) Is(format uint32) bool { return o.Exists() && o.Stat.Mode&unix.S_IFMT == format }

// Close releases the descriptor.
func (o *Object) Close() {
	if o.Exists() && o.FD >= 0 {
		unix.Close(o.FD)
		o.FD = -1
	}
}

// Resolve walks name as the kernel would for the thread, from its descriptor
// dirfd or from unix.AT_FDCWD. An empty name is dirfd itself. With follow, a last
// link is followed even if it dangles. The caller closes the result.
//
// It fails, with no Path, only where it cannot tell where the walk starts.
func (v View) Resolve(dirfd int, name string, follow bool) Object {
	if v.Quick && v.Chrooted {
		root, _ := readlink(unix.AT_FDCWD, v.proc("root"))
		v.Chrooted = root != "/"
	}
	if o, ok := v.shortcut(dirfd, name, follow); ok {
		return o
	}
	start := v.start(dirfd, name)
	if !start.Exists() || name == "" {
		return start
	}
	return v.walk(start, name, follow)
}

func (v View) start(dirfd int, name string) Object {
	if path.IsAbs(name) {
		return v.root()
	}
	o := jump(unix.AT_FDCWD, v.directory(dirfd))
	if o.Err == unix.ENOENT && dirfd != unix.AT_FDCWD {
		o.Err = unix.EBADF
	}
	return o
}

// directory returns the link in /proc to where relative paths start.
func (v View) directory(dirfd int) string {
	if dirfd == unix.AT_FDCWD {
		return v.proc("cwd")
	}
	return v.proc("fd/" + strconv.Itoa(dirfd))
}

func (v View) proc(entry string) string { return "/proc/" + strconv.Itoa(v.TID) + "/" + entry }

func (v View) root() Object {
	if v.Chrooted {
		return jump(unix.AT_FDCWD, v.proc("root"))
	}
	return open(unix.AT_FDCWD, "/", "/", 0)
}

// walk takes one component at a time from at, which it closes. It leaps the rest once no link is left.
func (v View) walk(at Object, rest string, follow bool) Object {
	for links, mayLeap := 0, true; ; {
		trimmed := strings.TrimLeft(rest, "/")
		if trimmed == "" {
			if rest != "" && !at.Is(unix.S_IFDIR) {
				return at.fail(unix.ENOTDIR, "")
			}
			return at
		}
		if mayLeap {
			if o, ok := leap(at.FD, at.Path, trimmed, follow); ok {
				at.Close()
				return o
			}
		}
		name, _, _ := strings.Cut(trimmed, "/")
		rest = trimmed[len(name):]
		next := v.step(at, name)
		if mayLeap = next.Is(unix.S_IFLNK) && (follow || rest != ""); mayLeap {
			if links++; links > maxLinks {
				at.Close()
				return next.fail(unix.ELOOP, "")
			}
			var target string
			next, target = v.through(at, next, name)
			rest = target + rest
		}
		at.Close()
		if at = next; !at.Exists() {
			return at.fail(at.Err, rest)
		}
	}
}

func (v View) step(at Object, name string) Object {
	if name != ".." {
		return open(at.FD, name, path.Join(at.Path, name), unix.O_NOFOLLOW)
	}
	if v.Chrooted {
		root := v.root()
		if root.Path == at.Path {
			return root
		}
		root.Close()
	}
	// The directory may have moved since it was named, so the kernel names its parent.
	parent := jump(at.FD, "..")
	if !parent.Exists() {
		parent.Path = at.Path
	}
	return parent
}

// through follows link, the entry name of dir, and closes it. It returns where
// the walk goes on, and the path to take from there.
func (v View) through(dir, link Object, name string) (Object, string) {
	defer link.Close()
	if pid, _, ok := processEntry(link.Path); ok {
		// These links lead to an object, not to a name. An outsider's are not followed.
		if !v.Tree.HasProcess(pid) {
			return open(dir.FD, name, link.Path, unix.O_NOFOLLOW), ""
		}
		o := jump(dir.FD, name)
		if !o.Exists() {
			o.Path = link.Path
		}
		return o, ""
	}
	target, err := readlink(link.FD, "")
	switch {
	case err != nil:
		return held(-1, link.Path, err), ""
	case link.Path == "/proc/self":
		target = strconv.Itoa(v.PID)
	case link.Path == "/proc/thread-self":
		target = strconv.Itoa(v.PID) + "/task/" + strconv.Itoa(v.TID)
	}
	if v.link != nil {
		v.link(link.Path)
	}
	if path.IsAbs(target) {
		return v.root(), target
	}
	return open(dir.FD, ".", dir.Path, 0), target
}

func (o Object) fail(errno unix.Errno, rest string) Object {
	o.Close()
	if o.Path == "" {
		return Object{Err: errno}
	}
	if slices.Contains(strings.Split(rest, "/"), "..") {
		// Nothing is known of where the text leads, not even that nothing is there.
		return Object{Path: o.Path, Err: errno, intended: path.Join(o.Path, rest)}
	}
	return Object{Path: path.Join(o.Path, rest), Err: errno}
}

func open(dirfd int, name, resolved string, flags int) Object {
	fd, err := unix.Openat(dirfd, name, unix.O_PATH|unix.O_CLOEXEC|flags, 0)
	return held(fd, resolved, err)
}

func held(fd int, resolved string, err error) Object {
	o := Object{Path: resolved, FD: fd}
	if err == nil {
		if err = unix.Fstat(fd, &o.Stat); err != nil {
			unix.Close(fd)
		}
	}
	o.Err = errnoOf(err)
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

// jump opens name and asks the kernel where that is.
func jump(dirfd int, name string) Object { return named(open(dirfd, name, "", 0)) }

// named gives o the kernel's name for it.
func named(o Object) Object {
	if !o.Exists() {
		return o
	}
	descriptors, err := ownDescriptors()
	if err == nil {
		o.Path, err = readlink(descriptors, strconv.Itoa(o.FD))
	}
	if errors.Is(err, unix.ENAMETOOLONG) && o.Is(unix.S_IFDIR) {
		// Deeper than the kernel can name. What matters is which root it lies in.
		parent := jump(o.FD, "..")
		parent.Close()
		if parent.Exists() {
			o.Path, err = strings.TrimSuffix(parent.Path, "/…")+"/…", nil
		}
	}
	if err != nil {
		o.Path = ""
		return o.fail(errnoOf(err), "")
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

// processEntry splits /proc/PID/ENTRY.
func processEntry(name string) (pid int, entry string, ok bool) {
	rest, ok := strings.CutPrefix(name, "/proc/")
	if !ok {
		return 0, "", false
	}
	number, entry, _ := strings.Cut(rest, "/")
	n, err := strconv.ParseUint(number, 10, 31)
	return int(n), entry, err == nil
}
