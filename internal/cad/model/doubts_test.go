package model

import (
	"regexp"
	"testing"
)

func TestACentroidThatIsNotTheMiddleIsSaid(t *testing.T) {
	t.Parallel()
	const warning = "warn feature.face.off-centre "
	const start = prelude + `const rounded = plate().fillet(14, {parallel: 'Z', atX: 40, atY: 30}), hole = {u: 14, v: -5, diameter: 3, depth: 2}; return `
	says(t, start, map[string]string{
		`rounded.hole('top', hole)`: warning + "The hole is measured from the face's centroid, [19.3871, 14.5687, 10], which is 0.749 mm from the middle of the face, [20, 15, 10]",
		`rounded.holes('bottom', {positions: [{u: 1}, {u: 9}], diameter: 3, depth: 2})`:      warning,
		`rounded.cutout(rect(2, 2), {face: 'top', depth: 1})`:                                warning + "The cutout",
		`extrudePolygon([[0, 0], [30, 0], [0, 20]], 3).hole('top', {diameter: 1, depth: 1})`: warning,
		// These have one centre.
		`rounded.hole('top', {at: [34, 10, 10], diameter: 3, depth: 2})`:                             "",
		`plate().fillet(5, {parallel: 'Z'}).hole('top', hole).hole('top', {diameter: 3, depth: 2})`:  "",
		`plate().rotateZ(25).rotateX(20).hole('top', {diameter: 3, depth: 2})`:                       "",
		`path().circle(3, 4, 20, 5).extrude(5).hole({byNormal: 'Z'}, {diameter: 3, depth: 2})`:       "",
		`spurGear({module: 2, teeth: 9, faceWidth: 3}).hole('top', {diameter: 3, depth: 'through'})`: "",
	})

	b := newBench(t)
	for face, z := range map[string]float64{"top": 10, "bottom": 0} {
		hint := sure(b.run(t, start+"rounded.hole('"+face+"', hole)"))(t).Diagnostics
		if len(hint) == 0 {
			t.Fatalf("no warning for %s", face)
		}
		at := regexp.MustCompile(`at: \[.*?\]`).FindString(hint[0].Hint)
		m := sure(b.run(t, start+"rounded.hole('"+face+"', {diameter: 3, depth: 2, "+at+"})"))(t)
		if got := sure(whole(t, m).Holes(t.Context()))(t)[0].Origin; got.Sub([3]float64{34, 10, z}).Len() > 1e-6 {
			t.Errorf("the hint's %s drills at %v", at, got)
		}
	}
}

func TestAQueryThatTakesNeighboursIsSaid(t *testing.T) {
	t.Parallel()
	const warning = "warn feature.selection.wider-than-asked The query also takes "
	says(t, `const sheet = box(40, 30, 2); return `, map[string]string{
		`sheet.chamfer(0.3, {atZ: 2})`:                  warning + "edges that only lie near the place that it names: 4 of 8",
		`sheet.chamfer(0.31, {face: {atZ: 2}})`:         warning + "faces",
		`sheet.color('#f00', {face: {atZ: 2}})`:         warning + "faces",
		`sheet.offsetFaces({atZ: 2}, 1)`:                warning + "faces",
		`sheet.chamfer(0.3, {atZ: 2, tolerance: 0.01})`: "",
		`sheet.chamfer(0.3, {atZ: 2, tolerance: 1})`:    "",
		`sheet.chamfer(0.3, {atZ: 2.5})`:                "",
		`box(40, 30, 3).chamfer(0.3, {atZ: 3})`:         "",
	})
}
