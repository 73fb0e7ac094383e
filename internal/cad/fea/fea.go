// Package fea is linear static stress analysis: gmsh fills a study's body with
// second-order tetrahedra, and CalculiX solves them. Only numbers and generated
// names reach either program. Every error is a *diag.Diagnostic.
package fea

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"ksupervise/diag"
	"ksupervise/internal/cad/model"
	"ksupervise/internal/cad/picture"
)

// The codes of this package's diagnostics, besides those of package helper.
const (
	belowMinimum      = "fea.safety-factor.below-min"
	solverUnavailable = "fea.solver.unavailable"
	noEquilibrium     = "fea.solver.no-equilibrium"
	noStudy           = "fea.study.missing"
	loadUnresolved    = "fea.study.load-unresolved"
	unconstrained     = "fea.study.unconstrained"
	qualityLow        = "fea.mesh.quality-low"
	meshTooLarge      = "fea.mesh.too-large"
	gateSkipped       = "fea.gate.skipped"
)

const (
	maxElements        = 100_000
	maxRefinedElements = 30_000
)

// The time that one run of gmsh and of ccx may take, unless Options say otherwise.
const (
	DefaultMeshLimit  = 2 * time.Minute
	DefaultSolveLimit = 5 * time.Minute
)

// Options say which study to run, and how. The zero value runs the script's last study.
type Options struct {
	Study string
	// Inline, if not nil, is a study of the whole model that takes the place of the
	// script's: the argument of feaStudy in its JSON form.
	Inline   map[string]any
	MeshSize float64 // in mm; replaces the study's
	// OutDir gets the results. The default is a new directory from helper.OutputDir.
	OutDir     string
	NoHeatmaps bool
	// NoRefine keeps the first mesh even if the highest stress is poorly resolved.
	NoRefine              bool
	MeshLimit, SolveLimit time.Duration // for each run of gmsh and of ccx
	// Progress, if not nil, is told of each stage as it begins.
	Progress func(stage string)
}

func (o Options) report(format string, args ...any) {
	if o.Progress != nil {
		o.Progress(fmt.Sprintf(format, args...))
	}
}

func (o Options) checked() (Options, error) {
	switch {
	case !finite(o.MeshSize) || o.MeshSize < 0:
		return o, diag.New(model.InvalidArgs, fmt.Sprintf("The mesh size must be a positive number of millimetres, not %g.", o.MeshSize), "")
	case o.MeshLimit < 0 || o.SolveLimit < 0:
		return o, diag.New(model.InvalidArgs, "A time limit must be positive.", "")
	case o.Study != "" && o.Inline != nil:
		return o, diag.New(model.InvalidArgs, "Both the name of a study and an inline study were given.", "Give one of them.")
	}
	o.MeshLimit, o.SolveLimit = cmp.Or(o.MeshLimit, DefaultMeshLimit), cmp.Or(o.SolveLimit, DefaultSolveLimit)
	return o, nil
}

func finite(v float64) bool { return !math.IsNaN(v) && !math.IsInf(v, 0) }

// A Result is a solved study. Its JSON form is the reply of the run_fea tool.
type Result struct {
	// OK is false if the study falls short of its safety factor.
	OK      bool            `json:"ok"`
	Summary Summary         `json:"summary"`
	Images  []picture.Image `json:"images"`
	Legend  Legend          `json:"legend"`
	OutDir  string          `json:"out_dir"`
	// Artifacts are the paths of the other files: summary, deck, results and reactions.
	Artifacts map[string]string `json:"artifacts"`
	// Diagnostics are the model's, then the study's.
	Diagnostics []*diag.Diagnostic `json:"diagnostics"`
}

// Run solves one study of a model, and writes the summary, the solver's files and
// the heat maps. After an error it has written nothing. Falling short of the
// safety factor is no error: see Result.OK.
func Run(ctx context.Context, m *model.Model, options Options) (*Result, error) {
	options, err := options.checked()
	if err != nil {
		return nil, err
	}
	study, err := choose(ctx, m, options)
	if err != nil {
		return nil, err
	}
	result, err := runInto(ctx, study, options)
	if err != nil {
		return nil, about(study, model.Diagnose(err))
	}
	result.Diagnostics = append([]*diag.Diagnostic{}, slices.Concat(m.Diagnostics, judge(study, result.Summary), result.Diagnostics)...)
	result.OK = !fallsShort(result.Summary)
	return result, nil
}

