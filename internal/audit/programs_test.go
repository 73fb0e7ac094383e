package audit

import (
	"encoding/json"
	"os"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"ksupervise/tests/harness"
)

func newFile(t *testing.T, size int64) *os.File {
	t.Helper()
	file, err := os.Create(t.TempDir() + "/p")
	harness.Must(t, err)
	t.Cleanup(func() { _ = file.Close() })
	harness.Must(t, file.Truncate(size))
	return file
}

func versionNow(t *testing.T, file *os.File) fileVersion {
	t.Helper()
	var st unix.Stat_t
	harness.Must(t, unix.Fstat(int(file.Fd()), &st))
	return versionOf(&st)
}

func hashed(t *testing.T, w *Writer, file *os.File, version fileVersion) (c Content) {
	t.Helper()
	harness.Must(t, json.Unmarshal([]byte("{"+string(w.newHasher().content(nil, int(file.Fd()), version)[1:])+"}"), &c))
	return c
}

func TestRewrittenProgramIsNotTakenForWhatRan(t *testing.T) {
	file := newFile(t, 1)
	ran := versionNow(t, file)
	_, err := file.WriteAt([]byte("q"), 0)
	harness.Must(t, err)
	harness.Eventually(t, "a new ctime", func() bool {
		harness.Must(t, os.Chtimes(file.Name(), time.Time{}, time.Unix(ran.modified.Unix())))
		return versionNow(t, file).changed != ran.changed
	})
	if c := hashed(t, new(Writer), file, ran); c.SHA256 != "" || c.Unhashed == "" || len(c.LaterSHA256) != 64 {
		t.Errorf("%+v", c)
	}
}

func TestHolesShareOneBudget(t *testing.T) {
	w := new(Writer)
	w.holes.Store(maxHoles - 3<<20)
	for i, step := range []struct {
		size int64
		fits bool
	}{{2 << 20, true}, {2 << 20, false}, {1 << 20, true}, {1 << 20, false}, {100, true}} {
		file := newFile(t, step.size)
		if c := hashed(t, w, file, versionNow(t, file)); (c.SHA256 != "") != step.fits || (c.Unhashed == "") != step.fits {
			t.Errorf("file %d: %+v", i, c)
		}
	}
}
