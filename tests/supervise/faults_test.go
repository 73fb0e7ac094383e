package supervise

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"ksupervise/tests/harness"
)

// same demands the same output confined and unconfined, each in a new lab, and returns it.
func same(t *testing.T, ks []string, argv ...string) harness.Result {
	t.Helper()
	want := newLab(t).Run(argv...).Exit(0)
	got := newLab(t).Run(join(ks, argv...)...).Exit(0).NoAlarm()
	wanted := strings.Split(want.Stdout, "\n")
	for i, line := range strings.Split(got.Stdout, "\n") {
		if i >= len(wanted) || line != wanted[i] {
			t.Fatalf("line %d, confined:\n%s\nunconfined:\n%s", i+1, line, wanted[min(i, len(wanted)-1)])
		}
	}
	if len(got.Stdout) != len(want.Stdout) {
		t.Fatal("the confined output is shorter")
	}
	return got
}

func TestFaultsGetTheKernelsErrno(t *testing.T) {
	atEachABI(t, func(t *testing.T, ks []string) {
		same(t, ks, python(`
m = mmap.mmap(-1, 2 * mmap.PAGESIZE); end = ctypes.addressof(ctypes.c_char.from_buffer(m)) + mmap.PAGESIZE
m.write(b"x" * mmap.PAGESIZE); call(nr(11, 215), end, mmap.PAGESIZE)
open("f", "w"); os.symlink("loop", "loop")
calls = [lambda p: call(nr(257, 56), -100, p, 0), lambda p: call(nr(268, 53), -100, p, 0o600), lambda p: call(nr(258, 34), -100, p, 0o700),
    lambda p: call(nr(262, 79), -100, p, ctypes.create_string_buffer(256), 0), lambda p: call(nr(316, 276), -100, b"f", -100, p, 1), lambda p: call(nr(59, 221), p, 0, 0)]
for name, path in ("null", 0), ("wild", 8), ("straddles", end - 3), ("long", b"a/" * 2048), ("long name", b"n" * 256), ("loop", b"loop/x"), ("empty", b""), ("file", b"f/x"):
    print(name, *[outcome(f, path) for f in calls])
m[mmap.PAGESIZE - 2:mmap.PAGESIZE] = b"f\0"
print("at the edge", outcome(calls[0], end - 2), outcome(call, nr(257, 56), 77, b"f", 0), outcome(os.fchmod, 77, 0))
s = socket.socket()
print("connect", *[outcome(call, nr(42, 203), *a) for a in ((s.fileno(), 8, 16), (s.fileno(), bytes(200), 200), (77, bytes(16), 16), (1, bytes(16), 16))])
os.symlink(W, "out"); print("a link's descriptor", outcome(call, nr(257, 56), os.open("out", os.O_PATH | os.O_NOFOLLOW), b"secret", 0))
os.mkdir("gone"); os.chdir("gone"); os.rmdir("../gone")
print("deleted", outcome(open, "x", "w"), outcome(os.stat, "."), outcome(open, "../f"), outcome(os.chmod, ".", 0o700), outcome(os.listdir))
os.chdir(W)
for _ in range(30): os.mkdir("d" * 200); os.chdir("d" * 200)
print("deep", outcome(open, "x", "w"), outcome(os.chmod, "x", 0o600), outcome(os.rename, "x", "../x"), flush=True); os._exit(0)`)...).
			Prints("straddles EFAULT", "long ENAMETOOLONG", "loop ELOOP", "at the edge ok", "deleted ENOENT", "deep ok ok ok")
	})
}

func TestRandomFileOperationsEndTheSame(t *testing.T) {
	seed := 0
	atEachABI(t, func(t *testing.T, ks []string) {
		for range 4 {
			seed++
			same(t, join(ks, "--protect-autorun=false"), "tracee", "random", strconv.Itoa(seed)).Prints("<nil>", "file exists")
		}
	})
	// The guard refuses some of them, such as moving a directory that cannot be listed.
	for seed := range 3 {
		if r := newLab(t).Run("ksupervise", "tracee", "random", strconv.Itoa(seed)).Exit(0); strings.Contains(r.Stderr, "could not examine") {
			t.Error(r.Stderr)
		}
	}
}

