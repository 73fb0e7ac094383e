package script

import (
	"fmt"
	"math"

	"ksupervise/internal/cad/outline"
)

const holeOptions = " depth upToFace axis name enabled counterbore countersink"

func features() functions {
	return functions{
		"fillet": method("radius edges options", func(c *call, s *shape, args []value) any {
			return c.blend(s, "radius", args, args[2].object("enabled"))
		}),
		"chamfer": method("distance edges options", func(c *call, s *shape, args []value) any {
			return c.blend(s, "distance", args, args[2].object("enabled distance2 angleDeg face"))
		}),
		"shell": method("thickness options", func(c *call, s *shape, args []value) any {
			o := args[1].object("face enabled")
			return c.modify(s, o, Recipe{Op: "shell", Amount: args[0].length(), Faces: o.get("face").faceList()})
		}),
		"offsetFaces": method("faces distance", func(c *call, s *shape, args []value) any {
			value{args[1].name, math.Abs(args[1].number())}.length()
			return c.solid(c.name, Recipe{Op: "offset", Faces: args[0].faceList(), Amount: args[1].number()}, s)
		}),
		"hole": method("face options", func(c *call, s *shape, args []value) any {
			o := args[1].object("u v at diameter thread" + holeOptions)
			return c.drill(s, args[0], o, o.drilled(), o)
		}),
		"holes": method("face options", func(c *call, s *shape, args []value) any {
			o := args[1].object("positions diameter thread" + holeOptions)
			positions := o.get("positions").several()
			for _, p := range positions {
				as[map[string]any](p, "{u, v}")
				p.object("u v at")
			}
			return c.drill(s, args[0], o, o.drilled(), positions...)
		}),
		"threadedHole": method("face options", func(c *call, s *shape, args []value) any {
			o := args[1].object("u v at spec" + holeOptions)
			size := o.get("spec").oneOf(keysOf(coarsePitches)...)
			var diameter float64
			_, _ = fmt.Sscanf(size, "M%g", &diameter) // the table's keys have this form
			return c.drill(s, args[0], o, minorDiameter(diameter, coarsePitches[size]), o)
		}),
		"embossText": method("options", embossText),
		"cutout": method("sketch options", func(c *call, s *shape, args []value) any {
			o := args[1].object("face depth upToFace name enabled")
			depth, upTo := o.end()
			if p, ok := args[0].data.(*path); ok {
				args[0].data = &sketch{outline.Filled(p.closed()), p.closed()}
			}
			return c.modify(s, o, args[0].sketch().whole(Recipe{
				Op: "cutout", Sections: []Section{{Outline: args[0].sketch().outline}}, Faces: []Faces{o.get("face").faces()}, Amount: depth, UpTo: upTo,
			}))
		}),
	}
}

// modify records a feature of one shape, which the option enabled can turn off.
func (c *call) modify(s *shape, options value, r Recipe) *shape {
	unnamed := 0
	if r.Name = options.get("name").label(); r.Name == "" && (r.Op == "hole" || r.Op == "cutout") {
		unnamed = 1
		r.Name = fmt.Sprint(r.Op, s.unnamed[r.Op]+1)
	}
	result := c.solid(c.name, r, s)
	result.unnamed[r.Op] += unnamed
	if !options.get("enabled").or(true).flag() {
		result.node = s.node
	}
	return result
}

