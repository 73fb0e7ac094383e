package review

import (
	"fmt"
	"strings"
	"time"

	"ksupervise/diag"
	"ksupervise/internal/audit"
)

// Count returns "1 file" or "2 files".
func Count(n int, noun string) string {
	if n != 1 && strings.HasSuffix(noun, "s") {
		noun += "es"
	} else if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// Stamp returns a time to the second.
func Stamp(t time.Time) string {
	if t.IsZero() {
		return "unknown"
	}
	return t.UTC().Format(time.DateTime) + " UTC"
}

// Span returns a duration to about three figures.
func Span(d time.Duration) string {
	switch {
	case d < 10*time.Millisecond:
		return fmt.Sprintf("%.1f ms", d.Seconds()*1000)
	case d < time.Second:
		return fmt.Sprintf("%d ms", d.Milliseconds())
	case d < time.Minute:
		return fmt.Sprintf("%.2f s", d.Seconds())
	}
	return d.Round(time.Second).String()
}

// Join returns the items with the separator between them.
func Join[T any](items []T, separator string) string {
	words := make([]string, len(items))
	for i, item := range items {
		words[i] = fmt.Sprint(item)
	}
	return strings.Join(words, separator)
}

// Listed returns one of a row's short lists. One that is full may have lost items, and ends in "…".
func Listed[T any](items []T) string {
	if len(items) >= maxListed {
		return Join(items[:maxListed], ", ") + ", …"
	}
	return Join(items, ", ")
}

// DescribeContent says what was found at a path, with the whole hash.
func DescribeContent(c audit.Content) string {
	var parts []string
	if c.State != "" && c.State != audit.StateFile {
		parts = append(parts, c.State.String())
	}
	if c.Size != nil {
		parts = append(parts, fmt.Sprintf("%d bytes", *c.Size))
	}
	if c.SHA256 != "" {
		parts = append(parts, "sha256 "+c.SHA256.String())
	}
	if c.Unhashed != "" {
		parts = append(parts, "not hashed: "+c.Unhashed.String())
	}
	if c.LaterSHA256 != "" {
		parts = append(parts, "afterwards sha256 "+c.LaterSHA256.String())
	}
	return strings.Join(parts, ", ")
}

// String words the counts.
func (c Counts) String() string {
	return fmt.Sprintf("%s, %s, %d refused", Count(c.Reads, "read"), Count(c.Changes, "change"), c.Refused)
}

// Result says how a tool call ended.
func (c *Call) Result() string {
	switch {
	case c.Ended.IsZero():
		return "no end"
	case c.Failed && c.Refused > 0:
		return "refused"
	case c.Failed:
		return "failed"
	}
	return "ok"
}

// Detail says what a record holds beyond its time, process, operation and decision. It is safe to print.
func Detail(r *audit.Record) string {
	var parts []string
	add := func(when bool, format string, args ...any) {
		if when {
			parts = append(parts, fmt.Sprintf(format, args...))
		}
	}
	add(r.Event == audit.RunStart, "run %s by %s on %s:", r.Run, User(&r.Start), r.Host)
	add(len(r.Argv) > 0, "%s", CommandLine(r.Argv, r.ArgvCut))
	add(r.Event == audit.Program, "%s", r.Exe)
	add(r.Event == diag.MCPCall, "call %d", r.Call)
	add(r.Event == diag.MCPCall && r.Operation() != diag.OpClaim, "%s (request %s)", r.Tool, r.RequestID)
	add(r.Failed, "failed")
	add(r.Target() != "", "%s", r.Target())
	add(r.To != "", "-> %s", r.To)
	add(r.LinkText != "", "-> %s", r.LinkText)
	add(r.Exchange, "(exchanged)")
	add(r.Operation() == diag.OpChmod && r.Mode != "", "to %s", r.Mode)
	add(r.Outcome == audit.Failed, "failed with %s, and changed nothing", r.Error)
	add(r.Outcome == audit.Unknown, "(outcome unknown: the log does not say whether this was done)")
	add(r.Event == audit.Outside && !r.Open, "was changed from outside the run")
	add(r.Event == audit.Outside && r.Open, "was opened for writing from outside the run")
	add(r.Via != "", "(changed through its other name %s)", r.Via)
	add(r.Open, "(still open for writing)")
	add(r.Unchanged, "(unchanged)")
	add(r.ArgumentsSHA256 != "", "arguments sha256 %s", r.ArgumentsSHA256)
	add(r.Given != "", `(given as "%s")`, r.Given)
	add(r.Content != audit.Content{}, "(%s)", DescribeContent(r.Content))
	if k := r.Kept; k != nil {
		add(k.State != audit.StateFile, "(%s)", k.State)
		add(k.State == audit.StateFile, "(%s)", DescribeContent(audit.Content{Size: &k.Size, SHA256: k.SHA256}))
		add(k.NotKept != "", "not kept: %s", k.NotKept)
	}
	if r.Status != nil {
		add(true, "status %d", *r.Status)
	}
	add(r.Leftover, "(left running, and ended by ksupervise)")
	add(r.Incomplete, "(some outputs or programs have no record)")
	add(r.Code != "", "[%s]", r.Code)
	add(r.Reported, "reported by the program:")
	add(r.Reason != "", "%s", r.Reason)
	add(r.Repeats > 0, "(%s)", Count(r.Repeats, "more time"))
	add(len(r.Calls) == 1, "(in call %s)", Join(r.Calls, ", "))
	add(len(r.Calls) > 1, "(in one of calls %s)", Join(r.Calls, ", "))
	return strings.Join(parts, " ")
}

// Line returns a record as one line for a terminal.
func Line(r *audit.Record) string {
	what, who := string(r.Event), Name(r.Exe).String()
	if r.Event == diag.File || r.Event == diag.Net {
		what = r.Op.String()
	} else if r.Op != "" {
		what += " " + r.Op.String()
	}
	if r.PID != 0 {
		who += fmt.Sprintf("[%d]", r.PID)
	}
	line := fmt.Sprintf("%5d  %s  %-5s  %-18s  %-12s  %s", r.Seq, r.Time.UTC().Format("2006-01-02T15:04:05.000Z"), r.Decision, who, what, Detail(r))
	return strings.TrimRight(line, " ")
}

// ShortHash returns as much of a hash as a person compares by eye.
func ShortHash(sum Text) Text { return clip(sum, 12) }

// Brief cuts a text to about two lines of a terminal.
func Brief(t Text) Text { return clip(t, 160) }
