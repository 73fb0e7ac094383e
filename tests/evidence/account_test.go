package evidence

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"ksupervise/tests/harness"
)

// pausing runs a command under ksupervise. When the command has opened the FIFO "paused" and
// the log has what until asks for, it runs meanwhile, and then lets the command go on.
func pausing(l *harness.Lab, command, until, meanwhile string) {
	l.T.Helper()
	l.Sh(`rm -f paused; mkfifo paused; ksupervise ` + command + ` & exec 9>paused
		until ` + until + `; do sleep 0.05; done; ` + meanwhile + `; exec 9>&-; wait $!`).Exit(0)
}

func logged(pattern string) string { return "grep -qs '" + pattern + "' $LOGS/*.jsonl" }

func TestEditAfterTheWriterClosedIsNotTheRuns(t *testing.T) {
	for name, edit := range map[string]string{"replaced": "sed -i s/0.8/2.4/ result", "in place": "echo factor 2.4 >result"} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t)
			pausing(l, `python3 -c 'open("result", "w").write("factor 0.8\n"); open("paused").read()'`, logged(`"output".*/result"`), "cp result $O/own; "+edit)
			l.Sh("ksupervise audit attest result -o -").Exit(1).Says("no intact log")
			l.Sh("ksupervise audit origin result").Exit(1).Prints("Edited from outside the run")
			l.Sh("ksupervise audit attest $O/own -o -").Exit(0)
		})
	}
}

func TestEditWhileTheRunHasTheFileOpenIsNotAttested(t *testing.T) {
	l := newLab(t)
	// The tracker has a watch on the file once it has an inotify descriptor.
	pausing(l, `--keep sh -c 'exec 3>>result; echo run >&3; cat paused; echo more >&3'`, `grep -qs ^inotify /proc/$!/fdinfo/*`, "echo by hand >>result")
	l.Sh("ksupervise audit attest result -o -").Exit(1)
	l.Sh("ksupervise audit origin result").Exit(1).Prints("and also from outside the run")
	l.Sh("ksupervise audit summary").Exit(0).Prints("result was opened for writing by somebody else")
	l.Sh("ksupervise audit restore").Exit(1).Prints("conflict result: it was also edited from outside")
}

func TestRestoreSparesWhatOthersDidDuringTheRun(t *testing.T) {
	for name, edit := range map[string]string{"by hand": "echo mine >>part", "another run": "ksupervise --audit $O/other.jsonl sh -c 'echo mine >>part'"} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t)
			l.Write("part", "line 0\n")
			pausing(l, `--keep sh -c 'echo one >>part; cat paused; echo two >>part'`, logged(`"output".*/part"`), edit)
			l.Sh("ksupervise audit diff").Exit(0).Prints("part: was also edited from outside")
			l.Sh("ksupervise audit restore").Exit(1).Prints("conflict part: it was also edited from outside")
			l.Sh("ksupervise audit attest part -o -").Exit(1)
			l.Sh("cat part").Prints("one\nmine\ntwo")
		})
	}
}

func TestRunsOwnWritesAreNeverAnOutsiders(t *testing.T) {
	for name, code := range map[string]string{
		"a descriptor in flight": `a, b = socket.socketpair()
if os.fork() == 0: socket.send_fds(a, [b"x"], [os.open("result", os.O_CREAT | os.O_WRONLY)]); os._exit(0)
os.wait(); time.sleep(0.3); os.write(socket.recv_fds(b, 1, 1)[1][0], b"late")`,
		"a mapping": `fd = os.open("result", os.O_CREAT | os.O_RDWR); os.ftruncate(fd, 4); libc = ctypes.CDLL(None); libc.mmap.restype = ctypes.c_void_p
at = libc.mmap(None, 4, 3, 1, fd, ctypes.c_long(0)); os.close(fd); time.sleep(0.3); ctypes.memmove(at, b"late", 4)`,
		"many opens": `f = open("result", "w"); time.sleep(0.2)
for i in range(40): open("result", "a").close(); os.truncate("result", 0); open(f"/proc/self/fd/{f.fileno()}", "a").close(); time.sleep(i % 5 / 200)
f.write("late"); f.close()`,
		"a removed name": `open("result", "w").close(); os.link("result", os.environ["TMPDIR"] + "/g"); f = open(os.environ["TMPDIR"] + "/g", "w"); os.remove(f.name)
time.sleep(0.3); f.write("late"); f.close()`,
		"no name at first": `fd = os.open(".", os.O_TMPFILE | os.O_WRONLY); os.link(f"/proc/self/fd/{fd}", "result", src_dir_fd=fd, follow_symlinks=True)
time.sleep(0.3); os.write(fd, b"late")`,
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t)
			l.Run("ksupervise", "python3", "-c", "import ctypes, os, socket, time\n"+code).Exit(0).NoAlarm()
			l.Sh("cat result; ksupervise audit origin result && ! ksupervise audit summary | grep -i outside").Exit(0).Prints("late", "Made as result by python")
		})
	}
}

func TestSummaryFollowsAFileToItsEnd(t *testing.T) {
	for script, want := range map[string]string{
		"mv a b; rm b":                    "a: removed",
		"mv a $TMPDIR":                    "a: removed",
		"mv a a~; echo new >a; rm a~":     "a: replaced",
		"mv a b; echo new >b":             "a: overwritten",
		"ln a b; rm a; echo >c; mv c b":   "a: removed",
		"mv d $TMPDIR":                    "d: removed",
		"mv d e; rm -r e":                 "d/x: removed",
		"mv a b; mv d e":                  "",
		"ln a b; rm a":                    "",
		"mv a $TMPDIR; mv $TMPDIR/a a":    "",
		"mv a a~; echo new >a; chmod 0 d": "",
	} {
		t.Run(script, func(t *testing.T) {
			l := newLab(t)
			l.Sh("echo old >a; mkdir d; echo old >d/x").Exit(0)
			l.Run("ksupervise", "sh", "-ec", script).Exit(0)
			if out := l.Sh("ksupervise audit summary; chmod -R u+rwx .").Exit(0).Prints("  " + want).Stdout; strings.Contains(out, "Destroyed  1 file") != (want != "") {
				t.Error(out)
			}
		})
	}
}

