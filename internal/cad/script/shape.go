package script

import (
	"maps"
	"math"

	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/outline"
)

// A shape is the script's Shape. Transforms and appearance calls change it in place.
type shape struct {
	feature string
	node    *Node
	look    Appearance
	unnamed map[string]int // holes and cutouts without a name in its history

	finished        bool // it was given a finish itself
	operandsPainted bool // a union in its history kept its operands' looks
}

func (*shape) String() string { return "a Shape" }

func (*shape) methods() functions {
	return merged(transforms(), combinations(), features(), sheetMethods(), appearances(), annotations(), functions{"feaStudy": method("options", feaStudy), "cfdStudy": method("options", cfdStudy)},
		absent("draft lattice projectCurve"))
}

func (v value) shape() *shape { return as[*shape](v, "a Shape") }

// solid records a feature that makes a shape. It looks like its first input.
func (e *engine) solid(kind string, recipe Recipe, inputs ...*shape) *shape {
	s := &shape{feature: e.feature(kind, inputs...), look: finishes["default"], unnamed: map[string]int{}}
	var nodes []*Node
	for _, input := range inputs {
		nodes = append(nodes, input.node)
		s.operandsPainted = s.operandsPainted || input.operandsPainted && (input == inputs[0] || recipe.Op != "subtract")
	}
	if len(inputs) > 0 {
		s.look = inputs[0].look
		maps.Copy(s.unnamed, inputs[0].unnamed)
	}
	s.node = e.node(s.feature, recipe, nodes...)
	e.shapes = append(e.shapes, s)
	return s
}

// moved returns n transformed. Rigid moves in a row become one.
func (e *engine) moved(n *Node, t mesh.Transform) *Node {
	if t.Rigid() {
		var before mesh.Transform
		n, before = unmoved(n)
		t = before.Then(t)
	}
	return e.node(n.Feature, Recipe{Op: "transform", Transform: t}, n)
}

// unmoved splits a node into a shape and the rigid move that ends it.
func unmoved(n *Node) (*Node, mesh.Transform) {
	if n.Op == "transform" && n.Transform.Rigid() {
		return n.Inputs[0], n.Transform
	}
	return n, mesh.Identity()
}

// labels reads the option faceLabels.
func (v value) labels() map[string]Faces {
	if v = v.get("faceLabels"); !v.given() {
		return nil
	}
	labels := map[string]Faces{}
	for name := range as[map[string]any](v, "an object") {
		labels[name] = v.get(name).faces()
	}
	return labels
}

// round returns a circle or, if a count of segments is given, a regular polygon with its first corner on +X.
func round(center mesh.Vec, radius float64, segments value) outline.Outline {
	if !segments.given() {
		return outline.Round(center, radius)
	}
	corners := make([]mesh.Vec, segments.whole(3, 10_000))
	for i := range corners {
		corners[i] = center.Add(mesh.Rotation(zAxis, 360*float64(i)/float64(len(corners)), mesh.Vec{}).Point(xAxis.Scale(radius)))
	}
	return outline.Polygon(corners...)
}

func primitives() functions {
	capped := func(c *call, o outline.Outline, depth, options value) *shape {
		s := extrusion(o, depth.length(), options.object("faceLabels twistAngle"))
		s.Capped = true
		return c.solid("extrude", s)
	}
	return functions{
		"box": {"x y z centered options", func(c *call, args []value) any {
			size := mesh.Vec{args[0].length(), args[1].length(), args[2].length()}
			s := c.solid("box", Recipe{Op: "box", Size: size, Labels: args[4].object("faceLabels").labels()})
			if args[3].flag() {
				s.node = c.moved(s.node, mesh.Translation(size.Scale(-0.5)))
			}
			return s
		}},
		"cylinder": {"height radius segments options", func(c *call, args []value) any {
			if args[2].given() {
				args[2].whole(3, 1e6)
				c.informOnce("feature.cylinder.segments-ignored", "For a prism, use path().circle(0, 0, radius, segments).extrude(height).", "cylinder: segments has no effect; the cylinder is exact.")
			}
			return c.solid("cylinder", Recipe{Op: "cylinder", Size: mesh.Vec{args[1].length(), args[0].length()}, Labels: args[3].object("faceLabels").labels()})
		}},
		"sphere": {"radius", func(c *call, args []value) any {
			return c.solid("sphere", Recipe{Op: "sphere", Size: mesh.Vec{args[0].length()}})
		}},
		"torus": {"majorRadius minorRadius segments", func(c *call, args []value) any {
			if args[1].length() >= args[0].length() {
				args[1].must("less than the major radius")
			}
			if args[2].given() {
				section := Section{Outline: round(xAxis.Scale(args[0].length()), args[1].length(), args[2]), Frame: planeFrames["XZ"]}
				return c.solid("torus", Recipe{Op: "revolve", Sections: []Section{section}, Amount: 360})
			}
			return c.solid("torus", Recipe{Op: "torus", Size: mesh.Vec{args[0].length(), args[1].length()}})
		}},
		"extrudeRect": {"width height depth options", func(c *call, args []value) any {
			return capped(c, roundedRect(args[0].length(), args[1].length(), 0), args[2], args[3])
		}},
		"extrudeCircle": {"radius depth options", func(c *call, args []value) any {
			return capped(c, outline.Round(mesh.Vec{}, args[0].length()), args[1], args[2])
		}},
		"extrudePolygon": {"points depth options", func(c *call, args []value) any {
			polygon := outline.Polygon(args[0].points()...)
			if len(polygon) < 3 {
				args[0].must("at least three different points")
			}
			return capped(c, polygon, args[1], args[2])
		}},
		"extrudeRoundedRect": {"width height radius depth options", extrudeRoundedRect},
		"union":              {"...shapes", func(c *call, args []value) any { return c.combine("union", nil, args[0]) }},
		"selectEdges": {"shape query", func(c *call, args []value) any {
			var edges []any
			c.ask(request{Ask: "edges", Node: args[0].shape().node.Index, Edges: args[1].edges()}, &edges)
			return promised{edges}
		}},
	}
}

