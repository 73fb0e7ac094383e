package accounts

import (
	"encoding/binary"
	"errors"
	"io"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"ksupervise/diag"
)

// A Server answers on a Unix socket at Path, in a directory that only the user can enter.
type Server struct {
	Path string

	dir           string
	listener      *os.File
	users, groups table
	asked         atomic.Bool
	bypassed      atomic.Pointer[diag.Grant] // see Observe
}

// Start returns a running server, or nil if the user is in /etc/passwd or unknown to the system.
func Start() (s *Server, err error) {
	s = &Server{}
	if s.users, s.groups = load(); s.users == nil {
		return nil, nil
	}
	if s.dir, err = os.MkdirTemp("/tmp", "ksupervise-"); err != nil {
		return nil, err
	}
	s.Path = s.dir + "/accounts"
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err == nil {
		err = errors.Join(unix.Bind(fd, &unix.SockaddrUnix{Name: s.Path}), unix.Listen(fd, unix.SOMAXCONN))
		s.listener = os.NewFile(uintptr(fd), s.Path)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	go s.serve()
	return s, nil
}

// Close stops the server and removes its socket.
func (s *Server) Close() {
	_, _, _ = s.listener.Close(), os.Remove(s.Path), os.Remove(s.dir)
}

// serve takes one client at a time, so a tree can hold up nobody but itself.
func (s *Server) serve() {
	listener, err := s.listener.SyscallConn()
	for err == nil {
		client := -1
		err = listener.Read(func(fd uintptr) bool {
			var failure error
			client, _, failure = unix.Accept4(int(fd), unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK)
			return failure == nil
		})
		if err == nil {
			s.talkTo(os.NewFile(uintptr(client), "a client"))
		}
	}
}

// The protocol is that of nscd-client.h in the GNU C library.
const (
	version = 2
	maxKey  = 1024

	userByName, userByID, groupByName, groupByID = 0, 1, 2, 3
)

func (s *Server) talkTo(client *os.File) {
	defer client.Close()
	s.asked.Store(true)
	_ = client.SetDeadline(time.Now().Add(2 * time.Second))
	_, _ = client.Write(s.answer(client))
}

// answer reads one request. It has no reply to one of another kind, and the C library then goes on as if there were no nscd.
func (s *Server) answer(client io.Reader) []byte {
	var request struct{ Version, Kind, KeyLength uint32 }
	if binary.Read(client, binary.NativeEndian, &request) != nil || request.Version != version || request.KeyLength > maxKey {
		return nil
	}
	text := make([]byte, request.KeyLength)
	if _, err := io.ReadFull(client, text); err != nil {
		return nil
	}
	key, field := strings.TrimSuffix(string(text), "\x00"), nameField
	if request.Kind == userByID || request.Kind == groupByID {
		field = idField
	}
	switch request.Kind {
	case userByName, userByID:
		return userReply(s.users.find(field, key))
	case groupByName, groupByID:
		return groupReply(s.groups.find(field, key))
	}
	return nil
}

func userReply(e entry) []byte {
	if e == nil {
		return reply([]uint32{version, 0, 0, 0, 0, 0, 0, 0, 0})
	}
	name, password, realName, home, shell := e[0], e[1], e[4], e[5], e[6]
	header := []uint32{version, 1, size(name), size(password), number(e[2]), number(e[3]), size(realName), size(home), size(shell)}
	return reply(header, name, password, realName, home, shell)
}

func groupReply(e entry) []byte {
	if e == nil {
		return reply([]uint32{version, 0, 0, 0, 0, 0})
	}
	members := strings.FieldsFunc(e[3], func(r rune) bool { return r == ',' })
	header := []uint32{version, 1, size(e[0]), size(e[1]), number(e[2]), uint32(len(members))}
	for _, member := range members {
		header = append(header, size(member))
	}
	return reply(header, append([]string{e[0], e[1]}, members...)...)
}

// reply returns the numbers, and then the texts, each ended by a NUL.
func reply(numbers []uint32, texts ...string) (b []byte) {
	for _, n := range numbers {
		b = binary.NativeEndian.AppendUint32(b, n)
	}
	for _, text := range texts {
		b = append(append(b, text...), 0)
	}
	return b
}

func size(text string) uint32 { return uint32(len(text)) + 1 }

// number makes a malformed id that of no one, rather than root's.
func number(text string) uint32 {
	n, err := strconv.ParseUint(text, 10, 32)
	if err != nil {
		return ^uint32(0)
	}
	return uint32(n)
}
