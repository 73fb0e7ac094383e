package index_test

import (
	"fmt"
	"os"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"

	"ksupervise/internal/audit"
	"ksupervise/internal/audit/audittest"
	"ksupervise/internal/audit/index"
	"ksupervise/tests/harness"
)

func TestIndexIsOnlyACache(t *testing.T) {
	state, dir := t.TempDir(), t.TempDir()
	t.Setenv("XDG_STATE_HOME", state)
	l := audittest.Start(t).WriteFile("caf\xe9", "content").Add(audittest.Refusal("/o/s")).Seal(0)
	text, err := os.ReadFile(l.Path())
	harness.Must(t, err)
	var paths []string
	for i := range 20 {
		paths = append(paths, fmt.Sprint(dir, "/", i, ".jsonl"))
		harness.Must(t, os.WriteFile(paths[i], text, 0o600))
	}
	read := func(trust audit.Trust) []*index.Log { return index.Read(paths, trust, new(atomic.Int64)) }
	fresh, file := read(l.Trust), state+"/ksupervise/index"
	harness.Eventually(t, "every log to be in the index", func() bool {
		read(l.Trust)
		stored, _ := os.ReadFile(file)
		return strings.Count(string(stored), ".jsonl") == len(paths)
	})
	if cached := read(l.Trust); !reflect.DeepEqual(cached, fresh) || len(index.ByHash(cached)(l.Records(audit.Output)[0].SHA256)) != len(paths) {
		t.Errorf("the index gives %+v, the log %+v", cached[0], fresh[0])
	}

	before, err := os.Stat(paths[0])
	harness.Must(t, err)
	harness.Must(t, os.WriteFile(paths[0], []byte(strings.Replace(string(text), "/o/s", "/o/t", 1)), 0o600))
	harness.Must(t, os.Chtimes(paths[0], before.ModTime(), before.ModTime()))
	if got := read(l.Trust)[0].Integrity; got != audit.Altered {
		t.Errorf("a log that was edited under its old size and time is %s", got)
	}

	stored, err := os.ReadFile(file)
	harness.Must(t, err)
	harness.Must(t, os.WriteFile(file, []byte(strings.ReplaceAll(string(stored), `"refused":1`, `"refused":0`)), 0o600))
	if got := read(l.Trust)[1].Refused; got != 1 {
		t.Errorf("a damaged index was believed: %d refusals", got)
	}
	if got := read(audit.Trust{})[1].Integrity; got != audit.Untrusted {
		t.Errorf("without the key the log is %s", got)
	}
}
