package evidence

import (
	"bufio"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"ksupervise/tests/harness"
)

const project = `mkdir -p parts/old docs && echo bracket >parts/bracket.kcad.ts && echo plate >parts/old/plate && seq 200000 >parts/scan.stl &&
	printf 'one\ntwo\n' >notes && echo draft >draft && echo run >run.sh && chmod 750 run.sh && ln notes docs/notes && ln -s ../notes docs/link && chmod 555 parts/old`

func TestDamageIsTakenBack(t *testing.T) {
	l := newLab(t)
	l.Sh(project + " && git init -q . && git add . && git -c user.name=t -c user.email=t@localhost commit -qm x").Exit(0)
	before := tree(l)
	for _, damage := range []string{
		`chmod -R u+w . && rm -rf parts docs .git`,
		`mv draft run.sh && mv parts pieces && mkdir parts && echo x >pieces/scan.stl && ln -s /usr draft`,
		`echo three >>notes; sed -i s/run/walk/ run.sh; truncate -s 9 parts/scan.stl; touch -d 2001-01-01 draft; chmod 0 run.sh docs; chmod 700 docs`,
		`git -c user.name=t -c user.email=t@localhost commit -q --amend -m y && git rm -qr docs && git -c gc.autoDetach=false gc -q --prune=now`,
		`mv parts/scan.stl $TMPDIR && echo gone >$TMPDIR/scan.stl && ln draft $TMPDIR/d && echo gone >$TMPDIR/d`,
		`python3 -c 'import mmap, os; f = open("draft", "r+b"); mmap.mmap(f.fileno(), 0)[:2] = b"xx"; os.fchmod(f.fileno(), 0o600)'`,
	} {
		l.Run("ksupervise", "--keep", "sh", "-ec", damage).Exit(0).NoAlarm()
		damaged := tree(l)
		if damaged == before {
			t.Fatalf("%s changed nothing", damage)
		}
		l.Sh("ksupervise audit restore --dry-run").Exit(0).Prints("Would restore")
		wantTree(l, damaged)
		l.Sh("ksupervise audit restore").Exit(0).Prints("Restored")
		wantTree(l, before)
		if strings.HasPrefix(damage, "mv draft") {
			l.Sh("ksupervise audit summary && ksupervise audit restore").Exit(0).Prints("audit restore")
			wantTree(l, damaged)
			l.Sh("ksupervise audit restore").Exit(0)
		}
	}
	l.Sh("git fsck && ksupervise audit verify --complete").Exit(0)
}

func TestDiffAppliesAsAPatch(t *testing.T) {
	l := newLab(t)
	l.Sh(`printf 'one\r\ntwo' >notes; echo x >gone; echo y >old; cp -a . $O`).Exit(0)
	l.Sh(`ksupervise --keep sh -c 'echo >>notes; rm gone; mv old "new name"; echo z >made; chmod +x made'`).Exit(0)
	l.Sh(`ksupervise audit diff >$HOME/patch && cd $O && git apply $HOME/patch && diff -r -x .kernelcad-sandbox $W $O && test -x made`).Exit(0)
	l.Sh("ksupervise audit diff --json").Exit(0).Prints(`"path":"`+l.Path("gone"), `"diff":"diff --git a/gone`)
}

func TestRestoreAnswersNo(t *testing.T) {
	l := newLab(t)
	l.Sh("echo old >a; echo old >b; mkdir d; echo old >d/data.jsonl; ksupervise touch c").Exit(0)
	for _, command := range []string{"restore", "diff"} {
		l.Sh("ksupervise audit " + command).Exit(1).Says("without --keep")
	}
	l.Sh(`ksupervise --keep sh -c 'echo run | tee a b d/data.jsonl' && echo mine >a`).Exit(0)
	l.Env = append(l.Env, "LOG="+logs(l)[1], "STORE="+strings.TrimSuffix(logs(l)[1], "jsonl")+"kept")
	edited := tree(l)
	l.Sh("ksupervise audit restore").Exit(1).Prints("conflict a: it has changed since", "--force")
	l.Sh("ksupervise audit restore --json").Exit(1).Prints(`"done":false`, `"conflicts":[`)
	l.Sh("ksupervise audit restore absent").Exit(1).Prints("no change to it")
	l.Sh("ksupervise audit restore --call 3").Exit(125).Says("no tool call 3")
	l.Sh("ksupervise audit restore $LOGS").Exit(125).Says("one run")
	l.Sh(`sed 's/"mode":33188/"mode":33279/' $LOG >$O/x.jsonl && ksupervise audit restore $O/x.jsonl --force`).Exit(1).Says("altered")
	l.Sh(`cp $STORE/pack $O && sed -i s/old/odd/ $STORE/pack && ksupervise audit restore --force`).Exit(1).Prints(".kept is damaged")
	wantTree(l, edited)

	l.Sh("cp $O/pack $STORE && ksupervise audit restore d && cat d/data.jsonl b").Exit(0).Prints("\nold\nrun\n")
	l.Sh("ksupervise audit restore $LOG --force && cat a b").Exit(0).Prints("\nold\nold\n")
	l.Sh("ksupervise audit restore && cat a").Exit(0).Prints("\nmine\n")

	l.Sh("ksupervise audit prune").Exit(125).Says("--older-than")
	l.Sh("touch -d '3 days ago' $LOG && ksupervise audit prune --older-than 2d --dry-run && test -d $STORE").Exit(0).Prints("1 run")
	l.Sh("ksupervise audit prune --older-than 2d && ! test -e $STORE && ls -d $LOGS/*.kept | wc -l").Exit(0).Prints("1 run", "\n3\n")
	l.Sh("ksupervise audit restore $LOG --force").Exit(1).Says("pruned")
	l.Sh("ksupervise audit verify --complete").Exit(0)
}

