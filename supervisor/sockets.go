package supervisor

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"ksupervise/decide"
	"ksupervise/diag"
	"ksupervise/syscalls"
)

// sockets is what the supervisor remembers of the tree's sockets, by inode.
type sockets struct {
	datagram   recent[uint64, bool] // asked for as UDP; forgetting one only changes the explanation
	bound      recent[uint64, netip.AddrPort]
	ports      recent[uint16, bool] // on which the tree has listened
	listening  map[uint64]bool      // true if seen since the last clean-up
	connecting int
	listens    int
}

// recent is a map that forgets all but its latest entries.
type recent[K comparable, V any] struct{ young, old map[K]V }

func (r *recent[K, V]) put(key K, value V) {
	if r.young == nil || len(r.young) >= 4096 {
		r.old, r.young = r.young, map[K]V{}
	}
	r.young[key] = value
}

func (r *recent[K, V]) get(key K) V {
	if value, ok := r.young[key]; ok {
		return value
	}
	return r.old[key]
}

// An address is a copy of the tracee's struct sockaddr.
type address []byte

func (t *task) readAddress(pointer uint64, length int) (address, error) {
	if length < 2 || length > 128 {
		return nil, unix.EINVAL
	}
	a := make(address, length)
	return a, t.read(pointer, a)
}

func (a address) family() int { return int(binary.NativeEndian.Uint16(a)) }

// inet returns the zero value unless a is a whole IPv4 or IPv6 address.
func (a address) inet() netip.AddrPort {
	switch {
	case a.family() == unix.AF_INET && len(a) >= unix.SizeofSockaddrInet4:
		return netip.AddrPortFrom(netip.AddrFrom4([4]byte(a[4:])), binary.BigEndian.Uint16(a[2:]))
	case a.family() == unix.AF_INET6 && len(a) >= 24:
		return netip.AddrPortFrom(netip.AddrFrom16([16]byte(a[8:])).Unmap(), binary.BigEndian.Uint16(a[2:]))
	}
	return netip.AddrPort{}
}

// setHost replaces the host of an IPv4 or IPv6 address.
func (a address) setHost(host netip.Addr) {
	if long := host.As16(); a.family() == unix.AF_INET6 {
		copy(a[8:], long[:])
	} else {
		copy(a[4:], host.AsSlice())
	}
}

// unixName returns the path or the abstract name in a Unix address.
func (a address) unixName() (name string, abstract bool) {
	if len(a) > 2 && a[2] == 0 {
		return "@" + string(a[3:]), true
	}
	path, _, _ := bytes.Cut(a[2:], []byte{0})
	return string(path), false
}

func (a address) String() string {
	if a.inet().IsValid() {
		return a.inet().String()
	}
	if name, _ := a.unixName(); a.family() == unix.AF_UNIX {
		return "unix:" + name
	}
	return "address family " + strconv.Itoa(a.family())
}

// socketInode identifies the socket behind one of the task's descriptors.
func (t *task) socketInode(fd int) (uint64, error) {
	var stat unix.Stat_t
	err := unix.Stat(procPath(t.tid, "fd/"+strconv.Itoa(fd)), &stat)
	if errors.Is(err, unix.ENOENT) {
		err = unix.EBADF
	} else if err == nil && stat.Mode&unix.S_IFMT != unix.S_IFSOCK {
		err = unix.ENOTSOCK
	}
	return stat.Ino, err
}

