// Package fdpass sends descriptors through a Unix socket.
package fdpass

import (
	"errors"
	"io"

	"golang.org/x/sys/unix"
)

const mostDescriptors = 4

// Pair returns two connected sockets that keep the bounds of messages.
func Pair() ([2]int, error) {
	return unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
}

// Send sends a message that is not empty, with copies of the descriptors.
func Send(socket int, message []byte, descriptors ...int) error {
	for {
		if err := unix.Sendmsg(socket, message, unix.UnixRights(descriptors...), nil, unix.MSG_NOSIGNAL); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

// Receive reads one message, and returns its length and its descriptors, which the caller closes. A signal makes it fail with EINTR.
func Receive(socket int, message []byte, flags int) (n int, descriptors []int, err error) {
	control := make([]byte, unix.CmsgSpace(4*mostDescriptors))
	n, length, _, _, err := unix.Recvmsg(socket, message, control, flags|unix.MSG_CMSG_CLOEXEC)
	if err != nil {
		return 0, nil, err
	}
	parts, _ := unix.ParseSocketControlMessage(control[:length])
	for i := range parts {
		fds, _ := unix.ParseUnixRights(&parts[i])
		descriptors = append(descriptors, fds...)
	}
	if n == 0 && len(descriptors) == 0 {
		return 0, nil, io.EOF
	}
	return n, descriptors, nil
}

// Take returns the one descriptor of a message that has been sent already.
func Take(socket int) (int, error) {
	_, descriptors, err := Receive(socket, make([]byte, 1), unix.MSG_DONTWAIT)
	if err == nil && len(descriptors) == 0 {
		err = unix.EMFILE // the kernel drops a descriptor in silence if we have no room for it
	}
	if err != nil {
		return -1, err
	}
	CloseAll(descriptors[1:])
	return descriptors[0], nil
}

// CloseAll closes descriptors.
func CloseAll(descriptors []int) {
	for _, fd := range descriptors {
		unix.Close(fd)
	}
}
