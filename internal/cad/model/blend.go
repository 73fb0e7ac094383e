package model

import (
	"fmt"
	"slices"

	"ksupervise/internal/cad/occt"
	"ksupervise/internal/cad/script"
)

// sharp is the angle, in degrees, below which two faces count as tangent.
const sharp = 5

// blend makes a fillet or a chamfer.
func (b *builder) blend(n *script.Node, input *Body) occt.Shape {
	var long, short []occt.Blend
	taken := map[int]bool{}
	for _, group := range n.Blends {
		matched := false
		for _, selector := range group.Edges {
			for _, e := range b.matchEdges(input, selector) {
				if matched = matched || e.Angle >= sharp; e.Angle < sharp || taken[e.Index] {
					continue
				}
				taken[e.Index] = true
				blend := occt.Blend{Edge: e.Shape, Size: group.Size, Size2: group.Size2, Angle: group.Angle}
				if group.Size2 > 0 || group.Angle > 0 {
					blend.Face = b.side(input, e, group)
				}
				if e.Length < 2*group.Size-1e-6 {
					short = append(short, blend)
				} else {
					long = append(long, blend)
				}
			}
		}
		if !matched {
			b.fail(noMatch, "atX, atY and atZ test the point midway between an edge's ends.", "No sharp edge matches the %s's selection.", n.Op)
		}
	}
	if long == nil { // such as the corners of a thin plate
		long, short = short, nil
	}
	if b.Err() != nil {
		return occt.Shape{}
	}
	if short != nil {
		b.warn(n, "feature.edge-feature.short-edges-skipped", "To include them, select them in a call of their own.",
			"The %s leaves out %d edges that are shorter than twice its size.", n.Op, len(short))
	}
	operation := b.Fillet
	if n.Op == "chamfer" {
		operation = b.Chamfer
	}
	message := fmt.Sprintf("A %s of %g mm does not fit on the %d selected edges.", n.Op, long[0].Size, len(long))
	return b.sound(message, "Make it smaller, or select fewer edges.", func() occt.Shape {
		s := operation(input.shape, long)
		b.demand(b.Valid(s) && b.changed(input.shape, s))
		// A blend that breaks into a cavity makes OpenCASCADE drop the cavity.
		b.demand(len(b.Shells(s)) == len(b.Shells(input.shape)) && !b.CrossesItself(s))
		return s
	})
}

// side returns the face on which an uneven chamfer has its first distance.
func (b *builder) side(body *Body, e Edge, group script.Blend) occt.Shape {
	named := group.Edges[0].Faces
	if group.Face != nil {
		named = []script.Faces{*group.Face}
	}
	for _, f := range b.selectFaces(body, named...) {
		if slices.Contains(e.Faces, f.Index) {
			return f.Shape
		}
	}
	b.fail(script.InvalidArgs, "Give the option face: the first distance is measured on it.", "An uneven chamfer needs a face that borders each of its edges.")
	return occt.Shape{}
}

func (b *builder) shell(n *script.Node, input *Body) (result occt.Shape) {
	var open []occt.Shape
	top, unwalled := b.Topology(input.shape), map[int]bool{}
	for _, f := range b.selectFaces(input, n.Faces...) {
		open, unwalled[f.Index] = append(open, f.Shape), true
		for _, i := range f.Edges {
			for _, neighbour := range top.Edges[i].Faces { // the cavity may reach these at the rim
				unwalled[neighbour] = unwalled[neighbour] || !top.Edges[i].Convex
			}
		}
	}
	var walled []occt.Shape
	for _, f := range top.Faces {
		if !unwalled[f.Index] {
			walled = append(walled, f.Shape)
		}
	}
	solids := b.Solids(input.shape)
	if len(solids) != 1 {
		b.fail(script.InvalidArgs, "Shell each solid before you combine them.", "shell needs one solid; the shape has %d.", len(solids))
		return result
	}
	before := b.Measure(input.shape)
	// Only sharp corners can swallow a fillet, and only a wall that is thicker than its radius.
	for attempt, wall := range []float64{n.Amount, n.Amount, n.Amount + 0.01} {
		if b.Try(func() {
			result = b.Shell(solids[0], wall, open, attempt > 0)
			b.demand(b.Valid(result))
			after := b.Measure(result)
			// Too thick a wall gives back the solid unchanged, or with its cavity turned inside out.
			b.demand(after.Volume > 0 && after.Volume < before.Volume*(1-1e-9) && after.Solids == 1 && after.Faces > before.Faces)
			b.demand(after.Bounds.Union(before.Bounds).Size().Sub(before.Bounds.Size()).Len() < 1e-3)
			b.demand(!b.CrossesItself(result))
			cavity := b.Boolean(occt.Cut, solids[0], result)
			b.demand(b.Distance(b.Compound(b.Shells(cavity)...), b.Compound(walled...)) > 0.99*n.Amount)
		}) {
			if wall != n.Amount {
				b.warn(n, "feature.shell.thickened", "A wall that equals a fillet's radius is the usual cause: change either.",
					"OpenCASCADE cannot make a wall of %g mm here, so it is 0.01 mm thicker.", n.Amount)
			}
			return result
		}
	}
	b.fail(occt.Failed, "Make the wall thinner than the shape's smallest radius and half its width, or shell before you fillet.",
		"The shape cannot be shelled with a wall of %g mm.", n.Amount)
	return result
}
