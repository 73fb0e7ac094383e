package decide

import (
	"errors"
	"path"
	"strings"

	"golang.org/x/sys/unix"
)

// Each function here gives the answer that the walk would, in fewer system calls,
// or reports false and leaves the path to the walk.

// shortcut resolves a path without opening the directory in which it starts.
func (v View) shortcut(dirfd int, name string, follow bool) (Object, bool) {
	if path.IsAbs(name) {
		if v.Chrooted {
			return Object{}, false
		}
		return v.fromOwnRoot(name, follow, v.Quick)
	}
	if !v.Quick || name == "" {
		return Object{}, false
	}
	link := v.directory(dirfd)
	dir, err := readlink(unix.AT_FDCWD, link)
	if err != nil || !path.IsAbs(dir) || strings.HasSuffix(dir, deleted) {
		return Object{}, false
	}
	// Another descriptor may be that of a link, which the kernel would not follow.
	o, ok := v.fromOwnRoot(dir+"/"+name, follow, dirfd == unix.AT_FDCWD)
	if ok && !o.Exists() { // unless that is because the directory has just moved
		again, _ := readlink(unix.AT_FDCWD, link)
		ok = again == dir
	}
	return o, ok
}

// fromOwnRoot resolves a path that starts at the caller's root. With links, it also takes one that has links or "..".
func (v View) fromOwnRoot(name string, follow, links bool) (Object, bool) {
	if o, ok := leap(unix.AT_FDCWD, "/", name, follow); ok || !links || v.Chrooted {
		return o, ok
	}
	// Links and ".." mean the same to the caller as to the thread, except in /proc.
	fd, err := openPath(unix.AT_FDCWD, name, follow, unix.RESOLVE_NO_MAGICLINKS)
	o := named(held(fd, "", err))
	if !o.Exists() || within(o.Path, "/proc") || strings.HasSuffix(o.Path, deleted) {
		o.Close()
		return Object{}, false
	}
	return o, true
}

// leap takes a path with no link and no ".." in one call. It starts at dirfd, whose path is dir.
func leap(dirfd int, dir, name string, follow bool) (Object, bool) {
	if strings.Contains(name, "..") {
		return Object{}, false
	}
	fd, err := openPath(dirfd, name, follow, unix.RESOLVE_NO_SYMLINKS)
	if err != nil && !errors.Is(err, unix.ENOENT) {
		return Object{}, false
	}
	return held(fd, path.Join(dir, name), err), true
}

func openPath(dirfd int, name string, follow bool, resolve uint64) (int, error) {
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: resolve}
	if !follow {
		how.Flags |= unix.O_NOFOLLOW
	}
	return unix.Openat2(dirfd, name, &how)
}
