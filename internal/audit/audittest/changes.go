package audittest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"ksupervise/diag"
	"ksupervise/internal/audit"
	"ksupervise/tests/harness"
)

// SuccessfulChanges returns the changes that the log at path says were made, in the order in
// which they took effect, with each repeat spelt out. Of an event, Op, Path, To, Exists, Mode,
// Target, Exchange, Truncates, PID and Exe are set. Mode is that of a chmod or of a new file.
//
// A change that has no outcome is left out. The test fails if the log is not sealed, or
// if the outcome of a change is unknown.
func SuccessfulChanges(t testing.TB, path string) (changes []diag.Event) {
	t.Helper()
	sealed := false
	v, err := audit.ReadEffects(path, audit.Trust{}, func(r *audit.Record) error {
		if sealed = r.Event == audit.RunEnd; r.Outcome == audit.Unknown {
			return fmt.Errorf("the outcome of change %d, %s %s, is unknown", r.Change, r.Op, r.Path)
		} else if r.Outcome != audit.Done {
			return nil
		}
		mode, _ := strconv.ParseUint(string(r.Mode), 8, 32) // 0 if there is none
		for range r.Count() {
			changes = append(changes, diag.Event{
				Kind: diag.File, PID: r.PID, Exe: string(r.Exe), Decision: diag.Allow, Write: true, Exists: r.Exists,
				Op: diag.Op(r.Op), Path: string(r.Path), To: string(r.To),
				Mode: uint32(mode), Target: string(r.LinkText), Exchange: r.Exchange, Truncates: r.Truncates,
			})
		}
		return nil
	})
	harness.Must(t, err)
	if v.Result == audit.Altered || !sealed {
		t.Fatalf("%s is not a sealed log: %s", path, v.Explanation())
	}
	return changes
}

// State describes what is at path now, as the supervisor would.
func State(path string) diag.FileState {
	var st unix.Stat_t
	if unix.Lstat(path, &st) != nil {
		return diag.FileState{}
	}
	return diag.FileState{
		Device: st.Dev, Inode: st.Ino, Mode: st.Mode, Links: uint64(st.Nlink), //nolint:unconvert // Nlink is narrower on arm64
		Size: st.Size, Modified: st.Mtim.Nano(), Changed: st.Ctim.Nano(),
	}
}

// Announce logs a change as the supervisor does before it makes it, and returns it with its number.
func (l *Log) Announce(e diag.Event) diag.Event {
	l.t.Helper()
	l.changes++
	e.Change, e.State, e.ToState = l.changes, State(e.Path), State(e.To)
	e.Exists = e.State.Mode != 0
	err := l.Prepare(e)
	harness.Must(l.t, err)
	l.Add(e)
	return e
}

// Do announces a change, has act make it, and logs the outcome.
func (l *Log) Do(e diag.Event, act func() error) *Log {
	l.t.Helper()
	e = l.Announce(e)
	if err := act(); err != nil {
		var isErrno bool
		if e.Errno, isErrno = errors.AsType[syscall.Errno](err); !isErrno {
			l.t.Fatal(err)
		}
	} else if !e.Exists && e.Op.MakesFile() {
		e.State = State(e.Path)
	}
	e.Kind, e.Decision = diag.Outcome, ""
	return l.Add(e)
}

// WriteFile writes a file of the workspace as the run.
func (l *Log) WriteFile(name, content string) *Log {
	l.t.Helper()
	e := Change("create", l.Workspace+"/"+name)
	if State(e.Path).Mode != 0 {
		e.Op, e.Truncates = "write", true
	}
	return l.Do(e, func() error { return os.WriteFile(e.Path, []byte(content), 0o644) })
}

// ReadFile logs that the run has read a file of the workspace.
func (l *Log) ReadFile(name string) *Log {
	e := Read(l.Workspace + "/" + name)
	e.State, e.Exists = State(e.Path), true
	return l.Add(e)
}

// Move renames a file or directory of the workspace as the run.
func (l *Log) Move(from, to string) *Log {
	l.t.Helper()
	e := Rename(l.Workspace+"/"+from, l.Workspace+"/"+to)
	return l.Do(e, func() error { return unix.Rename(e.Path, e.To) })
}

// Remove removes a file or an empty directory of the workspace as the run.
func (l *Log) Remove(name string) *Log {
	l.t.Helper()
	e := Change("remove", l.Workspace+"/"+name)
	return l.Do(e, func() error { return os.Remove(e.Path) })
}

// Put writes a file of the workspace without the run: before it, or behind its back.
func (l *Log) Put(name, content string) *Log {
	l.t.Helper()
	path := l.Workspace + "/" + name
	harness.Must(l.t, os.MkdirAll(filepath.Dir(path), 0o755))
	harness.Must(l.t, os.WriteFile(path, []byte(content), 0o644))
	return l
}

// InCall logs a tool call during which work is done.
func (l *Log) InCall(tool, arguments string, work func()) *Log {
	start := Call("start", tool, "1")
	start.Arguments = arguments
	l.Add(start)
	work()
	return l.Add(Call("end", tool, "1"))
}
