package tracker

import (
	"maps"
	"slices"
	"strings"
	"time"

	"ksupervise/internal/audit"
	"ksupervise/internal/audit/hashing"
)

const (
	// outputBudget bounds the memory for following outputs during the run.
	outputBudget = 3 << 20
	// outputOverhead is about what an output takes, apart from its path.
	outputOverhead = 300
	// maxOpenSize is the largest file that is hashed after each tool call while it stays open.
	maxOpenSize = 16 << 20
	maxStreams  = 3
	// restFactor keeps work that is repeated to a few percent of one core.
	restFactor = 30
)

// outputs are the paths that the run has changed.
type outputs struct {
	any      bool
	followed map[string]*output
	size     int                        // of followed
	unhashed map[string]*output         // those of followed that the run may have changed since their last record
	atEnd    pathSet                    // those that are not followed: scratch files, and what did not fit
	streams  map[string]hashing.Version // the files of redirected standard streams, as they were at the start
	job      job
}

// An output is a changed path that is followed during the run.
type output struct {
	author
	changes   int        // how many the run has made
	due       bool       // the process that last changed it has ended
	notBefore time.Time  // keeps a large file that changes often from being hashed all the time
	earlier   audit.Text // its hash when the run first opened it for writing, if known
	logged    *logged    // nil until it has a record
}

// logged is what the latest record of an output says.
type logged struct {
	found
	changes int // of the output, then
	moves   int // of the run, then
}

func newOutputs(spillDir string) outputs {
	return outputs{followed: map[string]*output{}, unhashed: map[string]*output{}, atEnd: pathSet{dir: spillDir}, streams: map[string]hashing.Version{}}
}

// touch notes that the run has changed path.
func (t *Tracker) touch(path string, by author) error {
	if !isLoggable(path) {
		return nil
	}
	all := &t.outputs
	all.any = true
	o := all.followed[path]
	if o == nil {
		if all.size > outputBudget || !t.lasts(path) {
			return all.atEnd.add(path)
		}
		o = new(output)
		all.followed[path], all.size = o, all.size+len(path)+outputOverhead
	}
	o.author, o.due, all.unhashed[path] = by, false, o
	o.changes++
	return nil
}

// noteEarlierContent lets the log tell a file that was only opened for writing from one that was written.
func (t *Tracker) noteEarlierContent(c change) {
	delete(t.outputs.streams, c.path)
	delete(t.outputs.streams, c.to)
	if c.stream && c.op == "write" && !c.truncates && isRegular(c.state) && len(t.outputs.streams) < maxStreams {
		t.outputs.streams[c.path] = hashing.VersionFrom(c.state)
	}
	if o := t.outputs.followed[c.path]; o != nil && o.changes == 1 && c.op == "write" && !c.truncates {
		o.earlier = t.inputs.sums[hashing.VersionFrom(c.state)]
	} else if o != nil && c.op != "write" {
		o.earlier = ""
	}
}

// Exit takes the end of a process. What it wrote is then hashed in the background.
func (t *Tracker) Exit(pid int) {
	due := false
	for _, o := range t.outputs.unhashed {
		o.due = o.due || o.pid == pid
		due = due || o.due
	}
	for _, m := range t.moves.unlisted {
		m.due = m.due || m.pid == pid
		due = due || m.due
	}
	if due {
		t.ask(&t.outputs.job, func() time.Duration { return restFactor * t.hashOutputs(false) })
	}
}

// A candidate is an output that is being looked at while the run goes on.
type candidate struct {
	path string
	*output
	now logged
}

// hashOutputs logs the outputs whose writers have ended or, at the end of a tool call,
// all of them. It returns how long it took to learn which are still open.
func (t *Tracker) hashOutputs(endOfCall bool) (overhead time.Duration) {
	r := t.newReader()
	defer r.close()
	t.listMoves(r, endOfCall)
	candidates := t.candidates(endOfCall)
	if len(candidates) == 0 {
		return 0
	}
	began := time.Now()
	isOpen := t.processes.openForWriting()
	overhead = time.Since(began)
	// All versions are noted before any file is read, so that an edit from outside
	// cannot pass for the run's while a large file is being hashed.
	for _, c := range candidates {
		c.now.found = r.examine(c.path)
	}
	for _, c := range candidates {
		open := c.now.State == audit.StateFile && isOpen(c.now.version.Inode)
		if !open || endOfCall && c.now.version.Size <= maxOpenSize {
			t.hashCandidate(r, c, open)
		}
	}
	t.Locked(t.makeRoom)
	return overhead
}

func (t *Tracker) candidates(all bool) (list []*candidate) {
	t.Locked(func() {
		now := time.Now()
		for path, o := range t.outputs.unhashed {
			if all || o.due && now.After(o.notBefore) {
				list = append(list, &candidate{path, o, logged{changes: o.changes, moves: t.moves.count}})
			}
		}
	})
	slices.SortFunc(list, func(a, b *candidate) int { return strings.Compare(a.path, b.path) })
	return list
}

