package script

import (
	"math"
	"reflect"

	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/outline"
)

// A sketch is a flat area: most often what lies inside one closed outline.
type sketch struct {
	profile outline.Profile
	outline outline.Outline // the profile's first
}

func (*sketch) String() string { return "a Sketch" }

func (e *engine) sketch(o outline.Outline) *sketch { return e.sketchOf(outline.Filled(o)) }

func (e *engine) sketchOf(p outline.Profile) *sketch {
	e.feature("sketch")
	return &sketch{p, p[0].Outer}
}

// whole returns a recipe that was written for the sketch's first outline, made to apply to all of the sketch.
func (s *sketch) whole(r Recipe) Recipe {
	if !s.profile.Plain() {
		r.Profile = s.profile
	}
	return r
}

func (v value) sketch() *sketch { return as[*sketch](v, "a Sketch") }

func (*sketch) methods() functions {
	return merged(sketchTransforms(), sketchBooleans(), functions{
		"extrude": method("depth options", func(c *call, s *sketch, args []value) any {
			value{args[0].name, math.Abs(args[0].number())}.length()
			return c.solid("extrude", s.whole(extrusion(s.outline, args[0].number(), args[1].object("faceLabels twistAngle"))))
		}),
		"revolve": method("options", func(c *call, s *sketch, args []value) any {
			o := args[0].object("angleDeg axis faceLabels")
			r := Recipe{Op: "revolve", Sections: []Section{{s.outline, planeFrames["XZ"]}}, Amount: o.get("angleDeg").or(360.0).between(0.01, 360), Labels: o.labels()}
			if axis := o.get("axis"); axis.given() {
				as[map[string]any](axis, "{through: [x, y], direction: [dx, dy]}")
				r.Through, r.Axis = axis.object("through direction").get("through").point(), axis.get("direction").point().Unit()
				if r.Axis == (mesh.Vec{}) {
					axis.get("direction").must("a direction, and not zero")
				}
			}
			return c.solid("revolve", s.whole(r))
		}),
		"sweep": method("rail options", sweep),
		"loft":  method("sketches options", loft),
	})
}

var planeFrames = map[string]mesh.Transform{
	"XY": mesh.Identity(),
	"XZ": mesh.Frame(mesh.Vec{}, xAxis, zAxis, mesh.Vec{0, -1, 0}),
	"YZ": mesh.Frame(mesh.Vec{}, yAxis, zAxis, xAxis),
}

// extrusion is a prism, or with a twist a loft through a section every 5 degrees.
func extrusion(o outline.Outline, depth float64, options value) Recipe {
	r := Recipe{Op: "extrude", Amount: depth, Sections: []Section{{o, mesh.Identity()}}, Labels: options.labels()}
	if twist := options.get("twistAngle").or(0.0).between(-1440, 1440); twist != 0 {
		r.Op, r.Paired = "loft", true
		steps := max(4, math.Ceil(math.Abs(twist)/5))
		for i := 1.0; i <= steps; i++ {
			r.Sections = append(r.Sections, Section{o, mesh.Rotation(zAxis, twist*i/steps, mesh.Vec{}).Then(mesh.Translation(zAxis.Scale(depth * i / steps)))})
		}
	}
	return r
}

func loft(c *call, first *sketch, args []value) any {
	o := args[1].object("spacing planes ruled twistDeg faceLabels")
	r := Recipe{Op: "loft", Ruled: o.get("ruled").flag(), Paired: true, Sections: []Section{{Outline: first.outline}}, Labels: o.labels()}
	for _, other := range args[0].several() {
		r.Sections = append(r.Sections, Section{Outline: other.sketch().outline})
		same := reflect.DeepEqual(other.sketch().profile, first.profile)
		if !same && (!first.profile.Plain() || !other.sketch().profile.Plain()) {
			reject(Unsupported, "Loft the outer outlines and the holes apart, and subtract.", "loft: different sketches with holes or several pieces are not supported.")
		}
		r.Paired = r.Paired && same
	}
	planes := o.get("planes").or([]any{}).list()
	if o.get("planes").given() && len(planes) != len(r.Sections) {
		o.get("planes").must("a list with one plane for each sketch")
	}
	if len(planes) > 0 && o.get("spacing").given() {
		c.warn("feature.loft.spacing-ignored", "Leave out one of them.", "loft: planes place the sketches, so spacing has no effect.")
	}
	for i := range r.Sections {
		turn := o.get("twistDeg").numberOr(0) * float64(i) / float64(len(r.Sections)-1)
		place := mesh.Translation(zAxis.Scale(float64(i) * o.get("spacing").numberOr(10)))
		if len(planes) > 0 {
			plane := planes[i].object("plane origin rotationDeg")
			turn += plane.get("rotationDeg").numberOr(0)
			place = pick(plane.get("plane"), planeFrames).Then(mesh.Translation(plane.get("origin").place()))
		}
		r.Sections[i].Frame = mesh.Rotation(zAxis, turn, mesh.Vec{}).Then(place)
	}
	return c.solid("loft", first.whole(r))
}

func sweep(c *call, s *sketch, args []value) any {
	o := args[1].object("spine section frenet transitionMode faceLabels")
	var points []mesh.Vec
	for _, item := range args[0].list() {
		points = append(points, item.vec())
	}
	points = distinct(args[0], points)
	spine := o.get("spine").or("polyline").oneOf("polyline", "smooth", "helix")
	r := Recipe{
		Op: "sweep", Frenet: o.get("frenet").or(spine == "helix").flag(), Labels: o.labels(),
		Round: o.get("transitionMode").or("right").oneOf("right", "round") == "round",
	}
	if spine == "helix" {
		transverse := o.get("section").or("axial").oneOf("axial", "transverse") == "transverse"
		if screw, ok := screwSweep(s.outline, points, transverse); ok {
			if screw.Labels = r.Labels; !r.Frenet || r.Round {
				c.informOnce("feature.sweep.option-ignored", "Leave them out.", "sweep: frenet and transitionMode have no effect on a screw motion.")
			}
			return c.solid("sweep", s.whole(screw))
		}
		c.warn(InvalidArgs, "Pass the result of helix(), or use spine: 'smooth'.", "sweep: the rail is no helix, so the sketch is swept square to a spline through its points.")
	} else if o.get("section").given() {
		reject(InvalidArgs, "", "sweep: section needs spine: 'helix'.")
	}
	heading := points[1].Sub(points[0])
	if spine == "polyline" {
		for i := range points[1:] {
			r.Rail = append(r.Rail, outline.Bulged(points[i], points[i+1], 0))
		}
	} else {
		r.Rail = outline.Outline{{Kind: outline.Spline, Points: points}}
		poles, _ := outline.Interpolate(points)
		heading = poles[1].Sub(poles[0])
	}
	r.Sections = []Section{{s.outline, mesh.Turning(zAxis, heading).Then(mesh.Translation(points[0]))}}
	return c.solid("sweep", s.whole(r))
}
