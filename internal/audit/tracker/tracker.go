// Package tracker follows the files that a run reads and changes, and hashes each at
// the moment that counts: an output when its writer or its tool call ends, and an
// input as it was when read.
//
// The methods that take events never touch a file system, so the thread that traces
// the run may call them. The work is done in the background, before a change, and in Finish.
package tracker

import (
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"ksupervise/diag"
	"ksupervise/internal/audit"
	"ksupervise/internal/audit/hashing"
)

// A Finding is what the tracker has learnt of a file. It becomes one record.
type Finding struct {
	Kind diag.Kind // audit.Output, audit.Outside, audit.Input or diag.Notice
	Path string
	audit.Content
	Link      string // where a symbolic link leads
	Via       string // the other name of this file by which the run changed it
	Open      bool   // the run still has the file open for writing
	Unchanged bool   // it was opened for writing, and holds what it held before
	Calls     []int  // the tool calls that were in flight when it was changed
	Input     int
	Reason    string // of a notice
}

// Config ties a tracker to its log.
type Config struct {
	Workspace string
	Writable  []string // the other writable roots
	SpillDir  string   // takes the paths that do not fit in memory
	Budget    *hashing.Budget
	// Locked runs work under the log's lock, which also guards the tracker. Once the
	// log takes no more records it reports false, and does not run work.
	Locked func(work func()) bool
	// Log writes a record. It is called under that lock.
	Log func(Finding)
}

// A Tracker follows one run. BeforeChange, Announce, Outcome, Read and Exit need the log's
// lock; EndOfCall and Finish take it themselves.
type Tracker struct {
	Config
	roots     roots
	processes processes

	announced []change // changes whose outcome is still to come
	outputs   outputs
	moves     moves
	linked    map[fileID]*linkedFile
	inputs    inputs

	finishing chan struct{} // closed by Finish
	working   sync.WaitGroup
}

// A change is what the tracker needs of an event.
type change struct {
	number              uint64
	op, path, to        string
	state, toState      diag.FileState
	exchange, truncates bool
	certain             bool // the supervisor said that it succeeded
	stream              bool // it has no outcome, as the write of a redirected standard stream has not
	author
}

// An author is the process that made a change, and the tool calls in flight then.
type author struct {
	pid   int
	calls []int
}

// A fileID is the same for all the names of one file.
type fileID struct{ device, inode uint64 }

// New opens the writable roots, so that their files can be found even if they are renamed.
func New(c Config) *Tracker {
	return &Tracker{
		Config: c, roots: openRoots(append([]string{c.Workspace}, c.Writable...)),
		linked: map[fileID]*linkedFile{}, finishing: make(chan struct{}),
		outputs: newOutputs(c.SpillDir), moves: newMoves(c.SpillDir), inputs: newInputs(),
	}
}

// Announce takes a change that is about to be made. If no outcome will follow, it counts as made.
func (t *Tracker) Announce(e *diag.Event, calls []int) error {
	c := change{e.Change, string(e.Op), e.Path, e.To, e.State, e.ToState, e.Exchange, e.Truncates, false, false, author{e.PID, calls}}
	if c.stream = e.Change == 0; c.stream {
		return t.apply(c)
	}
	t.announced = append(t.announced, c)
	return nil
}

// Outcome takes the result of an announced change. One that failed leaves no trace.
func (t *Tracker) Outcome(e *diag.Event) error {
	i := slices.IndexFunc(t.announced, func(c change) bool { return c.number == e.Change })
	if i < 0 {
		return nil
	}
	c := t.announced[i]
	if t.announced = slices.Delete(t.announced, i, i+1); e.Errno != 0 {
		return nil
	}
	if c.certain = true; c.op == "create" {
		delete(t.linked, fileID{e.State.Device, e.State.Inode}) // a new file has the inode of one that is gone
	}
	return t.apply(c)
}

func (t *Tracker) apply(c change) error {
	// A link's source counts, because it can be changed under its new name.
	for _, path := range []string{c.path, c.to} {
		if err := t.touch(path, c.author); err != nil {
			return err
		}
	}
	t.noteEarlierContent(c)
	t.noteLinks(c)
	if (c.op == "create" || c.op == "truncate" || c.truncates) && t.lasts(c.path) {
		t.wantInputs()
	}
	return t.noteMoves(c)
}

