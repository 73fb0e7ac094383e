package sockets

import (
	"bytes"
	"errors"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"ksupervise/supervisor/internal/proc"
)

// Inode identifies the socket behind one of a thread's descriptors.
func Inode(tid, fd int) (uint64, error) {
	// The link is read, not followed: the descriptor may be that of a file on a hung file system.
	target, err := os.Readlink(proc.Descriptor(tid, fd))
	switch {
	case errors.Is(err, unix.ENOENT):
		return 0, unix.EBADF
	case err == nil && strings.HasPrefix(target, "socket:["):
		return strconv.ParseUint(strings.Trim(target, "socket:[]"), 10, 64)
	case err == nil, errors.Is(err, unix.ENAMETOOLONG):
		return 0, unix.ENOTSOCK
	}
	return 0, err
}

// IsUnix reports whether one of a thread's sockets is a Unix socket.
func IsUnix(tid, fd int) bool {
	protocol := make([]byte, 32)
	_, _ = unix.Getxattr(proc.Descriptor(tid, fd), "system.sockprotoname", protocol)
	return bytes.HasPrefix(protocol, []byte("UNIX"))
}

// CanCopy says why Copy cannot work here, as under Docker's default profile.
func CanCopy() error {
	pidfd, err := unix.PidfdOpen(os.Getpid(), 0)
	if err != nil {
		return err
	}
	defer unix.Close(pidfd)
	fd, err := unix.PidfdGetfd(pidfd, pidfd, 0)
	if err == nil {
		unix.Close(fd)
	}
	return err
}

// A Socket is our own descriptor for a socket of the tree.
type Socket struct{ fd int }

// Copy returns the socket behind a thread's descriptor, if that still has this inode. The caller closes it.
func Copy(pid, tid, fd int, inode uint64) (*Socket, error) {
	const ofThread = unix.O_EXCL // PIDFD_THREAD, from Linux 6.9
	pidfd, err := unix.PidfdOpen(tid, ofThread)
	if err != nil {
		if pidfd, err = unix.PidfdOpen(pid, 0); err != nil {
			return nil, err
		}
	}
	defer unix.Close(pidfd)
	copied, err := unix.PidfdGetfd(pidfd, fd, 0)
	if err != nil {
		return nil, err
	}
	if its, err := Inode(os.Getpid(), copied); err != nil || its != inode {
		unix.Close(copied)
		return nil, errors.New("its descriptor changed meanwhile")
	}
	return &Socket{copied}, nil
}

// Close releases our descriptor. It may be called on nil.
func (s *Socket) Close() {
	if s != nil {
		unix.Close(s.fd)
	}
}

// Connect connects to an address exactly as it is given. It may block.
func (s *Socket) Connect(to Address) error { return s.call(unix.SYS_CONNECT, to) }

// Bind binds to an address exactly as it is given.
func (s *Socket) Bind(to Address) error { return s.call(unix.SYS_BIND, to) }

func (s *Socket) call(trap uintptr, a Address) error {
	if _, _, errno := unix.Syscall(trap, uintptr(s.fd), uintptr(unsafe.Pointer(unsafe.SliceData(a))), uintptr(len(a))); errno != 0 {
		return errno
	}
	return nil
}

// Unbound reports whether this is a TCP socket that has no address yet.
func (s *Socket) Unbound() bool {
	local, _ := s.Local()
	return local.Addr().IsUnspecified() && local.Port() == 0
}

// Loopback returns 127.0.0.1, or ::1 for a socket that takes only IPv6.
func (s *Socket) Loopback() netip.Addr {
	if only, err := unix.GetsockoptInt(s.fd, unix.IPPROTO_IPV6, unix.IPV6_V6ONLY); err == nil && only != 0 {
		return netip.IPv6Loopback()
	}
	return netip.AddrFrom4([4]byte{127, 0, 0, 1})
}

// BindTCP binds to an address, written as the socket's family needs it.
func (s *Socket) BindTCP(to netip.AddrPort) error {
	if family, _ := unix.GetsockoptInt(s.fd, unix.SOL_SOCKET, unix.SO_DOMAIN); family == unix.AF_INET {
		return unix.Bind(s.fd, &unix.SockaddrInet4{Addr: to.Addr().As4(), Port: int(to.Port())})
	}
	return unix.Bind(s.fd, &unix.SockaddrInet6{Addr: to.Addr().As16(), Port: int(to.Port())})
}

// ListenOn listens, unless the socket turns out to have another host than the one that was judged:
// an address that an earlier connect chose can be given up.
func (s *Socket) ListenOn(host netip.Addr, backlog int) error {
	err := unix.Listen(s.fd, backlog)
	if now, _ := s.Local(); err == nil && now.Addr() != host {
		return errors.Join(unix.EACCES, unix.Shutdown(s.fd, unix.SHUT_RDWR))
	}
	return err
}

// Local returns the socket's own address: a TCP one, or @NAME, or neither.
func (s *Socket) Local() (tcp netip.AddrPort, abstract string) {
	switch name, _ := unix.Getsockname(s.fd); name := name.(type) {
	case *unix.SockaddrInet4:
		tcp = netip.AddrPortFrom(netip.AddrFrom4(name.Addr), uint16(name.Port))
	case *unix.SockaddrInet6:
		tcp = netip.AddrPortFrom(netip.AddrFrom16(name.Addr).Unmap(), uint16(name.Port))
	case *unix.SockaddrUnix:
		if strings.HasPrefix(name.Name, "@") {
			abstract = name.Name
		}
	}
	return tcp, abstract
}
