package supervisor

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"ksupervise/decide"
	"ksupervise/diag"
	"ksupervise/supervisor/internal/tree"
	"ksupervise/syscalls"
	"ksupervise/tests/harness"
)

// These tests run the stages without a tracee: the test's own process stands in for one.

func TestMain(m *testing.M) { harness.Unprivileged(m) }

// fakeMemory holds what the arguments of a call point to, each at an address of its own.
type fakeMemory map[uint64][]byte

func (m fakeMemory) Read(address uint64, into []byte) error {
	if copy(into, m[address]) < len(into) {
		return unix.EFAULT
	}
	return nil
}

func (m fakeMemory) ReadString(address uint64) (string, error) {
	if m[address] == nil {
		return "", unix.EFAULT
	}
	return string(m[address]), nil
}

// A bench is a pipeline over a workspace, with a file f, a protected file kept and a directory d, and a file outside it.
type bench struct {
	*pipeline
	t                  testing.TB
	workspace, outside string
	log                []diag.Event
	logError, killed   error
}

func newBench(t testing.TB) *bench {
	top, err := filepath.EvalSymlinks(t.TempDir())
	harness.Must(t, err)
	b := &bench{t: t, workspace: top + "/w", outside: top + "/outside"}
	harness.Must(t, os.MkdirAll(b.workspace+"/d", 0o755))
	t.Chdir(b.workspace)
	for _, name := range []string{"f", "kept", b.outside} {
		harness.Must(t, os.WriteFile(name, []byte("text"), 0o644))
	}
	policy, err := decide.New(decide.Settings{Workspace: b.workspace, Protect: []string{"kept"}}, "", "")
	harness.Must(t, err)
	s, err := newSetup(policy)
	harness.Must(t, err)
	null, err := os.Open(os.DevNull)
	harness.Must(t, err)
	b.pipeline, err = newPipeline(s, &Command{
		Streams: [3]*os.File{null, null, null},
		Record: func(e diag.Event) error {
			b.log = append(b.log, e)
			return b.logError
		},
	}, func(cause error) { b.killed = cause })
	harness.Must(t, err)
	t.Cleanup(func() { b.close(); s.close(); null.Close() })
	return b
}

// newCall makes a call of the test's own process. A string or a byte slice among the arguments is put into memory.
func newCall(number uint64, args ...any) (call, fakeMemory) {
	thread := &tree.Thread{Process: &tree.Process{PID: os.Getpid()}, TID: os.Getpid()}
	c, m := call{Call: syscalls.Lookup(number), thread: thread, mayWait: true, waiting: func() bool { return true }}, fakeMemory{}
	for i, arg := range args {
		switch c.args[i] = uint64(0x1000 * (i + 1)); arg := arg.(type) {
		case int:
			c.args[i] = uint64(arg)
		case string:
			m[c.args[i]] = []byte(arg)
		case []byte:
			m[c.args[i]] = arg
		}
	}
	c.notified = syscalls.Routing{NotifyChanges: true}.Notifies(c.Call, &c.args)
	return c, m
}

func (b *bench) resolved(number uint64, args ...any) *resolved {
	b.t.Helper()
	q, err := decode(newCall(number, args...))
	harness.Must(b.t, err)
	r, err := b.resolver.resolve(q)
	harness.Must(b.t, err)
	b.t.Cleanup(r.release)
	return r
}

const cwd = unix.AT_FDCWD

