package collab

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"ksupervise/diag"
	"ksupervise/internal/cad/gates"
	"ksupervise/internal/cad/helper"
	"ksupervise/internal/cad/model"
	"ksupervise/internal/cad/script"
)

// The codes of the gate's findings.
const (
	featureFailed     = "collab.gate.feature-failed"
	bindingChanged    = "collab.gate.binding-changed"
	requirementFailed = "collab.gate.requirement-failed"
	evaluationFailed  = "collab.gate.evaluation-failed"
)

// A Finding is something that is wrong with the merged script. Lines are those of that script.
type Finding struct {
	Code      string `json:"code"`
	Message   string `json:"message"`
	Cause     string `json:"cause,omitempty"` // the code of the diagnostic behind it
	FeatureID string `json:"featureId,omitempty"`
	Line      int    `json:"line,omitempty"`
}

// An outcome is how one version evaluated.
type outcome struct {
	tokens       code
	failure      *diag.Diagnostic   // why it did not build
	complaints   []*diag.Diagnostic // warnings, and the errors of gates such as a feaStudy's
	features     []model.Feature
	requirements []model.Requirement
	bindings     []model.Binding
}

// evaluate builds one version of the script at path. Its error is one that is not the script's.
func (r *repository) evaluate(ctx context.Context, o Options, path, text string, files tree) (*outcome, error) {
	dir, err := os.MkdirTemp("", "kernelcad-collab-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	c := checkout{filepath.Clean(dir), r, files, o.Guard}
	file := filepath.Join(c.dir, r.root, path)
	if err := c.write(file, []byte(text)); err != nil {
		return nil, err
	}
	m, err := model.Run(ctx, model.Source{File: file}, model.Options{Check: func(path string) error { return c.provide(ctx, path) }})
	result, diagnostics := &outcome{features: m.Features, requirements: m.Requirements()}, m.Diagnostics
	defer m.Close()
	result.tokens, _, _ = lex(text) // if that fails, so did the script
	if err == nil {
		diagnostics = append(diagnostics, gates.All(ctx, m, o.Progress)...)
		if result.bindings, err = m.Bindings(ctx); err != nil {
			return nil, err
		}
	} else {
		result.failure = model.Diagnose(err)
	}
	for i := range result.features {
		if at := result.features[i].Location; at != nil {
			at.File = path
		}
	}
	for _, d := range diagnostics {
		if d.Message = strings.ReplaceAll(d.Message, c.dir, ""); d.ScriptLocation != nil {
			d.ScriptLocation.File = path
		}
		if notTheScripts := []string{helper.Missing, helper.Interrupted, "fea.solver.unavailable"}; diag.IsRefusal(d.Code) || slices.Contains(notTheScripts, d.Code) {
			return nil, d
		}
		if d.Severity != diag.Info && d != result.failure && d.Code != script.RequirementFailed {
			result.complaints = append(result.complaints, d)
		}
	}
	return result, ctx.Err()
}

// judge holds the merge to what held at head. It returns why the merge is rejected, and what was wrong before it.
func judge(versions three[*outcome], merged *outcome) (reasons, preexisting []Finding) {
	if d := merged.failure; d != nil {
		f := finding(evaluationFailed, d)
		if d.FeatureID != "" {
			f.Code = featureFailed
		}
		if versions.head.failure != nil {
			f.Message += " The script does not build at head either."
		}
		return []Finding{f}, nil
	}
	add := func(old bool, f Finding) {
		if old {
			preexisting = append(preexisting, f)
		} else {
			reasons = append(reasons, f)
		}
	}
	for _, d := range merged.complaints {
		// A warning that your script has by itself is not the merge's doing. An error is never let in.
		most := versions.head.count(d.Code)
		if d.Severity != diag.Error {
			most = max(most, versions.yours.count(d.Code), most+versions.yours.count(d.Code)-versions.base.count(d.Code))
		}
		add(merged.count(d.Code) <= most, finding(featureFailed, d))
	}
	for _, r := range merged.requirements {
		if r.Problem != "" {
			atHead := versions.head.requirement(r.Name)
			add(atHead != nil && atHead.Problem != "", Finding{
				Code: requirementFailed, Message: fmt.Sprintf("The requirement %q does not hold: %s.", r.Name, r.Problem), Line: lineOf(r.Location),
			})
		}
	}
	for _, r := range versions.head.requirements {
		if r.Problem == "" && merged.requirement(r.Name) == nil {
			add(false, Finding{Code: requirementFailed, Message: fmt.Sprintf("The requirement %q held at head, and is gone.", r.Name)})
		}
	}
	return append(reasons, changedBindings(versions, merged)...), preexisting
}

func finding(code string, d *diag.Diagnostic) Finding {
	return Finding{code, d.Message, d.Code, d.FeatureID, lineOf(d.ScriptLocation)}
}

func lineOf(at *diag.Location) int {
	if at == nil {
		return 0
	}
	return at.Line
}

func (o *outcome) count(code string) (n int) {
	for _, d := range o.complaints {
		if d.Code == code {
			n++
		}
	}
	return n
}

func (o *outcome) requirement(name string) *model.Requirement {
	if i := slices.IndexFunc(o.requirements, func(r model.Requirement) bool { return r.Name == name }); i >= 0 {
		return &o.requirements[i]
	}
	return nil
}

// callAt returns the code of the call that a feature's location points into.
func (o *outcome) callAt(at *diag.Location) string {
	start, _ := slices.BinarySearchFunc(o.tokens, at, func(t token, at *diag.Location) int {
		return slices.Compare([]int{t.line, t.column}, []int{at.Line, at.Column})
	})
	for i := max(start, 1); i < len(o.tokens); i++ {
		if o.tokens.is(i, "(") {
			return o.tokens[i-1 : o.tokens.next(i)].meaning()
		}
	}
	return ""
}

// selections returns how many faces and edges each run of a call found, by the call's code. Feature ids
// would not do, since a feature that is added takes the number of a later one.
func (o *outcome) selections() map[string][]model.Binding {
	byCall := map[string][]model.Binding{}
	for _, b := range o.bindings {
		if b.Location != nil {
			call := o.callAt(b.Location)
			byCall[call] = append(byCall[call], b)
		}
	}
	return byCall
}

// changedBindings finds the calls that select a number of faces and edges which neither side has seen them select.
func changedBindings(versions three[*outcome], merged *outcome) (reasons []Finding) {
	before := each(versions, (*outcome).selections)
	for call, runs := range merged.selections() {
		for i, now := range runs {
			// A version in which the call runs more or less often has nothing to compare.
			found := each(before, func(byCall map[string][]model.Binding) int {
				if len(byCall[call]) != len(runs) {
					return -1
				}
				return byCall[call][i].Faces + byCall[call][i].Edges
			})
			count, expected := now.Faces+now.Edges, []int{found.head, found.yours}
			if !slices.Contains(found.all(), -1) {
				expected = append(expected, found.head+found.yours-found.base) // each side added some
			}
			if slices.Contains(expected, count) || slices.Max(expected) < 0 {
				continue
			}
			side, was := "at head", found.head
			if was < 0 {
				side, was = "in yours", found.yours
			}
			reasons = append(reasons, Finding{
				Code: bindingChanged, FeatureID: now.Feature, Line: now.Location.Line,
				Message: fmt.Sprintf("%s selects %d faces or edges after the merge, but %d %s.", now.Feature, count, was, side),
			})
		}
	}
	slices.SortFunc(reasons, func(a, b Finding) int { return strings.Compare(a.FeatureID, b.FeatureID) })
	return reasons
}
