package review

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"ksupervise/internal/audit"
	"ksupervise/internal/autorun"
)

// What a run's changes to a path came to.
const (
	wasCreated   = "created"
	wasModified  = "modified"
	wasRemoved   = "removed"
	wasMoved     = "moved in"  // with its directory
	wasLinked    = "linked"    // given another name, under which it may have been changed
	wasTemporary = "temporary" // not there before, and not there after
	wasOpened    = "unchanged" // opened for writing, and left as it was
	wasUnknown   = "unknown"   // the run was killed in the middle of the change
	wasTouched   = "touched"   // the log does not say how it ended
)

// A Change is a path that the run changed.
type Change struct {
	Path    Text   `json:"path"`
	Outcome string `json:"outcome"`
	Ops     []Text `json:"ops,omitempty"`
	Link    Text   `json:"link,omitempty"` // where it leads, if it ended as a symbolic link
	Flag    string `json:"flag,omitempty"` // why it may later run unsupervised
	Via     Text   `json:"via,omitempty"`  // the other name of this file by which it was changed
	// Lost says what the run did to the content that the path had before: removed, overwritten or replaced.
	Lost string `json:"lost,omitempty"`
	// Restorable says that such content was kept, and NotRestorable why not.
	Restorable    bool   `json:"restorable,omitempty"`
	NotRestorable string `json:"notRestorable,omitempty"`
	// Outside is what somebody else made of the file after the run's last change to it.
	Outside *audit.Content `json:"editedOutside,omitempty"`
	audit.Content
	Use

	existed   bool
	present   bool    // after the changes so far
	original  bool    // it holds a file from before the run
	last      Text    // the outcome of its last change
	made      bool    // some change to it is known to have been made
	unchanged bool    // every output record so far says so
	outputs   int     // how many such records it has
	from      *Change // what was last renamed to this path
	changedAt int     // Run.taken at its last change or output record
	movedAt   int     // the same when it was last renamed as a directory
}

func (r *Run) takeChange(e *audit.Record) {
	makes := slices.Contains([]Text{"create", "mkdir", "mknod", "symlink"}, e.Op)
	from := r.touch(e, e.Path, e.Exists || !makes)
	if e.To != "" {
		takeNewName(e, from, r.touch(e, e.To, e.Replaces))
	}
	switch {
	case e.Op == "remove":
		from.lose(e, "removed")
		from.present = false
	case e.Op == "truncate" || e.Truncates:
		from.lose(e, "overwritten")
	case e.Op == "rename" && e.Directory && e.Outcome == audit.Done:
		from.movedAt = r.taken
	}
}

func takeNewName(e *audit.Record, from, to *Change) {
	if e.Op != "rename" {
		return
	} else if e.Exchange {
		to.from, from.from, to.original, from.original = from, to, from.original, to.original
		return
	}
	to.lose(e, "replaced")
	to.from, to.original, from.original, from.present = from, from.original, false, false
}

func (c *Change) lose(e *audit.Record, how string) {
	if c.original && !e.Directory && e.Outcome != audit.Unknown {
		c.Lost = how
	}
	c.original = false
}

// touch returns the row of a changed path, or one that is thrown away if there is no room.
func (r *Run) touch(e *audit.Record, path Text, existed bool) *Change {
	c, fresh := r.change(path)
	if c == nil {
		return new(Change)
	} else if fresh {
		c.existed, c.original = existed, existed
	}
	c.Ops = appendNew(c.Ops, e.Op)
	c.add(e)
	c.present, c.last, c.made = true, e.Outcome, c.made || e.Outcome != audit.Unknown
	if e.Outcome != audit.Unknown { // such a change comes after the record of its result
		c.Content, c.Link, c.Outside, c.changedAt = audit.Content{}, "", nil, r.taken
	}
	return c
}

func (r *Run) takeOutput(e *audit.Record) {
	c, _ := r.change(e.Path)
	if c == nil {
		return
	}
	c.Content, c.Link, c.Via, c.Outside = e.Content, clip(e.To, maxField), clip(e.Via, maxField), nil
	c.unchanged, c.outputs, c.changedAt = e.Unchanged && (c.unchanged || c.outputs == 0), c.outputs+1, r.taken
}

func (r *Run) takeOutsideEdit(e *audit.Record) {
	if c := r.changed(e.Path); c != nil {
		c.Outside = &e.Content
	}
	if edit, fresh := r.OutsideEdits.row(number(e.Seq), len(e.Path)); fresh {
		*edit = OutsideEdit{e.Path, e.Time, e.Content}
	}
}

// An OutsideEdit is a change that no process of the run made, to a file that the run had finished.
type OutsideEdit struct {
	Path    Text      `json:"path"`
	Noticed time.Time `json:"noticed"`
	audit.Content
}

// conclude says what the changes to each path came to, once the whole log is read.
func (r *Run) conclude() {
	for _, c := range slices.Concat(r.Changes.Rows, r.Flagged.Rows, r.Scratch.Rows) {
		if r.leftWithDirectory(c) {
			c.Content, c.present = audit.Content{State: audit.StateAbsent}, false
		}
		if c.last == "" && c.seemsUnharmed() {
			c.Lost = ""
		}
		r.concludeChange(c)
	}
}

