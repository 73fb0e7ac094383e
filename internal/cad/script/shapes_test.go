package script

import (
	"encoding/json"

	"golang.org/x/image/font/gofont/goregular"
)

// The samples of arguments_test.go for sketches, gears, text, sheet metal and the places of holes.
func init() {
	const triangle = `[{"Outer": [{"Points": [[0,0,0], [9,0,0]]}, {"Points": [[9,0,0], [0,9,0]]}, {"Points": [[0,9,0], [0,0,0]]}]}]`
	file, _ := json.Marshal(goregular.TTF)
	cannedReplies["combineProfiles"], cannedReplies["blank"], cannedReplies["font"] = triangle, triangle, string(file)
	cannedReplies["image"] = `{"Key": "k", "Side": 9}`
	const image = "{path: 'a.png', repeat: [2, 3], offset: [1, 2], rotation: 9}"
	for _, role := range TextureRoles {
		samples = append(samples, "return sphere(1).material({baseColor: '#123', textures: {"+role+": "+image+"}})")
	}
	const (
		teeth = "module: 2, teeth: 8, faceWidth: 3, pressureAngle: 22, backlash: 0.3"
		ends  = "axis: [1, 0, -1], upToFace: 'bottom'"
		sheet = "sheetMetal(disc(), {thickness: 1, kFactor: 0.4})"
	)
	for _, expression := range []string{
		"path().ellipse(1, 2, 3, 4, {rotationDeg: 9}).translate(1, 2).rotate(9, [1, 2]).scale(2, [1, 2]).extrude(1)",
		"path().moveTo(0, 0).ellipseArc(1, 2, 5, 7, {rotationDeg: 9, largeArc: true, clockwise: true}).close().extrude(1)",
		"(await disc().union(disc(), disc()), await disc().subtract(disc(), disc()), await disc().intersect(disc(), disc()), b)",
		"spurGear({" + teeth + ", bore: 2})", "ringGear({" + teeth + ", rimThickness: 2})",
		"sketch.text('I', {size: 3, align: 'right', position: [1, 2], rotation: 9, font: fontPath('a.ttf')}).extrude(1)",
		"b.embossText({textContent: 'I', face: 'top', size: 3, depth: 1, align: 'left', anchorU: 0.2, anchorV: 0.2, rotation: 9, fontFamily: fontPath('a.ttf'), enabled: false})",
		sheet + ".bend({atX: 5}, 45, 1).bend({atY: 0.5}, 45, 1)",
		"(console.log(" + sheet + ".flattenPattern()), b)",
		"b.hole('top', {diameter: 1, at: {angleDeg: 9, z: 1}, " + ends + "})",
		"b.holes('top', {diameter: 1, positions: [{at: {angleDeg: 9, z: 1}}, {at: [1, 2, 3]}], " + ends + "})",
		"b.threadedHole('top', {spec: 'M3', at: {angleDeg: 9, z: 1}, " + ends + "})",
		"b.wrapTexture(" + image + ", {type: 'cylinder', axis: [1, 2, 3]})", "b.wrapTexture('a.png', {type: 'flat', onto: 'xz'}).color('#123', {face: 'top'})",
		"b.cutout(disc(), {face: 'top', upToFace: 'bottom'})",
	} {
		samples = append(samples, "const b = box(9, 9, 9), disc = () => path().circle(5, 0, 1); return "+expression)
	}
}
