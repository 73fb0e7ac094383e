package sockets

import (
	"encoding/binary"
	"errors"
	"net/netip"
	"syscall"

	"golang.org/x/sys/unix"
)

// A listener is a listening socket in the supervisor's network namespace.
type listener struct {
	cookie   uint64
	on       netip.AddrPort // TCP
	file     socketFile     // Unix
	abstract string         // Unix: @NAME
}

// A socketFile is as much as the kernel tells of the file that a socket is bound to.
type socketFile struct {
	device uint64 // the file system's, which on btrfs and overlayfs is not the one that stat gives
	inode  uint32 // the low bits
}

// The layouts below are those of sock_diag(7).
const (
	stateListen  = 1 << unix.BPF_TCP_LISTEN
	tcpReplySize = 72
)

// tcpRequest returns a struct inet_diag_req_v2.
func tcpRequest(family byte, states uint32) []byte {
	request := make([]byte, 56)
	request[0], request[1] = family, unix.IPPROTO_TCP
	binary.NativeEndian.PutUint32(request[4:], states)
	return request
}

// A receiver is the socket that gets the packets of one TCP connection.
type receiver struct {
	listening bool   // there is no such connection, and this listener would get its first packet
	backlog   uint32 // of a listener
	cookie    uint64
	uid       uint32
	held      bool // some process has it open; otherwise uid says nothing
}

// tcpReceiver looks up the socket that gets what from sends to to.
func tcpReceiver(from, to netip.AddrPort) (r receiver, err error) {
	request := tcpRequest(family(to.Addr()), ^uint32(0))
	id := request[8:] // inet_diag_sockid
	binary.BigEndian.PutUint16(id, to.Port())
	binary.BigEndian.PutUint16(id[2:], from.Port())
	copy(id[4:], to.Addr().AsSlice())
	copy(id[20:], from.Addr().AsSlice())
	binary.NativeEndian.PutUint32(id[36:], loopbackDevice)
	binary.NativeEndian.PutUint64(id[40:], ^uint64(0)) // no cookie
	err = askKernel(request, 0, tcpReplySize, func(m []byte) {
		word := binary.NativeEndian.Uint32
		r = receiver{listening: m[1] == unix.BPF_TCP_LISTEN, cookie: binary.NativeEndian.Uint64(m[44:]), backlog: word(m[60:]), uid: word(m[64:]), held: word(m[68:]) != 0}
	})
	return r, err
}

func family(host netip.Addr) byte {
	if host.Is4() {
		return unix.AF_INET
	}
	return unix.AF_INET6
}

func tcpListeners() (found []listener, err error) {
	for _, family := range []byte{unix.AF_INET, unix.AF_INET6} {
		err = errors.Join(err, askKernel(tcpRequest(family, stateListen), unix.NLM_F_DUMP, tcpReplySize, func(m []byte) { // inet_diag_msg
			host := netip.AddrFrom16([16]byte(m[8:])).Unmap()
			if m[0] == unix.AF_INET {
				host = netip.AddrFrom4([4]byte(m[8:]))
			}
			found = append(found, listener{cookie: binary.NativeEndian.Uint64(m[44:]), on: netip.AddrPortFrom(host, binary.BigEndian.Uint16(m[4:]))})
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
	err = askKernel(request, unix.NLM_F_DUMP, 16, func(m []byte) { // unix_diag_msg, then attributes
		l := listener{cookie: binary.NativeEndian.Uint64(m[8:])}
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

// askKernel calls each with every reply to a sock_diag request.
func askKernel(request []byte, flags uint16, replySize int, each func([]byte)) error {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	header, _ := binary.Append(nil, binary.NativeEndian, unix.NlMsghdr{
		Len: uint32(unix.SizeofNlMsghdr + len(request)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST | flags,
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
			if each(m.Data); flags&unix.NLM_F_DUMP == 0 {
				return nil
			}
		}
	}
}
