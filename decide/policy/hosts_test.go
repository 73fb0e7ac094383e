package policy

import (
	"net/netip"
	"slices"
	"strings"
	"testing"

	"ksupervise/tests/harness"
)

func TestHostsAndPortRanges(t *testing.T) {
	p, err := newPolicy(Settings{Workspace: tempDir(t), AllowConnect: []string{"LocalHost.:27000-27009", "192.0.2.0/30:443"}}, nil, "", "")
	harness.Must(t, err)
	for to, want := range map[string]bool{
		"127.0.0.1:27000": true, "127.0.0.1:27009": true, "127.0.0.1:26999": false, "127.0.0.1:27010": false, "127.0.0.2:27000": false,
		"192.0.2.3:443": true, "192.0.2.3:27000": false,
	} {
		if got := decider(t, p, Places{}).Connect(netip.MustParseAddrPort(to), func() bool { return false }).Allowed; got != want {
			t.Errorf("%s: %v", to, got)
		}
	}
	if addresses, v := decider(t, p, Places{}).LookUp("LOCALHOST."); !v.Allowed || !slices.Contains(addresses, netip.MustParseAddr("127.0.0.1")) {
		t.Errorf("an allowed host: %v, %+v", addresses, v)
	}
	if addresses, v := decider(t, p, Places{}).LookUp("x;rm -rf"); addresses != nil || v.Allowed {
		t.Errorf("no host name: %v, %+v", addresses, v)
	}
	if direct := p.DirectHosts(); !strings.Contains(direct, "192.0.2.0/30,192.0.2.0,192.0.2.1,192.0.2.2,192.0.2.3,localhost,") {
		t.Errorf("NO_PROXY is %s", direct)
	}
}

func TestExceptionsThatDoNotParse(t *testing.T) {
	for _, text := range []string{"host", "host:0", "host:9-8", "host:1-65536", "host:1-", "10.0.0.300:80", "*.lab:80", "a..b:80", "http://host:80", ":80"} {
		if _, err := parseException(text); err == nil {
			t.Errorf("%q was taken", text)
		}
	}
}

func TestWhatLiesInsideASitesException(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"Licence.lab:27001-27002", "licence.lab:27000-27009"}: true, {"licence.lab:27000-27010", "licence.lab:27000-27009"}: false,
		{"other.lab:27000", "licence.lab:27000"}: false, {"localhost:80", "127.0.0.0/8:80"}: false, {"192.0.2.7:80", "licence.lab:80"}: false,
		{"192.0.2.7:80-81", "192.0.2.0/24:1-1024"}: true,
	} {
		if e := parseExceptions(pair[:]); e[0].inside(e[1]) != want {
			t.Errorf("%s inside %s: %v", pair[0], pair[1], !want)
		}
	}
}
