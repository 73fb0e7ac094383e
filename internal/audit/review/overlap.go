package review

import (
	"slices"

	"ksupervise/diag"
	"ksupervise/internal/audit"
)

// A sharedRefusal is one that came while several tool calls were in flight. How they end may tell whose it is.
type sharedRefusal struct {
	calls []int
	count int
}

func (r *Run) countForCalls(numbers []int, counts Counts) {
	if len(numbers) > 1 && counts.Refused > 0 && len(r.shared) < maxRows {
		r.shared = append(r.shared, sharedRefusal{numbers, counts.Refused})
	}
	for _, n := range numbers {
		if c := r.Calls.byKey[number(n)]; c != nil && len(numbers) == 1 {
			c.Reads, c.Changes, c.Refused = c.Reads+counts.Reads, c.Changes+counts.Changes, c.Refused+counts.Refused
		} else if c != nil {
			u := c.Uncertain
			c.Uncertain = Counts{u.Reads + counts.Reads, u.Changes + counts.Changes, u.Refused + counts.Refused}
		}
	}
}

func (r *Run) takeCall(e *audit.Record) {
	if e.Operation() == diag.OpClaim {
		return
	}
	c, fresh := r.Calls.row(number(e.Call), len(e.Tool+e.RequestID))
	if fresh {
		*c = Call{Number: e.Call, Tool: e.Tool, RequestID: e.RequestID, Started: e.Time, ArgumentsSHA256: clip(e.ArgumentsSHA256, 64)}
	}
	if c == nil || e.Operation() != diag.OpEnd {
		return
	}
	c.Ended, c.Failed, c.Code = e.Time, e.Failed, e.Code
	// A server with a sandbox of its own refuses before the supervisor sees anything.
	if diag.IsRefusal(string(e.Code)) && c.Refused+c.Uncertain.Refused == 0 {
		c.Refused++
		r.refuse(&audit.Record{
			Event: e.Event, Time: e.Time, Op: "call", Path: c.Tool, Code: e.Code, Calls: []int{e.Call},
			Reported: true, Reason: "the server refused the call itself",
		})
	}
}

// answeredAsRefused returns those of some calls whose server answered with a refusal's code.
func (r *Run) answeredAsRefused(numbers []int) []int {
	return slices.DeleteFunc(slices.Clone(numbers), func(n int) bool {
		c := r.Calls.byKey[number(n)]
		return c == nil || !diag.IsRefusal(string(c.Code))
	})
}

// assignRefusals gives each shared refusal to a call that was answered with one, and has none yet.
// The rest stay uncertain: a call that was answered in another way may have met one all the same.
func (r *Run) assignRefusals() {
	for _, refusal := range r.shared {
		for _, owner := range r.answeredAsRefused(refusal.calls) {
			if c := r.Calls.byKey[number(owner)]; c.Refused == 0 {
				c.Refused = refusal.count
				r.takeFromUncertain(refusal)
				break
			}
		}
	}
	for _, a := range r.Refusals.Rows {
		if owners := r.answeredAsRefused(a.Calls); a.Uncertain && len(owners) > 0 && r.Calls.byKey[number(owners[0])].Uncertain.Refused == 0 {
			a.Calls, a.Uncertain = owners, len(owners) > 1
		}
	}
}

func (r *Run) takeFromUncertain(refusal sharedRefusal) {
	for _, n := range refusal.calls {
		if c := r.Calls.byKey[number(n)]; c != nil {
			c.Uncertain.Refused -= refusal.count
		}
	}
}
