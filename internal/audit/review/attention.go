package review

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"ksupervise/diag"
	"ksupervise/internal/audit"
)

// A ConcernKind is a reason for a reviewer to look at a run.
type ConcernKind string

// The kinds of concern.
const (
	Missing        ConcernKind = "missing"
	NotIntact      ConcernKind = "not intact"
	Posed          ConcernKind = "another's name"
	UnknownProgram ConcernKind = "unknown program"
	EditedOutside  ConcernKind = "edited from outside"
	WasPruned      ConcernKind = "pruned"
	WasFlagged     ConcernKind = "flagged"
	WasDestroyed   ConcernKind = "destroyed"
	BestEffort     ConcernKind = "best effort"
	WasGranted     ConcernKind = "granted"
	WasRestored    ConcernKind = "restored"
	WasRefused     ConcernKind = "refused"
	HasFailed      ConcernKind = "failed"
)

// ConcernKinds explains each kind, worst first.
var ConcernKinds = []struct {
	Kind    ConcernKind
	Meaning string
}{
	{Missing, "A run was made, and its log is not here."},
	{NotIntact, "The log was changed, has no end, or is not signed with a trusted key."},
	{Posed, "The run gave another user's name than that of the account which made it."},
	{UnknownProgram, "Files were delivered after a program ran that neither the administrator installed nor the site lists."},
	{EditedOutside, "Something other than the run changed one of its files meanwhile."},
	{WasPruned, "The earlier content that had been kept for some run was deleted."},
	{WasFlagged, "The run changed something that other programs will act on later, unsupervised."},
	{WasDestroyed, "The run removed, overwrote or replaced a file that was there before."},
	{BestEffort, "The run went ahead without one of its protections."},
	{WasGranted, "The run was given more access while it ran."},
	{WasRestored, "The changes of an earlier run were taken back."},
	{WasRefused, "The run tried something that it was not allowed, and was stopped from doing it."},
	{HasFailed, "The command ended with an error."},
}

// Rank is 0 for the worst kind, and higher for the others.
func (k ConcernKind) Rank() int {
	for i, known := range ConcernKinds {
		if known.Kind == k {
			return i
		}
	}
	return len(ConcernKinds)
}

// A Concern is one such reason, with what it is about. Its text is safe to print.
type Concern struct {
	Kind   ConcernKind `json:"kind"`
	Detail string      `json:"detail"`
}

// A UserProgram is a program or script that root did not install.
type UserProgram struct {
	Path   Text      `json:"path"`
	SHA256 Text      `json:"sha256,omitempty"`
	First  time.Time `json:"first"`

	number int // of its program record, if it is no script
}

// attention is what a run keeps for Concerns alone.
type attention struct {
	userPrograms Table[UserProgram]
	grants       []string
}

func (r *Run) takeForAttention(e *audit.Record) {
	a := &r.attention
	switch e.Event {
	case diag.Exec:
		if e.UserProgram {
			a.addProgram(UserProgram{Path: e.Exe, First: e.Time, number: e.Program})
		}
		if e.Script != "" {
			a.addProgram(UserProgram{Path: clip(e.Script, maxField), SHA256: clip(e.ScriptSHA256, 64), First: e.Time})
		}
	case diag.Granted:
		a.grants = appendNew(a.grants, Brief(Text(e.Grant.Diag().Flag())).String())
	}
}

func (a *attention) addProgram(p UserProgram) {
	if row, fresh := a.userPrograms.row(p.Path+"\x00"+p.SHA256+number(p.number), 0); fresh {
		*row = p
	}
}

// UserPrograms returns the programs that root did not install, and that had run before some delivered file was finished.
// Which of them made it cannot be told: one program can hand the content to another.
func (r *Run) UserPrograms() (programs []UserProgram) {
	var last time.Time
	for _, d := range r.Delivered.Rows {
		if d.Time.After(last) {
			last = d.Time
		}
	}
	for _, row := range r.attention.userPrograms.Rows {
		p := *row
		if record := r.Programs.byKey[number(p.number)]; p.number != 0 && record != nil {
			p.SHA256 = record.SHA256
		}
		if p.number = 0; !p.First.After(last) || r.Delivered.Omitted > 0 {
			programs = append(programs, p)
		}
	}
	if r.attention.userPrograms.Omitted > 0 && r.DeliveredCount() > 0 {
		programs = append(programs, UserProgram{Path: "more programs than there is room for"})
	}
	return programs
}

