package review

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"ksupervise/internal/audit"
	"ksupervise/internal/audit/history"
)

// shown is how many lines of each list fit a summary on one screen.
const shown = 4

// Summary returns the run on one screen: what it came to first, then how it was confined.
func (r *Run) Summary() string {
	var b strings.Builder
	line := func(label, format string, args ...any) {
		fmt.Fprintf(&b, "%-11s"+format+"\n", append([]any{label}, args...)...)
	}
	line("Run", "%s", r.Run)
	line("Log", "%s", r.Verdict.File)
	line("Integrity", "%s: %s", strings.ToUpper(string(r.Verdict.Result)), r.Verdict.Explanation())
	if r.Started.IsZero() {
		return b.String()
	}
	line("Who", "%s", r.Who())
	line("Command", "%s", clip(r.Command(), 300))
	if r.Why != "" {
		line("Reason", "%s", r.Why)
	}
	line("When", "%s, for %s; %s", Stamp(r.Started), Span(r.Ended.Sub(r.Started)), r.Result())
	b.WriteString("\n")
	changes := r.SortChanges()
	r.summariseResults(&b, changes)
	r.summariseLists(&b, changes)
	r.summariseSteps(&b)
	b.WriteString("\n")
	for _, fact := range r.PolicyFacts() {
		line(fact.Label, "%s", clip(Text(strings.Join(fact.Values, ", ")), 300))
	}
	var layers []string
	for _, fact := range r.LayerFacts() {
		layers = append(layers, fact.Label+" "+fact.Values[0])
	}
	line("Layers", "%s", strings.Join(layers, ", "))
	for _, weakness := range r.Layers.Weaker {
		line("Weaker", "%s", weakness)
	}
	var names []Text
	for _, p := range r.Programs.Rows {
		names = appendNew(names, Name(p.Exe))
	}
	line("Programs", "%s, in %s", cmp.Or(Listed(names), "none"), amount(len(r.Processes.Rows), r.Processes.Omitted, "process"))
	for _, limit := range r.Limits {
		line("Limit", "%s", limit)
	}
	return b.String()
}

// summariseResults lists what the run delivered and destroyed.
func (r *Run) summariseResults(b *strings.Builder, changes Sorted) {
	heading := Count(r.DeliveredCount(), "file")
	if r.Status == nil {
		heading += " with a hash so far"
	}
	listOf(b, "Delivered", heading, r.Delivered.Rows, r.DeliveredCount(), r.describeDelivery)
	if len(changes.Destroyed) > 0 {
		list(b, "Destroyed", amount(len(changes.Destroyed), r.Changes.Omitted, "file")+"; "+r.Restoring(changes.Destroyed), changes.Destroyed, func(c *Change) string {
			return fmt.Sprintf("%s: %s%s", r.brief(c.Path), c.Lost, tail(c.Use, false))
		})
	}
	if edits := r.OutsideEdits; len(edits.Rows) > 0 {
		list(b, "Outside", amount(len(edits.Rows), edits.Omitted, "change")+" that the run did not make", edits.Rows, func(e *OutsideEdit) string {
			if e.Open {
				return fmt.Sprintf("%s was opened for writing by somebody else while the run had it open", r.brief(e.Path))
			}
			return fmt.Sprintf("%s is now %s", r.brief(e.Path), briefContent(e.Content))
		})
	}
}

func (r *Run) describeDelivery(d *Delivery) string {
	use := Use{Programs: []Text{Name(d.Writer)}, Calls: d.Calls, Uncertain: len(d.Calls) > 1}
	text := fmt.Sprintf("%s (%s)%s", r.brief(d.Path), briefContent(d.Content), tail(use, false))
	var sources []string
	for _, call := range d.ToolCalls {
		for _, argument := range call.Arguments {
			sources = append(sources, "the argument "+Brief(argument.Name).String())
		}
	}
	for _, in := range d.Inputs {
		sources = append(sources, r.brief(in.Path).String())
	}
	if more := len(sources) + d.MoreInputs - 2; more > 0 {
		text += fmt.Sprintf(", from %s and %d more", strings.Join(sources[:2], ", "), more)
	} else if len(sources) > 0 {
		text += ", from " + strings.Join(sources, ", ")
	}
	if d.Since != "" {
		text += "; " + d.Since
	}
	return text
}

func briefContent(c audit.Content) string {
	c.SHA256 = ShortHash(c.SHA256)
	return DescribeContent(c)
}

