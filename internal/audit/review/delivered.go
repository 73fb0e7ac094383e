package review

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"ksupervise/internal/audit"
	"ksupervise/internal/audit/history"
)

const (
	// maxDeliveries is how many deliveries get their sources, and maxSources how many inputs each lists.
	maxDeliveries = 100
	maxSources    = 8
)

// A Delivery is a version of a file that the run wrote, at a path that still held a file at the end.
type Delivery struct {
	*history.Version
	// Since says what became of this version. It is empty if the run left it in place.
	Since      string          `json:"since,omitempty"`
	ToolCalls  []*history.Call `json:"toolCalls,omitempty"` // none if the log does not say which of Calls it was
	Inputs     []history.Input `json:"inputs"`
	MoreInputs int             `json:"moreInputs,omitempty"`
}

// findDeliveries lists the last version that each tool call wrote of a file. Files that
// people asked for come before those that programs keep for themselves.
func (r *Run) findDeliveries(fates map[Text]*history.Fate) {
	var all []*Delivery
	latest, listed := map[Text]bool{}, map[string]bool{}
	for _, v := range slices.Backward(r.history.Versions) {
		c, work := fates[v.Path], fmt.Sprint(v.Calls, string(v.Path))
		if v.Role != history.Made && v.Role != history.Shared || c == nil || c.State == audit.StateAbsent || listed[work] || strings.Contains(string(v.Path), "/.git/") {
			continue
		}
		d := &Delivery{Version: v}
		switch {
		case latest[v.Path] || c.SHA256 != v.SHA256:
			d.Since = "replaced by a later version"
		case c.Outside != nil && c.Outside.State == audit.StateAbsent:
			d.Since = "removed from outside the run"
		case c.Outside != nil:
			d.Since = "edited from outside the run"
		case v.Role == history.Shared:
			d.Since = "partly written from outside the run"
		}
		latest[v.Path], listed[work], all = true, true, append(all, d)
	}
	slices.SortStableFunc(all, func(a, b *Delivery) int {
		return cmp.Or(r.hiddenness(a.Path)-r.hiddenness(b.Path), cmp.Compare(a.Path, b.Path))
	})
	r.Delivered.Rows, r.Delivered.Omitted = all[:min(len(all), maxDeliveries)], max(len(all)-maxDeliveries, 0)
	for _, d := range r.Delivered.Rows {
		s := r.history.Sources(d.Version)
		d.ToolCalls, d.Inputs, d.MoreInputs = s.Calls, slices.Clone(s.Inputs[:min(len(s.Inputs), maxSources)]), max(len(s.Inputs)-maxSources, 0)
	}
	r.Limits = history.Limits(&r.Start)
	if r.history.Cut {
		r.Limits = append(r.Limits, "The run did too much for all its changes and deliveries to be worked out; `ksupervise audit show` lists the rest.")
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
