// Package sandbox tests the kernelcad command's sandbox mode, from outside.
package sandbox

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"ksupervise/diag"
	"ksupervise/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m, "./cmd/ksupervise", "./cmd/kernelcad") }

const plate = `return box(60, 60, 5).hole('top', {u: 0, v: 0, diameter: 22.5, depth: 'through'});`

func newLab(t *testing.T) *harness.Lab {
	t.Parallel()
	l := harness.NewLab(t)
	l.Write("plate.kcad.ts", plate)
	return l
}

func decode[T any](t *testing.T, r harness.Result) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(r.Stdout), &value); err != nil {
		t.Fatalf("%v in %s%s", err, r.Stdout, r.Stderr)
	}
	return value
}

// refusal demands exit 2 and a bare array of one diagnostic, with the code and the texts.
func refusal(t *testing.T, r harness.Result, code string, texts ...string) {
	t.Helper()
	got := decode[[]diag.Diagnostic](t, r.Exit(2).Prints(texts...))
	if len(got) != 1 || got[0].Code != code || got[0].Severity != diag.Error || got[0].Target != diag.Target || got[0].Hint == "" || got[0].NextAction != nil {
		t.Fatalf("want one %s, got %s", code, r.Stdout)
	}
}

// refusedOnce demands exit 2 and one refusal on stderr.
func refusedOnce(t *testing.T, r harness.Result, code string, texts ...string) {
	t.Helper()
	if r.Exit(2).Says(texts...).Says("ERROR ["+code+"] ", "\n  Hint: "); strings.Count(r.Stderr, "[cli.sandbox-") != 1 {
		t.Fatalf("want one refusal, got %s", r.Stderr)
	}
}

func logs(l *harness.Lab) []string {
	files, _ := filepath.Glob(l.H + "/.local/state/ksupervise/*/*.jsonl")
	more, _ := filepath.Glob(l.H + "/.local/state/ksupervise/*.jsonl")
	return append(files, more...)
}

// logged demands a refusal in the latest run's log.
func logged(l *harness.Lab, texts ...string) {
	l.T.Helper()
	l.Sh("ksupervise audit show --json --decision deny").Exit(0).Prints(texts...)
}

func TestEveryWayIn(t *testing.T) {
	l := newLab(t)
	const export = " export step plate.kcad.ts -o ../plate.step"
	outside := filepath.Dir(l.W) + "/plate.step"
	ways := []string{
		"kernelcad --sandbox" + export, "kernelcad" + export + " --sandbox", "kernelcad --workspace $W" + export, "kernelcad" + export + " --workspace=.",
		"KERNELCAD_SANDBOX=1 kernelcad" + export, "KERNELCAD_SANDBOX=Yes kernelcad --sandbox=false" + export, "KERNELCAD_WORKSPACE=$W kernelcad" + export,
		"ksupervise kernelcad" + export, "ksupervise kernelcad --sandbox --workspace $W" + export, "ksupervise env -u KERNELCAD_SANDBOX -u KERNELCAD_WORKSPACE kernelcad" + export,
	}
	for i, command := range ways {
		refusedOnce(t, l.Sh(command), diag.PathDenied, `ERROR [cli.sandbox-path-denied] kernelcad export: --out — got "../plate.step"; requires a path `+
			"inside the sandbox workspace "+l.W+" (it resolves to "+outside+"). Example: ")
		if n := len(logs(l)); l.Exists(outside) || n != i+1 {
			t.Fatalf("%s: the file exists: %v; %d logs after %d runs", command, l.Exists(outside), n, i+1)
		}
	}
	logged(l, diag.PathDenied, outside)
	l.Sh("ksupervise audit verify $HOME/.local/state/ksupervise").Exit(0)
	refusal(t, l.Sh("kernelcad --sandbox"+export+" --json"), diag.PathDenied, "--out")

	l.Sh("KERNELCAD_SANDBOX=0 kernelcad" + export).Exit(0)
	if !l.Exists(outside) || len(logs(l)) != len(ways)+1 {
		t.Fatal("without sandbox mode the export must succeed, and leave no log")
	}
}

