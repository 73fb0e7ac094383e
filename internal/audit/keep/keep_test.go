package keep

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"ksupervise/diag"
	"ksupervise/internal/audit/audittest"
	"ksupervise/tests/harness"
)

func wantProblems(t *testing.T, got []Problem, texts ...string) {
	t.Helper()
	if len(got) != len(texts) {
		t.Fatalf("got %v, want %q", got, texts)
	}
	for i, p := range got {
		if !strings.Contains(fmt.Sprint(p.Path, ": ", p.Reason), texts[i]) {
			t.Errorf("got %v, want %q", p, texts[i])
		}
	}
}

func TestLaterEditsAreConflictsAndSurviveAForcedRestore(t *testing.T) {
	w := workspace(t)
	put(t, w, map[string]string{"edited": "old", "gone": "old", "plain": "old"})
	r := start(t, w, DefaultLimits)
	r.write("edited", "run")
	r.write("plain", "run")
	r.remove("gone")
	r.do("mkdir", w+"/made", "", func() error { return os.Mkdir(w+"/made", 0o755) })
	h := r.end()
	info, err := os.Stat(w + "/edited")
	harness.Must(t, err)
	put(t, w, map[string]string{"edited": "new", "gone": large("new"), "made/mine": "new"})
	harness.Must(t, os.Chtimes(w+"/edited", info.ModTime(), info.ModTime())) // only the content tells
	edited := listing(t, w)

	if p := plan(t, h, Request{Paths: []string{w + "/plain"}}); len(p.Conflicts) > 0 || len(p.Steps) != 1 {
		t.Errorf("%+v", p)
	}
	p := plan(t, h, Request{})
	wantProblems(t, p.Conflicts, "edited: it has changed", "gone: something has been put there", "made: it holds mine")
	wantTree(t, w, "after planning", edited)
	undo := apply(t, p)
	if got := content(w, "edited") + content(w, "gone") + content(w, "made/mine"); got != "oldoldnew" {
		t.Error(got)
	}
	restore(t, undo, Request{})
	wantTree(t, w, "the restore restored", edited)
}

func TestEditsDuringARun(t *testing.T) {
	w := workspace(t)
	r := start(t, w, DefaultLimits)
	r.call("start", 1)
	r.write("a", "one")
	r.call("end", 1)
	put(t, w, map[string]string{"a": "by hand"})
	r.call("start", 2)
	r.write("a", "two")
	r.call("start", 3)
	r.write("b", "whose?")
	r.call("end", 3)
	r.call("end", 2)
	h := r.end()
	wantProblems(t, plan(t, h, Request{}).Conflicts, "a: it was also edited from outside")
	wantProblems(t, plan(t, h, Request{Call: 2}).Conflicts, "b: another tool call was running")
	if restore(t, h, Request{Call: 2, Paths: []string{w + "/a"}}); content(w, "a") != "by hand" {
		t.Error(content(w, "a"))
	}
	if _, err := NewPlan(h, Request{Call: 4}); err == nil || !strings.Contains(err.Error(), "no tool call 4") {
		t.Error(err)
	}
}

func TestEditAfterAKillIsAConflict(t *testing.T) {
	w := workspace(t)
	r := start(t, w, DefaultLimits)
	r.write("a", "run")
	r.write("b", "run")
	harness.Eventually(t, "the run rests", func() bool { return content(StoreOf(r.Path()), heartbeatName) == beatResting })
	h := r.kill()
	harness.Eventually(t, "the file system's clock moves on", func() bool {
		put(t, w, map[string]string{"a": "new"})
		info, err := os.Stat(w + "/a")
		return err == nil && info.ModTime().After(h.last)
	})
	wantProblems(t, plan(t, h, Request{}).Conflicts, "a: it has changed since the run was killed")
}

func TestRestoreFollowsNoLink(t *testing.T) {
	w, outside := workspace(t), workspace(t)
	put(t, w, map[string]string{"dir/a": "old", "b": "old"})
	put(t, outside, map[string]string{"a": "run", "b": "run"})
	r := start(t, w, DefaultLimits)
	r.write("dir/a", "run")
	r.write("b", "run")
	h, untouched := r.end(), listing(t, outside)
	harness.Must(t, errors.Join(os.RemoveAll(w+"/dir"), os.Symlink(outside, w+"/dir"), os.Remove(w+"/b"), os.Symlink(outside+"/b", w+"/b")))
	p := plan(t, h, Request{})
	wantProblems(t, p.Conflicts, "b: it has been replaced by a link", "dir: it has been replaced by a link", "dir/a: it has been removed")

	staging := p.stagingDir(p.Steps[0])
	harness.Must(t, os.Symlink(outside, staging))
	if err := p.Apply(newLog(t, w)); err == nil || !strings.Contains(err.Error(), staging) {
		t.Errorf("a link in place of the staging directory: %v", err)
	}
	harness.Must(t, os.Remove(staging))
	if apply(t, p); content(w, "dir/a")+content(w, "b") != "oldold" {
		t.Error(listing(t, w))
	}
	wantTree(t, outside, "outside", untouched)
}

