package model

import (
	"math"
	"testing"

	"ksupervise/diag"
)

// lens is the area that two circles of radius 1 share when each passes through the other's centre.
var lens = 2*pi/3 - math.Sqrt(3)/2

// drilled is the volume that a radial hole of radius r takes from a cylinder, from its surface to its axis.
func drilled(radius, r float64) (volume float64) {
	const steps = 1000
	for i := 0.5; i < steps; i++ {
		sin, cos := math.Sincos(pi * i / steps)
		volume += 2 * r * r * sin * sin * math.Sqrt(radius*radius-r*r*cos*cos) * pi / steps
	}
	return volume
}

// stretched is the area that a bend adds to the section of a sheet, whose middle lies outside its neutral layer.
func stretched(degrees, thickness, kFactor float64) float64 {
	return degrees * pi / 180 * thickness * thickness * (0.5 - kFactor)
}

// These join the tables of TestFormulas and TestImpossibleGeometryIsAnErrorAtItsLine.
func init() {
	formulas["ellipses"] = []formula{
		{code: `path().ellipse(1, 2, 5, 3).extrude(2)`, volume: 30 * pi, bounds: box(-4, -1, 0, 6, 5, 2), within: 1e-6},
		{code: `path().ellipse(0, 0, 3, 5, {rotationDeg: 90}).extrude(1)`, volume: 15 * pi, bounds: box(-5, -3, 0, 5, 3, 1), within: 1e-6},
		{code: `path().ellipse(10, 0, 2, 3).revolve()`, volume: 120 * pi * pi, within: 1e-6},
		{code: `path().moveTo(0,0).lineTo(4,0).ellipseArc(0,2, 4,2).close().extrude(1)`, volume: 2 * pi, bounds: box(0, 0, 0, 4, 2, 1)},
		{code: `path().moveTo(0,0).lineTo(4,0).ellipseArc(0,2, 2,4, {rotationDeg: 90, clockwise: true}).close().extrude(1)`, volume: 8 - 2*pi},
		{code: `path().moveTo(0,0).lineTo(4,0).ellipseArc(0,2, 4,2, {largeArc: true, clockwise: true}).close().extrude(1)`, volume: 6 * pi, bounds: box(-4, -2, 0, 4, 2, 1)},
		{code: `path().moveTo(0,0).lineTo(2,0).ellipseArc(0,2, 2,2).close().reflect('x').extrude(1)`, volume: pi, bounds: box(0, -2, 0, 2, 0, 1)},
		{code: `path().moveTo(4,0).ellipseArc(-4,0, 4,2).tangentArc(4,0).close().reflect('x').extrude(1)`, volume: 12 * pi, bounds: box(-4, -2, 0, 4, 4, 1)},
	}
	formulas["sketches"] = []formula{
		{code: `rect(4, 2).translate(3, 0).rotate(90, [1, 0]).extrude(1)`, volume: 8, bounds: box(0, 0, 0, 2, 4, 1)},
		{code: `((s) => (s.scale(9), s.scale(2, [2, 1])))(rect(4, 2)).extrude(1)`, volume: 32, bounds: box(-6, -3, 0, 2, 1, 1)},
		{code: `(await disc(1).union(disc(1).translate(1, 0))).extrude(1)`, volume: 2*pi - lens},
		{code: `(await disc(1).intersect([disc(1).translate(1, 0), rect(9, 9).translate(0, 4.5)])).extrude(1)`, volume: lens / 2},
		{code: `(await rect(4, 2).union(rect(4, 2).reflect('x').translate(4, 0))).extrude(1).fillet(0.5, {parallel: 'Z'})`, volume: 16 - corner},
		{code: `(await rect(20, 10).subtract([disc(1), rect(2, 2).translate(5, 0), path().ellipse(-5, 0, 1, 2)])).reflect('y').extrude(-2)`, volume: 2 * (196 - 3*pi), within: 1e-6},
		{code: `(await path().ellipse(0, 0, 4, 2).subtract(rect(8, 8).translate(4, 4))).extrude(1)`, volume: 6 * pi},
		{code: `(await path().moveTo(0,0).spline([[0,0], [3,3], [6,0]]).close().subtract(rect(6, 9))).extrude(1)`, volume: 6},
		{code: `(await rect(6, 9).intersect(path().moveTo(0,0).quadraticTo([3,6], [6,0]).close())).extrude(1)`, volume: 6},
		{code: `(await disc(2).subtract(disc(1))).translate(10, 0).revolve()`, volume: 60 * pi * pi},
		{code: `(await disc(2).subtract(disc(1))).sweep([[0,0,0], [0,0,10], [10,0,10]])`, volume: 60 * pi},
		{code: `(await rect(4, 4).subtract(rect(2, 1))).extrude(10, {twistAngle: 20})`, volume: 140, within: 1e-4},
		{code: `plate().cutout(await disc(5).subtract(disc(3)), {face: 'top', depth: 2})`, volume: 12000 - 32*pi},
		{code: `(await path().moveTo(0,0).lineTo(9,0).label('base').lineTo(0,9).close().subtract(rect(2, 2))).extrude(4).hole('base', {diameter: 2, depth: 1})`, volume: 158 - pi},
	}
	mistakes["sketches"] = []mistake{
		{`path().moveTo(0,0).ellipseArc(9,0, 4,2)`, "feature.invalid-args", "does not reach"},
		{`disc(1).subtract(disc(2))`, "feature.sketch-boolean.empty", "nothing"},
		{`disc(1).intersect([disc(1).translate(5, 0), disc(1)])`, "feature.sketch-boolean.empty", "nothing"},
		{`rect(9, 1).subtract(disc(2))`, "feature.sketch-boolean.split", "2 separate"},
		{`disc(1).union(disc(1).translate(5, 0))`, "feature.sketch-boolean.split", "2 separate"},
		{`(await disc(2).subtract(disc(1))).loft(disc(1))`, "feature.unsupported", "with holes"},
	}

	const (
		round = "{ofSurfaceType: 'CYLINDER'}"
		tube  = "cylinder(20, 10).subtract(cylinder(20, 6))"
	)
	formulas["placed holes"] = []formula{
		{code: `cylinder(20, 10).hole(` + round + `, {at: {angleDeg: 0, z: 10}, diameter: 4, depth: 'through'})`, volume: 2000*pi - 2*drilled(10, 2), within: 1e-6},
		{code: `cylinder(20, 10).translate(5, 5, 5).hole(` + round + `, {at: [5, 15.3, 9], diameter: 4, depth: 10})`, volume: 2000*pi - drilled(10, 2), within: 1e-6},
		{code: tube + `.hole(` + round + `, {at: {angleDeg: 30, z: 5}, diameter: 4, depth: 'through'}).intersect(box(20, 30, 20).translate(0, -15, 0))`, volume: 640*pi - drilled(10, 2) + drilled(6, 2), within: 1e-6},
		{code: tube + `.holes(` + round + `, {positions: [{at: [0, 6, 5]}, {at: [0, -6, 15]}], diameter: 4, depth: 2})`, volume: 1280*pi - 2*(32*pi-drilled(6, 2)), within: 1e-6},
		{code: `cylinder(20, 10).hole(` + round + `, {at: {angleDeg: 90, z: 10}, diameter: 2, depth: 5, counterbore: {diameter: 6, depth: 2}})`, volume: 2000*pi - (drilled(10, 3) - 72*pi) - 3*pi, within: 1e-6},
		{code: `sphere(5).hole({ofSurfaceType: 'SPHERE'}, {at: [0, 0, 5], diameter: 6, depth: 'through'})`, volume: pi / 6 * 512},
		{code: `plate().hole('top', {u: -5, axis: [1, 0, -1], diameter: 4, depth: 'through'})`, volume: 12000 - 40*pi*math.Sqrt2, within: 1e-6},
		{code: `removed(plate().hole({parallelTo: 'XY'}, {at: [5, 6, 0], diameter: 2, depth: 3}))`, volume: 3 * pi, bounds: box(4, 5, 0, 6, 7, 3)},
		{code: `ell().hole({atZ: 20}, {diameter: 2, upToFace: {atZ: 5, byNormal: 'Z'}})`, volume: 1750 - 15*pi},
		{code: `plate().holes('top', {positions: [{u: 5}, {u: -5}], diameter: 2, upToFace: 'bottom'})`, volume: 12000 - 20*pi},
		{code: `ell().cutout(rect(2, 3), {face: {atZ: 20}, upToFace: {atZ: 5, byNormal: 'Z'}})`, volume: 1750 - 90},
		{code: `plate().chamfer(9, {atX: 40, atZ: 0}).hole('top', {u: 15, diameter: 2, upToFace: {byNormal: [1, 0, -1]}})`, volume: 12000 - 1215 - 6*pi, within: 1e-6},
		{code: `plate().chamfer(9, {atX: 40, atZ: 10}).cutout(rect(2, 2), {face: 'left', upToFace: {byNormal: [1, 0, 1]}})`, volume: 12000 - 1215 - 144},
	}
	mistakes["placed holes"] = []mistake{
		{`cylinder(20, 10).hole(` + round + `, {at: [11, 0, 5], diameter: 1, depth: 1})`, "feature.invalid-args", "1 mm from the face"},
		{`cylinder(20, 10).hole(` + round + `, {at: {angleDeg: 0, z: 22}, diameter: 1, depth: 1})`, "feature.invalid-args", "2 mm from the face"},
		{`cylinder(20, 10).rotateX(90).hole(` + round + `, {at: {angleDeg: 0, z: 0}, diameter: 1, depth: 1})`, "feature.invalid-args", "parallel to Z"},
		{`plate().hole('top', {axis: 'Z', diameter: 1, depth: 1})`, "feature.invalid-args", "does not point into"},
		{`plate().hole('top', {u: 1, at: [1, 1, 10], diameter: 1, depth: 1})`, "feature.invalid-args", "not both"},
		{`plate().hole('top', {diameter: 1, depth: 1, upToFace: 'bottom'})`, "feature.invalid-args", "not both"},
		{`plate().hole('top', {diameter: 1, upToFace: 'left'})`, "feature.invalid-args", "ahead"},
		{`ell().hole({atZ: 20}, {diameter: 1, upToFace: {parallelTo: 'XY'}})`, ambiguous, "not in one plane"},
	}

	// At this size a unit of the bundled font is 0.01 mm. Its I is a rectangle of 191 by 1409 units.
	const size, bar = "size: 20.48", 1.91 * 14.09
	formulas["text"] = []formula{
		{code: `sketch.text('I', {` + size + `}).extrude(2)`, volume: 2 * bar, bounds: box(0, 0, 0, 1.91, 14.09, 2)},
		{code: `sketch.text('I', {` + size + `, align: 'right', rotation: 90, position: [1, 2]}).extrude(1)`, volume: bar, bounds: box(-13.09, 0.09, 0, 1, 2, 1)},
		{code: `sketch.text('\ufeffI I\r\nI', {` + size + `, align: 'center'}).extrude(1)`, volume: 3 * bar, bounds: box(-6.645, -23.55, 0, 6.645, 14.09, 1)},
		{code: `sketch.text('__', {` + size + `}).extrude(1)`, volume: (11.39 + 11.93) * 1.3}, // they overlap
		{code: `plate().embossText({textContent: 'II', face: 'top', ` + size + `, depth: 2})`, volume: 12000 + 4*bar, bounds: box(0, 0, 0, 40, 30, 12)},
		{code: `removed(plate().embossText({textContent: 'I', face: 'back', ` + size + `, depth: -1, rotation: 90, anchorU: 0.25, anchorV: 0.2, align: 'left'}))`, volume: bar, bounds: box(22.955, 29, 2, 37.045, 30, 3.91)},
		{code: `plate().embossText({textContent: 'I', face: 'top', ` + size + `, depth: 2}).hole('embossed-text', {diameter: 1, depth: 1})`, volume: 12000 + 2*bar - pi/4},
		{code: `plate().embossText({textContent: 'I', face: 'top', ` + size + `, depth: -2}).hole('engraved-text-floor', {diameter: 1, depth: 'through'})`, volume: 12000 - 2*bar - 2*pi},
		{code: `cylinder(20, 10).embossText({textContent: 'II', face: ` + round + `, ` + size + `, depth: 2})`, volume: 2000*pi + 4*bar*1.1, within: 1e-6},
		{code: tube + `.embossText({textContent: 'I', face: {containsPoint: [6, 0, 5]}, ` + size + `, depth: -3, anchorU: 0})`, volume: 1280*pi - 3*bar*1.25, within: 1e-6},
	}
	mistakes["text"] = []mistake{
		{`sketch.text(' \n', {size: 3})`, "sketch.text.empty-content", "no visible"},
		{`sketch.text('a漢', {size: 3})`, "sketch.text.missing-glyph", "U+6F22"},
		{`sketch.text('a', {size: 3, font: 'Arial'})`, "feature.unsupported", "Arial"},
		{`sketch.text('@'.repeat(999), {size: 3})`, "script.limit-exceeded", "lines and curves"},
		{`plate().embossText({textContent: 'I', face: 'top', size: 3, depth: 0})`, "feature.emboss-text.depth-zero", "depth"},
		{`plate().embossText({textContent: 'I', face: 'top', size: 3, depth: 1, anchorV: 2})`, "feature.face.invalid-uv-anchor", "anchorV"},
		{`plate().embossText({textContent: 'I', face: 'front', size: 30, depth: 1})`, faceTooSmall, "40 x 10"},
		{`plate().hole('top', {diameter: 9, depth: 5}).embossText({textContent: 'I', face: 'top', size: 3, depth: -1})`, "feature.emboss-text.boolean-noop", "misses"},
		{`sphere(9).embossText({textContent: 'I', face: {}, size: 3, depth: 1})`, "feature.unsupported", "SPHERE"},
	}

	const sheet = "sheetMetal(rect(100, 40), {thickness: 2, kFactor: 0.25})"
	half := pi / 4 * 3.5 // of what a right angle of radius 3 takes up
	formulas["sheet metal"] = []formula{
		{code: sheet + `.bend({atX: 30}, 90, 3)`, volume: 8000 + 40*stretched(90, 2, 0.25), bounds: box(-50, -20, 0, 35-half, 20, 25-half)},
		{code: sheet + `.translate(0, 0, 9).bend({atY: -10}, -90, 3)`, volume: 8000 + 100*stretched(90, 2, 0.25), bounds: box(-50, half-15, half-4, 50, 20, 11)},
		{code: sheet + `.bend({atX: 10}, 90, 3).bend({atX: -30}, 180, 3).bend({atX: 35}, -90, 3)`, volume: 8000 + 40*stretched(360, 2, 0.25), bounds: box(2*half-35, -20, 0, 33-2*half, 20, 35-2*half)},
		{code: sheet + `.hole('top', {u: 42, diameter: 4, depth: 'through'}).bend({atX: 30}, 90, 3).chamfer(0.5, {face: 'wall'}).hole('top', {diameter: 2, depth: 1})`, volume: 8000 + 40*stretched(90, 2, 0.25) - 9*pi - pi/2*(2+0.5/3)},
		{code: `sheetMetal(await rect(60, 20).union(rect(20, 60)), {thickness: 1, kFactor: 0.4}).bend({atX: 15}, 90, 1).bend({atY: 15}, 60, 1)`, volume: 2000 + 20*stretched(150, 1, 0.4)},
		// Where the neutral layer is the middle one, a bend keeps the volume of any blank.
		{code: `sheetMetal(await disc(20).subtract(disc(1).translate(8, 5)), {thickness: 2, kFactor: 0.5}).bend({atX: 8}, 90, 3)`, volume: 798 * pi, within: 1e-5},
		{code: `((f) => extrudePolygon(f.outer, 1).subtract(extrudePolygon(f.holes[0], 1), box(1, f.bendLines[0].end[1], 1).translate(...f.bendLines[0].start, 0)))(` + sheet +
			`.cutout(rect(2, 3), {face: 'top', depth: 'through'}).hole('top', {u: 9, diameter: 2, depth: 1.5}).bend({atX: 30}, 90, 3).rotateX(30).flattenPattern())`, volume: 3974, bounds: box(-50, -20, 0, 50, 20, 1)},
	}
	mistakes["sheet metal"] = []mistake{
		{`sheetMetal(rect(9, 9), {thickness: 1, kFactor: 1.5})`, "feature.sheetMetal.kfactor-invalid", "1.5"},
		{sheet + `.bend({parallel: 'Z'}, 90, 1)`, "feature.bend.edge-not-linear", "straight"},
		{`plate().bend({atX: 5}, 90, 1)`, "feature.invalid-args", "sheet metal"},
		{sheet + `.bend({atX: 49}, 90, 3)`, "feature.invalid-args", "on each side"},
		{sheet + `.bend({atX: 30}, 90, 3).bend({atY: 10}, 90, 3)`, "feature.invalid-args", "another bend"},
		{sheet + `.bend({atX: 5}, 90, 1).bend({atX: 15}, 170, 1)`, "feature.invalid-args", "runs into itself"},
		{sheet + `.hole('top', {u: 30, diameter: 2, depth: 1}).bend({atX: 30}, 90, 3)`, "feature.unsupported", "pocket"},
		{sheet + `.bend({atX: 30}, 90, 3).hole('top', {diameter: 2, depth: 1}).flattenPattern()`, "feature.unsupported", "changed the bent sheet"},
	}
	mistakes["gears"] = []mistake{
		{`spurGear({module: 1, teeth: 10, faceWidth: 1, bore: 8})`, "feature.invalid-args", "root diameter, 7.5"},
		{`spurGear({module: 1, teeth: 6, faceWidth: 1, backlash: 1, pressureAngle: 30})`, "feature.invalid-args", "come to a point"},
	}
}

func TestDoubtfulTextIsAWarning(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	for _, c := range []mistake{
		{`sketch.text('ו', {size: 9}).extrude(1)`, "sketch.text.not-shaped", "left to right"},
		{`plate().embossText({textContent: 'I', face: 'top', size: 9, depth: -1, anchorV: 1})`, faceTooSmall, "50.0 %"},
	} {
		lastLineSays(t, sure(b.run(t, prelude+"return "+c.code))(t), diag.Warn, c)
	}
}

func TestEmbossedWallsHaveAName(t *testing.T) {
	t.Parallel()
	body := whole(t, run(t, `return box(20, 20, 5).embossText({textContent: 'L', face: 'top', size: 9, depth: 1}).embossText({textContent: 'T', face: 'bottom', size: 9, depth: -1})`))
	for name, want := range map[string]int{"embossed-text": 1, "embossed-text-wall": 6, "engraved-text-floor": 1, "engraved-text-wall": 8} {
		if faces := sure(body.Faces(t.Context(), name))(t); len(faces) != want {
			t.Errorf("%s is %d faces, want %d", name, len(faces), want)
		}
	}
}