// IntegrityConcern returns what a verdict gives cause for. A run that is still going has no end yet, which is none.
func IntegrityConcern(v audit.Verdict) []Concern {
	if v.Result == audit.Intact || v.Running {
		return nil
	}
	return []Concern{{NotIntact, string(v.Result) + ": " + v.Explanation()}}
}

// concerns returns those that the log alone shows. Whether a program is unknown depends on the site's list.
func (r *Run) concerns(changes Sorted) []Concern {
	all := IntegrityConcern(r.Verdict)
	add := func(kind ConcernKind, details ...string) {
		if len(details) > 0 {
			all = append(all, Concern{kind, Some(details)})
		}
	}
	if r.Posed() {
		add(Posed, "it said that it was "+Brief((&audit.Start{User: r.Collected.User, UID: r.Collected.UID}).Name()).String())
	}
	add(EditedOutside, describeAll(r.OutsideEdits.Rows, func(e *OutsideEdit) string { return r.brief(e.Path).String() })...)
	if h := r.history; h != nil { // a file that cannot be opened has none
		add(WasPruned, describeAll(h.Pruned, func(log Text) string { return "what was kept for " + Brief(Name(log)).String() })...)
		if h.Restores != "" {
			add(WasRestored, "it took back "+Brief(Name(h.Restores)).String())
		}
	}
	flagged := describeAll(changes.Flagged, func(c *Change) string { return r.brief(c.Path).String() })
	add(WasFlagged, append(flagged, tooMany(r.Flagged.Omitted)...)...)
	lost := describeAll(r.worthAttention(changes.Destroyed), func(c *Change) string { return fmt.Sprintf("%s (%s)", r.brief(c.Path), c.Lost) })
	add(WasDestroyed, append(lost, tooMany(r.Changes.Omitted)...)...)
	if r.Layers.BestEffort {
		add(BestEffort, Brief(cmp.Or(Text(Join(r.Layers.Weaker, "; ")), "a protection was missing")).String())
	}
	add(WasGranted, r.attention.grants...)
	add(WasRefused, describeAll(r.Refusals.Rows, r.describeRefusal)...)
	if r.Status != nil && *r.Status != 0 {
		add(HasFailed, Ending(*r.Status))
	}
	slices.SortStableFunc(all, func(a, b Concern) int { return a.Kind.Rank() - b.Kind.Rank() })
	return all
}

func (r *Run) describeRefusal(a *Attempt) string {
	if a.Target == "" {
		return fmt.Sprintf("%s (%s)", Brief(a.Op), Brief(a.Reason))
	}
	return fmt.Sprint(Brief(a.Op), " ", r.brief(a.Target))
}

// worthAttention leaves out the files in .git that were replaced or overwritten, as they are by every commit.
func (r *Run) worthAttention(destroyed []*Change) []*Change {
	return slices.DeleteFunc(slices.Clone(destroyed), func(c *Change) bool {
		return c.Lost != "removed" && strings.Contains(string(c.Path), "/.git/")
	})
}

// tooMany keeps a flood of changes from making a run look clean.
func tooMany(omitted int) []string {
	if omitted == 0 {
		return nil
	}
	return []string{"perhaps among the changes that there was no room to follow"}
}

func describeAll[T any](rows []T, describe func(T) string) (texts []string) {
	for _, row := range rows {
		texts = append(texts, describe(row))
	}
	return texts
}

// Some names the first three of some things, and counts the rest.
func Some(names []string) string {
	if len(names) > 3 {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:3], ", "), len(names)-3)
	}
	return strings.Join(names, ", ")
}
