// Package agent_test tests `ksupervise agent`, `ksupervise grant` and runs inside runs, end to end.
// The real agents are in tests/field/agents.
package agent_test

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"ksupervise/internal/audit"
	"ksupervise/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m, "./cmd/ksupervise", "./cmd/kernelcad") }

func newLab(t *testing.T) *harness.Lab {
	t.Parallel()
	return harness.NewLab(t)
}

// records returns those of one kind from all of the lab's logs, which must be intact and sealed.
func records(l *harness.Lab, kind string) (found []audit.Record) {
	l.T.Helper()
	logs, _ := filepath.Glob(l.H + "/.local/state/ksupervise/audit/*.jsonl")
	for _, log := range logs {
		l.Run("ksupervise", "audit", "verify", log).Exit(0)
		for line := range strings.Lines(l.Read(log)) {
			var r audit.Record
			if harness.Must(l.T, json.Unmarshal([]byte(line), &r)); string(r.Event) == kind {
				found = append(found, r)
			}
		}
	}
	return found
}
