// Package evidence tests --keep, restore, attestations and the search for missing runs, end to end.
package evidence

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"ksupervise/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m, "./cmd/ksupervise") }

func newLab(t *testing.T) *harness.Lab {
	t.Parallel()
	l := harness.NewLab(t)
	l.Env = append(l.Env, "LOGS="+logDir(l))
	return l
}

func logDir(l *harness.Lab) string { return l.H + "/.local/state/ksupervise/audit" }

// logs returns the lab's logs, oldest first.
func logs(l *harness.Lab) []string {
	found, err := filepath.Glob(logDir(l) + "/*.jsonl")
	harness.Must(l.T, err)
	return found
}

// tree describes the workspace without its scratch directory: names, modes, links, and each file's time and content.
func tree(l *harness.Lab) string {
	l.T.Helper()
	const skip = "find . -name .kernelcad-sandbox -prune -o "
	return l.Sh(`{ ` + skip + `-type f -printf '%p %m %n %T@\n' -o -printf '%p %y %m %l\n'; ` + skip + `-type f -exec sha256sum {} +; } | sort`).Exit(0).Stdout
}

func wantTree(l *harness.Lab, want string) {
	l.T.Helper()
	got := tree(l)
	if got == want {
		return
	}
	for line := range strings.Lines(got + want) {
		if strings.Contains(got, line) != strings.Contains(want, line) {
			l.T.Errorf("wanted %v: %s", strings.Contains(want, line), line)
		}
	}
	l.T.FailNow()
}

// background starts a command that is killed when the test ends.
func background(l *harness.Lab, argv ...string) *exec.Cmd {
	l.T.Helper()
	cmd := l.Command(argv...)
	harness.Must(l.T, cmd.Start())
	l.T.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	return cmd
}