func TestChangeThatCannotBeKeptIsRefused(t *testing.T) {
	l := newLab(t)
	l.Sh("echo old >a; mkfifo $O/go").Exit(0)
	const job = `ksupervise $KEEP sh -c 'read x; rm a' <$O/go & exec 3>$O/go
		until [ -s $LOGS/*.jsonl ]; do sleep 0.02; done; chmod 500 $LOGS; echo >&3; wait $!; s=$?; chmod 700 $LOGS; rm $LOGS/*; exit $s`
	if l.Sh("KEEP=--keep; "+job).Exit(1).Says("cli.sandbox-path-denied", "cannot write its store"); !l.Exists("a") {
		t.Error("the file is gone")
	}
	l.Sh(job).Exit(0)
}

func TestKilledRunIsTakenBack(t *testing.T) {
	l := newLab(t)
	l.Sh(project).Exit(0)
	before := tree(l)
	cmd := background(l, "ksupervise", "--keep", "sh", "-c", `rm parts/scan.stl draft; exec 3>>notes; while echo more >>run.sh; do echo more >&3; touch started; sleep 0.01; done`)
	harness.Eventually(t, "the damage begins", func() bool { return l.Exists("started") })
	l.Sh("ksupervise audit restore").Exit(1).Says("still going")
	l.Sh("ksupervise audit prune --older-than 0s").Exit(0).Prints("0 runs")
	harness.Must(t, cmd.Process.Kill())
	_ = cmd.Wait()
	l.Sh("ksupervise audit verify").Exit(3)
	// Whether the last write lies within the margin after the last heartbeat depends on the machine, and is tested in package keep.
	if r := l.Sh("ksupervise audit restore"); r.Code != 0 {
		r.Exit(1).Prints("since the run was killed")
		l.Sh("ksupervise audit restore --force").Exit(0)
	}
	wantTree(l, before)
}

func TestKilledRestoreIsFinished(t *testing.T) {
	l := newLab(t)
	l.Sh(project).Exit(0)
	before := tree(l)
	l.Sh(`ksupervise --keep sh -c 'mv parts pieces; rm -r docs; echo x >parts; mkdir -p docs/notes; echo x >notes'`).Exit(0)
	l.Env = append(l.Env, "LOG="+logs(l)[0])
	// strace kills each try at its nth such call. It counts for each thread, so some tries get further.
	for _, at := range []string{"linkat:when=1", "unlinkat:when=12", "/renameat:when=3", "fchownat:when=2"} {
		l.Sh("strace -f -o /dev/null -e inject=" + strings.Replace(at, ":", ":signal=KILL:", 1) + " ksupervise audit restore $LOG")
		if at == "linkat:when=1" {
			l.Sh("ksupervise audit restore").Exit(1).Says("interrupted", logs(l)[0])
		}
	}
	l.Sh("ksupervise audit restore $LOG").Exit(0)
	wantTree(l, before)
}

const server = `import json, os, sys
journal = open("journal", "a", buffering=1)
for line in sys.stdin:
    request = json.loads(line)
    exec(request["params"]["arguments"]["code"])
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": {"content": []}}), flush=True)
`

