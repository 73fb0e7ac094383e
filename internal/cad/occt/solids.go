package occt

import (
	"math"
	"strings"

	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/outline"
)

// Box has one corner at the origin.
func (w *Work) Box(size mesh.Vec) Shape { return w.make("box @ %v", size).from() }

// Cylinder stands on the origin.
func (w *Work) Cylinder(radius, height float64) Shape {
	return w.make("pcylinder @ %v %v", radius, height)
}

// Sphere is centred on the origin.
func (w *Work) Sphere(radius float64) Shape { return w.make("psphere @ %v", radius) }

// Torus lies round the Z axis.
func (w *Work) Torus(major, minor float64) Shape { return w.make("ptorus @ %v %v", major, minor) }

// Vertex makes a point.
func (w *Work) Vertex(p mesh.Vec) Shape { return w.make("vertex @ %v", p) }

// Edge makes one segment. A line or a spline may leave the XY plane.
func (w *Work) Edge(s outline.Segment) Shape {
	switch s.Kind {
	case outline.Line:
		return w.make("vertex v1 %v; vertex v2 %v; edge @ v1 v2", s.Points[0], s.Points[1])
	case outline.Ellipse:
		return w.ellipse(s)
	case outline.Bezier:
		return w.make("beziercurve curve %v %v; mkedge @ curve", len(s.Points), s.Points)
	case outline.Spline:
		poles, knots := outline.Interpolate(s.Points)
		var list []tcl
		for i, knot := range knots {
			multiplicity := 1
			if i == 0 || i == len(knots)-1 {
				multiplicity = 4
			}
			list = append(list, w.format("%v %v", knot, multiplicity))
		}
		for _, pole := range poles {
			list = append(list, w.format("%v 1", pole))
		}
		return w.make("bsplinecurve curve 3 %v %v; mkedge @ curve", len(knots), list)
	}
	center, axis, angle := s.Circular()
	radius := s.Points[0].Sub(center)
	return w.make("circle curve %v %v %v %v; mkedge @ curve 0 %v", center, axis, radius.Unit(), radius.Len(), angle)
}

// Wire chains segments.
func (w *Work) Wire(segments []outline.Segment) Shape {
	edges := make([]Shape, len(segments))
	for i, s := range segments {
		edges[i] = w.Edge(s)
	}
	return w.make(`wire @ %v; if {[countOf @ EDGE] != %v} {error "the segments do not join"}`, edges, len(edges))
}

// Plane fills a flat, closed wire.
func (w *Work) Plane(wire Shape) Shape { return w.make("mkplane @ %v 1", wire) }

// Prism moves a face or an edge along a vector.
func (w *Work) Prism(s Shape, along mesh.Vec) Shape { return w.make("prism @ %v %v", s, along) }

// Revolve turns a face or an edge about the axis through a point.
func (w *Work) Revolve(s Shape, through, axis mesh.Vec, degrees float64) Shape {
	return w.make("revol @ %v %v %v %v", s, through, axis, degrees)
}

// Loft makes a solid through closed wires. If paired, their segments are joined
// in order; otherwise OpenCASCADE pairs them so that they twist least.
func (w *Work) Loft(wires []Shape, ruled, paired bool) Shape {
	return w.make("thrusections %v @ 1 %v %v", choose(paired, "-N", ""), choose(ruled, "1", "0"), wires)
}

// Sweep moves a closed wire along a rail. Corners are mitred, or else rounded.
func (w *Work) Sweep(wire, rail Shape, frenet, round bool) Shape {
	return w.make("mksweep %v; setsweep %v; addsweep %v; buildsweep @ %v -S", rail, choose(frenet, "-FR", "-CF"), wire, choose(round, "-R", "-C"))
}

func choose(condition bool, yes, no tcl) tcl {
	if condition {
		return yes
	}
	return no
}

// Transform applies a rigid map, a reflection, or a scaling along the axes about the origin.
func (w *Work) Transform(s Shape, t mesh.Transform) Shape {
	flipped := mesh.Scaling(mesh.Vec{-1, 1, 1}).Then(t)
	switch k := (mesh.Vec{t[0][0], t[1][1], t[2][2]}); {
	case t == mesh.Identity():
		return s
	case t.Rigid():
		axis, degrees := t.AxisAngle()
		return w.make("copy %v @; trotate @ 0 0 0 %v %v; ttranslate @ %v", s, axis, degrees, t.Column(3)).from(s)
	case flipped.Rigid():
		return w.Transform(w.make("copy %v @; tmirror @ 0 0 0 1 0 0 -copy", s).from(s), flipped)
	case k[0] == k[1] && k[1] == k[2]:
		return w.make("copy %v @; tscale @ 0 0 0 %v -copy", s, k[0]).from(s)
	default:
		return w.make("deform @ %v %v", s, k)
	}
}

// Compound groups shapes without joining them.
func (w *Work) Compound(shapes ...Shape) Shape {
	return w.make("compound %v @", shapes).from(shapes...)
}

// An Operation is a Boolean operation.
type Operation int

// The operations, as bapibop numbers them.
const (
	Common Operation = iota
	Fuse
	Cut
)