// lasts reports whether path is one that people will look at after the run.
func (t *Tracker) lasts(path string) bool {
	return t.roots.holding(path) != nil && !audit.IsScratch(t.Workspace, path)
}

// BeforeChange returns the hashing of what a change is about to destroy, if the log will need it: a
// file that the run has read, or an output that somebody else has edited. It returns nil if there is
// none. The work takes the log's lock itself.
func (t *Tracker) BeforeChange(e *diag.Event) (work func()) {
	var jobs []func(*reader)
	for _, f := range []heldFile{{e.Path, e.Held, e.State}, {e.To, e.ToHeld, e.ToState}} {
		if f.path == "" {
			continue
		}
		if t.editedOutside(f.path, hashing.VersionFrom(f.state)) {
			jobs = append(jobs, func(r *reader) { t.logOutsideEdit(f.path, r.examineHeld(f)) })
		}
		jobs = append(jobs, t.inputsAtRisk(e, f)...)
	}
	if len(jobs) == 0 {
		return nil
	}
	return t.inOrder(jobs)
}

func (t *Tracker) inOrder(jobs []func(*reader)) func() {
	return func() {
		r := t.newReader()
		defer r.close()
		for _, job := range jobs {
			job(r)
		}
	}
}

// EndOfCall starts to hash all that the run has changed and read so far. The channel
// is closed when that is in the log.
func (t *Tracker) EndOfCall() <-chan struct{} {
	done, started := make(chan struct{}), false
	t.Locked(func() {
		if started = t.hasWork() && !t.isFinishing(); started {
			t.working.Go(func() {
				defer close(done)
				t.hashOutputs(true)
				t.hashInputs()
			})
		}
	})
	if !started {
		close(done)
	}
	return done
}

func (t *Tracker) hasWork() bool {
	return len(t.outputs.unhashed) > 0 || len(t.moves.unlisted) > 0 || t.inputs.wanted && len(t.inputs.unhashed) > 0
}

// HasChanges reports whether Finish has anything to look at. It needs the log's lock.
func (t *Tracker) HasChanges() bool { return t.outputs.any || len(t.announced) > 0 }

// Finish logs what became of each changed path, and reports whether every one has its
// record. The run's processes must have ended.
func (t *Tracker) Finish() (complete bool) {
	defer t.roots.close()
	complete = true
	open := t.Locked(func() {
		close(t.finishing)
		for _, c := range t.announced { // its process was killed, so it may have been made
			complete = t.apply(c) == nil && complete
		}
		t.announced = nil
	})
	if !open {
		return false
	}
	t.working.Wait()
	r := t.newReader()
	defer r.close()
	complete = t.listRemainingMoves(r) && complete
	t.findOtherNames(r)
	complete = t.finishOutputs(r) && complete
	t.finishInputs()
	return complete
}

func (t *Tracker) isFinishing() bool {
	select {
	case <-t.finishing:
		return true
	default:
		return false
	}
}

// gatherFor is how long a background job waits for more of its kind.
const gatherFor = 10 * time.Millisecond

// A job runs in the background when asked to, one round at a time.
type job struct{ asked chan struct{} }

// ask has work run soon. Work returns how long to rest afterwards. The caller holds the log's lock.
func (t *Tracker) ask(j *job, work func() time.Duration) {
	if t.isFinishing() {
		return
	}
	if j.asked == nil {
		j.asked = make(chan struct{}, 1)
		t.working.Go(func() { t.serve(j.asked, work) })
	}
	select {
	case j.asked <- struct{}{}:
	default:
	}
}

func (t *Tracker) serve(asked <-chan struct{}, work func() time.Duration) {
	for rested := time.Now(); ; rested = time.Now().Add(work()) {
		select {
		case <-asked:
		case <-t.finishing:
			return
		}
		select {
		case <-time.After(max(gatherFor, time.Until(rested))):
		case <-t.finishing:
			return
		}
	}
}

func (t *Tracker) notice(reason string) {
	t.Locked(func() { t.Log(Finding{Kind: diag.Notice, Reason: reason}) })
}

func isRegular(s diag.FileState) bool   { return s.Mode&unix.S_IFMT == unix.S_IFREG }
func isDirectory(s diag.FileState) bool { return s.Mode&unix.S_IFMT == unix.S_IFDIR }

// isLoggable is false for the name of a pipe or socket, and for a path that the log would cut.
func isLoggable(path string) bool { return filepath.IsAbs(path) && len(path) <= audit.MaxText }
