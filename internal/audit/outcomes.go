package audit

import (
	"maps"
	"slices"

	"ksupervise/diag"
)

// How a change ended, as ReadEffects reports it. The Outcome is empty for a redirected
// standard stream, a core dump, and every change in the log of an early release.
const (
	Done    Text = "done"
	Failed  Text = "failed"
	Unknown Text = "unknown" // the run was killed before the outcome was logged
)

// maxAwaited bounds the changes that wait for their outcome. A run has at most one for each thread.
const maxAwaited = 10000

// IsChange reports whether r is of a change that was allowed.
func (r *Record) IsChange() bool { return r.Event == diag.File && r.Write && r.Decision == Allow }

// ReadEffects is ReadFile for those who want to know what happened. A change and its
// outcome come as one record, at the place of the outcome, so that changes come in
// the order in which they took effect. A change with no outcome comes last, as Unknown.
//
// A call that failed is no change: it comes as an outcome record with the members
// of the attempt, but with no Decision and with Write unset.
func ReadEffects(path string, trust Trust, visit func(*Record) error) (Verdict, error) {
	j := joiner{visit, map[uint64]*Record{}}
	v, err := ReadFile(path, trust, j.take)
	if err == nil {
		err = j.giveUp()
	}
	return v, err
}

// A joiner joins each change to its outcome.
type joiner struct {
	visit   func(*Record) error
	awaited map[uint64]*Record
}

func (j *joiner) take(r *Record) error {
	if r.Event == RunEnd || len(j.awaited) >= maxAwaited {
		if err := j.giveUp(); err != nil {
			return err
		}
	}
	if r.IsChange() && r.Change != 0 && j.awaited[r.Change] == nil {
		j.awaited[r.Change] = r
		return nil
	} else if r.Event != diag.Outcome {
		return j.visit(r)
	}
	change := j.awaited[r.Change]
	if change == nil {
		return nil
	}
	delete(j.awaited, r.Change)
	if change.Outcome = Done; r.Error != "" {
		change.Event, change.Outcome, change.Error = diag.Outcome, Failed, r.Error
		change.Decision, change.Write, change.Replaces = "", false, false
	} else if r.Mode != "" {
		change.Mode = r.Mode
	}
	return j.visit(change)
}

// giveUp passes on the changes that still have no outcome.
func (j *joiner) giveUp() error {
	defer clear(j.awaited)
	for _, number := range slices.Sorted(maps.Keys(j.awaited)) {
		change := j.awaited[number]
		change.Outcome = Unknown
		if err := j.visit(change); err != nil {
			return err
		}
	}
	return nil
}
