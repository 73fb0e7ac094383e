package script

import (
	"math"

	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/outline"
)

// A Screw moves an outline round the Z axis and along it. Recipe.Transform then puts the result in its place.
type Screw struct {
	Radius     float64 // of the rail, which starts on +X
	Turns      float64 // negative if clockwise
	Height     float64
	Transverse bool // the outline is the cross-section, and does not lie in a plane through the axis
}

func helix(_ *call, args []value) any {
	o := args[0].object("radius pitch turns axis pointsPerTurn startAngle")
	radius, pitch, turns := o.get("radius").length(), o.get("pitch").number(), o.get("turns").between(0.01, 200)
	steps := math.Ceil(turns * float64(o.get("pointsPerTurn").or(32.0).whole(4, 360)))
	// About Y this frame is left-handed, as the Node kernelCAD's is.
	frame := pick(o.get("axis").or("Z"), map[string]mesh.Transform{
		"X": planeFrames["YZ"], "Y": mesh.Frame(mesh.Vec{}, xAxis, zAxis, yAxis), "Z": mesh.Identity(),
	})
	startDegrees := o.get("startAngle").numberOr(0) * 180 / math.Pi
	var points []mesh.Vec
	for i := 0.0; i <= steps; i++ {
		turn := mesh.Rotation(zAxis, startDegrees+360*turns*i/steps, mesh.Vec{})
		points = append(points, turn.Then(frame).Point(mesh.Vec{radius, 0, pitch * turns * i / steps}))
	}
	return points
}

// screwSweep returns the recipe for a sweep along the helix on which the points lie, if there is one.
func screwSweep(o outline.Outline, points []mesh.Vec, transverse bool) (Recipe, bool) {
	if len(points) < 3 {
		return Recipe{}, false
	}
	axes := []mesh.Vec{zAxis, xAxis, yAxis}
	if len(points) > 3 {
		// On any helix, the changes of direction between evenly spaced points are square to the axis.
		bend := func(i int) mesh.Vec { return points[i-1].Add(points[i+1]).Sub(points[i].Scale(2)) }
		axis := bend(1).Cross(bend(2)).Unit()
		axes = append(axes, axis.Scale(math.Copysign(1, axis.Dot(points[1].Sub(points[0])))))
	}
	for _, axis := range axes {
		if screw, frame, ok := fitScrew(points, axis); ok {
			section := Section{Outline: o, Frame: planeFrames["XZ"].Then(mesh.Translation(xAxis.Scale(screw.Radius)))}
			if screw.Transverse = transverse; transverse {
				section.Frame = mesh.Identity()
			}
			return Recipe{Op: "screw", Screw: &screw, Sections: []Section{section}, Transform: frame}, true
		}
	}
	return Recipe{}, false
}

// fitScrew finds the helix about that direction which passes through the points.
func fitScrew(points []mesh.Vec, axis mesh.Vec) (s Screw, frame mesh.Transform, ok bool) {
	flat := func(p mesh.Vec) mesh.Vec { return p.Sub(axis.Scale(p.Sub(points[0]).Dot(axis))) }
	center, _, _ := outline.Segment{Kind: outline.Arc, Points: []mesh.Vec{points[0], flat(points[1]), flat(points[2])}}.Circular()
	outward := points[0].Sub(center)
	frame, s.Radius = mesh.Frame(center, outward.Unit(), axis.Cross(outward.Unit()), axis), outward.Len()
	if !(s.Radius < 1e7) || !frame.Rigid() { // the points lie on a line
		return s, frame, false
	}
	local, angles := make([]mesh.Vec, len(points)), make([]float64, len(points))
	inverse := frame.Inverse()
	for i, p := range points {
		local[i] = inverse.Point(p)
		if i > 0 {
			angles[i] = angles[i-1] + math.Remainder(math.Atan2(local[i][1], local[i][0])-angles[i-1], 2*math.Pi)
		}
	}
	angle := angles[len(points)-1]
	s.Turns, s.Height = angle/(2*math.Pi), local[len(points)-1][2]
	for i, p := range local {
		if !(math.Abs(math.Hypot(p[0], p[1])-s.Radius)+math.Abs(p[2]-s.Height*angles[i]/angle) < 1e-5) {
			return s, frame, false
		}
	}
	return s, frame, true
}
