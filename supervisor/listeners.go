package supervisor

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"ksupervise/diag"
)

// listen notes a listener as the tree's own, and judges where a TCP one listens.
func (s *Supervisor) listen(c *call) outcome {
	inode, err := c.task.socketInode(c.int(0))
	if err != nil {
		return s.trouble(err)
	}
	if s.sockets.datagram.get(inode) {
		return fail(unix.EOPNOTSUPP)
	}
	s.sockets.noteListener(inode)
	if s.floor.noConnect != nil {
		on, protocol := s.sockets.bound.get(inode), make([]byte, 32)
		_, _ = unix.Getxattr(procPath(c.task.tid, "fd/"+strconv.Itoa(c.int(0))), "system.sockprotoname", protocol)
		if !on.IsValid() && !bytes.HasPrefix(protocol, []byte("UNIX")) { // listen without bind opens every address
			on = netip.AddrPortFrom(netip.IPv4Unspecified(), 0)
		}
		return proceedUnless(s.admitListener(on))
	}
	socket, err := c.task.copySocket(c.int(0), inode)
	if err != nil {
		return s.trouble(err)
	}
	defer unix.Close(socket)
	if name, _ := unix.Getsockname(socket); name != nil {
		// Any local user can connect to an abstract socket. One with a file is on record as that.
		local, ok := name.(*unix.SockaddrUnix)
		if ok && strings.HasPrefix(local.Name, "@") && !s.allow(diag.Event{Kind: diag.Net, Op: "listen", Address: "unix:" + local.Name}) {
			return fail(unix.EIO)
		}
	}
	on := localAddress(socket)
	if errno := s.admitListener(on); errno != 0 || !s.policy.ListenLoopbackOnly {
		return proceedUnless(errno)
	}
	// The descriptor could be swapped, and an address that connect chose could be given up.
	if err = unix.Listen(socket, c.int(1)); err == nil && localAddress(socket).Addr() != on.Addr() {
		err = errors.Join(unix.EACCES, unix.Shutdown(socket, unix.SHUT_RDWR))
	}
	return answer(err)
}

// admitListener takes the zero address for a Unix socket.
func (s *Supervisor) admitListener(on netip.AddrPort) unix.Errno {
	if !on.IsValid() {
		return 0
	}
	v := s.policy.Listen(on.Addr())
	e := diag.Event{Kind: diag.Net, Op: "listen", Address: on.String(), Reason: v.Reason, Decision: diag.Deny}
	if !v.Allowed {
		s.refuse(e, v)
		return unix.EACCES
	}
	if !s.allow(e) {
		return unix.EIO
	}
	s.sockets.ports.put(on.Port(), true)
	return 0
}

func localAddress(socket int) netip.AddrPort {
	switch name, _ := unix.Getsockname(socket); name := name.(type) {
	case *unix.SockaddrInet4:
		return netip.AddrPortFrom(netip.AddrFrom4(name.Addr), uint16(name.Port))
	case *unix.SockaddrInet6:
		return netip.AddrPortFrom(netip.AddrFrom16(name.Addr).Unmap(), uint16(name.Port))
	}
	return netip.AddrPort{}
}

// noteListener remembers an inode, not a descriptor, which would keep a closed port open.
// Now and then it forgets those that had their turn to start listening and are gone.
func (k *sockets) noteListener(inode uint64) {
	if k.listening == nil {
		k.listening = map[uint64]bool{}
	}
	k.listening[inode] = true
	if k.listens++; k.listens%4096 != 0 {
		return
	}
	tcp, tcpErr := tcpListeners()
	local, localErr := unixListeners()
	if tcpErr != nil || localErr != nil {
		return
	}
	for _, l := range slices.Concat(tcp, local) {
		if _, ours := k.listening[l.inode]; ours {
			k.listening[l.inode] = true
		}
	}
	for inode, fresh := range k.listening {
		if k.listening[inode] = false; !fresh {
			delete(k.listening, inode)
		}
	}
}

// A listener is a listening socket in the supervisor's network namespace.
type listener struct {
	inode    uint64
	on       netip.AddrPort // TCP
	file     socketFile     // Unix
	abstract string         // Unix: @NAME
}

// A socketFile is as much as the kernel tells of the file that a socket is bound to.
type socketFile struct {
	device uint64 // the file system's, which on btrfs and overlayfs is not the one that stat gives
	inode  uint32 // the low bits
}

