package review

import (
	"cmp"
	"slices"
	"strings"

	"ksupervise/internal/audit"
	"ksupervise/internal/audit/provenance"
)

const (
	// historyRoom bounds the memory for working out what a run delivered.
	historyRoom = 50000
	// maxDeliveries is how many deliveries get their sources, and maxSources how many inputs each lists.
	maxDeliveries = 100
	maxSources    = 8
)

// A Delivery is a version of a file that the run wrote, at a path that still held a file at the end.
type Delivery struct {
	*provenance.Version
	// Since says what became of this version. It is empty if the run left it in place.
	Since      string             `json:"since,omitempty"`
	ToolCalls  []*provenance.Call `json:"toolCalls,omitempty"`
	Inputs     []provenance.Input `json:"inputs"`
	MoreInputs int                `json:"moreInputs,omitempty"`
}

// findDeliveries lists the files that people asked for before those that programs keep for themselves.
func (r *Run) findDeliveries(history *provenance.History) {
	var all []*Delivery
	latest := map[Text]bool{}
	for _, v := range slices.Backward(history.Versions) {
		c := r.changed(v.Path)
		if v.Role != provenance.Made || c != nil && c.State == audit.StateAbsent || strings.Contains(string(v.Path), "/.git/") {
			continue
		}
		d := &Delivery{Version: v}
		switch {
		case latest[v.Path] || c != nil && c.SHA256 != v.SHA256:
			d.Since = "replaced by a later version"
		case c != nil && c.Outside != nil && c.Outside.State == audit.StateAbsent:
			d.Since = "removed from outside the run"
		case c != nil && c.Outside != nil:
			d.Since = "edited from outside the run"
		}
		latest[v.Path], all = true, append(all, d)
	}
	slices.SortStableFunc(all, func(a, b *Delivery) int {
		return cmp.Or(r.hiddenness(a.Path)-r.hiddenness(b.Path), cmp.Compare(a.Path, b.Path))
	})
	r.Delivered.Rows, r.Delivered.Omitted = all[:min(len(all), maxDeliveries)], max(len(all)-maxDeliveries, 0)
	for _, d := range r.Delivered.Rows {
		s := history.Sources(d.Version)
		d.ToolCalls, d.Inputs, d.MoreInputs = s.Calls, slices.Clone(s.Inputs[:min(len(s.Inputs), maxSources)]), max(len(s.Inputs)-maxSources, 0)
	}
	r.Limits = provenance.Limits(&r.Start)
	if history.Cut {
		r.Limits = append(r.Limits, "The run did too much for all its deliveries to be worked out here; `ksupervise audit origin FILE` follows one file.")
	}
}

// hiddenness is 2 for a path with a name that starts with a dot, 1 for a result of kernelcad's in its default place, and otherwise 0.
func (r *Run) hiddenness(path Text) int {
	rest, result := strings.CutPrefix(string(r.Relative(path)), audit.ResultsDir)
	if strings.Contains("/"+rest, "/.") {
		return 2
	} else if result {
		return 1
	}
	return 0
}

// DeliveredCount returns how many versions of files the run delivered.
func (r *Run) DeliveredCount() int { return len(r.Delivered.Rows) + r.Delivered.Omitted }