func (r *Run) summariseLists(b *strings.Builder, changes Sorted) {
	list(b, "Refused", Count(r.Refused, "attempt"), r.Refusals.Rows, r.describeAttempt)
	if len(changes.Flagged) > 0 || r.Flagged.Omitted > 0 {
		heading := Count(len(changes.Flagged), "file") + " that may later run unsupervised"
		if r.Flagged.Omitted > 0 {
			heading += "; no room for " + Count(r.Flagged.Omitted, "further record") + ", which `audit show` lists"
		}
		list(b, "Flagged", heading, changes.Flagged, func(c *Change) string {
			return fmt.Sprintf("%s: %s", r.brief(c.Path), c.Flag)
		})
	}
	heading := amount(len(changes.Lasting), r.Changes.Omitted+r.Flagged.Omitted, "file")
	if len(changes.Minor) > 0 {
		heading += fmt.Sprintf(", and %d more among directories, temporary files and scratch", len(changes.Minor))
	}
	if r.Incomplete {
		heading += "; sealed before all were hashed"
	}
	// A renamed directory has one line.
	lines := slices.DeleteFunc(slices.Clone(changes.Lasting), func(c *Change) bool {
		from := r.Changes.byKey[c.From]
		return c.Outcome == history.WasCreated && from != nil && from.Outcome == history.WasRemoved && c.Flag == "" && c.State == audit.StateDirectory
	})
	list(b, "Changed", heading, lines, func(c *Change) string {
		if c.Outcome == history.WasUnknown {
			return fmt.Sprintf("unknown whether %s was changed (%s)%s", r.brief(c.Path), Listed(c.Ops), tail(c.Use, false))
		}
		if c.Outcome == history.WasRemoved && c.MovedTo != "" {
			return fmt.Sprintf("renamed %s to %s%s", r.brief(c.Path), r.brief(c.MovedTo), tail(c.Use, false))
		}
		if c.Outcome == history.WasRemoved || c.Content == (audit.Content{}) {
			return fmt.Sprintf("%s %s%s", c.Outcome, r.brief(c.Path), tail(c.Use, false))
		}
		return fmt.Sprintf("%s %s (%s)%s", c.Outcome, r.brief(c.Path), briefContent(c.Content), tail(c.Use, false))
	})
	reads := slices.DeleteFunc(slices.Clone(r.Reads.Rows), r.IsMinor)
	if heading = amount(len(reads), r.Reads.Omitted, "file"); !r.ReadsRecorded() {
		heading = "not recorded (--watch changes)"
	}
	list(b, "Read", heading, reads, func(read *Read) string { return r.brief(read.Path).String() + tail(read.Use, false) })
	list(b, "Sockets", amount(len(r.Connections.Rows), r.Connections.Omitted, "connection or listener"), r.Connections.Rows, r.describeAttempt)
	if calls := slices.Clone(r.Calls.Rows); len(calls) > 0 && len(r.Steps.Rows) == 0 {
		slices.SortStableFunc(calls, func(a, b *Call) int { return min(b.Refused, 1) - min(a.Refused, 1) })
		list(b, "Tool calls", amount(len(calls), r.Calls.Omitted, "call"), calls, func(c *Call) string {
			text := fmt.Sprintf("call %d %s: %s; %s", c.Number, clip(c.Tool, 80), c.Result(), Counts{c.Reads, c.Changes, c.Refused})
			if c.Uncertain != (Counts{}) {
				text += fmt.Sprintf("; while other calls ran too, %s", c.Uncertain)
			}
			return text
		})
	}
	if len(r.Notices.Rows) > 0 {
		list(b, "Notices", amount(len(r.Notices.Rows), r.Notices.Omitted, "notice"), r.Notices.Rows, func(a *Attempt) string { return clip(a.Reason, 300).String() })
	}
}

// IsMinor reports whether a read is of a directory, or in the scratch directory.
func (r *Run) IsMinor(read *Read) bool {
	return read.Op == "list" || r.isScratch(read.Path)
}

func (r *Run) brief(path Text) Text { return Brief(r.Relative(path)) }

func (r *Run) describeAttempt(a *Attempt) string {
	text := strings.TrimSpace(fmt.Sprintf("%s %s", a.Op, r.brief(a.Target)))
	if a.Reported && a.Target == "" {
		text = clip(a.Reason, 160).String()
	}
	return text + tail(a.Use, true)
}

func tail(u Use, counted bool) (text string) {
	if len(u.Programs) > 0 {
		text = ", by " + Listed(u.Programs)
	}
	if counted && u.Count > 1 {
		text += ", " + Count(u.Count, "time")
	}
	if len(u.Calls) > 0 {
		text += ", " + u.InCalls()
	}
	return text
}

func amount(n, omitted int, noun string) string {
	text := Count(n, noun)
	if n != 1 {
		text = strings.Replace(text, " or ", "s or ", 1)
	}
	if omitted > 0 {
		return "over " + text
	}
	return text
}

func list[T any](b *strings.Builder, label, heading string, rows []T, describe func(T) string) {
	listOf(b, label, heading, rows, len(rows), describe)
}

// listOf is list, for the first rows of a total.
func listOf[T any](b *strings.Builder, label, heading string, rows []T, total int, describe func(T) string) {
	fmt.Fprintf(b, "%-11s%s\n", label, heading)
	for i, row := range rows {
		if i == shown-1 && len(rows) > shown {
			fmt.Fprintf(b, "  … and %d more\n", total-i)
			break
		}
		fmt.Fprintf(b, "  %s\n", describe(row))
	}
}
