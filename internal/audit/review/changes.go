package review

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"ksupervise/internal/audit"
	"ksupervise/internal/autorun"
)

// scratchName is the directory of a workspace that holds temporary files and caches.
const scratchName = ".kernelcad-sandbox"

// What a run's changes to a path came to.
const (
	wasCreated   = "created"
	wasModified  = "modified"
	wasRemoved   = "removed"
	wasMoved     = "moved in"  // with its directory
	wasLinked    = "linked"    // given another name, under which it may have been changed
	wasTemporary = "temporary" // not there before, and not there after
	wasTouched   = "touched"   // the log does not say how it ended
)

// A Change is a path that the run was allowed to change.
type Change struct {
	Path    Text   `json:"path"`
	Outcome string `json:"outcome"`
	Ops     []Text `json:"ops,omitempty"`
	Link    Text   `json:"link,omitempty"` // where it leads, if it ended as a symbolic link
	Flag    string `json:"flag,omitempty"` // why it may later run unsupervised
	audit.Content
	Use

	existed bool
	from    *Change // what was last renamed to this path
}

func (r *Run) takeChange(e *audit.Record) {
	makes := slices.Contains([]Text{"create", "mkdir", "mknod", "symlink"}, e.Op)
	from := r.touch(e, e.Path, e.Exists || !makes)
	if e.To == "" {
		return
	}
	if to := r.touch(e, e.To, e.Replaces); to != nil && e.Op == "rename" {
		to.from = from
	}
}

func (r *Run) touch(e *audit.Record, path Text, existed bool) *Change {
	c, fresh := r.change(path)
	if fresh {
		c.existed = existed
	}
	if c != nil {
		c.Ops = appendNew(c.Ops, e.Op)
		c.add(e)
	}
	return c
}

func (r *Run) takeOutput(e *audit.Record) {
	c, _ := r.change(e.Path)
	if c == nil {
		return
	}
	c.Content, c.Link = e.Content, clip(e.To, maxField)
	// A file made with O_TMPFILE is linked from a name that never was.
	linked := c.existed && slices.Equal(c.Ops, []Text{"link"})
	switch absent := e.State == audit.StateAbsent; {
	case e.State == audit.StateUnknown:
	case absent && c.existed && !linked:
		c.Outcome = wasRemoved
	case absent:
		c.Outcome = wasTemporary
	case c.Count == 0:
		r.traceArrival(c)
	case linked:
		c.Outcome = wasLinked
	case c.existed:
		c.Outcome = wasModified
	default:
		c.Outcome = wasCreated
	}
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
	if within(relative, scratchName) || within(relative, "/dev") || within(relative, "/proc") {
		table = &r.Scratch
	} else if flag = autorun.Why(filepath.Base(string(r.Policy.Workspace)) + "/" + relative); flag != "" {
		table = &r.Flagged
	}
	if c, fresh = table.row(path, 0); fresh {
		*c = Change{Path: path, Outcome: wasTouched, Flag: flag}
	}
	return c, fresh
}

func within(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && (rest == "" || rest[0] == '/')
}

// Sorted are a run's changes, by how much they matter to a reviewer.
type Sorted struct {
	Flagged []*Change // files that later run unsupervised
	Lasting []*Change // all that differs after the run, the flagged included, apart from Minor
	Minor   []*Change // temporary files, the scratch directory, devices, and directories that are still there
}

// SortChanges sorts the run's changes, each group by path.
func (r *Run) SortChanges() (s Sorted) {
	s.Minor = slices.Clone(r.Scratch.Rows)
	for _, c := range slices.Concat(r.Flagged.Rows, r.Changes.Rows) {
		if c.Outcome == wasTemporary || c.State == audit.StateDirectory {
			s.Minor = append(s.Minor, c)
		} else if s.Lasting = append(s.Lasting, c); c.Flag != "" {
			s.Flagged = append(s.Flagged, c)
		}
	}
	for _, group := range [][]*Change{s.Flagged, s.Lasting, s.Minor} {
		slices.SortFunc(group, func(a, b *Change) int { return strings.Compare(string(a.Path), string(b.Path)) })
	}
	return s
}
