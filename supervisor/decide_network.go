package supervisor

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"ksupervise/decide"
	"ksupervise/diag"
	"ksupervise/supervisor/internal/sockets"
	"ksupervise/supervisor/internal/standin"
	"ksupervise/supervisor/internal/strategy"
	"ksupervise/syscalls"
)

// Stage 3, decide, for sockets.

const socketTypeMask = 0xf

// socket allows only Unix, TCP and route-netlink sockets. Datagram sockets are allowed
// too, but are made as connected kinds: see actor.makeSocket.
func (j judge) socket(r *resolved) ruling {
	family, kind, protocol := r.int(0), r.int(1)&socketTypeMask, r.int(2)
	inet := family == unix.AF_INET || family == unix.AF_INET6
	switch {
	case family == unix.AF_UNIX, family == unix.AF_NETLINK && protocol == unix.NETLINK_ROUTE,
		inet && kind == unix.SOCK_STREAM && (protocol == 0 || protocol == unix.IPPROTO_TCP), inet && kind == unix.SOCK_DGRAM:
		return allowed
	}
	// Programs try for Multipath TCP, device events and the like, and do without.
	decision, errno := diag.Deny, unix.EAFNOSUPPORT
	if inet && kind == unix.SOCK_STREAM || family == unix.AF_NETLINK || family == unix.AF_ALG {
		decision, errno = diag.Probe, unix.EPROTONOSUPPORT
	}
	e := diag.Event{Kind: diag.Net, Op: "socket", Decision: decision, Address: fmt.Sprintf("family %d, type %d, protocol %d", family, kind, protocol)}
	return j.refuse(&r.call, e, decide.Verdict{Reason: "the sandbox has only TCP and Unix sockets", Hint: "Work with files in the workspace. No setting allows this."}, errno)
}

func (j judge) socketOption(r *resolved) ruling {
	if slices.Contains(syscalls.RoutingOptions[uint32(r.args[1])], uint32(r.args[2])) {
		return j.forbid(&r.call, "this option would send packets to somewhere other than the address that is judged")
	}
	return allowed
}

// actionFor returns who makes an operation's allowed calls.
func (j judge) actionFor(o strategy.Operation) action {
	if j.performs(o) {
		return perform
	}
	return letThrough
}

func (j judge) connect(r *resolved) ruling {
	a, own := r.address, func() bool { return r.socket.listener == sockets.Tree }
	switch {
	case a.Family() == unix.AF_UNSPEC, a.Family() == unix.AF_NETLINK && a.IsKernel(): // the first disconnects
		return ruling{action: j.actionFor(strategy.Connect)}
	case a.Family() == unix.AF_NETLINK:
		return failWith(unix.EPERM)
	case a.Inet().IsValid():
		return j.connectInet(r, own)
	case a.Family() != unix.AF_UNIX:
		return failWith(unix.EAFNOSUPPORT)
	case a.Abstract() != "":
		address, v := "unix:"+a.Abstract(), j.policy.ConnectUnix(a.Abstract(), own)
		if r.socket.listener == sockets.Nobody && !v.Allowed {
			return j.nothingListens(r, address)
		}
		return j.connection(r, address, v)
	case a.Path() == "":
		return failWith(unix.EINVAL)
	}
	address, v := "unix:"+r.file.Path, j.policy.ConnectUnix(r.file.Path, own)
	if r.socket.listener == sockets.Nobody && (!v.Allowed || !r.file.Exists()) {
		return j.nothingListens(r, address)
	}
	return j.connection(r, address, v)
}

// nothingListens gives the answer that a connection would get without the sandbox too.
func (j judge) nothingListens(r *resolved, address string) ruling {
	return j.refuse(&r.call, netEvent("connect", address, diag.Probe), decide.Verdict{Reason: "nothing listens there"}, cmp.Or(r.file.Err, unix.ECONNREFUSED))
}

func (j judge) connectInet(r *resolved, own func() bool) ruling {
	k := &r.socket
	probe := netEvent("connect", k.to.String(), diag.Probe)
	// Where "any address" leads depends on what the socket is bound to. When we connect, the judged address takes its place.
	if r.address.Inet().Addr().IsUnspecified() && !j.performs(strategy.Connect) && k.local.IsValid() {
		return j.forbid(&r.call, "a bound socket must name the host that it connects to")
	}
	if k.datagram { // it would send nothing, and the C library does it to sort localhost's addresses
		if isNameServer(k.to) {
			return j.askForHost(j.connection(r, probe.Address, j.policy.Send(k.to)))
		}
		if decide.IsResolver(k.to) {
			probe.Decision = diag.Deny
		}
		probe.Exists = !k.to.Addr().IsLoopback()
		return j.refuse(&r.call, probe, j.policy.Send(k.to), unix.ENETUNREACH)
	}
	v := j.policy.Connect(k.to, own)
	switch {
	case !v.Allowed && k.listener == sockets.Nobody && j.sockets.Ports.Get(k.to.Port()):
		return j.refuse(&r.call, probe, decide.Verdict{Reason: "the tree's own listener is not open"}, unix.ECONNREFUSED)
	case !v.Allowed && k.listener == sockets.Nobody && isDisplayPort(k.to.Port()):
		return j.nothingListens(r, probe.Address)
	case !v.Allowed && (decide.IsDeadProxy(k.to) || isNameServer(k.to)):
		return j.askForHost(j.connection(r, probe.Address, v))
	case !v.Allowed && k.listener == sockets.Redirected:
		v = decide.Verdict{
			Reason: "the tree listens there, but a connection does not arrive, so a firewall rule sends it elsewhere or drops it",
			Hint:   "Make the program listen on another address or port, such as one on 127.0.0.1.",
		}
	}
	return j.connection(r, probe.Address, v)
}

