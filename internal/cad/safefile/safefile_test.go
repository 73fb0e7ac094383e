package safefile

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"ksupervise/tests/harness"
)

func TestMain(m *testing.M) { harness.Unprivileged(m) }

func holds(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("%s holds %q (%v), want %q", path, got, err, want)
	}
}

func lists(t *testing.T, dir string, want ...string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	harness.Must(t, err)
	if !slices.EqualFunc(entries, want, func(e os.DirEntry, name string) bool { return e.Name() == name }) {
		t.Errorf("%s has %v, want %v", dir, entries, want)
	}
}

func TestAFailureChangesNothing(t *testing.T) {
	dir, failure := t.TempDir()+"/new", errors.New("half way")
	harness.Must(t, Write(t.Context(), dir+"/a", []byte("old")))
	spoil := func(path string) error { return errors.Join(os.WriteFile(path, []byte("half"), 0o666), failure) }
	spoilDir := func(temp string) error { return spoil(filepath.Join(temp, "a")) }
	for _, err := range []error{Make(t.Context(), dir+"/a", spoil), Make(t.Context(), dir+"/b", spoil), Dir(dir, spoilDir), Dir(dir+"/c", spoilDir)} {
		if !errors.Is(err, failure) {
			t.Errorf("got %v", err)
		}
	}
	if Write(t.Context(), dir, nil) == nil {
		t.Error("a directory was replaced by a file")
	}
	holds(t, dir+"/a", "old")
	lists(t, dir, "a")
}

func TestLinksAndPermissionsStay(t *testing.T) {
	dir := t.TempDir()
	harness.Must(t, os.Symlink("target", dir+"/link"))
	harness.Must(t, Write(t.Context(), dir+"/link", []byte("first")))
	harness.Must(t, os.Chmod(dir+"/target", 0o600))
	harness.Must(t, Write(t.Context(), dir+"/link", []byte("second")))
	holds(t, dir+"/target", "second")
	if info, err := os.Stat(dir + "/target"); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("got %v, %v", info, err)
	}
	harness.Must(t, Write(t.Context(), os.DevNull, []byte("gone")))
}

func TestDirKeepsOtherFiles(t *testing.T) {
	dir := t.TempDir() + "/out"
	for _, name := range []string{"sub/a", "sub/b"} {
		harness.Must(t, Dir(dir, func(temp string) error { return Write(t.Context(), filepath.Join(temp, name), []byte(name)) }))
	}
	lists(t, dir, "sub")
	lists(t, dir+"/sub", "a", "b")
}

func TestAClashInADirectoryChangesNothing(t *testing.T) {
	dir := t.TempDir()
	harness.Must(t, errors.Join(Write(t.Context(), dir+"/a", []byte("old")), Write(t.Context(), dir+"/b/inner", nil)))
	err := Dir(dir, func(temp string) error {
		return errors.Join(Write(t.Context(), temp+"/a", []byte("new")), Write(t.Context(), temp+"/b", nil))
	})
	if err == nil || !strings.Contains(err.Error(), dir+"/b: is a directory") {
		t.Errorf("got %v", err)
	}
	if err := Dir(dir+"/a", func(string) error { return nil }); err == nil || !strings.Contains(err.Error(), dir+"/a: not a directory") {
		t.Errorf("got %v", err)
	}
	t.Chdir(dir)
	if Dir("", func(temp string) error { return Write(t.Context(), temp+"/c", nil) }) == nil {
		t.Error("an empty path was taken for the current directory")
	}
	holds(t, dir+"/a", "old")
	lists(t, dir, "a", "b")
}

func TestLinksInADirectoryDoNotDivertItsFiles(t *testing.T) {
	dir, elsewhere := t.TempDir(), t.TempDir()
	harness.Must(t, errors.Join(os.Symlink(elsewhere+"/x", dir+"/new"), os.Symlink(elsewhere+"/y", dir+"/a")))
	harness.Must(t, Dir(dir+"/", func(temp string) error { return Write(t.Context(), temp+"/a", []byte("here")) }))
	holds(t, dir+"/a", "here")
	lists(t, elsewhere)
}

func TestFillSeesTheExtensionThatWasAskedFor(t *testing.T) {
	dir := t.TempDir()
	harness.Must(t, os.Symlink("target", dir+"/film.mp4"))
	harness.Must(t, Make(t.Context(), dir+"/film.mp4", func(temp string) error { return os.WriteFile(temp, []byte(filepath.Ext(temp)), 0o666) }))
	holds(t, dir+"/target", ".mp4")
}

func TestNothingIsWrittenOnceCancelled(t *testing.T) {
	dir := t.TempDir()
	harness.Must(t, errors.Join(Write(t.Context(), dir+"/a", []byte("old")), syscall.Mkfifo(dir+"/pipe", 0o600)))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	// The reader takes one byte of more than a pipe holds, and cancels.
	reader, err := os.OpenFile(dir+"/pipe", os.O_RDWR, 0)
	harness.Must(t, err)
	defer reader.Close()
	go func() {
		_, _ = reader.Read(make([]byte, 1))
		cancel()
	}()
	for _, err := range []error{Write(ctx, dir+"/pipe", make([]byte, 4<<20)), Write(ctx, dir+"/a", nil), WriteAll(ctx, dir, map[string][]byte{"a": nil, "b": nil})} {
		if !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
	}
	holds(t, dir+"/a", "old")
	lists(t, dir, "a", "pipe")
}
