package audit_test

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"ksupervise/internal/audit"
	"ksupervise/tests/harness"
)

const makeFilesForEver = `i=0; while :; do i=$((i+1)); : > f$i || exit; done`

// demandAllLogged demands a record of each file that makeFilesForEver made.
func demandAllLogged(l *harness.Lab, log string) {
	l.T.Helper()
	ks(l, "verify", log).Exit(3).Prints("unsealed")
	logged := map[string]bool{}
	for _, r := range show(l, "--decision", "allow", log) {
		logged[string(r.Path)] = true
	}
	made, _ := filepath.Glob(l.W + "/f*")
	for _, path := range made {
		if !logged[path] {
			l.T.Fatalf("%s was made, and is not in the log", path)
		}
	}
	if len(made) == 0 {
		l.T.Fatal("the command made nothing")
	}
}

func TestKilledRunLeavesEveryChange(t *testing.T) {
	for _, after := range []int{1, 30, 200, 700} {
		l := harness.NewLab(t)
		log := l.O + "/run.jsonl"
		cmd := l.Command("ksupervise", "--audit", log, "sh", "-c", makeFilesForEver)
		harness.Must(t, cmd.Start())
		t.Cleanup(func() { _ = cmd.Process.Kill() })
		harness.Eventually(t, "the files", func() bool { return l.Exists(fmt.Sprint("f", after)) })
		harness.Must(t, cmd.Process.Kill())
		_ = cmd.Wait() // killed
		demandAllLogged(l, log)
		ks(l, "summary", log).Exit(0).Prints("UNSEALED", "no end", " f1")
	}
}

func TestFullDiskStopsTheRun(t *testing.T) {
	l := harness.NewLab(t)
	unshare, drop := "-Urm", ""
	if os.Getuid() == 0 {
		l.Root, unshare, drop = true, "-m", fmt.Sprintf("setpriv --reuid %[1]d --regid %[1]d --clear-groups", harness.Nobody)
	}
	l.Run("unshare", unshare, "sh", "-c", `mkdir $O/disk && mount -t tmpfs -o size=32k none $O/disk || exit
		`+drop+` ksupervise --audit $O/disk/run.jsonl sh -c "$0"; status=$?
		cp -p $O/disk/run.jsonl $O; exit $status`, makeFilesForEver).
		Exit(125).Says("cannot write the audit log", "run.jsonl", "no space left on device")
	l.Root = false
	demandAllLogged(l, l.O+"/run.jsonl")
}

func TestLogAndKeyAreOutOfReach(t *testing.T) {
	l := harness.NewLab(t)
	l.Write("spoil.sh", `cat $O/run.jsonl; echo x >> $O/run.jsonl; rm -f $O/run.jsonl; echo done`)
	if r := l.Sh("ksupervise --audit $O/run.jsonl sh spoil.sh"); r.Stdout != "done\n" {
		t.Errorf("the command printed %q", r.Stdout)
	}
	ks(l, "verify", l.O+"/run.jsonl").Exit(0)
	key := l.H + "/.local/state/ksupervise/audit.key"
	l.Run("cat", key).Exit(0).Prints("PRIVATE KEY")
	if r := l.Run("ksupervise", "cat", key, l.O+"/run.jsonl").Exit(1); r.Stdout != "" {
		t.Errorf("the command read %s", r.Stdout)
	}
	for _, flags := range []string{"--audit run.jsonl", "--audit $O/new.jsonl --read $O", "--audit-key key", "--read $HOME/.local"} {
		l.Sh("ksupervise " + flags + " touch ran").Exit(125).Says("reach")
	}
	before := l.Read(l.O + "/run.jsonl")
	l.Sh("ksupervise --audit $O/run.jsonl touch ran").Exit(125).Says("already exists")
	if l.Exists("ran") || l.Read(l.O+"/run.jsonl") != before {
		t.Error("the command ran, or the log was replaced")
	}
	if l.Sh("sh spoil.sh").Prints("run.start"); l.Exists(l.O + "/run.jsonl") {
		t.Error("the log cannot be removed even unsupervised")
	}
}

func TestSyslogHeadExposesACutLog(t *testing.T) {
	l := harness.NewLab(t)
	daemon, err := net.ListenPacket("unixgram", l.O+"/log")
	harness.Must(t, err)
	defer daemon.Close()
	l.Own(l.O)
	l.Write(l.O+"/secret", "s")
	l.Sh("ksupervise --audit $O/run.jsonl --audit-syslog $O/log cat $O/secret").Exit(1)

	type message struct{ Run, Event, Path, Head string }
	var got []message
	harness.Must(t, daemon.SetDeadline(time.Now().Add(time.Minute)))
	for buffer := make([]byte, 8192); len(got) == 0 || got[len(got)-1].Event != "run.end"; {
		n, _, err := daemon.ReadFrom(buffer)
		harness.Must(t, err)
		_, text, _ := strings.Cut(string(buffer[:n]), "]: ")
		got = append(got, decode[message](t, text)...)
	}
	if run := string(show(l, l.O+"/run.jsonl")[0].Run); got[0].Run != run || got[0].Event != "run.start" || !strings.Contains(fmt.Sprint(got), "file "+l.O+"/secret") {
		t.Errorf("syslog got %+v of run %s", got, run)
	}
	head := got[len(got)-1].Head
	ks(l, "verify", "--head", head, l.O+"/run.jsonl").Exit(0)
	l.Sh("head -n 2 $O/run.jsonl > $O/cut.jsonl").Exit(0)
	ks(l, "verify", l.O+"/cut.jsonl").Exit(3)
	ks(l, "verify", "--head", head, l.O+"/cut.jsonl").Exit(1).Prints("cut or rewritten")
	l.Sh("ksupervise --audit-syslog $O/nobody true").Exit(125).Says("syslog")
}