func TestDecodeCopiesTheOperands(t *testing.T) {
	times := binary.NativeEndian.AppendUint64(make([]byte, 24), 7)
	for want, c := range map[string][]any{
		`0x241 {4 -100 "f"} {0 0 ""} 0644`:      {unix.SYS_OPENAT, cwd, "f", unix.O_WRONLY | unix.O_CREAT | unix.O_TRUNC, 0o644},
		`0xc1 {3 5 "f"} {0 0 ""} 0600`:          {unix.SYS_OPENAT, 5, "f", unix.O_WRONLY | unix.O_CREAT | unix.O_EXCL, 0o600},
		`0x200000 {1 5 "f"} {0 0 ""} 00`:        {unix.SYS_OPENAT, 1<<32 | 5, "f", unix.O_PATH | unix.O_CREAT | unix.O_RDWR},
		`0x1000 {0 0 ""} {0 0 ""} 00`:           {unix.SYS_STATX, 5, "", unix.AT_EMPTY_PATH},
		`0x2 {3 5 "a"} {3 6 "b"} 00`:            {unix.SYS_RENAMEAT2, 5, "a", 6, "b", unix.RENAME_EXCHANGE},
		`0x0 {2 5 "a"} {3 6 "b"} 00`:            {unix.SYS_LINKAT, 5, "a", 6, "b", 0},
		`0x0 {3 5 "l"} {0 0 ""} 0120000 a`:      {unix.SYS_SYMLINKAT, "a", 5, "l"},
		`0x0 {5 5 ""} {0 0 ""} 00[{0 0} {0 7}]`: {unix.SYS_UTIMENSAT, 5, 0, times, 0},
		`0x0 {3 -100 "s"} {0 0 ""} 0140000`:     {unix.SYS_BIND, 5, "\x01\x00s\x00junk", 8},
	} {
		r, err := decode(newCall(uint64(c[0].(int)), c[1:]...))
		show := func(o operand) string { return fmt.Sprintf("{%d %d %q}", o.lookUp, o.dir, o.given) }
		got := strings.TrimSpace(fmt.Sprintf("%#x %s %s 0%o %s", r.flags, show(r.operand), show(r.otherOperand), r.mode, r.text))
		if r.times != nil {
			got += fmt.Sprint(r.times)
		}
		if err != nil || got != want {
			t.Errorf("%s: got %s, %v; want %s", r.Name, got, err, want)
		}
	}
}

func TestDecodeGivesTheKernelsErrno(t *testing.T) {
	for _, c := range []struct {
		want unix.Errno
		call []any
	}{
		{unix.EFAULT, []any{unix.SYS_OPENAT, cwd, 8}},
		{unix.ENOENT, []any{unix.SYS_OPENAT, cwd, ""}},
		{unix.EINVAL, []any{unix.SYS_RENAMEAT2, cwd, "a", cwd, "b", unix.RENAME_WHITEOUT}},
		{unix.EINVAL, []any{unix.SYS_TRUNCATE, "f", -1}},
		{unix.E2BIG, []any{unix.SYS_SETXATTR, "f", "user.a", "v", 1 << 20}},
		{unix.EINVAL, []any{unix.SYS_CONNECT, 5, "\x01\x00", 200}},
		{unix.EBADMSG, []any{unix.SYS_PRCTL, syscalls.PrivatePrctl, "{", 1}},
	} {
		if r, err := decode(newCall(uint64(c.call[0].(int)), c.call[1:]...)); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", r.Name, err, c.want)
		}
	}
}

func TestResolveLocksTheRootOfAChangeOnly(t *testing.T) {
	b := newBench(t)
	harness.Must(t, os.Symlink("d/new", "link"))
	first := b.resolved(unix.SYS_OPENAT, cwd, "link", unix.O_CREAT|unix.O_WRONLY)
	if f := first.file; f.Path != b.workspace+"/d/new" || f.dir.Path != b.workspace+"/d" || f.name != "new" {
		t.Errorf("got %s, as %q in %s", f.Path, f.name, f.dir.Path)
	}
	withoutWaiting := func(number uint64, args ...any) error {
		q, _ := decode(newCall(number, args...))
		q.mayWait = false
		r, err := b.resolver.resolve(q)
		r.release()
		return err
	}
	if change, read := withoutWaiting(unix.SYS_MKDIRAT, cwd, "x"), withoutWaiting(unix.SYS_OPENAT, cwd, "f"); !errors.Is(change, errWouldWait) || read != nil {
		t.Errorf("during a change, another got %v and a read %v", change, read)
	}
	first.release()
	harness.Must(t, withoutWaiting(unix.SYS_MKDIRAT, cwd, "x"))
}

