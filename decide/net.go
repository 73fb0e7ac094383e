package decide

import (
	"errors"
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strconv"
	"strings"

	"ksupervise/decide/internal/hint"
	"ksupervise/diag"
)

// DeadProxy is where the proxy variables point: a closed local port.
const DeadProxy = "http://127.0.0.1:9"

const (
	deadProxyPort = 9
	dnsPort       = 53
)

// An exception is one --allow-connect: hosts and a port, or a Unix socket.
type exception struct {
	hosts  netip.Prefix
	port   uint16
	socket string
}

func parseException(text string) (exception, error) {
	if socket, ok := strings.CutPrefix(text, "unix:"); ok {
		if !path.IsAbs(socket) && !strings.HasPrefix(socket, "@") {
			return exception{}, errors.New("a Unix socket needs an absolute path, or @NAME for an abstract one")
		}
		return exception{socket: socket}, nil
	}
	colon := strings.LastIndexByte(text, ':')
	port, err := strconv.ParseUint(text[colon+1:], 10, 16)
	if colon < 0 || err != nil || port == 0 {
		return exception{}, errors.New("want IP[/BITS]:PORT with a port from 1 to 65535, or unix:PATH")
	}
	host := strings.NewReplacer("[", "", "]", "").Replace(text[:colon])
	if address, err := netip.ParseAddr(host); err == nil {
		address = Destination(address)
		return exception{hosts: netip.PrefixFrom(address, address.BitLen()), port: uint16(port)}, nil
	}
	hosts, err := netip.ParsePrefix(host)
	if err != nil {
		return exception{}, fmt.Errorf("%q is not an IP address or range; names cannot be used, since the sandbox resolves none", host)
	}
	return exception{hosts: hosts.Masked(), port: uint16(port)}, nil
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

// inside reports whether wider allows all that e does.
func (e exception) inside(wider exception) bool {
	if e.socket != "" {
		return e.socket == wider.socket
	}
	return e.port == wider.port && wider.hosts.Contains(e.hosts.Addr()) && e.hosts.Bits() >= wider.hosts.Bits()
}

// Destination returns where a connection to address really leads.
func Destination(address netip.Addr) netip.Addr {
	switch address = address.WithZone("").Unmap(); {
	case !address.IsUnspecified():
		return address
	case address.Is4():
		return netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	return netip.IPv6Loopback()
}

// Connect is the decision on a TCP connection. It asks own whether the tree
// itself, and nobody else, listens there.
func (p *Policy) Connect(to netip.AddrPort, own func() bool) Verdict {
	address, port := Destination(to.Addr()), to.Port()
	excepted := slices.ContainsFunc(p.exceptions, func(e exception) bool { return e.port == port && e.hosts.Contains(address) })
	if excepted || address.IsLoopback() && (p.AllowLoopback && port != dnsPort || own()) {
		return Verdict{Allowed: true}
	}
	if v, ok := wellKnown(address, port); ok {
		return v
	}
	v := Verdict{Reason: "the sandbox refuses outbound network"}
	if address.IsLoopback() {
		v.Reason = "the supervised tree did not open that port, and other local services can lead out"
	}
	return p.withException(v, netip.AddrPortFrom(address, port).String())
}

// Send is the decision on a datagram, or on data sent ahead of a connection. It is always a refusal.
func (p *Policy) Send(to netip.AddrPort) Verdict {
	if v, ok := wellKnown(Destination(to.Addr()), to.Port()); ok {
		return v
	}
	return Verdict{Reason: "the sandbox refuses every datagram", Hint: "Work with files in the workspace. No setting allows this."}
}

// IsResolver reports whether a connection to this address is a name lookup.
func IsResolver(to netip.AddrPort) bool { return to.Port() == dnsPort }

func wellKnown(address netip.Addr, port uint16) (Verdict, bool) {
	switch {
	case port == dnsPort:
		return Verdict{
			Reason: "that is a DNS lookup, and the sandbox resolves no host names",
			Hint:   "The program wants the network. Put what it needs into the workspace beforehand, or use its offline mode.",
		}, true
	case port == deadProxyPort && address.IsLoopback():
		return Verdict{
			Reason: "that is the sandbox's dead proxy, so the program tried to fetch something from the network",
			Hint:   "Download or install what it needs beforehand, outside the sandbox, or use its offline mode.",
		}, true
	}
	return Verdict{}, false
}

// ConnectUnix is the decision on a connection to a Unix socket, given by its
// resolved path or as @NAME.
func (p *Policy) ConnectUnix(socket string, own func() bool) Verdict {
	if slices.ContainsFunc(p.exceptions, func(e exception) bool { return e.socket == socket && socket != "" }) || own() {
		return Verdict{Allowed: true}
	}
	v := Verdict{Reason: "no listener of the supervised tree is there"}
	if hint.IsGateway(socket) {
		v.Reason = "that service would act for the program outside the sandbox"
	}
	return p.withException(v, "unix:"+socket)
}

func (p *Policy) withException(v Verdict, address string) Verdict {
	v.Hint = "Work with files in the workspace"
	if g := (diag.Grant{Setting: "allow-connect", Value: address}); p.mayPropose(g) {
		v.Grant = g
		v.Hint += ", or allow this one destination with ksupervise " + g.Flag()
	}
	v.Hint += "."
	return v
}

// Listen is the decision on a TCP listener. An allowed one has a Reason if it deserves a warning.
func (p *Policy) Listen(on netip.Addr) Verdict {
	switch {
	case on.Unmap().IsLoopback():
		return Verdict{Allowed: true}
	case p.ListenLoopbackOnly:
		return Verdict{Reason: "the policy has listen-loopback-only", Hint: "Make the program listen on 127.0.0.1 or ::1."}
	}
	return Verdict{Allowed: true, Reason: "other machines can connect to it; --listen-loopback-only refuses such listeners"}
}

// DirectHosts returns the value of NO_PROXY: the hosts that a program may try without the dead proxy.
func (p *Policy) DirectHosts() string {
	var hosts []string
	if p.AllowLoopback {
		hosts = []string{"localhost", "127.0.0.1", "::1"}
	}
	for _, e := range p.exceptions {
		if e.hosts.IsSingleIP() {
			hosts = append(hosts, e.hosts.Addr().String())
		} else if e.hosts.IsValid() {
			hosts = append(hosts, e.hosts.String())
		}
	}
	return strings.Join(hosts, ",")
}
