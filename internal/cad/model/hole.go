package model

import (
	"cmp"
	"math"
	"slices"

	"ksupervise/internal/cad/occt"
	"ksupervise/internal/cad/outline"
	"ksupervise/internal/cad/script"
	"ksupervise/internal/mesh"
)

// A tool is what a hole or a cutout removes: an extrusion or a revolution whose
// faces have labels. It is made with its mouth in the XY plane, reaching down.
type tool struct {
	node *script.Node
	at   mesh.Transform
}

func (b *builder) toolShape(t tool) occt.Shape {
	return b.Transform(b.swept(t.node, b.profile(t.node.Flat())), t.at)
}

// entry returns the frame of the one flat face that a feature enters: at its
// centre, with X along u and Z outward. v may run against Y.
func (b *builder) entry(n *script.Node, body *Body) (frame mesh.Transform, v mesh.Vec) {
	selector := n.Faces[0]
	faces := b.selectFaces(body, selector)
	switch {
	case b.Err() != nil:
	case len(faces) > 1 && selector.Name != "":
		b.fail("feature.face-ref.ambiguous-after-split", "Pick one with a query, such as {byNormal: 'Z', near: [x, y, z]}.", "%q is now %d faces, and a %s needs one.", selector.Name, len(faces), n.Op)
	case len(faces) > 1 && selector.Query.Near == nil:
		b.fail("feature.selection.ambiguous", "Narrow it, or add near: [x, y, z] to take the nearest.", "The query matches %d faces, and a %s needs one.", len(faces), n.Op)
	case faces[0].Surface != "PLANE":
		b.fail(script.Unsupported, "Subtract a cylinder or an extrusion instead.", "A %s needs a flat face; this one is of the type %s.", n.Op, faces[0].Surface)
	}
	if b.Err() != nil {
		return mesh.Identity(), v
	}
	normal := faces[0].Normal
	u, v := mesh.Vec{1, 0, 0}, mesh.Vec{0, 0, 1}
	switch x, y, z := math.Abs(normal[0]), math.Abs(normal[1]), math.Abs(normal[2]); {
	case z >= max(x, y)-1e-9:
		v = mesh.Vec{0, 1, 0}
	case x > y+1e-9:
		u = mesh.Vec{0, 1, 0}
	}
	u = u.Sub(normal.Scale(u.Dot(normal))).Unit()
	y := normal.Cross(u)
	return mesh.Frame(b.Center(faces[0].Shape), u, y, normal), y.Scale(math.Copysign(1, y.Dot(v)))
}

// beyond returns a depth that takes a tool from a point past all of a shape.
func (b *builder) beyond(s occt.Shape, from mesh.Vec) float64 {
	return b.Bounds(s).Union(mesh.BoxOf(from)).Size().Len() + 1
}

func (b *builder) cutout(body, input *Body) occt.Shape {
	n := body.node
	at, _ := b.entry(n, input)
	profile := labelAll(n.Flat(), "wall")
	depth := cmp.Or(n.Amount, b.beyond(input.shape, at.Column(3)))
	body.tools = []tool{{&script.Node{Recipe: script.Recipe{Op: "extrude", Amount: -depth, Profile: profile, Sections: []script.Section{{Frame: mesh.Identity()}}}}, at}}
	cutter := b.toolShape(body.tools[0])
	if !b.hits(input.shape, cutter) {
		b.fail(cutMisses, "The outline's origin lies at the centre of the face.", "The cutout removes nothing: it misses the shape.")
	}
	return b.cut(input.shape, cutter)
}

// labelAll returns a copy in which the segments without a label have this one.
func labelAll(p outline.Profile, label string) outline.Profile {
	return p.Map(func(o outline.Outline) outline.Outline {
		o = slices.Clone(o)
		for i := range o {
			o[i].Label = cmp.Or(o[i].Label, label)
		}
		return o
	})
}

