// Package cli drives the built commands with the testscript files in testdata, one topic each.
//
// A script runs without root in an empty network namespace. It starts in the workspace $W,
// beside a directory $O that lies outside and its $HOME; its files are named w/…, o/… and home/….
// Besides testscript's own commands it has:
//
//	exits STATUS PROGRAM [ARG…]   like exec, but demands that exit status
//	expand FILE                   replaces variables such as $W in a file
//	exec with-etc PROGRAM [ARG…]  runs it as the root of a user namespace, whose /etc is the script's etc/…
package cli

import (
	"embed"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"ksupervise/tests/harness"
)

func TestMain(m *testing.M) {
	harness.Unprivileged(m, "./cmd/ksupervise", "./cmd/kernelcad")
}

// The scripts are embedded, since the checkout may be closed to the user whom the tests run as.
//
//go:embed testdata
var scripts embed.FS

const withEtc = `#!/bin/sh
exec unshare -Urm sh -c 'mount --bind "$WORK/etc" /etc && exec "$@"' sh "$@"
`

func TestScripts(t *testing.T) {
	dir := t.TempDir()
	harness.Must(t, errors.Join(os.CopyFS(dir, scripts), os.WriteFile(dir+"/with-etc", []byte(withEtc), 0o755)))
	testscript.Run(t, testscript.Params{
		Dir:  dir + "/testdata",
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "expand": expand},
		Setup: func(env *testscript.Env) (err error) {
			for variable, name := range map[string]string{"W": "w", "O": "o", "HOME": "home"} {
				env.Setenv(variable, filepath.Join(env.WorkDir, name))
				err = errors.Join(err, os.MkdirAll(env.Getenv(variable), 0o755))
			}
			env.Setenv("PATH", harness.Bin("")+":"+dir+":"+os.Getenv("PATH"))
			env.Setenv("LANG", "C.UTF-8")
			env.Cd = env.Getenv("W")
			return errors.Join(err, exec.Command("chmod", "-R", "go-w", env.WorkDir).Run())
		},
	})
}

func exits(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) < 2 {
		ts.Fatalf("usage: exits STATUS PROGRAM [ARG…]")
	}
	status, err := 0, ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		status, err = exit.ExitCode(), nil
	}
	if ts.Check(err); strconv.Itoa(status) != args[0] {
		ts.Fatalf("exit status %d, want %s", status, args[0])
	}
}

func expand(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) != 1 {
		ts.Fatalf("usage: expand FILE")
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(os.Expand(ts.ReadFile(args[0]), ts.Getenv)), 0o644))
}
