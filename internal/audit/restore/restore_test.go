package restore

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"ksupervise/diag"
	"ksupervise/internal/audit"
	"ksupervise/internal/audit/audittest"
	"ksupervise/internal/audit/diff"
	"ksupervise/internal/audit/recorder"
	"ksupervise/internal/audit/store"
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

func noise(size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size >> 20), byte(size)}).Read(data) // never fails
	return string(data)
}

func packSize(r *run) int64 { return audittest.State(store.Of(r.Path()) + "/pack").Size }

func TestLaterEditsAreConflictsAndSurviveAForcedRestore(t *testing.T) {
	w := workspace(t)
	put(t, w, map[string]string{"edited": "old", "gone": "old", "plain": "old"})
	r := start(t, w)
	r.WriteFile("edited", "run").WriteFile("plain", "run").Remove("gone")
	r.do("mkdir", w+"/made", "", func() error { return os.Mkdir(w+"/made", 0o755) })
	r.end()
	info, err := os.Stat(w + "/edited")
	harness.Must(t, err)
	put(t, w, map[string]string{"edited": "new", "gone": large("new"), "made/mine": "new"})
	harness.Must(t, os.Chtimes(w+"/edited", info.ModTime(), info.ModTime())) // only the content tells
	edited := listing(t, w)

	if p := r.plan(0, "plain"); len(p.Conflicts) > 0 || len(p.Steps) != 1 {
		t.Errorf("%+v", p)
	}
	p := r.plan(0)
	wantProblems(t, p.Conflicts, "edited: it has changed", "gone: something has been put there", "made: it holds mine")
	wantTree(t, w, "after planning", edited)
	undo := r.apply(p)
	if got := content(w, "edited") + content(w, "gone") + content(w, "made/mine"); got != "oldoldnew" {
		t.Error(got)
	}
	undo.restore(0)
	wantTree(t, w, "the restore restored", edited)
}

func TestEditsDuringARun(t *testing.T) {
	w := workspace(t)
	r := start(t, w)
	r.call("start", 1)
	r.WriteFile("a", "one")
	r.call("end", 1)
	put(t, w, map[string]string{"a": "by hand"})
	r.call("start", 2)
	r.WriteFile("a", "two")
	r.call("start", 3)
	r.WriteFile("b", "whose?")
	r.Add(diag.Event{Kind: diag.MCPCall, Op: diag.OpClaim, RequestID: "3", Path: w + "/c"}).WriteFile("c", "of call 3")
	r.call("end", 3)
	r.call("end", 2)
	r.end()
	wantProblems(t, r.plan(0).Conflicts, "a: it was also edited from outside")
	wantProblems(t, r.plan(2).Conflicts, "b: another tool call was running")
	if two, three := r.plan(2), r.plan(3); len(two.Steps) != 2 || len(three.Steps) != 2 || len(three.Conflicts) != 1 {
		t.Errorf("c is not call 3's alone: %d and %d steps", len(two.Steps), len(three.Steps))
	}
	if r.restore(2, "a"); content(w, "a") != "by hand" {
		t.Error(content(w, "a"))
	}
}

func TestEditAfterAKillIsAConflict(t *testing.T) {
	w := workspace(t)
	r := start(t, w)
	var held *os.File
	r.WriteFile("closed", "run").Do(audittest.Change("create", w+"/open"), func() (err error) {
		held, err = os.Create(w + "/open")
		return err
	})
	defer held.Close()
	harness.Eventually(t, "the hash", func() bool { return len(r.Records(audit.Output)) > 0 })
	end := r.kill().kept(0).Store.LastWrite()
	wantProblems(t, r.plan(0).Conflicts)
	harness.Eventually(t, "the file system's clock moves on", func() bool {
		put(t, w, map[string]string{"closed": "new", "open": "new"})
		return audittest.State(w+"/open").Changed > end.UnixNano()
	})
	wantProblems(t, r.plan(0).Conflicts, "closed: it has changed since", "open: it has changed since the run was killed")
}

func TestRestoreFollowsNoLink(t *testing.T) {
	w, outside := workspace(t), workspace(t)
	put(t, w, map[string]string{"dir/a": "old", "b": "old"})
	put(t, outside, map[string]string{"a": "run", "b": "run"})
	r, untouched := start(t, w), listing(t, outside)
	r.WriteFile("dir/a", "run").WriteFile("b", "run").Seal(0)
	harness.Must(t, errors.Join(os.RemoveAll(w+"/dir"), os.Symlink(outside, w+"/dir"), os.Remove(w+"/b"), os.Symlink(outside+"/b", w+"/b")))
	p := r.plan(0)
	wantProblems(t, p.Conflicts, "b: it has been replaced by a link", "dir: it has been replaced by a link", "dir/a: it has been removed")

	staging := w + "/" + p.stagingName()
	harness.Must(t, os.Symlink(outside, staging))
	if err := p.Apply(r.startRestore()); err == nil || !strings.Contains(err.Error(), staging) {
		t.Errorf("a link in place of the staging directory: %v", err)
	}
	harness.Must(t, os.Remove(staging))
	if r.apply(p); content(w, "dir/a")+content(w, "b") != "oldold" {
		t.Error(listing(t, w))
	}
	wantTree(t, outside, "outside", untouched)
}

