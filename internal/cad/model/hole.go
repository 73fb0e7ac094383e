package model

import (
	"cmp"
	"math"
	"slices"
	"sync"

	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/occt"
	"ksupervise/internal/cad/outline"
	"ksupervise/internal/cad/script"
)

// A tool is what a hole or a cutout removes: an extrusion or a revolution whose
// faces have labels. It is made with its mouth in the XY plane, reaching down.
type tool struct {
	node *script.Node
	at   mesh.Transform
	end  *mesh.Transform // a slanted plane that cuts it short, if there is one
}

func (b *builder) toolShape(t tool) occt.Shape {
	s := b.Transform(b.swept(t.node, b.profile(t.node.Flat())), t.at)
	if t.end != nil {
		return b.above(s, *t.end)
	}
	return s
}

// entry returns the frame of the one flat face that a feature enters: at its
// centre, with X along u and Z outward. v may run against Y.
func (b *builder) entry(n *script.Node, body *Body) (frame mesh.Transform, v mesh.Vec) {
	face := b.oneFace(body, n.Faces[0], n.Op)
	switch {
	case face.Surface == "PLANE":
	case n.Op == "hole":
		b.fail(script.Unsupported, "Place it with at: [x, y, z], or on a cylinder with at: {angleDeg, z}.", "A hole at u and v needs a flat face; this one is of the type %s.", face.Surface)
	default:
		b.fail(script.Unsupported, "Subtract an extrusion instead.", "A cutout needs a flat face; this one is of the type %s.", face.Surface)
	}
	if b.Err() != nil {
		return mesh.Identity(), v
	}
	_, centroid := b.Filled(face.Shape)
	frame = faceFrame(centroid, face.Normal)
	_, along := faceAxes(face.Normal)
	v = frame.Column(1).Scale(math.Copysign(1, frame.Column(1).Dot(along)))
	b.warnOffCentre(n, face, frame, v)
	return frame, v
}

// faceAxes returns the axes along which u and v run on a face with that normal.
func faceAxes(normal mesh.Vec) (u, v mesh.Vec) {
	u, v = mesh.Vec{1, 0, 0}, mesh.Vec{0, 0, 1}
	switch x, y, z := math.Abs(normal[0]), math.Abs(normal[1]), math.Abs(normal[2]); {
	case z >= max(x, y)-1e-9:
		v = mesh.Vec{0, 1, 0}
	case x > y+1e-9:
		u = mesh.Vec{0, 1, 0}
	}
	return u, v
}

// faceFrame returns the frame at a point of a flat face, with X along u and Z outward.
func faceFrame(origin, normal mesh.Vec) mesh.Transform {
	u, _ := faceAxes(normal)
	u = u.Sub(normal.Scale(u.Dot(normal))).Unit()
	return mesh.Frame(origin, u, normal.Cross(u), normal)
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
	var end *mesh.Transform
	if n.UpTo != nil {
		_, depth, end = b.upTo(input, *n.UpTo, at, b.beyond(b.profile(profile), mesh.Vec{}))
	}
	recipe := script.Recipe{Op: "extrude", Amount: -depth, Profile: profile, Sections: []script.Section{{Frame: mesh.Identity()}}}
	body.tools = []tool{{&script.Node{Recipe: recipe}, at, end}}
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

// drill returns the tool for a hole of that depth, which starts lead above its mouth.
func drill(h *script.Hole, lead, depth float64, at mesh.Transform) tool {
	var o outline.Outline
	pen := mesh.Vec{0, lead, 0}
	line := func(diameter, depth float64, label string) {
		to := mesh.Vec{diameter / 2, -depth, 0}
		o, pen = append(o, outline.Segment{Kind: outline.Line, Points: []mesh.Vec{pen, to}, Label: label}), to
	}
	line(h.Widest(), -lead, "")
	if h.BoreDiameter > 0 {
		line(h.BoreDiameter, h.BoreDepth, "counterbore-wall")
		line(h.Diameter, h.BoreDepth, "counterbore-floor")
	}
	if h.SinkDiameter > 0 {
		if lead > 0 {
			line(h.SinkDiameter, 0, "")
		}
		line(h.Diameter, h.SinkDepth, "countersink-cone")
	}
	line(h.Diameter, depth, "wall")
	line(0, depth, "floor")
	line(0, -lead, "")
	upright := mesh.Rotation(mesh.Vec{1, 0, 0}, 90, mesh.Vec{})
	return tool{&script.Node{Recipe: script.Recipe{Op: "revolve", Amount: 360, Sections: []script.Section{{Outline: o, Frame: upright}}}}, at, nil}
}

func (b *builder) hole(body, input *Body) occt.Shape {
	n, s := body.node, input.shape
	h, flat := n.Hole, sync.OnceValues(func() (mesh.Transform, mesh.Vec) { return b.entry(n, input) })
	var cutters []occt.Shape
	for i, p := range h.Positions {
		at, rise := b.place(n, input, p, flat)
		far := b.beyond(s, at.Column(3))
		exit, solid := b.exit(s, at, far)
		depth := cmp.Or(h.Depth, exit)
		var end *mesh.Transform
		if n.UpTo != nil {
			depth, far, end = b.upTo(input, *n.UpTo, at, h.Widest()/2)
		} else if depth == 0 {
			depth = b.clearance(s, h.Diameter, at, far)
		}
		if depth > 0 && depth <= h.BoreDepth+h.SinkDepth+1e-6 {
			b.fail(script.InvalidArgs, "Make it shallower.", "The counterbore or countersink goes through all %g mm of material.", depth)
		}
		if depth == 0 || end != nil {
			depth = far
		}
		t := drill(h, b.leadIn(s, h.Widest(), at, rise), depth, at)
		t.end = end
		cutter := b.toolShape(t)
		switch {
		case solid || b.hits(s, cutter):
		case p.World:
			b.fail("feature.hole.cut-missing", "Check its axis.", "Hole %d misses the shape.", i+1)
		default:
			b.fail("feature.hole.cut-missing", "u and v are measured from the centre of the face.", "The hole at u = %g, v = %g misses the shape.", p.At[0], p.At[1])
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
	probe := b.toolShape(drill(&script.Hole{Diameter: diameter}, 0, far, at))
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
