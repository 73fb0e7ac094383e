package supervisor

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"ksupervise/diag"
	"ksupervise/supervisor/internal/ptrace"
	"ksupervise/supervisor/internal/rootlock"
	"ksupervise/supervisor/internal/tree"
)

// Stage 4, record: the log gets a ruling before anything is done about it, and a change's
// outcome afterwards. What cannot be recorded is not done.

// maxLibraries bounds the memory for telling of each library once.
const maxLibraries = 8192

// errNotRecorded says that the run is over, or is being ended because the log failed.
var errNotRecorded = errors.New("the log takes no more")

// A recorder passes events to the Command's callbacks. It is safe for concurrent use.
type recorder struct {
	record  func(diag.Event) error
	prepare func(diag.Event, bool) (bool, error) // may be nil
	kill    func(error)

	changes atomic.Uint64 // how many have been announced
	stopped atomic.Bool   // nothing more is recorded

	mu        sync.Mutex         // guards the call of record, and libraries
	libraries map[[2]string]bool // by program and path
}

// recordRuling records what must be in the log before the call goes on. It returns the
// ruling to act on, which is a refusal if the change could not be prepared.
func (l *recorder) recordRuling(c call, d ruling) (ruling, error) {
	if d.change != nil && l.prepare != nil {
		switch ready, err := l.prepare(stamped(c.thread.Process, *d.change), c.mayWait); {
		case err != nil:
			refusal := *d.change
			refusal.Decision, refusal.Code, refusal.Reason = diag.Deny, diag.PathDenied, err.Error()
			refusal.Hint = "Make room beside the audit logs, or mend what keeps ksupervise from writing there, and try again."
			d = ruling{errno: unix.EIO, events: []diag.Event{refusal}}
		case !ready:
			return d, errWouldWait
		}
	}
	for _, e := range d.events {
		l.emit(c.thread.Process, e)
	}
	if d.change != nil {
		d.change.Change = l.changes.Add(1)
		l.emit(c.thread.Process, *d.change)
	}
	if l.stopped.Load() {
		return d, errNotRecorded
	}
	return d, nil
}

// recordOutcome sees to it that the log learns how the call ended, whenever that is.
func (l *recorder) recordOutcome(r *resolved, d ruling, answer reply) reply {
	if d.change == nil && d.ifSucceeds == nil {
		return answer
	}
	var made diag.FileState
	if answer.kind == replyDescriptor || answer.kind == replyResult && answer.result == 0 {
		made = r.stateOfNewFile(d)
	}
	process, change, ifSucceeds := r.thread.Process, d.change, d.ifSucceeds
	if answer.kind != replyLetThrough && answer.kind != replyLater {
		l.emitOutcome(process, change, ifSucceeds, answer.result, made)
		return answer
	}
	for i := range ifSucceeds {
		ifSucceeds[i].Held = "" // the file will have been closed
	}
	return answer.then(func(result int64) { l.emitOutcome(process, change, ifSucceeds, result, diag.FileState{}) })
}

func (l *recorder) emitOutcome(p *tree.Process, change *diag.Event, ifSucceeds []diag.Event, result int64, made diag.FileState) {
	if change != nil {
		l.emit(p, outcomeOf(*change, result, made))
	}
	for i := 0; i < len(ifSucceeds) && result >= 0; i++ {
		l.emit(p, ifSucceeds[i])
	}
}

// stateOfNewFile describes what a performed call has just made, if it made a file.
func (r *resolved) stateOfNewFile(d ruling) diag.FileState {
	var made unix.Stat_t
	if d.change == nil || d.change.Exists || unix.Fstatat(r.file.dir.FD, r.file.name, &made, unix.AT_SYMLINK_NOFOLLOW) != nil {
		return diag.FileState{}
	}
	return stateOf(&made)
}

func outcomeOf(change diag.Event, result int64, made diag.FileState) diag.Event {
	change.Kind, change.Decision, change.Held, change.ToHeld = diag.Outcome, "", "", ""
	if change.Errno = unix.Errno(max(-result, 0)); change.Errno >= ptrace.RestartUnlessCaught {
		change.Errno = unix.EINTR
	}
	if made != (diag.FileState{}) {
		change.State = made
	}
	return change
}

func stamped(p *tree.Process, e diag.Event) diag.Event {
	if e.Time = time.Now(); p != nil {
		e.PID, e.Exe = p.PID, p.Exe()
	}
	return e
}

// emit records an event of a process, or of the run if p is nil. If that fails, it ends the run.
func (l *recorder) emit(p *tree.Process, e diag.Event) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if e = stamped(p, e); l.stopped.Load() || e.Kind == diag.Library && !l.isNewLibrary(&e) {
		return
	}
	if err := l.record(e); err != nil {
		l.stopped.Store(true)
		l.kill(fmt.Errorf("the run was stopped: %w", err))
	} else if p != nil {
		p.Refusals.Load().Add(&e)
	}
}

func (l *recorder) isNewLibrary(e *diag.Event) bool {
	key := [2]string{e.Exe, e.Path}
	if l.libraries[key] {
		return false
	}
	if l.libraries == nil || len(l.libraries) >= maxLibraries {
		l.libraries = map[[2]string]bool{}
	}
	l.libraries[key] = true
	return true
}

func (l *recorder) rootMoved(m rootlock.Move) {
	l.emit(nil, diag.Event{Kind: diag.Notice, Reason: fmt.Sprintf("%s was renamed to %s during the run; the log goes on using its first name", m.From, m.To)})
}

func (l *recorder) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.stopped.Store(true)
}
