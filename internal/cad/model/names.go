package model

import (
	"math"
	"slices"
	"strings"

	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/occt"
	"ksupervise/internal/cad/script"
)

// sides are the names of a box's faces.
var sides = map[string]mesh.Vec{
	"top": {0, 0, 1}, "bottom": {0, 0, -1}, "right": {1, 0, 0}, "left": {-1, 0, 0}, "back": {0, 1, 0}, "front": {0, -1, 0},
}

// namedFaces returns the faces that lie on the trace of a name.
func (b *builder) namedFaces(body *Body, name string) (faces []Face) {
	traces := b.trace(body, name)
	if len(traces) == 0 {
		b.fail("feature.face-ref.not-applicable", "A box has top, bottom, left, right, front and back; a cylinder has top and bottom. Otherwise use a query, such as {byNormal: 'Z'}.",
			"The shape has no face named %.60q.", name)
	}
	var originals []Face
	for _, trace := range traces {
		originals = append(originals, b.Topology(trace).Faces...)
	}
	for _, f := range b.Topology(body.shape).Faces {
		if b.Err() != nil {
			return nil
		}
		if slices.ContainsFunc(originals, func(original Face) bool { return b.coincide(f, original) }) {
			faces = append(faces, f)
		}
	}
	if len(faces) == 0 {
		b.fail("feature.face-ref.removed", "Select what is there now with a query.", "The face %.60q is gone: a later feature removed or covered it.", name)
	}
	return faces
}

// coincide reports whether two faces share some area.
func (b *builder) coincide(f, g Face) bool { return b.sharedArea(f, g) > 1e-8 }

func (b *builder) sharedArea(f, g Face) float64 {
	if f.Surface != g.Surface || !f.Bounds.Overlaps(g.Bounds, 1e-4) || math.Abs(f.Radius-g.Radius) > 1e-6 {
		return 0
	}
	if f.Surface == "PLANE" && (f.Normal.Cross(g.Normal).Len() > 1e-6 || math.Abs(f.Centroid.Sub(g.Centroid).Dot(f.Normal)) > 1e-4) {
		return 0
	}
	return b.Area(b.Boolean(occt.Common, f.Shape, g.Shape))
}

// trace returns the faces that got a name somewhere in the body's history, as
// they were then, but moved as the body has been since.
func (b *builder) trace(body *Body, name string) []occt.Shape {
	if known, ok := body.traces[name]; ok || b.Err() != nil {
		return known
	}
	n := body.node
	traces := b.born(body, name)
	if len(traces) == 0 || body.letters != nil || body.tools != nil && !strings.Contains(name, ".") {
		inputs := n.Inputs
		// "top" is that of the first shape; only the copies of a pattern all have theirs.
		if _, side := sides[name]; side && n.Op != "pattern" {
			inputs = inputs[:min(1, len(inputs))]
		}
		for _, input := range inputs {
			traces = append(traces, b.trace(b.build(input), name)...)
		}
	}
	if _, side := sides[name]; !side { // a bent sheet's top is that of the part which stayed flat
		traces = append(traces, b.onFlanges(body.panels, traces)...)
	}
	for _, trace := range traces {
		traces = append(traces, b.movedFrom(body, trace)...)
	}
	if n.Op == "transform" {
		for i := range traces {
			traces[i] = b.Transform(traces[i], n.Transform)
		}
	}
	if b.Err() == nil {
		body.traces[name] = traces
	}
	return traces
}

// born returns the faces that the body's own node gives a name.
func (b *builder) born(body *Body, name string) (traces []occt.Shape) {
	n := body.node
	selector, labelled := n.Labels[name]
	if labelled && selector.Name != "" {
		name, labelled = selector.Name, false
	}
	if normal, side := sides[name]; side && !labelled && (n.Op == "box" || normal[2] != 0 && (n.Op == "cylinder" || n.Capped)) {
		selector, labelled = script.Faces{Query: script.FaceQuery{Normal: normal}}, true
	}
	if labelled {
		for _, f := range b.selectFaces(body, selector) {
			traces = append(traces, f.Shape)
		}
		return traces
	}
	if n.Op == "extrude" || n.Op == "revolve" {
		return b.labelled(n, name)
	}
	if body.letters != nil {
		return b.letterFaces(body, name)
	}
	name = strings.TrimPrefix(name, n.Name+".")
	for _, t := range body.tools {
		if name == "floor" && t.end != nil {
			normal := t.end.Column(2)
			traces = append(traces, b.facesAt(b.toolShape(t), normal, t.end.Column(3).Dot(normal))...)
			continue
		}
		faces := b.labelled(t.node, name)
		if name == "floor" && n.Op == "cutout" {
			faces = append(faces, b.Transform(b.profile(t.node.Flat()), mesh.Translation(mesh.Vec{0, 0, t.node.Amount})))
		}
		for _, face := range faces {
			traces = append(traces, b.Transform(face, t.at))
		}
	}
	return traces
}

// labelled returns the faces that the segments with a label sweep out.
func (b *builder) labelled(n *script.Node, label string) (faces []occt.Shape) {
	for _, s := range n.Flat().Segments() {
		if s.Label == label && label != "" {
			faces = append(faces, b.swept(n, b.Edge(s)))
		}
	}
	return faces
}
