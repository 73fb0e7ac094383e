package supervisor

import (
	"errors"
	"path"

	"golang.org/x/sys/unix"

	"ksupervise/supervisor/internal/creds"
	"ksupervise/supervisor/internal/proc"
	"ksupervise/supervisor/internal/sockets"
)

// Stage 5, act, for sockets.

// makeSocket sees to it that no socket exists which could deliver to an address given with the
// data, since that address cannot be held still. Such sockets are made as connected kinds rather
// than refused: programs open them for other things too, and a send on one still shows where it was meant to go.
func (a actor) makeSocket(r *resolved) reply {
	family, kind, options := r.int(0), r.int(1)&socketTypeMask, r.args[1]&^socketTypeMask
	switch {
	case family == unix.AF_UNIX && (kind == unix.SOCK_DGRAM || kind == unix.SOCK_RAW):
		return reply{kind: replyLetThrough, arguments: map[int]uint64{1: options | unix.SOCK_SEQPACKET}}
	case family != unix.AF_NETLINK && kind == unix.SOCK_DGRAM:
		tid := r.thread.TID
		return reply{kind: replyLetThrough, arguments: map[int]uint64{1: options | unix.SOCK_STREAM, 2: 0}}.then(func(fd int64) {
			if inode, err := sockets.Inode(tid, int(fd)); err == nil {
				a.sockets.Datagram.Put(inode, true)
			}
		})
	}
	return letThroughReply
}

// connect connects our copy of the tracee's socket to the address or the file that was judged.
func connect(r *resolved) reply {
	to := r.address
	if to.Inet().IsValid() {
		to = to.With(r.socket.to)
	} else if to.Path() != "" {
		to = sockets.UnixAddress(r.file.held())
	}
	return blocking(r, func() reply { return resultOf(r.socket.copy.Connect(to)) })
}

// listen makes our copy of the tracee's socket listen on the address that was judged.
func listen(r *resolved) error {
	k := &r.socket
	if k.moved {
		if err := k.copy.BindTCP(k.local); err != nil {
			return err
		}
	}
	return k.copy.ListenOn(k.local.Addr(), r.int(1))
}

// bind makes a Unix socket's file. Programs ask the socket for its path and pass that on,
// so we bind to the path as it was given, if that leads us to the directory that was judged.
// It cannot lead elsewhere a moment later, because every root is locked.
func (a actor) bind(r *resolved) error {
	mask, err := a.umaskOf(r)
	if err != nil {
		return err
	}
	t, socket := &r.file, r.socket.copy
	err = creds.Privately(r.thread.TID, func() error {
		unix.Umask(int(mask))
		defer func() { _ = unix.Chdir("/") }()
		if unix.Chdir(proc.Path(r.thread.TID, "cwd")) == nil && t.givenLeadsToDirectory() {
			return socket.Bind(r.address)
		}
		if err := unix.Fchdir(t.dir.FD); err != nil {
			return err
		}
		return socket.Bind(sockets.UnixAddress(t.name))
	})
	if !errors.Is(err, creds.ErrShared) {
		return err
	}
	// No thread of ours can take the tracee's directory, so a relative path is made absolute, if that fits.
	to := sockets.UnixAddress(t.entry())
	whole := target{given: t.dir.Path + "/" + t.name, dir: t.dir, name: t.name}
	if path.IsAbs(t.given) && t.givenLeadsToDirectory() {
		to = r.address
	} else if len(whole.given) < len(unix.RawSockaddrUnix{}.Path) && whole.givenLeadsToDirectory() {
		to = sockets.UnixAddress(whole.given)
	}
	if err = socket.Bind(to); err == nil {
		setPermissions(t.entry(), 0o777&^mask)
	}
	return err
}

// givenLeadsToDirectory reports whether the path as it was given means the same to the calling thread as to the
// tracee. It does not after a chroot, or through a link such as /proc/self/cwd.
func (t *target) givenLeadsToDirectory() bool {
	above := t.given[:len(t.given)-len(t.name)] + "."
	fd, err := unix.Openat2(unix.AT_FDCWD, above, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_MAGICLINKS})
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	var reached unix.Stat_t
	return unix.Fstat(fd, &reached) == nil && reached.Dev == t.dir.Stat.Dev && reached.Ino == t.dir.Stat.Ino
}
