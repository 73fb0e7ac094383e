package standin

import (
	"encoding/binary"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/dns/dnsmessage"

	"ksupervise/supervisor/internal/sockets"
)

// maxQueries bounds the bytes of queries that have come and are not yet whole.
const maxQueries = 4 << 10

// ServeDNS answers queries until the program closes the connection. lookUp gives a host's
// addresses, or nil to refuse it. With datagrams, the program takes its socket for a UDP one.
// It reports whether any query came.
func (c *Conn) ServeDNS(datagrams bool, lookUp func(host string) []netip.Addr) (asked bool) {
	buffer := make([]byte, 0, maxQueries)
	for len(buffer) < cap(buffer) {
		n, err := c.tcp.Read(buffer[len(buffer):cap(buffer)])
		if err != nil {
			break
		}
		buffer = buffer[:len(buffer)+n]
		for {
			query, length := nextQuery(buffer, datagrams)
			if length == 0 {
				break
			}
			asked, buffer = true, buffer[:copy(buffer, buffer[length:])]
			if !c.send(answer(query, lookUp(hostOf(query))), datagrams) {
				return true
			}
		}
	}
	return asked
}

// nextQuery returns the first query in a stream and its length there, which is 0 if it is not whole.
func nextQuery(stream []byte, datagrams bool) (query dnsmessage.Message, length int) {
	if !datagrams { // each has its length before it
		if len(stream) < 2 || len(stream) < 2+int(binary.BigEndian.Uint16(stream)) {
			return query, 0
		}
		length = 2 + int(binary.BigEndian.Uint16(stream))
		stream = stream[2:length]
	}
	if query.Unpack(stream) != nil || len(query.Questions) != 1 {
		return query, 0
	}
	if datagrams { // several may have run together, and only the content says where one ends
		packed, _ := query.Pack()
		length = min(len(packed), len(stream))
	}
	return query, length
}

// HostInQuery returns the host that a DNS datagram asks about, or "".
func HostInQuery(datagram []byte) string {
	if query, length := nextQuery(datagram, true); length > 0 {
		return hostOf(query)
	}
	return ""
}

// resolverSettings returns the machine's DNS servers, and the domains that the C library appends to a name that it is asked for.
var resolverSettings = sync.OnceValues(func() (servers []netip.Addr, domains []string) {
	text, _ := os.ReadFile("/etc/resolv.conf")
	for line := range strings.Lines(strings.ToLower(string(text))) {
		switch words := strings.Fields(line); {
		case len(words) < 2:
		case words[0] == "search", words[0] == "domain":
			domains = words[1:]
		case words[0] == "nameserver":
			server, _ := netip.ParseAddr(words[1])
			servers = append(servers, server.WithZone("").Unmap())
		}
	}
	return servers, domains
})

// IsNameServer reports whether a resolver library would ask this address. With no server configured, it asks loopback.
func IsNameServer(address netip.Addr) bool {
	servers, _ := resolverSettings()
	return address.IsLoopback() || slices.Contains(servers, address)
}

func hostOf(query dnsmessage.Message) string {
	return strings.ToLower(strings.TrimSuffix(query.Questions[0].Name.String(), "."))
}

// WithoutSearchDomain returns the name that a program most likely gave, if the resolver library has appended a search domain to it.
func WithoutSearchDomain(host string) string {
	_, domains := resolverSettings()
	for _, domain := range domains {
		if short, ok := strings.CutSuffix(host, "."+strings.TrimSuffix(domain, ".")); ok {
			return short
		}
	}
	return host
}

func answer(query dnsmessage.Message, addresses []netip.Addr) dnsmessage.Message {
	const lifetime, mostAddresses = 3600, 8 // seconds; what surely fits into a datagram
	question := query.Questions[0]
	reply := dnsmessage.Message{Questions: query.Questions}
	reply.Header = dnsmessage.Header{ID: query.ID, Response: true, RecursionDesired: query.RecursionDesired, RecursionAvailable: true}
	if addresses == nil {
		reply.RCode = dnsmessage.RCodeRefused
	}
	for _, address := range addresses {
		record := dnsmessage.Resource{Header: dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET, TTL: lifetime}}
		if address.Is4() && question.Type == dnsmessage.TypeA {
			record.Body = &dnsmessage.AResource{A: address.As4()}
		} else if address.Is6() && question.Type == dnsmessage.TypeAAAA {
			record.Body = &dnsmessage.AAAAResource{AAAA: address.As16()}
		}
		if record.Body != nil && len(reply.Answers) < mostAddresses {
			reply.Answers = append(reply.Answers, record)
		}
	}
	return reply
}

func (c *Conn) send(reply dnsmessage.Message, datagrams bool) (ok bool) {
	packed, err := reply.Pack()
	if err != nil {
		return false
	}
	if !datagrams {
		packed = append(binary.BigEndian.AppendUint16(nil, uint16(len(packed))), packed...)
	}
	// The program expects one answer from each read, so the last one must have been read first.
	ours, theirs := c.tcp.LocalAddr().(*net.TCPAddr).AddrPort(), c.tcp.RemoteAddr().(*net.TCPAddr).AddrPort()
	for began := time.Now(); datagrams && sockets.HasUnread(ours, theirs) && time.Since(began) < patience; {
		time.Sleep(time.Millisecond)
	}
	_, err = c.tcp.Write(packed)
	return err == nil
}
