package meshfile

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"

	"ksupervise/internal/cad/mesh"
)

// flatHeight is the height, in mm, below which a triangle has no area that OpenCASCADE could use.
const flatHeight = 1e-6

// closed returns a watertight mesh of the same shape as m, without doubled triangles, triangles
// that have no area, or corners in the middle of another triangle's edge (T-junctions).
// It closes hairline cracks, but fills no hole and turns no triangle, since that would be a guess.
func closed(ctx context.Context, m *mesh.Mesh, tolerance float64) (*mesh.Mesh, error) {
	rounding := roundingOf(m)
	single := &mesh.Mesh{Vertices: slices.Clip(m.Vertices), Triangles: withoutDoubles(m.Triangles, false)}
	// The narrow reach comes first, so that a fine feature is not taken for rounding.
	reaches := []float64{max(tolerance, rounding/16, flatHeight), max(tolerance, rounding, flatHeight)}
	if single.Watertight() {
		return withVolume(cmp.Or(stitched(ctx, single, flatHeight, rounding/16), single))
	}
	result := stitched(ctx, single, reaches...)
	if result == nil {
		if first := withoutDoubles(m.Triangles, true); len(first) != len(single.Triangles) {
			result = stitched(ctx, &mesh.Mesh{Vertices: single.Vertices, Triangles: first}, reaches...)
		}
	}
	if result == nil && len(single.Triangles) > 0 {
		result = withoutCracks(ctx, single)
	}
	switch {
	case result != nil:
		return withVolume(result)
	case len(single.Triangles) == 0:
		return nil, ErrNoVolume
	}
	return nil, ErrOpen
}

// roundingOf returns how far a file with six digits puts a corner from the edge that it was meant to lie on. A binary one has a sixteenth of it.
func roundingOf(m *mesh.Mesh) float64 {
	box := m.Bounds()
	return 5e-6 * max(box.Min.Len(), box.Max.Len())
}

// stitched leaves out triangles that are no higher than a reach, and joins the others across
// the slits. It returns the result for the first reach that makes it watertight, or nil.
func stitched(ctx context.Context, m *mesh.Mesh, reaches ...float64) *mesh.Mesh {
	for _, reach := range reaches {
		high := &mesh.Mesh{Vertices: m.Vertices}
		for i, t := range m.Triangles {
			if a, b, c := m.Corners(i); b.Sub(a).Cross(c.Sub(a)).Len() > reach*max(b.Sub(a).Len(), c.Sub(b).Len(), a.Sub(c).Len()) {
				high.Triangles = append(high.Triangles, t)
			}
		}
		if result := splitAtJunctions(ctx, high, 2*reach); ctx.Err() == nil && result.Watertight() {
			return result
		}
	}
	return nil
}

func withVolume(m *mesh.Mesh) (*mesh.Mesh, error) {
	if math.Abs(m.Volume()) < 1e-15 {
		return nil, ErrNoVolume
	}
	m.FaceIDs = make([]int, len(m.Triangles))
	return m, nil
}

// An edge runs from one vertex to another.
type edge [2]int

func (e edge) reversed() edge { return edge{e[1], e[0]} }

func edgesOf(t [3]int) [3]edge { return [3]edge{{t[0], t[1]}, {t[1], t[2]}, {t[2], t[0]}} }

// openEdges says how many more triangles run along an edge than against it, where that is positive.
type openEdges map[edge]int

func (open openEdges) add(t [3]int) {
	for _, e := range edgesOf(t) {
		switch back := e.reversed(); open[back] {
		case 0:
			open[e]++
		case 1:
			delete(open, back)
		default:
			open[back]--
		}
	}
}

// withoutDoubles keeps one of each set of equal triangles, and neither of two that lie back to back,
// as where two bodies touch. It then puts back those without which the surface would be open.
// With firstSide it keeps the first of two that lie back to back.
func withoutDoubles(triangles [][3]int, firstSide bool) (kept [][3]int) {
	lowestFirst := func(t [3]int) [3]int {
		i := slices.Index(t[:], slices.Min(t[:]))
		return [3]int{t[i], t[(i+1)%3], t[(i+2)%3]}
	}
	otherSide := func(t [3]int) [3]int { return lowestFirst([3]int{t[0], t[2], t[1]}) }
	copies := make(map[[3]int]int, len(triangles))
	for _, t := range triangles {
		copies[lowestFirst(t)]++
	}
	open, spare, taken := openEdges{}, map[edge][][3]int{}, make(map[[3]int]int, len(triangles))
	keep := func(t [3]int) {
		kept = append(kept, t)
		taken[lowestFirst(t)]++
		open.add(t)
	}
	for _, t := range triangles {
		if key := lowestFirst(t); taken[key] == 0 && (copies[otherSide(t)] == 0 || firstSide && taken[otherSide(t)] == 0) {
			keep(t)
			continue
		}
		for _, e := range edgesOf(t) {
			spare[e] = append(spare[e], t)
		}
	}
	for i := 0; i < len(kept) && len(spare) > 0; i++ {
		for _, e := range edgesOf(kept[i]) {
			for back := e.reversed(); open[e] > 0 && len(spare[back]) > 0; spare[back] = spare[back][1:] {
				if t := spare[back][0]; taken[lowestFirst(t)] < copies[lowestFirst(t)] && taken[otherSide(t)] == 0 {
					keep(t)
				}
			}
		}
	}
	return kept
}

