package viewer

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"sort"

	"ksupervise/internal/cad/mesh"
)

// visible reports for each point whether no shape covers it, when it is seen from far away in the direction of toEye.
// A surface that is nearer by less than slack, in mm, does not count: the point is taken to lie on it.
func visible(shapes []*Shape, toEye mesh.Vec, points []mesh.Vec, slack float64) []bool {
	// In the picture's space, x and y lie across the line of sight, and z comes towards the eye.
	right := toEye.Across().Unit()
	toPicture := mesh.Frame(mesh.Vec{}, right, toEye.Cross(right), toEye).Inverse()
	seen, at, byX := make([]bool, len(points)), make([]mesh.Vec, len(points)), make([]int, len(points))
	for i, p := range points {
		seen[i], at[i], byX[i] = true, toPicture.Point(p), i
	}
	slices.SortFunc(byX, func(i, j int) int { return cmp.Compare(at[i][0], at[j][0]) })
	for _, shape := range shapes {
		placement := shape.placement.Then(toPicture)
		for t := range shape.mesh.Triangles {
			a, b, c := shape.mesh.Corners(t)
			a, b, c = placement.Point(a), placement.Point(b), placement.Point(c)
			left, right := min(a[0], b[0], c[0])-slack, max(a[0], b[0], c[0])+slack
			for k := sort.Search(len(byX), func(k int) bool { return at[byX[k]][0] >= left }); k < len(byX) && at[byX[k]][0] <= right; k++ {
				if i := byX[k]; seen[i] {
					_, covered := Ray{at[i].Add(mesh.Vec{0, 0, slack}), mesh.Vec{0, 0, 1}}.meets(a, b, c)
					seen[i] = !covered
				}
			}
		}
	}
	return seen
}

// pick returns what a click along the ray means: a visible edge within radius of it, else the first face, else nil.
func (r Ray) pick(shapes []*Shape, radius float64) *Selection {
	type candidate struct {
		edge       Selection
		gap, depth float64 // from the ray, and along it
	}
	var (
		near   []candidate
		points []mesh.Vec
	)
	along := func(p mesh.Vec) float64 { return p.Sub(r.origin).Dot(r.direction) }
	across := func(p mesh.Vec) mesh.Vec { return p.Sub(r.origin).Sub(r.direction.Scale(along(p))) }
	for _, shape := range shapes {
		for _, id := range slices.Sorted(maps.Keys(shape.lines)) {
			line := shape.lines[id]
			for i := range len(line) - 1 {
				a, b := shape.placement.Point(line[i]), shape.placement.Point(line[i+1])
				if p := mix(a, b, nearestShare(across(a), across(b))); across(p).Len() < radius && along(p) >= 0 {
					near, points = append(near, candidate{Selection{shape.Index, "edge", id, shape.FeatureID}, across(p).Len(), along(p)}), append(points, p)
				}
			}
		}
	}
	var best *candidate
	for i, seen := range visible(shapes, r.direction.Scale(-1), points, radius/1000) {
		// Of two edges that are drawn on one another, the one in front wins.
		switch c := &near[i]; {
		case !seen:
		case best == nil, c.gap < best.gap-radius/8, c.gap < best.gap+radius/8 && c.gap+c.depth < best.gap+best.depth:
			best = c
		}
	}
	if best != nil {
		return &best.edge
	}
	if hits := r.Hits(shapes); len(hits) > 0 {
		return hits[0].Selection
	}
	return nil
}

// sampleCount is about how many points of a face or an edge are looked for, to tell whether it is in sight.
const sampleCount = 100

// fineLine returns an edge's line in short stretches, where it stands.
func (s *Shape) fineLine(edge int) []mesh.Vec {
	line, fine := s.lines[edge], []mesh.Vec{}
	for i, p := range line {
		if i > 0 {
			count := math.Ceil(sampleCount * p.Sub(line[i-1]).Len() / max(s.edges[edge].Length, 1e-9))
			for k := 1.0; k < count; k++ {
				fine = append(fine, s.placement.Point(mix(line[i-1], p, k/count)))
			}
		}
		fine = append(fine, s.placement.Point(p))
	}
	return fine
}

