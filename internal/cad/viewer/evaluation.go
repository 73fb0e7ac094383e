package viewer

import (
	"context"
	"fmt"
	"slices"

	"ksupervise/diag"
	"ksupervise/internal/cad/model"
)

// An Evaluation is a run of a script, whose outcome the viewer is to show.
// Evaluations can end in any order. The one that was asked for last counts.
type Evaluation struct {
	viewer *Viewer
	number int64
	name   string
}

// review is how the latest evaluation went. If it failed, an earlier model is shown.
type review struct {
	Name        string             `json:"name"`
	OK          bool               `json:"ok"`
	Cancelled   bool               `json:"cancelled"`
	Diagnostics []*diag.Diagnostic `json:"diagnostics"`
	number      int64              // of its evaluation
}

// Begin notes that a script is being evaluated. number is greater than those of the evaluations that were asked for earlier.
// The evaluation has to end with Show or Fail.
func (v *Viewer) Begin(number int64, name string) *Evaluation {
	v.mu.Lock()
	defer v.mu.Unlock()
	e := &Evaluation{v, number, name}
	v.running = append(v.running, e)
	return e
}

// Show replaces the model, which clears the selection, and returns the viewer's URL. It keeps nothing of m that needs m to be open.
// If the model of a later evaluation is there already, that stays, and outdated is true.
func (e *Evaluation) Show(ctx context.Context, m *model.Model, name string, diagnostics []*diag.Diagnostic) (url string, outdated bool, err error) {
	next, err := newShown(ctx, m, name)
	if err != nil {
		// The page must not pass an older model off as this one.
		e.Fail(ctx, append(slices.Clone(diagnostics), model.Diagnose(err)))
		return "", false, fmt.Errorf("the model cannot be shown: %s", model.Diagnose(err).Message)
	}
	v := e.viewer
	v.mu.Lock()
	defer v.mu.Unlock()
	if outdated = v.shown != nil && v.shown.number > e.number; !outdated {
		next.number = e.number
		v.shown, v.state = next, newState(v.state.Revision+1, v.state.Generation+1)
	}
	e.end(review{Name: name, OK: true, Diagnostics: diagnostics})
	if v.server == nil {
		if err := v.listen(); err != nil {
			return "", outdated, fmt.Errorf("the viewer cannot listen on 127.0.0.1: %w", err)
		}
	}
	return "http://" + v.address + "/?script=" + v.scriptID + "&mcp=1", outdated, nil
}

// Fail shows why the evaluation failed, or that it was cancelled. The model and the selection stay.
// It does nothing if the evaluation has ended already.
func (e *Evaluation) Fail(ctx context.Context, diagnostics []*diag.Diagnostic) {
	e.viewer.mu.Lock()
	defer e.viewer.mu.Unlock()
	if ctx.Err() != nil {
		diagnostics = nil
	}
	e.end(review{Name: e.name, Cancelled: ctx.Err() != nil, Diagnostics: diagnostics})
}

// end needs the viewer's mu.
func (e *Evaluation) end(r review) {
	v := e.viewer
	v.running = slices.DeleteFunc(v.running, func(other *Evaluation) bool { return other == e })
	if e.number > v.review.number {
		r.number, r.Diagnostics = e.number, append([]*diag.Diagnostic{}, r.Diagnostics...)
		v.review = r
	}
	v.announce()
}

// building returns the name of the latest evaluation if it has not ended, and otherwise "". It needs mu.
func (v *Viewer) building() (name string) {
	latest := v.review.number
	for _, e := range v.running {
		if e.number > latest {
			name, latest = e.name, e.number
		}
	}
	return name
}
