package decide

import (
	"errors"
	"fmt"
	"net/netip"
	"path"
	"strconv"
	"strings"
)

// An exception is one --allow-connect: ports of a host name or of a range of addresses, or else a Unix socket.
type exception struct {
	name   string
	hosts  netip.Prefix
	ports  portRange
	socket string
}

type portRange struct{ low, high uint16 }

func (r portRange) has(port uint16) bool { return r.low != 0 && r.low <= port && port <= r.high }

func parsePorts(text string) (portRange, bool) {
	first, last, isRange := strings.Cut(text, "-")
	if !isRange {
		last = first
	}
	low, lowErr := strconv.ParseUint(first, 10, 16)
	high, highErr := strconv.ParseUint(last, 10, 16)
	return portRange{uint16(low), uint16(high)}, lowErr == nil && highErr == nil && 0 < low && low <= high
}

func parseException(text string) (exception, error) {
	if socket, ok := strings.CutPrefix(text, "unix:"); ok {
		if !path.IsAbs(socket) && !strings.HasPrefix(socket, "@") {
			return exception{}, errors.New("a Unix socket needs an absolute path, or @NAME for an abstract one")
		}
		return exception{socket: socket}, nil
	}
	colon := strings.LastIndexByte(text, ':')
	ports, ok := parsePorts(text[colon+1:])
	if colon < 0 || !ok {
		return exception{}, errors.New("want HOST:PORT or IP[/BITS]:PORT, with a port or a range LOW-HIGH from 1 to 65535, or unix:PATH")
	}
	host := strings.NewReplacer("[", "", "]", "").Replace(text[:colon])
	if address, err := netip.ParseAddr(host); err == nil {
		address = Destination(address)
		return exception{hosts: netip.PrefixFrom(address, address.BitLen()), ports: ports}, nil
	}
	if hosts, err := netip.ParsePrefix(host); err == nil {
		return exception{hosts: hosts.Masked(), ports: ports}, nil
	}
	if name := canonicalHost(host); isHostName(name) {
		return exception{name: name, ports: ports}, nil
	}
	return exception{}, fmt.Errorf("%q is not a host name, an IP address or a range of addresses", host)
}

func canonicalHost(name string) string { return strings.ToLower(strings.TrimSuffix(name, ".")) }

// isHostName reports whether a name in lower case is one that DNS could know. A mistyped address, such as 10.0.0.300, is not.
func isHostName(name string) bool {
	labels := strings.Split(name, ".")
	for _, label := range labels {
		if label == "" || len(label) > 63 || label[0] == '-' || strings.Trim(label, "abcdefghijklmnopqrstuvwxyz0123456789-_") != "" {
			return false
		}
	}
	return len(name) <= 253 && strings.Trim(labels[len(labels)-1], "0123456789") != ""
}

// parseExceptions leaves out what does not parse, which the settings' own check has refused already.
func parseExceptions(texts []string) (exceptions []exception) {
	for _, text := range texts {
		if e, err := parseException(strings.TrimSpace(text)); err == nil {
			exceptions = append(exceptions, e)
		}
	}
	return exceptions
}

// inside reports whether wider allows all that e does. A name is inside only the same name, whatever it resolves to.
func (e exception) inside(wider exception) bool {
	ports := wider.ports.has(e.ports.low) && wider.ports.has(e.ports.high)
	switch {
	case e.socket != "":
		return e.socket == wider.socket
	case e.name != "":
		return ports && e.name == wider.name
	}
	return ports && wider.hosts.Contains(e.hosts.Addr()) && e.hosts.Bits() >= wider.hosts.Bits()
}

// insideLoopback reports whether --allow-loopback allows all that e does.
func (e exception) insideLoopback() bool {
	return e.hosts.IsSingleIP() && e.hosts.Addr().IsLoopback() && !e.ports.has(dnsPort)
}

// isOneService reports whether e names one port of one host, and neither a resolver nor the dead proxy.
func (e exception) isOneService() bool {
	port := e.ports.low
	return (e.name != "" || e.hosts.IsSingleIP()) && port == e.ports.high && port != dnsPort && !IsDeadProxy(netip.AddrPortFrom(e.hosts.Addr(), port))
}
