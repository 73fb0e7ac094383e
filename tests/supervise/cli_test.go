package supervise

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
	"unicode/utf8"

	"ksupervise/tests/harness"
)

func TestBadSettingsRunNothing(t *testing.T) {
	l := newLab(t)
	l.Write(l.O+"/broken.toml", "read = []\nwrite = [\n  oops]\n")
	l.Write(l.O+"/unknown.toml", "# ours\n\nraed = []\n")
	l.Write(l.O+"/type.toml", "\nallow-loopback = \"yes\"\n")
	l.Write(l.O+"/value.toml", "\nallow-connect = [\"licences\"]\n")
	l.Sh("mkdir sub; ln -s $O planted").Exit(0)
	for flags, says := range map[string]string{
		"--wrokspace x":                    "unknown flag: --wrokspace",
		"--workspace $O/none":              "no such file or directory",
		"--workspace $O/secret":            "not a directory",
		"--workspace ''":                   "--workspace is empty",
		"--workspace /":                    "--workspace DIR",
		"--workspace ~":                    "--workspace DIR",
		"--workspace '${workspaceFolder}'": "not expanded",
		"--read sub":                       "use --protect PATTERN",
		"--write planted":                  "give the real path",
		"--read ~":                         "out of the sandbox's reach",
		"--audit log":                      "out of the sandbox's reach",
		"--allow-connect 127.0.0.1":        "want HOST:PORT or IP[/BITS]:PORT",
		"--watch some":                     "want all or changes",
		"--watch changes --landlock-abi 0": "--landlock-abi 0 removes it",
		"--landlock-abi -1":                "want 0 or more",
		"--policy $O/none.toml":            "no such file",
		"--policy $O/broken.toml":          "broken.toml:3:",
		"--policy $O/unknown.toml":         `unknown.toml:3: unknown key "raed"`,
		"--policy $O/type.toml":            "type.toml:2: the value must be true or false",
		"--policy $O/value.toml":           "value.toml:2: allow-connect",
		"--policy /dev/zero":               "larger than 1 MiB",
	} {
		if l.Sh("ksupervise " + flags + " touch $W/ran").Exit(125).Says(says); l.Exists("ran") {
			t.Fatalf("%s ran the command", flags)
		}
	}
	l.Run("ksupervise").Exit(125).Says("no command")
}

func TestExitStatus(t *testing.T) {
	l := newLab(t)
	l.Write("text", "")
	for script, code := range map[string]int{
		`ksupervise run sh -c 'exit 42'`: 42, `ksupervise -- sh -c 'kill -TERM $$'`: 143, `ksupervise no-such-program`: 127,
		`ksupervise ./absent`: 127, `ksupervise ./text`: 126, `ksupervise test status = status`: 0, `ksupervise -- status`: 127,
	} {
		l.Sh(script).Exit(code)
	}
	for slip, meant := range map[string]string{"stauts": "ksupervise status", "summary": "ksupervise audit summary", "version": "ksupervise --version"} {
		l.Run("ksupervise", slip).Exit(127).Says("command not found", meant)
	}
	l.Run("ksupervise", "__complete", "").Prints("kernelcad\n", "status")
	l.Run("ksupervise", "__complete", "--watch", "").Prints("changes\n")
}

func TestPolicyFileAndVariables(t *testing.T) {
	l := newLab(t)
	l.Write(l.O+"/my lib/f", "library")
	l.Write(l.O+"/p.toml", "\ufeffWorkspace = '../w'\r\nread = ['my lib']\r\n")
	l.Sh(`cd / && ksupervise --policy $O/p.toml cp "$O/my lib/f" $W/one`).Exit(0).NoAlarm()
	l.Sh(`cd / && KERNELCAD_WORKSPACE=$W KERNELCAD_SANDBOX_READ_PATHS="$O/my lib:" ksupervise cp "$O/my lib/f" $W/two; cat $W/one $W/two`).Prints("librarylibrary")
	l.Sh(`ln -s /bin/true $O/kernelcad; ksupervise --policy $O/p.toml $O/kernelcad --workspace $O`).Exit(125).Says("two workspaces")
	l.Write("policy.toml", "read = ['../o']")
	l.Run("ksupervise", "cat", l.O+"/secret").Exit(1)
	l.Run("ksupervise", "--policy", "policy.toml", "cat", l.O+"/secret").Exit(0).Says("can change the policy file")
}

