package review

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"
	"time"

	"ksupervise/internal/audit"
)

// An Entry is a run as a line of a list.
type Entry struct {
	Run       Text            `json:"run"`
	File      Text            `json:"file"`
	Started   time.Time       `json:"started"`
	User      Text            `json:"user"`
	Host      Text            `json:"host"`
	Command   Text            `json:"command"`
	Status    *int            `json:"status"`
	Refused   int             `json:"refused"`
	Flagged   int             `json:"flagged"`
	Integrity audit.Integrity `json:"integrity"`
	UID       *int            `json:"uid,omitempty"`
	Job       Text            `json:"job,omitempty"`
	ArrayJob  Text            `json:"arrayJob,omitempty"`
	ArrayTask Text            `json:"arrayTask,omitempty"`

	Who     Text   `json:"-"`
	ShortID Text   `json:"-"`
	Result  string `json:"-"`
}

// Entry returns the run's line of a list.
func (r *Run) Entry() Entry {
	// Flagged changes that found no room count as one, so that a flood cannot make a run look clean.
	flagged := len(r.SortChanges().Flagged) + min(r.Flagged.Omitted, 1)
	return Entry{
		r.Run, r.Verdict.File, r.Started, r.User, r.Host, clip(r.Command(), maxField), r.Status,
		r.Refused, flagged, r.Verdict.Result, r.UID, r.Job, r.ArrayJob, r.ArrayTask, User(&r.Start), r.ShortID(), r.Result(),
	}
}

// BriefCommand returns the command, cut to fit a table.
func (e Entry) BriefCommand() Text { return clip(e.Command, 70) }

// WriteList writes a table of runs.
func WriteList(out io.Writer, entries []Entry) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	// job returns a cell of the column of batch jobs, which is there only if some run has one.
	job := func(Text) string { return "" }
	if slices.ContainsFunc(entries, func(e Entry) bool { return e.Job != "" }) {
		job = func(name Text) string { return clip(name, 40).String() + "\t" }
	}
	fmt.Fprintf(table, "RUN\tSTARTED\tUSER\tRESULT\tREFUSED\tLOG\t%sCOMMAND\n", job("JOB"))
	for _, e := range entries {
		command := cmp.Or(e.BriefCommand(), "("+e.File+")")
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%d\t%s\t%s%s\n", e.ShortID, Stamp(e.Started), e.Who, e.Result, e.Refused, e.Integrity,
			job(JobName(e.Job, e.ArrayJob, e.ArrayTask)), command)
	}
	return table.Flush()
}
