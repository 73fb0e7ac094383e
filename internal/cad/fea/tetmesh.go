package fea

import (
	"math"
	"slices"

	"ksupervise/internal/cad/mesh"
)

type vec = mesh.Vec

// A tetMesh is second-order tetrahedra and their skin. An element lists its
// corners, then the middles of its edges in the order of edges, as CalculiX does.
type tetMesh struct {
	nodes []vec
	tets  [][10]int
	skin  map[int][][6]int // by the index of the model's face
}

// edges are those of a tetrahedron; the first three are those of a triangle.
var edges = [6][2]int{{0, 1}, {1, 2}, {2, 0}, {0, 3}, {1, 3}, {2, 3}}

// tangent is the derivative of position along an element's barycentric coordinate
// k, at the expense of coordinate 0. The element has as many corners as at has entries.
func (m *tetMesh) tangent(element []int, at []float64, k int) vec {
	step := [4]float64{-1}
	step[k] = 1
	var sum vec
	for i, node := range element {
		var slope float64
		if i < len(at) {
			slope = (4*at[i] - 1) * step[i]
		} else {
			a, b := edges[i-len(at)][0], edges[i-len(at)][1]
			slope = 4 * (at[a]*step[b] + at[b]*step[a])
		}
		sum = sum.Add(m.nodes[node].Scale(slope))
	}
	return sum
}

// folded reports whether curved edges turn an element inside out, or nearly so,
// at one of the four points where the solver integrates it.
func (m *tetMesh) folded(tet [10]int) bool {
	const near, far = 0.5854101966249685, 0.1381966011250105
	for corner := range 4 {
		at := []float64{far, far, far, far}
		at[corner] = near
		jacobian := m.tangent(tet[:], at, 1).Cross(m.tangent(tet[:], at, 2)).Dot(m.tangent(tet[:], at, 3))
		if jacobian < 0.1*6*m.volume(tet) {
			return true
		}
	}
	return false
}

// unfold straightens the edges of folded elements, which the solver would reject,
// and returns how many it changed. Doing so may fold a neighbour, so it repeats.
func (m *tetMesh) unfold() int {
	straight := map[int]bool{}
	for before := -1; before != len(straight); {
		before = len(straight)
		for i, tet := range m.tets {
			if straight[i] || !m.folded(tet) {
				continue
			}
			straight[i] = true
			for e, ends := range edges {
				m.nodes[tet[4+e]] = m.nodes[tet[ends[0]]].Add(m.nodes[tet[ends[1]]]).Scale(0.5)
			}
		}
	}
	return len(straight)
}

// volume is that of the element with straight edges.
func (m *tetMesh) volume(tet [10]int) float64 {
	o := m.nodes[tet[0]]
	return m.nodes[tet[1]].Sub(o).Cross(m.nodes[tet[2]].Sub(o)).Dot(m.nodes[tet[3]].Sub(o)) / 6
}

// quality is the mean ratio: 1 for a regular tetrahedron, 0 for a flat one.
func (m *tetMesh) quality(tet [10]int) float64 {
	var squares float64
	for _, ends := range edges {
		edge := m.nodes[tet[ends[0]]].Sub(m.nodes[tet[ends[1]]])
		squares += edge.Dot(edge)
	}
	return 12 * math.Cbrt(9*math.Pow(max(m.volume(tet), 0), 2)) / squares
}

// nodesOn returns the nodes of the faces, sorted, each once.
func (m *tetMesh) nodesOn(faces ...int) []int {
	var nodes []int
	for _, face := range faces {
		for _, triangle := range m.skin[face] {
			nodes = append(nodes, triangle[:]...)
		}
	}
	slices.Sort(nodes)
	return slices.Compact(nodes)
}

// loosePoint returns a point of a body that none of the fixed faces holds. Bodies
// that share only an edge or a corner can turn about it, so they count as separate.
func (m *tetMesh) loosePoint(fixed []int) (vec, bool) {
	side := func(a, b, c int) [3]int {
		key := [3]int{a, b, c}
		slices.Sort(key[:])
		return key
	}
	sides := func(t [10]int) [][3]int {
		return [][3]int{side(t[0], t[1], t[2]), side(t[0], t[1], t[3]), side(t[0], t[2], t[3]), side(t[1], t[2], t[3])}
	}
	beside := map[[3]int][]int{}
	for i, tet := range m.tets {
		for _, s := range sides(tet) {
			beside[s] = append(beside[s], i)
		}
	}
	var pending [][3]int
	for _, face := range fixed {
		for _, t := range m.skin[face] {
			pending = append(pending, side(t[0], t[1], t[2]))
		}
	}
	held := make([]bool, len(m.tets))
	for len(pending) > 0 {
		s := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		for _, i := range beside[s] {
			if !held[i] {
				held[i] = true
				pending = append(pending, sides(m.tets[i])...)
			}
		}
	}
	if i := slices.Index(held, false); i >= 0 {
		return m.nodes[m.tets[i][0]], true
	}
	return vec{}, false
}

// spread adds to forces the consistent nodal loads of a uniform traction on the faces
// whose resultant is total: each node gets the integral of its shape function. Equal
// shares would be wrong, since the corners of a flat six-node triangle carry nothing.
func (m *tetMesh) spread(total vec, faces []int, forces []vec) {
	// A six-point rule of degree 4: each row stands for its three rotations.
	rule := []struct{ twice, weight float64 }{{0.445948490915965, 0.223381589678011}, {0.091576213509771, 0.109951743655322}}
	shares, area := make([]float64, len(m.nodes)), 0.0
	for _, face := range faces {
		for _, triangle := range m.skin[face] {
			for point := range 6 {
				row := rule[point/3]
				at := []float64{row.twice, row.twice, row.twice}
				at[point%3] = 1 - 2*row.twice
				patch := row.weight * m.tangent(triangle[:], at, 1).Cross(m.tangent(triangle[:], at, 2)).Len() / 2
				area += patch
				for i := range 3 {
					shares[triangle[i]] += patch * at[i] * (2*at[i] - 1)
					shares[triangle[3+i]] += patch * 4 * at[edges[i][0]] * at[edges[i][1]]
				}
			}
		}
	}
	for node, share := range shares {
		if math.Abs(share) > 1e-12*area {
			forces[node] = forces[node].Add(total.Scale(share / area))
		}
	}
}
