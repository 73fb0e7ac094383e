package model

import (
	"cmp"
	"math"
	"slices"

	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/occt"
	"ksupervise/internal/cad/script"
)

// onFace is how far a hole's point may lie from its face, in mm.
const onFace = 0.5

const ambiguous = "feature.selection.ambiguous"

// oneFace returns the only face that a selector matches, or with near the nearest. user names what needs it.
func (b *builder) oneFace(body *Body, selector script.Faces, user string) Face {
	faces := b.selectFaces(body, selector)
	switch {
	case b.Err() != nil:
		return Face{}
	case len(faces) > 1 && selector.Name != "":
		b.fail("feature.face-ref.ambiguous-after-split", "Pick one with a query, such as {byNormal: 'Z', near: [x, y, z]}.", "%q is now %d faces, and a %s needs one.", selector.Name, len(faces), user)
	case len(faces) > 1 && selector.Query.Near == nil:
		b.fail(ambiguous, "Narrow it, or add near: [x, y, z] to take the nearest.", "The query matches %d faces, and a %s needs one.", len(faces), user)
	}
	return faces[0]
}

// A mouth is where a hole enters a face.
type mouth struct {
	face          Face
	point, normal mesh.Vec
	missedBy      float64 // how far the script's point is from the face
}

// mouthAt returns the place on the selected faces that a position with at names.
func (b *builder) mouthAt(body *Body, selector script.Faces, p script.Position) mouth {
	var found []mouth
	for _, f := range b.selectFaces(body, selector) {
		target := p.At
		if c := f.Cylinder(); p.Around && (f.Surface != "CYLINDER" || lineAngle(c.Axis, mesh.Vec{0, 0, 1}) > 1e-4) {
			continue
		} else if p.Around {
			target = mesh.Rotation(mesh.Vec{0, 0, 1}, p.Degrees, mesh.Vec{}).Column(0).Scale(f.Radius).Add(mesh.Vec{c.Origin[0], c.Origin[1], p.At[2]})
		}
		point, normal := b.Nearest(f, target)
		found = append(found, mouth{f, point, normal, point.Sub(target).Len()})
	}
	if len(found) == 0 {
		b.fail(script.InvalidArgs, "Give the point as at: [x, y, z].", "at: {angleDeg, z} needs a cylinder whose axis is parallel to Z.")
		return mouth{}
	}
	slices.SortStableFunc(found, func(m, n mouth) int { return cmp.Compare(math.Round(m.missedBy*1e5), math.Round(n.missedBy*1e5)) })
	nearest := found[0]
	if nearest.missedBy > onFace {
		b.fail(script.InvalidArgs, "at is in the coordinates of the shape as it stands now.", "The hole's point lies %.4g mm from the face, and must be within %g.", nearest.missedBy, onFace)
	}
	for _, other := range found[1:] {
		switch {
		case !p.Around || other.missedBy > nearest.missedBy+1e-5 || other.point.Sub(nearest.point).Len() < 1e-5:
		case other.face.Cylinder().Origin.Sub(nearest.face.Cylinder().Origin).Cross(mesh.Vec{0, 0, 1}).Len() < 1e-5:
			if other.face.Radius > nearest.face.Radius { // a tube is drilled from outside
				nearest = other
			}
		case selector.Query.Near == nil:
			b.fail(ambiguous, "Narrow it, or add near: [x, y, z] to take the nearest.", "The query matches several cylinders at that height, and a hole needs one.")
		}
	}
	return nearest
}

