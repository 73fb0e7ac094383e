// Package compare sets two pieces of geometry against each other: Diff says how
// one model differs from another, and Boolean combines two meshes. Every error is
// a *diag.Diagnostic.
package compare

import (
	"context"
	"math"
	"slices"

	"ksupervise/diag"
	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/model"
	"ksupervise/internal/cad/picture"
)

// The verdicts on a body, strongest first.
const (
	topologyChanged = "topology-changed" // the number of solids, faces, edges or holes
	resized         = "resized"          // the volume or the surface area
	moved           = "moved"            // the body or one of its features is elsewhere
	identical       = "identical"
)

// sameness is the relative difference below which two measures are equal.
const sameness = 1e-7

// DiffOptions say what to compare.
type DiffOptions struct {
	Base model.Source
	// Revised is the other script. If it is zero, it is Base, with Params changed.
	Revised model.Source
	Params  map[string]any
	// Model is how both scripts are run. Its Params and DryRun are ignored.
	Model model.Options
	// Render asks for a picture of the difference in OutDir, by default a new directory.
	Render bool
	OutDir string
}

// A Report is the reply of the diff_geometry tool.
type Report struct {
	OK          bool               `json:"ok"`
	Base        Side               `json:"base"`
	Revised     Side               `json:"revised"`
	Bodies      []Body             `json:"bodies"`
	Unmatched   []Unmatched        `json:"unmatched"`
	Summary     Summary            `json:"summary"`
	Images      []picture.Image    `json:"images,omitempty"`
	OutDir      string             `json:"out_dir,omitempty"`
	Diagnostics []*diag.Diagnostic `json:"diagnostics"`

	pairs []pair
}

// A Side describes one of the two models.
type Side struct {
	FeatureCount int `json:"featureCount"`
	BodyCount    int `json:"bodyCount"`
}

// A Change is a measure before and after.
type Change[T int | float64] struct {
	Base    T `json:"base"`
	Revised T `json:"revised"`
	Delta   T `json:"delta"`
}

func change[T int | float64](base, revised T) Change[T] {
	return Change[T]{base, revised, revised - base}
}

// Boxes are the bounding boxes before and after.
type Boxes struct {
	Base    mesh.Box `json:"base"`
	Revised mesh.Box `json:"revised"`
}

// A Body is a part that both models have, as placed in each.
type Body struct {
	Name      string          `json:"name"`
	Verdict   string          `json:"verdict"`
	Added     float64         `json:"addedMm3"`
	Removed   float64         `json:"removedMm3"`
	Common    float64         `json:"commonMm3"`
	Volume    Change[float64] `json:"volumeMm3"`
	Bounds    Boxes           `json:"bbox"`
	Faces     Change[int]     `json:"faceCount"`
	Edges     Change[int]     `json:"edgeCount"`
	Holes     Change[int]     `json:"holeCount"`
	Deviation float64         `json:"maxDeviationMm"` // between the triangulated surfaces
}

// Unmatched is a part that only one model has.
type Unmatched struct {
	Name   string  `json:"name"`
	Side   string  `json:"side"` // "base" or "revised"
	Volume float64 `json:"volumeMm3"`
}

// A Summary adds up the bodies. The volumes include the unmatched ones.
type Summary struct {
	Identical       int     `json:"identical"`
	Moved           int     `json:"moved"`
	Resized         int     `json:"resized"`
	TopologyChanged int     `json:"topologyChanged"`
	Unmatched       int     `json:"unmatched"`
	Added           float64 `json:"totalAddedMm3"`
	Removed         float64 `json:"totalRemovedMm3"`
	Deviation       float64 `json:"maxDeviationMm"`
}

// Diff builds both models and compares their parts by name.
func Diff(ctx context.Context, options DiffOptions) (*Report, error) {
	if options.Revised == (model.Source{}) {
		if len(options.Params) == 0 {
			return nil, diag.New(model.InvalidArgs, "There is nothing to compare the base with.", "Give a second script, or the parameters to change.")
		}
		options.Revised = options.Base
	}
	base, err := build(ctx, "base", options.Base, nil, options.Model)
	if err != nil {
		return nil, err
	}
	defer base.Close()
	revised, err := build(ctx, "revised", options.Revised, options.Params, options.Model)
	if err != nil {
		return nil, err
	}
	defer revised.Close()

	r := &Report{
		OK: true, Base: Side{len(base.Features), len(base.Parts)}, Revised: Side{len(revised.Features), len(revised.Parts)},
		Bodies: []Body{}, Unmatched: []Unmatched{}, Diagnostics: append([]*diag.Diagnostic{}, revised.Diagnostics...),
	}
	err = r.compareParts(ctx, base.Parts, revised.Parts)
	if err == nil && options.Render {
		err = r.draw(ctx, options.OutDir)
	}
	if err != nil {
		return nil, model.Diagnose(err)
	}
	return r, nil
}