// splitAtJunctions splits each triangle that has an open edge at the ends of other open edges within reach of it.
func splitAtJunctions(ctx context.Context, m *mesh.Mesh, reach float64) *mesh.Mesh {
	open, ends := openEdgesOf(m), map[int]bool{}
	for e := range open {
		ends[e[0]], ends[e[1]] = true, true
	}
	tree := pointTree{m.Vertices, slices.Sorted(maps.Keys(ends))}
	tree.sort(tree.members, 0)
	result := &mesh.Mesh{Vertices: m.Vertices}
	for _, t := range m.Triangles {
		// The second test ends the work on heaps of overlapping edges, which are no surface.
		if ctx.Err() != nil || len(result.Triangles) > 8*len(m.Triangles)+1000 {
			return m
		}
		var rim []int // the corners, and the junctions between them
		var split []int
		for i, e := range edgesOf(t) {
			if rim = append(rim, e[0]); open[e] == 0 {
				continue
			}
			if junctions := slices.DeleteFunc(tree.along(e, reach), func(v int) bool { return slices.Contains(t[:], v) }); len(junctions) > 0 {
				rim, split = append(rim, junctions...), append(split, i)
			}
		}
		if split == nil {
			result.Triangles = append(result.Triangles, t)
			continue
		}
		hub := t[(split[0]+2)%3]
		if len(split) > 1 { // a fan from any corner would have triangles without area
			hub = len(result.Vertices)
			result.Vertices = append(result.Vertices, m.Vertices[t[0]].Add(m.Vertices[t[1]]).Add(m.Vertices[t[2]]).Scale(1.0/3))
		}
		for i, v := range rim {
			if next := rim[(i+1)%len(rim)]; v != hub && next != hub {
				result.Triangles = append(result.Triangles, [3]int{v, next, hub})
			}
		}
	}
	return result
}

// A pointTree is a k-d tree of some vertices. Its root is the middle of its members.
type pointTree struct {
	vertices []mesh.Vec
	members  []int
}

func (t pointTree) sort(members []int, axis int) {
	if len(members) > 1 {
		slices.SortFunc(members, func(a, b int) int { return cmp.Compare(t.vertices[a][axis], t.vertices[b][axis]) })
		t.sort(members[:len(members)/2], (axis+1)%3)
		t.sort(members[len(members)/2+1:], (axis+1)%3)
	}
}

// along returns the members that lie between the ends of an edge and within reach of it, in its order.
func (t pointTree) along(e edge, reach float64) (found []int) {
	start, span := t.vertices[e[0]], t.vertices[e[1]].Sub(t.vertices[e[0]])
	share := func(v int) float64 { return t.vertices[v].Sub(start).Dot(span) / span.Dot(span) }
	// search looks near the part of the edge between the shares from and to.
	var search func(members []int, axis int, from, to float64)
	search = func(members []int, axis int, from, to float64) {
		if len(members) == 0 || from > to {
			return
		}
		middle := len(members) / 2
		v := members[middle]
		if s := share(v); s > 0 && s < 1 && start.Add(span.Scale(s)).Sub(t.vertices[v]).Len() <= reach {
			found = append(found, v)
		}
		for i, half := range [][]int{members[:middle], members[middle+1:]} {
			side := float64(1 - 2*i)
			room, speed := side*(t.vertices[v][axis]-start[axis])+reach, side*span[axis]
			switch {
			case speed > 0:
				search(half, (axis+1)%3, from, min(to, room/speed))
			case speed < 0:
				search(half, (axis+1)%3, max(from, room/speed), to)
			case room >= 0:
				search(half, (axis+1)%3, from, to)
			}
		}
	}
	search(t.members, 0, 0, 1)
	slices.SortFunc(found, func(a, b int) int { return cmp.Compare(share(a), share(b)) })
	return found
}