// blend reads (size, edges), or a list of {edges, size}.
func (c *call) blend(s *shape, sizeName string, args []value, options value) *shape {
	r := Recipe{Op: c.name}
	add := func(size, edges value) {
		b := Blend{Size: size.length(), Size2: options.get("distance2").optionalPositive()}
		if angle := options.get("angleDeg"); angle.given() {
			b.Angle = angle.between(1, 89)
		}
		if face := options.get("face"); face.given() {
			b.Face = new(face.faces())
		}
		if b.Size2 > 0 && b.Angle > 0 {
			reject(InvalidArgs, "", "chamfer takes distance2 or angleDeg, not both.")
		}
		for _, item := range edges.several() {
			text, _ := item.data.(string)
			if match := edgeReference.FindStringSubmatch(text); match != nil && match[1] != s.feature {
				item.must("an edge of this shape, " + s.feature)
			}
			b.Edges = append(b.Edges, item.edges())
		}
		r.Blends = append(r.Blends, b)
	}
	if !is[[]any](args[0]) {
		add(args[0], args[1])
		return c.modify(s, options, r)
	}
	if args[1].given() {
		args[1].must("left out after a list of groups")
	}
	for _, group := range args[0].several() {
		add(group.object("edges "+sizeName).get(sizeName), group.get("edges"))
	}
	return c.modify(s, options, r)
}

// depth returns 0 for 'through'.
func (v value) depth() float64 {
	if v.data == "through" {
		return 0
	}
	as[float64](v, "a number or 'through'")
	return v.length()
}

// coarsePitches are those of ISO 261, in mm.
var coarsePitches = map[string]float64{
	"M1.6": 0.35, "M2": 0.4, "M2.5": 0.45, "M3": 0.5, "M3.5": 0.6, "M4": 0.7, "M5": 0.8, "M6": 1, "M8": 1.25, "M10": 1.5,
	"M12": 1.75, "M14": 2, "M16": 2, "M18": 2.5, "M20": 2.5, "M22": 2.5, "M24": 3, "M27": 3, "M30": 3.5, "M36": 4,
}

// minorDiameter is that of an internal thread of ISO 68-1.
func minorDiameter(nominal, pitch float64) float64 { return nominal - 5*math.Sqrt(3)/8*pitch }

// drilled returns the diameter to drill for the options diameter and thread.
func (v value) drilled() float64 {
	diameter, thread := v.get("diameter").length(), v.get("thread")
	if !thread.given() || thread.data == false {
		return diameter
	}
	if thread.data != true && thread.object("pitch modeled clearance").get("modeled").flag() {
		reject(Unsupported, "Leave out modeled: the hole then has the thread's minor diameter.", "Modelled threads are not supported by this kernelcad.")
	}
	pitch := thread.get("pitch")
	if coarse, ok := coarsePitches[fmt.Sprint("M", diameter)]; ok {
		pitch = pitch.or(coarse)
	}
	return minorDiameter(diameter, pitch.between(0.01, diameter/2)) + 2*thread.get("clearance").or(0.0).between(0, diameter/4)
}

func (c *call) drill(s *shape, face, o value, diameter float64, positions ...value) *shape {
	depth, upTo := o.end()
	h := &Hole{Diameter: diameter, Depth: depth, Axis: o.get("axis").optionalDirection()}
	for _, p := range positions {
		h.Positions = append(h.Positions, p.position())
	}
	wider := func(v value) float64 {
		if v.length() <= diameter {
			v.must("greater than the hole's diameter")
		}
		return v.length()
	}
	bore, sink := o.get("counterbore"), o.get("countersink")
	switch {
	case bore.given() && sink.given():
		reject(InvalidArgs, "", "%s takes a counterbore or a countersink, not both.", c.name)
	case bore.given():
		h.BoreDiameter, h.BoreDepth = wider(bore.object("diameter depth").get("diameter")), bore.get("depth").length()
	case sink.given():
		h.SinkDiameter = wider(sink.object("diameter angleDeg").get("diameter"))
		h.SinkDepth = (h.SinkDiameter - diameter) / 2 / math.Tan(sink.get("angleDeg").or(90.0).between(1, 179)*math.Pi/360)
	}
	if h.Depth > 0 && h.Depth <= h.BoreDepth+h.SinkDepth {
		o.get("depth").must("greater than the depth of the counterbore or countersink")
	}
	h.Threaded = o.get("spec").given() || o.get("thread").or(false).data != false
	return c.modify(s, o, Recipe{Op: "hole", Hole: h, UpTo: upTo, Faces: []Faces{face.faces()}})
}
