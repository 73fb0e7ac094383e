package occt

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	"ksupervise/internal/cad/mesh"
)

// Volume returns the volume of the solids in s. On a shape that is not Valid it can take very long.
func (w *Work) Volume(s Shape) float64 {
	return remember(w, w.kernel.volumes, s, func() float64 { return w.numbers(1, "volume %v %v", s, s.precision())[0] })
}

// remember asks about a shape only once.
func remember[T any](w *Work, answers map[Shape]T, s Shape, ask func() T) T {
	answer, known := answers[s]
	if !known {
		if answer = ask(); w.err == nil && answers != nil {
			answers[s] = answer
		}
	}
	return answer
}

// Area returns the area of the faces in s.
func (w *Work) Area(s Shape) float64 { return w.numbers(1, "area %v %v", s, s.precision())[0] }

// Bounds returns the tight box round a shape that is not empty.
func (w *Work) Bounds(s Shape) mesh.Box {
	return remember(w, w.kernel.bounds, s, func() mesh.Box {
		n := w.numbers(6, "extent %v", s)
		return mesh.Box{Min: tidy(mesh.Vec(n)), Max: tidy(mesh.Vec(n[3:]))}
	})
}

// tidy rounds away the 1e-7 by which OpenCASCADE widens some boxes, and negative zeros.
func tidy(v mesh.Vec) mesh.Vec { return mesh.RoundVec(v, 6) }

// Measure returns the exact properties of a shape of solids.
func (w *Work) Measure(s Shape) Measures {
	return remember(w, w.kernel.measures, s, func() Measures {
		n := w.numbers(11, "concat [volume %[1]v %[2]v] [area %[1]v %[2]v] [countOf %[1]v SOLID] [countOf %[1]v FACE] [countOf %[1]v EDGE]", s, s.precision())
		return Measures{Volume: n[0], Centroid: tidy(mesh.Vec(n[1:])), Area: n[4], Solids: int(n[8]), Faces: int(n[9]), Edges: int(n[10]), Bounds: w.Bounds(s)}
	})
}

// Filled returns a flat face without its holes, and the centroid of that.
func (w *Work) Filled(face Shape) (filled Shape, centroid mesh.Vec) {
	largest := 0.0
	for _, wire := range w.explode(face, "w") {
		inside := w.Plane(wire)
		if n := w.numbers(4, "area %v 1e-9", inside); math.Abs(n[0]) > largest {
			filled, centroid, largest = inside, mesh.Vec(n[1:]), math.Abs(n[0])
		}
	}
	return filled, centroid
}

// Distance returns how far two shapes are apart.
func (w *Work) Distance(a, b Shape) float64 {
	return w.numbers(1, "dset gap_val 1e9; distmini gap %v %v; dval gap_val", a, b)[0]
}

// Topology lists a shape's faces and edges. It is shared: do not change it.
type Topology struct {
	Faces []Face
	Edges []Edge
}

var (
	surfaceNames = map[string]string{"Plane": "PLANE", "Cyl": "CYLINDER", "Con": "CONE", "Sph": "SPHERE", "Tor": "TORUS", "BSplineS": "BSPLINE", "BezierS": "BSPLINE"}
	curveNames   = map[string]string{"Line": "LINE", "Circle": "CIRCLE", "Ellipse": "ELLIPSE", "BSplineC": "BSPLINE", "BezierC": "BSPLINE"}
)

// Topology describes every face and edge of s.
func (w *Work) Topology(s Shape) *Topology {
	if known := w.kernel.topologies[s]; known != nil {
		return known
	}
	top := &Topology{}
	unpaired := map[[3]mesh.Vec]int{} // edges with one face so far, by their ends and middle
	for i, shape := range w.explode(s, "f") {
		t := tokens{words: strings.Fields(w.do("face %v", shape))}
		face, sense := t.face()
		face.Index, face.Shape = i, shape
		for len(t.words) > 0 && t.err == nil {
			edge := t.edge(shape, sense)
			place := [3]mesh.Vec{edge.Start, edge.End, edge.Middle}
			index, paired := unpaired[place]
			if paired {
				delete(unpaired, place)
				first := &top.Edges[index]
				first.Angle = first.normal.Angle(edge.normal)
				first.Convex = first.Angle > 1e-3 && first.normal.Cross(edge.normal).Dot(first.tangent) > 0
			} else {
				index = len(top.Edges)
				edge.Index, unpaired[place] = index, index
				top.Edges = append(top.Edges, edge)
			}
			top.Edges[index].Faces = append(top.Edges[index].Faces, i)
			face.Edges = append(face.Edges, index)
		}
		w.Fail(t.err)
		top.Faces = append(top.Faces, face)
	}
	if w.err != nil {
		return &Topology{}
	}
	w.kernel.topologies[s] = top
	return top
}

// orientation reads a flag that is 1 for a reversed face or edge, and returns -1 or 1.
func (t *tokens) orientation() float64 { return 1 - 2*t.number() }

// face reads the head of what driver.tcl's face prints, and returns the face and its orientation.
func (t *tokens) face() (Face, float64) {
	t.word()
	f := Face{Surface: cmp.Or(surfaceNames[t.word()], "OTHER")}
	sense := t.orientation()
	f.Area, f.Centroid = t.number(), tidy(t.vec())
	f.Bounds = mesh.Box{Min: tidy(t.vec()), Max: tidy(t.vec())}
	f.origin, f.axis = t.vec(), t.vec()
	if radius := t.number(); f.Surface == "CYLINDER" || f.Surface == "SPHERE" {
		f.Radius = radius
	}
	f.turn = t.number()
	f.Point = t.vec()
	f.Normal = t.vec().Cross(t.vec()).Unit().Scale(sense).Add(mesh.Vec{})
	f.concave = f.Surface == "CYLINDER" && f.Normal.Dot(f.Point.Sub(f.origin)) < 0
	return f, sense
}

// edge reads one of the edges that follow.
func (t *tokens) edge(face Shape, faceSense float64) Edge {
	t.word()
	e := Edge{Curve: cmp.Or(curveNames[t.word()], "OTHER")}
	sense := t.orientation()
	e.Shape, e.Length = Shape{name: fmt.Sprintf("%s_%d", face.name, t.integer())}, t.number()
	e.normal = t.vec().Cross(t.vec()).Unit().Scale(faceSense)
	e.Start, e.End, e.Middle = tidy(t.vec()), tidy(t.vec()), tidy(t.vec())
	e.tangent = t.vec().Scale(sense)
	return e
}
