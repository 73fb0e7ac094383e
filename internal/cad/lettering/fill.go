package lettering

import (
	"math"
	"slices"

	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/outline"
)

// polygons follows each outline to within a share of its size.
func polygons(outlines []outline.Outline, share float64) (all [][]mesh.Vec) {
	for _, o := range outlines {
		var points []mesh.Vec
		for _, s := range o {
			points = append(points, s.Points...)
		}
		all = append(all, o.Corners(share*mesh.BoxOf(points...).Size().Len()))
	}
	return all
}

// Inked returns a test of whether a point lies in the text that outlines draw.
func Inked(outlines []outline.Outline) func(p mesh.Vec) bool {
	all := polygons(outlines, 1e-6)
	return func(p mesh.Vec) bool {
		turns := 0
		for _, polygon := range all {
			turns += outline.Winding(polygon, p)
		}
		return turns != 0
	}
}

// Nest sorts outlines into regions and their holes. It reports false if some cross or touch, as
// in joined-up scripts and variable fonts: those have to be cut where they meet.
func Nest(outlines []outline.Outline) (outline.Profile, bool) {
	all := polygons(outlines, 2e-4)
	boxes, areas := make([]mesh.Box, len(all)), make([]float64, len(all))
	for i, polygon := range all {
		boxes[i], areas[i] = mesh.BoxOf(polygon...), outline.SignedArea(polygon)
	}
	around := make([][]int, len(all))
	for i := range all {
		for j := range all {
			switch {
			case !boxes[i].Overlaps(boxes[j], outline.Tolerance):
			case j <= i && meet(all[i], all[j], i == j):
				return nil, false
			case j != i && outline.Winding(all[j], all[i][0]) != 0:
				around[i] = append(around[i], j)
			}
		}
	}
	var p outline.Profile
	for i, outer := range outlines {
		if len(around[i])%2 == 1 {
			continue
		}
		region := outline.Region{Outer: outer}
		for j, hole := range outlines {
			if len(around[j]) != len(around[i])+1 || !slices.Contains(around[j], i) {
				continue
			}
			if math.Signbit(areas[i]) == math.Signbit(areas[j]) { // it adds to the letter, and is no hole
				return nil, false
			}
			region.Holes = append(region.Holes, hole)
		}
		p = append(p, region)
	}
	return p, true
}

// meet reports whether sides of two polygons, or of the same one, cross or touch.
func meet(a, b []mesh.Vec, same bool) bool {
	straddles := func(p, q, r, s mesh.Vec) bool {
		along := q.Sub(p).Unit()
		left, right := along.Cross(r.Sub(p))[2], along.Cross(s.Sub(p))[2]
		return min(left, right) <= outline.Tolerance && max(left, right) >= -outline.Tolerance
	}
	for i, p := range a {
		q := a[(i+1)%len(a)]
		left, right := min(p[0], q[0])-outline.Tolerance, max(p[0], q[0])+outline.Tolerance
		for j, r := range b {
			s := b[(j+1)%len(b)]
			if r[0] < left && s[0] < left || r[0] > right && s[0] > right || same && (j <= i+1 || i == 0 && j == len(b)-1) {
				continue
			}
			if mesh.BoxOf(p, q).Overlaps(mesh.BoxOf(r, s), outline.Tolerance) && straddles(p, q, r, s) && straddles(r, s, p, q) {
				return true
			}
		}
	}
	return false
}
