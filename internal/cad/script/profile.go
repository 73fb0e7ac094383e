package script

import (
	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/outline"
)

// A ProfileHost works on flat shapes for a script.
type ProfileHost interface {
	// CombineProfiles returns the union, subtract or intersect of the first profile with the others.
	CombineProfiles(op string, profiles []outline.Profile) (outline.Profile, error)
	// FillOutlines returns the area round which the outlines of a text wind.
	FillOutlines(outlines []outline.Outline) (outline.Profile, error)
	// Font reads a font file.
	Font(path string) ([]byte, error)
	// Blank returns the outline of a flat sheet that lies on the XY plane.
	Blank(n *Node, thickness float64) (outline.Profile, error)
}

func sketchTransforms() functions {
	transform := func(params string, read func(args []value) mesh.Transform) function {
		return method(params, func(c *call, s *sketch, args []value) any { return c.sketchOf(s.profile.Transformed(read(args))) })
	}
	center := func(v value) mesh.Vec { return v.or([]any{0.0, 0.0}).point() }
	return functions{
		"translate": transform("dx dy", func(args []value) mesh.Transform { return mesh.Translation(xy(args)) }),
		"rotate":    transform("degrees center", func(args []value) mesh.Transform { return mesh.Rotation(zAxis, args[0].number(), center(args[1])) }),
		"scale": transform("factor center", func(args []value) mesh.Transform {
			k := args[0].length()
			return mesh.Scaling(mesh.Vec{k, k, 1}).Then(mesh.Translation(center(args[1]).Scale(1 - k)))
		}),
		"reflect": transform("axis", func(args []value) mesh.Transform {
			return mesh.Scaling(pick(args[0], map[string]mesh.Vec{"x": {1, -1, 1}, "y": {-1, 1, 1}}))
		}),
	}
}

func sketchBooleans() functions {
	boolean := method("...sketches", func(c *call, s *sketch, args []value) any {
		r := request{Ask: "combineProfiles", Text: c.name, Profiles: []outline.Profile{s.profile}}
		for _, other := range args[0].several() {
			r.Profiles = append(r.Profiles, other.sketch().profile)
		}
		var result outline.Profile
		switch c.ask(r, &result); {
		case len(result) == 0:
			reject("feature.sketch-boolean.empty", "Check the sketches' sizes and places.", "%s leaves nothing of the sketch.", c.name)
		case len(result) > 1:
			reject("feature.sketch-boolean.split", "Extrude the sketches, and combine the solids.", "%s gives %d separate pieces, and a sketch must be one.", c.name, len(result))
		}
		return promised{c.sketchOf(result)}
	})
	return functions{"union": boolean, "subtract": boolean, "intersect": boolean}
}

// ellipses are calls of a path.
func ellipses() functions {
	return functions{
		"ellipse": method("x y rx ry options", func(c *call, p *path, args []value) any {
			if len(p.segments) > 0 {
				reject(InvalidArgs, "Make a path for each outline.", "ellipse: the path has other segments already.")
			}
			return c.sketch(outline.Oval(xy(args), args[2].length(), args[3].length(), args[4].object("rotationDeg").get("rotationDeg").numberOr(0)))
		}),
		"ellipseArc": method("x y rx ry options", func(_ *call, p *path, args []value) any {
			if p.pen == nil {
				reject(InvalidArgs, "", "ellipseArc: a path starts with moveTo.")
			}
			if xy(args).Sub(*p.pen).Len() <= outline.Tolerance {
				reject(InvalidArgs, "Draw it in two pieces, or use ellipse.", "ellipseArc ends where it starts.")
			}
			o := args[4].object("rotationDeg largeArc clockwise")
			s, ok := outline.EllipseBetween(*p.pen, xy(args), args[2].length(), args[3].length(),
				o.get("rotationDeg").numberOr(0), o.get("largeArc").flag(), o.get("clockwise").flag())
			if !ok {
				reject(InvalidArgs, "Make the radii larger, or move the end closer.", "ellipseArc: an ellipse of radii %g and %g does not reach from the pen to the end.", args[2].number(), args[3].number())
			}
			p.segments, p.pen = append(p.segments, s), new(s.End())
			return p
		}),
	}
}