func TestOrdinaryWork(t *testing.T) {
	l := newLab(t)
	l.Sh("kernelcad --sandbox export step plate.kcad.ts -o out/plate.step").Exit(0).NoAlarm()
	l.Sh("ksupervise audit show --json").Prints("occt-draw", l.W+"/out/plate.step")
	l.Sh(`cd $O && kernelcad inspect step "file://$W/out/plate.step" --workspace ../w --json`).Exit(0).NoAlarm().Prints(`"solidCount": 1`)

	l.Write("bad.kcad.ts", "return box(1, 2")
	l.Sh("kernelcad --sandbox evaluate bad.kcad.ts").Exit(1).NoAlarm().Says("bad.kcad.ts:1")
	l.Sh("kernelcad --sandbox evaluate missing.kcad.ts").Exit(2).NoAlarm().Says("cli.file-read")

	l.Write(l.H+"/cad/plate.kcad.ts", plate)
	l.Sh(`cd ~/cad && kernelcad --sandbox export stl '~/cad/plate.kcad.ts' -o '~/cad/plate.stl' && test -s plate.stl && test ! -e '~'`).Exit(0).NoAlarm()
}

func TestPathArguments(t *testing.T) {
	l := newLab(t)
	l.Write(l.O+"/far.kcad.ts", plate)
	l.Sh("ln -s $O door && ln -s $O/new.step dangling.step").Exit(0)
	for command, want := range map[string]string{
		"export step plate.kcad.ts -o door/new.step":    l.O + "/new.step",
		"export step plate.kcad.ts -o dangling.step":    l.O + "/new.step",
		"export step plate.kcad.ts -o door/../new.step": filepath.Dir(l.O) + "/new.step",
		"export step plate.kcad.ts -o '~/new.step'":     l.H + "/new.step",
		"export step plate.kcad.ts -o file://$O/a%20b":  l.O + "/a b",
		"export step plate.kcad.ts -o /usr/new.step":    "read-only",
		"evaluate door/far.kcad.ts":                     "kernelcad evaluate: <file>",
		"parts $O/far.kcad.ts":                          "--read " + l.O + "/far.kcad.ts",
		"inspect step $O/a.step":                        "kernelcad inspect step: <file>",
		"import-step a.step --out $O/bundle":            "--out",
		"render inspect plate.kcad.ts $O":               "<outDir>",
		"animate plate.kcad.ts $O/a.mp4":                "<out>",
		"animate plate.kcad.ts --frames $O":             "--frames",
		"fea plate.kcad.ts -o $O":                       "--out",
	} {
		refusal(t, l.Sh("kernelcad --sandbox "+command+" --json"), diag.PathDenied, want)
	}
	if entries, _ := os.ReadDir(l.O); len(entries) != 1 {
		t.Errorf("written outside: %v", entries)
	}
	l.Env = append(l.Env, "KERNELCAD_SANDBOX_READ_PATHS="+l.O)
	l.Sh("kernelcad --sandbox evaluate door/far.kcad.ts").Exit(0).NoAlarm()
	refusedOnce(t, l.Sh("kernelcad --sandbox export step plate.kcad.ts -o dangling.step"), diag.PathDenied, "read-only")
	l.Sh("kernelcad export step plate.kcad.ts -o dangling.step && test -s $O/new.step").Exit(0)
}

func TestURLs(t *testing.T) {
	l := newLab(t)
	const url = "http://me:hunter2@127.0.0.1:1/x?key=hunter2"
	for _, command := range []string{"render plate.kcad.ts --base-url ", "render inspect plate.kcad.ts out --environment ", "animate plate.kcad.ts --base-url ", "evaluate "} {
		refusal(t, l.Sh("kernelcad --sandbox "+command+"'"+url+"' --json"), diag.NetworkDenied, "http://127.0.0.1:1/x")
	}
	l.Write("lit.kcad.ts", "setRenderEnvironment({url: '"+url+"'}); "+plate)
	refusedOnce(t, l.Sh("kernelcad --sandbox render lit.kcad.ts"), diag.NetworkDenied)
	logged(l, diag.NetworkDenied, "http://127.0.0.1:1/x")
	l.Sh("ksupervise audit show --json | grep hunter2").Exit(1)
}