func TestMovesCopyNothingAndLogLittle(t *testing.T) {
	w := workspace(t)
	put(t, w, map[string]string{"a": noise(1 << 20), "b": noise(1 << 20)[1:] + "x"})
	for i := range 300 {
		put(t, w, map[string]string{fmt.Sprint("dir/", i%7, "/", i): "small"})
	}
	at := time.Unix(1e9, 0)
	harness.Must(t, errors.Join(os.Chtimes(w+"/a", at, at), os.Chtimes(w+"/b", at, at))) // only their inodes tell them apart
	before, r := listing(t, w), start(t, w)
	r.Move("a", "c").Move("b", "a").Move("c", "b").Move("dir", "other").Seal(0)
	undo := r.restore(0)
	wantTree(t, w, "restored", before)
	for _, each := range []*run{r, undo} {
		if log := audittest.State(each.Path()).Size; packSize(each) > 100 || log > 50000 {
			t.Errorf("the store has %d bytes, and the log %d", packSize(each), log)
		}
	}
}

func TestMovedDirectoryIsFoundByItsIdentity(t *testing.T) {
	w := workspace(t)
	put(t, w, map[string]string{"parts/a": "old", "parts/b": "old"})
	r := start(t, w)
	r.Move("parts", "pieces").WriteFile("pieces/a", "run").Seal(0)
	put(t, w, map[string]string{"pieces/b": "by hand"})
	if r.restore(0, "pieces/a"); content(w, "pieces/a") != "old" {
		t.Error(listing(t, w))
	}
	harness.Must(t, os.Rename(w+"/pieces", w+"/elsewhere"))
	p := r.plan(0, "parts/b")
	wantProblems(t, p.Conflicts, "parts: it has been moved to elsewhere since")
	if r.apply(p); content(w, "parts/a")+content(w, "parts/b") != "oldby hand" {
		t.Error(listing(t, w))
	}
	harness.Must(t, os.RemoveAll(w+"/parts"))
	wantProblems(t, r.plan(0).Impossible, "parts: the run moved it to pieces, and it is no longer there")
}

func TestStoreGrowsWithWhatChanged(t *testing.T) {
	const size = 8 << 20
	w, versions := workspace(t), []string{noise(size)}
	put(t, w, map[string]string{"db": versions[0]})
	r := start(t, w)
	for call := 1; call <= 10; call++ {
		last := versions[call-1]
		versions = append(versions, last[:call*700000]+"a new row"+last[call*700000:])
		r.call("start", call)
		r.WriteFile("db", versions[call])
		r.call("end", call)
	}
	if r.end(); packSize(r) > size*5/4 {
		t.Errorf("ten small changes to %d bytes keep %d", size, packSize(r))
	}
	if r.restore(10); content(w, "db") != versions[9] {
		t.Error("the content differs")
	}
}

func TestSparseFileStaysSparse(t *testing.T) {
	w := workspace(t)
	for name, size := range map[string]int64{"hashed": 64 << 20, "huge": 1 << 40} {
		file, err := os.Create(w + "/" + name)
		harness.Must(t, err)
		_, err = file.WriteAt([]byte("middle"), size/2)
		harness.Must(t, errors.Join(err, file.Truncate(size), file.Close()))
		r := start(t, w, func(o *recorder.Options) { o.KeepLimit = 1 << 20 })
		r.Remove(name).Seal(0)
		r.restore(0)
		file, err = os.Open(w + "/" + name)
		harness.Must(t, err)
		middle := make([]byte, 6)
		_, err = file.ReadAt(middle, size/2)
		harness.Must(t, errors.Join(err, file.Close()))
		var o unix.Stat_t
		if harness.Must(t, unix.Stat(w+"/"+name, &o)); string(middle) != "middle" || o.Size != size || o.Blocks > 1000 || !r.plan(0).IsEmpty() {
			t.Errorf("%s: %q, %d bytes in %d blocks", name, middle, o.Size, o.Blocks)
		}
	}
}

func TestChangePastTheLimitIsRefused(t *testing.T) {
	w := workspace(t)
	put(t, w, map[string]string{"fits": noise(2 << 20), "copy": noise(2 << 20), "further": noise(2<<20 + 1), "large": noise(4 << 20), "small": "small"})
	before, r := listing(t, w), start(t, w, func(o *recorder.Options) { o.KeepLimit = 3 << 20 })
	r.Remove("fits").Remove("copy")
	for _, name := range []string{"further", "large"} {
		e := audittest.Change("remove", w+"/"+name)
		e.State = audittest.State(e.Path)
		if d, ok := errors.AsType[*diag.Diagnostic](r.Prepare(e)); !ok || !strings.Contains(d.Hint, "--keep-limit 12M") {
			t.Errorf("%s: %+v", name, d)
		}
	}
	r.Remove("small").Seal(0)
	r.restore(0)
	wantTree(t, w, "restored", before)
}

