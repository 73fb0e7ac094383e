package script

import (
	"math"
	"slices"

	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/outline"
)

const bendLimit = 100

// A Sheet is a blank of sheet metal that lies on the XY plane, and how it is folded.
type Sheet struct {
	Thickness, KFactor float64
	Bends              []Bend `json:",omitzero"`
}

// A Bend is a fold about the line on which the coordinate Axis (0 for x, 1 for y) of the blank equals At.
type Bend struct {
	Axis                int
	At, Degrees, Radius float64
}

// NeutralRadius is that of the layer which a bend neither stretches nor squeezes.
func (s Sheet) NeutralRadius(b Bend) float64 { return b.Radius + s.KFactor*s.Thickness }

// Allowance is the width of blank that a bend takes up.
func (s Sheet) Allowance(b Bend) float64 {
	return math.Abs(b.Degrees) * math.Pi / 180 * s.NeutralRadius(b)
}

func sheetMetal(c *call, args []value) any {
	o, blank := args[1].object("thickness kFactor"), args[0].sketch().profile
	sheet := &Sheet{Thickness: o.get("thickness").length(), KFactor: o.get("kFactor").number()}
	if sheet.KFactor < 0 || sheet.KFactor > 1 {
		reject("feature.sheetMetal.kfactor-invalid", "Most metals have 0.33 to 0.5.", "sheetMetal: kFactor must be from 0 to 1; got %g.", sheet.KFactor)
	}
	if len(blank) > 1 {
		args[0].must("a Sketch of one piece")
	}
	r := slab(blank, sheet.Thickness)
	r.Sheet = sheet
	return c.solid(c.name, r)
}

// unfold returns a sheet-metal shape as it was before its bends, in the blank's coordinates, and the move that has placed it since.
func (c *call) unfold(s *shape) (flat *Node, sheet Sheet, placement mesh.Transform) {
	placement, worked := mesh.Identity(), false
	n := s.node
	for ; n.Sheet == nil; n = n.Inputs[0] {
		switch {
		case len(n.Inputs) == 0:
			reject(InvalidArgs, "Start with sheetMetal(sketch, {thickness, kFactor}).", "%s needs a shape of sheet metal.", c.name)
		case n.Op == "transform" && n.Transform.Rigid():
			placement = n.Transform.Then(placement)
		case n.Op == "transform":
			reject(Unsupported, "Scale or reflect the sketch instead.", "%s is not supported on a sheet that was scaled or reflected.", c.name)
		case n.Op == "paint" && n.Paint.Kind == PaintFaces && c.name == "bend":
			reject(Unsupported, "Colour the faces after the last bend.", "bend is not supported on a sheet whose faces have colours of their own.")
		case n.Op != "paint":
			worked = true
		}
	}
	switch {
	case n.Op != "bend":
		return c.moved(s.node, placement.Inverse()), *n.Sheet, placement
	case worked:
		reject(Unsupported, "Make holes and cuts before the first bend or, unless you need the flat pattern, after the last.",
			"%s is not supported after another feature has changed the bent sheet.", c.name)
	}
	return n.Inputs[0], *n.Sheet, placement
}

func sheetMethods() functions {
	return functions{
		"bend": method("line angleDeg innerRadius", func(c *call, s *shape, args []value) any {
			line := args[0]
			if line.get("atX").given() == line.get("atY").given() {
				reject("feature.bend.edge-not-linear", "Give the line as {atX: x} or {atY: y}, in the blank's coordinates.", "bend needs one straight line.")
			}
			bend := Bend{At: line.object("atX atY").get("atX").or(line.get("atY").data).number(), Degrees: args[1].between(-180, 180), Radius: args[2].length()}
			if line.get("atY").given() {
				bend.Axis = 1
			}
			if math.Abs(bend.Degrees) < 0.01 {
				args[1].must("other than 0")
			}
			flat, sheet, placement := c.unfold(s)
			if len(sheet.Bends) == bendLimit {
				reject(Limit, "", "A sheet may have at most %d bends.", bendLimit)
			}
			sheet.Bends = append(slices.Clone(sheet.Bends), bend)
			blank := *s
			blank.node = flat
			bent := c.solid("sheetMetalBend", Recipe{Op: "bend", Sheet: &sheet}, &blank)
			bent.node = c.moved(bent.node, placement)
			return bent
		}),
		"flattenPattern": method("", flattenPattern),
	}
}

// flatTolerance is how far the chords of a flat pattern may lie from its curves, in mm.
const flatTolerance = 0.01

func flattenPattern(c *call, s *shape, _ []value) any {
	flat, sheet, _ := c.unfold(s)
	var p outline.Profile
	if c.ask(request{Ask: "blank", Node: flat.Index, Thickness: sheet.Thickness}, &p); len(p) != 1 {
		reject(InvalidArgs, "", "flattenPattern: the sheet is %d separate pieces.", len(p))
	}
	polygon := func(o outline.Outline, clockwise bool) (points [][2]float64) {
		corners := o.Corners(flatTolerance)
		if outline.SignedArea(corners) < 0 != clockwise {
			slices.Reverse(corners)
		}
		for _, corner := range corners {
			points = append(points, [2]float64{corner[0], corner[1]})
		}
		return points
	}
	holes, lines := []any{}, []any{}
	for _, hole := range p[0].Holes {
		holes = append(holes, polygon(hole, true))
	}
	outer := polygon(p[0].Outer, false)
	for i, bend := range sheet.Bends {
		start, end, crosses := bend.across(outer)
		if !crosses {
			reject(InvalidArgs, "", "flattenPattern: bend %d misses the blank.", i+1)
		}
		lines = append(lines, map[string]any{"start": start, "end": end, "angle": bend.Degrees, "radius": bend.Radius, "allowance": sheet.Allowance(bend), "ordinal": i})
	}
	return map[string]any{"outer": outer, "holes": holes, "bendLines": lines}
}

// across returns where a bend's line first enters a polygon and last leaves it.
func (b Bend) across(polygon [][2]float64) (start, end [2]float64, crosses bool) {
	along := 1 - b.Axis
	var places []float64
	for i, p := range polygon {
		if q := polygon[(i+1)%len(polygon)]; p[b.Axis] < b.At != (q[b.Axis] < b.At) {
			places = append(places, p[along]+(q[along]-p[along])*(b.At-p[b.Axis])/(q[b.Axis]-p[b.Axis]))
		}
	}
	if len(places) == 0 {
		return start, end, false
	}
	start[b.Axis], start[along], end[b.Axis], end[along] = b.At, slices.Min(places), b.At, slices.Max(places)
	return start, end, true
}
