package designloop

import (
	"bytes"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"os"
	"slices"
	"strings"
	"testing"

	"ksupervise/tests/harness"
)

func TestMain(m *testing.M) { harness.Unprivileged(m) }

const cube = "return box(10, 10, 10);"

func run(t *testing.T, o Options) *Report {
	t.Helper()
	o.Goal, o.Progress = "A cube", func(string) {}
	report, err := Run(t.Context(), o)
	harness.Must(t, err)
	return report
}

func goodReview(t *testing.T) *VisualReview {
	var picture bytes.Buffer
	harness.Must(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 8, 8))))
	review := &VisualReview{Accepted: true, ScreenshotPath: t.TempDir() + "/iso.png", Findings: []string{"One cube."}}
	harness.Must(t, os.WriteFile(review.ScreenshotPath, picture.Bytes(), 0o644))
	for code := range strings.FieldsSeq(VisualChecks) {
		review.Checks = append(review.Checks, VisualCheck{Code: code, Passed: true, Finding: "As asked."})
	}
	return review
}

func TestAttemptsAreJudgedInOrder(t *testing.T) {
	path := t.TempDir() + "/new/record.json"
	report := run(t, Options{RecordPath: path, Attempts: []Attempt{
		{Code: "\nreturn box(1, 2"},
		{Code: "return {a: box(2, 2, 2), b: box(2, 2, 2).translate(1, 0, 0)};"},
		{Code: "require('light', false); " + cube, Visual: goodReview(t)},
		{Code: cube},
		{ID: "last", Code: cube, Visual: goodReview(t)},
		{Code: "throw 'never run'"},
	}})
	var got []string
	for _, v := range report.Attempts {
		got = append(got, fmt.Sprint(v.ID, " ", v.Functional, v.OK, v.codes()))
	}
	want := []string{
		"01 false false [script.syntax-error]", "02 false false [assembly.interference.overlap]", "03 true false [script.requirement-failed]",
		"04 true false [" + reviewIncomplete + "]", "last true true []",
	}
	if !slices.Equal(got, want) || report.FinalAttemptID != "last" || report.Diagnostics != nil || !strings.Contains(report.Attempts[0].NextActionPrompt, "line 2") {
		t.Errorf("got %q, %+v", got, report)
	}
	var saved struct {
		Goal  string
		Steps []struct {
			ID, Status, Script string
			Review             struct{ OK bool }
		}
	}
	text, err := os.ReadFile(path)
	harness.Must(t, err)
	harness.Must(t, json.Unmarshal(text, &saved))
	if last := saved.Steps[4]; saved.Goal != "A cube" || saved.Steps[0].Status != "failed" || last.Status != "passed" || last.Script != cube || !last.Review.OK {
		t.Errorf("the record is %s", text)
	}
}

func TestAllowedWarningsAndConvergence(t *testing.T) {
	broken := Attempt{Code: "throw 1"}
	report := run(t, Options{NoVisualReview: true, JudgeAll: true, AllowedWarnings: []string{"script.no-return"}, Attempts: []Attempt{{Code: "box(1, 1, 1)"}, broken, broken}})
	if len(report.Attempts) != 3 || report.FinalAttemptID != "01" || report.Attempts[0].DiagnosticCount != 1 || report.Convergence != nil {
		t.Errorf("got %+v", report)
	}
	report = run(t, Options{Attempts: []Attempt{{Code: "("}, broken, broken}})
	if c := report.Convergence; c == nil || !c.Escalate || c.RepeatCount != 2 || report.Diagnostics[0].Code != notPassed {
		t.Errorf("got %+v", report)
	}
}

func TestVisualReviews(t *testing.T) {
	for i, c := range []struct {
		spoil func(*VisualReview)
		want  string
	}{
		{func(r *VisualReview) { r.Accepted = false }, checkFailed},
		{func(r *VisualReview) { r.Checks[2].Passed = false }, checkFailed},
		{func(r *VisualReview) { r.Checks = r.Checks[1:] }, reviewIncomplete},
		{func(r *VisualReview) { r.Findings = []string{" "} }, reviewIncomplete},
		{func(r *VisualReview) { r.ScreenshotPath = "" }, reviewIncomplete},
		{func(r *VisualReview) { r.Checks[0].Finding = "" }, evidenceWeak},
		{func(r *VisualReview) { r.ScreenshotPath += ".absent" }, evidenceWeak},
		{func(r *VisualReview) { r.Checks[1].ScreenshotPath = os.DevNull }, evidenceWeak},
	} {
		review := goodReview(t)
		c.spoil(review)
		if found := review.problems(t.Context()); len(found) != 1 || found[0].Code != c.want {
			t.Errorf("case %d: want %s, got %v", i, c.want, found)
		}
	}
}

func TestABadRequestRunsNothing(t *testing.T) {
	good := Attempt{Code: cube}
	for want, o := range map[string]Options{
		"goal is empty":       {Goal: " ", Attempts: []Attempt{good}},
		"1 to 50 attempts":    {Goal: "g"},
		"either file or code": {Goal: "g", Attempts: []Attempt{good, {}}},
		"two attempts":        {Goal: "g", Attempts: []Attempt{good, {ID: "01", Code: cube}}},
		"must end in .json":   {Goal: "g", Attempts: []Attempt{good}, RecordPath: "cube.kcad.ts"},
	} {
		o.Progress = func(stage string) { t.Errorf("%s: it got as far as %q", want, stage) }
		if _, err := Run(t.Context(), o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}