func TestStoreThatCannotBeWrittenRefusesTheChange(t *testing.T) {
	w := workspace(t)
	put(t, w, map[string]string{"a": "old"})
	r, e := start(t, w, func(o *recorder.Options) { o.KeepLimit = 1000 }), audittest.Change("remove", w+"/a")
	harness.Must(t, os.Chmod(filepath.Dir(r.Path()), 0o500))
	err := r.Prepare(e)
	harness.Must(t, os.Chmod(filepath.Dir(r.Path()), 0o700))
	if err == nil || !strings.Contains(err.Error(), store.Of(r.Path())) {
		t.Error(err)
	}

	var held *os.File
	r.Do(audittest.Change("create", w+"/held"), func() (err error) {
		held, err = os.Create(w + "/held")
		return err
	})
	defer held.Close()
	_, err = held.WriteString(noise(2000))
	if harness.Must(t, err); !errors.Is(r.Record(audittest.Call("start", "tool", "1")), recorder.ErrCallRefused) || len(r.end().Records(diag.MCPCall)) > 0 {
		t.Error("a call began whose changes to the open file could not be taken back")
	}
}

// A removal does not wait for the disk, so the file itself must wait in the store until its copy is there.
func TestRemovedFileOutlivesItsUnsyncedCopy(t *testing.T) {
	w := workspace(t)
	put(t, w, map[string]string{"a": "old"})
	r, e := start(t, w, func(o *recorder.Options) { o.IsRestore = true }), audittest.Change("remove", w+"/a")
	began := time.Now()
	r.Do(e, func() error {
		if audittest.State(e.Path).Links != 2 && time.Since(began) < time.Second {
			t.Error("the store has no link to it")
		}
		return os.Remove(e.Path)
	})
	if left, _ := os.ReadDir(store.Of(r.end().Path())); len(left) != 1 {
		t.Errorf("the store has %v", left)
	}
}

func TestDamageCostsOnlyTheDamagedFile(t *testing.T) {
	replace := func(old, with string) func(string) string {
		return func(pack string) string { return strings.Replace(pack, old, with, 1) }
	}
	for name, c := range map[string]struct {
		damage func(pack string) string
		lost   []string
	}{
		"a changed byte":    {replace("first", "firsT"), []string{"a: the store"}},
		"a wrong size":      {replace(" 5\nfirst", " 9\nfirst"), []string{"a: the store"}},
		"a broken line":     {replace(" 5\nfirst", "??\nfirst"), []string{"a: the store"}},
		"a piece of a file": {replace("large", "largE"), []string{"b: the store"}},
		"a cut pack":        {func(pack string) string { return pack[:len(pack)-2] }, []string{"c: the store"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := workspace(t)
			put(t, w, map[string]string{"a": "first", "b": large("large"), "c": "last"})
			r := start(t, w)
			r.Remove("a").Remove("b").Remove("c").Seal(0)
			put(t, store.Of(r.Path()), map[string]string{"pack": c.damage(content(store.Of(r.Path()), "pack"))})
			p := r.plan(0)
			if wantProblems(t, p.Impossible, c.lost...); len(survey(t, r.apply(p).w)) != 3 {
				t.Error(listing(t, w))
			}
			harness.Must(t, os.RemoveAll(store.Of(r.Path())))
			if _, err := NewPlan(r.kept(0), nil); !errors.Is(err, store.ErrGone) {
				t.Error(err)
			}
		})
	}
}

func TestDiff(t *testing.T) {
	w := workspace(t)
	put(t, w, map[string]string{"edited": "one\ntwo\n", "gone": "bye", "moved": "same\n", "picture": "\x00old", "touched": "same\n", "dir/x": "x\n"})
	r := start(t, w)
	r.WriteFile("edited", "one\n\t2\x1b[2J\r\n").Remove("gone").Move("moved", "new\nname").WriteFile("picture", "\x00newer").WriteFile("touched", "same\n").Move("dir", "folder")
	r.do("mkdir", w+"/sub", "", func() error { return os.Mkdir(w+"/sub", 0o700) })
	k := r.end().kept(0)
	put(t, w, map[string]string{"edited": "a later edit is no part of the diff"})
	var got strings.Builder
	for _, pair := range diff.PairsToApply(k) {
		text, err := diff.Text(k, pair)
		harness.Must(t, err)
		got.WriteString(diff.ForTerminal(text))
	}
	want := "diff --git a/edited b/edited\n--- a/edited\n+++ b/edited\n@@ -1,2 +1,2 @@\n one\n-two\n+\t2\\x1b[2J\r\n" + `dir: was moved to folder
diff --git a/dir/x b/folder/x
similarity index 100%
rename from dir/x
rename to folder/x
diff --git a/gone b/gone
deleted file mode 100644
--- a/gone
+++ /dev/null
@@ -1 +0,0 @@
-bye
\ No newline at end of file
diff --git a/moved "b/new\012name"
similarity index 100%
rename from moved
rename to "new\012name"
diff --git a/picture b/picture
Files a/picture and b/picture differ (4 and 6 bytes; binary)
sub: was absent, became a directory of mode 0700
`
	if got.String() != want {
		t.Errorf("got\n%s\nwant\n%s", &got, want)
	}
}
