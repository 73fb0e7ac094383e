// Package coredump tells the log of core dumps. That is the one file that a process can make without
// a system call. The kernel writes it with the process's own rights, so normally the floor refuses it,
// and the log says so. Where changes are only checked, it is written, and the log has it as a change.
package coredump

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"ksupervise/diag"
	"ksupervise/supervisor/internal/proc"
	"ksupervise/supervisor/internal/tree"
)

// Expected has, for each process that has just got a signal which may dump core, where the file would go.
// It belongs to the trace thread.
type Expected map[*tree.Process]expectedCore

type expectedCore struct {
	dir, pattern string // the working directory, and the sysctl kernel.core_pattern
	since        time.Time
}

var dumpingSignals = []unix.Signal{
	unix.SIGQUIT, unix.SIGILL, unix.SIGTRAP, unix.SIGABRT, unix.SIGBUS, unix.SIGFPE, unix.SIGSEGV, unix.SIGXCPU, unix.SIGXFSZ, unix.SIGSYS,
}

// Signalled notes what can no longer be found out once the process is dead.
func (c Expected) Signalled(t *tree.Thread, signal unix.Signal) {
	var limit unix.Rlimit
	if !slices.Contains(dumpingSignals, signal) || unix.Prlimit(t.PID, unix.RLIMIT_CORE, nil, &limit) != nil || limit.Cur == 0 {
		return
	}
	// A pattern that starts with | or @ gives the dump to a collector, and is no file of the tree's.
	if pattern := strings.TrimSpace(proc.Read("/proc/sys/kernel/core_pattern")); pattern != "" && !strings.ContainsAny(pattern[:1], "|@") {
		dir, _ := os.Readlink(proc.Path(t.TID, "cwd"))
		c[t.Process] = expectedCore{dir, pattern, time.Now()}
	}
}

// Ended returns the event for the core dump of a process that has ended, if it was to have one.
func (c Expected) Ended(p *tree.Process, status unix.WaitStatus) (diag.Event, bool) {
	expected, ok := c[p]
	if delete(c, p); !ok || !status.Signaled() || !slices.Contains(dumpingSignals, status.Signal()) {
		return diag.Event{}, false
	}
	if !status.CoreDump() {
		return diag.Event{Kind: diag.Notice, Reason: filepath.Base(p.Exe()) + " crashed, and left no core dump: only the supervisor may make files in the sandbox"}, true
	}
	if path, stat := expected.find(); path != "" {
		return diag.Event{Kind: diag.File, Op: diag.OpCreate, Path: path, Write: true, State: diag.StateOf(&stat), Decision: diag.Allow, Reason: "it is a core dump"}, true
	}
	return diag.Event{Kind: diag.Notice, Reason: filepath.Base(p.Exe()) + " dumped core to a file named like " + expected.pattern + ", from " + expected.dir}, true
}

// find returns the newest file that fits the pattern, if it has changed since the signal.
func (e expectedCore) find() (path string, newest unix.Stat_t) {
	const clockGrain = 20 * time.Millisecond
	pattern := regexp.MustCompile(`%.`).ReplaceAllString(e.pattern, "*") + "*"
	if !filepath.IsAbs(pattern) {
		pattern = regexp.MustCompile(`[\\*?[]`).ReplaceAllString(e.dir, `\$0`) + "/" + pattern
	}
	candidates, _ := filepath.Glob(pattern)
	for _, candidate := range candidates {
		var stat unix.Stat_t
		if unix.Lstat(candidate, &stat) == nil && stat.Ctim.Nano() > max(newest.Ctim.Nano(), e.since.Add(-clockGrain).UnixNano()) {
			path, newest = candidate, stat
		}
	}
	return path, newest
}
