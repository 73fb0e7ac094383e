package tree

import (
	"slices"
	"sync"

	"ksupervise/diag"
)

const keptRefusals = 64

// Refusals keeps the latest refusals of a process and its descendants, for that process to ask about.
type Refusals struct {
	owner *Process

	mu     sync.Mutex // guards the fields below
	count  int
	latest []diag.Event
}

// KeepRefusals starts keeping the refusals of p and of the processes that it starts from now on.
func (p *Process) KeepRefusals() {
	if kept := p.Refusals.Load(); kept == nil || kept.owner != p {
		p.Refusals.Store(&Refusals{owner: p})
	}
}

// Add keeps e if it could explain a failure. It may be called on nil.
func (r *Refusals) Add(e *diag.Event) {
	if r == nil || e.Reported || e.Decision != diag.Deny && !e.MayExplainFailure() {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.count++
	r.latest = append(r.latest[max(0, len(r.latest)-keptRefusals+1):], *e)
}

// Since returns the refusals after the first mark of them, and how many there have been. It may be called on nil.
func (r *Refusals) Since(mark int) (events []diag.Event, count int) {
	if r == nil {
		return nil, 0
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.latest[len(r.latest)-min(max(r.count-mark, 0), len(r.latest)):]), r.count
}