// place returns the frame of a hole's mouth, with Z against the drill, and how far
// above the mouth the face may rise within the hole's widest diameter.
func (b *builder) place(n *script.Node, body *Body, p script.Position, flat func() (mesh.Transform, mesh.Vec)) (at mesh.Transform, rise float64) {
	h, curved := n.Hole, false
	if p.World {
		m := b.mouthAt(body, n.Faces[0], p)
		if m.normal == (mesh.Vec{}) {
			if m.normal = h.Axis.Scale(-1); h.Axis == (mesh.Vec{}) {
				b.fail(script.InvalidArgs, "Give the option axis.", "The face has no normal at the hole's point.")
			}
		}
		at, curved = mesh.Turning(mesh.Vec{0, 0, 1}, m.normal).Then(mesh.Translation(m.point)), m.face.Surface != "PLANE"
	} else {
		frame, v := flat()
		at = frame.Then(mesh.Translation(frame.Column(0).Scale(p.At[0]).Add(v.Scale(p.At[1]))))
	}
	tilt := 0.0
	if out := h.Axis.Scale(-1); out != (mesh.Vec{}) {
		if tilt = out.Angle(at.Column(2)); tilt > 89 {
			b.fail(script.InvalidArgs, "It is the direction in which the drill moves.", "The hole's axis does not point into the face.")
		}
		at = mesh.Turning(mesh.Vec{0, 0, 1}, out).Then(mesh.Translation(at.Column(3)))
	}
	if b.Err() != nil {
		return mesh.Identity(), 0
	}
	if curved || tilt > 1e-6 {
		rise = h.Widest() / 2 * (1 + math.Tan(tilt*math.Pi/180))
	}
	return at, rise
}

// leadIn returns how far above its mouth a hole must start to be open, at most rise.
// It stays short of other material there, such as the far wall of a bore.
func (b *builder) leadIn(s occt.Shape, diameter float64, at mesh.Transform, rise float64) float64 {
	if rise == 0 {
		return 0
	}
	// The probe starts a little below the mouth, so that it touches no face along a line.
	below := diameter / 100
	probe := b.Transform(b.Cylinder(diameter/2, rise+below), mesh.Translation(mesh.Vec{0, 0, -below}).Then(at))
	spans := b.spans(b.Solids(b.Boolean(occt.Common, s, probe)), at)
	if last := len(spans) - 1; last > 0 {
		return -(spans[last][0] + spans[last-1][1]) / 2
	}
	return rise
}

// endPlane returns the frame of the plane on which upToFace ends a cut that starts at a frame. Its Z looks back at the mouth.
func (b *builder) endPlane(body *Body, selector script.Faces, at mesh.Transform) mesh.Transform {
	faces := b.selectFaces(body, selector)
	if b.Err() != nil {
		return mesh.Identity()
	}
	f := faces[0]
	normal := f.Normal.Scale(math.Copysign(1, f.Normal.Dot(at.Column(2))))
	switch {
	case selector.Query.Near == nil && len(faces) > 1 && !inOnePlane(faces):
		b.fail(ambiguous, "Narrow it, or add near: [x, y, z] to take the nearest.", "upToFace matches %d faces that are not in one plane.", len(faces))
	case f.Surface != "PLANE":
		b.fail(script.Unsupported, "Give a depth, or 'through'.", "upToFace needs a flat face; this one is of the type %s.", f.Surface)
	case normal.Angle(at.Column(2)) > 89 || at.Column(3).Sub(f.Point).Dot(normal) < 1e-4:
		b.fail(script.InvalidArgs, "", "The plane of upToFace does not lie ahead of the cut.")
	}
	return mesh.Turning(mesh.Vec{0, 0, 1}, normal).Then(mesh.Translation(f.Point))
}

// upTo returns the depth at which a cut's axis meets the plane of upToFace. If that plane is
// slanted, it also returns it, and the depth that takes all within reach of the axis past it.
func (b *builder) upTo(body *Body, selector script.Faces, at mesh.Transform, reach float64) (depth, past float64, slanted *mesh.Transform) {
	end := b.endPlane(body, selector, at)
	if b.Err() != nil {
		return 1, 1, nil
	}
	normal, out := end.Column(2), at.Column(2)
	depth = at.Column(3).Sub(end.Column(3)).Dot(normal) / out.Dot(normal)
	if normal.Angle(out) < 1e-6 {
		return depth, depth, nil
	}
	return depth, depth + reach*out.Cross(normal).Len()/out.Dot(normal) + 1, &end
}

// above returns the part of a shape that lies on the side of a frame to which its Z points.
func (b *builder) above(s occt.Shape, frame mesh.Transform) occt.Shape {
	box := b.Bounds(s).Transformed(frame.Inverse())
	low, high := box.Min.Sub(mesh.Vec{1, 1, 1}), box.Max.Add(mesh.Vec{1, 1, 1})
	low[2], high[2] = 0, max(high[2], 1)
	return b.Boolean(occt.Common, s, b.Transform(b.Box(high.Sub(low)), mesh.Translation(low).Then(frame)))
}
