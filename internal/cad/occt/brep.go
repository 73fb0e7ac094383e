package occt

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"ksupervise/diag"
	"ksupervise/internal/cad/mesh"
)

// A brep is what a mesh needs of a file in OpenCASCADE's text format, version 1.
type brep struct {
	locations []mesh.Transform // from 1; 0 is the identity
	patches   []mesh.Mesh      // from 1
	shapes    []brepShape      // numbered backwards from the end
	root      reference
}

type brepShape struct {
	kind     string
	patch    int
	children []reference
}

type reference struct {
	reversed        bool
	shape, location int
}

// skipTo reads up to a section's heading, and returns its number of entries.
func (t *tokens) skipTo(heading string) int {
	for t.word() != heading && t.err == nil {
	}
	return t.integer()
}

func (t *tokens) reference() reference {
	word := t.word()
	r := reference{reversed: strings.HasPrefix(word, "-")}
	if _, err := fmt.Sscanf(word, "%c%d", new(rune), &r.shape); err != nil {
		t.err = errGarbled
	}
	r.location = t.integer()
	return r
}

// parseBREP reads a file that occt-draw has just written, so its indices are trusted.
func parseBREP(data []byte) (*brep, error) {
	t := tokens{words: strings.Fields(string(data))}
	b := &brep{locations: []mesh.Transform{mesh.Identity()}, patches: make([]mesh.Mesh, 1)}
	for range t.skipTo("Locations") {
		b.locations = append(b.locations, b.location(&t))
	}
	for range t.skipTo("Triangulations") {
		nodes, triangles, hasUV := t.integer(), t.integer(), t.integer()
		t.word()
		var patch mesh.Mesh
		for range nodes {
			patch.Vertices = append(patch.Vertices, t.vec())
		}
		for range 2 * nodes * hasUV {
			t.word()
		}
		for range triangles {
			patch.Triangles = append(patch.Triangles, [3]int{t.integer() - 1, t.integer() - 1, t.integer() - 1})
		}
		b.patches = append(b.patches, patch)
	}
	for range t.skipTo("TShapes") {
		b.shapes = append(b.shapes, t.shape())
	}
	b.root = t.reference()
	return b, t.err
}

func (b *brep) location(t *tokens) mesh.Transform {
	m := mesh.Identity()
	if t.integer() == 1 {
		for i := range 12 {
			m[i/4][i%4] = t.number()
		}
		return m
	}
	for i := t.integer(); i != 0; i = t.integer() { // a product of powers of earlier ones
		factor, power := b.locations[i], t.integer()
		if power < 0 {
			factor, power = factor.Inverse(), -power
		}
		for range power {
			m = m.Then(factor)
		}
	}
	return m
}

// shape reads a record: its kind, its geometry, its flags, its children, and a star.
func (t *tokens) shape() brepShape {
	s := brepShape{kind: t.word()}
	end := slices.Index(t.words, "*")
	if end < 0 {
		t.err = errGarbled
		return s
	}
	record := tokens{words: t.words[:end]}
	switch s.kind {
	case "Fa":
		if end > 5 && record.words[4] == "2" {
			record.words = record.words[5:]
			s.patch = record.integer()
		}
	case "Sh", "So", "CS", "Co":
		for record.word(); len(record.words) > 0 && record.err == nil; {
			s.children = append(s.children, record.reference())
		}
	}
	t.err = cmp.Or(t.err, record.err)
	t.words = t.words[end+1:]
	return s
}

// faces calls visit for each face, in OpenCASCADE's order.
func (b *brep) faces(r reference, outer mesh.Transform, reversed bool, visit func(patch *mesh.Mesh, at mesh.Transform, reversed bool)) {
	s, at := b.shapes[len(b.shapes)-r.shape], b.locations[r.location].Then(outer)
	if s.kind == "Fa" {
		visit(&b.patches[s.patch], at, reversed != r.reversed)
		return
	}
	for _, child := range s.children {
		b.faces(child, at, reversed != r.reversed, visit)
	}
}

func (w *Work) parse(s Shape, triangles tcl) *brep {
	data := w.output("writebrep %v @ -version 1 -triangles %v", s, triangles)
	if w.err != nil {
		return nil
	}
	b, err := parseBREP(data)
	w.Fail(err)
	return b
}

// Mesh triangulates a shape to within 1/4000 of its diagonal, and 12 degrees.
func (w *Work) Mesh(s Shape) *mesh.Mesh {
	deflection := max(w.Bounds(s).Size().Len()/4000, 1e-5)
	m, failed := w.triangulate(s, deflection, nil)
	if failed >= 0 || !s.polyhedral && !m.Watertight() && w.numbers(1, "countOf %v SOLID", s)[0] > 0 {
		w.Try(func() {
			split, owners := w.splitClosedFaces(s)
			if again, bad := w.triangulate(split, deflection, owners); w.err == nil && bad < 0 && (failed >= 0 || again.Watertight()) {
				m, failed = again, bad
			}
		})
	}
	if failed >= 0 {
		w.Fail(diag.New(Failed, fmt.Sprintf("OpenCASCADE could not triangulate face %d.", failed), ""))
	}
	m.TraceEdges()
	return m
}

// splitClosedFaces halves each face that goes all the way round. OpenCASCADE fails to mesh some
// imported ones, on cones above all, for the way their seam lies. owners has the face of s for each new one.
func (w *Work) splitClosedFaces(s Shape) (split Shape, owners []int) {
	for i, face := range w.explode(s, "f") {
		pieces := w.numbers(1, "tcopy %v spare; DT_ClosedSplit pieces spare; countOf pieces FACE", face)[0]
		owners = append(owners, slices.Repeat([]int{i}, int(pieces))...)
	}
	return w.make(`tcopy %v spare; DT_ClosedSplit @ spare; if {[countOf @ FACE] != %v} {error "the faces do not match"}`, s, len(owners)), owners
}

// triangulate returns a mesh, and the first face that has no triangles, or -1. owners, unless nil, gives the face ids.
func (w *Work) triangulate(s Shape, deflection float64, owners []int) (m *mesh.Mesh, failed int) {
	b := w.parse(w.make("tcopy %v @; incmesh @ %v -angular 24", s, deflection), "1")
	welder, index, failed := mesh.NewWelder(1e-6), 0, -1
	if w.err != nil {
		return &welder.Mesh, failed
	}
	b.faces(b.root, mesh.Identity(), false, func(patch *mesh.Mesh, at mesh.Transform, reversed bool) {
		face := index
		if index++; face < len(owners) {
			face = owners[face]
		}
		if len(patch.Triangles) == 0 && failed < 0 {
			failed = face
		}
		if w.Fail(w.ctx.Err()); w.err != nil {
			return
		}
		for i := range patch.Triangles {
			p, q, r := patch.Corners(i)
			if reversed != (at.Determinant() < 0) {
				q, r = r, q
			}
			welder.Add(at.Point(p), at.Point(q), at.Point(r), face)
		}
	})
	return new(welder.Mesh), failed
}

// Unplaced splits a shape into a definition, which its other occurrences share, and a rigid placement.
func (w *Work) Unplaced(s Shape) (Shape, mesh.Transform) {
	b := w.parse(s, "0")
	if w.err != nil || !b.locations[b.root.location].Rigid() {
		return s, mesh.Identity()
	}
	return w.make("copy %v @; reset @", s), b.locations[b.root.location]
}
