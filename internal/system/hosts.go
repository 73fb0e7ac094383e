package system

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strings"
)

// LookUpHost returns the addresses of a host, as other programs on this machine would find them.
//
// Go's own resolver knows only /etc/hosts and DNS. The C library also asks what
// /etc/nsswitch.conf names, such as multicast DNS for printer.local, so getent is asked too.
func LookUpHost(ctx context.Context, name string) ([]netip.Addr, error) {
	multicast := strings.HasSuffix(strings.ToLower(strings.TrimSuffix(name, ".")), ".local")
	if multicast { // a DNS server may take long to say that it does not know the name
		if addresses := askCLibrary(ctx, name); addresses != nil {
			return addresses, nil
		}
	}
	addresses, err := net.DefaultResolver.LookupNetIP(ctx, "ip", name)
	if err != nil && !multicast {
		if addresses := askCLibrary(ctx, name); addresses != nil {
			return addresses, nil
		}
	}
	return addresses, err
}

func askCLibrary(ctx context.Context, name string) (addresses []netip.Addr) {
	text, _ := Command(ctx, []string{"LOCALDOMAIN", "RES_OPTIONS"}, "getent", "ahosts", "--", name).Output() // a failure prints no address
	for line := range strings.Lines(string(text)) {
		first, _, _ := strings.Cut(line, " ")
		if address, err := netip.ParseAddr(first); err == nil && !slices.Contains(addresses, address) {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

// Dial connects to HOST:PORT like net.Dialer.DialContext, but finds the host with LookUpHost.
func Dial(ctx context.Context, network, address string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	addresses, err := LookUpHost(ctx, host)
	for _, a := range addresses {
		conn, failure := new(net.Dialer).DialContext(ctx, network, net.JoinHostPort(a.Unmap().String(), port))
		if failure == nil {
			return conn, nil
		}
		err = errors.Join(err, failure)
	}
	return nil, err
}