// samples returns points that are spread evenly over a face, or the middle of each stretch of an edge's fine line.
func (s *Shape) samples(of Selection) (points []mesh.Vec) {
	if of.Kind == "edge" {
		line := s.fineLine(of.ID)
		for i := range len(line) - 1 {
			points = append(points, mix(line[i], line[i+1], 0.5))
		}
		return points
	}
	face, total := s.face(of.ID), 0.0
	areas := make([]float64, len(face.Triangles)) // of the triangles up to each
	for t := range areas {
		a, b, c := face.Corners(t)
		total += b.Sub(a).Cross(c.Sub(a)).Len() / 2
		areas[t] = total
	}
	for i := 0.5; i < sampleCount && total > 0; i++ {
		a, b, c := face.Corners(sort.SearchFloat64s(areas, total*i/sampleCount))
		u, v := math.Mod(i*0.7548777, 1), math.Mod(i*0.5698403, 1) // multiples of these two fill a square evenly
		points = append(points, s.placement.Point(mix(a, mix(b, c, v), math.Sqrt(u))))
	}
	return points
}

// A view is what the page shows.
type view struct {
	Axes          [3]mesh.Vec // the picture's right, its up, and towards the eye
	Center        mesh.Vec
	Width, Height float64 // mm
	Hidden        []int   // the parts that are not shown
}

// partsIn returns the parts that a view shows.
func (m *shown) partsIn(v view) []*Shape {
	return slices.DeleteFunc(slices.Clone(m.shapes), func(s *Shape) bool { return slices.Contains(v.Hidden, s.Index) })
}

func (m *shown) slack() float64 { return 1e-6 * m.bounds.Size().Len() }

// seen reports for each sample of each selection whether it can be seen in a view.
func (now snapshot) seen(v view) [][]bool {
	var (
		points  []mesh.Vec
		answers []*bool // where the answer for each point goes
	)
	seen := make([][]bool, len(now.state.Selections))
	for i, s := range now.state.Selections {
		samples := now.shown.shapes[s.ShapeIndex].samples(s)
		seen[i] = make([]bool, len(samples))
		for k, p := range samples {
			off := p.Sub(v.Center)
			if math.Abs(off.Dot(v.Axes[0])) < v.Width/2 && math.Abs(off.Dot(v.Axes[1])) < v.Height/2 && !slices.Contains(v.Hidden, s.ShapeIndex) {
				points, answers = append(points, p), append(answers, &seen[i][k])
			}
		}
	}
	for i, answer := range visible(now.shown.partsIn(v), v.Axes[2], points, now.shown.slack()) {
		*answers[i] = answer
	}
	return seen
}

// An outlook is a way to look at a face or an edge.
type outlook struct {
	ToEye mesh.Vec `json:"toEye"`
	Alone bool     `json:"alone"` // the other parts have to be hidden
}

// outlooks are the directions that are tried. The slanted ones come first, since they show more of a model.
var outlooks = []mesh.Vec{
	{4, -6, 4}, {-4, -6, 4}, {4, 6, 4}, {-4, 6, 4}, {4, -6, -4}, {-4, -6, -4}, {4, 6, -4}, {-4, 6, -4},
	{1, -2, 8}, {1, -2, -8}, {8, -1, 2}, {-8, -1, 2}, {1, -8, 2}, {1, 8, 2},
	{0, 0, 1}, {0, 0, -1}, {1, 0, 0}, {-1, 0, 0}, {0, 1, 0}, {0, -1, 0},
}

// bestOutlook returns the way to look that shows most of a selection, or nil if its own part covers it from every side.
func (m *shown) bestOutlook(s Selection, v view) (best *outlook) {
	shape, most := m.shapes[s.ShapeIndex], 0
	points := shape.samples(s)
	for _, alone := range []bool{false, true} {
		shapes := []*Shape{shape}
		if !alone {
			shapes = append(shapes, m.partsIn(v)...)
		}
		for _, toEye := range outlooks {
			seen := visible(shapes, toEye.Unit(), points, m.slack())
			// A later way has to be clearly better.
			if count := len(slices.DeleteFunc(seen, func(seen bool) bool { return !seen })); count > 2*most {
				best, most = &outlook{toEye.Unit(), alone}, count
			}
		}
	}
	return best
}