// socketFile looks for the file's mount in the supervisor's namespace, and in that of the thread tid.
func (t *target) socketFile(tid int) socketFile {
	file := socketFile{t.Stat.Dev, uint32(t.Stat.Ino)}
	mount := readFields("/proc/self/fdinfo/" + strconv.Itoa(t.FD)).text("mnt_id")
	for _, table := range []string{"/proc/self/mountinfo", procPath(tid, "mountinfo")} {
		if _, line, found := strings.Cut("\n"+readProc(table), "\n"+mount+" "); found {
			var parent, major, minor uint32
			if _, err := fmt.Sscanf(line, "%d %d:%d", &parent, &major, &minor); err == nil {
				file.device = unix.Mkdev(major, minor)
			}
			break
		}
	}
	return file
}

func (l listener) accepts(host netip.Addr, port uint16) bool {
	on := l.on.Addr()
	return l.on.Port() == port && (on == host || on.IsUnspecified() && (on.Is6() || host.Is4()))
}

type ownership int

const (
	outsider ownership = iota // or unknown
	nobody
	treeAlone
)

// owner says whose the matching listeners are. All must be the tree's: with
// SO_REUSEPORT an outsider can share a port.
func (k *sockets) owner(list func() ([]listener, error), matches func(listener) bool) ownership {
	listeners, err := list()
	if err != nil {
		return outsider
	}
	owner := nobody
	for _, l := range listeners {
		if matches(l) {
			if _, ours := k.listening[l.inode]; !ours {
				return outsider
			}
			owner = treeAlone
		}
	}
	return owner
}

// The layouts below are those of sock_diag(7).
const stateListen = 1 << 10

func tcpListeners() (found []listener, err error) {
	for _, family := range []byte{unix.AF_INET, unix.AF_INET6} {
		request := make([]byte, 56) // inet_diag_req_v2
		request[0], request[1] = family, unix.IPPROTO_TCP
		binary.NativeEndian.PutUint32(request[4:], stateListen)
		err = errors.Join(err, dumpSockets(request, 72, func(m []byte) { // inet_diag_msg
			host := netip.AddrFrom16([16]byte(m[8:])).Unmap()
			if m[0] == unix.AF_INET {
				host = netip.AddrFrom4([4]byte(m[8:]))
			}
			found = append(found, listener{inode: uint64(binary.NativeEndian.Uint32(m[68:])), on: netip.AddrPortFrom(host, binary.BigEndian.Uint16(m[4:]))})
		}))
	}
	return found, err
}

func unixListeners() (found []listener, err error) {
	const showNameAndFile, name, file = 3, 0, 1
	request := make([]byte, 24) // unix_diag_req
	request[0] = unix.AF_UNIX
	binary.NativeEndian.PutUint32(request[4:], stateListen)
	binary.NativeEndian.PutUint32(request[12:], showNameAndFile)
	err = dumpSockets(request, 16, func(m []byte) { // unix_diag_msg, then attributes
		l := listener{inode: uint64(binary.NativeEndian.Uint32(m[4:]))}
		for rest := m[16:]; len(rest) >= 4; {
			length := max(4, int(binary.NativeEndian.Uint16(rest)))
			switch kind, value := binary.NativeEndian.Uint16(rest[2:]), rest[4:length]; {
			case kind == name && len(value) > 0 && value[0] == 0:
				l.abstract = "@" + string(value[1:])
			case kind == file:
				device := binary.NativeEndian.Uint32(value[4:]) // in the kernel's own encoding
				l.file = socketFile{unix.Mkdev(device>>20, device&(1<<20-1)), binary.NativeEndian.Uint32(value)}
			}
			rest = rest[min(len(rest), (length+3)&^3):]
		}
		found = append(found, l)
	})
	return found, err
}

// dumpSockets calls each with every reply to a sock_diag request.
func dumpSockets(request []byte, replySize int, each func([]byte)) error {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	header, _ := binary.Append(nil, binary.NativeEndian, unix.NlMsghdr{
		Len: uint32(unix.SizeofNlMsghdr + len(request)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST | unix.NLM_F_DUMP,
	})
	if _, err := unix.Write(fd, append(header, request...)); err != nil {
		return err
	}
	for buffer := make([]byte, 16<<10); ; {
		n, err := unix.Read(fd, buffer)
		if err != nil {
			return err
		}
		messages, err := syscall.ParseNetlinkMessage(buffer[:n])
		if err != nil {
			return err
		}
		for _, m := range messages {
			switch {
			case m.Header.Type == unix.NLMSG_DONE && len(m.Data) >= 4 && binary.NativeEndian.Uint32(m.Data) == 0:
				return nil
			case m.Header.Type != unix.SOCK_DIAG_BY_FAMILY || len(m.Data) < replySize:
				return errors.New("the kernel does not list its sockets")
			}
			each(m.Data)
		}
	}
}