func choose(ctx context.Context, m *model.Model, options Options) (*model.Study, error) {
	if options.Inline != nil {
		return m.InlineStudy(ctx, options.Inline)
	}
	if len(m.Studies) == 0 {
		return nil, diag.New(noStudy, "The script declares no study.",
			"Call shape.feaStudy({material, fixed, loads}) in it, or give the material, fixed faces and loads inline.")
	}
	var names []string
	for _, study := range slices.Backward(m.Studies) {
		if options.Study == "" || options.Study == study.Name {
			return study, nil
		}
		names = slices.Insert(names, 0, study.Name)
	}
	return nil, diag.New(model.InvalidArgs, fmt.Sprintf("The script has no study named %q.", options.Study), "It has: "+strings.Join(names, ", ")+".")
}

// Gate solves each study that sets minSafetyFactor, and returns what evaluating
// the script must report of them. A study that cannot be solved is an error like
// one that falls short. Nothing is kept on disk. progress may be nil.
func Gate(ctx context.Context, m *model.Model, progress func(stage string)) []*diag.Diagnostic {
	options := Options{MeshLimit: DefaultMeshLimit, SolveLimit: DefaultSolveLimit, Progress: progress}
	var found []*diag.Diagnostic
	for _, study := range m.Studies {
		off := strings.EqualFold(strings.TrimSpace(os.Getenv("KERNELCAD_FEA_GATE")), "off")
		if d := study.Doubt; d != nil && (study.MinSafetyFactor == 0 || off) { // otherwise solving it fails
			found = append(found, warning(study, d.Code, d.Message, d.Hint))
		}
		if study.MinSafetyFactor == 0 || study.Body == nil { // a dry run builds no body
			continue
		}
		if off {
			found = append(found, warning(study, gateSkipped,
				fmt.Sprintf("The safety factor of study %q was not checked, because KERNELCAD_FEA_GATE is off.", study.Name), "Unset it before you rely on the part."))
			continue
		}
		err := withSolution(ctx, study, options, func(p *pass) error {
			found = append(found, judge(study, p.summary)...)
			return nil
		})
		if err != nil {
			found = append(found, about(study, model.Diagnose(err)))
		}
		if ctx.Err() != nil && err != nil {
			break
		}
	}
	return found
}

// withSolution solves a study in a temporary directory, which lasts while use runs.
func withSolution(ctx context.Context, study *model.Study, options Options, use func(*pass) error) error {
	dir, err := os.MkdirTemp("", "kernelcad-solve-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if dir, err = filepath.Abs(dir); err != nil {
		return err
	}
	p, err := solve(ctx, study, options, dir)
	if err != nil {
		return err
	}
	return use(p)
}

func fallsShort(s Summary) bool { return s.MinSafetyFactor < s.RequiredSafetyFactor }

func judge(study *model.Study, s Summary) (found []*diag.Diagnostic) {
	if !s.Trust.MeshTrusted {
		reasons := strings.Join(s.Trust.Reasons, "; ")
		hint := fmt.Sprintf("Compare with a mesh size below %.3g mm. At a sharp inside corner the stress grows with every refinement: give it a fillet.", s.MeshSize)
		if strings.Contains(reasons, beyondLinear) {
			hint = "No mesh mends so large a displacement. Check the loads (N) and E (MPa), stiffen the part, or use a nonlinear solver."
		}
		found = append(found, warning(study, qualityLow, fmt.Sprintf("The stresses of study %q are uncertain: %s.", study.Name, reasons), hint))
	}
	if fallsShort(s) {
		// Rounded down, so that a near miss does not read as the required value.
		found = append(found, about(study, diag.New(belowMinimum,
			fmt.Sprintf("Study %q has a safety factor of %.3f, below the required %g: %.4g MPa at %.4g, against a yield strength of %g MPa.",
				study.Name, math.Floor(s.MinSafetyFactor*1000)/1000, s.RequiredSafetyFactor, s.MaxVonMises, s.MaxVonMisesAt, s.Material.Yield),
			"Add material or a fillet there, choose a stronger material, or lower the load.")))
	}
	return found
}

func warning(study *model.Study, code, message, hint string) *diag.Diagnostic {
	d := about(study, diag.New(code, message, hint))
	d.Severity = diag.Warn
	return d
}

// about returns d tied to the line that declares the study.
func about(study *model.Study, d *diag.Diagnostic) *diag.Diagnostic {
	tied := *d
	tied.FeatureID, tied.ScriptLocation = study.FeatureID, study.Location
	return &tied
}
