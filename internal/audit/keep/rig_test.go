package keep

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"ksupervise/decide"
	"ksupervise/diag"
	"ksupervise/internal/audit"
	"ksupervise/internal/audit/audittest"
	"ksupervise/internal/audit/recorder"
	"ksupervise/tests/harness"
)

func TestMain(m *testing.M) { harness.Unprivileged(m) }

// A run stands in for the supervisor: it announces each change to a keeper, and makes it.
type run struct {
	*audittest.Log
	t      *testing.T
	w      string
	keeper *Keeper
	open   sync.Map // the files that it holds open, by inode number
}

func workspace(t *testing.T) string {
	w, err := filepath.EvalSymlinks(t.TempDir())
	harness.Must(t, err)
	t.Cleanup(func() {
		_ = filepath.WalkDir(w, func(name string, entry fs.DirEntry, _ error) error {
			if entry != nil && entry.IsDir() {
				_ = os.Chmod(name, 0o700)
			}
			return nil
		})
	})
	return w
}

func newLog(t *testing.T, w string) *audittest.Log {
	return audittest.Start(t, func(o *recorder.Options) { o.Policy = &decide.Policy{Workspace: w, Keep: true} })
}

func start(t *testing.T, w string, limits Limits) *run {
	r := &run{Log: newLog(t, w), t: t, w: w}
	r.keeper = New(r, []string{w}, limits)
	return r
}

func (r *run) OpenForWriting() func(uint64) bool {
	return func(number uint64) bool { _, open := r.open.Load(number); return open }
}

func stateOf(name string) diag.FileState {
	var st unix.Stat_t
	if name == "" || unix.Lstat(name, &st) != nil {
		return diag.FileState{}
	}
	s := snapshotOf(&st)
	return diag.FileState{Device: s.Device, Inode: s.Inode, Mode: s.Mode, Links: s.Links, Size: s.Size}
}

// try returns the keeper's error. As in a real run, the change itself may fail.
func (r *run) try(e diag.Event, change func() error) error {
	e.State, e.ToState = stateOf(e.Path), stateOf(e.To)
	ready, err := r.keeper.Prepare(e, false)
	if !ready && err == nil {
		_, err = r.keeper.Prepare(e, true)
	}
	if err == nil {
		_ = change()
		r.keeper.Outcome(e)
	}
	return err
}

func (r *run) do(op, name, to string, change func() error) {
	r.t.Helper()
	harness.Must(r.t, r.try(diag.Event{Op: diag.Op(op), Path: name, To: to}, change))
}

func (r *run) write(name, content string) {
	r.t.Helper()
	name = filepath.Join(r.w, name)
	r.do("write", name, "", func() error { return os.WriteFile(name, []byte(content), 0o644) })
}

func (r *run) remove(name string) {
	r.t.Helper()
	name = filepath.Join(r.w, name)
	r.do("remove", name, "", func() error { return os.Remove(name) })
}

func (r *run) rename(from, to string) {
	r.t.Helper()
	from, to = filepath.Join(r.w, from), filepath.Join(r.w, to)
	r.do("rename", from, to, func() error { return unix.Rename(from, to) })
}

func (r *run) call(op string, number int) {
	r.t.Helper()
	harness.Must(r.t, r.keeper.RecordCall(audittest.Call(op, "tool", fmt.Sprint(number))))
}

func (r *run) end() *History {
	r.t.Helper()
	harness.Must(r.t, r.keeper.Close())
	return historyOf(r.t, r.Seal(0))
}

// kill leaves the log without the keeper's last records.
func (r *run) kill() *History {
	r.keeper.mu.Lock()
	r.keeper.heartbeat.stop(false)
	r.keeper.mu.Unlock()
	return historyOf(r.t, r.Seal(137))
}

func historyOf(t *testing.T, log *audittest.Log) *History {
	t.Helper()
	t.Cleanup(func() {
		if t.Failed() {
			for _, r := range log.Records(audit.Kept) {
				t.Logf("%d %s %s %+v", r.Seq, r.Op, r.Path, r.Kept)
			}
		}
	})
	h, err := Read(log.Path(), log.Trust)
	harness.Must(t, err)
	return h
}

func plan(t *testing.T, h *History, request Request) *Plan {
	t.Helper()
	p, err := NewPlan(h, request)
	harness.Must(t, err)
	return p
}

// apply carries out a plan, and returns the history of that.
func apply(t *testing.T, p *Plan) *History {
	t.Helper()
	log := newLog(t, p.history.roots[0])
	harness.Must(t, p.Apply(log))
	return historyOf(t, log.Seal(0))
}

// restore demands that nothing stands in the way.
func restore(t *testing.T, h *History, request Request) *History {
	t.Helper()
	p := plan(t, h, request)
	if len(p.Conflicts)+len(p.Impossible) > 0 {
		t.Fatalf("conflicts: %v; impossible: %v", p.Conflicts, p.Impossible)
	}
	return apply(t, p)
}

// listing describes a tree without this package's help: names, modes, content, times of files, and which names are one file.
func listing(t *testing.T, w string) string {
	t.Helper()
	var text strings.Builder
	firstName := map[uint64]string{}
	var visit func(name string)
	visit = func(name string) {
		var st unix.Stat_t
		harness.Must(t, unix.Lstat(name, &st))
		fmt.Fprintf(&text, "%q %o", name[len(w):], st.Mode)
		kind := st.Mode & unix.S_IFMT
		if kind != unix.S_IFLNK && st.Mode&0o400 == 0 || kind == unix.S_IFDIR && st.Mode&0o100 == 0 {
			harness.Must(t, unix.Chmod(name, 0o700))
			defer func() { harness.Must(t, unix.Chmod(name, st.Mode&0o7777)) }()
		}
		var entries []fs.DirEntry
		var err error
		switch kind {
		case unix.S_IFREG:
			var data []byte
			if data, err = os.ReadFile(name); firstName[st.Ino] == "" {
				firstName[st.Ino] = name[len(w):]
			}
			fmt.Fprintf(&text, " %d %.8s %d %q", len(data), hashOfBytes(data), st.Mtim.Nano(), firstName[st.Ino])
		case unix.S_IFLNK:
			target, _ := os.Readlink(name)
			text.WriteString(" -> " + target)
		case unix.S_IFDIR:
			entries, err = os.ReadDir(name)
		}
		harness.Must(t, err)
		text.WriteString("\n")
		for _, entry := range entries {
			if entry.Name() != ".kernelcad-sandbox" {
				visit(name + "/" + entry.Name())
			}
		}
	}
	visit(w)
	return text.String()
}

func wantTree(t *testing.T, w, what, want string) {
	t.Helper()
	if got := listing(t, w); got != want {
		t.Fatalf("%s:\n%s\nwant:\n%s", what, got, want)
	}
}

func put(t *testing.T, w string, files map[string]string) {
	t.Helper()
	for name, content := range files {
		name = filepath.Join(w, name)
		harness.Must(t, errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, []byte(content), 0o644)))
	}
}

func content(w, name string) string {
	data, _ := os.ReadFile(filepath.Join(w, name))
	return string(data)
}

// large is content that does not go into the pack.
func large(text string) string { return text + strings.Repeat(".", smallFile) }

// A failingLog takes only so many changes and outcomes, which stops a restore there.
type failingLog struct {
	*audittest.Log
	left int
}

func (l *failingLog) Record(e diag.Event) error {
	if l.left--; l.left < 0 {
		return errors.New("interrupted")
	}
	return l.Log.Record(e)
}
