package queue

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"ksupervise/internal/audit/review"
)

// A Filter chooses items. The zero value takes all.
type Filter struct {
	Attention    bool
	Unreviewed   bool
	User         string // a name or a uid
	Reason       string // a part of it, in any letter case
	Since, Until string
}

// Choose returns the items that pass. A gap or an unreadable log may be anybody's, of any time, so it passes those tests.
func (f Filter) Choose(items []*Item, now time.Time) (chosen []*Item, err error) {
	inPeriod, err := review.Period(f.Since, f.Until, now)
	if err != nil {
		return nil, err
	}
	user, reason := strings.TrimSpace(f.User), strings.ToLower(strings.TrimSpace(f.Reason))
	for _, item := range items {
		byUser := user == "" || strings.EqualFold(string(item.Who), user) || item.UID != nil && fmt.Sprint(*item.UID) == user
		matches := item.Started.IsZero() || byUser && inPeriod(item.Started) && strings.Contains(strings.ToLower(string(item.Reason)), reason)
		if matches && (!f.Attention || len(item.Attention) > 0) && (!f.Unreviewed || len(item.SignOffs) == 0) {
			chosen = append(chosen, item)
		}
	}
	return chosen, nil
}

// A column of the list is left out if it is optional and no item has anything in it.
type column struct {
	title    string
	optional bool
	cell     func(*Item) any
}

func columns() []column {
	return []column{
		{"RUN", false, func(i *Item) any { return i.ShortID }},
		{"STARTED", false, func(i *Item) any { return review.Stamp(i.Started) }},
		{"USER", false, func(i *Item) any { return i.Who }},
		{"RESULT", false, func(i *Item) any { return i.Result }},
		{"REFUSED", false, func(i *Item) any { return i.Refused }},
		{"LOG", false, func(i *Item) any { return i.Integrity }},
		{"JOB", true, func(i *Item) any { return review.Cut(review.JobName(i.Job, i.ArrayJob, i.ArrayTask), 40) }},
		{"ATTENTION", true, func(i *Item) any {
			var kinds []review.ConcernKind
			for _, c := range i.Attention {
				kinds = append(kinds, c.Kind)
			}
			return review.Join(kinds, ", ")
		}},
		{"SIGNED", true, func(i *Item) any { return review.Join(i.SignOffs, ", ") }},
		{"REASON", true, func(i *Item) any { return review.Cut(i.Reason, 30) }},
		{"COMMAND", false, func(i *Item) any {
			if i.IsGap() {
				return i.Attention[0].Detail
			}
			return cmp.Or(review.Cut(i.Command, 70), "("+i.File+")")
		}},
	}
}

// WriteList writes a table of items.
func WriteList(out io.Writer, items []*Item) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	shown := slices.DeleteFunc(columns(), func(c column) bool {
		return c.optional && !slices.ContainsFunc(items, func(item *Item) bool { return fmt.Sprint(c.cell(item)) != "" })
	})
	row := func(cell func(column) any) {
		cells := make([]any, len(shown))
		for i, c := range shown {
			cells[i] = cell(c)
		}
		fmt.Fprintln(table, review.Join(cells, "\t"))
	}
	row(func(c column) any { return c.title })
	for _, item := range items {
		row(func(c column) any { return c.cell(item) })
	}
	return table.Flush()
}
