package decide

import (
	"net/netip"
	"slices"

	"ksupervise/decide/internal/hint"
	"ksupervise/diag"
)

// DeadProxy is where the proxy variables point. It forwards nothing: the supervisor
// only reads which host a request is for, and drops the connection.
const DeadProxy = "http://127.0.0.1:9"

const (
	deadProxyPort = 9
	dnsPort       = 53
)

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
	excepted := slices.ContainsFunc(p.exceptions, func(e exception) bool {
		return e.ports.has(port) && (e.hosts.Contains(address) || slices.Contains(p.Hosts[e.name], address))
	})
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

// IsDeadProxy reports whether a connection to this address is meant for DeadProxy.
func IsDeadProxy(to netip.AddrPort) bool { return to.Port() == deadProxyPort && to.Addr().IsLoopback() }

func wellKnown(address netip.Addr, port uint16) (Verdict, bool) {
	switch {
	case port == dnsPort:
		return Verdict{
			Reason: "that is a DNS lookup, and the sandbox lets no query out",
			Hint:   "The program wants the network. Put what it needs into the workspace beforehand, or use its offline mode.",
		}, true
	case IsDeadProxy(netip.AddrPortFrom(address, port)):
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
	if socket != "" && p.isCollector(socket) {
		return Verdict{Reason: "that is the collector of audit logs, which no supervised program may reach"}
	} else if slices.ContainsFunc(p.exceptions, func(e exception) bool { return e.socket == socket && socket != "" }) || own() {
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
	case p.ListenLoopbackOnly && on.Unmap().IsUnspecified() && !p.BindLoopback:
		return Verdict{
			Reason: "the policy has listen-loopback-only",
			Hint:   "Make the program listen on 127.0.0.1 or ::1, or have that done for it with ksupervise --bind-loopback.",
			Grant:  diag.Grant{Setting: "bind-loopback"},
		}
	case p.ListenLoopbackOnly:
		return Verdict{Reason: "the policy has listen-loopback-only", Hint: "Make the program listen on 127.0.0.1 or ::1."}
	}
	return Verdict{Allowed: true, Reason: "other machines can connect to it; --listen-loopback-only refuses such listeners"}
}
