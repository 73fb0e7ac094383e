package policy

import (
	"errors"
	"fmt"
	"net/netip"
	"path"
	"strconv"
	"strings"

	"ksupervise/decide"
)

// An exception is one --allow-connect.
type exception decide.Exception

func parsePorts(text string) (decide.Ports, bool) {
	first, last, isRange := strings.Cut(text, "-")
	if !isRange {
		last = first
	}
	low, lowErr := strconv.ParseUint(first, 10, 16)
	high, highErr := strconv.ParseUint(last, 10, 16)
	return decide.Ports{Low: uint16(low), High: uint16(high)}, lowErr == nil && highErr == nil && 0 < low && low <= high
}

// parsePortRanges leaves out what does not parse, which the settings' own check has refused already.
func parsePortRanges(texts []string) (ranges []decide.Ports) {
	for _, text := range texts {
		if r, ok := parsePorts(strings.TrimSpace(text)); ok {
			ranges = append(ranges, r)
		}
	}
	return ranges
}

func parseException(text string) (exception, error) {
	if socket, ok := strings.CutPrefix(text, "unix:"); ok {
		if !path.IsAbs(socket) && !strings.HasPrefix(socket, "@") {
			return exception{}, errors.New("a Unix socket needs an absolute path, or @NAME for an abstract one")
		}
		return exception{Socket: socket}, nil
	}
	colon := strings.LastIndexByte(text, ':')
	ports, ok := parsePorts(text[colon+1:])
	if colon < 0 || !ok {
		return exception{}, errors.New("want HOST:PORT or IP[/BITS]:PORT, with a port or a range LOW-HIGH from 1 to 65535, or unix:PATH")
	}
	host := strings.NewReplacer("[", "", "]", "").Replace(text[:colon])
	if address, err := netip.ParseAddr(host); err == nil {
		address = decide.Destination(address)
		return exception{Hosts: netip.PrefixFrom(address, address.BitLen()), Ports: ports}, nil
	}
	if hosts, err := netip.ParsePrefix(host); err == nil {
		return exception{Hosts: hosts.Masked(), Ports: ports}, nil
	}
	if name := decide.CanonicalHost(host); IsHostName(name) {
		return exception{Name: name, Ports: ports}, nil
	}
	return exception{}, fmt.Errorf("%q is not a host name, an IP address or a range of addresses", host)
}

// IsHostName reports whether a name in lower case is one that DNS could know. A mistyped address, such as 10.0.0.300, is not.
func IsHostName(name string) bool {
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
	ports := wider.Ports.Has(e.Ports.Low) && wider.Ports.Has(e.Ports.High)
	switch {
	case e.Socket != "":
		return e.Socket == wider.Socket
	case e.Name != "":
		return ports && e.Name == wider.Name
	}
	return ports && wider.Hosts.Contains(e.Hosts.Addr()) && e.Hosts.Bits() >= wider.Hosts.Bits()
}

// insideLoopback reports whether --allow-loopback allows all that e does.
func (e exception) insideLoopback() bool {
	return e.Hosts.IsSingleIP() && e.Hosts.Addr().IsLoopback() && !e.Ports.Has(decide.DNSPort)
}

// isOneService reports whether e names one port of one host, and neither a resolver nor the dead proxy.
func (e exception) isOneService() bool {
	port := e.Ports.Low
	return (e.Name != "" || e.Hosts.IsSingleIP()) && port == e.Ports.High && port != decide.DNSPort && (port != decide.DeadProxyPort || !e.Hosts.Addr().IsLoopback())
}
