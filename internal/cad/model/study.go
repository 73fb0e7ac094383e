package model

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"ksupervise/diag"
	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/script"
)

// A Study is a feaStudy with its faces found on the body.
type Study struct {
	Name            string
	FeatureID       string
	Location        *diag.Location // nil for an inline study
	Body            *Body
	Material        Material
	Fixed           []Face
	Loads           []Load
	MeshSize        float64 // 0 if not given
	MinSafetyFactor float64 // 0 if not given
	// Doubt, if not nil, is why the faces may not be those that were meant. Such a study must not be solved.
	Doubt *diag.Diagnostic
}

// A Load is a total force in N, spread over faces.
type Load struct {
	Name  string
	Faces []Face
	Force mesh.Vec
}

// InlineStudy makes a study of the whole model from the argument of feaStudy in
// its JSON form: material, fixed, loads, and optionally meshSize, minSafetyFactor and name.
func (m *Model) InlineStudy(ctx context.Context, spec map[string]any) (*Study, error) {
	study, err := script.ParseStudy(spec)
	if err != nil {
		return nil, err
	}
	body, err := m.Shape(ctx, "")
	if err != nil {
		return nil, err
	}
	b := m.session.builder(ctx)
	return outcome(b, b.study(study, body))
}

// study finds a study's faces, unless body is nil.
func (b *builder) study(s script.Study, body *Body) *Study {
	var doubt *diag.Diagnostic
	faces := func(selectors []script.Faces, code, role, what string) []Face {
		if body == nil || b.Err() != nil {
			return nil
		}
		attempt := b.builder(b.ctx)
		found := attempt.selectFaces(body, selectors...)
		if err := attempt.Err(); err != nil {
			if d := Diagnose(err); strings.HasPrefix(d.Code, "feature.") {
				b.fail(code, d.Hint, "The study %q has no %s faces. %s", s.Name, role, d.Message)
			}
			b.Fail(err)
		}
		for _, selector := range selectors {
			doubt = cmp.Or(doubt, tooWide(body, selector, b.selectFaces(body, selector), "fea.study.faces-ambiguous", fmt.Sprintf("%s of study %q", what, s.Name)))
		}
		return found
	}
	study := &Study{
		Name: s.Name, FeatureID: s.Feature, Location: s.Location, Body: body, Material: s.Material,
		MeshSize: s.MeshSize, MinSafetyFactor: s.MinSafetyFactor, Fixed: faces(s.Fixed, "fea.study.fixed-unresolved", "fixed", "the fixed faces"),
	}
	for i, load := range s.Loads {
		what := "load " + cmp.Or(load.Name, fmt.Sprint(i+1))
		study.Loads = append(study.Loads, Load{load.Name, faces(load.Faces, "fea.study.load-unresolved", "loaded", what), load.Force})
	}
	study.Doubt = doubt
	b.blame(s.Feature, s.Location)
	return study
}
