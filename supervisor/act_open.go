package supervisor

import (
	"errors"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"ksupervise/decide"
	"ksupervise/supervisor/internal/proc"
	"ksupervise/supervisor/internal/ptrace"
)

// Stage 5, act, for an open that the supervisor makes.

// ownFlags are added to each open: the descriptor is ours only for a moment, and must not give us a terminal.
const ownFlags = unix.O_CLOEXEC | unix.O_NOCTTY

func (a actor) open(r *resolved) reply {
	// The kernel finds a free descriptor first, and changes nothing if there is none.
	if r.opensToChange() && proc.DescriptorsUsedUp(r.thread.TID) {
		return fail(unix.EMFILE)
	}
	if r.file.Exists() && !r.has(unix.O_TMPFILE) {
		return reopen(r)
	}
	dir, name, flags := r.file.dir.FD, r.file.name, r.flags|unix.O_EXCL
	if r.has(unix.O_TMPFILE) {
		dir, name, flags = r.file.FD, ".", r.flags
	}
	var fd int
	err := a.withUmask(r, r.mode, func(mode uint32) (made string, err error) {
		fd, err = unix.Openat(dir, name, flags|ownFlags, mode)
		return proc.OwnDescriptor(fd), err
	})
	if errors.Is(err, unix.EEXIST) && !r.has(unix.O_EXCL) { // somebody outside the tree has just made it, so it is judged anew
		return restart(ptrace.RestartAlways)
	}
	if err == nil && (a.roots.InSystemDirectory(r.file.Path) || r.has(unix.O_TMPFILE)) {
		a.tree.Shared.AddFile(fd)
	}
	if err == nil && len(r.file.Path) > unix.PathMax/2 {
		// The kernel cannot name a file past PATH_MAX, so the resolver must have seen it by name before fchmod gives it by descriptor.
		made := decide.Own().Resolve(dir, name, false)
		made.Close()
	}
	return opened(r, fd, err)
}

// reopen opens the very file that was judged.
func reopen(r *resolved) reply {
	t := &r.file
	flags := r.flags&^(unix.O_CREAT|unix.O_NOFOLLOW) | ownFlags
	const simpleDevices = 1 // the major number of /dev/null, /dev/urandom and the like
	switch {
	case t.Is(unix.S_IFREG) && !r.has(unix.O_NONBLOCK):
		// This would wait only if another process has a lease on the file.
		fd, err := proc.Reopen(t.FD, flags|unix.O_NONBLOCK)
		if err == nil {
			_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETFL, flags) // the flags have just been accepted
		}
		if !errors.Is(err, unix.EWOULDBLOCK) {
			return opened(r, fd, err)
		}
	case t.Is(unix.S_IFREG), t.Is(unix.S_IFDIR), t.Is(unix.S_IFCHR) && unix.Major(t.Stat.Rdev) == simpleDevices:
		fd, err := proc.Reopen(t.FD, flags)
		return opened(r, fd, err)
	}
	r = r.detach()
	return blocking(r, func() reply {
		path, err := pathToOpen(r)
		if err != nil {
			return resultOf(err)
		}
		fd, err := unix.Open(path, flags, 0)
		return opened(r, fd, err)
	})
}

// pathToOpen returns the path of the judged file. /dev/tty is special: it means the terminal of whoever opens it.
func pathToOpen(r *resolved) (string, error) {
	const pseudoTerminals = 136 // their major number
	if !r.file.Is(unix.S_IFCHR) || r.file.Stat.Rdev != unix.Mkdev(5, 0) {
		return r.file.held(), nil
	}
	_, theirs := proc.Session(r.thread.TID)
	_, ours := proc.Session(os.Getpid())
	switch {
	case theirs != 0 && theirs == ours:
		return r.file.held(), nil
	case unix.Major(theirs) == pseudoTerminals:
		return "/dev/pts/" + strconv.Itoa(int(unix.Minor(theirs))), nil
	}
	return "", unix.ENXIO
}

// opened is the reply for the results of our own open.
func opened(r *resolved, fd int, err error) reply {
	if err != nil {
		return resultOf(err)
	}
	result := reply{kind: replyDescriptor, descriptor: fd, closeOnExec: r.has(unix.O_CLOEXEC)}
	if r.opensToChange() {
		result.changedPath = r.file.given
	}
	return result
}