// drill returns the tool for a hole of that depth.
func drill(h *script.Hole, depth float64, at mesh.Transform) tool {
	var o outline.Outline
	pen := mesh.Vec{}
	line := func(diameter, depth float64, label string) {
		to := mesh.Vec{diameter / 2, -depth, 0}
		o, pen = append(o, outline.Segment{Kind: outline.Line, Points: []mesh.Vec{pen, to}, Label: label}), to
	}
	line(max(h.Diameter, h.BoreDiameter, h.SinkDiameter), 0, "")
	if h.BoreDiameter > 0 {
		line(h.BoreDiameter, h.BoreDepth, "counterbore-wall")
		line(h.Diameter, h.BoreDepth, "counterbore-floor")
	}
	if h.SinkDiameter > 0 {
		line(h.Diameter, h.SinkDepth, "countersink-cone")
	}
	line(h.Diameter, depth, "wall")
	line(0, depth, "floor")
	line(0, 0, "")
	upright := mesh.Rotation(mesh.Vec{1, 0, 0}, 90, mesh.Vec{})
	return tool{&script.Node{Recipe: script.Recipe{Op: "revolve", Amount: 360, Sections: []script.Section{{Outline: o, Frame: upright}}}}, at}
}

func (b *builder) hole(body, input *Body) occt.Shape {
	h, s := body.node.Hole, input.shape
	frame, v := b.entry(body.node, input)
	var cutters []occt.Shape
	for _, p := range h.Positions {
		at := frame.Then(mesh.Translation(frame.Column(0).Scale(p[0]).Add(v.Scale(p[1]))))
		far := b.beyond(s, at.Column(3))
		exit, solid := b.exit(s, at, far)
		depth := cmp.Or(h.Depth, exit)
		if depth == 0 {
			depth = b.clearance(s, h.Diameter, at, far)
		}
		if depth > 0 && depth <= h.BoreDepth+h.SinkDepth+1e-6 {
			b.fail(script.InvalidArgs, "Make it shallower.", "The counterbore or countersink goes through all %g mm of material.", depth)
		}
		t := drill(h, cmp.Or(depth, far), at)
		cutter := b.toolShape(t)
		if !solid && !b.hits(s, cutter) {
			b.fail("feature.hole.cut-missing", "u and v are measured from the centre of the face.", "The hole at u = %g, v = %g misses the shape.", p[0], p[1])
		}
		if b.Err() != nil {
			break
		}
		body.tools, cutters = append(body.tools, t), append(cutters, cutter)
	}
	return b.cut(s, cutters...)
}

// exit follows a hole's axis. It reports whether the axis starts in material,
// and the depth at which it leaves that through a face square to it, or else 0.
func (b *builder) exit(s occt.Shape, at mesh.Transform, far float64) (depth float64, solid bool) {
	mouth, inward := at.Column(3), at.Column(2).Scale(-1)
	axis := b.Edge(outline.Segment{Kind: outline.Line, Points: []mesh.Vec{mouth, mouth.Add(inward.Scale(far))}})
	spans := b.spans(b.Edges(b.Boolean(occt.Common, axis, s)), at)
	if len(spans) == 0 || spans[0][0] > 1e-5 {
		return 0, false
	}
	end := mouth.Add(inward.Scale(spans[0][1]))
	for _, f := range b.Topology(s).Faces {
		if f.Surface == "PLANE" && f.Normal.Angle(inward) < 1e-4 && f.Bounds.Overlaps(mesh.BoxOf(end), 1e-5) && math.Abs(f.Centroid.Sub(end).Dot(inward)) < 1e-5 {
			return f.Point.Sub(mouth).Dot(inward), true
		}
	}
	return 0, true
}

// clearance returns a depth between the first stretch of material that a
// through hole meets and the next, or 0 if there is no next.
func (b *builder) clearance(s occt.Shape, diameter float64, at mesh.Transform, far float64) float64 {
	probe := b.toolShape(drill(&script.Hole{Diameter: diameter}, far, at))
	spans := b.spans(b.Solids(b.Boolean(occt.Common, s, probe)), at)
	if len(spans) < 2 {
		return 0
	}
	return (spans[0][1] + spans[1][0]) / 2
}

// spans returns the ranges of depth below a frame that the pieces cover, in order.
func (b *builder) spans(pieces []occt.Shape, at mesh.Transform) (merged [][2]float64) {
	var all [][2]float64
	for _, piece := range pieces {
		box := b.Bounds(b.Transform(piece, at.Inverse()))
		all = append(all, [2]float64{-box.Max[2], -box.Min[2]})
	}
	slices.SortFunc(all, func(a, b [2]float64) int { return cmp.Compare(a[0], b[0]) })
	for _, span := range all {
		if last := len(merged) - 1; last >= 0 && span[0] <= merged[last][1]+1e-5 {
			merged[last][1] = max(merged[last][1], span[1])
		} else {
			merged = append(merged, span)
		}
	}
	return merged
}
