package landlock

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"ksupervise/supervisor/internal/wake"
	"ksupervise/tests/harness"
)

func TestMain(m *testing.M) { harness.Unprivileged(m) }

func TestARulesetAllowsWhatWasAddedAndNoMore(t *testing.T) {
	newest, _, err := Version(math.MaxInt)
	harness.Must(t, err)
	for _, abi := range []int{2, 3, newest} {
		dir, _ := filepath.EvalSymlinks(t.TempDir())
		for _, root := range []string{"read", "write", "none"} {
			harness.Must(t, errors.Join(os.Mkdir(dir+"/"+root, 0o700), os.WriteFile(dir+"/"+root+"/f", nil, 0o600)))
		}
		r, err := New(abi, NoConnection)
		harness.Must(t, err)
		harness.Must(t, errors.Join(r.Allow(dir+"/read", Read), r.Allow(dir+"/write", Everything)))
		var got string
		wake.OnSpareThread(func() {
			err = errors.Join(unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), r.Enforce())
			for _, root := range []string{"read", "write", "none"} {
				_, reading := os.ReadFile(dir + "/" + root + "/f")
				got += fmt.Sprintln(root, reading == nil, os.Mkdir(dir+"/"+root+"/d", 0o700) == nil, os.Rename(dir+"/"+root+"/f", dir+"/write/d/f") == nil)
			}
		})
		if r.Close(); err != nil || got != "read true false false\nwrite true true true\nnone false false false\n" {
			t.Errorf("ABI %d: %v\n%s", abi, err, got)
		}
	}
}

func TestALinkInARootsPathIsNotFollowed(t *testing.T) {
	dir, _ := filepath.EvalSymlinks(t.TempDir())
	harness.Must(t, os.Symlink("/etc", dir+"/link"))
	r, err := New(1, NoConnection)
	harness.Must(t, err)
	defer r.Close()
	if err := r.Allow(dir+"/link", Read); !errors.Is(err, unix.ELOOP) {
		t.Errorf("got %v", err)
	}
}

func TestVersionKeepsToItsLimit(t *testing.T) {
	if abi, reported, err := Version(1); abi != 1 || reported != 1 || err != nil {
		t.Errorf("got %d, %d, %v", abi, reported, err)
	}
}
