package mesh

import (
	"maps"
	"math"
	"slices"
)

// A Welder builds a mesh from loose triangles, and merges corners that coincide.
type Welder struct {
	Mesh
	tolerance float64
	cells     map[[3]int64][]int
}

// NewWelder returns a Welder that merges corners no further apart than tolerance.
func NewWelder(tolerance float64) *Welder {
	return &Welder{tolerance: tolerance, cells: map[[3]int64][]int{}}
}

// Add adds a triangle, unless two of its corners merge.
func (w *Welder) Add(a, b, c Vec, face int) {
	t := [3]int{w.Vertex(a), w.Vertex(b), w.Vertex(c)}
	if t[0] != t[1] && t[1] != t[2] && t[2] != t[0] {
		w.Triangles, w.FaceIDs = append(w.Triangles, t), append(w.FaceIDs, face)
	}
}

// Vertex returns the index of the vertex at p, which it adds if there is none.
func (w *Welder) Vertex(p Vec) int {
	cell := func(offset float64) (c [3]int64) {
		for i := range 3 {
			c[i] = int64(math.Round((p[i] + offset) / (16 * w.tolerance)))
		}
		return c
	}
	low, high := cell(-w.tolerance), cell(w.tolerance)
	for x := range high[0] - low[0] + 1 {
		for y := range high[1] - low[1] + 1 {
			for z := range high[2] - low[2] + 1 {
				for _, i := range w.cells[[3]int64{low[0] + x, low[1] + y, low[2] + z}] {
					if w.Vertices[i].Sub(p).Len() <= w.tolerance {
						return i
					}
				}
			}
		}
	}
	w.cells[cell(0)] = append(w.cells[cell(0)], len(w.Vertices))
	w.Vertices = append(w.Vertices, p)
	return len(w.Vertices) - 1
}

// sides maps each directed edge to its triangle.
func (m *Mesh) sides() map[[2]int]int {
	sides := make(map[[2]int]int, 3*len(m.Triangles))
	for i, t := range m.Triangles {
		for j := range 3 {
			sides[[2]int{t[j], t[(j+1)%3]}] = i
		}
	}
	return sides
}

// TraceEdges sets Edges to the lines along which different faces meet.
func (m *Mesh) TraceEdges() {
	type step struct{ face, other, from int }
	sides := m.sides()
	next, reached := map[step]int{}, map[step]bool{}
	var steps []step
	for i, t := range m.Triangles {
		for j := range 3 {
			from, to := t[j], t[(j+1)%3]
			if other, ok := sides[[2]int{to, from}]; ok && m.FaceIDs[i] < m.FaceIDs[other] {
				s := step{m.FaceIDs[i], m.FaceIDs[other], from}
				steps, next[s] = append(steps, s), to
				reached[step{s.face, s.other, to}] = true
			}
		}
	}
	m.Edges = nil
	for _, loops := range []bool{false, true} { // open lines first, each from its start
		for _, s := range steps {
			if _, left := next[s]; !left || reached[s] != loops {
				continue
			}
			line := []Vec{m.Vertices[s.from]}
			for to, ok := next[s]; ok; to, ok = next[s] {
				delete(next, s)
				line, s.from = append(line, m.Vertices[to]), to
			}
			m.Edges = append(m.Edges, line)
		}
	}
}

// Shells splits the mesh into its connected surfaces, which share its Vertices.
// Closed surfaces that touch only along edges come apart.
func (m *Mesh) Shells() []*Mesh {
	sides, crowded := m.sides(), map[[2]int]int{}
	for i, t := range m.Triangles {
		for j := range 3 {
			if side := [2]int{t[j], t[(j+1)%3]}; sides[side] != i {
				crowded[side] = sides[side]
			}
		}
	}
	for side := range crowded {
		delete(sides, side)
	}
	shells := m.connected(sides)
	if len(crowded) == 0 || !slices.ContainsFunc(shells, func(shell *Mesh) bool { return !shell.Watertight() }) {
		return shells
	}
	maps.Copy(sides, crowded)
	return m.connected(sides)
}

// connected groups the triangles that can be reached from each other across sides.
func (m *Mesh) connected(sides map[[2]int]int) []*Mesh {
	seen := make([]bool, len(m.Triangles))
	var shells []*Mesh
	for first := range m.Triangles {
		if seen[first] {
			continue
		}
		seen[first] = true
		shell := &Mesh{Vertices: m.Vertices}
		for queue := []int{first}; len(queue) > 0; queue = queue[1:] {
			t := m.Triangles[queue[0]]
			shell.Triangles = append(shell.Triangles, t)
			for j := range 3 {
				if other, ok := sides[[2]int{t[(j+1)%3], t[j]}]; ok && !seen[other] {
					seen[other], queue = true, append(queue, other)
				}
			}
		}
		shells = append(shells, shell)
	}
	return shells
}
