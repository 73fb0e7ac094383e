package model

import (
	"math"
	"slices"

	"ksupervise/internal/cad/occt"
	"ksupervise/internal/cad/script"
)

// A movedFace is a face before an offset, and after it.
type movedFace struct{ before, after Face }

// offset moves faces along their normals. Their neighbours grow or shrink to meet them.
func (b *builder) offset(body, input *Body) occt.Shape {
	n, top := body.node, b.Topology(input.shape)
	faces := b.selectFaces(input, n.Faces...)
	solids := b.Solids(input.shape)
	if len(solids) != 1 {
		b.fail(script.InvalidArgs, "Offset each solid before you combine them.", "offsetFaces needs one solid; the shape has %d.", len(solids))
		return occt.Shape{}
	}
	var chosen []occt.Shape
	for _, f := range faces {
		chosen = append(chosen, f.Shape)
		for _, i := range f.Edges {
			for _, other := range top.Edges[i].Faces {
				if top.Edges[i].Angle < sharp && !hasFace(faces, top.Faces[other]) { // OpenCASCADE would move that one too
					b.fail(script.Unsupported, "Select both, or offset before you fillet.", "offsetFaces cannot move %v without %v, into which it runs smoothly.",
						Summarize([]Face{f}), Summarize(top.Faces[other:other+1]))
				}
			}
		}
	}
	return b.sound("The faces cannot be moved so far: one of the shape's faces would vanish, or run into another.", "Move them less, or use union or subtract.", func() occt.Shape {
		s := b.OffsetFaces(solids[0], chosen, n.Amount)
		b.demand(b.Valid(s) && (b.Volume(s)-b.Volume(input.shape))*n.Amount > 0 && !b.CrossesItself(s))
		after := b.Topology(s).Faces
		b.demand(len(after) == len(top.Faces))
		for _, f := range faces { // a cylinder that passes its axis comes out as a valid, wrong solid
			found := len(body.moved)
			for _, g := range after {
				if b.isOffset(f, g, n.Amount) {
					body.moved = append(body.moved, movedFace{f, g})
				}
			}
			b.demand(len(body.moved) > found)
		}
		return s
	})
}

// isOffset reports whether g is what becomes of f when that moves outward by a distance.
func (b *builder) isOffset(f, g Face, distance float64) bool {
	const slack = 1e-4
	switch reach := math.Abs(distance); {
	case f.Surface != g.Surface && g.Surface != "OTHER" || !f.Bounds.Overlaps(g.Bounds, reach+slack):
		return false
	case f.Surface == "PLANE":
		return f.Normal.Angle(g.Normal) < slack && math.Abs(g.Point.Sub(f.Point).Dot(f.Normal)-distance) < slack && b.Distance(f.Shape, g.Shape) < reach+slack
	default:
		return (f.Radius == 0 || math.Abs(math.Abs(f.Radius-g.Radius)-reach) < slack) && math.Abs(b.Distance(f.Shape, g.Shape)-reach) < slack
	}
}

// movedFrom returns the faces to which the body's offset has moved those that lie on a trace.
func (b *builder) movedFrom(body *Body, trace occt.Shape) (faces []occt.Shape) {
	for _, m := range body.moved {
		if slices.ContainsFunc(b.Topology(trace).Faces, func(f Face) bool { return b.coincide(f, m.before) }) {
			faces = append(faces, m.after.Shape)
		}
	}
	return faces
}
