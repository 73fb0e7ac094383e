package supervise

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"ksupervise/tests/harness"
)

// buildAllowingEverything builds a ksupervise whose decision on files is always yes.
func buildAllowingEverything(t *testing.T) string {
	dir, file := harness.NewLab(t).O, harness.Repo("decide/file.go")
	source, err := os.ReadFile(file)
	harness.Must(t, err)
	const decision = "func (d *Decider) byPlace(o *Object, access Access, tree Tree) Verdict {\n"
	wrong := strings.Replace(string(source), decision, decision+"if true { return allow(true) }\n", 1)
	if wrong == string(source) {
		t.Fatal("the decision has moved")
	}
	overlay, _ := json.Marshal(map[string]any{"Replace": map[string]string{file: dir + "/file.go"}})
	harness.Must(t, os.WriteFile(dir+"/file.go", []byte(wrong), 0o644))
	harness.Must(t, os.WriteFile(dir+"/overlay.json", overlay, 0o644))
	build := exec.Command("go", "build", "-overlay", dir+"/overlay.json", "-o", dir+"/ksupervise", "./cmd/ksupervise")
	build.Dir, build.Env = harness.Repo(""), append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return dir + "/ksupervise"
}

func TestWithADecisionThatAllowsEverythingNothingOutsideIsReached(t *testing.T) {
	wrong := buildAllowingEverything(t)
	attempts := python(`
import glob
key, log, store, keeper = sys.argv[1:]
def bind(name): socket.socket(socket.AF_UNIX).bind(name)
def through_the_keeper(): os.open([fd for fd in glob.glob(keeper + "fd/*") if os.path.realpath(fd).endswith(".jsonl")][0], os.O_RDWR)
open("own", "w")
for name, f, *args in [
    ("read", open, O + "/secret"), ("list", os.listdir, O), ("write", open, O + "/secret", "a"), ("create", open, O + "/new", "x"),
    ("empty", os.open, O + "/secret", os.O_TRUNC), ("truncate", os.truncate, O + "/secret", 1), ("unnamed", os.open, O, os.O_TMPFILE | os.O_WRONLY),
    ("mkdir", os.mkdir, O + "/d"), ("mkfifo", os.mkfifo, O + "/p"), ("symlink", os.symlink, "x", O + "/l"), ("bind", bind, O + "/s"),
    ("link in", os.link, O + "/secret", "in"), ("link out", os.link, "own", O + "/out"), ("move out", os.rename, "own", O + "/moved"),
    ("move in", os.rename, O + "/movable", "moved"), ("remove", os.unlink, O + "/secret"), ("rmdir", os.rmdir, O + "/empty"),
    ("change a --read root", open, O + "/library/f", "a"), ("link from a --read root", os.link, O + "/library/f", "linked"),
    ("key", open, key), ("log", open, log), ("write the log", open, log, "a"), ("store", os.listdir, store), ("remove the log", os.unlink, log),
    ("keeper's environment", open, keeper + "environ"), ("keeper's log", through_the_keeper),
]:
    try: f(*args); print(name)
    except (OSError, IndexError): pass`)
	reached := func(t *testing.T, abi string) (names []string, outsideChanged bool) {
		l := newLab(t)
		l.Sh(`mkdir $O/empty $O/library; touch $O/movable $O/library/f kept; ksupervise --keep rm kept`).Exit(0)
		log := onlyLog(l)
		key, store := strings.TrimSpace(l.Sh(`grep -rl PRIVATE ~/.local/state/ksupervise`).Exit(0).Stdout), strings.TrimSpace(l.Sh(`find ~/.local/state -name '*.kept'`).Stdout)
		before := snapshot(t, l.O)
		r := l.Run(join(join([]string{"sh", "-c", `exec "$@" /proc/$$/`, "sh", wrong, "--landlock-abi", abi, "--protect-autorun=false", "--read", l.O + "/library"}, attempts...), key, log, store)...).Exit(0)
		return strings.FieldsFunc(r.Stdout, func(c rune) bool { return c == '\n' }), snapshot(t, l.O) != before
	}
	// Landlock ABI 1 cannot hold the supervisor, so that run shows that nothing but the wall stands in the way.
	// The keeper's two entries under /proc are the exception: the wall does not bound those, and another check than the decision does.
	if names, _ := reached(t, "1"); len(names) != 24 {
		t.Fatalf("without the wall, only these got through: %q", names)
	}
	for _, abi := range []string{"2", "4", "99"} {
		if names, changed := reached(t, abi); len(names) > 0 || changed {
			t.Errorf("ABI %s: %q got through; something outside changed: %v", abi, names, changed)
		}
	}
}

func TestStatusShowsTheWall(t *testing.T) {
	l := newLab(t)
	l.Run("ksupervise", "status").Exit(0).Prints("second wall: Landlock confines", "Test wall      ok")
	l.Run("ksupervise", "--landlock-abi", "1", "true").Exit(0).NoAlarm()
	l.Run("ksupervise", "status", "--landlock-abi", "1").Exit(0).Prints("second wall: none")
}

func TestKillingTheKeeperOrTheSupervisorEndsTheTree(t *testing.T) {
	for victim, verdict := range map[string]string{"keeper": "unsealed: the run was killed", "supervisor": "and sealed"} {
		t.Run(victim, func(t *testing.T) {
			l := newLab(t)
			cmd := l.Command("ksupervise", "sh", "-c", `setsid sh -c 'echo $$ >daemon; exec sleep 300' & sh -c 'echo $$ >stopped; kill -STOP $$' &
				echo $PPID >supervisor; echo $$ >main; i=0; while true; do i=$((i + 1)); true >made$i; done`)
			var stderr strings.Builder
			cmd.Stderr = &stderr
			harness.Must(t, cmd.Start())
			pids := []int{awaitPID(l, "supervisor"), awaitPID(l, "daemon"), awaitPID(l, "stopped"), awaitPID(l, "main")}
			harness.Eventually(t, "some changes", func() bool { return l.Exists("made20") })
			harness.Must(t, syscall.Kill(map[string]int{"keeper": cmd.Process.Pid, "supervisor": pids[0]}[victim], syscall.SIGKILL))
			_ = cmd.Wait()
			for _, pid := range pids {
				harness.Eventually(t, "the end of a process", func() bool { return !alive(pid) })
			}
			if victim == "supervisor" && (cmd.ProcessState.ExitCode() != 125 || !strings.Contains(stderr.String(), "the supervisor has ended")) {
				t.Errorf("%v: %s", cmd.ProcessState, &stderr)
			}
			l.Run("ksupervise", "audit", "verify").Prints(verdict)
			log := l.Read(onlyLog(l))
			for i := 1; l.Exists(fmt.Sprint("made", i)); i++ {
				if !strings.Contains(log, fmt.Sprintf(`/made%d"`, i)) {
					t.Errorf("made%d is not in the log", i)
				}
			}
		})
	}
}

func TestAsTheFirstProcessOfAContainerNoZombieIsLeft(t *testing.T) {
	newLab(t).Run("unshare", "-cpf", "--mount-proc", "ksupervise", "--read", "/proc", "sh", "-c",
		`(sh -c 'echo $$ >orphan' &) | cat; while test -e /proc/$(cat orphan); do sleep 0.01; i=$((i + 1)); test $i -lt 3000 || exit 1; done`).Exit(0)
}
