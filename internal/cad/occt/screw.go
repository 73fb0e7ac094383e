package occt

import "math"

// Screw makes the solid that a closed wire sweeps out as it turns about the Z axis and rises along
// it. radius, which is near the wire's own, is that of the guiding helix. Negative turns are clockwise.
func (w *Work) Screw(wire Shape, radius, turns, height float64) Shape {
	// Each edge makes its own faces, and Boolean operations go wrong on a face of more than a turn.
	edges := make([]Shape, int(math.Ceil(math.Abs(turns)*2-1e-6)))
	angle := 2 * math.Pi * turns
	span := math.Hypot(angle, height) / float64(len(edges))
	for i := range edges {
		edges[i] = w.make("cylinder surface %v; line trace 0 0 %v %v; mkedge @ trace surface %v %v; mkedgecurve @ 1e-7",
			radius, angle, height, span*float64(i), span*float64(i+1))
	}
	rail := w.make("wire @ %v", edges)
	solid := w.make("mksweep %[1]v; setsweep -CN 0 0 1; addsweep %[2]v [lindex [explode %[1]v v] 0]; buildsweep @ -C -S", rail, wire)
	solid.approximate = true
	return solid
}
