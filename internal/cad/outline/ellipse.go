package outline

import (
	"math"

	"ksupervise/internal/cad/mesh"
)

// Oval returns a whole ellipse, counter-clockwise. The radius rx lies along X turned by degrees.
func Oval(center mesh.Vec, rx, ry, degrees float64) Outline {
	if math.Abs(rx-ry) <= Tolerance {
		return Round(center, rx)
	}
	major, minor := semiAxes(rx, ry, degrees)
	return Outline{EllipseArc(center.Add(major), center.Add(major), center, major, minor)}
}

// semiAxes returns the longer semi-axis, and the other a quarter turn counter-clockwise from it.
func semiAxes(rx, ry, degrees float64) (major, minor mesh.Vec) {
	if rx < ry {
		rx, ry, degrees = ry, rx, degrees+90
	}
	turn := mesh.Rotation(mesh.Vec{0, 0, 1}, degrees, mesh.Vec{})
	return turn.Column(0).Scale(rx), turn.Column(1).Scale(ry)
}

// EllipseArc returns the part of an ellipse between two of its points, or all of it if they are
// the same. It runs the way that leads from the major semi-axis to the minor one.
func EllipseArc(from, to, center, major, minor mesh.Vec) Segment {
	return Segment{Kind: Ellipse, Points: []mesh.Vec{from, center, center.Add(major), center.Add(minor), to}}
}

// EllipseBetween returns one of the four arcs with these radii that join two different points.
// It reports false if the radii are too small for that.
func EllipseBetween(from, to mesh.Vec, rx, ry, degrees float64, large, clockwise bool) (Segment, bool) {
	major, minor := semiAxes(rx, ry, degrees)
	if clockwise {
		minor = minor.Scale(-1)
	}
	// In this frame the ellipse is a circle of radius 1, and the arc runs counter-clockwise.
	frame := mesh.Frame(from.Add(to).Scale(0.5), major, minor, mesh.Vec{0, 0, 1})
	half := frame.Inverse().Point(to)
	if half.Len() > 1+1e-9 {
		return Segment{}, false
	}
	left, away := mesh.Vec{-half[1], half[0], 0}.Unit(), 0.0
	if half.Len() < 1-1e-12 { // the root would magnify the rounding of a half ellipse
		away = math.Sqrt(1 - half.Dot(half))
	}
	if large {
		away = -away
	}
	if math.Abs(rx-ry) <= Tolerance {
		return Segment{Kind: Arc, Points: []mesh.Vec{from, frame.Point(left.Scale(away - 1)), to}}, true
	}
	return EllipseArc(from, to, frame.Point(left.Scale(away)), major, minor), true
}

// Elliptic describes an Ellipse segment: its points are center + major·cos t + minor·sin t, for t from first to last.
func (s Segment) Elliptic() (center, major, minor mesh.Vec, first, last float64) {
	center = s.Points[1]
	major, minor = s.Points[2].Sub(center), s.Points[3].Sub(center)
	angle := func(p mesh.Vec) float64 {
		return math.Atan2(p.Sub(center).Dot(minor)/minor.Dot(minor), p.Sub(center).Dot(major)/major.Dot(major))
	}
	first, last = angle(s.Points[0]), angle(s.End())
	if s.End().Sub(s.Points[0]).Len() <= Tolerance {
		last = first
	}
	if last <= first {
		last += 2 * math.Pi
	}
	return center, major, minor, first, last
}
