package review

import (
	"cmp"
	"slices"
	"strings"

	"ksupervise/diag"
	"ksupervise/internal/audit"
	"ksupervise/internal/audit/keep"
)

// The bounds of the diffs that one run shows.
const (
	maxDiffs     = 50
	maxDiffLines = 200
	maxDiffWidth = 400
	maxDiffed    = 256 << 10
)

// kept is what a run with --keep saved.
type kept struct {
	history *keep.History
	changes []keep.Change
}

// addKept finds out, for each file that the run destroyed, whether its content was kept.
func (r *Run) addKept(trust audit.Trust) {
	whyNone := r.readKept(trust)
	byPath := map[Text]keep.Change{}
	for _, c := range r.kept.changes {
		byPath[c.Path] = c
	}
	for _, c := range r.SortChanges().Destroyed {
		saved, ok := byPath[c.Path]
		switch {
		case whyNone != "":
			c.NotRestorable = whyNone
		case ok:
			c.NotRestorable = r.kept.history.Lost(saved)
		default:
			c.NotRestorable = "the log has no copy under this name"
		}
		c.Restorable = c.NotRestorable == ""
	}
}

// readKept returns why nothing of the run can be restored, or "".
func (r *Run) readKept(trust audit.Trust) string {
	if !r.Policy.Keep {
		return "the run was made without --keep"
	} else if r.Verdict.ExitStatus() == 1 {
		return "the log is " + string(r.Verdict.Result)
	}
	trust.Head = r.Verdict.Head
	history, err := keep.Read(string(r.Verdict.File), trust)
	if err == nil && history.Verdict.ExitStatus() == 1 {
		return "the log changed while it was read"
	} else if err == nil {
		r.kept.history = history
		r.kept.changes, err = history.Changes(0)
	}
	if err != nil {
		return diag.Printable(err.Error())
	}
	return ""
}

// Restoring says whether the destroyed files can be put back, and how.
func (r *Run) Restoring(destroyed []*Change) string {
	lost := slices.DeleteFunc(slices.Clone(destroyed), func(c *Change) bool { return c.Restorable })
	command := "`ksupervise audit restore " + r.ShortID().String() + "`"
	switch {
	case len(lost) == 0:
		return "kept, so " + command + " can take the run back"
	case len(lost) < len(destroyed):
		return Count(len(lost), "file") + " not kept; " + command + " can put back the rest"
	}
	return "cannot be restored: " + cmp.Or(lost[0].NotRestorable, "nothing was kept")
}

// A Diff is how a run changed one file. Its text is safe to print.
type Diff struct {
	Path    Text
	Lines   []string
	Omitted int    // lines
	Problem string // why there are none
}

// Diffs returns the first changes to text files, flagged files first, and how many
// other files have changed. Only a run with --keep has any.
func (r *Run) Diffs() (diffs []Diff, others int) {
	changes := slices.DeleteFunc(slices.Clone(r.kept.changes), func(c keep.Change) bool {
		return c.Before.State != audit.StateFile && (c.After == nil || c.After.State != audit.StateFile)
	})
	rank := func(c keep.Change) int {
		if r.Flagged.byKey[c.Path] != nil {
			return -1
		}
		return r.hiddenness(c.Path)
	}
	slices.SortStableFunc(changes, func(a, b keep.Change) int { return rank(a) - rank(b) })
	for _, c := range changes {
		// A new file is its own diff. Without an After, the diff would be with whatever the path holds today.
		if len(diffs) < maxDiffs && c.After != nil && max(c.Before.Size, c.After.Size) <= maxDiffed &&
			(rank(c) < 0 || c.Before.State == audit.StateFile && !strings.Contains(string(c.Path), "/.git/")) {
			if d := r.diff(c); len(d.Lines) > 0 || d.Problem != "" {
				diffs = append(diffs, d)
			}
		}
	}
	return diffs, len(changes) - len(diffs)
}

func (r *Run) diff(c keep.Change) Diff {
	d := Diff{Path: c.Path}
	text, err := r.kept.history.Diff(c)
	if err != nil {
		d.Problem = diag.Printable(err.Error())
	}
	_, hunks, _ := strings.Cut(text, "\n@@")
	if hunks == "" || c.After.State == audit.StateAbsent && !c.Before.Stored { // binary, or only moved
		return d
	}
	for line := range strings.Lines("@@" + hunks) {
		if len(d.Lines) == maxDiffLines {
			d.Omitted++
		} else {
			d.Lines = append(d.Lines, string(clip(Text(strings.TrimRight(line, "\r\n")), maxDiffWidth)))
		}
	}
	return d
}
