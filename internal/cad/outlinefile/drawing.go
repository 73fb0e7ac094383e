// Package outlinefile reads the closed outlines of DXF and SVG files.
package outlinefile

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/outline"
)

const (
	maxCurves     = 250_000
	maxCoordinate = 1e10 // mm
	maxWarnings   = 10
)

// Options say how to read a drawing. Lengths are in mm.
type Options struct {
	Unit           string  // one of Units, or empty for the file's own
	Tolerance      float64 // within which ends are joined
	CurveTolerance float64 `json:",omitzero"` // within which chords follow the curves of an SVG file
}

// A Drawing is what a file holds.
type Drawing struct {
	// Profiles are in mm, the largest first. Only that of a hatch has holes or several regions.
	Profiles []outline.Profile
	Warnings []string     // sentences without a subject or a full stop, like the errors
	Assumed  *AssumedUnit // nil if the file or the options give the unit
}

// A reader holds what the reading of any file needs.
type reader struct {
	Options
	ctx      context.Context
	curves   int // placed so far
	warnings []string
	assumed  *AssumedUnit
}

func (r *reader) warn(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); len(r.warnings) < maxWarnings && !slices.Contains(r.warnings, text) {
		r.warnings = append(r.warnings, text)
	}
}

var errTooMany = fmt.Errorf("it has more than %d curves", maxCurves)

// count adds to the number of curves, and says whether reading must stop.
func (r *reader) count(curves int) error {
	if r.curves += curves; r.curves > maxCurves {
		return errTooMany
	}
	return r.ctx.Err()
}

// A curve is a segment in the XY plane, and the heights between which it was drawn.
type curve struct {
	outline.Segment
	low, high float64
}

// drawing sorts the profiles.
func (r *reader) drawing(profiles []outline.Profile) *Drawing {
	areas := map[*outline.Region]float64{}
	for _, p := range profiles {
		for _, region := range p {
			areas[&p[0]] += region.Outer.Area()
			for _, hole := range region.Holes {
				areas[&p[0]] -= hole.Area()
			}
		}
	}
	slices.SortStableFunc(profiles, func(a, b outline.Profile) int { return cmp.Compare(areas[&b[0]], areas[&a[0]]) })
	return &Drawing{profiles, r.warnings, r.assumed}
}

func filled(outlines []outline.Outline) (profiles []outline.Profile) {
	for _, o := range outlines {
		profiles = append(profiles, outline.Filled(o))
	}
	return profiles
}

// place maps segments by any affine map, and drops them onto the XY plane. Arcs and circles must
// lie in the XY plane beforehand; they become ellipses where the map stretches them.
func (r *reader) place(segments []outline.Segment, t mesh.Transform) (curves []curve, err error) {
	if err := r.count(len(segments)); err != nil {
		return nil, err
	}
	for _, s := range segments {
		c := curve{outline.Outline{s}.Transformed(t)[0], math.Inf(1), math.Inf(-1)}
		extremes := c.Points
		if s.Kind == outline.Circle {
			extremes = []mesh.Vec{c.Points[0], c.Points[1], t.Point(s.At(0.25))}
		}
		for _, p := range extremes {
			if !(p.Len() < maxCoordinate) {
				return nil, fmt.Errorf("it has a coordinate beyond %g mm, or one that is not a number", maxCoordinate)
			}
			c.low, c.high = min(c.low, p[2]), max(c.high, p[2])
		}
		for i := range c.Points {
			c.Points[i][2] = 0
		}
		if s.Kind == outline.Arc || s.Kind == outline.Circle || s.Kind == outline.Ellipse {
			c.Segment = stretched(s, c.Segment, t)
		}
		if c.Kind == outline.Bezier && straight(c.Points) {
			c.Segment = line(c.Points[0], c.End())
		}
		curves = append(curves, c)
	}
	return curves, nil
}

func line(from, to mesh.Vec) outline.Segment {
	return outline.Segment{Kind: outline.Line, Points: []mesh.Vec{from, to}}
}

// straight reports whether all points lie between the first and the last.
func straight(points []mesh.Vec) bool {
	first, last := points[0], points[len(points)-1]
	along := last.Sub(first).Unit()
	return !slices.ContainsFunc(points, func(p mesh.Vec) bool {
		at := min(max(p.Sub(first).Dot(along), 0), last.Sub(first).Len())
		return first.Add(along.Scale(at)).Sub(p).Len() > outline.Tolerance
	})
}

// stretched returns the true image under t of an arc, a circle or an ellipse. moved has the images of its points.
func stretched(s, moved outline.Segment, t mesh.Transform) outline.Segment {
	var center, u, v mesh.Vec
	if s.Kind == outline.Ellipse {
		center, u, v, _, _ = s.Elliptic()
	} else {
		var axis mesh.Vec
		center, axis, _ = s.Circular()
		u = s.Points[0].Sub(center)
		v = axis.Cross(u)
	}
	t = t.Then(mesh.Scaling(mesh.Vec{1, 1, 0}))
	center, u, v = t.Point(center), t.Direction(u), t.Direction(v)
	sin, cos := math.Sincos(math.Atan2(2*u.Dot(v), u.Dot(u)-v.Dot(v)) / 2)
	major, minor := u.Scale(cos).Add(v.Scale(sin)), v.Scale(cos).Sub(u.Scale(sin))
	from, to := moved.Points[0], moved.End()
	middle := t.Point(s.At(0.5))
	switch {
	case !(minor.Len() > outline.Tolerance && major.Len() < 1e3*maxCoordinate) || from != to && straight([]mesh.Vec{from, middle, to}):
		return line(from, to)
	case major.Len()-minor.Len() > 1e-9*major.Len():
		return outline.EllipseArc(from, to, center, major, minor)
	case s.Kind != outline.Ellipse:
		return moved
	case from == to:
		return outline.Round(center, major.Len())[0]
	}
	return outline.Segment{Kind: outline.Arc, Points: []mesh.Vec{from, middle, to}}
}

// circleArc returns the arc round the origin that runs counter-clockwise between two angles, in degrees.
// If they point the same way, it is the whole circle.
func circleArc(radius, first, last float64) outline.Outline {
	sweep := math.Mod(math.Mod(last-first, 360)+360, 360)
	if min(sweep, 360-sweep) < 1e-9 {
		return outline.Round(mesh.Vec{}, radius)
	}
	at := func(share float64) mesh.Vec {
		sin, cos := math.Sincos((first + share*sweep) * math.Pi / 180)
		return mesh.Vec{radius * cos, radius * sin, 0}
	}
	return outline.Outline{{Kind: outline.Arc, Points: []mesh.Vec{at(0), at(0.5), at(1)}}}
}

// polyline joins points by lines, or by arcs where a point has a bulge.
func polyline(points []mesh.Vec, bulges []float64) (o outline.Outline) {
	for i := 1; i < len(points); i++ {
		if points[i] != points[i-1] {
			o = append(o, outline.Bulged(points[i-1], points[i], bulges[i-1]))
		}
	}
	return o
}
