package meshfile

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"

	"ksupervise/internal/cad/mesh"
)

// widestCrack is the width, in mm, up to which a gap is closed unasked. In a mesh of less than 100 mm it shrinks in step.
const widestCrack = 0.01

func openEdgesOf(m *mesh.Mesh) openEdges {
	open := openEdges{}
	for _, t := range m.Triangles {
		open.add(t)
	}
	return open
}

// withoutCracks closes gaps that are too narrow to have been meant, or returns nil if others are left.
// Only corners on the rim of a gap move, so fine features elsewhere stay.
func withoutCracks(ctx context.Context, m *mesh.Mesh) *mesh.Mesh {
	widest := widestCrack * min(1, m.Bounds().Size().Len()/100)
	rim := map[int]bool{}
	for e := range openEdgesOf(m) {
		rim[e[0]], rim[e[1]] = true, true
	}
	for _, reach := range []float64{widest / 100, widest / 10, widest} {
		welder, firsts, merged := mesh.NewWelder(reach), []int{}, map[int]int{}
		for _, v := range slices.Sorted(maps.Keys(rim)) {
			i := welder.Vertex(m.Vertices[v])
			if i == len(firsts) {
				firsts = append(firsts, v)
			}
			merged[v] = firsts[i]
		}
		joined := &mesh.Mesh{Vertices: slices.Clip(m.Vertices)}
		for _, t := range m.Triangles {
			for i, v := range t {
				if rim[v] {
					t[i] = merged[v]
				}
			}
			if t[0] != t[1] && t[1] != t[2] && t[2] != t[0] {
				joined.Triangles = append(joined.Triangles, t)
			}
		}
		if result := stitched(ctx, splitAtJunctions(ctx, joined, reach), flatHeight); result != nil {
			return result
		}
	}
	return nil
}

// explainOpen returns an ErrOpen that says where a mesh is open, how wide, and which tolerance closes it.
func explainOpen(ctx context.Context, m *mesh.Mesh, tolerance float64) error {
	single := splitAtJunctions(ctx, &mesh.Mesh{Vertices: slices.Clip(m.Vertices), Triangles: withoutDoubles(m.Triangles, false)}, max(tolerance, roundingOf(m)))
	open := openEdgesOf(single)
	edges := slices.SortedFunc(maps.Keys(open), func(a, b edge) int { return cmp.Or(a[0]-b[0], a[1]-b[1]) })
	middle := func(e edge) mesh.Vec { return single.Vertices[e[0]].Add(single.Vertices[e[1]]).Scale(0.5) }
	if i := slices.IndexFunc(edges, func(e edge) bool { return open[e] > 1 }); i >= 0 {
		return fmt.Errorf("%w: two triangles that meet at %.6g face opposite ways", ErrOpen, middle(edges[i]))
	}
	at, width := widestGap(single, edges)
	if width == 0 {
		return ErrOpen
	}
	gap := fmt.Errorf("%w: it has a gap about %.2g mm wide at %.6g", ErrOpen, width, at)
	tried := 0
	for _, wider := range []float64{0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1} {
		// A tolerance near the size of the mesh would close it by crushing it.
		if wider < width || wider <= tolerance || wider > m.Bounds().Size().Len()/50 || tried == 3 {
			continue
		}
		tried++
		welder := mesh.NewWelder(wider)
		for i := range m.Triangles {
			p, q, r := m.Corners(i)
			welder.Add(p, q, r, 0)
		}
		if _, err := closed(ctx, &welder.Mesh, wider); err == nil {
			return fmt.Errorf("%w. A tolerance of %g mm closes it, and merges all corners that are so close", gap, wider)
		}
	}
	return fmt.Errorf("%w, which is too wide for a tolerance to close", gap)
}

// widestGap returns the middle of the open edge that is furthest from any that runs the other
// way, as the far side of a gap does, and that distance. Of many edges it tries a hundred.
func widestGap(m *mesh.Mesh, edges []edge) (at mesh.Vec, width float64) {
	span := func(e edge) mesh.Vec { return m.Vertices[e[1]].Sub(m.Vertices[e[0]]) }
	for i := 0; i < len(edges); i += 1 + len(edges)/100 {
		along := span(edges[i])
		middle, nearest := m.Vertices[edges[i][0]].Add(along.Scale(0.5)), math.Inf(1)
		for _, other := range edges {
			if back, way := span(other), middle.Sub(m.Vertices[other[0]]); back.Dot(along) < 0 {
				nearest = min(nearest, way.Sub(back.Scale(min(max(way.Dot(back)/back.Dot(back), 0), 1))).Len())
			}
		}
		if nearest > width && !math.IsInf(nearest, 0) {
			at, width = middle, nearest
		}
	}
	return at, width
}
