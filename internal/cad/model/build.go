package model

import (
	"cmp"
	"context"
	"fmt"
	"math"

	"ksupervise/diag"
	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/occt"
	"ksupervise/internal/cad/outline"
	"ksupervise/internal/cad/script"
)

// A builder turns nodes into bodies and checks each. Like its Work, it does
// nothing after the first error, and then returns empty results.
type builder struct {
	*session
	*occt.Work
	ctx      context.Context
	warnings []*diag.Diagnostic
}

func (s *session) builder(ctx context.Context) *builder {
	return &builder{session: s, Work: s.kernel.Work(ctx), ctx: ctx}
}

func (b *builder) fail(code, hint, format string, args ...any) {
	b.Fail(diag.New(code, fmt.Sprintf(format, args...), hint))
}

func (b *builder) warn(n *script.Node, code, hint, format string, args ...any) {
	if b.Err() == nil {
		d := diag.New(code, fmt.Sprintf(format, args...), hint)
		d.Severity, d.FeatureID, d.ScriptLocation = diag.Warn, n.Feature, n.Location
		b.warnings = append(b.warnings, d)
	}
}

// blame gives the error, if it has no place yet, that of a feature.
func (b *builder) blame(feature string, location *diag.Location) {
	if b.Err() == nil {
		return
	}
	if d := *Diagnose(b.Err()); d.FeatureID == "" {
		d.FeatureID, d.ScriptLocation = feature, location
		b.Work = b.kernel.Work(b.ctx)
		b.Fail(&d)
	}
}

func (b *builder) build(n *script.Node) *Body {
	if known := b.bodies[n.Key]; known != nil {
		return known
	}
	body := &Body{session: b.session, node: n, traces: map[string][]occt.Shape{}}
	var inputs []*Body
	for _, input := range n.Inputs {
		if b.Err() == nil {
			inputs = append(inputs, b.build(input))
		}
	}
	if b.Err() != nil {
		return body
	}
	if len(inputs) > 0 {
		b.warnOfNeighbours(n, inputs[0])
	}
	body.shape = b.construct(body, inputs)
	if b.blame(n.Feature, n.Location); b.Err() == nil {
		b.bodies[n.Key] = body
	}
	return body
}

func shapes(bodies []*Body) (list []occt.Shape) {
	for _, body := range bodies {
		list = append(list, body.shape)
	}
	return list
}

func (b *builder) construct(body *Body, inputs []*Body) occt.Shape {
	if n := body.node; n.Profile != nil && len(inputs) == 0 && n.Op != "extrude" && n.Op != "revolve" {
		return b.skinProfile(n)
	}
	switch n := body.node; n.Op {
	case "box":
		return b.Box(n.Size)
	case "cylinder":
		return b.Cylinder(n.Size[0], n.Size[1])
	case "sphere":
		return b.Sphere(n.Size[0])
	case "torus":
		return b.Torus(n.Size[0], n.Size[1])
	case "extrude":
		return b.sound("The extrusion failed.", "", func() occt.Shape { return b.swept(n, b.profile(n.Flat())) })
	case "revolve":
		return b.revolve(n)
	case "loft", "sweep":
		return b.skin(n)
	case "screw":
		return b.screw(n)
	case "transform":
		return b.transform(inputs[0].shape, n.Transform)
	case "paint":
		return b.paint(n, inputs[0])
	case "compound":
		return b.Compound(shapes(inputs)...)
	case "union", "pattern":
		return b.union(shapes(inputs))
	case "subtract":
		return b.subtract(n, inputs)
	case "intersect":
		return b.intersect(shapes(inputs))
	case "fillet", "chamfer":
		return b.blend(n, inputs[0])
	case "shell":
		return b.shell(n, inputs[0])
	case "offset":
		return b.offset(body, inputs[0])
	case "hole":
		return b.hole(body, inputs[0])
	case "emboss":
		return b.emboss(body, inputs[0])
	case "bend":
		return b.bend(body, inputs[0].shape)
	case "cutout":
		return b.cutout(body, inputs[0])
	default:
		return b.imported(body)
	}
}

