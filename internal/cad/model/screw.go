package model

import (
	"math"

	"ksupervise/internal/cad/occt"
	"ksupervise/internal/cad/script"
)

// screw sweeps an outline along a helix. The checks on the outline rule out a solid that runs into itself.
func (b *builder) screw(n *script.Node) occt.Shape {
	s, section := n.Screw, n.Sections[0]
	face := b.Transform(b.face(section.Outline), section.Frame)
	box, turns := b.Bounds(face), math.Abs(s.Turns)
	const tooTall = "The outline is %g mm tall, which is not less than the pitch of the helix, %.6g mm."
	switch tall, pitch := box.Size()[2], math.Abs(s.Height)/turns; {
	case s.Transverse && pitch < 1e-6:
		b.fail(script.InvalidArgs, "", "A transverse section needs a helix whose pitch is not 0.")
	case s.Transverse:
	case box.Min[0] < 1e-6:
		b.fail(script.InvalidArgs, "The outline's x runs outward from the rail's start.", "The outline reaches the axis of the helix, whose radius is %.6g mm.", s.Radius)
	case tall > pitch-1e-6 && turns > 1-1e-6:
		b.fail(script.InvalidArgs, "One turn would touch the next. The outline's y runs along the axis.", tooTall, tall, pitch)
	case tall > pitch-1e-6:
		b.warn(n, script.InvalidArgs, "Less than one turn can be built, but the Node kernelCAD rejects this.", tooTall, tall, pitch)
	}
	return b.sound("The outline cannot be swept along the helix.", "", func() occt.Shape {
		wire := b.Transform(b.Wire(section.Outline), section.Frame)
		return b.Transform(b.Screw(wire, s.Radius, s.Turns, s.Height), n.Transform)
	})
}
