package report

import (
	"cmp"
	"fmt"
	"html/template"
	"math"
	"slices"
	"strings"
	"time"

	"ksupervise/diag"
	"ksupervise/internal/audit"
	"ksupervise/internal/audit/queue"
	"ksupervise/internal/audit/review"
)

// unfolded is how many rows of a long list the page shows at first.
const unfolded = 12

// A runView is a run, arranged for the page.
type runView struct {
	*review.Run
	review.Sorted
	Item                          *queue.Item
	CallLinks                     string // the address of a call's page, up to its number; empty in the report
	OneCall                       bool   // Run has only what belongs to one tool call
	Anchor                        int
	Duration                      time.Duration
	FirstDelivered, MoreDelivered []*review.Delivery // the latter are folded away
	Diffs                         []diffView
	Undiffed                      int // changed files
	Groups                        []*refusalGroup
	Inputs                        []*review.Read
	MinorReads                    []*review.Read
	Timeline                      []bar
	Ticks                         []tick
}

// A rowsView lets one template draw several tables.
type rowsView struct {
	Run  *runView
	Rows any
}

// A refusalGroup is the refusals that have one explanation.
type refusalGroup struct {
	Title  string
	Code   audit.Text
	Reason audit.Text
	Rows   []*review.Attempt
}

// A bar is a process on the timeline. Places are percentages of the run.
type bar struct {
	review.Node
	Indent      int
	Arguments   audit.Text
	Left, Width float64
	Marks       []float64
	Took        time.Duration
	Outcome     string
}

type tick struct {
	At    float64
	Label string
}

func newRunView(run *review.Run, item *queue.Item, anchor int) *runView {
	v := &runView{Run: run, Sorted: run.SortChanges(), Item: item, Anchor: anchor, Duration: max(run.Ended.Sub(run.Started), time.Microsecond)}
	first := min(len(run.Delivered.Rows), unfolded)
	v.FirstDelivered, v.MoreDelivered = run.Delivered.Rows[:first], run.Delivered.Rows[first:]
	titles := map[audit.Text]string{
		diag.PathDenied: "File access", diag.NetworkDenied: "Network", diag.SyscallDenied: "System call", diag.CommandRefused: "Command",
	}
	groups := map[audit.Text]*refusalGroup{}
	for _, a := range run.Refusals.Rows {
		reason := a.Reason
		if a.Reported {
			reason = "a supervised program says that it refused this itself"
		}
		g := groups[a.Code+reason]
		if g == nil {
			g = &refusalGroup{Title: cmp.Or(titles[a.Code], "Other"), Code: a.Code, Reason: reason}
			groups[a.Code+reason], v.Groups = g, append(v.Groups, g)
		}
		g.Rows = append(g.Rows, a)
	}
	byPath := func(a, b *review.Read) int { return cmp.Compare(a.Path, b.Path) }
	for _, read := range slices.SortedFunc(slices.Values(run.Reads.Rows), byPath) {
		if run.IsMinor(read) {
			v.MinorReads = append(v.MinorReads, read)
		} else {
			v.Inputs = append(v.Inputs, read)
		}
	}
	for _, node := range run.Tree() {
		v.Timeline = append(v.Timeline, v.bar(node))
	}
	v.Ticks = ticks(v.Duration)
	return v
}

func (v *runView) bar(node review.Node) bar {
	b := bar{Node: node, Indent: min(node.Depth, 12), Left: v.place(node.Started), Outcome: "no end"}
	end := cmp.Or(node.Ended, v.Ended)
	b.Width, b.Took = math.Round((v.place(end)-b.Left)*100)/100, end.Sub(node.Started)
	if _, arguments, ok := strings.Cut(string(node.Command), " "); ok {
		b.Arguments = audit.Text(arguments)
	}
	for _, at := range node.Refusals {
		b.Marks = append(b.Marks, v.place(at))
	}
	if node.Leftover {
		b.Outcome = "left over"
	} else if node.Status != nil {
		b.Outcome = review.Ending(*node.Status)
	}
	return b
}

func (v *runView) place(at time.Time) float64 {
	return math.Round(min(max(float64(at.Sub(v.Started))/float64(v.Duration), 0), 1)*10000) / 100
}

// Offset returns how long after the start something happened.
func (v *runView) Offset(at time.Time) string { return "+" + review.Span(max(at.Sub(v.Started), 0)) }

// ticks returns up to five round times within a run.
func ticks(total time.Duration) []tick {
	unit, name := time.Millisecond, "ms"
	for i, larger := range []time.Duration{time.Second, time.Minute, time.Hour} {
		if total >= 2*larger {
			unit, name = larger, []string{"s", "min", "h"}[i]
		}
	}
	length := float64(total) / float64(unit)
	step := math.Pow(10, math.Floor(math.Log10(length/5)))
	for _, factor := range []float64{2, 2.5, 2} {
		if length/step > 5 {
			step *= factor
		}
	}
	var marks []tick
	for at := 0.0; at < length*0.92; at += step {
		marks = append(marks, tick{math.Round(at/length*10000) / 100, fmt.Sprintf("%.4g %s", at, name)})
	}
	return marks
}

// PrintedHead returns the style that names the run at the top of each of its printed pages.
func (v *runView) PrintedHead() template.CSS {
	id := strings.Map(func(r rune) rune {
		if !strings.ContainsRune("0123456789abcdef-", r) { // the log is not to be trusted with a style sheet
			return -1
		}
		return r
	}, string(v.Run.Run))
	return template.CSS(fmt.Sprintf(`@page run%d { @top-left { content: "Run %.36s, %s" } }`, v.Anchor, id, review.Stamp(v.Started)))
}