// sound returns what build makes, or fails with the message if that is no valid solid.
func (b *builder) sound(message, hint string, build func() occt.Shape) (s occt.Shape) {
	ok := false
	if !b.Try(func() { s = build(); ok = b.Valid(s) && b.Volume(s) > 0 }) || !ok {
		b.fail(occt.Failed, hint, "%s", message)
	}
	return s
}

// demand fails, in a way that Try catches, unless ok.
func (b *builder) demand(ok bool) {
	if !ok {
		b.fail(occt.Failed, "", "OpenCASCADE made a wrong shape.")
	}
}

// face fills an outline.
func (b *builder) face(o outline.Outline) (face occt.Shape) {
	ok := false
	if !b.Try(func() { face = b.Plane(b.Wire(o)); ok = b.Valid(face) && b.Area(face) > 1e-10 }) || !ok {
		b.fail("feature.sketch.invalid", "Check the order of its points.", "The outline crosses itself or encloses no area.")
	}
	return face
}

// swept extrudes or revolves the face, or an edge, of a node's outline.
func (b *builder) swept(n *script.Node, s occt.Shape) occt.Shape {
	frame := n.Sections[0].Frame
	if n.Op == "revolve" {
		return b.Revolve(b.Transform(s, frame), frame.Point(n.Through), frame.Direction(cmp.Or(n.Axis, mesh.Vec{0, 1, 0})), n.Amount)
	}
	return b.Prism(b.Transform(s, frame), frame.Column(2).Scale(n.Amount))
}

func (b *builder) revolve(n *script.Node) occt.Shape {
	face := b.profile(n.Flat())
	if n.Axis != (mesh.Vec{}) {
		across := mesh.Frame(n.Through, n.Axis.Cross(mesh.Vec{0, 0, 1}), n.Axis, mesh.Vec{0, 0, 1})
		if box := b.Bounds(b.Transform(face, across.Inverse())); min(-box.Min[0], box.Max[0]) > 1e-5 {
			b.fail("feature.revolve.crosses-axis", "Keep it on one side of the axis.", "The outline to revolve reaches %g mm beyond the axis.", min(-box.Min[0], box.Max[0]))
		}
	} else if x := b.Bounds(face).Min[0]; x < -1e-5 {
		b.fail("feature.revolve.crosses-axis", "Keep x at 0 or above: it is the radius.", "The outline to revolve reaches x = %g, beyond the axis.", x)
	}
	return b.sound("The outline cannot be revolved.", "", func() occt.Shape { return b.swept(n, face) })
}

// skin makes a loft or a sweep.
func (b *builder) skin(n *script.Node) occt.Shape {
	var wires []occt.Shape
	for i, section := range n.Sections {
		if i == 0 || !n.Paired {
			b.face(section.Outline)
		}
		wires = append(wires, b.Transform(b.Wire(section.Outline), section.Frame))
	}
	hint := "Keep the sections apart, and alike in their number of segments."
	if n.Op == "sweep" {
		hint = "Make the outline smaller, or the rail's bends and pitch wider."
	}
	return b.sound("The "+n.Op+" is no valid solid: it is flat or runs into itself.", hint, func() (s occt.Shape) {
		if n.Op == "sweep" {
			s = b.Sweep(wires[0], b.Wire(n.Rail), n.Frenet, n.Round)
		} else {
			s = b.Loft(wires, n.Ruled, n.Paired)
		}
		b.demand(b.Valid(s) && b.Volume(s) > 1e-9 && !b.CrossesItself(s))
		return s
	})
}

func (b *builder) transform(s occt.Shape, t mesh.Transform) occt.Shape {
	if t.Rigid() {
		return b.Transform(s, t)
	}
	return b.sound("The shape cannot be scaled or reflected so.", "", func() occt.Shape {
		moved := b.Transform(s, t)
		b.demand(math.Abs(b.Volume(moved)/b.Volume(s)/math.Abs(t.Determinant())-1) < 1e-3)
		return moved
	})
}
