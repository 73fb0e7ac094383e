package script

import "ksupervise/internal/cad/mesh"

// A Position says where a hole enters its face.
type Position struct {
	// At is u and v on a flat face, or with World a point. With Around only its z counts,
	// and the hole lies Degrees round a cylinder from +X.
	At            mesh.Vec
	World, Around bool    `json:",omitzero"`
	Degrees       float64 `json:",omitzero"`
}

// Widest returns the diameter at a hole's mouth.
func (h *Hole) Widest() float64 { return max(h.Diameter, h.BoreDiameter, h.SinkDiameter) }

// position reads the options u and v, or at.
func (v value) position() Position {
	at := v.get("at")
	switch {
	case !at.given():
		return Position{At: mesh.Vec{v.get("u").numberOr(0), v.get("v").numberOr(0)}}
	case v.get("u").given() || v.get("v").given():
		reject(InvalidArgs, "", "%s takes u and v, or at, not both.", v.name)
	case is[map[string]any](at):
		return Position{At: mesh.Vec{0, 0, at.object("angleDeg z").get("z").number()}, World: true, Around: true, Degrees: at.get("angleDeg").number()}
	}
	return Position{At: at.coordinates(3, "[x, y, z] or {angleDeg, z}"), World: true}
}

// end reads the options depth and upToFace, of which a cut takes one. The depth of any but a blind cut is 0.
func (v value) end() (depth float64, upTo *Faces) {
	face := v.get("upToFace")
	if !face.given() {
		return v.get("depth").depth(), nil
	}
	if v.get("depth").given() {
		reject(InvalidArgs, "", "%s takes depth or upToFace, not both.", v.name)
	}
	return 0, new(face.faces())
}
