// Package cfd is steady, incompressible flow analysis on OpenFOAM: snappyHexMesh
// meshes the fluid, and simpleFoam solves it. Only numbers and generated names
// reach either program. Every error is a *diag.Diagnostic.
package cfd

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"ksupervise/diag"
	"ksupervise/internal/cad/model"
	"ksupervise/internal/cad/picture"
)

// The codes of this package's diagnostics, besides those of package helper.
const (
	solverUnavailable = "cfd.solver.unavailable"
	notConverged      = "cfd.solve.not-converged"
	solveFailed       = "cfd.solve.failed"
	meshFailed        = "cfd.mesh.failed"
	meshTooLarge      = "cfd.mesh.too-large"
	qualityLow        = "cfd.mesh.quality-low"
	regimeCaveat      = "cfd.flow.regime-caveat"
	openingClosed     = "cfd.domain.opening-closed"
	coresCapped       = "cfd.cores.capped"
)

// The time that meshing and solving may take, unless Options say otherwise.
const (
	DefaultMeshLimit  = 5 * time.Minute
	DefaultSolveLimit = 20 * time.Minute
)

const (
	coresSetting    = "KERNELCAD_CFD_MAX_CORES"
	defaultMaxCores = 2
)

// Options say which study to run, and how. The zero value runs the script's last study.
type Options struct {
	Study string
	// Changes are members of cfdStudy's argument, in their JSON form, that replace the
	// script's. For a script without a study they are the whole study.
	Changes map[string]any
	Cores   int
	// OutDir gets the results. The default is a directory named after the case.
	OutDir                string
	VTK, NoPreview        bool
	MeshLimit, SolveLimit time.Duration
	// Progress, if not nil, is told of each stage as it begins, and of the solver's iterations.
	Progress func(stage string)
}

func (o Options) report(format string, args ...any) {
	if o.Progress != nil {
		o.Progress(fmt.Sprintf(format, args...))
	}
}

// checked returns the options with their defaults, and a warning if they ask for too many cores.
func (o Options) checked() (_ Options, warnings []*diag.Diagnostic, err error) {
	if o.Cores < 0 || o.MeshLimit < 0 || o.SolveLimit < 0 {
		return o, nil, diag.New(model.InvalidArgs, "The number of cores and the time limits must be positive.", "")
	}
	o.Cores, o.MeshLimit, o.SolveLimit = max(o.Cores, 1), cmp.Or(o.MeshLimit, DefaultMeshLimit), cmp.Or(o.SolveLimit, DefaultSolveLimit)
	most := defaultMaxCores
	if set := strings.TrimSpace(os.Getenv(coresSetting)); set != "" {
		if most, err = strconv.Atoi(set); err != nil || most < 1 {
			return o, nil, diag.New(model.InvalidArgs, fmt.Sprintf("%s must be a positive whole number; got %q.", coresSetting, set), "")
		}
	}
	if o.Cores > most {
		warnings = append(warnings, warning(coresCapped, "Set "+coresSetting+" to allow more.", "%d cores were asked for, and the limit is %d.", o.Cores, most))
		o.Cores = most
	}
	return o, warnings, nil
}

// A Result is a solved study. Its JSON form is the reply of the run_cfd tool.
type Result struct {
	// OK is true only if the run converged.
	OK      bool            `json:"ok"`
	Summary Summary         `json:"summary"`
	Images  []picture.Image `json:"images"`
	OutDir  string          `json:"out_dir"`
	// Artifacts are the paths of the other files: summary, result, case and vtk.
	Artifacts map[string]string `json:"artifacts"`
	// Reused is "finished" if an identical run was there already, and "joined" if this call waited for it.
	Reused string `json:"reused,omitempty"`
	// Diagnostics are the model's, then the study's.
	Diagnostics []*diag.Diagnostic `json:"diagnostics"`
}

// Run solves one study of a model, and writes the case, the summary and the picture.
// After an error it has written nothing. Not converging is no error: see Result.OK.
func Run(ctx context.Context, m *model.Model, options Options) (*Result, error) {
	options, warnings, err := options.checked()
	if err != nil {
		return nil, err
	}
	study, err := m.FlowStudy(ctx, options.Study, options.Changes)
	if err != nil {
		return nil, err
	}
	result, err := runStudy(ctx, study, options)
	if err != nil {
		return nil, about(study, model.Diagnose(err))
	}
	for i, d := range result.Diagnostics {
		result.Diagnostics[i] = about(study, d)
	}
	result.Diagnostics = append([]*diag.Diagnostic{}, slices.Concat(m.Diagnostics, warnings, result.Diagnostics)...)
	return result, nil
}

func runStudy(ctx context.Context, study *model.FlowStudy, options Options) (*Result, error) {
	p, err := newPlan(ctx, study, options)
	if err != nil {
		return nil, err
	}
	foam, err := findOpenFOAM(options.Cores)
	if err != nil {
		return nil, err
	}
	files, err := p.caseFiles()
	if err != nil {
		return nil, err
	}
	return (&run{plan: p, foam: foam, files: files}).intoOutDir(ctx)
}

func warning(code, hint, format string, args ...any) *diag.Diagnostic {
	d := diag.New(code, fmt.Sprintf(format, args...), hint)
	d.Severity = diag.Warn
	return d
}

// about returns d tied to the line that declares the study.
func about(study *model.FlowStudy, d *diag.Diagnostic) *diag.Diagnostic {
	tied := *d
	tied.FeatureID, tied.ScriptLocation = study.FeatureID, study.Location
	return &tied
}
