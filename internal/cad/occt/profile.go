package occt

import (
	"cmp"
	_ "embed"
	"math"
	"slices"
	"strings"

	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/outline"
)

//go:embed profile.tcl
var profileDriver string

func (w *Work) ellipse(s outline.Segment) Shape {
	center, major, minor, first, last := s.Elliptic()
	return w.make("ellipse curve %v %v %v %v %v; mkedge @ curve %v %v", center, major.Cross(minor).Unit(), major.Unit(), major.Len(), minor.Len(), first, last)
}

// Pierced returns a face in the XY plane that is bounded by a wire, and has the others as holes.
// Whichever way the wires run, the face looks along +Z.
func (w *Work) Pierced(outer Shape, holes []Shape) Shape {
	w.do("plane surface 0 0 0 0 0 1 1 0 0")
	return w.bounded(outer, holes)
}

// bounded makes a face with holes, on what the Tcl variable surface holds.
func (w *Work) bounded(outer Shape, holes []Shape) Shape {
	face := w.make("mkface @ surface %v", outer)
	for _, hole := range holes {
		// mkface turns the wire so that it encloses an area; a hole runs the other way.
		w.do("mkface spare surface %v; explode spare w; treverse spare_1; add spare_1 %v", hole, face)
	}
	return face
}

// Faces returns the faces of a shape.
func (w *Work) Faces(s Shape) []Shape { return w.explode(s, "f") }

// Merged joins the faces that lie side by side in one surface.
func (w *Work) Merged(s Shape) Shape { return w.make("tcopy %v spare; unifysamedom @ spare", s) }

// Divided cuts a shape into pieces along tools.
func (w *Work) Divided(s Shape, tools ...Shape) Shape {
	return w.make("bclearobjects; bcleartools; baddobjects %v; baddtools %v; bapisplit @", s, tools)
}

// Profile returns the outlines of faces that are parallel to the XY plane, dropped onto it.
func (w *Work) Profile(s Shape) (p outline.Profile) {
	for _, face := range w.Faces(s) {
		var outlines []outline.Outline
		for _, wire := range w.explode(face, "w") {
			t := tokens{words: strings.Fields(w.do("contour %v %v", wire, face))}
			outlines = append(outlines, t.outline())
			w.Fail(t.err)
		}
		if w.err != nil || len(outlines) == 0 {
			return nil
		}
		tolerance := w.Bounds(face).Size().Len() / 1e5
		area := func(o outline.Outline) float64 { return math.Abs(outline.SignedArea(o.Corners(tolerance))) }
		slices.SortStableFunc(outlines, func(a, b outline.Outline) int { return cmp.Compare(area(b), area(a)) })
		p = append(p, outline.Region{Outer: outlines[0], Holes: outlines[1:]})
	}
	return p
}

// outline reads what contour in profile.tcl prints.
func (t *tokens) outline() (o outline.Outline) {
	for len(t.words) > 0 && t.err == nil {
		kind, sense := t.word(), t.orientation()
		if kind == "other" {
			o = append(o, t.beziers(sense)...)
		} else {
			o = append(o, t.conic(kind, sense))
		}
	}
	o = o.Transformed(mesh.Scaling(mesh.Vec{1, 1, 0}))
	for i, s := range o { // neighbours meet only to within OpenCASCADE's tolerance
		s.Points[len(s.Points)-1] = o[(i+1)%len(o)].Points[0]
	}
	return o
}

// beziers reads a count of curves, each a count of poles and the poles.
func (t *tokens) beziers(sense float64) (pieces []outline.Segment) {
	for range t.integer() {
		s := outline.Segment{Kind: outline.Bezier}
		for range t.integer() {
			s.Points = append(s.Points, t.vec())
		}
		if sense < 0 {
			slices.Reverse(s.Points)
		}
		pieces = append(pieces, s)
	}
	if sense < 0 {
		slices.Reverse(pieces)
	}
	return pieces
}

// conic reads the start, middle and end of a line, a circle or an ellipse, and then its point and two derivatives at the parameter 0.
func (t *tokens) conic(kind string, sense float64) outline.Segment {
	start, middle, end := t.vec(), t.vec(), t.vec()
	vertex, minor, major := t.vec(), t.vec().Scale(sense), t.vec().Scale(-1)
	if sense < 0 {
		start, end = end, start
	}
	switch {
	case kind == "Line":
		return outline.Segment{Kind: outline.Line, Points: []mesh.Vec{start, end}}
	case kind == "Ellipse":
		return outline.EllipseArc(start, end, vertex.Sub(major), major, minor)
	case start.Sub(end).Len() <= outline.Tolerance:
		return outline.Round(vertex.Sub(major), major.Len())[0]
	}
	return outline.Segment{Kind: outline.Arc, Points: []mesh.Vec{start, middle, end}}
}

// Nearest returns the point of a face that is nearest to p, and the outward normal there.
// The normal is zero at the tip of a cone.
func (w *Work) Nearest(f Face, p mesh.Vec) (point, normal mesh.Vec) {
	n := w.numbers(10, "nearest %v %v", f.Shape, w.Vertex(p))
	point, normal = mesh.Vec(n), mesh.Vec(n[4:]).Cross(mesh.Vec(n[7:])).Scale(1-2*n[3])
	switch {
	case normal.Len() > 1e-9:
		return point, normal.Unit()
	case f.Surface == "SPHERE": // at a pole. The line between two points of a sphere makes the same angle with both normals.
		chord := point.Sub(f.Point).Unit()
		return point, f.Normal.Sub(chord.Scale(2 * f.Normal.Dot(chord)))
	}
	return point, mesh.Vec{}
}

// A Cylinder is the surface of a cylindrical face.
type Cylinder struct {
	Origin, Axis mesh.Vec
	Turn         float64 // how far the face reaches round the axis, in radians
	Concave      bool    // the material is outside
}

// Cylinder describes a face of the type CYLINDER.
func (f Face) Cylinder() Cylinder { return Cylinder{f.origin, f.axis, f.turn, f.concave} }
