package standin

import (
	"encoding/binary"
	"io"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"

	"golang.org/x/net/dns/dnsmessage"
)

// maxQuery bounds the bytes of one query.
const maxQuery = 4 << 10

// ServeDNS answers queries until the program closes the connection. lookUp gives a host's
// addresses, or nil to refuse it. It reports whether any query came.
func (c *Conn) ServeDNS(lookUp func(host string) []netip.Addr) (asked bool) {
	for {
		query, ok := parseQuery(c.receive())
		if !ok {
			return asked
		}
		if asked = true; !c.send(answer(query, lookUp(hostOf(query)))) {
			return true
		}
	}
}

// receive returns the next message, or nil. In a stream each has its length before it.
func (c *Conn) receive() []byte {
	message := make([]byte, maxQuery)
	if c.datagrams {
		n, _ := c.conn.Read(message)
		return message[:n]
	}
	var length uint16
	if binary.Read(c.conn, binary.BigEndian, &length) != nil || length > maxQuery {
		return nil
	}
	n, _ := io.ReadFull(c.conn, message[:length])
	return message[:n]
}

func parseQuery(message []byte) (query dnsmessage.Message, ok bool) {
	ok = query.Unpack(message) == nil && len(query.Questions) == 1
	return query, ok
}

// HostInQuery returns the host that a DNS datagram asks about, or "".
func HostInQuery(datagram []byte) string {
	if query, ok := parseQuery(datagram); ok {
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

func (c *Conn) send(reply dnsmessage.Message) (ok bool) {
	packed, err := reply.Pack()
	if err != nil {
		return false
	}
	if !c.datagrams {
		packed = append(binary.BigEndian.AppendUint16(nil, uint16(len(packed))), packed...)
	}
	_, err = c.conn.Write(packed)
	return err == nil
}
