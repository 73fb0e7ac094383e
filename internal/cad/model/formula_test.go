package model

import (
	"cmp"
	"math"
	"testing"

	"ksupervise/internal/cad/mesh"
)

const (
	pi = math.Pi
	// corner is the area that a fillet of radius 1 takes from a right angle, and
	// inset is how far that area's centroid lies from either side.
	corner = 1 - pi/4
	inset  = (10 - 3*pi) / (12 - 3*pi)
)

const prelude = `
const rect = (w, h) => path().moveTo(-w/2, -h/2).lineTo(w/2, -h/2).lineTo(w/2, h/2).lineTo(-w/2, h/2).close();
const disc = (r) => path().circle(0, 0, r);
const plate = () => box(40, 30, 10);
const ell = () => box(20, 10, 5).union(box(5, 10, 20));
// What a feature removed from the plate.
const removed = (s) => plate().subtract(s);
`

// A formula is a script with the volume, and maybe the bounds, that geometry gives for it.
type formula struct {
	code   string
	volume float64
	bounds *mesh.Box
	within float64 // a share of the volume; 0 means exact
}

var formulas = map[string][]formula{
	"revolutions about an axis, and offsets": {
		{code: `rect(25, 3).translate(12.5, 5.5).revolve({axis: {through: [0, 0], direction: [1, 0]}})`, volume: 825 * pi, bounds: box(0, -7, -7, 25, 7, 7)},
		{code: `rect(2, 4).revolve({axis: {through: [5, 9], direction: [0, 3]}})`, volume: 80 * pi, bounds: box(-1, -6, -2, 11, 6, 2)},
		{code: `rect(2, 4).translate(5, 0).revolve({angleDeg: 90, axis: {through: [0, 0], direction: [0, -1]}})`, volume: 20 * pi, bounds: box(0, -6, -2, 6, 0, 2)},
		{code: `disc(1).revolve({axis: {through: [0, 4], direction: [1, 1]}})`, volume: 4 * math.Sqrt2 * pi * pi, within: 1e-6},
		{code: `cylinder(12, 6).offsetFaces({ofSurfaceType: 'CYLINDER'}, 0.5)`, volume: 507 * pi, bounds: box(-6.5, -6.5, 0, 6.5, 6.5, 12)},
		{code: `plate().offsetFaces(['top', 'right'], -2)`, volume: 38 * 30 * 8, bounds: box(0, 0, 0, 38, 30, 8)},
		{code: `plate().hole('top', {diameter: 4, depth: 'through'}).offsetFaces('wall', -0.5)`, volume: 12000 - 62.5*pi},
		{code: `plate().fillet(5, {parallel: 'Z'}).offsetFaces('top', 2)`, volume: 12 * (1200 - 100*corner)},
		{code: `sphere(5).offsetFaces({ofSurfaceType: 'SPHERE'}, 1)`, volume: 288 * pi},
		// The name follows the face.
		{code: `plate().offsetFaces('top', 5).hole('top', {diameter: 2, depth: 3}).offsetFaces('floor', -1)`, volume: 18000 - 4*pi},
	},
	"primitives": {
		{code: `box(10, 20, 30)`, volume: 6000, bounds: box(0, 0, 0, 10, 20, 30)},
		{code: `kc.box(10, 20, 30, true)`, volume: 6000, bounds: box(-5, -10, -15, 5, 10, 15)},
		{code: `cylinder(10, 3)`, volume: 90 * pi, bounds: box(-3, -3, 0, 3, 3, 10)},
		{code: `sphere(3)`, volume: 36 * pi, bounds: box(-3, -3, -3, 3, 3, 3)},
		{code: `torus(10, 2)`, volume: 80 * pi * pi, bounds: box(-12, -12, -2, 12, 12, 2)},
		{code: `torus(10, 2, 4)`, volume: 160 * pi, bounds: box(-12, -12, -2, 12, 12, 2)},
		{code: `extrudeRect(10, 20, 3)`, volume: 600, bounds: box(-5, -10, 0, 5, 10, 3)},
		{code: `extrudeCircle(3, 10)`, volume: 90 * pi, bounds: box(-3, -3, 0, 3, 3, 10)},
		{code: `extrudePolygon([[0,0], [0,3], [4,0], [0,0]], 2)`, volume: 12, bounds: box(0, 0, 0, 4, 3, 2)},
		{code: `extrudeRoundedRect(20, 10, 2, 3)`, volume: 3 * (200 - 16*corner), bounds: box(-10, -5, 0, 10, 5, 3)},
		{code: `extrudeRoundedRect(20, 10, 5, 3, {axis: 'x'})`, volume: 3 * (100 + 25*pi), bounds: box(0, -10, -5, 3, 10, 5)},
		{code: `extrudeRoundedRect(20, 10, 2, 3, {axis: 'y'})`, volume: 3 * (200 - 16*corner), bounds: box(-10, 0, -5, 10, 3, 5)},
		{code: `extrudeRect(10, 4, 20, {twistAngle: 90})`, volume: 800, within: 1e-4},
	},
	"parameters": {
		{code: `box(param('w', 10), param('d', 8) / 2, param('the h', 3).add(1).multiply(3).subtract(2).divide(5))`, volume: 80},
		{code: `((p) => box(p.a.negate().abs(), p.b.min(2).max(1), p.a.clamp(0, p.b)))(params({a: 6, b: {default: 4, min: 1}}))`, volume: 48},
		{code: `plate().hole('top', {diameter: 2, depth: 1, enabled: param('on', false)}).color(param('c', '#abc'))`, volume: 12000},
		{code: `box(param('size', 'big', {choices: ['big', 'small']}).value === 'big' ? 2 : 1, 1, 1)`, volume: 2},
	},
	"paths": {
		{code: `rect(4, 6).extrude(-2)`, volume: 48, bounds: box(-2, -3, -2, 2, 3, 0)},
		{code: `path().circle(5, 1, 2).extrude(1)`, volume: 4 * pi, bounds: box(3, -1, 0, 7, 3, 1)},
		{code: `path().moveTo(0,0).lineTo(10,0).tangentArc(10,4).lineTo(0,4).close().extrude(1)`, volume: 40 + 2*pi, bounds: box(0, 0, 0, 12, 4, 1)},
		{code: `path().moveTo(2,0).threePointsArc(0,-2, -2,0).lineTo(0,0).close().extrude(1)`, volume: 3 * pi, bounds: box(-2, -2, 0, 2, 2, 1)},
		{code: `path().moveTo(0,0).sagittaArc(4,0, 2).close().extrude(1)`, volume: 2 * pi, bounds: box(0, 0, 0, 4, 2, 1)},
		{code: `path().moveTo(0,0).bulgeArc(4,0, 1).close().extrude(1)`, volume: 2 * pi, bounds: box(0, -2, 0, 4, 0, 1)},
		{code: `path().moveTo(0,0).lineTo(0,2).radiusArc(2,0, 2).close().extrude(1)`, volume: pi},
		{code: `path().moveTo(0,0).lineTo(0,2).radiusArc(2,0, -2).close().extrude(1)`, volume: 4 - pi},
		{code: `path().moveTo(0,0).quadraticTo([3,6], [6,0]).close().extrude(1)`, volume: 12, bounds: box(0, 0, 0, 6, 3, 1)},
		{code: `path().moveTo(0,0).bezierTo([0,4], [5,4], [5,0]).close().extrude(1)`, volume: 12, bounds: box(0, 0, 0, 5, 3, 1)},
		{code: `path().moveTo(0,0).spline([[0,0], [3,3], [6,0]]).close().extrude(1)`, volume: 12},
		{code: `path().moveTo(0,0).lineTo(10,0).smoothSpline(20,10).lineTo(0,10).close().extrude(1)`, volume: 150},
		{code: `path().moveTo(0,0).smoothSpline(8,6).lineTo(0,6).close().extrude(1)`, volume: 24},
		// Poles at a height of 2 and straight above the ends enclose 3/5 of their rectangle.
		{code: `path().moveTo(0,0).smoothSpline(8,0, {startTangent: [0,3], endTangent: -90}).close().extrude(1)`, volume: 9.6, bounds: box(0, 0, 0, 8, 1.5, 1)},
		{code: `path().circle(0, 0, 10, 6).extrude(5)`, volume: 750 * math.Sqrt(3), bounds: box(-10, -5*math.Sqrt(3), 0, 10, 5*math.Sqrt(3), 5)},
		{code: `path().circle(1, 0, 2, 3).extrude(1)`, volume: 3 * math.Sqrt(3), bounds: box(0, -math.Sqrt(3), 0, 3, math.Sqrt(3), 1)},
		{code: `path().circle(5, 3, 1).reflect('x').extrude(1)`, volume: pi, bounds: box(4, -4, 0, 6, -2, 1)},
	},
	"revolve, loft and sweep": {
		{code: `path().moveTo(0,0).lineTo(3,0).lineTo(0,4).close().revolve()`, volume: 12 * pi, bounds: box(-3, -3, 0, 3, 3, 4)},
		{code: `path().circle(10, 0, 2).revolve({angleDeg: 90})`, volume: 20 * pi * pi, bounds: box(0, 0, -2, 12, 12, 2)},
		{code: `rect(10, 10).loft(rect(4, 4), {spacing: 6})`, volume: 2 * (100 + 40 + 16), bounds: box(-5, -5, 0, 5, 5, 6)},
		{code: `disc(4).loft([disc(2), disc(4)], {spacing: 3, ruled: true})`, volume: 2 * pi * 28, within: 1e-5},
		{code: `rect(2, 4).loft(rect(2, 4), {planes: [{plane: 'YZ', origin: [1,0,0]}, {plane: 'YZ', origin: [6,0,0]}]})`, volume: 40, bounds: box(1, -1, -2, 6, 1, 2)},
		{code: `rect(6, 6).loft(rect(6, 6), {spacing: 3, twistDeg: 60})`, volume: 108 * 2.5 / 3},
		{code: `rect(2, 2).sweep([[0,0,0], [0,0,10], [10,0,10]])`, volume: 80, bounds: box(-1, -1, 0, 10, 1, 11)},
		{code: `rect(2, 2).sweep([[0,0,0], [0,0,10], [10,0,10]], {transitionMode: 'round'})`, volume: 80 - 2*corner, within: 1e-4},
		{code: `disc(1).sweep(helix({radius: 10, pitch: 0, turns: 0.5}), {spine: 'smooth'})`, volume: 10 * pi * pi, within: 1e-3},
		{code: `disc(1).sweep(helix({radius: 8, pitch: 4, turns: 1.25}), {spine: 'smooth'})`, volume: 1.25 * pi * math.Hypot(16*pi, 4), within: 1e-3},
	},
	"helices": {
		{code: `box(2, 2, 2, true).translate(helix({radius: 10, pitch: 4, turns: 1, startAngle: Math.PI})[0])`, volume: 8, bounds: box(-11, -1, -1, -9, 1, 1)},
		{code: `box(1, 1, 1).translate(helix({radius: 10, pitch: 4, turns: 1, axis: 'X'})[8])`, volume: 1, bounds: box(1, 0, 10, 2, 1, 11)},
		{code: `box(1, 1, 1).translate(helix({radius: 10, pitch: 4, turns: 1, axis: 'Y'})[8])`, volume: 1, bounds: box(0, 1, 10, 1, 2, 11)},
		{code: `rect(2, 1).translate(1, 0).sweep(helix({radius: 5, pitch: 30, turns: 1}), {spine: 'helix'})`, volume: 24 * pi, bounds: box(-7, -7, -0.5, 7, 7, 30.5), within: 1e-5},
		{code: `path().moveTo(0,-0.4).lineTo(0.8,0).lineTo(0,0.4).close().sweep(helix({radius: 5, pitch: 1.25, turns: 10}), {spine: 'helix'})`,
			volume: 6.4 * pi * (5 + 0.8/3), bounds: box(-5.8, -5.8, -0.4, 5.8, 5.8, 12.9), within: 1e-5},
		{code: `rect(2, 1).translate(1, 0.5).sweep(helix({radius: 5, pitch: 8, turns: 0.25, axis: 'Y'}), {spine: 'helix'})`, volume: 6 * pi, bounds: box(0, 0, 0, 7, 3, 7), within: 1e-5},
		{code: `rect(2, 1).translate(1, 0.5).sweep(helix({radius: 5, pitch: -8, turns: 0.25, axis: 'X', startAngle: Math.PI}).map(([x, y, z]) => [x, y, z + 1]), {spine: 'helix'})`,
			volume: 6 * pi, bounds: box(-2, -7, -6, 1, 0, 1), within: 1e-5},
		{code: `disc(1).sweep(helix({radius: 8, pitch: 4, turns: 1.25}).map(([x, y, z]) => [x, 0.6*y - 0.8*z, 0.8*y + 0.6*z]), {spine: 'helix'})`, volume: 20 * pi * pi, within: 1e-5},
		{code: `(await disc(2).subtract(disc(1))).sweep(helix({radius: 8, pitch: 5, turns: 0.5}), {spine: 'helix'})`, volume: 24 * pi * pi, within: 1e-5},
		{code: `rect(2, 2).sweep(helix({radius: 5, pitch: 20, turns: 0.5}), {spine: 'helix', section: 'transverse'})`, volume: 40, bounds: box(-math.Sqrt2, -math.Sqrt2, 0, math.Sqrt2, math.Sqrt2, 10), within: 1e-5},
		// Threads whose roots lie exactly on their core, and within it.
		{code: `cylinder(8, 5).translate(0, 0, -1).union(rect(1, 1).translate(0.5, 0).sweep(helix({radius: 5, pitch: 2, turns: 3}), {spine: 'helix'}))`, volume: 233 * pi, within: 1e-4},
		{code: `cylinder(8, 5).translate(0, 0, -1).subtract(rect(2, 1).sweep(helix({radius: 5, pitch: 2, turns: 3}), {spine: 'helix'}))`, volume: 173 * pi, within: 1e-4},
	},
	"transforms": {
		{code: `box(1, 2, 3).translate(1, 2, 3).translate([1, 0, 0])`, volume: 6, bounds: box(2, 2, 3, 3, 4, 6)},
		{code: `box(1, 2, 3).rotate([1, 1, 1], 120)`, volume: 6, bounds: box(0, 0, 0, 3, 1, 2)},
		{code: `box(1, 2, 3).rotateX(90)`, volume: 6, bounds: box(0, -3, 0, 1, 0, 2)},
		{code: `box(1, 2, 3).rotateY(180)`, volume: 6, bounds: box(-1, 0, -3, 0, 2, 0)},
		{code: `box(1, 2, 3).rotateZ(90, [1, 0, 0])`, volume: 6, bounds: box(-1, -1, 0, 1, 0, 3)},
		{code: `cylinder(10, 1).alongAxis([0, -2, 0])`, volume: 10 * pi, bounds: box(-1, -10, -1, 1, 0, 1)},
		{code: `cylinder(1, 1).translate(1, 0, 0).scale(2)`, volume: 8 * pi, bounds: box(0, -2, 0, 4, 2, 2)},
		{code: `box(1, 1, 1).scale([2, 3, 4]).scale(1, 1, 2)`, volume: 48, bounds: box(0, 0, 0, 2, 3, 8)},
		{code: `cylinder(1, 1).scale(2, 1, 1)`, volume: 2 * pi, bounds: box(-2, -1, 0, 2, 1, 1), within: 1e-5},
		{code: `cylinder(2, 3).translate(10, 0, 0).reflect('yz')`, volume: 18 * pi, bounds: box(-13, -3, 0, -7, 3, 2)},
		{code: `box(1, 2, 3).mirror({plane: 'xy', offset: 3})`, volume: 12, bounds: box(0, 0, 0, 1, 2, 6)},
		{code: `box(2, 4, 6).recenter({z: false})`, volume: 48, bounds: box(-1, -2, 0, 1, 2, 6)},
		{code: `sphere(3).translate(5, 5, 5).seatOnFloor()`, volume: 36 * pi, bounds: box(-3, -3, 0, 3, 3, 6)},
		{code: `box(...(await torus(4, 1).boundingBox()).size)`, volume: 200},
	},
	"booleans and patterns": {
		{code: `union(box(2, 2, 2), box(2, 2, 2).translate(1, 1, 1))`, volume: 15},
		{code: `box(4, 4, 4).subtract(box(1, 1, 1), [box(1, 1, 1).translate(3, 3, 3)])`, volume: 62},
		{code: `box(9, 9, 9, true).subtract(sphere(3))`, volume: 729 - 36*pi},
		{code: `sphere(3).intersect(box(5, 5, 5), box(9, 9, 9))`, volume: 4.5 * pi},
		{code: `cylinder(9, 3).translate(0, 0, -4).intersect(cylinder(9, 3).translate(0, 0, -4).rotateX(90))`, volume: 144, within: 1e-5},
		{code: `box(2, 1, 1).patternLinear({count: 3, direction: [2, 0, 0], spacing: 1.5})`, volume: 5, bounds: box(0, 0, 0, 5, 1, 1)},
		{code: `box(1, 1, 1).patternGrid({x: {count: 3, direction: [1,0,0], spacing: 2}, y: {count: 2, direction: [0,1,0], spacing: 3}})`, volume: 6, bounds: box(0, 0, 0, 5, 4, 1)},
		{code: `cylinder(1, 1).translate(5, 0, 0).patternCircular({count: 4, axis: 'z'})`, volume: 4 * pi, bounds: box(-6, -6, 0, 6, 6, 1)},
		{code: `cylinder(1, 1).patternCircular({count: 2, axis: [0,0,1], angleDeg: 180, pivot: [-5,0,0]})`, volume: 2 * pi, bounds: box(-6, -1, 0, 1, 6, 1)},
	},
	"holes": {
		{code: `removed(plate().hole('top', {u: 5, v: -3, diameter: 2, depth: 4}))`, volume: 4 * pi, bounds: box(24, 11, 6, 26, 13, 10)},
		{code: `removed(plate().hole('bottom', {u: 5, v: -3, diameter: 2, depth: 4}))`, volume: 4 * pi, bounds: box(24, 11, 0, 26, 13, 4)},
		{code: `removed(plate().hole('front', {u: 5, v: 2, diameter: 2, depth: 4}))`, volume: 4 * pi, bounds: box(24, 0, 6, 26, 4, 8)},
		{code: `removed(plate().hole('back', {u: 5, v: 2, diameter: 2, depth: 4}))`, volume: 4 * pi, bounds: box(24, 26, 6, 26, 30, 8)},
		{code: `removed(plate().hole('left', {u: 5, v: 2, diameter: 2, depth: 'through'}))`, volume: 40 * pi, bounds: box(0, 19, 6, 40, 21, 8)},
		{code: `plate().holes('right', {positions: [{u: 5, v: 0}, {u: -5, v: 0}], diameter: 2, depth: 3})`, volume: 12000 - 6*pi},
		{code: `removed(plate().hole('top', {diameter: 4, depth: 'through', counterbore: {diameter: 8, depth: 3}}))`, volume: (48 + 28) * pi},
		{code: `removed(plate().hole('top', {diameter: 4, depth: 8, countersink: {diameter: 8}}))`, volume: (24 + 56.0/3) * pi},
		{code: `removed(plate().hole('top', {diameter: 6, depth: 4, thread: true}))`, volume: pi * 4.917 * 4.917, within: 1e-3},
		{code: `removed(plate().threadedHole('top', {spec: 'M5', depth: 4}))`, volume: pi * 4.134 * 4.134, within: 1e-3},
		// An earlier hole does not shift the origin.
		{code: `((p) => p.subtract(p.hole('top', {diameter: 2, depth: 1})))(plate().hole('top', {u: 12, diameter: 12, depth: 5}))`, volume: pi, bounds: box(19, 14, 9, 21, 16, 10)},
		// A through hole stops after the first wall, be it flat or curved; a cutout does not.
		{code: `plate().shell(2, {face: 'top'}).hole('left', {diameter: 2, depth: 'through'})`, volume: 12000 - 36*26*8 - 2*pi},
		{code: `((p) => p.subtract(p.hole('top', {diameter: 2, depth: 'through'})))(box(20, 20, 20, true).subtract(sphere(5)))`,
			volume: 10*pi - 2*pi/3*(125-math.Pow(24, 1.5)), bounds: box(-1, -1, math.Sqrt(24), 1, 1, 10)},
		{code: `plate().shell(2, {face: 'top'}).cutout(rect(4, 2), {face: 'left', depth: 'through'})`, volume: 12000 - 36*26*8 - 32},
		{code: `removed(plate().cutout(path().circle(5, 3, 1), {face: 'top', depth: 2}))`, volume: 2 * pi, bounds: box(24, 17, 8, 26, 19, 10)},
		{code: `removed(plate().cutout(path().circle(5, 3, 1), {face: 'back', depth: 2}))`, volume: 2 * pi, bounds: box(24, 28, 1, 26, 30, 3)},
	},
	"face names": {
		{code: `plate().rotateX(30).hole('top', {diameter: 2, depth: 'through'})`, volume: 12000 - 10*pi},
		{code: `plate().reflect('xy').scale(2).hole('top', {diameter: 2, depth: 1}).intersect(box(80, 60, 1).translate(0, 0, -20))`, volume: 4800 - pi},
		{code: `ell().hole('top', {diameter: 2, depth: 'through'})`, volume: 1750 - 5*pi},
		{code: `cylinder(5, 9).hole('bottom', {diameter: 2, depth: 2})`, volume: 403 * pi},
		{code: `box(9, 8, 7, false, {faceLabels: {lid: 'top', side: {atX: 9}}}).hole('lid', {diameter: 2, depth: 1}).hole('side', {diameter: 2, depth: 2})`, volume: 504 - 3*pi},
		{code: `path().moveTo(0,0).lineTo(9,0).lineTo(9,4).label('end').lineTo(0,4).close().extrude(5).hole('end', {diameter: 2, depth: 'through'})`, volume: 180 - 9*pi},
		{code: `plate().hole('top', {diameter: 8, depth: 3, name: 'seat'}).hole('seat.floor', {diameter: 2, depth: 'through'})`, volume: 12000 - 55*pi},
		{code: `plate().cutout(rect(8, 8), {face: 'top', depth: 3}).hole('floor', {diameter: 2, depth: 1})`, volume: 12000 - 192 - pi},
		{code: `plate().hole('top', {diameter: 8, depth: 'through'}).fillet(1, {face: 'hole1.wall'})`, volume: 12000 - 160*pi - 4*pi*(4+inset)*corner},
	},
	"face queries": {
		{code: `ell().hole({atZ: 5, byNormal: 'Z'}, {diameter: 2, depth: 'through'})`, volume: 1750 - 5*pi},
		{code: `ell().hole({byNormal: 'Z', near: [0, 0, 30]}, {diameter: 2, depth: 'through'})`, volume: 1750 - 20*pi},
		{code: `ell().hole({parallelTo: 'YZ', maxArea: 60}, {diameter: 2, depth: 'through'})`, volume: 1750 - 20*pi},
		{code: `ell().hole({inPlane: 'YZ', minArea: 100, boundingBoxIn: {xMin: 1}}, {diameter: 2, depth: 'through'})`, volume: 1750 - 5*pi},
		{code: `ell().hole({containsPoint: [2, 5, 20], ofSurfaceType: 'PLANE'}, {diameter: 2, depth: 3})`, volume: 1750 - 3*pi},
	},
	"fillet, chamfer and shell": {
		{code: `box(10, 10, 10).fillet(1)`, volume: 512 + 6*64 + 24*pi + 4*pi/3},
		{code: `plate().fillet(2, {parallel: 'Z'})`, volume: 12000 - 160*corner},
		{code: `box(40, 30, 2).fillet(5, {parallel: [0, 0, 1]})`, volume: 2400 - 200*corner},
		{code: `ell().fillet(2, {concave: true})`, volume: 1750 + 40*corner},
		{code: `ell().fillet(1, {convex: true, parallelTo: 'Y', minAngle: 80, maxAngle: 100})`, volume: 1750 - 50*corner},
		{code: `cylinder(5, 4).fillet(1, 'top')`, volume: 80*pi - 2*pi*(4-inset)*corner},
		{code: `cylinder(5, 4).fillet(1, {ofCurveType: 'CIRCLE'})`, volume: 80*pi - 4*pi*(4-inset)*corner},
		{code: `plate().fillet([{edges: {atX: 0, atY: 0}, radius: 2}, {edges: {within: {xMin: 39, yMin: 29}}, radius: 3}])`, volume: 12000 - 130*corner},
		{code: `plate().fillet(2, (await selectEdges(plate(), {perpendicular: 'Z', near: [20, 0, 10]})).slice(0, 1))`, volume: 12000 - 160*corner},
		{code: `plate().fillet(2, '@kc[box_1/edge/e0]')`, volume: 12000 - 40*corner},
		{code: `plate().chamfer(2, {parallel: 'X'})`, volume: 12000 - 320},
		{code: `plate().chamfer(1, {face: 'top'})`, volume: 12000 - 70 + 4.0/3},
		{code: `removed(plate().chamfer(1, {atY: 0, atZ: 10}, {distance2: 3, face: 'top'}))`, volume: 60, bounds: box(0, 0, 7, 40, 1, 10)},
		{code: `plate().chamfer(3, {atY: 0, atZ: 10}, {angleDeg: 30, face: 'top'})`, volume: 12000 - 180*math.Tan(pi/6)},
		{code: `plate().shell(2, {face: 'top'})`, volume: 12000 - 36*26*8, bounds: box(0, 0, 0, 40, 30, 10)},
		{code: `cylinder(10, 5).shell(1, {face: ['top', 'bottom']})`, volume: 90 * pi},
		{code: `plate().fillet(4, {parallel: 'Z'}).shell(1, {face: {byNormal: 'Z'}})`, volume: 10*(1200-64*corner) - 9*(38*28-36*corner)},
	},
	"several parts": {
		{code: `[box(1, 1, 1), box(1, 1, 2).translate(2, 0, 0)]`, volume: 3, bounds: box(0, 0, 0, 3, 1, 2)},
		{code: `assembly().part('a', box(1, 1, 1), {at: [5, 0, 0]}).part('b', box(1, 1, 1).rotateZ(90), {at: [0, 0, 2]}).model()`, volume: 2, bounds: box(-1, 0, 0, 6, 1, 3)},
		{code: `assembly().part('a', box(2, 1, 1)).part('b', box(2, 1, 1), {at: [1, 0, 0]}).model().toUnion()`, volume: 3},
		{code: `assembly().part('a', box(2, 1, 1)).part('b', box(2, 1, 1), {at: [3, 0, 0]}).model().toCompound()`, volume: 4},
		{code: `((s) => box(...s.bbox.size).subtract(s.part('b').shape, s.parts[0].shape))(assembly().part('a', box(2, 1, 1)).part('b', box(2, 1, 1), {at: [3, 0, 0]}).model())`, volume: 1},
		{code: `lib.fetchPart('bearing-608').then(async (s) => box(...(await s.boundingBox()).size))`, volume: 22 * 22 * 7},
	},
}

// Each solid has its formula's volume, and a closed mesh of nearly the same.
func TestFormulas(t *testing.T) {
	for group, cases := range formulas {
		t.Run(group, func(t *testing.T) {
			t.Parallel()
			b := newBench(t)
			for _, c := range cases {
				t.Run(c.code, func(t *testing.T) {
					m := sure(b.run(t, prelude+"return "+c.code))(t)
					got := measured(t, m)
					near(t, "the volume", got.Volume, c.volume, cmp.Or(c.within, 1e-7))
					sameBox(t, got.Bounds, c.bounds)
					surface := sure(whole(t, m).Mesh(t.Context()))(t)
					near(t, "the mesh's volume", surface.Volume(), c.volume, 0.01)
					if !surface.Watertight() {
						t.Error("the mesh is not watertight")
					}
					for _, d := range m.Diagnostics {
						t.Error(d.Text())
					}
				})
			}
		})
	}
}