// Boolean combines a shape with tools. The result may be empty, and is not checked.
func (w *Work) Boolean(op Operation, s Shape, tools ...Shape) Shape {
	all, slack := append([]Shape{s}, tools...), 0.0
	if (Shape{}).from(all...).approximate {
		slack = 1e-5 // without it, a thread does not join a core on which its root lies
	}
	return w.make("bclearobjects; bcleartools; baddobjects %v; baddtools %v; bfuzzyvalue %v; try {bapibop @ %v} finally {bfuzzyvalue 0}", s, tools, slack, int(op)).from(all...)
}

// Split cuts the faces of each shape along the lines where those of the others meet
// them. What lies no further apart than slack, beyond the usual 2e-7 mm, becomes one.
func (w *Work) Split(slack float64, shapes ...Shape) Shape {
	return w.make("bclearobjects; bcleartools; baddobjects %v; bfuzzyvalue %v; try {bapibuild @} finally {bfuzzyvalue 0}", shapes, slack).from(shapes...)
}

// Imprint splits the faces of s along the borders of other faces that lie on them.
func (w *Work) Imprint(s Shape, faces ...Shape) Shape {
	return w.make("bclearobjects; bcleartools; baddobjects %v; baddtools %v; bapisplit @", s, faces).from(append([]Shape{s}, faces...)...)
}

// Simplified merges faces and edges that continue one another. It returns s
// itself where merging would damage it, and reports whether the result is valid.
func (w *Work) Simplified(s Shape) (Shape, bool) {
	var merged Shape
	sound := false
	w.Try(func() {
		// On a copy: a merge that fails can spoil its input.
		merged = w.make("tcopy %v spare; unifysamedom @ spare", s).from(s)
		sound = w.Valid(merged) && math.Abs(w.Volume(merged)-w.Volume(s)) <= 1e-6*w.Volume(s)
	})
	if sound {
		return merged, true
	}
	return s, w.Valid(s)
}

// A Blend rounds or bevels one edge.
type Blend struct {
	Edge Shape
	Size float64
	// An uneven chamfer has Size on Face, and either Size2 on the other face or an Angle in degrees.
	Face         Shape
	Size2, Angle float64
}

// Fillet rounds edges.
func (w *Work) Fillet(s Shape, blends []Blend) Shape {
	var list []tcl
	for _, b := range blends {
		list = append(list, w.format("%v %v", b.Size, b.Edge))
	}
	return w.make("blend @ %v %v", s, list)
}

// Chamfer bevels edges.
func (w *Work) Chamfer(s Shape, blends []Blend) Shape {
	var list []tcl
	for _, b := range blends {
		switch {
		case b.Size2 > 0:
			list = append(list, w.format("%v %v %v %v", b.Edge, b.Face, b.Size, b.Size2))
		case b.Angle > 0:
			list = append(list, w.format("%v %v A %v %v", b.Edge, b.Face, b.Size, b.Angle))
		default:
			list = append(list, w.format("%v %v", b.Edge, b.Size))
		}
	}
	return w.make("chamf @ %v %v", s, list)
}

// Shell hollows a solid to a wall of that thickness, open at the faces. The
// wall is rounded behind concave edges, unless sharp is set.
func (w *Work) Shell(solid Shape, thickness float64, open []Shape, sharp bool) Shape {
	return w.make("offsetparameter 1e-7 %v; offsetload %v %v %v; offsetperform @", choose(sharp, "c i", "p a"), solid, -thickness, open)
}

// OffsetFaces moves faces of a solid outward, or by a negative distance inward. The result is not checked.
func (w *Work) OffsetFaces(solid Shape, faces []Shape, distance float64) Shape {
	w.do("offsetparameter 1e-7 p i; offsetload %v 0", solid)
	for _, face := range faces {
		w.do("offsetonface %v %v", face, distance)
	}
	return w.make("offsetperform @")
}

// Valid reports whether OpenCASCADE's check finds nothing wrong.
func (w *Work) Valid(s Shape) bool {
	return remember(w, w.kernel.valid, s, func() bool { return strings.Contains(w.do("checkshape %v", s), "seems to be valid") })
}

// CrossesItself reports whether faces pass through one another, which Valid does not notice.
func (w *Work) CrossesItself(s Shape) bool {
	report := w.do("tcopy %v spare; bopcheck spare", s)
	return strings.Contains(report, "F/F") || strings.Contains(report, "E/F")
}

// explode returns the distinct sub-shapes of a kind.
func (w *Work) explode(s Shape, kind tcl) []Shape {
	var shapes []Shape
	for name := range strings.FieldsSeq(w.do("explode %v %v", w.Compound(s), kind)) {
		shapes = append(shapes, Shape{name: name}.from(s))
	}
	return shapes
}

// Solids returns the solids of a shape.
func (w *Work) Solids(s Shape) []Shape { return w.explode(s, "so") }

// Shells returns the closed surfaces of a shape: one for each solid, and one for each cavity.
func (w *Work) Shells(s Shape) []Shape { return w.explode(s, "sh") }

// Edges returns the edges of a shape.
func (w *Work) Edges(s Shape) []Shape { return w.explode(s, "e") }
