package script

import "slices"

// A Paint is the recipe of a node that changes how faces look, and nothing else.
// As a step of the feature tree it follows those faces through later moves and features.
type Paint struct {
	Kind  PaintKind
	Look  *Appearance `json:",omitzero"` // nil for an operand that has none of its own
	Faces []Faces     `json:",omitzero"`
}

// A PaintKind says which faces a Paint covers.
type PaintKind int

// The kinds of paint.
const (
	// PaintFaces gives Look to the faces that Faces selects.
	PaintFaces PaintKind = iota
	// PaintOperand gives Look to those faces of a union's operand that have no other.
	PaintOperand
	// PaintOver takes back what the unions before it kept of their operands' looks.
	PaintOver
)

// paint changes the look of the faces that a selector names, or without one that of the whole shape.
func (e *engine) paint(s *shape, faces value, look Appearance) {
	if !faces.given() {
		e.paintAll(s, look)
		_, s.finished = finishes[look.Finish]
		return
	}
	s.node = e.node(s.feature, Recipe{Op: "paint", Paint: &Paint{Kind: PaintFaces, Look: &look, Faces: faces.faceList()}}, s.node)
}

// paintAll changes the look of a whole shape. Faces that were painted singly keep theirs.
func (e *engine) paintAll(s *shape, look Appearance) {
	if s.operandsPainted {
		s.node = e.node(s.feature, Recipe{Op: "paint", Paint: &Paint{Kind: PaintOver}}, s.node)
	}
	s.look, s.operandsPainted = look, false
}

// keepLooks returns a union's operands, painted so that their faces keep their looks in the result.
func (e *engine) keepLooks(operands []*shape) []*shape {
	plain := finishes["default"]
	differ := slices.ContainsFunc(operands, func(s *shape) bool { return s.operandsPainted || s.look != plain && s.look != operands[0].look })
	if !differ {
		return operands
	}
	painted := slices.Clone(operands)
	for i, s := range operands {
		if i == 0 && s.operandsPainted {
			continue // the result has its look, and its faces have theirs; a chain of unions would paint them over and over
		}
		paint := &Paint{Kind: PaintOperand}
		if s.look != plain {
			paint.Look = new(s.look)
		}
		painted[i] = new(*s)
		painted[i].node, painted[i].operandsPainted = e.node(s.feature, Recipe{Op: "paint", Paint: paint}, s.node), true
	}
	return painted
}
