package sockets

import (
	"errors"
	"net/netip"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"ksupervise/tests/harness"
)

func TestMain(m *testing.M) { harness.Unprivileged(m) }

var loopback = [4]byte{127, 0, 0, 1}

func newTCP(t *testing.T) (Socket, uint64) {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
	harness.Must(t, err)
	harness.Must(t, unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEPORT, 1))
	cookie, err := Socket(fd).Cookie()
	harness.Must(t, err)
	return Socket(fd), cookie
}

func listenOn(t *testing.T, port int) (Socket, uint64) {
	s, cookie := newTCP(t)
	harness.Must(t, errors.Join(unix.Bind(int(s), &unix.SockaddrInet4{Port: port}), s.TieToLoopback(), s.TieToLoopback(), unix.Listen(int(s), 8)))
	return s, cookie
}

func TestAPortIsTheTreesOnlyIfEveryListenerIs(t *testing.T) {
	var r Registry
	to := netip.AddrPortFrom(netip.AddrFrom4(loopback), 7001)
	expect := func(want Owner) {
		t.Helper()
		if got := r.TCPOwner(to); got != want {
			t.Errorf("got %d, want %d", got, want)
		}
	}
	expect(Nobody)
	_, cookie := listenOn(t, 7001)
	expect(Outsider)
	r.AddListener(cookie)
	expect(Tree)
	listenOn(t, 7001)
	expect(Outsider)
}

func TestAPeerThatHasClosedIsNotKnownUnlessItWasTheTrees(t *testing.T) {
	var r Registry
	listener, _ := listenOn(t, 7002)
	for _, c := range []struct{ tree, closes bool }{{false, false}, {false, true}, {true, false}, {true, true}} {
		client, cookie := newTCP(t)
		if c.tree {
			r.AddClient(cookie)
		}
		if harness.Must(t, unix.Connect(int(client), &unix.SockaddrInet4{Addr: loopback, Port: 7002})); c.closes {
			unix.Close(int(client))
		}
		connection, from, err := listener.Accept(0)
		harness.Must(t, err)
		if p := r.PeerOf(connection, from); p.Tree != c.tree || p.Known == c.closes || p.Known && int(p.UID) != os.Getuid() {
			t.Errorf("%+v: got %+v", c, p)
		}
	}
}

func TestAMuteSocketStaysMute(t *testing.T) {
	receiver, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_NONBLOCK, 0)
	harness.Must(t, err)
	to := &unix.SockaddrInet4{Addr: loopback, Port: 7003}
	harness.Must(t, unix.Bind(receiver, to))
	s, err := NewMuteUDP(unix.AF_INET, 0)
	harness.Must(t, err)
	fd := int(s)
	for _, undo := range []func() error{
		func() error { return nil }, func() error { return unix.Connect(fd, to) }, func() error { return s.Connect(make(Address, 16)) },
		func() error { return unix.SetsockoptInt(fd, unix.IPPROTO_UDP, unix.UDP_CORK, 1) },
		func() error { return unix.SetsockoptInt(fd, unix.IPPROTO_UDP, unix.UDP_SEGMENT, 2) },
	} {
		harness.Must(t, undo())
		for _, size := range []int{0, 1, 9000} {
			if unix.Sendto(fd, make([]byte, size), unix.MSG_NOSIGNAL, to) == nil {
				t.Errorf("%d bytes were taken", size)
			}
		}
	}
	if _, _, err := unix.Recvfrom(receiver, make([]byte, 1), 0); !errors.Is(err, unix.EAGAIN) {
		t.Errorf("something arrived: %v", err)
	}
	if unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_DETACH_FILTER, 0) == nil {
		t.Error("its filter came off")
	}
}

func FuzzAddress(f *testing.F) {
	for _, seed := range []string{"\x02\x00\x00\x50\x7f\x00\x00\x01\x00\x00\x00\x00\x00\x00\x00\x00", "\x01\x00path\x00", "\x01\x00\x00name", "\x0a\x00short", "\x10\x00"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		if a := Address(raw); len(a) >= 2 && (a.String() == "" || a.Inet().IsValid() && a.With(a.Inet()).Inet() != a.Inet() || a.Path() != "" && a.Abstract() != "") {
			t.Errorf("%q is read in two ways", raw)
		}
	})
}