func TestTraceesKilledInMidCall(t *testing.T) {
	newLab(t).Run(join([]string{"ksupervise"}, python(`
open("f", "w"); server = socket.create_server(("127.0.0.1", 0), backlog=4096)
for i in range(150):
    if (child := os.fork()) == 0:
        while True: os.chmod("f", 0o600); open("f"); socket.create_connection(server.getsockname())
    time.sleep(i % 10 / 3000); os.kill(child, 9)
    assert os.waitpid(child, 0)[1] == 9
print("carried on")`)...)...).Exit(0).NoAlarm().Prints("carried on")
}

func TestAFileThatIsReplacedMeanwhileKeepsItsNameInTheLog(t *testing.T) {
	l := newLab(t)
	l.Run(join([]string{"ksupervise"}, python(`
os.mkdir("d"); open("x", "w")
if (child := os.fork()) == 0:
    while True: open("new", "w"); os.rename("new", "x")
for _ in range(5000): open("d/../x", "a")
os.kill(child, 9)`)...)...).Exit(0).NoAlarm()
	if log := fmt.Sprint(records(l)); strings.Contains(log, "(deleted)") {
		t.Error("the log names a file that never was")
	}
}

func TestAnInternalErrorRefusesTheCall(t *testing.T) {
	l := newLab(t)
	cmd := l.Command("ksupervise", "sh", "-c", `echo $PPID >supervisor; read go; echo x >made`)
	goOn, _ := cmd.StdinPipe()
	go func() { // the supervisor runs out of descriptors
		defer goOn.Close()
		l.Run("prlimit", "--nofile=3", "--pid", strconv.Itoa(awaitPID(l, "supervisor")))
	}()
	if l.Finish(cmd).Says(syscallDenied, "could not examine"); l.Exists("made") {
		t.Error("the call went ahead")
	}
}

func TestManyAtOnce(t *testing.T) {
	l := newLab(t)
	l.Run("ksupervise", "tracee", "threads", "200").Exit(0).NoAlarm().Prints("200 threads")
	l.Run(join([]string{"ksupervise"}, python(`
gate, opener = os.pipe()
for i in range(500):
    if os.fork() == 0: os.close(opener); os.read(gate, 1); open("p%d" % i, "w"); os._exit(0)
os.close(opener)
print(sum(os.wait()[1] == 0 for _ in range(500)), sum(n[0] == "p" for n in os.listdir()))`)...)...).Exit(0).NoAlarm().Prints("500 500")
}

func TestManyInARowLeaveTheSupervisorNoLarger(t *testing.T) {
	l := newLab(t)
	cmd := l.Command("ksupervise", "sh", "-ec", `tracee processes 4000; echo $PPID >warm; read go; tracee processes 16000; echo $PPID >done; read go`)
	goOn, _ := cmd.StdinPipe()
	harness.Must(t, cmd.Start())
	measure := func(mark string) (kilobytes, descriptors int) {
		for !l.Exists(mark) && alive(cmd.Process.Pid) {
			time.Sleep(50 * time.Millisecond)
		}
		for _, pid := range []int{cmd.Process.Pid, awaitPID(l, mark)} { // the keeper and the supervisor
			var own int
			_, rss, _ := strings.Cut(l.Read(fmt.Sprintf("/proc/%d/status", pid)), "RssAnon:")
			_, err := fmt.Sscan(rss, &own)
			harness.Must(t, err)
			open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
			harness.Must(t, err)
			kilobytes, descriptors = kilobytes+own, descriptors+len(open)
		}
		fmt.Fprintln(goOn)
		return kilobytes, descriptors
	}
	memory, descriptors := measure("warm")
	laterMemory, laterDescriptors := measure("done")
	harness.Must(t, cmd.Wait())
	if laterMemory > memory+5000 || laterDescriptors > descriptors+2 {
		t.Errorf("from %d kB and %d descriptors to %d and %d", memory, descriptors, laterMemory, laterDescriptors)
	}
}

