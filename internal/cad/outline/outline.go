// Package outline holds closed curves in the XY plane.
package outline

import (
	"math"
	"slices"

	"ksupervise/internal/cad/mesh"
)

// Kind says how a segment's points are read.
type Kind int

// The kinds of segment.
const (
	Line    Kind = iota // start, end
	Arc                 // start, a point between, end
	Circle              // a point on it, the centre, the first point again
	Bezier              // start, control points, end
	Spline              // the points that it passes through
	Ellipse             // start, centre, the ends of the major and the minor semi-axis, end
)

// A Segment is one piece of an outline.
type Segment struct {
	Kind   Kind
	Points []mesh.Vec
	Label  string `json:",omitempty"` // names the face that it sweeps out
}

// An Outline is a closed chain of segments.
type Outline []Segment

// Polygon joins the points by lines, and the last to the first. Repeated points are left out.
func Polygon(points ...mesh.Vec) Outline {
	var o Outline
	for i, p := range points {
		if next := points[(i+1)%len(points)]; next.Sub(p).Len() > Tolerance {
			o = append(o, Segment{Kind: Line, Points: []mesh.Vec{p, next}})
		}
	}
	return o
}

// Tolerance is the distance below which two points are the same, in mm.
const Tolerance = 1e-7

// Round returns a circle.
func Round(center mesh.Vec, radius float64) Outline {
	start := center.Add(mesh.Vec{radius, 0, 0})
	return Outline{{Kind: Circle, Points: []mesh.Vec{start, center, start}}}
}

// Bulged returns the arc with a DXF bulge: the tangent of a quarter of its
// angle, positive if it runs counter-clockwise. Without a bulge it is a line.
func Bulged(from, to mesh.Vec, bulge float64) Segment {
	if math.Abs(bulge) < 1e-9 {
		return Segment{Kind: Line, Points: []mesh.Vec{from, to}}
	}
	right := to.Sub(from).Cross(mesh.Vec{0, 0, 1})
	return Segment{Kind: Arc, Points: []mesh.Vec{from, from.Add(to).Add(right.Scale(bulge)).Scale(0.5), to}}
}

// End returns the last point.
func (s Segment) End() mesh.Vec { return s.Points[len(s.Points)-1] }

// Circular returns the centre of an arc or a circle, the axis round which it
// runs counter-clockwise, and its angle in radians.
func (s Segment) Circular() (center, axis mesh.Vec, angle float64) {
	if s.Kind == Circle {
		return s.Points[1], mesh.Vec{0, 0, 1}, 2 * math.Pi
	}
	start := s.Points[0]
	a, b := s.Points[1].Sub(start), s.Points[2].Sub(start)
	n := a.Cross(b)
	center = start.Add(b.Cross(n).Scale(a.Dot(a)).Add(n.Cross(a).Scale(b.Dot(b))).Scale(0.5 / n.Dot(n)))
	axis = n.Unit()
	from, to := start.Sub(center), s.End().Sub(center)
	return center, axis, math.Mod(math.Atan2(from.Cross(to).Dot(axis), from.Dot(to))+2*math.Pi, 2*math.Pi)
}

// Heading returns the unit tangent at the end.
func (s Segment) Heading() mesh.Vec {
	points := s.Points
	switch s.Kind {
	case Arc, Circle:
		center, axis, _ := s.Circular()
		return axis.Cross(s.End().Sub(center)).Unit()
	case Ellipse:
		_, major, minor, _, last := s.Elliptic()
		return minor.Scale(math.Cos(last)).Sub(major.Scale(math.Sin(last))).Unit()
	case Spline:
		points, _ = Interpolate(points)
	}
	for _, p := range slices.Backward(points) {
		if d := s.End().Sub(p); d.Len() > Tolerance {
			return d.Unit()
		}
	}
	return mesh.Vec{}
}