func TestEnvironment(t *testing.T) {
	l := newLab(t)
	scratch := l.W + "/.kernelcad-sandbox/"
	r := l.Run("NO_PROXY=x", "KEPT=1", "ksupervise", "--read", l.O, "sh", "-c", `env; realpath $TMPDIR`).Prints("KERNELCAD_SANDBOX=1\n", "KERNELCAD_WORKSPACE="+l.W+"\n",
		"KERNELCAD_SANDBOX_READ_PATHS="+l.O, "KERNELCAD_TELEMETRY=0", "DO_NOT_TRACK=1", "KERNELCAD_PARTS_BASE_URL=off", "https_proxy=http://127.0.0.1:9",
		"KERNELCAD_CACHE_DIR="+scratch+"cache", "KERNELCAD_CONFIG_HOME="+scratch+"config", "\nHOME="+l.H+"/.local/state/ksupervise-homes/", scratch+"tmp/",
		"PLAYWRIGHT_BROWSERS_PATH="+l.H+"/.cache/ms-playwright", "KEPT=1")
	if !strings.Contains(r.Stdout, "NO_PROXY=localhost,127.0.0.1,::1,127.0.0.0/8\n") {
		t.Error("NO_PROXY is not loopback alone")
	}
	l.Sh(`rm -r .kernelcad-sandbox; a=$(ksupervise sh -c 'realpath $TMPDIR'); [ "$a" != "$(ksupervise sh -c 'realpath $TMPDIR')" ]`).Exit(0)
}

func TestArgumentsAndVariablesArriveWhole(t *testing.T) {
	l := newLab(t)
	long := strings.Repeat("\xff é\n", 20000) // more than a pipe holds
	script := []string{"sh", "-c", `printf '[%s]' "$@" "$LONG" "$GOMAXPROCS" "$KSUPERVISE_STUB"`, "sh", "", long, ""}
	if got := l.Run(join([]string{"LONG=" + long, "ksupervise"}, script...)...).Exit(0).Stdout; got != "[]["+long+"][]["+long+"][][]" {
		t.Errorf("got %d bytes: %.40q", len(got), got)
	}
}

func TestTheScratchIsAsOpenAsTheWorkspace(t *testing.T) {
	l := newLab(t)
	l.Sh(`chmod 2770 .; ksupervise true; stat -c %a .kernelcad-sandbox/tmp; rm -r .kernelcad-sandbox; chmod 00755 .`).Exit(0).Prints("2770")
	l.Root = true
	l.Run("ksupervise", "--audit", l.O+"/log", "true").Exit(0)
	l.Root = false
	l.Sh(`ksupervise stat -c %a .kernelcad-sandbox/tmp`).Exit(0).Prints("700")
}

func TestNothingPlantedInTheWorkspaceIsFollowed(t *testing.T) {
	l := newLab(t)
	l.Sh(`ln -s $O .kernelcad-sandbox; mkdir .kernelcad-sandbox/tmp && rmdir $O/tmp && cat .kernelcad-sandbox/secret`).Exit(0).Prints("secret")
	before := snapshot(t, l.O)
	l.Sh(`ksupervise true`).Exit(125).Says(".kernelcad-sandbox")
	l.Sh(`ln -sfn . .kernelcad-sandbox; ksupervise status`).Exit(125).Says("is a link")
	l.Sh(`rm .kernelcad-sandbox; mkdir .kernelcad-sandbox; ln -s $O/secret .kernelcad-sandbox/.gitignore; ksupervise true`).Exit(0)
	l.Sh(`ln -s $O bin; PATH=$W/bin:$PATH ksupervise cat $O/secret`).Exit(1).Says(pathDenied)
	l.Sh(`touch ~/f; PATH=~:$PATH ksupervise cat ~/f`).Exit(1).Says("because it holds the home directory", pathDenied)
	if snapshot(t, l.O) != before {
		t.Error("something outside changed")
	}
}

func TestOutputForms(t *testing.T) {
	l := newLab(t)
	evil := l.Write(l.O+"/\x1b[2J\xff", "")
	script := []string{"sh", "-c", `test -e $O/absent; cat "$0" 2>/dev/null; true`, evil}
	if r := l.Run(join([]string{"ksupervise"}, script...)...).Says(`\x1b[2J\xff`); strings.Contains(r.Stderr, "\x1b") || !utf8.ValidString(r.Stderr) || strings.Contains(r.Stderr, "absent") {
		t.Errorf("%q", r.Stderr)
	}
	l.Run(join([]string{"ksupervise", "--verbose"}, script...)...).Says("INFO [cli.sandbox-path-denied]", "/absent")
	var refusal struct{ Code, Op, Exe, Hint string }
	harness.Must(t, json.Unmarshal([]byte(l.Run(join([]string{"ksupervise", "--json"}, script...)...).Stderr), &refusal))
	if refusal.Code != "cli.sandbox-path-denied" || refusal.Op != "read" || !strings.HasSuffix(refusal.Exe, "/cat") || refusal.Hint == "" {
		t.Errorf("%+v", refusal)
	}
	l.Run("ksupervise", "sh", "-c", `test -e $O/secret`).Exit(1).Says(pathDenied, "--read "+l.O+"/secret")
	l.Run("ksupervise", "sh", "-c", `cat $O/absent`).Exit(1).NoAlarm()
	if r := l.Run("ksupervise", "cat", l.Write(l.H+"/.ssh/id", "")).Says(pathDenied); strings.Contains(r.Stderr, "--read") {
		t.Error("the hint proposes a credential")
	}
}