func TestHardCasesOfPtrace(t *testing.T) {
	ks := []string{"ksupervise"}
	newLab(t).Run("ksupervise", "tracee", "exec-from-thread", "0").Exit(1).Prints("replaced").Says(pathDenied + " cat")
	for name, code := range map[string]string{
		"stop and continue": `
child = subprocess.Popen(["sleep", "60"]); child.send_signal(signal.SIGSTOP)
print(os.waitpid(child.pid, os.WUNTRACED)[1]); child.send_signal(signal.SIGCONT)
print(os.waitpid(child.pid, os.WCONTINUED)[1]); child.terminate(); print(child.wait())`,
		"a trap of its own": `signal.signal(signal.SIGTRAP, lambda *_: print("trap")); os.kill(os.getpid(), signal.SIGTRAP); time.sleep(0.01)`,
		"the leader ends first": `
def rest(): time.sleep(0.1); open("f", "w"); os.chmod("f", 0o600); print("went on", flush=True); os._exit(0)
threading.Thread(target=rest).start(); call(nr(60, 93), 0)`,
		"a zombie": `
child = subprocess.Popen(["true"], start_new_session=True); os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
print(outcome(os.kill, child.pid, 15), outcome(os.killpg, child.pid, 15), child.wait(), outcome(os.kill, child.pid, 15))`,
		"a group that is ending": `
for _ in range(40):
    child = subprocess.Popen(["sh", "-c", "true & true & true &"], start_new_session=True); child.wait()
    assert all(outcome(os.killpg, child.pid, 9) != "EPERM" for _ in range(20))
print("no refusal")`,
		"a program in memory": `f = os.memfd_create("p"); os.write(f, open("/bin/echo", "rb").read()); os.execve(f, ["echo", "ran"], {})`,
		"a file without a name": `
f = os.open(".", os.O_TMPFILE | os.O_RDWR); os.fchmod(f, 0o640); call(nr(265, 37), -100, b"/proc/self/fd/%d" % f, -100, b"named", 0x400)
print(oct(os.stat("named").st_mode))`,
		"a terminal of its own": `master, terminal = os.openpty(); open(os.ttyname(terminal), "w").write("x"); print(os.read(master, 1))`,
		"System V of its own":   `i = call(nr(29, 194), os.getpid(), 64, 0o1600); print(call(nr(29, 194), os.getpid(), 0, 0) == i, call(nr(30, 196), i, 0, 0) > 0, call(nr(31, 195), i, 0, 0))`,
		"System V keys shared at once": `
keys = range(os.getpid() << 8, (os.getpid() << 8) + 100)
for _ in range(4):
    if os.fork() == 0: os._exit(any(outcome(call, nr(29, 194), key, 64, 0o1600) != "ok" for key in keys))
print([os.wait()[1] for _ in range(4)], {call(nr(31, 195), call(nr(29, 194), key, 0, 0), 0, 0) for key in keys})`,
		"a user namespace": `subprocess.check_call(["unshare", "-Urpf", "sh", "-ec", "touch f; chown 0:0 f; sleep 9 & kill $!; stat -c %u f"])`,
		"descriptor limit": `print(subprocess.check_output("ulimit -n", shell=True))`,
	} {
		t.Run(name, func(t *testing.T) {
			if same(t, ks, python(code)...).Stdout == "" {
				t.Error("it printed nothing")
			}
		})
	}
	l := newLab(t)
	l.Sh(`nohup ksupervise sh -c 'kill -HUP $$; echo survived'`).Prints("survived")
	l.Sh(`cp /bin/true hidden; chmod 111 hidden; ./hidden && ksupervise ./hidden`).Exit(126).Says("can be run but not read")
	l.Sh(`ksupervise sh -c 'exec >&-; until [ -e eof ]; do sleep 0.01; done' | { cat; touch eof; }`).Exit(0)
	l.Sh(`ksupervise yes | head -1`).NoAlarm().Prints("y")
	l.Sh(`ksupervise sh -c 'cat /dev/stdin >/dev/stdout' <$O/secret >$O/copy; cat $O/copy`).NoAlarm().Prints("secret")
	l.Sh(`ksupervise sh -c 'echo x >/dev/stdin' <$O/secret`).Exit(2).Says(pathDenied)
}