// Transformed returns a copy that is moved, reflected or evenly scaled within the plane.
func (o Outline) Transformed(t mesh.Transform) Outline {
	o = slices.Clone(o)
	for i := range o {
		o[i].Points = slices.Clone(o[i].Points)
		for j, p := range o[i].Points {
			o[i].Points[j] = t.Point(p)
		}
	}
	return o
}

// Area returns the area inside an outline. It is exact but for curves of a degree above 3, and splines.
func (o Outline) Area() float64 {
	twice := 0.0
	for _, s := range o {
		twice += s.Points[0].Sub(o[0].Points[0]).Cross(s.End().Sub(o[0].Points[0]))[2] + 2*s.bulgeArea()
	}
	return math.Abs(twice) / 2
}

// bulgeArea returns the area between a segment and its chord, which is positive if the segment turns left.
func (s Segment) bulgeArea() float64 {
	switch s.Kind {
	case Line:
		return 0
	case Arc, Circle:
		center, axis, angle := s.Circular()
		radius := s.End().Sub(center)
		return axis[2] * radius.Dot(radius) * (angle - math.Sin(angle)) / 2
	case Ellipse:
		_, major, minor, first, last := s.Elliptic()
		return major.Cross(minor)[2] * (last - first - math.Sin(last-first)) / 2
	}
	// Romberg's rule on three polygons.
	curve, chords := s.curve(), 4*len(s.Points)
	var polygons [3][]mesh.Vec
	for i := range chords + 1 {
		p := curve(float64(i) / float64(chords))
		for level := 0; level < len(polygons) && i%(1<<level) == 0; level++ {
			polygons[level] = append(polygons[level], p)
		}
	}
	return (64*SignedArea(polygons[0]) - 20*SignedArea(polygons[1]) + SignedArea(polygons[2])) / 45
}

// Interpolate returns the poles and the distinct knots of the clamped cubic
// B-spline through two or more points in space, no two neighbours the same.
// Its parameter is the length of the chords, and its end spans are parabolas.
func Interpolate(points []mesh.Vec) (poles []mesh.Vec, knots []float64) {
	n := len(points) - 1
	span, slope := make([]float64, n+2), make([]mesh.Vec, n+1) // span[i] and slope[i] lead to point i
	knots = make([]float64, n+1)
	for i := 1; i <= n; i++ {
		chord := points[i].Sub(points[i-1])
		span[i], slope[i], knots[i] = chord.Len(), chord.Unit(), knots[i-1]+chord.Len()
	}
	// Solve the tridiagonal system for the second derivatives: bend[i] + upper[i]*bend[i+1] = rest.
	upper, bend := make([]float64, n+1), make([]mesh.Vec, n+1)
	upper[0] = -1
	for i := 1; i < n; i++ {
		pivot := 2*(span[i]+span[i+1]) - span[i]*upper[i-1]
		upper[i] = span[i+1] / pivot
		bend[i] = slope[i+1].Sub(slope[i]).Scale(6).Sub(bend[i-1].Scale(span[i])).Scale(1 / pivot)
	}
	if n > 1 {
		bend[n] = bend[n-1].Scale(1 / (1 + upper[n-1]))
	}
	for i := n - 1; i >= 0; i-- {
		bend[i] = bend[i].Sub(bend[i+1].Scale(upper[i]))
	}
	poles = append(poles, points[0])
	for i, p := range points {
		var tangent mesh.Vec
		if i < n {
			tangent = slope[i+1].Sub(bend[i].Scale(2).Add(bend[i+1]).Scale(span[i+1] / 6))
		} else {
			tangent = slope[n].Add(bend[n].Scale(2).Add(bend[n-1]).Scale(span[n] / 6))
		}
		poles = append(poles, p.Add(tangent.Scale((span[i+1]-span[i])/3)).Sub(bend[i].Scale(span[i]*span[i+1]/6)))
	}
	return append(poles, points[n]), knots
}