// build runs one script. Its error says which.
func build(ctx context.Context, side string, source model.Source, params map[string]any, options model.Options) (*model.Model, error) {
	options.Params, options.DryRun = params, false
	m, err := model.Run(ctx, source, options)
	if err != nil {
		m.Close()
		return nil, concerning("The "+side+" script", err)
	}
	return m, nil
}

func concerning(subject string, err error) error {
	d := *model.Diagnose(err)
	d.Message = subject + ": " + d.Message
	return &d
}

func (r *Report) compareParts(ctx context.Context, base, revised []*model.Part) error {
	revised = slices.Clone(revised)
	for _, part := range base {
		i := slices.IndexFunc(revised, func(other *model.Part) bool { return other.Name == part.Name })
		if i < 0 {
			if err := r.addUnmatched(ctx, part, "base"); err != nil {
				return err
			}
			continue
		}
		if err := r.addPair(ctx, part, revised[i]); err != nil {
			return err
		}
		revised = slices.Delete(revised, i, i+1)
	}
	for _, part := range revised {
		if err := r.addUnmatched(ctx, part, "revised"); err != nil {
			return err
		}
	}
	return nil
}

func (r *Report) addUnmatched(ctx context.Context, part *model.Part, side string) error {
	body, err := part.Placed(ctx)
	if err != nil {
		return err
	}
	s, err := body.Measure(ctx)
	if err != nil {
		return err
	}
	r.Unmatched = append(r.Unmatched, Unmatched{part.Name, side, s.Volume})
	r.Summary.Unmatched++
	if side == "base" {
		r.Summary.Removed, r.pairs = r.Summary.Removed+s.Volume, append(r.pairs, pair{base: body})
	} else {
		r.Summary.Added, r.pairs = r.Summary.Added+s.Volume, append(r.pairs, pair{revised: body})
	}
	return nil
}

// A survey is what is known of a placed part.
type survey struct {
	model.Measures
	body    *model.Body
	surface *mesh.Mesh
	holes   []model.Hole
}

func surveyOf(ctx context.Context, part *model.Part) (s survey, err error) {
	if s.body, err = part.Placed(ctx); err != nil {
		return s, err
	}
	if s.Measures, err = s.body.Measure(ctx); err != nil {
		return s, err
	}
	if s.surface, err = s.body.Mesh(ctx); err != nil {
		return s, err
	}
	s.holes, err = s.body.Holes(ctx)
	return s, err
}

func (r *Report) addPair(ctx context.Context, base, revised *model.Part) error {
	was, err := surveyOf(ctx, base)
	if err != nil {
		return err
	}
	now, difference := was, model.Difference{Common: was.Volume}
	if base.Key != revised.Key || base.Placement != revised.Placement {
		if now, err = surveyOf(ctx, revised); err != nil {
			return err
		}
		if difference, err = model.Compare(ctx, was.body, now.body); err != nil {
			return err
		}
	}
	b := Body{
		Name: base.Name, Added: difference.Added, Removed: difference.Removed, Common: difference.Common,
		Volume: change(was.Volume, now.Volume), Bounds: Boxes{was.Bounds, now.Bounds},
		Faces: change(was.Faces, now.Faces), Edges: change(was.Edges, now.Edges), Holes: change(len(was.holes), len(now.holes)),
	}
	differs := b.Added+b.Removed > sameness*was.Volume
	if differs {
		b.Deviation = deviation(ctx, was.surface, now.surface)
		if ctx.Err() != nil {
			return model.Diagnose(ctx.Err())
		}
	}
	s := &r.Summary
	switch {
	case b.Faces.Delta != 0 || b.Edges.Delta != 0 || b.Holes.Delta != 0 || was.Solids != now.Solids:
		b.Verdict = topologyChanged
		s.TopologyChanged++
	case !differs:
		b.Verdict = identical
		s.Identical++
	case math.Abs(b.Volume.Delta) > sameness*was.Volume || math.Abs(now.Area-was.Area) > sameness*was.Area:
		b.Verdict = resized
		s.Resized++
	default:
		b.Verdict = moved
		s.Moved++
	}
	s.Added, s.Removed, s.Deviation = s.Added+b.Added, s.Removed+b.Removed, max(s.Deviation, b.Deviation)
	r.Bodies, r.pairs = append(r.Bodies, b), append(r.pairs, pair{was.body, now.body})
	return nil
}
