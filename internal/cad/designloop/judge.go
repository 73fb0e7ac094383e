package designloop

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"ksupervise/diag"
	"ksupervise/internal/cad/gates"
	"ksupervise/internal/cad/model"
)

// A Verdict is the outcome of one attempt.
type Verdict struct {
	ID    string `json:"id"`
	Title string `json:"title"`
	OK    bool   `json:"ok"`
	// Functional: it builds, passes its gates, and no parts overlap.
	Functional bool `json:"functional"`
	// QualityOK: it also has no warning but those allowed, and the visual review is in order.
	QualityOK       bool `json:"qualityOk"`
	FeatureCount    int  `json:"featureCount"`
	DiagnosticCount int  `json:"diagnosticCount"`
	// ReviewFacts is everything that was found, whether it blocks or not.
	ReviewFacts      []*diag.Diagnostic `json:"reviewFacts"`
	PassedChecks     []string           `json:"passedChecks"`
	BlockingReasons  []string           `json:"blockingReasons"`
	NextActionPrompt string             `json:"nextActionPrompt"`

	blocking []*diag.Diagnostic
}

func (o Options) judge(ctx context.Context, attempt Attempt) (*Verdict, error) {
	v := &Verdict{ID: attempt.ID, Title: attempt.Title, PassedChecks: []string{}, BlockingReasons: []string{}}
	o.build(ctx, attempt, v)
	blocks := func(d *diag.Diagnostic) bool {
		return d.Severity == diag.Error || d.Severity == diag.Warn && !slices.Contains(o.AllowedWarnings, d.Code)
	}
	v.Functional = !slices.ContainsFunc(v.ReviewFacts, func(d *diag.Diagnostic) bool { return d.Severity == diag.Error || d.Code == model.Overlap && blocks(d) })
	if v.Functional && (attempt.Visual != nil || !o.NoVisualReview) {
		v.check("visual-review", attempt.Visual.problems(ctx))
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	for _, d := range v.ReviewFacts {
		switch {
		case d.Severity == diag.Error && diag.IsRefusal(d.Code):
			return nil, d
		case blocks(d):
			v.blocking, v.BlockingReasons = append(v.blocking, d), append(v.BlockingReasons, d.Code+": "+d.Message)
		}
	}
	v.OK, v.DiagnosticCount = len(v.blocking) == 0, len(v.ReviewFacts)
	v.QualityOK, v.NextActionPrompt = v.OK, v.prompt()
	return v, nil
}

// build runs an attempt's script and the checks that need its solids.
func (o Options) build(ctx context.Context, attempt Attempt, v *Verdict) {
	m, err := model.Run(ctx, model.Source{File: attempt.File, Code: attempt.Code}, model.Options{Params: attempt.Params, Check: o.Check})
	v.FeatureCount, v.ReviewFacts = len(m.Features), m.Diagnostics
	defer m.Close()
	if err != nil {
		return
	}
	v.PassedChecks = append(v.PassedChecks, "builds")
	for _, r := range m.Requirements() {
		if r.Problem == "" {
			v.PassedChecks = append(v.PassedChecks, "requirement: "+r.Name)
		}
	}
	v.check("gates", gates.All(ctx, m, o.Progress))
	if len(m.Parts) > 1 && !m.ChecksFit() { // a solvedModel is among the gates, and may allow some overlaps
		v.check("no-overlap", overlaps(ctx, m))
	}
}

// check notes what a check found. It has passed if that is nothing.
func (v *Verdict) check(name string, found []*diag.Diagnostic) {
	if v.ReviewFacts = append(v.ReviewFacts, found...); len(found) == 0 {
		v.PassedChecks = append(v.PassedChecks, name)
	}
}

func overlaps(ctx context.Context, m *model.Model) (found []*diag.Diagnostic) {
	if m.ChecksFit() { // the script says which parts may touch
		return m.CheckFit(ctx)
	}
	collisions, err := m.Collisions(ctx)
	if err != nil {
		return []*diag.Diagnostic{model.Diagnose(err)}
	}
	for _, c := range collisions {
		d := diag.New(model.Overlap, fmt.Sprintf("The parts %q and %q share %.4g mm³.", c.A, c.B, c.Volume), "Move or trim one of them.")
		d.Severity = diag.Warn
		found = append(found, d)
	}
	return found
}

// codes returns the codes that block the attempt, sorted.
func (v *Verdict) codes() []string {
	var codes []string
	for _, d := range v.blocking {
		codes = append(codes, d.Code)
	}
	slices.Sort(codes)
	return slices.Compact(codes)
}

func (v *Verdict) prompt() string {
	const maxTold = 10
	if v.OK {
		return fmt.Sprintf("Attempt %s has passed. Export it, or show it to the user.", v.ID)
	}
	lines := []string{fmt.Sprintf("Put right what blocks attempt %s, then call design_loop again:", v.ID)}
	for _, d := range v.blocking[:min(len(v.blocking), maxTold)] {
		place := ""
		if d.ScriptLocation != nil {
			place = fmt.Sprintf("line %d: ", d.ScriptLocation.Line)
		}
		lines = append(lines, strings.TrimSpace(fmt.Sprintf("- [%s] %s%s %s", d.Code, place, d.Message, d.Hint)))
	}
	if rest := len(v.blocking) - maxTold; rest > 0 {
		lines = append(lines, fmt.Sprintf("- and %d more, in blockingReasons", rest))
	}
	return strings.Join(lines, "\n")
}
