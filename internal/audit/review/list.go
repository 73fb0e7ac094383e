package review

import (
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
	Reason    Text            `json:"reason,omitempty"`
	Status    *int            `json:"status"`
	Refused   int             `json:"refused"`
	Flagged   int             `json:"flagged"`
	Destroyed int             `json:"destroyed"`
	Integrity audit.Integrity `json:"integrity"`
	UID       *int            `json:"uid,omitempty"`
	Job       Text            `json:"job,omitempty"`
	ArrayJob  Text            `json:"arrayJob,omitempty"`
	ArrayTask Text            `json:"arrayTask,omitempty"`
	Attention []Concern       `json:"attention,omitempty"` // worst first

	Who     Text   `json:"-"`
	ShortID Text   `json:"-"`
	Result  string `json:"-"`
}

// Entry returns the run's line of a list.
func (r *Run) Entry() Entry {
	changes := r.SortChanges()
	return Entry{
		Run: r.Run, File: r.Verdict.File, Started: r.Started, User: r.User, Host: r.Host, Command: clip(r.Command(), maxField), Reason: clip(r.Why, maxField),
		Status: r.Status, Refused: r.Refused, Destroyed: len(changes.Destroyed), Integrity: r.Verdict.Result,
		// Flagged changes that found no room count as one, so that a flood cannot make a run look clean.
		Flagged: len(changes.Flagged) + min(r.Flagged.Omitted, 1),
		UID:     r.UID, Job: r.Job, ArrayJob: r.ArrayJob, ArrayTask: r.ArrayTask, Attention: r.concerns(changes),
		Who: User(&r.Start), ShortID: r.ShortID(), Result: r.Result(),
	}
}

// Cut returns t, cut to about n bytes to fit a table.
func Cut(t Text, n int) Text { return clip(t, n) }

// Period returns the test for the times from since to until, both inclusive. Either may be empty, and ages count back from now.
func Period(since, until string, now time.Time) (func(time.Time) bool, error) {
	inPeriod, err := Query{Since: since, Until: until}.Filter(now)
	record := new(audit.Record)
	return func(t time.Time) bool {
		record.Time = t
		return inPeriod(record)
	}, err
}
