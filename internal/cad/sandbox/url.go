package sandbox

import (
	"cmp"
	"net"
	"net/url"
	"slices"
	"strings"
)

// IsData reports whether value is a data: URL.
func IsData(value string) bool {
	const prefix = "data:"
	return strings.EqualFold(value[:min(len(value), len(prefix))], prefix)
}

// LoopbackAddresses returns the addresses to try for a URL on localhost,
// 127.0.0.1 or [::1], and for any other URL nil. It asks no resolver.
func LoopbackAddresses(u *url.URL) (addresses []string) {
	hosts := map[string][]string{"localhost": {"127.0.0.1", "::1"}, "127.0.0.1": {"127.0.0.1"}, "::1": {"::1"}}
	for _, host := range hosts[strings.ToLower(u.Hostname())] {
		addresses = append(addresses, net.JoinHostPort(host, cmp.Or(u.Port(), "80")))
	}
	return addresses
}

// Reachable returns those of a loopback URL's addresses that the policy lets us connect to.
func (g *Guard) Reachable(u *url.URL) []string {
	return slices.DeleteFunc(LoopbackAddresses(u), func(address string) bool {
		return g != nil && !g.Policy.AllowLoopback && !slices.Contains(g.Policy.AllowConnect, address)
	})
}

func (g *Guard) allowsLoopback(value string) bool {
	u, err := url.Parse(strings.TrimSpace(value))
	return err == nil && len(g.Reachable(u)) > 0
}
