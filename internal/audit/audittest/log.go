// Package audittest writes logs for tests of what reads them.
package audittest

import (
	"path/filepath"
	"testing"

	"ksupervise/decide"
	"ksupervise/decide/policy"
	"ksupervise/diag"
	"ksupervise/internal/audit"
	"ksupervise/internal/audit/recorder"
	"ksupervise/tests/harness"
)

// A Log is a log that is being written, of a run in an empty workspace.
type Log struct {
	*recorder.Writer
	Workspace string
	Trust     audit.Trust
	t         testing.TB
	changes   uint64 // how many Do has made
}

// Start begins a log under a new key. Each adjust may change the options first.
func Start(t testing.TB, adjust ...func(*recorder.Options)) *Log {
	t.Helper()
	state := t.TempDir()
	workspace, err := filepath.EvalSymlinks(t.TempDir())
	harness.Must(t, err)
	options := recorder.Options{
		Dir: state, KeyFile: filepath.Join(state, "key"), Version: "test", Argv: []string{"sh", "job.sh"}, Workspace: workspace,
		Policy: &policy.Policy{Settings: policy.Settings{Workspace: workspace, Watch: decide.WatchAll}, Home: "/home/user"},
		Layers: diag.Layers{Ptrace: true, LandlockABI: 6, Network: "enforced", Watch: decide.WatchAll},
	}
	for _, f := range adjust {
		f(&options)
	}
	key, _, err := audit.MakeKey(options.KeyFile)
	harness.Must(t, err)
	l := &Log{Workspace: workspace, t: t}
	l.Trust.Keys = append(l.Trust.Keys, audit.PublicKey(key))
	l.Writer, err = recorder.Create(options)
	harness.Must(t, err)
	t.Cleanup(func() { _ = l.Close(0) })
	return l
}

// Keeping makes a run one with --keep, in that workspace.
func Keeping(workspace string) func(*recorder.Options) {
	return func(o *recorder.Options) {
		o.Workspace, o.Keep, o.Policy = workspace, true, &policy.Policy{Settings: policy.Settings{Workspace: workspace, Keep: true}}
	}
}

// Add records events.
func (l *Log) Add(events ...diag.Event) *Log {
	for _, e := range events {
		if err := l.Record(e); err != nil {
			l.t.Fatal(err)
		}
	}
	return l
}

// Seal closes the log with an exit status.
func (l *Log) Seal(status int) *Log {
	l.t.Helper()
	harness.Must(l.t, l.Close(status))
	return l
}

// Records returns the records of one kind that are in the file now.
func (l *Log) Records(kind diag.Kind) (records []*audit.Record) {
	l.t.Helper()
	verdict, err := audit.ReadFile(l.Path(), l.Trust, func(r *audit.Record) error {
		if r.Event == kind {
			records = append(records, r)
		}
		return nil
	})
	if err != nil || verdict.ExitStatus() == 1 {
		l.t.Fatalf("%s: %v", verdict.Explanation(), err)
	}
	return records
}

// Change returns an allowed change.
func Change(op, path string) diag.Event {
	return diag.Event{Kind: diag.File, PID: 7, Exe: "/usr/bin/gmsh", Op: diag.Op(op), Path: path, Write: true, Decision: diag.Allow}
}

// Rename returns an allowed rename.
func Rename(from, to string) diag.Event {
	e := Change("rename", from)
	e.To, e.State, e.ToState = to, State(from), State(to)
	return e
}

// Read returns an allowed read.
func Read(path string) diag.Event {
	return diag.Event{Kind: diag.File, PID: 7, Exe: "/usr/bin/gmsh", Op: "read", Path: path, Decision: diag.Allow}
}

// Refusal returns a refused read that --read would allow.
func Refusal(path string) diag.Event {
	return diag.Event{
		Kind: diag.File, PID: 8, Exe: "/usr/bin/cat", Op: "read", Path: path, Exists: true, Decision: diag.Deny, Code: diag.PathDenied,
		Reason: "it is outside the sandbox workspace", Hint: "Use a path inside the workspace.", Grant: diag.Grant{Setting: "read", Value: path},
	}
}

// Call returns the start or end of a tool call.
func Call(op, tool, id string) diag.Event {
	return diag.Event{Kind: diag.MCPCall, Op: diag.Op(op), Tool: tool, RequestID: id}
}
