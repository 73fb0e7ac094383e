package script

import "ksupervise/internal/cad/mesh"

const copyLimit = 2000

func combinations() functions {
	boolean := func(op string) function {
		return method("...shapes", func(c *call, s *shape, args []value) any { return c.combine(op, s, args[0]) })
	}
	return functions{
		"union": boolean("union"), "subtract": boolean("subtract"), "intersect": boolean("intersect"),
		"mirror": method("plane", func(c *call, s *shape, args []value) any {
			return c.pattern("mirror", s, []mesh.Transform{mesh.Identity(), args[0].reflection()})
		}),
		"patternLinear": method("options", func(c *call, s *shape, args []value) any { return c.pattern("pattern", s, args[0].row()) }),
		"patternGrid": method("options", func(c *call, s *shape, args []value) any {
			xs, ys := args[0].object("x y").get("x").row(), args[0].get("y").row()
			if len(xs)*len(ys) > copyLimit {
				reject(Limit, "", "patternGrid would make %d copies; the limit is %d.", len(xs)*len(ys), copyLimit)
			}
			var places []mesh.Transform
			for _, x := range xs {
				for _, y := range ys {
					places = append(places, x.Then(y))
				}
			}
			return c.pattern("pattern", s, places)
		}),
		"patternCircular": method("options", func(c *call, s *shape, args []value) any {
			o := args[0].object("count axis angleDeg pivot")
			places := make([]mesh.Transform, o.get("count").whole(2, copyLimit))
			step := o.get("angleDeg").numberOr(360) / float64(len(places))
			if step == 0 {
				o.get("angleDeg").must("other than 0")
			}
			for i := range places {
				places[i] = mesh.Rotation(o.get("axis").direction(), step*float64(i), o.get("pivot").place())
			}
			return c.pattern("pattern", s, places)
		}),
	}
}

// combine records a Boolean operation on first, which may be nil, and a list of shapes.
func (e *engine) combine(op string, first *shape, others value) *shape {
	var inputs []*shape
	if first != nil {
		inputs = append(inputs, first)
	}
	for _, other := range others.several() {
		inputs = append(inputs, other.shape())
	}
	r := Recipe{Op: op}
	if op == "union" {
		for i, input := range inputs {
			if input.finished {
				r.Finished = append(r.Finished, i)
			}
		}
		inputs = e.keepLooks(inputs)
	}
	return e.solid("boolean", r, inputs...)
}

// row reads {count, direction, spacing}.
func (v value) row() []mesh.Transform {
	places := make([]mesh.Transform, v.object("count direction spacing").get("count").whole(2, copyLimit))
	if v.get("spacing").number() == 0 {
		v.get("spacing").must("other than 0")
	}
	for i := range places {
		places[i] = mesh.Translation(v.get("direction").direction().Scale(v.get("spacing").number() * float64(i)))
	}
	return places
}

// pattern fuses copies of a shape.
func (e *engine) pattern(kind string, s *shape, places []mesh.Transform) *shape {
	var copies []*Node
	for _, place := range places {
		copies = append(copies, e.moved(s.node, place))
	}
	result := e.solid(kind, Recipe{Op: "pattern"}, s)
	result.node = e.node(result.feature, Recipe{Op: "pattern"}, copies...)
	return result
}
