package render

import (
	"bytes"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"ksupervise/tests/harness"
)

// standIn makes a shell script take a helper's place. It lies in the workspace, as "helper".
func standIn(l *harness.Lab, setting, script string) {
	l.T.Helper()
	l.Env = append(l.Env, setting+"="+l.Write("helper", "#!/bin/sh\n"+script+"\n"))
	l.Sh("chmod +x helper").Exit(0)
}

const (
	still = "render m.kcad.ts -o old.png" + small
	film  = "animate m.kcad.ts old.mp4 --turntable --duration-ms 100" + small
)

func TestBrokenHelpers(t *testing.T) {
	for _, c := range []struct {
		name, setting, script, command string
		exit                           int
		says                           []string
	}{
		{"no chromium", "KERNELCAD_CHROMIUM", "", still, 1, []string{"cli.helper-missing", "apt install chromium"}},
		{"chromium fails", "KERNELCAD_CHROMIUM", "seq 30000 >&2; echo no libnss3 >&2; exit 127", still, 1, []string{"cli.helper-failed", "chromium", "127", "no libnss3"}},
		{"chromium crashes", "KERNELCAD_CHROMIUM", "ulimit -c 0; sleep 300 3<&- 4<&- & kill -SEGV $$", film, 2, []string{"chromium crashed (segmentation fault)"}},
		{"chromium hangs", "KERNELCAD_CHROMIUM", "sleep 300 & wait", still, 1, []string{"cli.helper-timeout", "chromium made no progress"}},
		{"no ffmpeg", "KERNELCAD_FFMPEG", "", film, 2, []string{"cli.helper-missing", "apt install ffmpeg"}},
		{"ffmpeg fails", "KERNELCAD_FFMPEG", `for out; do :; done; echo half >"${out#file:}"; echo disk full >&2; exit 1`, film, 2, []string{"ffmpeg failed", "disk full"}},
		{"ffmpeg writes nothing", "KERNELCAD_FFMPEG", "cat >/dev/null", film, 2, []string{"did not write the whole video"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			l := newLab(t, stack)
			standIn(l, c.setting, c.script)
			if c.script == "" {
				l.Sh("chmod -x helper").Exit(0)
			}
			if strings.HasSuffix(c.name, "hangs") {
				l.Env = append(l.Env, "KERNELCAD_RENDER_TIMEOUT=0.5")
			}
			l.Sh("echo old | tee old.png old.mp4").Exit(0)
			l.Sh("kernelcad " + c.command).Exit(c.exit).Says(c.says...)
			nothingLeft(l, "helper", "old.png", "old.mp4")
			if l.Read("old.png")+l.Read("old.mp4") != "old\nold\n" {
				t.Error("the earlier output is lost")
			}
		})
	}
}

// TestEndedMidway ends kernelcad, its browser or the browser's page, once a frame has been drawn.
func TestEndedMidway(t *testing.T) {
	for name, want := range map[string]string{"interrupt": "cli.interrupted", "about:blank": "chromium crashed (killed)", "type=renderer": "page crashed"} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t, stack)
			cmd := l.Command(strings.Fields("kernelcad animate m.kcad.ts --turntable --duration-ms 300000 --frames f" + small)...)
			var stderr bytes.Buffer
			cmd.Stderr = &stderr
			harness.Must(t, cmd.Start())
			defer func() { _ = cmd.Process.Kill() }()
			harness.Eventually(t, "a frame", func() bool {
				frames, _ := filepath.Glob(l.W + "/.*/frame-0001.png")
				return len(frames) > 0
			})
			if name == "interrupt" {
				harness.Must(t, cmd.Process.Signal(syscall.SIGINT))
			} else {
				for _, dir := range processes(l, name) {
					pid, _ := strconv.Atoi(filepath.Base(dir))
					_ = syscall.Kill(pid, syscall.SIGKILL) // the end of one may have ended the next
				}
			}
			if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != 2 || !strings.Contains(stderr.String(), want) {
				t.Errorf("%v: %s", cmd.ProcessState, &stderr)
			}
			nothingLeft(l)
		})
	}
}

func TestVetoedHelpers(t *testing.T) {
	for setting, c := range map[string]struct{ program, command string }{
		"KERNELCAD_FFMPEG": {"ffmpeg", film}, "KERNELCAD_CHROMIUM": {"chromium", still},
	} {
		t.Run(c.program, func(t *testing.T) {
			l := newLab(t, stack)
			standIn(l, setting, `touch "$O/copy" || exit 1; exec `+c.program+` "$@"`)
			supervised(l, c.command).Exit(2).Says("ERROR [cli.sandbox-path-denied]", "touch", l.O+"/copy")
			refusals := decode[[]struct{ Code, Message string }](t, supervised(l, c.command+" --json").Exit(2).Stdout)
			if len(refusals) != 1 || refusals[0].Code != "cli.sandbox-path-denied" || !strings.Contains(refusals[0].Message, l.O+"/copy") || l.Exists(l.O+"/copy") {
				t.Errorf("%+v", refusals)
			}
			nothingLeft(l, "helper")

			l.Sh("kernelcad " + c.command).Exit(0)
			if !l.Exists(l.O + "/copy") {
				t.Error("the helper does not write outside even when it may")
			}
		})
	}
}

// TestWithoutChromiumsSandbox has a stand-in answer as Chromium does where it gets no user namespace.
func TestWithoutChromiumsSandbox(t *testing.T) {
	l := newLab(t, stack)
	standIn(l, "KERNELCAD_CHROMIUM", `case "$*" in *--no-sandbox*) exec /usr/lib/chromium/chromium "$@";; esac; echo 'No usable sandbox!' >&2; exit 1`)
	const notice = "Chromium runs without its own sandbox"
	supervised(l, still).Exit(0).Says(notice)
	if !slices.ContainsFunc(auditLog(l), func(r record) bool { return r.Event == "notice" && strings.Contains(r.Reason, notice) }) {
		t.Error("the log has no notice")
	}
	if load(l, "old.png", 500, 500).find(blue).pixels < 1000 {
		t.Error("the picture is empty")
	}
}