// isNameServer reports whether an address is that of one of this machine's DNS servers. A program that
// connects to another is more likely to test whether it is online, and must not be led to think so.
func isNameServer(to netip.AddrPort) bool {
	return decide.IsResolver(to) && standin.IsNameServer(to.Addr())
}

// isDisplayPort reports whether X11's libraries try this port, when a display has no Unix socket.
func isDisplayPort(port uint16) bool { return 6000 <= port && port <= 6063 }

// askForHost puts off the refusal of a connection to the dead proxy or a DNS server, until the program has named the host that it wants.
func (j judge) askForHost(refusal ruling) ruling {
	if !j.performs(strategy.Connect) {
		return refusal
	}
	return ruling{action: askForHost, otherwise: &refusal}
}

func (j judge) proxyRequest(c *call, host string, port uint16) ruling {
	address := net.JoinHostPort(strings.ToLower(host), strconv.Itoa(int(port)))
	return j.refuse(c, netEvent("connect", address, diag.Deny), j.policy.ProxyRequest(host, port), unix.ENETUNREACH)
}

// lookUp rules on a DNS query, and returns the addresses of a host that is allowed.
func (j judge) lookUp(c *call, asked string) ([]netip.Addr, ruling) {
	short := standin.WithoutSearchDomain(asked)
	for _, host := range []string{asked, short} {
		if addresses, v := j.policy.LookUp(host); v.Allowed {
			return addresses, ruling{events: []diag.Event{netEvent("resolve", host, diag.Allow)}}
		}
	}
	if strings.Contains(short, ".") { // the library has tried that name already, and this is the same attempt
		asked = short
	}
	_, v := j.policy.LookUp(asked)
	return nil, j.refuse(c, netEvent("resolve", asked, diag.Deny), v, unix.ENETUNREACH)
}

func netEvent(op, address string, decision diag.Decision) diag.Event {
	return diag.Event{Kind: diag.Net, Op: diag.Op(op), Address: address, Decision: decision}
}

// connection is the ruling that follows from a verdict on a connection.
func (j judge) connection(r *resolved, address string, v decide.Verdict) ruling {
	if !v.Allowed {
		return j.refuse(&r.call, netEvent("connect", address, diag.Deny), v, unix.ENETUNREACH)
	}
	return ruling{action: j.actionFor(strategy.Connect), events: []diag.Event{netEvent("connect", address, diag.Allow)}}
}

// bind judges only the file that a Unix socket makes. Where a socket listens is judged at listen.
func (j judge) bind(r *resolved) ruling {
	switch {
	case r.socket.moved:
		return ruling{action: perform}
	case r.operand.lookUp == nothing:
		return allowed
	case j.visible(&r.file):
		return failWith(unix.EADDRINUSE)
	case j.refuses(strategy.BindToPath):
		return j.forbid(&r.call, "pidfd_getfd is denied here, so the supervisor cannot keep a socket's file away from the protected names")
	}
	decision := j.performChange(r, attempt{op: "mknod", access: decide.Rename, creates: true})
	if decision.action == perform {
		decision.action = j.actionFor(strategy.BindToPath)
	}
	return decision
}

func (j judge) listen(r *resolved) ruling {
	k, decision := &r.socket, allowed
	// The descriptor could be swapped for one with another address, which matters only where some are refused.
	if j.policy.ListenLoopbackOnly || k.moved {
		decision.action = j.actionFor(strategy.Connect)
	}
	switch {
	case k.datagram:
		return failWith(unix.EOPNOTSUPP)
	case k.abstract != "": // any local user can connect to it; one with a file is on record as that
		decision.events = []diag.Event{netEvent("listen", "unix:"+k.abstract, diag.Allow)}
	case k.local.IsValid():
		v := j.policy.Listen(k.local.Addr())
		if !v.Allowed {
			return j.refuse(&r.call, netEvent("listen", k.local.String(), diag.Deny), v, unix.EACCES)
		}
		e := netEvent("listen", k.local.String(), diag.Allow)
		e.Reason = v.Reason
		decision.events = []diag.Event{e}
	}
	return decision
}

// send explains a send that names an address. No socket of the tree delivers to that,
// except with MSG_FASTOPEN, which connects. That flag is in a register, so it cannot be raced.
func (j judge) send(r *resolved) ruling {
	a, connects := r.address, r.has(unix.MSG_FASTOPEN)
	switch {
	case a == nil && connects:
		return failWith(unix.EOPNOTSUPP)
	case a == nil, !connects && a.Family() != unix.AF_UNIX && !r.socket.datagram: // TCP ignores it, and netlink reaches only the kernel
		return allowed
	}
	if host := standin.HostInQuery(r.data); host != "" { // a resolver library that does not connect, and so cannot be answered
		if _, d := j.lookUp(&r.call, host); d.errno != 0 {
			return d
		}
	}
	return j.refuse(&r.call, netEvent("send", a.String(), diag.Deny), j.policy.Send(a.Inet()), unix.ENETUNREACH)
}
