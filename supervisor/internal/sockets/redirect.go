package sockets

import (
	"errors"
	"net/netip"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// arrivalTime is how long a packet on loopback may take. It is usually there before connect returns.
	arrivalTime = 500 * time.Millisecond
	// retryTime covers the kernel's first repeat of an unanswered SYN, which comes after a second.
	retryTime = 2500 * time.Millisecond
)

// Arrives reports whether a connection to an address of ours reaches the listener that is there.
func Arrives(to netip.AddrPort) bool { return whoAnswers(to) == Tree }

// whoAnswers finds out whether a connection to an address really arrives there. A firewall
// rule can send it elsewhere, as Docker's does for its resolver on 127.0.0.11.
//
// We start a connection of our own, and look for its other end at that address. We never
// finish the handshake, so no server sees it: our socket accepts only packets with a time to
// live of 255, and the answer has less.
func whoAnswers(to netip.AddrPort) Owner {
	fd, err := unix.Socket(int(family(to.Addr())), unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return Outsider
	}
	defer Socket(fd).Reset()
	level, option, address := unix.SOL_IPV6, unix.IPV6_MINHOPCOUNT, unix.Sockaddr(&unix.SockaddrInet6{Port: int(to.Port()), Addr: to.Addr().As16()})
	if to.Addr().Is4() {
		level, option, address = unix.SOL_IP, unix.IP_MINTTL, &unix.SockaddrInet4{Port: int(to.Port()), Addr: to.Addr().As4()}
	}
	if unix.SetsockoptInt(fd, level, option, 255) != nil {
		return Outsider
	}
	if err := unix.Connect(fd, address); err != nil && !errors.Is(err, unix.EINPROGRESS) {
		return Outsider
	}
	from, _ := Socket(fd).Local()
	for began, limit := time.Now(), arrivalTime; ; time.Sleep(5 * time.Millisecond) {
		late := time.Since(began) > limit
		switch other, err := tcpReceiver(from, to); {
		case err != nil:
			return Outsider
		case !other.listening:
			return Tree
		case late && other.backlog == 0 && limit == arrivalTime:
			// Older kernels keep no half-open connection for a backlog of 0, so there the handshake must be finished.
			_ = unix.SetsockoptInt(fd, level, option, 0)
			limit = retryTime
		case late:
			return Redirected
		}
	}
}
