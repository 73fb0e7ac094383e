package occt

import (
	"bytes"
	"fmt"
	"math"

	"ksupervise/diag"
	"ksupervise/internal/cad/mesh"
)

// Faceted makes a solid with a flat face for each triangle of a closed, connected surface.
func (w *Work) Faceted(m *mesh.Mesh) Shape { return w.faceted(m, true) }

// Facets makes a flat face of each triangle. They need not be closed or connected.
func (w *Work) Facets(m *mesh.Mesh) Shape { return w.faceted(m, false) }

// faceted writes the shape in OpenCASCADE's text format, whose records are numbered backwards.
func (w *Work) faceted(m *mesh.Mesh, solid bool) Shape {
	if w.Err() != nil {
		return Shape{}
	}
	var curves, surfaces, shapes bytes.Buffer
	vertices, edges := map[int]int{}, map[[2]int]int{}
	for _, t := range m.Triangles {
		for i, v := range t {
			vertices[v], edges[[2]int{min(v, t[(i+1)%3]), max(v, t[(i+1)%3])}] = 0, 0
		}
	}
	total := len(vertices) + len(edges) + 2*len(m.Triangles) + 2
	next, lines := total+1, 0
	record := func(format string, args ...any) int {
		fmt.Fprintf(&shapes, format+" *\n", args...)
		next--
		return next
	}
	vertex := func(v int) int {
		if vertices[v] == 0 {
			vertices[v] = record("Ve\n1e-07\n%s\n0 0\n\n0101101\n", w.word(m.Vertices[v]))
		}
		return vertices[v]
	}
	edge := func(from, to int) int {
		key := [2]int{min(from, to), max(from, to)}
		if edges[key] == 0 {
			d := m.Vertices[key[1]].Sub(m.Vertices[key[0]])
			fmt.Fprintln(&curves, 1, w.word([]mesh.Vec{m.Vertices[key[0]], d.Unit()}))
			lines++
			edges[key] = record("Ed\n 1e-07 1 1 0\n1 %d 0 0 %v\n0\n\n0101000\n+%d 0 -%d 0", lines, d.Len(), vertex(key[0]), vertex(key[1]))
		}
		return int(math.Copysign(float64(edges[key]), float64(to-from)))
	}
	var faces []byte
	for i, t := range m.Triangles {
		if w.Err() != nil { // a large mesh takes seconds to write
			return Shape{}
		}
		normal := m.Normal(i)
		if normal.Len() == 0 {
			w.Fail(diag.New(Failed, "The mesh has a triangle without area.", ""))
		}
		fmt.Fprintln(&surfaces, 1, w.word([]mesh.Vec{m.Vertices[t[0]], normal, normal.Across(), normal.Cross(normal.Across())}))
		wire := record("Wi\n\n0101100\n%+d 0 %+d 0 %+d 0", edge(t[0], t[1]), edge(t[1], t[2]), edge(t[2], t[0]))
		faces = fmt.Appendf(faces, "+%d 0 ", record("Fa\n0 1e-07 %d 0\n\n0101000\n+%d 0", i+1, wire))
	}
	if solid {
		record("So\n\n1100000\n+%d 0", record("Sh\n\n0101100\n%s", faces))
	} else {
		record("Co\n\n1100000\n+%d 0", record("Co\n\n0100000\n%s", faces))
	}
	return w.ReadBREP(fmt.Appendf(nil, "DBRep_DrawableShape\n\nCASCADE Topology V1, (c) Matra-Datavision\nLocations 0\nCurve2ds 0\nCurves %d\n%s"+
		"Polygon3D 0\nPolygonOnTriangulations 0\nSurfaces %d\n%sTriangulations 0\n\nTShapes %d\n%s\n+1 0\n", lines, &curves, len(m.Triangles), &surfaces, total, &shapes)).from()
}
