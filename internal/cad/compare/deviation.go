package compare

import (
	"context"
	"math"

	"ksupervise/internal/cad/mesh"
)

// deviation is the greatest distance from either surface to the other, sampled at
// each triangle's corners and middle. If ctx ends, it returns early with too small a value.
func deviation(ctx context.Context, a, b *mesh.Mesh) float64 {
	return math.Sqrt(max(furthest(ctx, a, b), furthest(ctx, b, a)))
}

// furthest returns the squared distance of the sample of from that is furthest from to.
func furthest(ctx context.Context, from, to *mesh.Mesh) float64 {
	if len(to.Triangles) == 0 {
		return 0
	}
	tree, worst := newTree(facets(to, 0)), 0.0
	for i := 0; i < len(from.Vertices) && ctx.Err() == nil; i++ {
		worst = max(worst, tree.nearest(from.Vertices[i], math.Inf(1)))
	}
	for i := 0; i < len(from.Triangles) && ctx.Err() == nil; i++ {
		a, b, c := from.Corners(i)
		worst = max(worst, tree.nearest(a.Add(b).Add(c).Scale(1.0/3), math.Inf(1)))
	}
	return worst
}

// nearest returns the squared distance from p to the triangles, or best if that is less.
func (t *tree) nearest(p mesh.Vec, best float64) float64 {
	if t.gap(p) >= best {
		return best
	}
	for _, f := range t.facets {
		best = min(best, toTriangle(p, f.corners))
	}
	near, far := t.halves[0], t.halves[1]
	if near == nil {
		return best
	}
	if far.gap(p) < near.gap(p) {
		near, far = far, near
	}
	return far.nearest(p, near.nearest(p, best))
}

// gap is the squared distance from p to the tree's box.
func (t *tree) gap(p mesh.Vec) float64 {
	var d mesh.Vec
	for i := range d {
		d[i] = max(t.box.Min[i]-p[i], p[i]-t.box.Max[i], 0)
	}
	return d.Dot(d)
}

// toTriangle is the squared distance from p to a triangle: to its plane if p lies over it, else to an edge.
func toTriangle(p mesh.Vec, t [3]mesh.Vec) float64 {
	normal := t[1].Sub(t[0]).Cross(t[2].Sub(t[0])).Unit()
	over, best := normal != mesh.Vec{}, math.Inf(1)
	for i, start := range t {
		edge, off := t[(i+1)%3].Sub(start), p.Sub(start)
		over = over && edge.Cross(off).Dot(normal) >= 0
		if squared := edge.Dot(edge); squared > 0 {
			off = off.Sub(edge.Scale(min(max(off.Dot(edge)/squared, 0), 1)))
		}
		best = min(best, off.Dot(off))
	}
	if height := p.Sub(t[0]).Dot(normal); over {
		return height * height
	}
	return best
}
