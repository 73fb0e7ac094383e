package supervisor

import (
	"errors"

	"golang.org/x/sys/unix"

	"ksupervise/supervisor/internal/creds"
	"ksupervise/supervisor/internal/proc"
	"ksupervise/syscalls"
)

// Stage 5, act, for changes other than open. A name is changed in the directory that we
// hold, and anything else on the file that we hold, so no path is walked a second time.

func (a actor) changeName(r *resolved) error {
	t, other := &r.file, &r.other
	switch r.Operation {
	case syscalls.MakeDirectory:
		return a.withUmask(r, r.mode, func(mode uint32) (string, error) { return t.entry(), unix.Mkdirat(t.dir.FD, t.name, mode) })
	case syscalls.MakeNode:
		return a.makeNode(r)
	case syscalls.MakeSymlink:
		return unix.Symlinkat(r.text, t.dir.FD, t.name)
	case syscalls.LinkFile:
		if err := unix.Linkat(t.FD, "", other.dir.FD, other.name, unix.AT_EMPTY_PATH); !errors.Is(err, unix.ENOENT) {
			return err
		}
		// Before Linux 6.10 that needs privilege, and the slower way through /proc does not.
		return unix.Linkat(unix.AT_FDCWD, t.held(), other.dir.FD, other.name, unix.AT_SYMLINK_FOLLOW)
	}
	if t.Is(unix.S_IFDIR) || r.Operation == syscalls.RenameFile && other.Is(unix.S_IFDIR) {
		defer a.tree.Cwd.Moved()
	}
	// NFS keeps a removed file under another name for as long as anyone holds it.
	t.Close()
	other.Close()
	if r.Operation == syscalls.RenameFile {
		return unix.Renameat2(t.dir.FD, t.name, other.dir.FD, other.name, uint(r.flags))
	}
	return unix.Unlinkat(t.dir.FD, t.name, r.flags)
}

func (a actor) makeNode(r *resolved) error {
	t := &r.file
	err := a.withUmask(r, r.mode, func(mode uint32) (string, error) { return t.entry(), unix.Mknodat(t.dir.FD, t.name, mode, 0) })
	if err == nil && a.roots.InSystemDirectory(t.Path) {
		if fd, err := unix.Openat(t.dir.FD, t.name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0); err == nil {
			a.tree.Shared.AddFile(fd)
			unix.Close(fd)
		}
	}
	return err
}

// entry returns a path to the name in the directory that we hold.
func (t *target) entry() string { return proc.OwnDescriptor(t.dir.FD) + "/" + t.name }

// umaskOf returns the umask of the thread that makes a call.
func (a actor) umaskOf(r *resolved) (uint32, error) {
	if !a.tree.OtherUmask.Load() {
		return a.umask, nil
	}
	mask, alive := proc.Status(r.thread.TID).Umask()
	if !alive {
		return 0, unix.ESRCH
	}
	return mask, nil
}

// withUmask runs create, which makes a file with a mode and returns a path to it, under the tracee's umask.
func (a actor) withUmask(r *resolved, mode uint32, create func(mode uint32) (string, error)) error {
	mask, err := a.umaskOf(r)
	if err != nil {
		return err
	}
	plainly := func() error {
		_, err := create(mode)
		return err
	}
	if mask == a.umask {
		return plainly()
	}
	err = creds.Privately(r.thread.TID, func() error {
		unix.Umask(int(mask))
		return plainly()
	})
	if !errors.Is(err, creds.ErrShared) {
		return err
	}
	// This differs from the real thing only in a directory with a default ACL, where the kernel ignores the umask.
	made, err := create(mode &^ mask)
	if err == nil {
		setPermissions(made, mode&^mask)
	}
	return err
}

// setPermissions changes the read, write and execute bits of a file that we have just made. Some file systems have none.
func setPermissions(path string, mode uint32) {
	var made unix.Stat_t
	if unix.Stat(path, &made) == nil && made.Mode&0o777 != mode&0o777 {
		_ = unix.Chmod(path, made.Mode&0o7000|mode&0o777)
	}
}

func alter(r *resolved) error {
	t, value := &r.file, r.args[r.Value:]
	switch r.Operation {
	case syscalls.Truncate:
		return truncate(r, int64(value[0]))
	case syscalls.SetMode:
		return unix.Chmod(t.held(), r.mode)
	case syscalls.SetOwner:
		user, userOK := creds.OuterID(r.thread.TID, "uid_map", uint32(value[0]))
		group, groupOK := creds.OuterID(r.thread.TID, "gid_map", uint32(value[1]))
		if !userOK || !groupOK {
			return unix.EINVAL
		}
		return unix.Fchownat(t.FD, "", user, group, unix.AT_EMPTY_PATH)
	case syscalls.SetAttribute:
		return unix.Setxattr(t.held(), r.text, r.data, int(int32(value[3])))
	case syscalls.RemoveAttribute:
		return unix.Removexattr(t.held(), r.text)
	}
	return unix.UtimesNanoAt(unix.AT_FDCWD, t.held(), r.times, 0)
}

// truncate keeps to the tracee's limit on file size, which the kernel would not apply to the supervisor.
func truncate(r *resolved, size int64) error {
	t := &r.file
	if !t.Is(unix.S_IFREG) {
		return unix.Truncate(t.held(), size) // for its errno
	}
	// truncate would wait for a lease to be given up, and its holder may be waiting for the lock that we hold.
	fd, err := unix.Open(t.held(), unix.O_WRONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	var limit unix.Rlimit
	if unix.Prlimit(r.thread.PID, unix.RLIMIT_FSIZE, nil, &limit) == nil && uint64(size) > limit.Cur && size > t.Stat.Size {
		_ = unix.Tgkill(r.thread.PID, r.thread.TID, unix.SIGXFSZ)
		return unix.EFBIG
	}
	return unix.Ftruncate(fd, size)
}