func TestDecideRules(t *testing.T) {
	b := newBench(t)
	for _, c := range []struct {
		want string
		call []any
	}{
		{"let through; allow read", []any{unix.SYS_OPENAT, cwd, "f"}},
		{"let through", []any{unix.SYS_OPENAT, cwd, "/dev/null", unix.O_WRONLY}},
		{"perform; change create", []any{unix.SYS_OPENAT, cwd, "new", unix.O_CREAT}},
		{"perform; change write; then read", []any{unix.SYS_OPENAT, cwd, "f", unix.O_RDWR}},
		{"EEXIST", []any{unix.SYS_OPENAT, cwd, "f", unix.O_CREAT | unix.O_EXCL}},
		{"ENOENT", []any{unix.SYS_OPENAT, cwd, "absent/new", unix.O_CREAT}},
		{"EACCES; deny read", []any{unix.SYS_OPENAT, cwd, b.outside}},
		{"EACCES; deny write", []any{unix.SYS_OPENAT, cwd, "kept", unix.O_WRONLY}},
		{"ENOENT; probe read", []any{unix.SYS_OPENAT, cwd, b.outside + "-absent"}},
		{"EACCES; deny link", []any{unix.SYS_LINKAT, cwd, b.outside, cwd, "mine"}},
		{"EACCES; deny rename", []any{unix.SYS_RENAMEAT2, cwd, "f", cwd, "d/kept"}},
		{"perform; change rename", []any{unix.SYS_RENAMEAT2, cwd, "f", cwd, "d/g"}},
		{"EPERM", []any{unix.SYS_MKNODAT, cwd, "device", unix.S_IFCHR}},
		{"EPERM; deny kill", []any{unix.SYS_KILL, 1, int(unix.SIGTERM)}},
		{"EPERM; deny ptrace", []any{unix.SYS_PTRACE}},
		{"EAFNOSUPPORT; deny socket", []any{unix.SYS_SOCKET, unix.AF_PACKET, unix.SOCK_RAW}},
		{"ENOSYS", []any{511}},
	} {
		r := b.resolved(uint64(c.call[0].(int)), c.call[1:]...)
		d, err := b.judge.decide(r)
		r.release()
		got := map[action]string{returnErrno: unix.ErrnoName(d.errno), letThrough: "let through", perform: "perform"}[d.action]
		for _, e := range d.events {
			got += fmt.Sprintf("; %s %s", e.Decision, e.Op)
		}
		if d.change != nil {
			got += "; change " + string(d.change.Op)
		}
		for _, e := range d.ifSucceeds {
			got += "; then " + string(e.Op)
		}
		if got != c.want || err != nil {
			t.Errorf("%s %v: got %q, %v; want %q", r.Name, c.call[1:], got, err, c.want)
		}
	}
	if len(b.log) > 0 {
		t.Errorf("deciding recorded %v", b.log)
	}
}

func TestRecordGivesAChangeFirstAndThenItsOutcome(t *testing.T) {
	b := newBench(t)
	r := b.resolved(unix.SYS_UNLINKAT, cwd, "d")
	d, err := b.recorder.recordRuling(r.call, b.judge.rule(r))
	harness.Must(t, err)
	pending := b.recorder.recordOutcome(r, d, later(func() reply { return fail(unix.EISDIR) }))
	if len(b.log) != 1 || b.log[0].Change != 1 || b.log[0].Decision != diag.Allow {
		t.Fatalf("before the act: %+v", b.log)
	}
	if pending.rest(); len(b.log) != 2 || b.log[1].Kind != diag.Outcome || b.log[1].Change != 1 || b.log[1].Errno != unix.EISDIR {
		t.Errorf("after it: %+v", b.log)
	}
}

