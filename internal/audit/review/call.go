package review

import (
	"cmp"
	"slices"

	"ksupervise/diag"
	"ksupervise/internal/audit"
)

// A CallDetail is what happened while one tool call was in flight.
type CallDetail struct {
	*Call
	// Part has the refusals, reads, connections and deliveries of the run that belong to the call.
	Part    *Run
	Changes Table[Attempt]
	// Overlaps are the other calls that may have done some of this.
	Overlaps []int
}

// LoadCall reads and verifies a log. The detail is nil if it has no such call.
func LoadCall(path string, trust audit.Trust, call int) (*CallDetail, error) {
	d := &CallDetail{Part: &Run{live: map[int]*Process{}}}
	run, err := LoadOutline(path, trust, func(e *audit.Record) {
		if e.Event == audit.RunStart {
			d.Part.Start = e.Start
		} else if e.Event == diag.MCPCall && e.Call == call {
			d.Part.takeCall(e)
		}
		if !slices.Contains(e.Calls, call) || e.Event != diag.File && e.Event != diag.Net && e.Event != diag.Syscall {
			return
		}
		for _, other := range e.Calls {
			if other != call {
				d.Overlaps = appendNew(d.Overlaps, other)
			}
		}
		if !e.IsChange() {
			d.Part.takeAttempt(e)
			return
		}
		change := *e
		if change.Reason = ""; e.To != "" {
			change.Reason = "to " + clip(d.Part.Relative(e.To), maxField)
		}
		addAttempt(&d.Changes, &change)
	})
	if d.Call = d.Part.Calls.byKey[number(call)]; err != nil || d.Call == nil {
		return nil, err
	}
	part := d.Part
	part.history, *d.Call = run.history, *cmp.Or(run.Calls.byKey[number(call)], d.Call)
	part.Verdict, part.Started, part.Ended, part.Status = run.Verdict, run.Started, run.Ended, run.Status
	if d.Refused+d.Uncertain.Refused == 0 { // the log shows that they were other calls'
		part.Refusals = Table[Attempt]{}
	}
	part.Delivered.Rows = slices.DeleteFunc(run.Delivered.Rows, func(v *Delivery) bool { return !slices.Contains(v.Calls, call) })
	d.Changes.Rows = slices.DeleteFunc(d.Changes.Rows, func(a *Attempt) bool { return run.isScratch(a.Target) && a.Reason == "" })
	return d, nil
}
