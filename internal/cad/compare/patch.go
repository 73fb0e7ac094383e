package compare

import (
	"cmp"
	"context"
	"math"
	"slices"

	"ksupervise/internal/cad/mesh"
)

// patches splits a mesh along every edge where other than two triangles meet.
// Of triangles that coincide it takes one.
func patches(m *mesh.Mesh) (list []*mesh.Mesh) {
	var triangles [][3]int
	along, known := map[[2]int][]int{}, map[[3]int]bool{}
	for _, t := range m.Triangles {
		sorted := t
		if slices.Sort(sorted[:]); known[sorted] {
			continue
		}
		for j := range 3 {
			edge := [2]int{t[j], t[(j+1)%3]}
			along[edge] = append(along[edge], len(triangles))
		}
		triangles, known[sorted] = append(triangles, t), true
	}
	seen := make([]bool, len(triangles))
	for first := range triangles {
		if seen[first] {
			continue
		}
		seen[first] = true
		patch := &mesh.Mesh{Vertices: m.Vertices, Triangles: [][3]int{triangles[first]}}
		for i := 0; i < len(patch.Triangles); i++ {
			t := patch.Triangles[i]
			for j := range 3 {
				own, others := along[[2]int{t[j], t[(j+1)%3]}], along[[2]int{t[(j+1)%3], t[j]}]
				if len(own) == 1 && len(others) == 1 && !seen[others[0]] {
					seen[others[0]], patch.Triangles = true, append(patch.Triangles, triangles[others[0]])
				}
			}
		}
		list = append(list, patch)
	}
	return list
}

// A position says how often a and b wind round the space just in front of a triangle, and just behind it.
type position struct {
	front, back [2]int
	operand     int  // that the triangle belongs to
	alone       bool // no other surface is close
}

// locate returns the position of a patch's largest triangle. It reports whether a sample of the
// others lie on the same side of the other operand, as they do unless a cut has been missed.
func (o *operands) locate(ctx context.Context, patch *mesh.Mesh) (p position, uniform bool) {
	twiceArea := func(f facet) float64 { return f.normal().Len() }
	all := facets(patch, 0)
	p = o.position(slices.MaxFunc(all, func(f, g facet) int { return cmp.Compare(twiceArea(f), twiceArea(g)) }))
	for i := 0; i < len(all) && p.alone && ctx.Err() == nil; i += 1 + len(all)/1000 {
		if twiceArea(all[i]) < 10*o.reach()*all[i].box().Size().Len() {
			continue // a sliver may lie on either side of a cut
		}
		other := 1 - p.operand
		if q := o.position(all[i]); q.alone && q.operand == p.operand && (q.front[other] > 0) != (p.front[other] > 0) {
			return p, false
		}
	}
	return p, true
}

func (o *operands) position(f facet) (p position) {
	// An odd point, so that the line meets no edge of a regular shape.
	a, b, c := f.corners[0], f.corners[1], f.corners[2]
	crossings := o.crossings(a.Add(b.Sub(a).Scale(1/math.Pi)).Add(c.Sub(a).Scale(1/math.E)), f.normal().Unit())
	if crossings == nil {
		return p
	}
	own, nearby := slices.MinFunc(crossings, func(a, b crossing) int { return cmp.Compare(math.Abs(a.at), math.Abs(b.at)) }), 0
	for _, c := range crossings {
		if c.at > own.at+o.coincident() {
			p.front[c.operand] += c.outward
		}
		if c.at >= own.at-o.coincident() {
			p.back[c.operand] += c.outward
		}
		if math.Abs(c.at-own.at) < o.reach() {
			nearby++
		}
	}
	p.operand, p.alone = own.operand, nearby == 1
	return p
}

// A crossing is where a line passes through a triangle.
type crossing struct {
	at      float64 // along the line
	operand int     // 0 for a, 1 for b
	outward int     // 1 if it leaves the solid there, -1 if it enters
}

// crossings follows a line, which reaches both ways from a point.
func (o *operands) crossings(from, direction mesh.Vec) (list []crossing) {
	if direction == (mesh.Vec{}) { // of a triangle without area
		return nil
	}
	o.tree.search(func(t *tree) bool {
		low, high := math.Inf(-1), math.Inf(1)
		for i, d := range direction {
			a, b := (t.box.Min[i]-o.reach()-from[i])/d, (t.box.Max[i]+o.reach()-from[i])/d
			low, high = max(low, min(a, b)), min(high, max(a, b))
		}
		return low <= high
	}, func(f facet) bool {
		p, q, r := f.corners[0].Sub(from), f.corners[1].Sub(from), f.corners[2].Sub(from)
		u, v, w := q.Cross(r).Dot(direction), r.Cross(p).Dot(direction), p.Cross(q).Dot(direction)
		if min(u, v, w) > 0 || max(u, v, w) < 0 {
			at := p.Scale(u).Add(q.Scale(v)).Add(r.Scale(w)).Dot(direction) / (u + v + w)
			list = append(list, crossing{at: at, operand: min(1, f.shell/o.firstB), outward: int(math.Copysign(1, u))})
		}
		return false
	})
	return list
}