func TestLargeFilesAreNotCopiedWithoutNeed(t *testing.T) {
	w := workspace(t)
	put(t, w, map[string]string{"dir/a": large("a"), "dir/b": large("b"), "removed": large("r"), "stays": large("s")})
	at := time.Unix(1e9, 0)
	harness.Must(t, errors.Join(os.Chtimes(w+"/dir/a", at, at), os.Chtimes(w+"/dir/b", at, at))) // only their inodes tell them apart
	before, removed := listing(t, w), stateOf(w+"/removed").Inode
	r := start(t, w, DefaultLimits)
	r.rename("dir/a", "c")
	r.rename("dir/b", "dir/a")
	r.rename("c", "dir/b")
	r.remove("removed")
	r.do("remove", w+"/stays", "", func() error { return unix.EBUSY })
	r.write("stays", "must not reach the store")
	h := r.end()
	stored, _ := filepath.Glob(h.store.dir + "/" + strings.Repeat("?", 64))
	if len(stored) != 2 || stateOf(h.store.dir+"/"+string(hashOfBytes([]byte(large("r"))))).Inode != removed {
		t.Errorf("the store has %q", stored)
	}
	for range 2 {
		restore(t, h, Request{})
		wantTree(t, w, "restored", before)
	}
}

func TestLimits(t *testing.T) {
	w := workspace(t)
	put(t, w, map[string]string{"a": "12345678901", "b": "1234567890", "c": "123456"})
	r := start(t, w, Limits{File: 10, Run: 15})
	for _, name := range []string{"a", "b", "c"} {
		r.remove(name)
	}
	h := r.end()
	p := plan(t, h, Request{})
	wantProblems(t, p.Impossible, "a: its content was not kept: it is larger than 10 bytes", "c: its content was not kept: the run had kept as much")
	if apply(t, p); content(w, "b") != "1234567890" {
		t.Error(listing(t, w))
	}
	if changes, _ := h.Changes(0); !changes[0].Destroyed() || h.Lost(changes[0]) == "" || h.Lost(changes[1]) != "" {
		t.Errorf("%+v", changes)
	}
}

func TestStoreThatCannotBeWrittenRefusesTheChange(t *testing.T) {
	w := workspace(t)
	put(t, w, map[string]string{"a": "old"})
	r := start(t, w, DefaultLimits)
	harness.Must(t, os.Chmod(filepath.Dir(r.Path()), 0o500))
	err := r.try(diag.Event{Op: "remove", Path: w + "/a"}, func() error { return os.Remove(w + "/a") })
	harness.Must(t, os.Chmod(filepath.Dir(r.Path()), 0o700))
	if err == nil || !strings.Contains(err.Error(), StoreOf(r.Path())) || content(w, "a") != "old" {
		t.Error(err)
	}

	r.write("held", large("open"))
	r.open.Store(stateOf(w+"/held").Inode, true)
	harness.Must(t, os.Chmod(StoreOf(r.Path()), 0o500))
	err = r.keeper.RecordCall(audittest.Call("start", "tool", "1"))
	harness.Must(t, os.Chmod(StoreOf(r.Path()), 0o700))
	if !errors.Is(err, ErrCallRefused) || len(r.end().calls) > 0 {
		t.Error(err)
	}
}

func TestDamagedStoreIsNamed(t *testing.T) {
	largeName := string(hashOfBytes([]byte(large("b"))))
	for name, damage := range map[string]func(store string) error{
		"a changed byte": func(s string) error {
			return os.WriteFile(s+"/pack", []byte(strings.Replace(content(s, "pack"), "old", "odd", 1)), 0o600)
		},
		"a cut pack":     func(s string) error { return os.Truncate(s+"/pack", 40) },
		"an empty pack":  func(s string) error { return os.Truncate(s+"/pack", 0) },
		"no pack":        func(s string) error { return os.Remove(s + "/pack") },
		"a cut file":     func(s string) error { return os.Truncate(s+"/"+largeName, 9) },
		"a missing file": func(s string) error { return os.Remove(s + "/" + largeName) },
		"no store":       os.RemoveAll,
	} {
		w := workspace(t)
		put(t, w, map[string]string{"a": "old", "b": large("b")})
		r := start(t, w, DefaultLimits)
		r.remove("a")
		r.remove("b")
		h := r.end()
		harness.Must(t, damage(h.store.dir))
		if _, err := NewPlan(h, Request{}); err == nil || !strings.Contains(err.Error(), h.store.dir) || errors.Is(err, ErrNoStore) != (name == "no store") {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestDiff(t *testing.T) {
	w := workspace(t)
	put(t, w, map[string]string{"edited": "one\ntwo\n", "gone": "bye", "moved": "same\n", "picture": "\x00old", "touched": "same\n"})
	r := start(t, w, DefaultLimits)
	r.write("edited", "one\n\t2\x1b[2J\r\n")
	r.remove("gone")
	r.rename("moved", "new\nname")
	r.write("picture", "\x00newer")
	r.write("touched", "same\n")
	r.do("mkdir", w+"/sub", "", func() error { return os.Mkdir(w+"/sub", 0o700) })
	h := r.end()
	put(t, w, map[string]string{"edited": "a later edit is no part of the diff"})
	changes, err := h.Changes(0)
	harness.Must(t, err)
	var got strings.Builder
	harness.Must(t, h.WriteDiff(&got, changes))
	want := "diff --git a/edited b/edited\n--- a/edited\n+++ b/edited\n@@ -1,2 +1,2 @@\n one\n-two\n+\t2\\x1b[2J\r\n" + `diff --git a/gone b/gone
deleted file mode 100644
--- a/gone
+++ /dev/null
@@ -1 +0,0 @@
-bye
\ No newline at end of file
diff --git a/moved "b/new\nname"
similarity index 100%
rename from moved
rename to "new\nname"
diff --git a/picture b/picture
Files a/picture and b/picture differ (4 and 6 bytes; binary)
sub: was absent, became a directory of mode 0700
`
	if got.String() != want {
		t.Errorf("got\n%s\nwant\n%s", &got, want)
	}
}