func TestToolCallsAreTakenBackOneByOne(t *testing.T) {
	l := newLab(t)
	l.Write("journal", "start\n")
	l.Write("part", "v0")
	before := tree(l)
	cmd := l.Command("ksupervise", "mcp", "--keep", "--", "python3", "-c", server)
	stdin, err := cmd.StdinPipe()
	harness.Must(t, err)
	stdout, err := cmd.StdoutPipe()
	harness.Must(t, err)
	cmd.Stderr = os.Stderr
	harness.Must(t, cmd.Start())
	t.Cleanup(func() { _, _ = stdin.Close(), cmd.Wait() })
	answers, id := bufio.NewReader(stdout), 0
	call := func(code string) {
		id++
		harness.Must(t, json.NewEncoder(stdin).Encode(harness.Args{
			"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": harness.Args{"name": "run", "arguments": harness.Args{"code": code}},
		}))
		if line, err := answers.ReadString('\n'); !strings.Contains(line, `"result"`) {
			t.Fatal(line, err)
		}
	}
	call(`print("one", file=journal); open("part", "w").write("v1")`)
	call(`print("two", file=journal); os.remove("part")`)
	l.Env = append(l.Env, "LOG="+logs(l)[0])
	l.Sh("ksupervise audit diff --call 2").Exit(0).Prints(" one\n+two\n", "-v1")
	l.Sh("ksupervise audit restore $LOG --call 1").Exit(1).Prints("conflict journal")
	l.Sh("ksupervise audit restore $LOG --call 2").Exit(0)
	call(`print("three", file=journal)`) // the server's descriptor still leads to the file
	if got := l.Read("journal") + l.Read("part"); got != "start\none\nthree\nv1" {
		t.Errorf("%q", got)
	}
	harness.Must(t, stdin.Close())
	harness.Must(t, cmd.Wait())
	l.Sh("ksupervise audit restore $LOG").Exit(1).Prints("conflict part")
	l.Sh("ksupervise audit restore $LOG --force").Exit(0)
	wantTree(l, before)
}

func TestOtherWritableRoots(t *testing.T) {
	l := newLab(t)
	l.Sh(`mkdir $O/dir; echo old | tee $O/dir/a $O/single moved
		ksupervise --keep --write $O/dir --write $O/single sh -c 'echo new | tee $O/dir/a $O/single; mv moved $O/dir'`).Exit(0).NoAlarm()
	l.Sh("ksupervise audit restore >/dev/null && cat $O/dir/* $O/single moved; ls -A $O").Exit(0).Prints("old\nold\nold\ndir\nsingle\n")
}

func TestNothingIsKeptUnasked(t *testing.T) {
	l := newLab(t)
	l.Sh(`echo secret >a; ksupervise rm a; ksupervise --keep sh -c 'echo secret >$TMPDIR/a; rm $TMPDIR/a'`).Exit(0)
	if stores, _ := filepath.Glob(logDir(l) + "/*.kept"); len(stores) > 0 {
		t.Error(stores)
	}
}

// vandal makes seeded random changes. Many of them fail, which is part of the test.
const vandal = `import os, random, shutil, sys
random.seed(sys.argv[1])
def name(): return "/".join(random.choices("abc", k=random.choice([1, 1, 2, 2, 3])))
def text(): return str(random.random()) * random.choice([1, 1, 1, 20000])
def unnamed():
    fd = os.open(".", os.O_TMPFILE | os.O_WRONLY)
    os.link(f"/proc/self/fd/{fd}", name(), src_dir_fd=fd, follow_symlinks=True)
    os.write(fd, text().encode())
def removed():
    path = name()
    with open(path, "a") as f: os.remove(path); os.fchmod(f.fileno(), 0o640); f.write(text())
changes = [
    lambda: open(name(), random.choice("wa")).write(text()), lambda: os.makedirs(name()), lambda: os.remove(name()), unnamed, removed,
    lambda: os.rename(name(), name()), lambda: os.link(name(), name()), lambda: os.symlink(name(), name()), lambda: os.truncate(name(), 3),
    lambda: os.chmod(name(), random.choice([0o700, 0o555, 0o755])), lambda: os.utime(name(), (1, 2)), lambda: shutil.rmtree(name()),
]
for _ in range(120):
    try: random.choice(changes)()
    except OSError: pass
`

// Package keep has many more such cases, with a stand-in for the supervisor.
func TestRandomChangesAreTakenBack(t *testing.T) {
	l := newLab(t)
	for _, seed := range strings.Fields("1 2 3") {
		l.Run("python3", "-c", vandal, "start"+seed).Exit(0)
		l.Sh("chmod -R u+w .").Exit(0)
		before := tree(l)
		if l.Run("ksupervise", "--keep", "python3", "-c", vandal, seed).Exit(0).NoAlarm(); tree(l) == before {
			t.Fatal("nothing changed")
		}
		l.Sh("ksupervise audit restore").Exit(0)
		wantTree(l, before)
	}
}
