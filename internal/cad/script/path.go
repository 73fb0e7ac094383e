package script

import (
	"math"
	"slices"

	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/outline"
)

// A path is an outline that is being drawn.
type path struct {
	pen      *mesh.Vec
	segments outline.Outline
}

func (*path) String() string { return "a path that is not closed" }

func xy(args []value) mesh.Vec { return mesh.Vec{args[0].number(), args[1].number()} }

func (v value) points() (points []mesh.Vec) {
	for _, item := range v.list() {
		points = append(points, item.point())
	}
	return points
}

func (*path) methods() functions {
	draw := func(params string, next func(c *call, p *path, args []value) outline.Segment) function {
		return method(params, func(c *call, p *path, args []value) any {
			if p.pen == nil {
				reject(InvalidArgs, "", "%s: a path starts with moveTo.", c.name)
			}
			s := next(c, p, args)
			if s.End().Sub(*p.pen).Len() > outline.Tolerance {
				p.segments, p.pen = append(p.segments, s), new(s.End())
			} else if s.Kind != outline.Line {
				reject(InvalidArgs, "Draw it in two pieces, or use circle.", "%s ends where it starts.", c.name)
			}
			return p
		})
	}
	// arc draws to (x, y) with a bulge that depends on the chord.
	arc := func(params string, bulge func(c *call, p *path, chord mesh.Vec, args []value) float64) function {
		return draw("x y "+params, func(c *call, p *path, args []value) outline.Segment {
			chord := xy(args).Sub(*p.pen)
			if chord.Len() <= outline.Tolerance {
				return outline.Segment{Kind: outline.Arc, Points: []mesh.Vec{*p.pen}}
			}
			return outline.Bulged(*p.pen, xy(args), bulge(c, p, chord, args[2:]))
		})
	}
	bezier := func(c *call, p *path, args []value) outline.Segment {
		s := outline.Segment{Kind: outline.Bezier, Points: []mesh.Vec{*p.pen}}
		for _, arg := range args {
			s.Points = append(s.Points, arg.point())
		}
		return s
	}
	return merged(absent("nurbsSegment hermiteG2"), ellipses(), functions{
		"moveTo": method("x y", func(_ *call, p *path, args []value) any {
			if p.pen != nil {
				reject(InvalidArgs, "Make a path for each outline.", "moveTo: a path has only one outline.")
			}
			p.pen = new(xy(args))
			return p
		}),
		"lineTo":   draw("x y", func(_ *call, p *path, args []value) outline.Segment { return outline.Bulged(*p.pen, xy(args), 0) }),
		"bulgeArc": arc("bulge", func(_ *call, _ *path, _ mesh.Vec, args []value) float64 { return args[0].number() }),
		"sagittaArc": arc("sagitta", func(_ *call, _ *path, chord mesh.Vec, args []value) float64 {
			return -2 * args[0].number() / chord.Len()
		}),
		"radiusArc": arc("radius", func(_ *call, _ *path, chord mesh.Vec, args []value) float64 {
			sine := chord.Len() / 2 / args[0].number()
			if math.Abs(sine) > 1+1e-9 {
				args[0].must("at least half the distance between the ends")
			}
			return -math.Tan(math.Asin(min(1, max(-1, sine))) / 2)
		}),
		"tangentArc": arc("", func(c *call, p *path, chord mesh.Vec, _ []value) float64 {
			heading := p.heading(c)
			if heading.Angle(chord) > 179.999 {
				reject(InvalidArgs, "", "tangentArc: the end lies straight behind the pen.")
			}
			return math.Tan(math.Atan2(heading.Cross(chord)[2], heading.Dot(chord)) / 2)
		}),
		"threePointsArc": draw("x y midX midY", func(_ *call, p *path, args []value) outline.Segment {
			if xy(args).Sub(*p.pen).Cross(xy(args[2:]).Sub(*p.pen)).Len() < 1e-9 {
				reject(InvalidArgs, "The end point comes first, then a point on the arc.", "threePointsArc: the three points lie on one line.")
			}
			return outline.Segment{Kind: outline.Arc, Points: []mesh.Vec{*p.pen, xy(args[2:]), xy(args)}}
		}),
		"bezierTo":     draw("control1 control2 end", bezier),
		"quadraticTo":  draw("control end", bezier),
		"smoothSpline": draw("x y options", smoothSpline),
		"spline": draw("points", func(_ *call, p *path, args []value) outline.Segment {
			points := distinct(args[0], args[0].points())
			if points[0].Sub(*p.pen).Len() > 1e-6 {
				args[0].must("a list that starts at the pen")
			}
			points[0] = *p.pen
			return outline.Segment{Kind: outline.Spline, Points: points}
		}),
		"label": method("name", func(_ *call, p *path, args []value) any {
			if len(p.segments) == 0 {
				reject(InvalidArgs, "", "label names the segment before it, and there is none.")
			}
			p.segments[len(p.segments)-1].Label = args[0].text()
			return p
		}),
		"close": method("", func(c *call, p *path, _ []value) any { return c.sketch(p.closed()) }),
		"circle": method("x y radius segments", func(c *call, p *path, args []value) any {
			if len(p.segments) > 0 {
				reject(InvalidArgs, "Make a path for each outline.", "circle: the path has other segments already.")
			}
			return c.sketch(round(xy(args), args[2].length(), args[3]))
		}),
	})
}

