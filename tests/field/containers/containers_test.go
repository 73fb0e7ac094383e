//go:build field

// Package containers runs ksupervise in podman, and under the seccomp filters of other engines, which
// testdata/confine.py applies through libseccomp, as the engines do.
package containers

import (
	"encoding/json"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"ksupervise/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m, "./cmd/ksupervise") }

// A container is a lab whose commands run under a filter.
type container struct {
	*harness.Lab
	confine []string
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	harness.Must(t, err)
	return string(content)
}

// newContainer takes the first two arguments of confine.py.
func newContainer(t *testing.T, kind, argument string) container {
	l := harness.NewLab(t)
	l.Write("work.py", read(t, "testdata/work.py"))
	l.Write(l.O+"/secret", "classified")
	if kind == "profile" {
		argument = l.Write(l.O+"/profile.json", read(t, argument))
	}
	return container{l, []string{"python3", l.Write(l.O+"/confine.py", read(t, "testdata/confine.py")), kind, argument}}
}

func (c container) sh(script string) harness.Result {
	c.T.Helper()
	return c.Run(slices.Concat(c.confine, []string{"sh", "-c", script})...)
}

// currentDockerProfile finds the profile in the module that `scripts/setup field` has downloaded.
func currentDockerProfile(t *testing.T) string {
	find := exec.Command("go", "mod", "download", "-json", strings.TrimSpace(read(t, "modules.txt")))
	find.Dir, find.Env = "/", append(os.Environ(), "GOPROXY=off", "GOSUMDB=off")
	out, err := find.Output()
	var module struct{ Dir string }
	if err != nil || json.Unmarshal(out, &module) != nil {
		t.Fatalf("run scripts/setup field: %v: %s", err, out)
	}
	return module.Dir + "/default.json"
}

const (
	changesCheckedOnly = "changes: checked only"
	bindUnix           = `python3 -c 'import socket; socket.socket(socket.AF_UNIX).bind("socket")'`
)

func TestUnderTheEnginesDefaultProfiles(t *testing.T) {
	for _, engine := range []struct{ name, profile string }{
		{"Docker 20.10", ".debian/usr/share/gocode/src/github.com/docker/docker/profiles/seccomp/default.json"},
		{"current Docker", currentDockerProfile(t)},
		{"Podman", ".debian/usr/share/containers/seccomp.json"},
	} {
		t.Run(engine.name, func(t *testing.T) {
			c := newContainer(t, "profile", engine.profile)
			c.sh("grep Seccomp: /proc/self/status").Prints("2")
			for _, flags := range []string{"", "--watch strict"} {
				c.worksAsUnsupervised(flags).NoAlarm()
			}
			c.refusesWhatIsOutside("")
			c.protectsAndHides()
			c.sh("ksupervise --protect kept " + bindUnix).Exit(0).NoAlarm()
			c.sh("ksupervise status").Exit(0).Prints("changes: performed", "network: enforced", "Test wall      ok")
			c.sh("ksupervise status --qualify --tries 20 -o $O/report.html").Exit(0)
			c.sh("ksupervise audit verify --complete").Exit(0)
		})
	}
}

func TestUnderAnotherProcessesListener(t *testing.T) {
	c := newContainer(t, "listener", "mount")
	c.sh("ksupervise touch ran").Exit(125).Says("another seccomp listener", "--best-effort")
	c.worksAsUnsupervised("--best-effort").Says(changesCheckedOnly, "another seccomp listener")
	c.refusesWhatIsOutside("--best-effort")
	for _, flags := range []string{"--protect x", "--hide x", "--watch strict"} {
		c.sh("ksupervise --best-effort "+flags+" touch ran").Exit(125).Says(strings.Fields(flags)[0], "another seccomp listener")
	}
	if c.Exists("ran") {
		t.Error("the command ran")
	}
	c.sh("ksupervise audit verify --complete").Exit(0)
}

// worksAsUnsupervised runs work.py, which uses several umasks, Unix sockets and TCP.
func (c container) worksAsUnsupervised(flags string) harness.Result {
	c.T.Helper()
	want := c.sh("python3 work.py").Exit(0).Prints("0o700 0o600 hello 0o700").Stdout
	return c.sh("ksupervise --fail-on-refusal " + flags + " python3 work.py").Exit(0).Prints(want)
}

func (c container) refusesWhatIsOutside(flags string) {
	c.T.Helper()
	outsider, err := net.Listen("tcp", "127.0.0.1:0")
	harness.Must(c.T, err)
	defer outsider.Close()
	_, port, _ := net.SplitHostPort(outsider.Addr().String())
	for attempt, code := range map[string]string{
		"cat $O/secret": "cli.sandbox-path-denied",
		"touch $O/made": "cli.sandbox-path-denied",
		`python3 -c 'import socket; socket.socket().connect(("127.0.0.1", ` + port + `))'`: "cli.sandbox-network-denied",
	} {
		c.sh("ksupervise " + flags + " " + attempt).Exit(1).Says(code)
		c.sh(attempt).Exit(0)
	}
}

func (c container) protectsAndHides() {
	c.T.Helper()
	c.Write("kept", "original")
	c.Write("hidden", "classified")
	const attempts = `sh -c 'echo changed >kept; rm kept; cat hidden; echo new >other; cat other'`
	r := c.sh("ksupervise --protect kept --hide hidden "+attempts).Exit(0).Says("cli.sandbox-", "kept", "hidden")
	if r.Stdout != "new\n" || c.Read("kept") != "original" {
		c.T.Errorf("it printed %q, and the protected file holds %q", r.Stdout, c.Read("kept"))
	}
	if c.sh(attempts).Prints("classified"); c.Exists("kept") {
		c.T.Error("unsupervised, the file was not removed")
	}
}
