package occt

import (
	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/outline"
)

// Wrapped rolls a profile round the Z axis, and thickens it to reach from the radius inner to outer.
// The profile's x is measured along the circle of the given radius, from +X; its y becomes z.
func (w *Work) Wrapped(p outline.Profile, radius, inner, outer float64) Shape {
	// On a cylinder of radius 1, a length and an angle are the same number. Edges and faces must share this one object.
	w.do("cylinder surface 0 0 0 0 0 1 1 0 0 1")
	wire := func(o outline.Outline) Shape {
		var edges []Shape
		for _, s := range o {
			edges = append(edges, w.make("mkcurve curve %v; bounds curve first last; to2d trace curve; mkedge @ trace surface first last", w.Edge(s)))
		}
		return w.make("wire @ %v; mkedgecurve @ 1e-8", edges)
	}
	var solids []Shape
	for _, r := range p.Transformed(mesh.Scaling(mesh.Vec{1 / radius, 1 / radius, 1})) {
		var wires []Shape
		for _, o := range r.Outlines() {
			wires = append(wires, wire(o))
		}
		face := w.Transform(w.bounded(wires[0], wires[1:]), mesh.Scaling(mesh.Vec{radius, radius, radius}))
		if inner != radius {
			face = w.make("offsetshapesimple @ %v %v", face, inner-radius)
		}
		solids = append(solids, w.make("thickshell @ %v %v i", face, outer-inner))
	}
	return w.Compound(solids...)
}