func (r *Run) concludeChange(c *Change) {
	stateKnown := c.State != "" && c.State != audit.StateUnknown
	absent := c.State == audit.StateAbsent || !stateKnown && !c.present
	// A file made with O_TMPFILE is linked from a name that never was.
	linked := c.existed && slices.Equal(c.Ops, []Text{"link"})
	switch other := r.changed(c.Via); {
	case c.last == audit.Unknown && (!c.made || !stateKnown):
		c.Outcome = wasUnknown
	case c.Count == 0 && other != nil:
		c.Outcome, c.Use = wasModified, other.Use
	case c.Count == 0 && c.State != audit.StateAbsent:
		r.traceArrival(c)
	case !stateKnown && c.last != audit.Done:
	case absent && c.existed && !linked:
		c.Outcome = wasRemoved
	case absent:
		c.Outcome = wasTemporary
	case linked:
		c.Outcome = wasLinked
	case c.unchanged && slices.Equal(c.Ops, []Text{"write"}):
		c.Outcome = wasOpened
	case c.existed:
		c.Outcome = wasModified
	default:
		c.Outcome = wasCreated
	}
}

// seemsUnharmed reports whether the final state shows that the change which would have destroyed
// c failed. The log of an early release has no better evidence.
func (c *Change) seemsUnharmed() bool {
	if c.Lost == "replaced" {
		return c.State == audit.StateDirectory || c.from.State != audit.StateAbsent
	}
	return c.Lost == "removed" && len(c.Ops) == 1 && c.State != audit.StateAbsent
}

// leftWithDirectory reports whether a directory above c was renamed after c's last output record.
func (r *Run) leftWithDirectory(c *Change) bool {
	for end := len(c.Path) - 1; end > 0 && c.outputs > 0; end-- {
		if c.Path[end] != '/' {
			continue
		}
		if dir := r.changed(c.Path[:end]); dir != nil && dir.movedAt > c.changedAt {
			return true
		}
	}
	return false
}

// traceArrival explains a path that came with a renamed directory. If the run had made
// it under the directory's former name, it is created; else it is the mover's doing.
func (r *Run) traceArrival(c *Change) {
	c.Outcome = wasMoved
	for end := len(c.Path) - 1; end > 0; end-- {
		if c.Path[end] != '/' {
			continue
		}
		dir := r.changed(c.Path[:end])
		if dir == nil || dir.from == nil {
			continue
		}
		if made := r.changed(dir.from.Path + c.Path[end:]); made != nil && made.Count > 0 && !made.existed {
			c.Outcome, c.Use = wasCreated, made.Use
		} else {
			c.Programs, c.Calls = dir.Programs, dir.Calls
		}
		return
	}
}

// changed returns the row of a path, if it has one.
func (r *Run) changed(path Text) *Change {
	return cmp.Or(r.Changes.byKey[path], r.Flagged.byKey[path], r.Scratch.byKey[path])
}

// change returns the row of a path. Each kind has its own table, so that a heap
// of ordinary changes cannot crowd out a flagged one.
func (r *Run) change(path Text) (c *Change, fresh bool) {
	table, flag := &r.Changes, ""
	relative := string(r.Relative(path))
	if r.isScratch(path) {
		table = &r.Scratch
	} else if flag = autorun.Why(filepath.Base(string(r.Policy.Workspace)) + "/" + relative); flag != "" {
		table = &r.Flagged
	}
	if c, fresh = table.row(path, 0); fresh {
		*c = Change{Path: path, Outcome: wasTouched, Flag: flag}
	}
	return c, fresh
}

func (r *Run) isScratch(path Text) bool {
	return audit.IsScratch(string(r.Policy.Workspace), string(path))
}

// Sorted are a run's changes, by how much they matter to a reviewer.
type Sorted struct {
	Flagged   []*Change // files that later run unsupervised
	Lasting   []*Change // all that differs after the run, the flagged included, apart from Minor
	Destroyed []*Change // those of Lasting that have lost what they held before the run
	Minor     []*Change // temporary and unchanged files, the scratch directory, devices, and directories that are still there
}

// SortChanges sorts the run's changes, each group by path.
func (r *Run) SortChanges() (s Sorted) {
	s.Minor = slices.Clone(r.Scratch.Rows)
	for _, c := range slices.Concat(r.Flagged.Rows, r.Changes.Rows) {
		if c.Outcome == wasTemporary || c.Outcome == wasOpened || c.State == audit.StateDirectory {
			s.Minor = append(s.Minor, c)
		} else if s.Lasting = append(s.Lasting, c); c.Flag != "" {
			s.Flagged = append(s.Flagged, c)
		}
	}
	for _, group := range [][]*Change{s.Flagged, s.Lasting, s.Minor} {
		slices.SortFunc(group, func(a, b *Change) int { return strings.Compare(string(a.Path), string(b.Path)) })
	}
	s.Destroyed = slices.DeleteFunc(slices.Clone(s.Lasting), func(c *Change) bool { return c.Lost == "" })
	// What lies in git's directory and its like is replaced all the time.
	slices.SortStableFunc(s.Destroyed, func(a, b *Change) int { return r.hiddenness(a.Path) - r.hiddenness(b.Path) })
	return s
}
