//go:build field

package agents

import (
	"strings"
	"testing"
	"time"

	"ksupervise/diag"
	"ksupervise/tests/harness"
)

// A terminal is a shell in tmux.
type terminal struct{ l *harness.Lab }

func (t terminal) tmux(args ...string) string {
	t.l.T.Helper()
	return t.l.Run(append([]string{"tmux", "-S", t.l.H + "/tmux"}, args...)...).Exit(0).Stdout
}

func (t terminal) screen() string { return t.tmux("capture-pane", "-p", "-J") }

// await returns the screen once it shows the text.
func (t terminal) await(text string) string {
	t.l.T.Helper()
	for deadline := time.Now().Add(3 * time.Minute); ; time.Sleep(200 * time.Millisecond) {
		if screen := t.screen(); strings.Contains(screen, text) {
			return screen
		} else if time.Now().After(deadline) {
			t.l.T.Fatalf("no %q on the screen:\n%s", text, screen)
		}
	}
}

// enter presses Enter until the screen shows the text. An agent ignores a key that comes right after a dialog has opened, or after typing.
func (t terminal) enter(text string) string {
	t.l.T.Helper()
	for try := 0; try < 6 && !strings.Contains(t.screen(), text); try++ {
		time.Sleep(time.Second)
		t.tmux("send-keys", "Enter")
		for wait := 0; wait < 25 && !strings.Contains(t.screen(), text); wait++ {
			time.Sleep(200 * time.Millisecond)
		}
	}
	return t.await(text)
}

func TestNothingIsPrintedOverTheScreen(t *testing.T) {
	for name, texts := range map[string]struct{ flags, toYes, consent, quit string }{
		"claude": {flags: " --permission-mode default", toYes: "Down", consent: "Do you want to proceed?", quit: "/exit"},
		"codex":  {toYes: "Home", quit: "/quit"},
	} {
		t.Run(name, func(t *testing.T) {
			l, a := newLab(t), agents[name]
			drawing, vendor := l.Write(l.O+"/drawing.png", "a picture"), l.Write(l.O+"/motor.txt", "shaft 6.35")
			again := a.shell("cp " + vendor + " .")
			m := startModel(t, []step{a.read(drawing), a.shell("cat " + vendor)})
			again.before = m.followHint(l, 1)
			m.then(again)
			a.setUp(l, m)
			term := terminal{l}
			term.tmux("new-session", "-d", "-x", "200", "-y", "60", "-c", l.W, "sh")
			defer term.tmux("kill-server")
			term.tmux("send-keys", "ksupervise agent "+name+texts.flags+"; echo ended with $?", "Enter")
			term.await("Trust this folder?")
			time.Sleep(time.Second)
			term.tmux("send-keys", texts.toYes)
			term.enter("for shortcuts")
			term.tmux("send-keys", "Go.")
			if texts.consent != "" {
				// The agent has been refused a look at the file by now.
				if screen := term.enter(texts.consent); strings.Contains(screen, "cli.sandbox-") || strings.Contains(screen, "Hint:") {
					t.Errorf("over the dialog:\n%s", screen)
				}
			}
			// The agent itself shows a command's output, indented.
			if screen := term.enter("Finished."); strings.Contains(screen, "\nERROR") || strings.Contains(screen, "may not read "+drawing) || strings.Contains(screen, "\nksupervise:") {
				t.Errorf("over the screen:\n%s", screen)
			}
			m.sent(t, 0, diag.PathDenied)
			term.tmux("send-keys", texts.quit)
			if screen := term.enter("ended with 0"); !strings.Contains(screen, "attempts were refused") || l.Read("motor.txt") != "shaft 6.35" {
				t.Errorf("at the end:\n%s", screen)
			}
			for refusal := range strings.Lines(l.Sh("ksupervise audit show --decision deny").Exit(0).Stdout) {
				if !strings.Contains(refusal, l.O) {
					t.Error("a false alarm:", refusal)
				}
			}
		})
	}
}
