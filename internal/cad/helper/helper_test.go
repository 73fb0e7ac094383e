package helper

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"ksupervise/diag"
	"ksupervise/tests/harness"
)

func TestMain(m *testing.M) { harness.Unprivileged(m) }

var shell = Program{Name: "sh", Setting: "KERNELCAD_TEST_SH", Packages: "dash"}

func TestFailuresNameTheProgram(t *testing.T) {
	for _, c := range []struct {
		program     Program
		script      string
		limit       time.Duration
		code, wants string
	}{
		{shell, "echo first; echo no disk >&2; exit 3", 0, Failed, "sh failed with exit status 3. It said: first | no disk"},
		{shell, "kill -SEGV $$", 0, Failed, "sh crashed (segmentation fault)"},
		{shell, "sleep 600", 50 * time.Millisecond, TimedOut, "sh did not finish within 50ms"},
		{Program{Name: "no-such-helper", Setting: "S", Packages: "p"}, "", 0, Missing, "apt install p"},
	} {
		_, err := c.program.Run(t.Context(), Job{Args: []string{"-c", c.script}, Limit: c.limit})
		if d, ok := errors.AsType[*diag.Diagnostic](err); !ok || d.Code != c.code || !strings.Contains(d.Text(), c.wants) {
			t.Errorf("%s: got %v, want %s: %s", c.script, err, c.code, c.wants)
		}
	}
}

func TestChildrenEndWithTheHelper(t *testing.T) {
	pid, err := shell.Run(t.Context(), Job{Args: []string{"-c", "sleep 600 >/dev/null 2>&1 & printf $!"}})
	if err != nil || pid == "" {
		t.Fatal(pid, err)
	}
	harness.Eventually(t, "the child ends", func() bool {
		stat, err := os.ReadFile("/proc/" + pid + "/stat")
		return err != nil || strings.Contains(string(stat), ") Z ")
	})
}

func TestTheSettingWins(t *testing.T) {
	t.Setenv(shell.Setting, "/bin/echo")
	if out, err := shell.Run(t.Context(), Job{Args: []string{"hello"}}); err != nil || out != "hello\n" {
		t.Errorf("got %q, %v", out, err)
	}
}

func TestOutputDirLiesInTheScratchDirectory(t *testing.T) {
	workspace := t.TempDir()
	t.Setenv("KERNELCAD_SANDBOX", "1")
	t.Setenv("KERNELCAD_WORKSPACE", workspace)
	if dir, err := OutputDir("render"); err != nil || !strings.HasPrefix(dir, workspace+"/.kernelcad-sandbox/") {
		t.Errorf("got %q, %v", dir, err)
	}
}

func TestCloseKillsOnlyAHelperThatStays(t *testing.T) {
	for script, killed := range map[string]bool{"echo; exec cat": false, "echo; sleep 600": true} {
		d, err := shell.Converse(t.Context(), Job{Args: []string{"-c", script}})
		harness.Must(t, err)
		_, err = d.ReadByte()
		harness.Must(t, err)
		if d.Close(); (d.Wait() != nil) != killed {
			t.Errorf("%s: got %v", script, d.Wait())
		}
	}
}