func TestWhoAndWhatAreRecorded(t *testing.T) {
	l := harness.NewLab(t)
	l.Env = append(l.Env, "SLURM_JOB_ID=4711")
	l.Write("in", "abc")
	l.Run("ksupervise", "sh", "-c", "cat in in in; cat in > out; /bin/true --token $0", "x").Exit(0).NoAlarm()
	l.Run("ksupervise", "env", "API_TOKEN=hunter2", "true", "--password", "hunter2").Exit(0)
	l.Sh("grep -r hunter2 $HOME/.local/state").Exit(1)

	first := decode[struct{ Run, File string }](t, ks(l, "list", "--json").Exit(0).Stdout)[0]
	start := show(l, first.Run[:8], "--event", "run.start")[0]
	uid := strings.TrimSpace(l.Run("id", "-u").Stdout)
	name := l.Sh(`name=$(grep -m1 '^[^:]*:[^:]*:` + uid + `:' /etc/passwd) || name=$USER; printf %s "${name%%:*}"`).Exit(0).Stdout
	if start.Job != "4711" || string(start.User) != name || start.UID == nil || strconv.Itoa(*start.UID) != uid ||
		string(start.Policy.Workspace) != l.W || !start.Layers.Ptrace {
		t.Errorf("%+v", start)
	}
	if reads := show(l, first.File, "--event", "file", "--path", "in"); len(reads) != 2 || reads[0].Count()+reads[1].Count() != 4 {
		t.Errorf("reads: %+v", reads)
	}
	hashOf := func(path string) audit.Text { return audit.Text(l.Run("sha256sum", path).Exit(0).Stdout[:64]) }
	if cats := show(l, first.File, "--event", "program", "--program", "cat"); len(cats) != 1 || cats[0].SHA256 != hashOf("/bin/cat") {
		t.Errorf("programs: %+v", cats)
	}
	if outputs := show(l, first.File, "--event", "output"); len(outputs) != 1 || outputs[0].SHA256 != hashOf("out") {
		t.Errorf("outputs: %+v", outputs)
	}
}

func TestToolCallsOwnTheirFiles(t *testing.T) {
	l := harness.NewLab(t)
	l.Write("part.geo", "Box")
	l.Write(l.O+"/secret", "s")
	l.Write("server.sh", `read -r _; cat part.geo > part.msh; echo '{"jsonrpc":"2.0","id":1,"result":{"content":[]}}'
		read -r _; cat part.geo $O/secret >&2; echo '{"jsonrpc":"2.0","id":2,"result":{"content":[],"isError":true}}'`)
	l.Sh(`mkfifo $O/answers; { for id in 1 2; do
			echo '{"jsonrpc":"2.0","id":'$id',"method":"tools/call","params":{"name":"mesh"}}'; read -r _
		done; } < $O/answers | ksupervise mcp -- sh server.sh > $O/answers`).Exit(0)
	ks(l, "summary").Exit(0).Prints("INTACT", "call 1 mesh: ok", "call 2 mesh: refused", "part.geo, by cat, in call 1, 2", "secret, by cat, in call 2")
	if out := ks(l, "show", "--call", "1").Exit(0).Prints("part.msh").Stdout; strings.Contains(out, "secret") {
		t.Error(out)
	}
	ks(l, "report", "-o", "-").Exit(0).Prints("Tool calls", "in call 1, 2")
}

func TestChangeThroughAHardLinkIsShown(t *testing.T) {
	l := unguardedLab(t)
	l.Sh(`mkdir -p .git/hooks && : > .git/hooks/pre-commit &&
		ksupervise sh -c 'ln .git/hooks/pre-commit x; echo changed >> x; rm x'`).Exit(0)
	hash := l.Run("sha256sum", ".git/hooks/pre-commit").Exit(0).Stdout[:12]
	ks(l, "summary").Exit(0).Prints("modified .git/hooks/pre-commit", hash, "by ln, dash", "git runs hooks")
}

func TestDirectoryMovedUpFromPastPathMaxIsShown(t *testing.T) {
	l := unguardedLab(t)
	l.Write("bystander", "b")
	l.Run("ksupervise", "/usr/bin/python3", "-c", `import os
top = os.getcwd()
for _ in range(22):
    os.mkdir("d" * 200)
    os.chdir("d" * 200)
os.mkdir(".vscode")
open(".vscode/tasks.json", "w").close()
open("stays", "w").close()
os.system("mv .vscode " + top)`).Exit(0)
	states := map[string]audit.Text{}
	for _, r := range show(l, "--event", "output") {
		states[filepath.Base(string(r.Path))] = r.State
	}
	if states["stays"] != audit.StateUnknown || states["bystander"] != "" {
		t.Errorf("%v", states)
	}
	ks(l, "summary").Exit(0).Prints("created .vscode/tasks.json", "editors run tasks")
}
