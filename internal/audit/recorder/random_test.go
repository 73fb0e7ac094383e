package recorder_test

import (
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"ksupervise/diag"
	"ksupervise/internal/audit"
	"ksupervise/internal/audit/audittest"
	"ksupervise/tests/harness"
)

// randomChange makes one change, which often fails, among a few names.
func randomChange(l *audittest.Log, random *rand.Rand) {
	name := func() string {
		return []string{"", "", "d/", "e/", "d/e/"}[random.IntN(5)] + []string{"a", "b", "d", "e"}[random.IntN(4)]
	}
	from, to := name(), name()
	e := audittest.Rename(l.Workspace+"/"+from, l.Workspace+"/"+to)
	switch random.IntN(10) {
	case 0, 1, 2:
		l.WriteFile(from, fmt.Sprint(random.Int()))
	case 3:
		l.Do(audittest.Change("mkdir", e.Path), func() error { return os.Mkdir(e.Path, 0o755) })
	case 4:
		l.Remove(from)
	case 5:
		l.Move(from, to)
	case 6:
		e.Exchange = true
		l.Do(e, func() error { return unix.Renameat2(unix.AT_FDCWD, e.Path, unix.AT_FDCWD, e.To, unix.RENAME_EXCHANGE) })
	case 7:
		e.Op = "link"
		l.Do(e, func() error { return os.Link(e.Path, e.To) })
	case 8:
		l.Add(audittest.Call("end", "tool", "1"))
	case 9: // the background work begins about when the next changes are made
		l.Add(diag.Event{Kind: diag.Exit, PID: 7})
		time.Sleep(time.Duration(random.IntN(4)) * time.Millisecond)
	}
}

func TestLastOutputRecordsDescribeTheTree(t *testing.T) {
	for seed := range uint64(20) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			l, random := audittest.Start(t), rand.New(rand.NewPCG(seed, 0))
			for range 150 {
				randomChange(l, random)
			}
			logged, real := map[string]audit.Text{}, map[string]audit.Text{}
			for _, r := range l.Seal(0).Records(audit.Output) {
				if logged[string(r.Path)] = r.SHA256 + r.Unhashed; r.State != audit.StateFile {
					delete(logged, string(r.Path))
				}
			}
			harness.Must(t, filepath.WalkDir(l.Workspace, func(path string, entry fs.DirEntry, err error) error {
				if err == nil && !entry.IsDir() {
					content, _ := os.ReadFile(path)
					real[path] = hashOf(content)
				}
				return err
			}))
			if outside := append(l.Records(audit.Outside), l.Records(diag.Notice)...); !maps.Equal(logged, real) || len(outside) > 0 {
				t.Errorf("the log has %v\nthe tree %v\n%d notices and edits from outside", logged, real, len(outside))
			}
		})
	}
}
