package decide

import (
	"net/netip"
	"os"
	"slices"
	"strings"
)

// DeadProxy is where the proxy variables point. It forwards nothing: the supervisor
// only reads which host a request is for, and drops the connection.
const DeadProxy = "http://127.0.0.1:9"

// The ports of DeadProxy and of every DNS server.
const (
	DeadProxyPort = 9
	DNSPort       = 53
)

// An Exception is one --allow-connect: ports of a host name or of a range of addresses, or else a Unix socket.
type Exception struct {
	Name   string
	Hosts  netip.Prefix
	Ports  Ports
	Socket string // a resolved path, or @NAME
}

// Ports is a range of ports. The zero range has none.
type Ports struct{ Low, High uint16 }

// Has reports whether port lies in the range.
func (r Ports) Has(port uint16) bool { return r.Low != 0 && r.Low <= port && port <= r.High }

// CanonicalHost returns a host name as exceptions have it.
func CanonicalHost(name string) string { return strings.ToLower(strings.TrimSuffix(name, ".")) }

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

// Connect is the decision on a TCP connection. It asks own whether the tree itself, and nobody else, listens there.
func (d *Decider) Connect(to netip.AddrPort, own func() bool) Verdict {
	address, port := Destination(to.Addr()), to.Port()
	excepted := slices.ContainsFunc(d.Exceptions, func(e Exception) bool {
		return e.Ports.Has(port) && (e.Hosts.Contains(address) || slices.Contains(d.Hosts[e.Name], address))
	})
	switch {
	case excepted, address.IsLoopback() && (d.AllowLoopback && port != DNSPort || own()):
		return allow(true)
	case address.IsLoopback():
		return refuseAddress(address, port, OthersListener)
	}
	return refuseAddress(address, port, Outbound)
}

// Send is the decision on a datagram, or on data sent ahead of a connection. It is always a refusal.
func (d *Decider) Send(to netip.AddrPort) Verdict {
	return refuseAddress(Destination(to.Addr()), to.Port(), Datagram)
}

func refuseAddress(address netip.Addr, port uint16, usual Cause) Verdict {
	switch {
	case port == DNSPort:
		return Verdict{Cause: NameServer}
	case port == DeadProxyPort && address.IsLoopback():
		return Verdict{Cause: Proxy}
	}
	return Verdict{Cause: usual}
}

// ConnectUnix is the decision on a connection to a Unix socket, given by its resolved path or as @NAME.
func (d *Decider) ConnectUnix(socket string, own func() bool) Verdict {
	if d.isCollector(socket) {
		return Verdict{Cause: Collector}
	}
	if socket != "" && slices.ContainsFunc(d.Exceptions, func(e Exception) bool { return e.Socket == socket }) || own() {
		return allow(true)
	}
	return Verdict{Cause: OthersListener}
}

// isCollector reports whether socket is a collector's, under any name. The collector
// would take what the tree sent there for the record of a run by the same user.
func (d *Decider) isCollector(socket string) bool {
	asked, _ := os.Stat(socket)
	return slices.ContainsFunc(d.Collectors, func(name string) bool {
		collector, err := os.Stat(name)
		return name != "" && name == socket || err == nil && os.SameFile(asked, collector)
	})
}

// LookUp is the decision on a DNS query of the tree. No query leaves: an allowed
// host gets the addresses that were found for it when it was allowed.
func (d *Decider) LookUp(host string) ([]netip.Addr, Verdict) {
	if addresses := d.Hosts[CanonicalHost(host)]; addresses != nil {
		return addresses, allow(true)
	}
	return nil, Verdict{Cause: UnknownHost}
}

// Listen is the decision on a TCP listener. Unless it reports open, the listener must be tied to the loopback device.
func (d *Decider) Listen(on netip.AddrPort) (v Verdict, open bool) {
	host := on.Addr().Unmap()
	switch {
	case d.isOpenPort(on.Port()):
		return allow(true), true
	case host.IsUnspecified() && d.BindLoopback:
		return allow(true), false
	case host.IsLoopback() || !d.LoopbackOnly:
		return allow(true), !d.LoopbackOnly
	}
	return Verdict{Cause: NotLoopback}, false
}

// Accept is the decision on a connection from outside the tree to its listener on port, which is 0 for a Unix socket.
func (d *Decider) Accept(port uint16, sameAccount bool) Verdict {
	if sameAccount || !d.LoopbackOnly || d.isOpenPort(port) {
		return allow(true)
	}
	return Verdict{Cause: StrangersClient}
}

func (d *Decider) isOpenPort(port uint16) bool {
	return slices.ContainsFunc(d.OpenPorts, func(r Ports) bool { return r.Has(port) })
}
