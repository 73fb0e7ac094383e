package outline

import (
	"math"
	"slices"

	"ksupervise/internal/cad/mesh"
)

// At returns a point of the segment: its start for 0, and its end for 1.
func (s Segment) At(share float64) mesh.Vec { return s.curve()(share) }

// curve returns At as a function, with the work done that all points share.
func (s Segment) curve() func(share float64) mesh.Vec {
	conic := func(center, major, minor mesh.Vec, first, last float64) func(float64) mesh.Vec {
		return func(share float64) mesh.Vec {
			sin, cos := math.Sincos(first + share*(last-first))
			return center.Add(major.Scale(cos)).Add(minor.Scale(sin))
		}
	}
	switch s.Kind {
	case Arc, Circle:
		center, axis, angle := s.Circular()
		radius := s.Points[0].Sub(center)
		return conic(center, radius, axis.Cross(radius), 0, angle)
	case Ellipse:
		return conic(s.Elliptic())
	case Spline:
		poles, knots := Interpolate(s.Points)
		end := knots[len(knots)-1]
		knots = slices.Concat([]float64{0, 0, 0}, knots, []float64{end, end, end})
		return func(share float64) mesh.Vec { return deBoor(poles, knots, share*end) }
	}
	knots := slices.Concat(make([]float64, len(s.Points)), slices.Repeat([]float64{1}, len(s.Points)))
	return func(share float64) mesh.Vec { return deBoor(s.Points, knots, share) }
}

// deBoor returns the point of a clamped B-spline at the parameter t.
func deBoor(poles []mesh.Vec, knots []float64, t float64) mesh.Vec {
	degree := len(knots) - len(poles) - 1
	above, _ := slices.BinarySearch(knots, t)
	first := min(max(above-1, degree), len(poles)-1) - degree
	points := slices.Clone(poles[first : first+degree+1])
	for level := 1; level <= degree; level++ {
		for i := degree; i >= level; i-- {
			low, high := knots[first+i], knots[first+i+degree+1-level]
			points[i] = points[i-1].Add(points[i].Sub(points[i-1]).Scale((t - low) / (high - low)))
		}
	}
	return points[degree]
}

// Corners returns a polygon that follows the outline to within about tolerance. Its first point is not repeated.
func (o Outline) Corners(tolerance float64) (points []mesh.Vec) {
	for _, s := range o {
		if s.Kind == Line {
			points = append(points, s.Points[0])
			continue
		}
		curve := s.curve()
		var follow func(from, to float64)
		follow = func(from, to float64) {
			start, middle := curve(from), (from+to)/2
			if curve(middle).Sub(start).Cross(curve(to).Sub(start).Unit()).Len() <= tolerance || to-from < 1e-4 {
				points = append(points, start)
				return
			}
			follow(from, middle)
			follow(middle, to)
		}
		// Several pieces from the start, because the middle of an S lies on its chord.
		pieces := float64(4 * (len(s.Points) - 2))
		for i := 0.0; i < pieces; i++ {
			follow(i/pieces, (i+1)/pieces)
		}
	}
	return points
}

// SignedArea returns the area inside a polygon, which is negative if it runs clockwise.
func SignedArea(polygon []mesh.Vec) (area float64) {
	for i, p := range polygon {
		area += p.Sub(polygon[0]).Cross(polygon[(i+1)%len(polygon)].Sub(polygon[0]))[2] / 2
	}
	return area
}

// Winding returns how often a polygon runs counter-clockwise round a point.
func Winding(polygon []mesh.Vec, p mesh.Vec) (turns int) {
	for i, from := range polygon {
		to := polygon[(i+1)%len(polygon)]
		switch side := to.Sub(from).Cross(p.Sub(from))[2]; {
		case from[1] <= p[1] && to[1] > p[1] && side > 0:
			turns++
		case from[1] > p[1] && to[1] <= p[1] && side < 0:
			turns--
		}
	}
	return turns
}
