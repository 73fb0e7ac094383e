// Package mesh holds triangle meshes, and the vectors and transforms that go with them.
package mesh

import "slices"

// A Mesh is the surface of a solid. Faces share the vertices on their common
// edge, so smooth normals are averaged for each pair of vertex and face id.
type Mesh struct {
	Vertices []Vec
	// Triangles index Vertices, counter-clockwise when seen from outside.
	Triangles [][3]int
	// FaceIDs has, for each triangle, the index of its B-rep face, from 0.
	FaceIDs []int
	// Edges are the B-rep's edges as polylines, without the seams of closed faces.
	Edges [][]Vec
}

// Bounds returns the box round the vertices.
func (m *Mesh) Bounds() Box { return BoxOf(m.Vertices...) }

// Corners returns the points of triangle i.
func (m *Mesh) Corners(i int) (a, b, c Vec) {
	t := m.Triangles[i]
	return m.Vertices[t[0]], m.Vertices[t[1]], m.Vertices[t[2]]
}

// Normal returns the outward unit normal of triangle i.
func (m *Mesh) Normal(i int) Vec {
	a, b, c := m.Corners(i)
	return b.Sub(a).Cross(c.Sub(a)).Unit()
}

// Volume returns the enclosed volume. It has a meaning only if the mesh is watertight.
func (m *Mesh) Volume() float64 {
	sum := 0.0
	for i := range m.Triangles {
		a, b, c := m.Corners(i)
		sum += a.Dot(b.Cross(c))
	}
	return sum / 6
}

// Watertight reports whether there are triangles, and every edge is run
// through as often in one direction as in the other.
func (m *Mesh) Watertight() bool {
	balance := make(map[[2]int]int, len(m.Triangles)*3/2)
	for _, t := range m.Triangles {
		for i := range 3 {
			if a, b := t[i], t[(i+1)%3]; a < b {
				balance[[2]int{a, b}]++
			} else {
				balance[[2]int{b, a}]--
			}
		}
	}
	for _, n := range balance {
		if n != 0 {
			return false
		}
	}
	return len(m.Triangles) > 0
}

// Transformed returns a moved copy.
func (m *Mesh) Transformed(t Transform) *Mesh {
	move := func(points []Vec) []Vec {
		moved := make([]Vec, len(points))
		for i, p := range points {
			moved[i] = t.Point(p)
		}
		return moved
	}
	out := &Mesh{Vertices: move(m.Vertices), Triangles: slices.Clone(m.Triangles), FaceIDs: slices.Clone(m.FaceIDs)}
	for _, edge := range m.Edges {
		out.Edges = append(out.Edges, move(edge))
	}
	if t.Determinant() < 0 {
		out.Reverse()
	}
	return out
}

// Reverse turns each triangle to face the other way.
func (m *Mesh) Reverse() {
	for i, t := range m.Triangles {
		m.Triangles[i] = [3]int{t[0], t[2], t[1]}
	}
}
