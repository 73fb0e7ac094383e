package model

import (
	"cmp"
	"math"
	"slices"

	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/occt"
	"ksupervise/internal/cad/outline"
	"ksupervise/internal/cad/script"
)

// A fold is a bend in a frame of its own. There the bend takes up the blank from
// x = 0 to x = width, and what lies beyond turns upward about a line along Y.
type fold struct {
	script.Bend
	frame  mesh.Transform // to the blank's coordinates
	width  float64
	moving float64 // the volume that turns
}

// A panel is a flat or a curved piece of a folded sheet.
type panel struct {
	shape occt.Shape
	flat  occt.Shape      // as it lay in the blank
	moved *mesh.Transform // what takes flat to shape; nil for a curved piece
}

func newFold(sheet *script.Sheet, bend script.Bend, blank mesh.Box) fold {
	f := fold{Bend: bend, width: sheet.Allowance(bend)}
	var origin, across mesh.Vec
	across[bend.Axis] = 1
	if bend.At < blank.Center()[bend.Axis] { // the shorter side folds
		across[bend.Axis] = -1
	}
	origin[bend.Axis] = bend.At - across[bend.Axis]*f.width/2
	up := mesh.Vec{0, 0, 1}
	if bend.Degrees < 0 {
		origin[2], up[2] = sheet.Thickness, -1
	}
	f.frame = mesh.Frame(origin, across, up.Cross(across), up)
	return f
}

// slice returns what lies between two values of x in a fold's frame, and stays in that frame.
func (b *builder) slice(s occt.Shape, f fold, from, to float64) occt.Shape {
	s = b.Transform(s, f.frame.Inverse())
	box := b.Bounds(s)
	low, high := box.Min.Sub(mesh.Vec{1, 1, 1}), box.Max.Add(mesh.Vec{1, 1, 1})
	low[0], high[0] = max(low[0], from), min(high[0], to)
	if high[0] <= low[0] {
		return b.Compound()
	}
	return b.Boolean(occt.Common, s, b.Transform(b.Box(high.Sub(low)), mesh.Translation(low)))
}

// bend folds a flat body along all of a node's bends.
func (b *builder) bend(body *Body, rest occt.Shape) occt.Shape {
	n := body.node
	blank, far := b.Bounds(rest), math.Inf(1)
	var folds []fold
	for _, bend := range n.Sheet.Bends {
		f := newFold(n.Sheet, bend, blank)
		if box := blank.Transformed(f.frame.Inverse()); box.Min[0] > -1e-4 || box.Max[0] < f.width+1e-4 {
			b.fail(script.InvalidArgs, "The line is in the blank's coordinates.", "The bend at %g needs %.4g mm of the blank on each side, which reaches from %g to %g.",
				bend.At, f.width/2, blank.Min[bend.Axis], blank.Max[bend.Axis])
			return rest
		}
		f.moving = b.Volume(b.slice(rest, f, 0, far))
		folds = append(folds, f)
	}
	// A lip is smaller than the flange that carries it, and is folded first.
	slices.SortStableFunc(folds, func(f, g fold) int { return cmp.Compare(f.moving, g.moving) })
	var panels []panel
	for _, f := range folds {
		axis := mesh.Vec{0, 0, n.Sheet.Thickness + f.Radius}
		turn := mesh.Translation(mesh.Vec{-f.width, 0, 0}).Then(mesh.Rotation(mesh.Vec{0, -1, 0}, math.Abs(f.Degrees), axis)).Then(f.frame)
		move := f.frame.Inverse().Then(turn)
		for i, p := range panels {
			if box := b.Bounds(p.flat).Transformed(f.frame.Inverse()); box.Min[0] > f.width-1e-5 {
				panels[i].shape = b.Transform(p.shape, move)
				if p.moved != nil {
					*p.moved = p.moved.Then(move)
				}
			} else if box.Max[0] > 1e-5 {
				b.fail(script.InvalidArgs, "Move the bends apart, or cut the corner out of the blank.", "The bend at %g, which is %.4g mm wide, runs into another bend or its flange.", f.At, f.width)
			}
		}
		for _, strip := range b.Solids(b.slice(rest, f, 0, f.width)) {
			panels = append(panels, panel{b.Transform(b.curl(n.Sheet, f, strip), f.frame), b.Transform(strip, f.frame), nil})
		}
		for _, flange := range b.Solids(b.slice(rest, f, f.width, far)) {
			panels = append(panels, panel{b.Transform(flange, turn), b.Transform(flange, f.frame), new(move)})
		}
		rest = b.Transform(b.slice(rest, f, -far, 0), f.frame)
	}
	body.panels = panels
	var pieces []occt.Shape
	volume := b.Volume(rest)
	for _, p := range panels {
		pieces, volume = append(pieces, p.shape), volume+b.Volume(p.shape)
	}
	result := b.boolean(occt.Fuse, rest, pieces...)
	if b.Volume(result) < volume*(1-noise/10) {
		b.fail(script.InvalidArgs, "Shorten a flange, or bend it less.", "The folded sheet runs into itself.")
	}
	return result
}