func TestScriptAssets(t *testing.T) {
	l := newLab(t)
	l.Sh("kernelcad export step plate.kcad.ts -o $O/far.step && ln -s $O/far.step near.step").Exit(0)
	for _, call := range []string{
		"await lib.fromSTEP('near.step')", "await lib.fromSTL('../o/far.stl')", "await lib.fromDXF('../o/far.dxf')",
		"referenceImage('../o/far.png', {plane: 'xy'})", "try { await lib.fromSTEP('near.step') } catch {}",
	} {
		l.Write("asset.kcad.ts", "\n"+call+";\nreturn box(1, 1, 1);")
		refusedOnce(t, l.Sh("kernelcad --sandbox evaluate asset.kcad.ts"), diag.PathDenied, "asset.kcad.ts:2: script asset", l.O+"/far.")
	}
	l.Write("asset.kcad.ts", "return await lib.fromSTEP('near.step');")
	for _, command := range []string{"evaluate", "parts", "export stl -o a.stl", "render", "render inspect", "animate", "fea"} {
		if command += " asset.kcad.ts"; strings.Contains(command, "inspect") {
			command += " out"
		}
		l.Sh("kernelcad --sandbox "+command+" --json").Exit(2).Prints(`"ok": false`, diag.PathDenied, "script asset")
	}
	logged(l, diag.PathDenied, l.O+"/far.step")
	l.Sh("kernelcad evaluate asset.kcad.ts").Exit(0)
	l.Sh("KERNELCAD_SANDBOX_READ_PATHS=$O kernelcad --sandbox evaluate asset.kcad.ts").Exit(0).NoAlarm()
}

func TestAVetoInAHelperIsTheDiagnostic(t *testing.T) {
	l := newLab(t)
	l.Write(l.O+"/site.conf", "settings")
	l.Write("kernel", "#!/bin/sh\ncat $O/site.conf >/dev/null 2>&1 && exec occt-draw \"$@\"\n")
	l.Env = append(l.Env, "KERNELCAD_OCCT_DRAW="+l.W+"/kernel")
	l.Sh("chmod +x kernel && kernelcad evaluate plate.kcad.ts").Exit(0)
	refusal(t, l.Sh("kernelcad --sandbox evaluate plate.kcad.ts --json"), diag.PathDenied, "cat (pid ", l.O+"/site.conf", "occt-draw", "--read ")
	refusedOnce(t, l.Sh("ksupervise kernelcad evaluate plate.kcad.ts"), diag.PathDenied, "cat (pid ")

	// A helper that does without the file leaves the command a success.
	l.Write("kernel", "#!/bin/sh\ncat $O/site.conf >/dev/null 2>&1; exec occt-draw \"$@\"\n")
	l.Sh("kernelcad --sandbox evaluate plate.kcad.ts").Exit(0).Prints("OK").Says(diag.PathDenied)
	logged(l, l.O+"/site.conf")
}

func TestADerivedPathIsRefusedToo(t *testing.T) {
	l := newLab(t)
	l.Write(l.O+"/far.kcad.ts", plate)
	const render = " render $O/far.kcad.ts --pose 0,0 --width 64 --height 64 --json"
	refusal(t, l.Sh("KERNELCAD_SANDBOX_READ_PATHS=$O kernelcad --sandbox"+render), diag.PathDenied, "read-only")
	if entries, _ := os.ReadDir(l.O); len(entries) != 1 {
		t.Errorf("written outside: %v", entries)
	}
	l.Sh("kernelcad" + render + " && test -s $O/far.pose-0-0.png").Exit(0)
}

func TestOnlineCommands(t *testing.T) {
	l := newLab(t)
	for _, command := range []string{"mcp --cloud", "stats -d 7", "print send a.gcode --protocol bambu-lan --host 127.0.0.1", "telemetry enable", "telemetry reset"} {
		refusedOnce(t, l.Sh("kernelcad --sandbox "+command), diag.CommandRefused, "is not available in sandbox mode")
		l.Sh("kernelcad " + command).Exit(1).Says("this build has none").NoAlarm()
	}
	refusedOnce(t, l.Sh("ksupervise kernelcad install --cursor"), diag.CommandRefused, "--server-workspace")
	logged(l, diag.CommandRefused, "kernelcad install")
	refusal(t, l.Sh("kernelcad print send a.gcode --dry-run --json --sandbox"), diag.CommandRefused, "printer")
	refusedOnce(t, l.Sh("kernelcad print send a.gcode --dry-run --sandbox"), diag.CommandRefused)
	l.Sh("kernelcad --sandbox telemetry status && kernelcad --sandbox telemetry disable && kernelcad --sandbox print printers").Exit(0).NoAlarm().Prints("telemetry: disabled")
}