func TestWhatCameLaterIsNoSource(t *testing.T) {
	l := newLab(t)
	l.Sh(`echo 1 | tee input later unrelated; git init -q .`).Exit(0)
	pausing(l, `python3 -c 'import os, time
os.system("git status"); time.sleep(0.5); open("result", "w").write(open("input").read() + "2"); open("paused").read(); open("later").read(); os.system("wc unrelated >count; tac later")'`, logged(`"output".*/result"`), ":")
	var envelope struct{ Payload []byte }
	var statement struct {
		Predicate struct {
			BuildDefinition struct{ ResolvedDependencies []struct{ Name string } }
			RunDetails      struct {
				Metadata struct{ StartedOn, FinishedOn time.Time }
			}
		}
	}
	var run struct{ Started, Ended time.Time }
	harness.Must(t, json.Unmarshal([]byte(l.Sh("ksupervise audit attest result -o -").Exit(0).Stdout), &envelope))
	harness.Must(t, json.Unmarshal(envelope.Payload, &statement))
	harness.Must(t, json.Unmarshal([]byte(l.Sh("ksupervise audit summary --json").Exit(0).Stdout), &run))
	if times := statement.Predicate.RunDetails.Metadata; times.StartedOn.Sub(run.Started) < 500*time.Millisecond || !times.FinishedOn.Before(run.Ended) {
		t.Errorf("the file has %v, and the run %v", times, run)
	}
	if got := fmt.Sprint(statement.Predicate.BuildDefinition.ResolvedDependencies); !strings.Contains(got, "{input}") || regexp.MustCompile(`later|unrelated|\.git/|{wc}|{tac}`).MatchString(got) {
		t.Error(got)
	}
	if out := l.Sh("ksupervise audit origin count").Exit(0).Prints("unrelated (").Stdout; strings.Contains(out, "bin/tac") {
		t.Error(out)
	}
}

// tenCalls is a server that takes ten calls at once, and then writes one file and meets one refusal.
const tenCalls = `import json, os, sys
ids = [json.loads(sys.stdin.readline())["id"] for _ in range(10)]
open("part", "w").write("whose?")
try: open(os.environ["O"] + "/secret")
except OSError: pass
for id in ids:
    error = {"isError": True, "content": [{"type": "text", "text": json.dumps({"ok": False, "diagnostics": [{"code": "cli.sandbox-path-denied", "message": "no"}]})}]}
    print(json.dumps({"jsonrpc": "2.0", "id": id, "result": error if id == 4 else {"content": []}}), flush=True)
`

func TestOverlappingCallsShareNoBlame(t *testing.T) {
	l := newLab(t)
	l.Write("server.py", tenCalls)
	l.Sh(`echo s >$O/secret; for id in $(seq 10); do echo '{"jsonrpc":"2.0","id":'$id',"method":"tools/call","params":{"name":"t"}}'; done | ksupervise mcp -- python3 server.py`).Exit(0)
	var run struct {
		Refused int
		Calls   struct {
			Rows []struct {
				Call, Refused, Changes int
				Uncertain              struct{ Refused, Changes int }
			}
		}
	}
	harness.Must(t, json.Unmarshal([]byte(l.Sh("ksupervise audit summary --json").Exit(0).Stdout), &run))
	for _, c := range run.Calls.Rows {
		if (c.Refused == 1) != (c.Call == 4) || c.Changes != 0 || c.Uncertain.Changes != 1 || c.Uncertain.Refused != 0 || run.Refused != 1 {
			t.Errorf("%+v of %d refusals", c, run.Refused)
		}
	}
	l.Sh("ksupervise audit summary").Exit(0).Prints("secret, by python3", "in call 4\n", "in one of calls 1, 2, 3")
	l.Sh("ksupervise audit origin part").Exit(0).Prints("one of 1 (t), 2 (t)")
	l.Sh("ksupervise audit attest part -o part.json && ! python3 -c 'import base64, json; print(base64.b64decode(json.load(open(\"part.json\"))[\"payload\"]))' | grep toolCalls").
		Exit(0).Says("does not say which of them")
}

// On overlayfs, as on NFS, no lease tells whether a file has a writer, so the run's processes are searched.
func TestWritersAreFoundWithoutLeases(t *testing.T) {
	l := newLab(t)
	l.Write("job.sh", `echo 0.8 >result; sh -c 'exec 3>late; (cat paused; echo late >&3; touch done) &'; until [ -e done ]; do sleep 0.05; done`)
	l.Sh(`mkdir $O/upper $O/work $O/merged; unshare -Urm sh -ec 'mount -t overlay -o lowerdir=$W,upperdir=$O/upper,workdir=$O/work,userxattr none $O/merged
		cd $O/merged; mkfifo paused; ksupervise sh job.sh & exec 9>paused
		until grep -qs "output.*/result" $LOGS/*.jsonl; do sleep 0.05; done; echo 2.4 >result; exec 9>&-; wait $!
		ksupervise audit origin late; ksupervise audit origin result || rm -r $O/work/work'`).Exit(0).Prints("Made as late by dash", "Edited from outside the run, as result")
}
