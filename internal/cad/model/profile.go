package model

import (
	"slices"

	"ksupervise/internal/cad/occt"
	"ksupervise/internal/cad/outline"
	"ksupervise/internal/cad/script"
)

// profile fills the regions of a profile. It gives one face, or a compound of them.
func (b *builder) profile(p outline.Profile) occt.Shape {
	if p.Plain() {
		return b.face(p[0].Outer)
	}
	return b.upward(p)
}

// upward fills a profile with faces that all look along +Z. Only such faces can be merged.
func (b *builder) upward(p outline.Profile) occt.Shape {
	var faces []occt.Shape
	for _, r := range p {
		faces = append(faces, b.region(r))
	}
	if len(faces) == 1 {
		return faces[0]
	}
	return b.Compound(faces...)
}

func (b *builder) region(r outline.Region) (face occt.Shape) {
	if !b.Try(func() {
		var holes []occt.Shape
		for _, hole := range r.Holes {
			holes = append(holes, b.Wire(hole))
		}
		face = b.Pierced(b.Wire(r.Outer), holes)
		b.demand(b.Valid(face) && b.Area(face) > 1e-10)
	}) {
		b.fail("feature.sketch.invalid", "Check the order of its points, and keep holes inside it and apart.", "An outline of the sketch crosses itself or another.")
	}
	return face
}

// skinProfile lofts or sweeps each outline of a node's profile alone, and takes the holes from what is round them.
func (b *builder) skinProfile(n *script.Node) occt.Shape {
	skin := func(o outline.Outline) occt.Shape {
		alone := *n
		alone.Profile, alone.Sections = nil, slices.Clone(n.Sections)
		for i := range alone.Sections {
			alone.Sections[i].Outline = o
		}
		return b.construct(&Body{session: b.session, node: &alone}, nil)
	}
	var solids []occt.Shape
	for _, r := range n.Profile {
		solid := skin(r.Outer)
		for _, hole := range r.Holes {
			solid = b.cut(solid, skin(hole))
		}
		solids = append(solids, solid)
	}
	if len(solids) == 1 {
		return solids[0]
	}
	return b.boolean(occt.Fuse, solids[0], solids[1:]...)
}

func (h host) CombineProfiles(op string, profiles []outline.Profile) (outline.Profile, error) {
	b := h.b.builder(h.b.ctx)
	operation := map[string]occt.Operation{"union": occt.Fuse, "subtract": occt.Cut, "intersect": occt.Common}[op]
	var faces []occt.Shape
	for _, p := range profiles {
		faces = append(faces, b.upward(p))
	}
	combined := faces[0]
	if operation == occt.Common {
		for _, other := range faces[1:] {
			if len(b.Faces(combined)) > 0 {
				combined = b.Boolean(operation, combined, other)
			}
		}
	} else {
		combined = b.Boolean(operation, combined, faces[1:]...)
	}
	result := b.outlinesOf(combined)
	b.relabel(result, slices.Concat(profiles...))
	return outcome(b, result)
}

// outlinesOf merges flat faces into regions, and checks that these have the same area.
func (b *builder) outlinesOf(faces occt.Shape) outline.Profile {
	if len(b.Faces(faces)) == 0 {
		return nil
	}
	p := b.Profile(b.Merged(faces))
	if b.Err() == nil {
		ratio := b.Area(b.profile(p)) / b.Area(faces)
		b.demand(ratio > 1-noise && ratio < 1+noise)
	}
	return p
}

// relabel gives each segment the label of the source's segment that it lies on.
func (b *builder) relabel(p, source outline.Profile) {
	for _, original := range source.Segments() {
		if b.Err() != nil {
			return
		}
		if original.Label == "" {
			continue
		}
		edge := b.Edge(original)
		for _, o := range p.Outlines() {
			for i, s := range o {
				if s.Label == "" && b.Distance(edge, b.Vertex(s.At(0.3))) < 1e-5 && b.Distance(edge, b.Vertex(s.At(0.7))) < 1e-5 {
					o[i].Label = original.Label
				}
			}
		}
	}
}
