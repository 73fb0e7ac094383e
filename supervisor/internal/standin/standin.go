// Package standin plays the proxy and the DNS server towards the tree, to learn which
// host a program wants. It never passes anything on: it has no connection but the one to the program.
package standin

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"ksupervise/supervisor/internal/fdpass"
	"ksupervise/supervisor/internal/sockets"
)

const (
	// patience is how long a program has to say what it wants.
	patience = 10 * time.Second
	// maxRequestLine bounds what is read of a request to the proxy.
	maxRequestLine = 8 << 10
)

// A Conn is our end of a connection that the program takes for one to its proxy or its DNS server.
type Conn struct {
	conn net.Conn
	// datagrams says that each read and write is one message, as the program expects of UDP.
	datagrams bool
}

// NewDatagrams returns our end of a pair of sockets, and the end that is to take the place of the program's UDP socket.
func NewDatagrams() (c *Conn, theirs int, err error) {
	ends, err := fdpass.Pair()
	if err != nil {
		return nil, -1, err
	}
	ours := os.NewFile(uintptr(ends[0]), "DNS")
	defer ours.Close()
	conn, err := net.FileConn(ours)
	if err != nil {
		unix.Close(ends[1])
		return nil, -1, err
	}
	return &Conn{conn, true}, ends[1], conn.SetDeadline(time.Now().Add(patience))
}

// Accept connects a socket of the tree to a listener of our own, on loopback, and returns
// our end. wanted is the address that the program gave, and says which family to use.
func Accept(theirs sockets.Socket, wanted sockets.Address) (*Conn, error) {
	host := netip.IPv6Loopback()
	if wanted.Inet().Addr().Is4() {
		host = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	// Plain TCP, since the check below cannot see the connections of a Multipath listener.
	var config net.ListenConfig
	config.SetMultipathTCP(false)
	listener, err := config.Listen(context.Background(), "tcp", netip.AddrPortFrom(host, 0).String())
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	own := listener.(*net.TCPListener)
	at := netip.AddrPortFrom(host, uint16(own.Addr().(*net.TCPAddr).Port))
	if !sockets.Arrives(at) {
		return nil, errors.New("a firewall rule redirects loopback")
	}
	if err := theirs.Connect(wanted.With(at)); err != nil && !errors.Is(err, unix.EINPROGRESS) {
		return nil, err
	}
	from, _ := theirs.Local()
	_ = own.SetDeadline(time.Now().Add(time.Second))
	for {
		conn, err := own.AcceptTCP()
		if err != nil {
			return nil, err
		}
		if conn.RemoteAddr().(*net.TCPAddr).Port == int(from.Port()) { // any local user could connect meanwhile
			return &Conn{conn: conn}, conn.SetDeadline(time.Now().Add(patience))
		}
		conn.Close()
	}
}

// Drop resets the connection, so that the program gets an error and never an answer that it could take for content.
func (c *Conn) Drop() {
	if tcp, ok := c.conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0)
	}
	c.conn.Close()
}

// ProxyRequest reads which host and port a request to an HTTP proxy is for. It reports false if none comes.
func (c *Conn) ProxyRequest() (host string, port uint16, ok bool) {
	lines := bufio.NewReader(io.LimitReader(c.conn, maxRequestLine))
	if first, err := lines.Peek(1); err != nil || first[0] < 'A' || first[0] > 'Z' { // SOCKS or TLS, which send no line
		return "", 0, false
	}
	line, _ := lines.ReadString('\n')
	return parseRequestLine(line)
}

var defaultPorts = map[string]string{"http": "80", "ws": "80", "https": "443", "wss": "443", "ftp": "21"}

// parseRequestLine reads "CONNECT host:port …" or "GET http://host/…". A user name, a password and the path are left out.
func parseRequestLine(line string) (host string, port uint16, ok bool) {
	words := strings.Fields(line)
	if len(words) < 2 {
		return "", 0, false
	}
	if words[0] == "CONNECT" {
		words[1] = "//" + words[1]
	}
	target, err := url.Parse(words[1])
	if err != nil || target.Hostname() == "" {
		return "", 0, false
	}
	number, err := strconv.ParseUint(cmp.Or(target.Port(), defaultPorts[target.Scheme]), 10, 16)
	return target.Hostname(), uint16(number), err == nil
}