func TestBadSettings(t *testing.T) {
	l := newLab(t)
	for command, want := range map[string]string{
		"kernelcad --workspace missing":                                   "must exist",
		"kernelcad --workspace plate.kcad.ts":                             "not a directory",
		"kernelcad --workspace ''":                                        "empty",
		"cd / && kernelcad --sandbox":                                     "--workspace DIR",
		"KERNELCAD_SANDBOX=enabled kernelcad":                             "neither on nor off",
		"mkdir a && ksupervise env kernelcad --workspace a":               "in force already",
		"ksupervise env KERNELCAD_WORKSPACE=$O kernelcad":                 "in force already",
		"KERNELCAD_SANDBOX_READ_PATHS=$O/missing kernelcad --workspace .": "missing",
	} {
		l.Sh(command+" evaluate plate.kcad.ts --json").Exit(2).Prints(want, `"ok": false`)
	}
}

func TestStatusAndCheck(t *testing.T) {
	l := newLab(t)
	type status struct {
		Enabled                          bool
		Source, WorkspaceRoot, Telemetry string
		Scratch, Network                 map[string]any
		ReadOnlyRoots, Diagnostics       []string
	}
	if s := decode[status](t, l.Sh("kernelcad sandbox status --json").Exit(0)); s.Enabled || s.Source != "" || s.Scratch != nil || s.Telemetry != "per-user-setting" {
		t.Errorf("off: %+v", s)
	}
	s := decode[status](t, l.Sh("kernelcad sandbox status --json --sandbox").Exit(0))
	if !s.Enabled || s.Source != "flag" || s.WorkspaceRoot != l.W || s.Telemetry != "forced-off" || len(s.Diagnostics) != 3 || s.Network["outbound"] != "refused" || s.Network["loopback"] != "refused" {
		t.Errorf("by flag: %+v", s)
	}
	for _, name := range []string{"tmp", "cache", "config"} {
		if dir, _ := s.Scratch[name].(string); !strings.HasPrefix(dir, l.W+"/.kernelcad-sandbox/"+name) {
			t.Errorf("scratch %s is %q", name, dir)
		}
	}
	const variables = "KERNELCAD_SANDBOX=1 KERNELCAD_WORKSPACE=$W KERNELCAD_SANDBOX_ALLOW_LOOPBACK=1 KERNELCAD_SANDBOX_READ_PATHS=$O "
	s = decode[status](t, l.Sh("cd / && "+variables+"kernelcad sandbox status --json").Exit(0))
	if s.Source != "env" || s.WorkspaceRoot != l.W || s.Network["loopback"] != "allowed" || s.ReadOnlyRoots[0] != l.O {
		t.Errorf("by variables: %+v", s)
	}
	l.Sh("kernelcad --sandbox sandbox status").Exit(0).Prints("sandbox: on", "workspace: "+l.W, "loopback: refused")

	l.Sh(variables + "kernelcad sandbox check $O/a").Exit(0).NoAlarm().Prints("allowed")
	l.Sh(variables+"kernelcad sandbox check $O/a --write").Exit(2).NoAlarm().Prints("REFUSED", "read-only")
	l.Sh("kernelcad --sandbox sandbox check ../o/a --json").Exit(2).Prints(`{"sandbox":true,"access":"read","allowed":false,`, `"resolved":"`+l.O+`/a"`)
	l.Sh("kernelcad --sandbox sandbox check http://me:hunter2@127.0.0.1:1/a").Exit(2).Prints("REFUSED to read http://127.0.0.1:1/a", "network")
	l.Sh("kernelcad sandbox check '~/a'").Exit(0).Prints("allowed to read " + l.H + "/a")
	l.Sh("kernelcad sandbox check ../o/a --json").Exit(0).Prints(`{"sandbox":false,"access":"read","allowed":true,`)
}
