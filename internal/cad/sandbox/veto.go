package sandbox

import (
	"slices"
	"strings"

	"ksupervise/diag"
	"ksupervise/supervisor/inside"
)

// A Mark is a moment, from which Veto looks for refusals. The zero Mark is the call of Open.
type Mark int

// Mark returns the present moment.
func (g *Guard) Mark() Mark {
	if g == nil {
		return 0
	}
	_, next, _ := inside.Refusals(0) // without an answer there are no vetoes to tell apart
	return Mark(next)
}

// FirstError returns the first diagnostic that is an error, or nil.
func FirstError(diagnostics []*diag.Diagnostic) *diag.Diagnostic {
	if i := slices.IndexFunc(diagnostics, func(d *diag.Diagnostic) bool { return d.Severity == diag.Error }); i >= 0 {
		return diagnostics[i]
	}
	return nil
}

// Veto returns the refusal behind a failure: what the supervisor refused to this
// process or its helpers since the mark, followed by the failure's own words. It
// returns nil if nothing was refused, or if the failure is a refusal already.
func (g *Guard) Veto(since Mark, failure *diag.Diagnostic) *diag.Diagnostic {
	if g == nil || failure == nil || diag.IsRefusal(failure.Code) {
		return nil
	}
	events, _, err := inside.Refusals(int(since))
	cause := blame(events, failure.Message)
	if err != nil || cause == nil {
		return nil
	}
	d := cause.Diagnostic()
	d.Severity = diag.Error
	d.Message += " Then: " + diag.Printable(failure.Message)
	return d
}

// blame picks the refusal that a failure names, or else the first. A probe counts
// only if it is named: programs look for many files that they can do without.
func blame(events []diag.Event, failure string) *diag.Event {
	var first *diag.Event
	for i := range events {
		switch e := &events[i]; {
		case e.Reported:
		case names(failure, e.Path) || names(failure, e.Given) || names(failure, e.Address):
			return e
		case first == nil && e.Decision == diag.Deny:
			first = e
		}
	}
	return first
}

// names reports whether text holds all of a path or address as a word of its own.
func names(text, name string) bool {
	if len(name) < 2 || !strings.ContainsAny(name, "/:.") {
		return false
	}
	const edge = " \t\n\"'`:;,()[]"
	for rest := " " + strings.TrimSuffix(text, ".") + " "; ; {
		before, after, found := strings.Cut(rest, name)
		if !found {
			return false
		}
		if strings.TrimRight(before, edge) != before && (strings.TrimLeft(after, edge) != after || strings.HasPrefix(after, ". ")) {
			return true
		}
		rest = after
	}
}
