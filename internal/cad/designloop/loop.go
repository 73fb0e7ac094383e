// Package designloop judges a caller's attempts at a design, in order, and says
// what to do next. It writes no attempt itself.
package designloop

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"ksupervise/diag"
	"ksupervise/internal/cad/model"
	"ksupervise/internal/cad/safefile"
)

const (
	notPassed   = "tool.design-loop.not-passed"
	maxAttempts = 50
)

// An Attempt is a script, as a File or as Code, and what the caller saw in a picture of it.
type Attempt struct {
	ID, Title  string
	File, Code string
	Params     map[string]any
	Visual     *VisualReview
}

// Options say what to judge, and how.
type Options struct {
	Goal            string
	Attempts        []Attempt
	JudgeAll        bool     // go on after an attempt has passed
	NoVisualReview  bool     // demand none; one that is given still counts
	AllowedWarnings []string // codes
	RecordPath      string
	Check           func(path string) error // see model.Options
	Progress        func(stage string)      // must not be nil
}

// A Report is the outcome of all attempts that were judged.
type Report struct {
	Goal             string       `json:"goal"`
	Attempts         []*Verdict   `json:"attempts"`
	FinalAttemptID   string       `json:"finalAttemptId,omitempty"` // the last that passed
	NextActionPrompt string       `json:"nextActionPrompt"`
	Convergence      *Convergence `json:"convergence,omitempty"`
	Record           *record      `json:"record,omitempty"`
	RecordPath       string       `json:"outputRecordPath,omitempty"`
	// Diagnostics has an error if no attempt passed.
	Diagnostics []*diag.Diagnostic `json:"-"`
}

// Convergence says that the last attempts failed alike, so that more of the same will not help.
type Convergence struct {
	Escalate    bool   `json:"escalate"`
	RepeatCount int    `json:"repeatCount"`
	Reason      string `json:"reason"`
}

type record struct {
	Title string `json:"title"`
	Goal  string `json:"goal"`
	Steps []step `json:"steps"`
}

type step struct {
	ID     string         `json:"id"`
	Title  string         `json:"title"`
	Status string         `json:"status"` // passed or failed
	Script string         `json:"script"` // the path, or the code itself
	Params map[string]any `json:"params,omitempty"`
	Review *Verdict       `json:"review"`
}

// Run judges the attempts. Its error is about the request, or is a refusal or an
// interruption; what is wrong with an attempt is in that attempt's verdict.
func Run(ctx context.Context, o Options) (*Report, error) {
	if err := o.prepare(); err != nil {
		return nil, err
	}
	report, steps := &Report{Goal: o.Goal}, []step{}
	for _, attempt := range o.Attempts {
		o.Progress("Judging attempt " + attempt.ID)
		verdict, err := o.judge(ctx, attempt)
		if err != nil {
			return nil, err
		}
		status := "failed"
		if verdict.OK {
			status, report.FinalAttemptID = "passed", attempt.ID
		}
		if verdict.OK || report.FinalAttemptID == "" {
			report.NextActionPrompt = verdict.NextActionPrompt
		}
		report.Attempts = append(report.Attempts, verdict)
		steps = append(steps, step{attempt.ID, attempt.Title, status, cmp.Or(attempt.File, attempt.Code), attempt.Params, verdict})
		if verdict.OK && !o.JudgeAll {
			break
		}
	}
	if report.FinalAttemptID == "" {
		if report.Convergence = stuck(report.Attempts); report.Convergence != nil {
			report.NextActionPrompt = report.Convergence.Reason + " Change the approach, or ask the user. " + report.NextActionPrompt
		}
		report.Diagnostics = append(report.Diagnostics, diag.New(notPassed, "No attempt has passed.", "Follow nextActionPrompt."))
	}
	if o.RecordPath == "" {
		return report, nil
	}
	report.Record, report.RecordPath = &record{Title: "Design loop: " + o.Goal, Goal: o.Goal, Steps: steps}, o.RecordPath
	text, err := json.MarshalIndent(report.Record, "", "  ")
	if err != nil {
		return nil, err
	}
	return report, safefile.Write(ctx, o.RecordPath, append(text, '\n'))
}

// prepare checks the whole request before anything runs, and fills in ids and titles.
func (o *Options) prepare() error {
	invalid := func(hint, format string, args ...any) error {
		return diag.New(model.InvalidArgs, "design_loop: "+fmt.Sprintf(format, args...), hint)
	}
	switch {
	case strings.TrimSpace(o.Goal) == "":
		return invalid("Say what the design is to be.", "the goal is empty.")
	case len(o.Attempts) == 0 || len(o.Attempts) > maxAttempts:
		return invalid("", "there must be 1 to %d attempts; got %d.", maxAttempts, len(o.Attempts))
	case o.RecordPath != "" && !strings.EqualFold(filepath.Ext(o.RecordPath), ".json"):
		return invalid("The record replaces the file, which must not be a script or a picture.", "outputRecordPath must end in .json; got %s.", o.RecordPath)
	}
	o.Attempts = slices.Clone(o.Attempts)
	taken := map[string]bool{}
	for i := range o.Attempts {
		a := &o.Attempts[i]
		a.ID = cmp.Or(a.ID, fmt.Sprintf("%02d", i+1))
		a.Title = cmp.Or(a.Title, "Attempt "+a.ID)
		if (a.File == "") == (a.Code == "") {
			return invalid("", "give the script of attempt %.60q as either file or code.", a.ID)
		}
		if taken[a.ID] {
			return invalid("", "two attempts have the id %.60q.", a.ID)
		}
		taken[a.ID] = true
	}
	return nil
}

// stuck reports whether the last verdicts, two or more, are blocked by the same codes.
func stuck(verdicts []*Verdict) *Convergence {
	last, count := verdicts[len(verdicts)-1].codes(), 1
	for count < len(verdicts) && slices.Equal(verdicts[len(verdicts)-1-count].codes(), last) {
		count++
	}
	if count < 2 {
		return nil
	}
	return &Convergence{true, count, fmt.Sprintf("The last %d attempts failed alike: %s.", count, strings.Join(last, ", "))}
}
