package origin

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"ksupervise/internal/audit"
	"ksupervise/internal/audit/history"
	"ksupervise/internal/audit/review"
)

// maxListed is how many programs of a run, and inputs without an origin, the text lists. The JSON has all.
const maxListed = 10

// Text returns the answer as an indented outline, which is safe to print.
func (a *Answer) Text() string {
	var o outline
	o.line(0, "%s: %s, sha256 %s", a.File, review.Count(int(a.Size), "byte"), a.SHA256)
	if len(a.Made) == 0 {
		o.line(0, "No run made it, as far as %s can tell.", review.Count(a.Logs, "log"))
	}
	for _, f := range slices.Concat(a.Made, a.Seen) {
		o.WriteString("\n")
		o.finding(0, f)
	}
	o.WriteString("\n")
	if a.OlderLogs > 0 {
		o.line(0, "It is also in %s; name those to see them.", review.Count(a.OlderLogs, "older log"))
	}
	for _, v := range a.Unbelieved {
		o.line(0, "Left out, because no trusted signature covers what it says: %s", v)
	}
	if len(a.Made) > 0 || a.Size == 0 {
		for _, limit := range a.Limits {
			o.line(0, "%s", limit)
		}
	}
	return strings.TrimRight(o.String(), "\n") + "\n"
}

type outline struct{ strings.Builder }

func (o *outline) line(indent int, format string, args ...any) {
	o.WriteString(strings.Repeat(" ", indent))
	fmt.Fprintf(o, format+"\n", args...)
}

// labelWidth is the width of the column of labels, with its indent.
const labelWidth = 11

func (o *outline) fact(indent int, label, format string, args ...any) {
	o.line(indent, "  %-9s"+format, append([]any{label}, args...)...)
}

func (o *outline) finding(indent int, f *Finding) {
	switch path := review.Relative(f.Workspace, f.Path); f.Role {
	case history.Made:
		o.line(indent, "Made as %s by %s, %s", path, review.Name(f.Writer), review.Stamp(f.Time))
	case history.Outside:
		o.line(indent, "Edited from outside the run, as %s; noticed %s", path, review.Stamp(f.Time))
	case history.Shared:
		o.line(indent, "Written as %s by %s, %s, and also from outside the run; the log cannot tell who wrote what", path, review.Name(f.Writer), review.Stamp(f.Time))
	default:
		o.line(indent, "Handled as %s, %s; the log does not show that this run wrote it", path, review.Stamp(f.Time))
	}
	o.fact(indent, "run", "%s, by %s on %s, in %s", review.ShortID(f.Run), f.User, f.Host, f.Workspace)
	o.fact(indent, "command", "%s", review.Brief(f.Command))
	o.fact(indent, "log", "%s (%s)", f.Log, f.Integrity)
	if f.Open {
		o.fact(indent, "note", "The file was still open for writing.")
	}
	for _, limit := range f.Limits {
		o.fact(indent, "note", "%s", limit)
	}
	o.sources(indent, f)
}

func (o *outline) sources(indent int, f *Finding) {
	if f.AgentCommand != "" {
		o.fact(indent, "step", "$ %s", review.Brief(f.AgentCommand))
	} else if f.ByAgent && indent > 0 {
		o.fact(indent, "note", "The agent wrote it by itself; `ksupervise audit origin` of that file lists what it had read.")
		return
	}
	for _, call := range f.ToolCalls {
		o.fact(indent, fmt.Sprint("call ", call.Number), "%s%s", review.Brief(call.Tool), hashed(", arguments ", audit.Content{SHA256: call.ArgumentsSHA256}))
		for _, argument := range call.Arguments {
			o.fact(indent, "argument", "%s (%s, sha256 %s)", argument.Name, review.Count(argument.Size, "byte"), argument.SHA256)
		}
	}
	var possible []string
	for _, call := range f.PossibleCalls {
		possible = append(possible, fmt.Sprintf("%d (%s)", call.Number, review.Brief(call.Tool)))
	}
	if len(possible) > 0 {
		o.fact(indent, "call", "one of %s", strings.Join(possible, ", "))
	}
	for _, p := range f.Programs[:min(len(f.Programs), maxListed)] {
		o.fact(indent, "program", "%s%s%s", p.Path, hashed(" ", p.Content), libraries(p))
	}
	o.more(indent, len(f.Programs)-maxListed, "more program")
	plain := 0
	for _, in := range f.Inputs {
		if in.Origin == nil {
			if plain++; plain > maxListed {
				continue
			}
		}
		text := review.Relative(f.Workspace, in.Path).String() + cmp.Or(hashed(" ", in.Content), " (no hash)")
		if in.Note != "" {
			text += "; " + in.Note
		}
		if o.fact(indent, "read", "%s", text); in.Origin != nil {
			o.finding(indent+labelWidth, in.Origin)
		}
	}
	o.more(indent, plain-maxListed, "more input")
}

func (o *outline) more(indent, n int, noun string) {
	if n > 0 {
		o.fact(indent, "", "… and %s, which --json lists", review.Count(n, noun))
	}
}

// hashed words a hash in brief, after before, or returns "" if the log says nothing of it.
func hashed(before string, c audit.Content) string {
	if c.SHA256 == "" && c.Unhashed == "" {
		return ""
	}
	c.Size, c.SHA256 = nil, review.ShortHash(c.SHA256)
	return before + "(" + review.DescribeContent(c) + ")"
}

func libraries(p *history.Program) string {
	var names []audit.Text
	for _, library := range p.Libraries[:min(len(p.Libraries), 3)] {
		names = append(names, review.Name(library.Path))
	}
	if more := len(p.Libraries) - len(names); more > 0 {
		return fmt.Sprintf(", with %s and %d more", review.Join(names, ", "), more)
	} else if len(names) > 0 {
		return ", with " + review.Join(names, ", ")
	}
	return ""
}