// socket sees to it that no socket exists which could deliver to an address
// given with the data, since that address cannot be held still. Such sockets
// are turned into connected kinds rather than refused: programs open them for
// other things too, and a send on one still shows where it was meant to go.
func (s *Supervisor) socket(c *call) outcome {
	const typeMask = 0xf
	family, kind, protocol := c.int(0), c.int(1)&typeMask, c.int(2)
	inet := family == unix.AF_INET || family == unix.AF_INET6
	var err error
	switch {
	case family == unix.AF_UNIX && (kind == unix.SOCK_DGRAM || kind == unix.SOCK_RAW):
		err = c.rewrite(1, c.int(1)&^typeMask|unix.SOCK_SEQPACKET)
	case family == unix.AF_UNIX, family == unix.AF_NETLINK && protocol == unix.NETLINK_ROUTE:
	case inet && kind == unix.SOCK_STREAM && (protocol == 0 || protocol == unix.IPPROTO_TCP):
	case inet && kind == unix.SOCK_DGRAM:
		err = errors.Join(c.rewrite(1, c.int(1)&^typeMask|unix.SOCK_STREAM), c.rewrite(2, 0))
		t := c.task
		c.then(func(fd int64) {
			if inode, err := t.socketInode(int(fd)); err == nil {
				s.sockets.datagram.put(inode, true)
			}
		})
	default:
		// Programs try for Multipath TCP, device events and the like, and do without.
		decision, errno := diag.Deny, unix.EAFNOSUPPORT
		if inet && kind == unix.SOCK_STREAM || family == unix.AF_NETLINK || family == unix.AF_ALG {
			decision, errno = diag.Probe, unix.EPROTONOSUPPORT
		}
		s.refuse(diag.Event{Kind: diag.Net, Op: "socket", Decision: decision, Address: fmt.Sprintf("family %d, type %d, protocol %d", family, kind, protocol)},
			decide.Verdict{Reason: "the sandbox has only TCP and Unix sockets", Hint: "Work with files in the workspace. No setting allows this."})
		return fail(errno)
	}
	if err != nil {
		return s.trouble(err)
	}
	return proceed
}

func (s *Supervisor) socketOption(c *call) outcome {
	if slices.Contains(syscalls.RoutingOptions[uint32(c.args[1])], uint32(c.args[2])) {
		return s.forbid(c, diag.Deny, "this option would send packets to somewhere other than the address that is judged")
	}
	return proceed
}

func (s *Supervisor) bind(c *call) outcome {
	a, err := c.task.readAddress(c.args[1], c.int(2))
	if err != nil {
		return s.trouble(err)
	}
	if a.inet().IsValid() {
		if inode, err := c.task.socketInode(c.int(0)); err == nil {
			s.sockets.bound.put(inode, a.inet())
		}
	}
	name, abstract := a.unixName()
	if a.family() != unix.AF_UNIX || abstract || name == "" {
		return proceed
	}
	t := target{dir: unix.AT_FDCWD, given: name}
	if err := s.resolve(&t, entry); err != nil {
		return s.trouble(err)
	}
	defer t.Close()
	return proceedUnless(s.admit(&t, attempt{op: "mknod", access: decide.Rename, creates: true}))
}

// send explains a send that names an address. It is socket that makes it harmless,
// except with MSG_FASTOPEN, which connects, and which is in a register.
func (s *Supervisor) send(c *call) outcome {
	fastOpen := c.flags()&unix.MSG_FASTOPEN != 0
	a, err := c.destination()
	if !fastOpen {
		if err != nil || a.family() == unix.AF_NETLINK {
			return proceed
		}
		// TCP ignores the address.
		if inode, err := c.task.socketInode(c.int(0)); err != nil || a.family() != unix.AF_UNIX && !s.sockets.datagram.get(inode) {
			return proceed
		}
	} else if err != nil {
		return fail(unix.EOPNOTSUPP)
	}
	s.refuse(diag.Event{Kind: diag.Net, Op: "send", Address: a.String(), Decision: diag.Deny}, s.policy.Send(a.inet()))
	return fail(unix.ENETUNREACH)
}

// destination reads the address of a send, or of the first of several.
func (c *call) destination() (address, error) {
	if c.Name == "sendto" {
		return c.task.readAddress(c.args[4], c.int(5))
	}
	var header [12]byte // msg_name and msg_namelen
	if err := c.task.read(c.args[1], header[:]); err != nil {
		return nil, err
	}
	return c.task.readAddress(binary.NativeEndian.Uint64(header[:]), int(binary.NativeEndian.Uint32(header[8:])))
}
