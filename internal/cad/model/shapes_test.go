package model

import "math"

// lens is the area that two circles of radius 1 share when each passes through the other's centre.
var lens = 2*pi/3 - math.Sqrt(3)/2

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
}
