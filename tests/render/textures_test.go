package render

import (
	"bytes"
	"image"
	"image/color"
	"image/png"
	"testing"

	"ksupervise/tests/harness"
)

// flag is a PNG whose upper left quarter is red, and whose lower right one is green. The rest is transparent.
func flag(t *testing.T) string {
	picture := image.NewNRGBA(image.Rect(0, 0, 64, 64))
	for i := range 32 * 32 {
		picture.Set(i%32, i/32, color.NRGBA{255, 0, 0, 255})
		picture.Set(32+i%32, 32+i/32, color.NRGBA{0, 255, 0, 255})
	}
	var file bytes.Buffer
	harness.Must(t, png.Encode(&file, picture))
	return file.String()
}

func TestTexturesAndFaceColoursAreDrawnWhereTheyBelong(t *testing.T) {
	t.Parallel()
	// From the front these are four squares in a row: blue, and three times the flag.
	l := newLab(t, `const cube = (x) => box(20, 20, 20).translate(x, 0, 0);
return [
  cube(0).color('#888').color('#00f', {face: 'front'}),
  cube(20).wrapTexture('flag.png', {type: 'flat', onto: 'xz'}),
  cylinder(20, 10).rotateZ(70).translate(50, 10, 0).wrapTexture('flag.png', {type: 'cylinder'}),
  cube(60).color('#888').material({face: 'front', textures: {albedo: {path: 'flag.png', offset: [0.5, 0]}}}),
];`)
	l.Write("flag.png", flag(t))
	supervised(l, "render m.kcad.ts --pose 0,0 --preset publish --no-watermark --no-shadow --width 400 --height 200 -o out.png").Exit(0).NoAlarm()
	shown := load(l, "out.png", 400, 200)
	square := shown.find(blue).box
	if near(t, "the blue face's shape", float64(square.Dx()), float64(square.Dy()), 3); square.Dx() < 60 {
		t.Fatalf("the blue face covers %v", square)
	}
	side := (400 - 2*square.Min.X) / 4 // the row is centred
	for i, redOn := range []float64{0.25, 0.25, 0.75} {
		area := square.Add(image.Pt((i+1)*side, 0))
		reds, greens := picture{shown.Image, area}.find(red), picture{shown.Image, area}.find(green)
		for what, pair := range map[string][2]float64{"red's x": {reds.x, redOn}, "red's y": {reds.y, 0.25}, "green's x": {greens.x, 1 - redOn}, "green's y": {greens.y, 0.75}} {
			near(t, what, pair[0]/float64(side), pair[1], 0.07)
		}
	}
}
