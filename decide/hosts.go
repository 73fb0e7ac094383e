package decide

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"ksupervise/diag"
	"ksupervise/internal/system"
)

// lookUpLimit is how long the start of a run waits for the addresses of all its hosts.
const lookUpLimit = 30 * time.Second

// resolveHosts finds the addresses of the hosts that the exceptions name. They hold for the whole run.
func (p *Policy) resolveHosts() error {
	ctx, cancel := context.WithTimeout(context.Background(), lookUpLimit)
	defer cancel()
	for i, e := range p.exceptions {
		if e.name == "" {
			continue
		}
		if err := p.resolveHost(ctx, e.name); err != nil {
			return badValue("allow-connect", p.AllowConnect[i], "its address cannot be found (%w); check the name, or give the IP address", err)
		}
		for _, address := range p.Hosts[e.name] {
			if !p.mayLeadTo(e, address) {
				return badValue("allow-connect", p.AllowConnect[i], "it leads to %s, on this machine or its link, which a name's owner must not choose; "+
					"if you mean that address, allow it as well", address)
			}
		}
	}
	return nil
}

// resolveHost puts a name's addresses into Hosts, unless they are there.
func (p *Policy) resolveHost(ctx context.Context, name string) error {
	if p.Hosts[name] != nil {
		return nil
	}
	addresses, err := system.LookUpHost(ctx, name)
	if p.Hosts == nil {
		p.Hosts = map[string][]netip.Addr{}
	}
	for _, address := range addresses {
		p.Hosts[name] = append(p.Hosts[name], Destination(address))
	}
	return err
}

// mayLeadTo reports whether a named host may have this address. Whoever owns a name chooses its
// addresses, so one on loopback or on the link needs an exception of its own.
func (p *Policy) mayLeadTo(named exception, address netip.Addr) bool {
	direct := exception{hosts: netip.PrefixFrom(address, address.BitLen()), ports: named.ports}
	return !address.IsLoopback() && !address.IsLinkLocalUnicast() || named.name == "localhost" ||
		p.AllowLoopback && direct.insideLoopback() || slices.ContainsFunc(p.exceptions, direct.inside)
}

// LookUp is the decision on a DNS query of the tree. No query leaves: an allowed
// host gets the addresses that were found for it at the start.
func (p *Policy) LookUp(host string) ([]netip.Addr, Verdict) {
	host = canonicalHost(host)
	if addresses := p.Hosts[host]; addresses != nil {
		return addresses, Verdict{Allowed: true}
	}
	v := Verdict{Reason: "the sandbox lets no DNS lookup out", Hint: "Put what the program needs into the workspace beforehand, or use its offline mode"}
	if isHostName(host) && !strings.HasSuffix(host, ".arpa") && p.mayProposeHost(host) {
		v.Hint += ", or allow this host with ksupervise --allow-connect " + host + ":PORT"
	}
	v.Hint += "."
	return nil, v
}

// mayProposeHost reports whether the site policy, if there is one, allows some port of a host.
func (p *Policy) mayProposeHost(host string) bool {
	return p.site == nil || slices.ContainsFunc(parseExceptions(p.site.limits.AllowConnect), func(e exception) bool { return e.name == host })
}

// ProxyRequest is the decision on a request to DeadProxy for a port of a host, which is
// a name or an address. It is always a refusal: what is allowed is reached without the proxy.
func (p *Policy) ProxyRequest(host string, port uint16) Verdict {
	host = canonicalHost(host)
	address, _ := netip.ParseAddr(host)
	if slices.ContainsFunc(p.exceptions, func(e exception) bool { return e.ports.has(port) && (e.name == host || e.hosts.Contains(address)) }) {
		return Verdict{
			Reason: "it asked the sandbox's dead proxy, although that destination is allowed and needs none",
			Hint:   "Have the program connect directly: add " + host + " to no_proxy, or take out its own proxy setting.",
		}
	}
	v := Verdict{
		Reason: "it asked the sandbox's dead proxy, and the sandbox refuses outbound network",
		Hint:   "Download or install what it needs beforehand, outside the sandbox",
	}
	if g := (diag.Grant{Setting: "allow-connect", Value: net.JoinHostPort(host, strconv.Itoa(int(port)))}); p.mayPropose(g) {
		v.Grant = g
		v.Hint += ", or allow this one destination with ksupervise " + g.Flag()
	}
	v.Hint += "."
	return v
}

// DirectHosts returns the value of NO_PROXY: the hosts that a program should try without
// the dead proxy. Loopback is always among them, since the tree's own servers are there.
func (p *Policy) DirectHosts() string {
	const mostListed = 8 // bits of a range that is also given address by address, for clients that know no ranges
	var hosts []string
	for _, e := range p.exceptions {
		switch {
		case e.name != "":
			hosts = append(hosts, e.name)
		case e.hosts.IsSingleIP():
			hosts = append(hosts, e.hosts.Addr().String())
		case e.hosts.IsValid():
			hosts = append(hosts, e.hosts.String())
			for a := e.hosts.Addr(); a.BitLen()-e.hosts.Bits() <= mostListed && e.hosts.Contains(a); a = a.Next() {
				hosts = append(hosts, a.String())
			}
		}
	}
	return strings.Join(append(hosts, "localhost", "127.0.0.1", "::1", "127.0.0.0/8"), ",")
}
