package restore

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"ksupervise/diag"
	"ksupervise/internal/audit"
	"ksupervise/internal/audit/audittest"
	"ksupervise/internal/audit/history"
	"ksupervise/internal/audit/recorder"
	"ksupervise/internal/audit/store"
	"ksupervise/tests/harness"
)

func TestMain(m *testing.M) { harness.Unprivileged(m) }

// A run stands in for the supervisor: it has the log prepare and record each change, and makes it.
type run struct {
	*audittest.Log
	t   *testing.T
	w   string
	log string // of a run that was killed: the copy that stands for what it left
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

func start(t *testing.T, w string, adjust ...func(*recorder.Options)) *run {
	l := audittest.Start(t, append(adjust, audittest.Keeping(w))...)
	l.Workspace = w
	return &run{Log: l, t: t, w: w, log: l.Path()}
}

func (r *run) do(op, name, to string, change func() error) {
	r.t.Helper()
	e := audittest.Change(op, name)
	e.To = to
	r.Do(e, change)
}

func (r *run) call(op string, number int) { r.Add(audittest.Call(op, "tool", fmt.Sprint(number))) }

func (r *run) end() *run {
	r.Seal(0)
	return r
}

// kill copies the log and the store as they are now, and uses those from here on.
func (r *run) kill() *run {
	r.log = r.t.TempDir() + "/killed.jsonl"
	harness.Must(r.t, os.Mkdir(store.Of(r.log), 0o700))
	for _, pair := range [][2]string{{r.Path(), r.log}, {store.Of(r.Path()) + "/pack", store.Of(r.log) + "/pack"}, {store.Of(r.Path()) + "/heartbeat", store.Of(r.log) + "/heartbeat"}} {
		data, _ := os.ReadFile(pair[0]) // a run that has changed nothing has no store
		harness.Must(r.t, os.WriteFile(pair[1], data, 0o600))
	}
	return r
}

func (r *run) kept(call int) *history.Kept {
	r.t.Helper()
	h, v, err := history.Read(r.log, r.Trust, call)
	harness.Must(r.t, err)
	k, err := h.Kept(v, r.w)
	harness.Must(r.t, err)
	r.t.Cleanup(k.Store.Close)
	return k
}

func (r *run) plan(call int, paths ...string) *Plan {
	r.t.Helper()
	for i, name := range paths {
		paths[i] = filepath.Join(r.w, name)
	}
	p, err := NewPlan(r.kept(call), paths)
	harness.Must(r.t, err)
	return p
}

func (r *run) startRestore() *run {
	return start(r.t, r.w, func(o *recorder.Options) { o.IsRestore = true })
}

// apply carries out a plan, and returns that run.
func (r *run) apply(p *Plan) *run {
	r.t.Helper()
	restore := r.startRestore()
	harness.Must(r.t, p.Apply(restore))
	return restore.end()
}

// restore demands that nothing stands in the way.
func (r *run) restore(call int, paths ...string) *run {
	r.t.Helper()
	p := r.plan(call, paths...)
	if len(p.Conflicts)+len(p.Impossible) > 0 {
		r.t.Fatalf("conflicts: %v; impossible: %v", p.Conflicts, p.Impossible)
	}
	return r.apply(p)
}

// An entry is what a test sees at a path, without the help of the code that it tests.
type entry struct {
	unix.Stat_t
	content, attribute string
}

func (e entry) isFile() bool { return e.Mode&unix.S_IFMT == unix.S_IFREG }

// survey returns what is in a workspace, by path from there, apart from the scratch directory.
func survey(t *testing.T, w string) map[string]entry {
	t.Helper()
	all := map[string]entry{}
	var visit func(name string)
	visit = func(name string) {
		var e entry
		harness.Must(t, unix.Lstat(name, &e.Stat_t))
		kind := e.Mode & unix.S_IFMT
		if kind != unix.S_IFLNK && e.Mode&0o400 == 0 || kind == unix.S_IFDIR && e.Mode&0o100 == 0 {
			harness.Must(t, unix.Chmod(name, 0o700))
			defer func() { harness.Must(t, unix.Chmod(name, e.Mode&0o7777)) }()
		}
		value := make([]byte, 64)
		n, _ := unix.Lgetxattr(name, "user.note", value)
		if e.attribute = string(value[:max(n, 0)]); kind == unix.S_IFREG {
			e.content = content(name, "")
		} else {
			e.content, _ = os.Readlink(name)
		}
		if all[name[len(w):]] = e; kind == unix.S_IFDIR {
			entries, err := os.ReadDir(name)
			harness.Must(t, err)
			for _, entry := range entries {
				if entry.Name() != ".kernelcad-sandbox" {
					visit(name + "/" + entry.Name())
				}
			}
		}
	}
	visit(w)
	return all
}

// listing describes a tree: names, modes, attributes, content, times of files, and which names are one file.
func listing(t *testing.T, w string) string {
	t.Helper()
	var text strings.Builder
	all, firstName := survey(t, w), map[uint64]string{}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		e := all[name]
		if fmt.Fprintf(&text, "%q %o %s %.8s", name, e.Mode, e.attribute, audit.HashOf([]byte(e.content))); e.isFile() {
			if firstName[e.Ino] == "" {
				firstName[e.Ino] = name
			}
			fmt.Fprintf(&text, " %d %q", e.Mtim.Nano(), firstName[e.Ino])
		}
		text.WriteString("\n")
	}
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

// large is content that is stored in pieces.
func large(text string) string { return text + strings.Repeat(".", store.SmallFile) }

// A failingLog takes only so many changes and outcomes, which stops a restore there.
type failingLog struct {
	*run
	left int
}

func (l *failingLog) Record(e diag.Event) error {
	if l.left--; l.left < 0 {
		return errors.New("interrupted")
	}
	return l.run.Record(e)
}