func TestStatusAndCheck(t *testing.T) {
	l := newLab(t)
	var status struct {
		OK       bool
		Policy   struct{ Workspace string }
		Layers   struct{ LandlockABI int }
		SelfTest []struct{ OK bool }
	}
	harness.Must(t, json.Unmarshal([]byte(l.Run("ksupervise", "status", "--json", "--landlock-abi", "1").Exit(0).Stdout), &status))
	if !status.OK || status.Policy.Workspace != l.W || status.Layers.LandlockABI != 1 || len(status.SelfTest) != 3 {
		t.Errorf("%+v", status)
	}
	l.Run("ksupervise", "check").Exit(125).Says("takes one PATH")
	l.Run("ksupervise", "check", "new/file", "--write").Exit(0).Prints("allowed")
	l.Run("ksupervise", "check", "new/../../file", "--write").Exit(2)
	l.Run("ksupervise", "check", "~/x").Exit(2).Prints("REFUSED", l.H+"/x")
	l.Run("ksupervise", "check", "--json", "file://"+l.O+"/secret").Exit(2).Prints(`"allowed":false`, `"resolved":"`+l.O+`/secret"`)
	l.Run("ksupervise", "check", "--write="+l.O, "--write", l.O+"/new").Exit(0)
	l.Run("ksupervise", "--read", l.O, "ksupervise", "check", l.O+"/secret").Exit(0)
}

func TestWatchChanges(t *testing.T) {
	l := newLab(t)
	l.Write("f", "")
	job := []string{"sh", "-c", `cat f $O/secret; touch made $O/new`}
	l.Run(join([]string{"ksupervise", "--watch", "changes"}, job...)...).Exit(1).Says("secret: Permission denied", pathDenied+" touch")
	l.Run(job...).Exit(0).Prints("secret")
	log, _ := json.Marshal(records(l))
	if text := string(log); strings.Contains(text, `"op":"read"`) || !strings.Contains(text, l.W+"/made") || !strings.Contains(text, "neither explained nor recorded") {
		t.Error(text)
	}
	l.Run("ksupervise", "status", "--watch", "changes").Exit(0).Prints("neither explained nor recorded")
}

// The site policy has one fixed place, so the test gives it an /etc of its own, where the user counts as root.
func TestSitePolicy(t *testing.T) {
	l := newLab(t)
	l.Write(l.O+"/lib/f", "library")
	l.Write(l.H+"/logs/.keep", "")
	l.Write(l.H+"/bin/f", "")
	site := l.Write(l.H+"/etc/ksupervise/policy.toml", os.Expand(`write = ["$W"]
read = ["$O/lib"]
allow-connect = ["127.0.0.0/24:27000"]
min-landlock-abi = 2
audit-dir = "$H/logs"`, func(name string) string { return map[string]string{"W": l.W, "O": l.O, "H": l.H}[name] }))
	run := func(script string) harness.Result {
		return l.Run("unshare", "-Urm", "sh", "-c", "mount --bind ~/etc /etc && "+script)
	}
	run(`ksupervise --read $O/lib --allow-connect 127.0.0.5:27000 cat $O/lib/f && ksupervise audit verify`).Exit(0).Prints("library", l.H+"/logs/")
	for _, flags := range []string{"--workspace $O", "--read $O", "--write $O/lib", "--allow-loopback", "--allow-connect 127.0.0.0/8:27000",
		"--allow-connect 127.0.0.1:80", "--landlock-abi 1", "--audit $O/log", "--watch changes"} {
		l.Sh("ksupervise " + flags + " true; s=$?; rm -f $O/log; exit $s").Exit(0)
		run("ksupervise " + flags + " true").Exit(125).Says("goes beyond the site policy")
	}
	if r := run(`PATH=$O:$PATH ksupervise cat $O/secret`).Exit(1).Says(pathDenied); strings.Contains(r.Stderr, "--read") {
		t.Error("the hint proposes what the site forbids")
	}
	harness.Must(t, os.Chmod(site, 0o666))
	run("ksupervise true").Exit(125).Says("must belong to root")
}
