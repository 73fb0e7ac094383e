package model

import (
	"context"
	"math"
	"slices"

	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/occt"
	"ksupervise/internal/cad/script"
)

// A Surface is a body's mesh for display. It is shared: do not change it.
type Surface struct {
	// Mesh is the body's own, unless a face had to be split between two looks.
	Mesh *mesh.Mesh
	// Looks has, by Mesh's face ids, the faces that do not look like the rest of their part.
	Looks map[int]Appearance
}

// A Piece is the triangles of a Surface that have one look. Its mesh has all of the surface's vertices.
type Piece struct {
	Mesh      *mesh.Mesh
	Look      Appearance
	Painted   bool  // its look is not that of the whole part
	Triangles []int // in the surface's mesh
}

// Pieces sorts the triangles by their looks. rest is the look of the whole part.
func (s *Surface) Pieces(rest Appearance) (pieces []Piece) {
	type kind struct {
		look    Appearance
		painted bool
	}
	places := map[kind]int{} // in pieces
	for i, face := range s.Mesh.FaceIDs {
		look, painted := s.Looks[face]
		if !painted {
			look = rest
		}
		at, known := places[kind{look, painted}]
		if !known {
			places[kind{look, painted}] = len(pieces)
			at, pieces = len(pieces), append(pieces, Piece{Mesh: &mesh.Mesh{Vertices: s.Mesh.Vertices}, Look: look, Painted: painted})
		}
		pieces[at].Triangles = append(pieces[at].Triangles, i)
		piece := pieces[at].Mesh
		piece.Triangles, piece.FaceIDs = append(piece.Triangles, s.Mesh.Triangles[i]), append(piece.FaceIDs, face)
	}
	return pieces
}

// A patch is a face as it was when it was painted, moved as the body has been since.
type patch struct {
	face    occt.Shape
	look    *Appearance // nil: that of the whole part
	operand bool        // it has its look from a union's operand
}

// Surface returns the body's mesh, and how its faces look.
func (body *Body) Surface(ctx context.Context) (*Surface, error) {
	b := body.session.builder(ctx)
	if body.surface != nil {
		return outcome(b, body.surface)
	}
	patches := b.patches(body)
	shape := b.splitAlong(body.shape, patches)
	surface := &Surface{Looks: b.looks(shape, patches)}
	if shape == body.shape {
		var err error
		surface.Mesh, err = body.Mesh(ctx)
		b.Fail(err)
	} else {
		surface.Mesh = b.Mesh(shape)
	}
	if b.Err() == nil {
		body.surface = surface
	}
	return outcome(b, surface)
}

// paint builds a paint node. Its faces are selected now, so that a wrong selector fails even if nothing is drawn.
func (b *builder) paint(n *script.Node, input *Body) occt.Shape {
	b.selectFaces(input, n.Paint.Faces...)
	return input.shape
}

// patches returns what was painted in a body's history. Of two in one place, the first shows.
func (b *builder) patches(body *Body) (all []patch) {
	if body.patches != nil {
		return *body.patches
	}
	if b.Err() != nil {
		return nil
	}
	n := body.node
	inputs := n.Inputs
	if n.Op == "subtract" {
		inputs = inputs[:1]
	}
	for _, input := range slices.Backward(inputs) {
		all = append(all, b.patches(b.build(input))...)
	}
	switch n.Op {
	case "transform":
		for i := range all {
			all[i].face = b.Transform(all[i].face, n.Transform)
		}
	case "offset":
		for _, p := range all {
			for _, face := range b.movedFrom(body, p.face) {
				all = append(all, patch{face, p.look, p.operand})
			}
		}
	case "paint":
		all = b.painted(body, all)
	}
	if b.Err() == nil {
		body.patches = &all
	}
	return all
}

// painted adds a paint node's patches to those before it.
func (b *builder) painted(body *Body, before []patch) (all []patch) {
	switch paint := body.node.Paint; paint.Kind {
	case script.PaintFaces:
		for _, f := range b.selectFaces(body, paint.Faces...) {
			all = append(all, patch{face: f.Shape, look: paint.Look})
		}
		return append(all, before...)
	case script.PaintOperand:
		for _, p := range before {
			if p.look != nil {
				all = append(all, p)
			}
		}
		for _, f := range b.Topology(body.shape).Faces {
			all = append(all, patch{face: f.Shape, look: paint.Look, operand: true})
		}
		return all
	default:
		return slices.DeleteFunc(before, func(p patch) bool { return p.operand })
	}
}

// covered returns the area of a face that a patch covers.
func (b *builder) covered(f Face, p patch) (area float64) {
	for _, g := range b.Topology(p.face).Faces {
		if f.Surface == g.Surface && f.Bounds == g.Bounds && f.Centroid == g.Centroid && math.Abs(f.Area-g.Area) < 1e-9*f.Area {
			return f.Area // the same face, which saves a Boolean operation
		}
		area += b.sharedArea(f, g)
	}
	return area
}

// splitAlong splits the faces that a patch covers only in part. A union merges
// faces that lie in one plane, whatever their looks.
func (b *builder) splitAlong(s occt.Shape, patches []patch) occt.Shape {
	var tools []occt.Shape
	for _, p := range patches {
		if p.look != nil && b.Err() == nil && slices.ContainsFunc(b.Topology(s).Faces, func(f Face) bool {
			area := b.covered(f, p)
			return area > 1e-8 && area < f.Area*(1-noise)
		}) {
			tools = append(tools, p.face)
		}
	}
	var split occt.Shape
	if tools == nil || !b.Try(func() { split = b.Imprint(s, tools...); b.demand(b.Valid(split)) }) {
		return s // where OpenCASCADE cannot split a face, it has the look that covers most of it
	}
	return split
}

// looks gives each face the look of the first patch on it. A face that a later
// feature made, such as a fillet, takes that of the operand which it borders most.
func (b *builder) looks(s occt.Shape, patches []patch) map[int]Appearance {
	if len(patches) == 0 {
		return nil
	}
	top := b.Topology(s)
	found := map[int]patch{}
	for _, f := range top.Faces {
		if b.Err() != nil {
			return nil
		}
		if i := slices.IndexFunc(patches, func(p patch) bool { return b.covered(f, p) > f.Area/2 }); i >= 0 {
			found[f.Index] = patches[i]
		}
	}
	for grown := true; grown && b.Err() == nil; {
		grown = false
		for _, f := range top.Faces {
			if _, known := found[f.Index]; known {
				continue
			}
			longest := 0.0
			for _, i := range f.Edges {
				for _, other := range top.Edges[i].Faces {
					if p := found[other]; other != f.Index && p.operand && top.Edges[i].Length > longest {
						found[f.Index], longest, grown = p, top.Edges[i].Length, true
					}
				}
			}
		}
	}
	looks := map[int]Appearance{}
	for face, p := range found {
		if p.look != nil {
			looks[face] = *p.look
		}
	}
	return looks
}
