package compare

import (
	"cmp"
	"slices"

	"ksupervise/internal/cad/mesh"
)

// A facet is a triangle, and the number of the connected surface that it belongs to.
type facet struct {
	corners [3]mesh.Vec
	shell   int
}

func facets(m *mesh.Mesh, shell int) []facet {
	list := make([]facet, len(m.Triangles))
	for i := range list {
		a, b, c := m.Corners(i)
		list[i] = facet{[3]mesh.Vec{a, b, c}, shell}
	}
	return list
}

func (f *facet) box() mesh.Box { return mesh.BoxOf(f.corners[:]...) }

// normal is twice as long as the area is large.
func (f *facet) normal() mesh.Vec {
	return f.corners[1].Sub(f.corners[0]).Cross(f.corners[2].Sub(f.corners[0]))
}

// A tree is a hierarchy of boxes round facets. Only its leaves have facets.
type tree struct {
	box    mesh.Box
	shell  int // of all its facets, or -1 if they differ
	halves [2]*tree
	facets []facet
}

// newTree reorders and keeps the list, which must not be empty.
func newTree(list []facet) *tree {
	t := &tree{box: list[0].box(), shell: list[0].shell}
	for i := range list {
		if t.box = t.box.Union(list[i].box()); list[i].shell != t.shell {
			t.shell = -1
		}
	}
	if len(list) <= 4 {
		t.facets = list
		return t
	}
	size := t.box.Size()
	axis := slices.Index(size[:], slices.Max(size[:]))
	middle := func(f *facet) float64 { return f.corners[0][axis] + f.corners[1][axis] + f.corners[2][axis] }
	slices.SortFunc(list, func(a, b facet) int { return cmp.Compare(middle(&a), middle(&b)) })
	t.halves = [2]*tree{newTree(list[:len(list)/2]), newTree(list[len(list)/2:])}
	return t
}

// search tries the facets under the nodes that enter accepts, until found accepts one.
func (t *tree) search(enter func(*tree) bool, found func(facet) bool) bool {
	if t == nil || !enter(t) {
		return false
	}
	return slices.ContainsFunc(t.facets, found) || t.halves[0].search(enter, found) || t.halves[1].search(enter, found)
}
