// Package sockets finds out whose a listener is, and reaches the tracee's sockets.
package sockets

import (
	"bytes"
	"encoding/binary"
	"net/netip"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

// An Address is our own copy of a struct sockaddr. It has at least two bytes.
type Address []byte

// UnixAddress returns the address of the Unix socket at a path.
func UnixAddress(path string) Address {
	return append(binary.NativeEndian.AppendUint16(nil, unix.AF_UNIX), path...)
}

// Family returns a family such as unix.AF_INET.
func (a Address) Family() int { return int(binary.NativeEndian.Uint16(a)) }

// Inet returns the zero value unless a is a whole IPv4 or IPv6 address.
func (a Address) Inet() netip.AddrPort {
	switch {
	case a.Family() == unix.AF_INET && len(a) >= unix.SizeofSockaddrInet4:
		return netip.AddrPortFrom(netip.AddrFrom4([4]byte(a[4:])), binary.BigEndian.Uint16(a[2:]))
	case a.Family() == unix.AF_INET6 && len(a) >= 24:
		return netip.AddrPortFrom(netip.AddrFrom16([16]byte(a[8:])).Unmap(), binary.BigEndian.Uint16(a[2:]))
	}
	return netip.AddrPort{}
}

// With returns an IPv4 or IPv6 address of the same family, with another host and port.
func (a Address) With(to netip.AddrPort) Address {
	a = slices.Clone(a)
	binary.BigEndian.PutUint16(a[2:], to.Port())
	if long := to.Addr().As16(); a.Family() == unix.AF_INET6 {
		copy(a[8:], long[:])
	} else {
		copy(a[4:], to.Addr().AsSlice())
	}
	return a
}

// Path returns the path of a Unix address that names a file, or else "".
func (a Address) Path() string {
	if a.Family() != unix.AF_UNIX || len(a) > unix.SizeofSockaddrUnix {
		return ""
	}
	path, _, _ := bytes.Cut(a[2:], []byte{0})
	return string(path)
}

// Abstract returns @NAME for an abstract Unix address, or else "".
func (a Address) Abstract() string {
	if a.Family() == unix.AF_UNIX && len(a) > 2 && len(a) <= unix.SizeofSockaddrUnix && a[2] == 0 {
		return "@" + string(a[3:])
	}
	return ""
}

// IsKernel reports whether a netlink address is the kernel's, and names no group.
func (a Address) IsKernel() bool {
	return len(a) >= unix.SizeofSockaddrNetlink && binary.NativeEndian.Uint64(a[4:]) == 0
}

// String returns the address as events have it.
func (a Address) String() string {
	switch {
	case a.Inet().IsValid():
		return a.Inet().String()
	case a.Family() == unix.AF_UNIX:
		return "unix:" + a.Path() + a.Abstract()
	}
	return "address family " + strconv.Itoa(a.Family())
}
