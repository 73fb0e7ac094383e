package hashing

import (
	"os"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"ksupervise/internal/audit"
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

func versionNow(t *testing.T, file *os.File) Version {
	t.Helper()
	var st unix.Stat_t
	harness.Must(t, unix.Fstat(int(file.Fd()), &st))
	return VersionOf(&st)
}

func hashed(budget *Budget, file *os.File, version Version) audit.Content {
	return budget.NewHasher().Program(int(file.Fd()), version)
}

func TestRewrittenProgramIsNotTakenForWhatRan(t *testing.T) {
	file := newFile(t, 1)
	ran := versionNow(t, file)
	_, err := file.WriteAt([]byte("q"), 0)
	harness.Must(t, err)
	harness.Eventually(t, "a new ctime", func() bool {
		harness.Must(t, os.Chtimes(file.Name(), time.Time{}, time.Unix(0, ran.Modified)))
		return versionNow(t, file).Changed != ran.Changed
	})
	if c := hashed(new(Budget), file, ran); c.SHA256 != "" || c.Unhashed == "" || len(c.LaterSHA256) != 64 {
		t.Errorf("%+v", c)
	}
}

func TestHolesShareOneBudget(t *testing.T) {
	w := new(Budget)
	w.holes.Store(maxHoles - 3<<20)
	for i, step := range []struct {
		size int64
		fits bool
	}{{2 << 20, true}, {2 << 20, false}, {1 << 20, true}, {1 << 20, false}, {100, true}} {
		file := newFile(t, step.size)
		if c := hashed(w, file, versionNow(t, file)); (c.SHA256 != "") != step.fits || (c.Unhashed == "") != step.fits {
			t.Errorf("file %d: %+v", i, c)
		}
	}
}
