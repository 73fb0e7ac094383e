package policy

import (
	"context"
	"net/netip"
	"slices"
	"strings"
	"time"

	"ksupervise/decide"
	"ksupervise/internal/system"
)

// lookUpLimit is how long the start of a run waits for the addresses of all its hosts.
const lookUpLimit = 30 * time.Second

// resolveHosts finds the addresses of the hosts that the exceptions name. They hold for the whole run.
func (p *Policy) resolveHosts() error {
	ctx, cancel := context.WithTimeout(context.Background(), lookUpLimit)
	defer cancel()
	for i, e := range p.exceptions {
		if e.Name == "" {
			continue
		}
		if err := p.resolveHost(ctx, e.Name); err != nil {
			return badValue("allow-connect", p.AllowConnect[i], "its address cannot be found (%w); check the name, or give the IP address", err)
		}
		for _, address := range p.Hosts[e.Name] {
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
		p.Hosts[name] = append(p.Hosts[name], decide.Destination(address))
	}
	return err
}

// mayLeadTo reports whether a named host may have this address. Whoever owns a name chooses its
// addresses, so one on loopback or on the link needs an exception of its own.
func (p *Policy) mayLeadTo(named exception, address netip.Addr) bool {
	direct := exception{Hosts: netip.PrefixFrom(address, address.BitLen()), Ports: named.Ports}
	return !address.IsLoopback() && !address.IsLinkLocalUnicast() || named.Name == "localhost" ||
		p.AllowLoopback && direct.insideLoopback() || slices.ContainsFunc(p.exceptions, direct.inside)
}

// DirectHosts returns the value of NO_PROXY: the hosts that a program should try without
// the dead proxy. Loopback is always among them, since the tree's own servers are there.
func (p *Policy) DirectHosts() string {
	const mostListed = 8 // bits of a range that is also given address by address, for clients that know no ranges
	var hosts []string
	for _, e := range p.exceptions {
		switch {
		case e.Name != "":
			hosts = append(hosts, e.Name)
		case e.Hosts.IsSingleIP():
			hosts = append(hosts, e.Hosts.Addr().String())
		case e.Hosts.IsValid():
			hosts = append(hosts, e.Hosts.String())
			for a := e.Hosts.Addr(); a.BitLen()-e.Hosts.Bits() <= mostListed && e.Hosts.Contains(a); a = a.Next() {
				hosts = append(hosts, a.String())
			}
		}
	}
	return strings.Join(append(hosts, "localhost", "127.0.0.1", "::1", "127.0.0.0/8"), ",")
}
