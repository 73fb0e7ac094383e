package review

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"ksupervise/diag"
	"ksupervise/internal/audit"
	"ksupervise/internal/audit/diff"
	"ksupervise/internal/audit/history"
	"ksupervise/internal/audit/store"
)

// The bounds of the diffs that one run shows.
const (
	maxDiffs  = 50
	maxDiffed = 256 << 10
)

// addKept finds out, for each file that the run destroyed, whether its content was kept.
// It does not check the content, or whether the path has changed since; a restore does.
func (r *Run) addKept() {
	whyNone, before := r.readKept(), map[Text]*audit.Snapshot{}
	var ofStore error
	if r.kept != nil {
		for _, c := range r.kept.Changes {
			if !c.Before.IsAbsent() {
				before[Text(c.From())] = c.Before
			}
		}
		if ofStore = r.kept.Store.Check(); errors.Is(ofStore, store.ErrGone) {
			ofStore = store.ErrGone
		}
	}
	for _, c := range r.SortChanges().Destroyed {
		switch saved := cmp.Or(before[c.Path], before[c.From]); {
		case whyNone != "":
			c.NotRestorable = whyNone
		case saved == nil && c.Outcome != history.WasModified: // or it is as it was
			c.NotRestorable = "the log has no copy under this name"
		case saved != nil && saved.NotKept != "":
			c.NotRestorable = "it was not kept: " + saved.NotKept.String()
		case saved != nil && saved.Stored && ofStore != nil:
			c.NotRestorable = diag.Printable(ofStore.Error())
		}
		c.Restorable = c.NotRestorable == ""
	}
}

// readKept returns why nothing of the run can be restored, or "".
func (r *Run) readKept() string {
	if !r.Policy.Keep {
		return "the run was made without --keep"
	} else if r.Verdict.ExitStatus() == 1 {
		return "the log is " + string(r.Verdict.Result)
	}
	var err error
	if r.kept, err = r.history.Kept(r.Verdict, string(r.Policy.Workspace)); err != nil {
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
	From    Text // the path that it had before, if it was renamed
	Lines   []string
	Omitted int    // lines
	Problem string // why there are none
}

// Diffs returns the first changes to text files, flagged files first, and how many
// other files have changed. Only a run with --keep has any.
func (r *Run) Diffs() (diffs []Diff, others int) {
	if r.kept == nil {
		return nil, 0
	}
	defer r.kept.Store.Close()
	pairs := slices.DeleteFunc(diff.Pairs(r.kept), func(p diff.Pair) bool {
		return !p.Before.IsFile() && (p.After == nil || !p.After.IsFile())
	})
	rank := func(p diff.Pair) int {
		if r.Flagged.byKey[p.Path] != nil {
			return -1
		}
		return r.hiddenness(p.Path)
	}
	slices.SortStableFunc(pairs, func(a, b diff.Pair) int { return rank(a) - rank(b) })
	for _, p := range pairs {
		// A new file is its own diff.
		if len(diffs) < maxDiffs && p.After != nil && max(p.Before.Size, p.After.Size) <= maxDiffed &&
			(rank(p) < 0 || p.Before.IsFile() && !strings.Contains(string(p.Path), "/.git/")) {
			if d := r.diff(p); len(d.Lines) > 0 || d.Problem != "" {
				diffs = append(diffs, d)
			}
		}
	}
	return diffs, len(pairs) - len(diffs)
}

func (r *Run) diff(p diff.Pair) Diff {
	d := Diff{Path: p.Path, From: p.From}
	hunks, _, err := diff.Hunks(r.kept, p)
	if err != nil {
		d.Problem = diag.Printable(err.Error())
	}
	if d.Lines, d.Omitted = diff.Brief(hunks); p.Edited && hunks != "" {
		d.Lines = slices.Insert(d.Lines, 0, "@@ also edited from outside the run")
	}
	if p.From != "" {
		d.Lines = slices.Insert(d.Lines, 0, "@@ renamed from "+r.Relative(p.From).String())
	}
	return d
}
