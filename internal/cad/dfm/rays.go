package dfm

import (
	"cmp"
	"math"
	"slices"

	"ksupervise/internal/cad/mesh"
)

// A rayTree finds where a ray meets a mesh. It is a hierarchy of boxes, of which only the smallest have triangles.
type rayTree struct {
	mesh      *mesh.Mesh
	box       mesh.Box
	low, high *rayTree
	triangles []int
}

func newRayTree(m *mesh.Mesh) *rayTree {
	boxes, all := make([]mesh.Box, len(m.Triangles)), make([]int, len(m.Triangles))
	for i := range all {
		a, b, c := m.Corners(i)
		boxes[i], all[i] = mesh.BoxOf(a, b, c), i
	}
	var grow func(triangles []int) *rayTree
	grow = func(triangles []int) *rayTree {
		t, centers := &rayTree{mesh: m, box: boxes[triangles[0]]}, mesh.BoxOf(boxes[triangles[0]].Center())
		for _, i := range triangles {
			t.box, centers = t.box.Union(boxes[i]), centers.Union(mesh.BoxOf(boxes[i].Center()))
		}
		if len(triangles) <= 4 {
			t.triangles = triangles
			return t
		}
		spread := centers.Size()
		axis := slices.Index(spread[:], slices.Max(spread[:]))
		slices.SortFunc(triangles, func(i, j int) int { return cmp.Compare(boxes[i].Center()[axis], boxes[j].Center()[axis]) })
		t.low, t.high = grow(triangles[:len(triangles)/2]), grow(triangles[len(triangles)/2:])
		return t
	}
	return grow(all)
}

// A hit is the triangle that a ray meets first, or -1, and how far away that is.
type hit struct {
	triangle int
	distance float64
}

// cast follows a ray of length 1 from a point. It passes the triangle on which that point lies.
func (t *rayTree) cast(from, along mesh.Vec) hit {
	nearest := hit{-1, math.Inf(1)}
	t.search(from, along, &nearest)
	return nearest
}

func (t *rayTree) search(from, along mesh.Vec, nearest *hit) {
	const slack = 1e-6
	enter, leave := 0.0, nearest.distance
	for i := range 3 {
		a, b := (t.box.Min[i]-slack-from[i])/along[i], (t.box.Max[i]+slack-from[i])/along[i]
		enter, leave = max(enter, min(a, b)), min(leave, max(a, b))
	}
	if enter > leave {
		return
	}
	if t.low != nil {
		t.low.search(from, along, nearest)
		t.high.search(from, along, nearest)
	}
	for _, i := range t.triangles {
		// Möller and Trumbore's test. For a ray in the triangle's plane the numbers are not finite, and fail it.
		a, b, c := t.mesh.Corners(i)
		ab, ac, offset := b.Sub(a), c.Sub(a), from.Sub(a)
		p, q := along.Cross(ac), offset.Cross(ab)
		scale := 1 / ab.Dot(p)
		u, v, distance := offset.Dot(p)*scale, along.Dot(q)*scale, ac.Dot(q)*scale
		if u >= -1e-9 && v >= -1e-9 && u+v <= 1+1e-9 && distance > slack && distance < nearest.distance {
			*nearest = hit{i, distance}
		}
	}
}
