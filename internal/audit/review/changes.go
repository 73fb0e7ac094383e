package review

import (
	"slices"
	"strings"
	"time"

	"ksupervise/internal/audit"
	"ksupervise/internal/audit/history"
)

// A Change is a path that the run changed.
type Change struct {
	*history.Fate
	// Restorable says that the content which it has lost was kept, and NotRestorable why not.
	Restorable    bool   `json:"restorable,omitempty"`
	NotRestorable string `json:"notRestorable,omitempty"`
}

// An OutsideEdit is a change that no process of the run made, to a file that the run had changed.
type OutsideEdit struct {
	Path    Text      `json:"path"`
	Noticed time.Time `json:"noticed"`
	// Open says that somebody else opened the file for writing while the run had it open. What that wrote is not known.
	Open bool `json:"open,omitempty"`
	audit.Content
}

func (r *Run) takeOutsideEdit(e *audit.Record) {
	if edit, fresh := r.OutsideEdits.row(number(e.Seq), len(e.Path)); fresh {
		*edit = OutsideEdit{e.Path, e.Time, e.Open, e.Content}
	}
}

// addChanges fills the tables of changes. Each kind has its own, so that a heap of ordinary changes cannot crowd out a flagged one.
func (r *Run) addChanges() (byPath map[Text]*history.Fate) {
	fates := r.history.Fates()
	byPath = make(map[Text]*history.Fate, len(fates))
	// What is lost comes first, so that it finds room.
	for _, isLost := range []bool{true, false} {
		for _, fate := range fates {
			table := &r.Changes
			if fate.Flag != "" {
				table = &r.Flagged
			} else if r.isScratch(fate.Path) {
				table = &r.Scratch
			}
			if byPath[fate.Path] = fate; isLost == (fate.Lost != "") {
				if c, fresh := table.row(fate.Path, 0); fresh {
					c.Fate = fate
				}
			}
		}
	}
	if r.history.Cut {
		r.Changes.Omitted, r.Flagged.Omitted = r.Changes.Omitted+1, r.Flagged.Omitted+1
	}
	return byPath
}

func (r *Run) isScratch(path Text) bool { return r.history.Roots.IsScratch(string(path)) }

// Sorted are a run's changes, by how much they matter to a reviewer.
type Sorted struct {
	Flagged   []*Change // files that later run unsupervised
	Lasting   []*Change // all that differs after the run, the flagged included, apart from Minor
	Destroyed []*Change // those of Lasting that have lost what they held before the run
	Minor     []*Change // temporary and unchanged files, the scratch directory, devices, and directories that stay where they are
}

// SortChanges sorts the run's changes, each group by path.
func (r *Run) SortChanges() (s Sorted) {
	s.Minor = slices.Clone(r.Scratch.Rows)
	for _, c := range slices.Concat(r.Flagged.Rows, r.Changes.Rows) {
		isPlainDirectory := c.State == audit.StateDirectory && (c.From == "" || c.Outcome == history.WasMoved) && c.Lost == ""
		if (c.Outcome == history.WasTemporary || c.Outcome == history.WasUnchanged || isPlainDirectory) && !c.IsNoted {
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