// onFlanges returns the parts of a flat sheet's faces that lie on its flanges, folded with them.
func (b *builder) onFlanges(panels []panel, faces []occt.Shape) (folded []occt.Shape) {
	for _, p := range panels {
		for _, face := range faces {
			if b.Err() != nil {
				return nil
			}
			if p.moved != nil && b.Bounds(face).Overlaps(b.Bounds(p.flat), 1e-5) {
				folded = append(folded, b.Transform(b.Boolean(occt.Common, face, p.flat), *p.moved))
			}
		}
	}
	return folded
}

// curl bends the strip of a blank that lies within a fold, in the fold's frame.
func (b *builder) curl(sheet *script.Sheet, f fold, strip occt.Shape) occt.Shape {
	thickness := sheet.Thickness
	// In this frame the bend's axis is Z, and the strip starts on +X.
	round := mesh.Frame(mesh.Vec{0, 0, thickness + f.Radius}, mesh.Vec{0, 0, -1}, mesh.Vec{1, 0, 0}, mesh.Vec{0, -1, 0})
	if end, ok := b.prismEnd(strip, mesh.Vec{f.width, 0, 0}); ok {
		return b.Transform(b.Revolve(b.Transform(end, round.Inverse()), mesh.Vec{}, mesh.Vec{0, 0, 1}, math.Abs(f.Degrees)), round)
	}
	underside, ok := b.prismEnd(strip, mesh.Vec{0, 0, thickness})
	if !ok {
		b.fail(script.Unsupported, "Move it, or make it after the last bend.", "The bend at %g crosses a pocket, a countersink or the like, which is not supported.", f.At)
	}
	return b.sound("The sheet cannot be bent there.", "Keep holes and curved edges out of the bend.", func() occt.Shape {
		p := b.Profile(underside).Transformed(mesh.Scaling(mesh.Vec{1, -1, 1}))
		return b.Transform(b.Wrapped(p, sheet.NeutralRadius(f.Bend), f.Radius, f.Radius+thickness), round)
	})
}

// prismEnd returns the faces, in a plane through the origin, that sweep out all of a solid along a vector.
func (b *builder) prismEnd(solid occt.Shape, along mesh.Vec) (end occt.Shape, ok bool) {
	faces := b.facesAt(solid, along.Unit(), 0)
	if faces == nil {
		return end, false
	}
	end = b.Compound(faces...)
	prism, volume := b.Prism(end, along), b.Volume(solid)
	return end, math.Abs(b.Volume(prism)/volume-1) < 1e-6 && b.overlap(solid, prism) > volume*(1-1e-6)
}

// facesAt returns the flat faces that are square to a direction, at a distance along it.
func (b *builder) facesAt(s occt.Shape, direction mesh.Vec, distance float64) (faces []occt.Shape) {
	for _, f := range b.Topology(s).Faces {
		if f.Surface == "PLANE" && lineAngle(f.Normal, direction) < 1e-4 && math.Abs(f.Point.Dot(direction)-distance) < 1e-5 {
			faces = append(faces, f.Shape)
		}
	}
	return faces
}

// Blank joins the two sides of a flat sheet, so that only what goes right through it is left open.
func (h host) Blank(n *script.Node, thickness float64) (outline.Profile, error) {
	var sides []outline.Profile
	_, err := measure(h, n, func(b *builder, body *Body) any {
		if box := b.Bounds(body.shape); box.Min[2] < -1e-5 || box.Max[2] > thickness+1e-5 {
			b.fail(script.Unsupported, "", "flattenPattern is not supported on a sheet from which something stands out.")
		}
		for _, z := range []float64{0, thickness} {
			if faces := b.facesAt(body.shape, mesh.Vec{0, 0, 1}, z); faces != nil {
				sides = append(sides, b.Profile(b.Compound(faces...)))
			}
		}
		return nil
	})
	if err != nil || sides == nil {
		return nil, err
	}
	return h.CombineProfiles("union", append(sides[:1:1], sides[len(sides)-1]))
}
