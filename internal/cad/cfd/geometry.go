package cfd

import (
	"cmp"
	"context"
	"math"
	"slices"

	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/model"
)

// surfaceOf returns the triangles that lie on the faces, with no other vertices.
func surfaceOf(m *mesh.Mesh, faces []model.Face) *mesh.Mesh {
	wanted, welder := map[int]bool{}, mesh.NewWelder(1e-7)
	for _, face := range faces {
		wanted[face.Index] = true
	}
	for i, face := range m.FaceIDs {
		if wanted[face] {
			a, b, c := m.Corners(i)
			welder.Add(a, b, c, face)
		}
	}
	return &welder.Mesh
}

func triangleArea(m *mesh.Mesh, i int) float64 {
	a, b, c := m.Corners(i)
	return b.Sub(a).Cross(c.Sub(a)).Len() / 2
}

func surfaceArea(m *mesh.Mesh) (area float64) {
	for i := range m.Triangles {
		area += triangleArea(m, i)
	}
	return area
}

// reach returns how far a ray goes before it meets the surface, or infinity.
func reach(m *mesh.Mesh, from, direction vec) float64 {
	nearest := math.Inf(1)
	for i := range m.Triangles {
		a, b, c := m.Corners(i)
		ab, ac, offset := b.Sub(a), c.Sub(a), from.Sub(a)
		across := direction.Cross(ac)
		scale := 1 / ab.Dot(across)
		u, v, distance := offset.Dot(across)*scale, direction.Dot(offset.Cross(ab))*scale, ac.Dot(offset.Cross(ab))*scale
		if u >= -1e-9 && v >= -1e-9 && u+v <= 1+1e-9 && distance > 1e-6 {
			nearest = min(nearest, distance)
		}
	}
	return nearest
}

// pointInside returns a point that is well inside a closed surface. It tries the middle
// of the way from each of the largest triangles to the opposite side. It ends early if ctx does.
func pointInside(ctx context.Context, m *mesh.Mesh) (best vec) {
	order := make([]int, len(m.Triangles))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(triangleArea(m, b), triangleArea(m, a)) })
	widest := 0.0
	for _, i := range order[:min(len(order), 24)] {
		if ctx.Err() != nil {
			break
		}
		a, b, c := m.Corners(i)
		// The uneven shares keep the point off the faces of the cells.
		start, inward := a.Scale(0.3171).Add(b.Scale(0.3393)).Add(c.Scale(0.3436)), m.Normal(i).Scale(-1)
		room := 0.4913 * reach(m, start, inward)
		point := start.Add(inward.Scale(room))
		for _, axis := range []vec{{1, 0, 0}, {-1, 0, 0}, {0, 1, 0}, {0, -1, 0}, {0, 0, 1}, {0, 0, -1}} {
			room = min(room, reach(m, point, axis))
		}
		if room > widest && !math.IsInf(room, 0) {
			best, widest = point, room
		}
	}
	return best
}

// frontalArea returns the area of a surface's shadow along X, counted on a grid. It ends early if ctx does.
func frontalArea(ctx context.Context, m *mesh.Mesh) float64 {
	const steps = 500
	bounds := m.Bounds()
	size := bounds.Size()
	onGrid := func(p vec) vec {
		return vec{0, (p[1]-bounds.Min[1])/size[1]*steps - 0.5, (p[2]-bounds.Min[2])/size[2]*steps - 0.5}
	}
	covered, count := make([]bool, steps*steps), 0
	for i := 0; i < len(m.Triangles) && ctx.Err() == nil; i++ {
		if m.Normal(i)[0] < 1e-9 { // those that face the other way cast the same shadow
			continue
		}
		a, b, c := m.Corners(i)
		a, b, c = onGrid(a), onGrid(b), onGrid(c)
		box := mesh.BoxOf(a, b, c)
		for y := int(math.Ceil(box.Min[1])); float64(y) <= box.Max[1]; y++ {
			for z := int(math.Ceil(box.Min[2])); float64(z) <= box.Max[2]; z++ {
				leftOf := func(from, to vec) bool {
					return to.Sub(from).Cross(vec{0, float64(y), float64(z)}.Sub(from))[0] >= -1e-9
				}
				if !covered[y*steps+z] && leftOf(a, b) && leftOf(b, c) && leftOf(c, a) {
					covered[y*steps+z] = true
					count++
				}
			}
		}
	}
	return float64(count) / (steps * steps) * size[1] * size[2]
}