func extrudeRoundedRect(c *call, args []value) any {
	width, height, depth := args[0].length(), args[1].length(), args[3].length()
	options := args[4].object("axis faceLabels twistAngle")
	recipe := extrusion(roundedRect(width, height, args[2].between(0, min(width, height)/2)), depth, options)
	axis := options.get("axis").or("z").oneOf("x", "y", "z")
	recipe.Capped = axis == "z"
	frame := map[string]mesh.Transform{
		"x": planeFrames["YZ"], "y": mesh.Frame(mesh.Vec{}, mesh.Vec{-1, 0, 0}, zAxis, yAxis), "z": mesh.Identity(),
	}[axis]
	for i, section := range recipe.Sections {
		recipe.Sections[i].Frame = section.Frame.Then(frame)
	}
	return c.solid("extrude", recipe)
}

// roundedRect is centred on the origin.
func roundedRect(width, height, radius float64) (o outline.Outline) {
	x, y := width/2, height/2
	points := []mesh.Vec{
		{radius - x, -y}, {x - radius, -y}, {x, radius - y}, {x, y - radius},
		{x - radius, y}, {radius - x, y}, {-x, y - radius}, {-x, radius - y},
	}
	for i, from := range points {
		if to := points[(i+1)%8]; to.Sub(from).Len() > outline.Tolerance {
			o = append(o, outline.Bulged(from, to, float64(i%2)*(math.Sqrt2-1)))
		}
	}
	return o
}

func transforms() functions {
	transform := func(params string, read func(args []value) mesh.Transform) function {
		return method(params, func(c *call, s *shape, args []value) any {
			s.node = c.moved(s.node, read(args))
			return s
		})
	}
	about := func(axis mesh.Vec) function {
		return transform("degrees pivot", func(args []value) mesh.Transform { return mesh.Rotation(axis, args[0].number(), args[1].place()) })
	}
	shift := func(c *call, s *shape, by mesh.Vec) any {
		s.node = c.moved(s.node, mesh.Translation(by))
		return promised{s}
	}
	return functions{
		"translate": transform("x y z", func(args []value) mesh.Transform { return mesh.Translation(triple(args, value.number)) }),
		"rotate": transform("axis degrees pivot", func(args []value) mesh.Transform {
			return mesh.Rotation(args[0].direction(), args[1].number(), args[2].place())
		}),
		"rotateX": about(xAxis), "rotateY": about(yAxis), "rotateZ": about(zAxis),
		"alongAxis": transform("axis", func(args []value) mesh.Transform { return mesh.Turning(zAxis, args[0].direction()) }),
		"reflect":   transform("plane", func(args []value) mesh.Transform { return args[0].reflection() }),
		"scale": transform("x y z", func(args []value) mesh.Transform {
			if is[float64](args[0]) && !args[1].given() && !args[2].given() {
				args[1], args[2] = args[0], args[0]
			}
			return mesh.Scaling(triple(args, value.length))
		}),
		"boundingBox": method("options", func(c *call, s *shape, args []value) any {
			args[0].object("exact").get("exact").flag() // the box is always exact
			return promised{describe(c.bounds(s.node))}
		}),
		"recenter": method("axes", func(c *call, s *shape, args []value) any {
			by := c.bounds(s.node).Center().Scale(-1)
			for i, axis := range []string{"x", "y", "z"} {
				if !args[0].object("x y z").get(axis).or(true).flag() {
					by[i] = 0
				}
			}
			return shift(c, s, by)
		}),
		"seatOnFloor": method("options", func(c *call, s *shape, args []value) any {
			var by mesh.Vec
			box := c.bounds(s.node)
			if args[0].object("center").get("center").or(true).flag() {
				by = box.Center().Scale(-1)
			}
			by[2] = -box.Min[2]
			return shift(c, s, by)
		}),
	}
}

// triple reads three numbers, or one list of three.
func triple(args []value, read func(value) float64) mesh.Vec {
	if is[[]any](args[0]) && !args[1].given() && !args[2].given() {
		args[0].vec()
		args = args[0].list()
	}
	return mesh.Vec{read(args[0]), read(args[1]), read(args[2])}
}

func (v value) reflection() mesh.Transform {
	plane, offset := v.plane()
	normal := normals[plane]
	return mesh.Scaling(mesh.Vec{1, 1, 1}.Sub(normal.Scale(2))).Then(mesh.Translation(normal.Scale(2 * offset)))
}

func (e *engine) bounds(n *Node) (box mesh.Box) {
	e.ask(request{Ask: "bounds", Node: n.Index}, &box)
	return box
}

func describe(box mesh.Box) map[string]any {
	return map[string]any{"min": box.Min, "max": box.Max, "size": box.Size(), "center": box.Center()}
}