func (t *Tracker) hashCandidate(r *reader, c *candidate, open bool) {
	began := time.Now()
	r.hash(c.path, &c.now.found)
	if c.now.unsteady && c.now.sameContent(r.examine(c.path)) {
		return // only its ctime moved, so a later round can hash it
	}
	t.Locked(func() {
		c.notBefore = time.Now().Add(restFactor * time.Since(began))
		switch {
		case t.outputs.unhashed[c.path] != c.output: // another round was quicker
		case c.changes != c.now.changes || t.isChanging(c.path) || t.movedSince(c.path, c.now.moves):
		case c.now.State == audit.StateUnknown: // the run may yet make it reachable
		case c.now.State == audit.StateFile && c.now.SHA256 == "" && !c.now.unsteady: // or readable
		case c.now.unsteady && (open || t.isLinked(c.now.version)):
		default:
			t.logOutput(c.path, c.output, c.now, open)
		}
	})
}

// isChanging reports whether a change that concerns path is announced, and has no outcome yet.
func (t *Tracker) isChanging(path string) bool {
	for _, c := range t.announced {
		if audit.Within(path, c.path) || c.to != "" && audit.Within(path, c.to) {
			return true
		}
	}
	return false
}

// logOutput writes an output's record, unless its last one says the same.
func (t *Tracker) logOutput(path string, o *output, now logged, open bool) {
	if o.logged == nil || o.logged.changes != now.changes || !o.logged.sameContent(now.found) {
		t.logFound(path, now.found, Finding{Open: open, Calls: o.calls, Unchanged: o.earlier != "" && o.earlier == now.SHA256})
	}
	if o.logged = &now; !open {
		delete(t.outputs.unhashed, path)
	}
}

// logFound completes f, and logs it as the run's output.
func (t *Tracker) logFound(path string, now found, f Finding) {
	f.Kind, f.Path, f.Content, f.Link = audit.Output, path, now.Content, now.link
	if l := t.linked[now.id()]; l != nil && l.path != path {
		f.Via = l.path
	}
	if before, ok := t.outputs.streams[path]; ok && before == now.version {
		f.Unchanged = true
	}
	t.Log(f)
	t.inputs.remember(now)
	if now.State == audit.StateFile && now.version.Size > 0 && !f.Unchanged && !audit.IsScratch(t.Workspace, path) {
		t.wantInputs()
	}
}

// makeRoom stops following the outputs that have their record, if memory is short.
// An edit from outside to one of them then goes unnoticed, but is still not credited to the run.
func (t *Tracker) makeRoom() {
	all := &t.outputs
	if all.size < outputBudget*3/4 {
		return
	}
	for path := range all.followed {
		if all.unhashed[path] == nil {
			delete(all.followed, path)
			all.size -= len(path) + outputOverhead
		}
	}
}

// isSettled reports whether the run has done nothing to an output since its last record.
func (t *Tracker) isSettled(path string, o *output) bool {
	return o != nil && t.outputs.unhashed[path] == nil && !t.movedSince(path, o.logged.moves) && !t.isLinked(o.logged.version)
}

// editedOutside reports whether path held a file that the run had finished, and now has another version.
func (t *Tracker) editedOutside(path string, now hashing.Version) bool {
	o := t.outputs.followed[path]
	return t.isSettled(path, o) && o.logged.State == audit.StateFile && o.logged.version != now
}

// logOutsideEdit logs what somebody else has made of an output. A new time or mode alone is no edit.
func (t *Tracker) logOutsideEdit(path string, now found) {
	t.Locked(func() {
		if !t.editedOutside(path, now.version) || now.State == audit.StateUnknown {
			return
		}
		last := t.outputs.followed[path].logged
		if !last.sameContent(now) {
			t.Log(Finding{Kind: audit.Outside, Path: path, Content: now.Content, Link: now.link})
		}
		last.found = now
		t.inputs.remember(now)
	})
}

// finishOutputs logs the last state of each changed path. Nothing else uses the tracker by now.
func (t *Tracker) finishOutputs(r *reader) (complete bool) {
	all := &t.outputs
	for _, path := range slices.Sorted(maps.Keys(all.followed)) {
		o := all.followed[path]
		if t.isSettled(path, o) && o.logged.State != audit.StateFile { // only a file's edit from outside is logged
			continue
		}
		if now := t.examineAtEnd(r, path); !t.isSettled(path, o) {
			r.hash(path, &now)
			if !t.Locked(func() { t.logOutput(path, o, logged{found: now, changes: o.changes}, false) }) {
				return false
			}
		} else if t.editedOutside(path, now.version) {
			r.hash(path, &now)
			t.logOutsideEdit(path, now)
		}
	}
	return all.atEnd.drain(func(path string) bool {
		if all.followed[path] != nil {
			return true
		}
		now := t.examineAtEnd(r, path)
		r.hash(path, &now)
		return t.Locked(func() { t.logFound(path, now, Finding{}) })
	}) == nil
}

func (t *Tracker) examineAtEnd(r *reader, path string) found {
	if err := t.moves.failures[path]; err != nil {
		return unreachable(err)
	}
	return r.examine(path)
}
