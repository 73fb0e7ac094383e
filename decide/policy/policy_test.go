package policy

import (
	_ "embed"
	"net/netip"
	"os"
	"reflect"
	"testing"

	"ksupervise/diag"
	"ksupervise/tests/harness"
)

// The samples are embedded, since the checkout may be closed to the user whom the tests run as.
var (
	//go:embed testdata/policy-1.toml
	policySample []byte
	//go:embed testdata/site-1.toml
	siteSample []byte
)

func TestReleasedFormatsStayReadable(t *testing.T) {
	dir := tempDir(t)
	harness.Must(t, os.WriteFile(dir+"/policy.toml", policySample, 0o600))
	harness.Must(t, os.WriteFile(dir+"/site.toml", siteSample, 0o600))
	got, err := ReadSettings(dir + "/policy.toml")
	harness.Must(t, err)
	want := Settings{
		Workspace: "/srv/cad", Read: []string{"/srv/step library", dir + "/fonts"}, Write: []string{"/scratch"}, AllowLoopback: true,
		AllowConnect:       []string{"192.0.2.7:27000", "192.0.2.0/24:1055", "[2001:db8::1]:443", "unix:/run/licence.sock"},
		ListenLoopbackOnly: true, Watch: "changes", MaxLandlockABI: new(4),
		AuditFile: "/var/log/run.jsonl", AuditKey: "/etc/lab.key", AuditSyslog: "/dev/log", FailOnRefusal: true,
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
	site, err := parseSite(dir + "/site.toml")
	harness.Must(t, err)
	limits := Settings{
		Write: []string{"/srv/cad"}, Read: []string{"/srv/library"}, AllowLoopback: true, AllowConnect: []string{"192.0.2.0/24:27000"},
		ListenLoopbackOnly: true, AuditSyslog: "/dev/log",
	}
	if !reflect.DeepEqual(site.limits, limits) || *site.MinLandlockABI != 2 || !site.AllowWatchChanges || site.AuditDir != "/var/log/ksupervise" {
		t.Errorf("got %+v", site)
	}
}

// Nothing here connects: the decision only compares addresses.
func TestConnect(t *testing.T) {
	p, err := newPolicy(Settings{Workspace: tempDir(t), AllowConnect: []string{"192.0.2.0/24:27000", "[2001:db8::1]:443"}}, nil, "", "")
	harness.Must(t, err)
	for _, c := range []struct {
		address      string
		own, allowed bool
	}{
		{"192.0.2.9:27000", false, true}, {"[::ffff:192.0.2.9]:27000", false, true}, {"[2001:db8::1]:443", false, true},
		{"192.0.2.9:27001", false, false}, {"198.51.100.1:27000", false, false}, {"198.51.100.1:80", true, false},
		{"127.0.0.1:80", false, false}, {"127.0.0.1:80", true, true}, {"0.0.0.0:80", true, true}, {"[::]:80", false, false},
	} {
		if got := decider(t, p, Places{}).Connect(netip.MustParseAddrPort(c.address), func() bool { return c.own }); got.Allowed != c.allowed {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
}

func TestSuggestible(t *testing.T) {
	for grant, want := range map[diag.Grant]bool{
		{Setting: "read", Value: "/srv/library"}: true, {Setting: "read", Value: "/home/u/parts"}: true, {Setting: "write", Value: "/scratch/7"}: true,
		{Setting: "read", Value: "/"}: false, {Setting: "read", Value: "/home"}: false, {Setting: "read", Value: "/home/u"}: false,
		{Setting: "read", Value: "/home/u/.ssh/id"}: false, {Setting: "read", Value: "/home/u/x/../.aws"}: false, {Setting: "read", Value: "/etc"}: false,
		{Setting: "read", Value: "/home/u/.local"}: false, {Setting: "write", Value: "/usr/lib"}: false, {Setting: "landlock-abi", Value: "0"}: false,
		{Setting: "allow-connect", Value: "192.0.2.1:27000"}: true, {Setting: "allow-connect", Value: "192.0.2.1:53"}: false,
		{Setting: "allow-connect", Value: "127.0.0.1:9"}: false, {Setting: "allow-connect", Value: "0.0.0.0/0:443"}: false,
		{Setting: "allow-connect", Value: "unix:/run/docker.sock"}: false,
	} {
		if Suggestible(grant, "/home/u") != want {
			t.Errorf("%s: want %v", grant.Flag(), want)
		}
	}
}
