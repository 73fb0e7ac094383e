// Package wrap_test tests `ksupervise mcp` end to end.
package wrap_test

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"ksupervise/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m, "./cmd/ksupervise") }

func newLab(t *testing.T) *harness.Lab {
	t.Parallel()
	return harness.NewLab(t)
}

// A record is a line of the audit log.
type record struct {
	Event, Op, Tool, RequestID, Path, Decision string
	Call                                       int
	Calls                                      []int
	Failed                                     bool
}

type log struct {
	t       testing.TB
	file    string
	records []record
}

// sealedLog demands that the lab has one log, which is intact and sealed, and in which every call ends.
func sealedLog(l *harness.Lab) log {
	l.T.Helper()
	files, err := filepath.Glob(l.H + "/.local/state/ksupervise/audit/*")
	if err != nil || len(files) != 1 {
		l.T.Fatal("want one log:", files, err)
	}
	l.Run("ksupervise", "audit", "verify", files[0]).Exit(0)
	g := log{t: l.T, file: files[0]}
	for line := range strings.Lines(l.Read(files[0])) {
		var r record
		harness.Must(l.T, json.Unmarshal([]byte(line), &r))
		g.records = append(g.records, r)
	}
	if starts, ends := g.calls("start"), g.calls("end"); len(starts) != len(ends) {
		l.T.Errorf("%d calls start, and %d end", len(starts), len(ends))
	}
	return g
}

func (g log) calls(op string) []record {
	return slices.DeleteFunc(slices.Clone(g.records), func(r record) bool { return r.Event != "mcp.call" || r.Op != op })
}

// ties demands a record of the file that names a call of the tool.
func (g log) ties(tool, path, decision string) {
	g.t.Helper()
	for _, call := range g.calls("start") {
		if call.Tool == tool && slices.ContainsFunc(g.records, func(r record) bool {
			return r.Path == path && r.Decision == decision && slices.Contains(r.Calls, call.Call)
		}) {
			return
		}
	}
	g.t.Errorf("the log does not tie %s (%s) to %s", path, decision, tool)
}