func TestWhatCannotBeRecordedOrPreparedIsNotDone(t *testing.T) {
	b := newBench(t)
	r := b.resolved(unix.SYS_UNLINKAT, cwd, "f")
	b.recorder.prepare = func(diag.Event, bool) (bool, error) { return false, nil }
	if _, err := b.recorder.recordRuling(r.call, b.judge.rule(r)); !errors.Is(err, errWouldWait) || len(b.log) > 0 {
		t.Errorf("not ready: %v, %v", err, b.log)
	}
	b.recorder.prepare = func(diag.Event, bool) (bool, error) { return false, errors.New("the store is full") }
	if d, err := b.recorder.recordRuling(r.call, b.judge.rule(r)); err != nil || d.action != returnErrno || d.errno == 0 || b.log[0].Reason != "the store is full" {
		t.Errorf("not prepared: %+v, %v", d, err)
	}
	b.recorder.prepare, b.logError = nil, errors.New("the disk is full")
	if _, err := b.recorder.recordRuling(r.call, b.judge.rule(r)); err == nil || !errors.Is(b.killed, b.logError) {
		t.Errorf("not recorded: %v, and the run ended with %v", err, b.killed)
	}
}

func TestActUsesWhatWasJudgedAndNotThePath(t *testing.T) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	b := newBench(t)
	swap := func(name, target string) {
		harness.Must(t, errors.Join(os.Rename(name, name+".judged"), os.Symlink(target, name)))
	}
	r := b.resolved(unix.SYS_OPENAT, cwd, "f", unix.O_WRONLY|unix.O_TRUNC)
	swap("f", b.outside)
	b.actor.act(r, ruling{action: perform}).discard()
	r.release()
	r = b.resolved(unix.SYS_MKDIRAT, cwd, "d/new", 0o755)
	swap("d", filepath.Dir(b.outside))
	made := b.actor.act(r, ruling{action: perform})

	judged, _ := os.ReadFile("f.judged")
	outside, _ := os.ReadFile(b.outside)
	if _, err := os.Stat("d.judged/new"); err != nil || made.result != 0 || len(judged) > 0 || !bytes.Equal(outside, []byte("text")) {
		t.Errorf("mkdir: %d, %v; the judged file holds %q, the one outside %q", made.result, err, judged, outside)
	}
}

func TestAPanicInAStageRefusesTheCall(t *testing.T) {
	b := newBench(t)
	c, _ := newCall(unix.SYS_OPENAT)
	r := b.guarded(c, func() (reply, error) { return later(func() reply { panic("a bug") }), nil }).rest()
	if r.kind != replyResult || r.result != -int64(unix.EPERM) || !strings.Contains(b.log[0].Reason, "a bug") {
		t.Errorf("got %+v, and the log %+v", r, b.log)
	}
}

func TestAnACLCountsAsTheLeastThatItLeavesEachClass(t *testing.T) {
	const owner, namedUser, group, mask, other = 0x01, 0x02, 0x04, 0x10, 0x20
	for want, entries := range map[uint32][][2]byte{
		0o754: {{owner, 7}, {group, 5}, {other, 4}},
		0o705: {{owner, 7}, {group, 0}, {mask, 7}, {other, 5}},
		0o745: {{owner, 7}, {group, 7}, {mask, 4}, {other, 5}},
		0o700: {{owner, 7}, {namedUser, 0}, {group, 5}, {mask, 5}, {other, 5}},
		0o755: {{owner, 7}, {namedUser, 7}, {group, 5}, {mask, 7}, {other, 5}},
	} {
		acl := []byte{2, 0, 0, 0}
		for _, e := range entries {
			acl = append(acl, e[0], 0, e[1], 0, 0, 0, 0, 0)
		}
		if got := modeOfACL(acl); got != want {
			t.Errorf("%v counts as %o, not %o", entries, got, want)
		}
	}
}
