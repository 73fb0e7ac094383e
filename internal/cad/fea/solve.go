package fea

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"ksupervise/diag"
	"ksupervise/internal/cad/cancellable"
	"ksupervise/internal/cad/helper"
	"ksupervise/internal/cad/model"
)

var ccx = helper.CalculiX

// refinement is the second pass's mesh size, as a part of the first's.
const refinement = 0.6

// An analysis is one study, with what its passes need to know of the body.
type analysis struct {
	study   *model.Study
	options Options
	body    model.Measures
	faces   []model.Face
	brep    []byte
}

// A pass is one mesh and its solution. dir holds the helpers' files.
type pass struct {
	*tetMesh
	*solution
	dir     string
	summary Summary
}

// solve analyses a study, with the helpers' files under dir.
func solve(ctx context.Context, study *model.Study, options Options, dir string) (*pass, error) {
	a, err := prepare(ctx, study, options)
	if err != nil {
		return nil, err
	}
	size := cmp.Or(options.MeshSize, study.MeshSize, a.body.Bounds.Size().Len()/20)
	first, err := a.pass(ctx, filepath.Join(dir, "1"), size, nil)
	if err != nil || options.NoRefine || first.summary.Trust.StressErrorPercent <= maxStressError {
		return first, err
	}
	// The second pass is an offer, so it is made only where it is cheap.
	if float64(len(first.tets))/(refinement*refinement*refinement) > maxRefinedElements {
		return first, nil
	}
	return a.pass(ctx, filepath.Join(dir, "2"), size*refinement, &Coarse{size, first.summary.MaxVonMises, first.summary.MaxDisplacement})
}

func prepare(ctx context.Context, study *model.Study, options Options) (a *analysis, err error) {
	if study.Doubt != nil {
		return nil, study.Doubt
	}
	for _, program := range []helper.Program{gmsh, ccx} {
		if _, err := program.Find(); err != nil {
			return nil, diag.New(solverUnavailable, err.Error(), program.InstallHint())
		}
	}
	fixed := indexes(study.Fixed)
	for i, load := range study.Loads {
		if slices.ContainsFunc(load.Faces, func(face model.Face) bool { return slices.Contains(fixed, face.Index) }) {
			return nil, diag.New(loadUnresolved, fmt.Sprintf("Load %s acts on a face that is fixed, where it would stress nothing.", cmp.Or(load.Name, fmt.Sprint(i+1))),
				"Narrow the selectors until they share no face. atX, atY and atZ reach 1 mm unless a tolerance is given.")
		}
	}
	a = &analysis{study: study, options: options}
	if a.body, err = study.Body.Measure(ctx); err != nil {
		return nil, err
	}
	if a.faces, err = study.Body.Faces(ctx, nil); err != nil {
		return nil, err
	}
	a.brep, err = study.Body.BREP(ctx)
	return a, err
}

func indexes(faces []model.Face) []int {
	list := make([]int, len(faces))
	for i, face := range faces {
		list[i] = face.Index
	}
	slices.Sort(list)
	return slices.Compact(list)
}

func (a *analysis) pass(ctx context.Context, dir string, size float64, coarse *Coarse) (p *pass, err error) {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, err
	}
	p = &pass{dir: dir}
	a.options.report("Meshing at %.3g mm", size)
	if p.tetMesh, err = a.tetrahedra(ctx, dir, size); err != nil {
		return nil, err
	}
	if err := a.checkMesh(p.tetMesh); err != nil {
		return nil, err
	}
	if _, err := cancellable.Value(ctx, p.unfold); err != nil {
		return nil, err
	}
	fixed, forces := p.nodesOn(indexes(a.study.Fixed)...), make([]vec, len(p.nodes))
	for _, load := range a.study.Loads {
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		p.spread(load.Force, indexes(load.Faces), forces)
	}

	a.options.report("Solving %d elements", len(p.tets))
	if err := a.runSolver(ctx, dir, deck(p.tetMesh, a.study.Material, fixed, forces)); err != nil {
		return nil, err
	}
	if p.solution, err = readOutput(ccx, dir, "job.frd", func(r io.Reader) (*solution, error) { return readFrd(r, len(p.nodes)) }); err != nil {
		return nil, err
	}
	reaction, err := readOutput(ccx, dir, "job.dat", readTotalForce)
	if err != nil {
		return nil, err
	}
	for _, node := range fixed {
		reaction = reaction.Sub(forces[node])
	}
	p.summary = a.summarize(p, size, reaction, coarse)
	if !(p.summary.MaxVonMises > 0) || p.summary.EquilibriumResidual > maxResidual {
		return nil, diag.New(noEquilibrium, fmt.Sprintf("The solution is void: the reaction of %.4g N does not balance the load of %.4g N, or nothing is stressed.",
			reaction, p.summary.AppliedForce), "Check that the fixed faces hold the whole body, and try a smaller mesh size.")
	}
	return p, nil
}

// checkMesh finds what would make the solver give numbers that mean nothing.
func (a *analysis) checkMesh(m *tetMesh) error {
	used := slices.Clone(a.study.Fixed)
	for _, load := range a.study.Loads {
		used = append(used, load.Faces...)
	}
	for _, face := range used {
		if len(m.skin[face.Index]) == 0 {
			return diag.New(helper.Failed, fmt.Sprintf("gmsh did not mesh face %d, at %.4g.", face.Index, tidy(face.Centroid)), "Try another mesh size.")
		}
	}
	if at, loose := m.loosePoint(indexes(a.study.Fixed)); loose {
		return diag.New(unconstrained, fmt.Sprintf("No fixed face holds the solid at %.4g.", tidy(at)),
			"Contact is not modelled: union solids that are joined, or fix a face of each.")
	}
	return nil
}

func (a *analysis) runSolver(ctx context.Context, dir string, input []byte) error {
	if err := os.WriteFile(filepath.Join(dir, "job.inp"), input, 0o666); err != nil {
		return err
	}
	output, err := ccx.Run(ctx, helper.Job{Args: []string{"job"}, Dir: dir, Limit: a.options.SolveLimit})
	// ccx may report an error and still exit with 0.
	if i := strings.Index(output, "*ERROR"); i >= 0 && ctx.Err() == nil {
		said := strings.Join(strings.Fields(output[i:]), " ")
		return diag.New(helper.Failed, fmt.Sprintf("ccx failed. It said: %.300s", said), "Try a smaller mesh size.")
	}
	return err
}