// smoothSpline is one cubic whose inner poles lie a quarter of the chord from its ends.
func smoothSpline(c *call, p *path, args []value) outline.Segment {
	o, end, leaving := args[2].object("startTangent endTangent"), xy(args), xAxis
	if len(p.segments) > 0 {
		leaving = p.heading(c)
	}
	quarter := end.Sub(*p.pen).Len() / 4
	return outline.Segment{Kind: outline.Bezier, Points: []mesh.Vec{
		*p.pen, p.pen.Add(o.get("startTangent").tangent(leaving).Scale(quarter)), end.Sub(o.get("endTangent").tangent(xAxis).Scale(quarter)), end,
	}}
}

// tangent reads a direction in the plane, as [x, y] or in degrees from +X.
func (v value) tangent(fallback mesh.Vec) mesh.Vec {
	switch {
	case !v.given():
		return fallback
	case is[float64](v):
		return mesh.Rotation(zAxis, v.number(), mesh.Vec{}).Direction(xAxis)
	case v.point().Len() < 1e-12:
		reject(InvalidArgs, "", "%s must be a direction; got the zero vector.", v.name)
	}
	return v.point().Unit()
}

func (p *path) heading(c *call) mesh.Vec {
	if len(p.segments) == 0 {
		reject(InvalidArgs, "", "%s continues the segment before it, and there is none.", c.name)
	}
	return p.segments[len(p.segments)-1].Heading()
}

func (p *path) closed() outline.Outline {
	o := p.segments.Transformed(mesh.Identity())
	if len(o) > 0 {
		start, last := o[0].Points[0], o[len(o)-1].Points
		if p.pen.Sub(start).Len() > 1e-6 {
			o = append(o, outline.Bulged(*p.pen, start, 0))
		} else {
			last[len(last)-1] = start
		}
	}
	if len(o) < 3 && !slices.ContainsFunc(o, func(s outline.Segment) bool { return s.Kind != outline.Line }) {
		reject(InvalidArgs, "", "close: the path encloses no area.")
	}
	return o
}

// distinct drops repeated points, and demands that two remain.
func distinct(v value, points []mesh.Vec) []mesh.Vec {
	if points = slices.CompactFunc(points, func(a, b mesh.Vec) bool { return a.Sub(b).Len() < 1e-6 }); len(points) < 2 {
		v.must("at least two different points")
	}
	return points
}
