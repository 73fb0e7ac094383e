package queue

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"

	"ksupervise/internal/audit"
	"ksupervise/internal/audit/index"
	"ksupervise/internal/audit/review"
	"ksupervise/internal/audit/signoff"
)

// An Item is something to review: a run, a file that should be a log, or a gap where runs are missing.
type Item struct {
	review.Entry
	SignOffs []signoff.SignOff `json:"signOffs,omitempty"` // oldest first

	Verdict audit.Verdict   `json:"-"`
	Subject signoff.Subject `json:"-"` // what a sign-off of the item as it is now holds

	signOffDir string
}

// gapIntegrity stands where a log has the result of verifying it.
const gapIntegrity audit.Integrity = "missing"

// IsGap reports whether the item stands for missing runs.
func (i *Item) IsGap() bool { return i.Integrity == gapIntegrity }

// ID names the item for as long as its log stays in its place.
func (i *Item) ID() string {
	if i.IsGap() {
		return string(i.Subject.SHA256[:24])
	}
	return fmt.Sprintf("%.12x", sha256.Sum256([]byte(i.File)))
}

// Signable reports whether the item can be signed off at all.
func (i *Item) Signable() bool { return !i.Verdict.Running && i.Subject.SHA256 != "" }

// OnlyOwnSignOffs reports whether the run is signed off, but by nobody other than its own user.
func (i *Item) OnlyOwnSignOffs() bool {
	return len(i.SignOffs) > 0 && !slices.ContainsFunc(i.SignOffs, func(s signoff.SignOff) bool { return !s.OwnRun })
}

// Has reports whether the item needs attention for that reason.
func (i *Item) Has(kind review.ConcernKind) bool {
	return slices.ContainsFunc(i.Attention, func(c review.Concern) bool { return c.Kind == kind })
}

// WorstFirst orders items by their worst concern, then their next, and so on. Among equals the newest comes first.
func WorstFirst(a, b *Item) int {
	for n := range min(len(a.Attention), len(b.Attention)) {
		if order := a.Attention[n].Kind.Rank() - b.Attention[n].Kind.Rank(); order != 0 {
			return order
		}
	}
	return cmp.Or(len(b.Attention)-len(a.Attention), b.Started.Compare(a.Started))
}

// Describe returns the item of a log. What a witness says of it overrides the log's own verdict.
func (q *Queue) Describe(log *index.Log) *Item {
	item := &Item{Entry: log.Entry, Verdict: log.Verdict, Subject: signoff.Subject{Run: log.Run, SHA256: log.SHA256}, signOffDir: q.signOffDir(string(log.File))}
	item.Attention = slices.Clone(item.Attention)
	if v, ok := q.witnessed[log.File]; ok && v.Result != item.Integrity {
		item.Attention = slices.DeleteFunc(item.Attention, func(c review.Concern) bool { return c.Kind == review.NotIntact })
		item.Verdict, item.Integrity, item.Attention = v, v.Result, append(item.Attention, review.IntegrityConcern(v)...)
	} else {
		item.SignOffs = q.book.For(item.Subject, item.Who)
	}
	if len(item.SignOffs) == 0 && item.Integrity == audit.Intact && q.book.Names(item.Run) {
		item.Attention = append(item.Attention, review.Concern{Kind: review.NotIntact, Detail: "this run was signed off, but with another log than this one"})
	}
	var unknown []string
	for _, p := range q.Known.Unknown(log.UserPrograms) {
		unknown = append(unknown, fmt.Sprintf("%s (sha256 %s)", review.Brief(p.Path), cmp.Or(review.ShortHash(p.SHA256), "unknown")))
	}
	if len(unknown) > 0 {
		item.Attention = append(item.Attention, review.Concern{Kind: review.UnknownProgram, Detail: review.Some(unknown)})
	}
	slices.SortStableFunc(item.Attention, func(a, b review.Concern) int { return a.Kind.Rank() - b.Kind.Rank() })
	return item
}

// Gaps returns an item for each gap among the runs. Its sign-off lasts for as long as the gap stays the same.
func (q *Queue) Gaps() (items []*Item) {
	if q.Completeness == nil {
		return nil
	}
	for _, gap := range q.Completeness.Missing {
		item := &Item{signOffDir: cmp.Or(q.SignOffDir, signoff.DirFor(q.Dirs[0]))}
		item.Run, item.ShortID, item.Host, item.Integrity = gap.Run, review.ShortID(gap.Run), gap.Host, gapIntegrity
		item.Attention = []review.Concern{{Kind: review.Missing, Detail: gap.Text}}
		item.Subject = signoff.Subject{Run: audit.Text(gap.Text), SHA256: audit.Text(fmt.Sprintf("%x", sha256.Sum256([]byte(gap.Text))))}
		item.SignOffs = q.book.For(item.Subject, "")
		items = append(items, item)
	}
	return items
}
