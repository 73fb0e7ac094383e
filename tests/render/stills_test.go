package render

import (
	"fmt"
	"image"
	"image/color"
	"image/draw"
	"image/png"
	"math"
	"slices"
	"strings"
	"testing"

	"ksupervise/tests/harness"
)

// In a picture of 250 pixels, which is too small for lettering, the stack's 80 mm take 190.
const (
	small = " --width 250 --height 250"
	scale = 190.0 / 80
)

func TestSheet(t *testing.T) {
	l := newLab(t, stack)
	supervised(l, "render m.kcad.ts"+small).Exit(0).NoAlarm().Prints("Wrote m.png\n")
	sheet := load(l, "m.png", 500, 500)
	// Where the block's centre lies from the model's, to the right and up, and its sides.
	for i, want := range [][4]float64{{30, 5, 20, 30}, {-10, 5, 20, 30}, {30, -10, 20, 20}} {
		block := sheet.tile(i).find(blue)
		near(t, fmt.Sprint("tile ", i, ": x"), block.x, 125+want[0]*scale, 1)
		near(t, fmt.Sprint("tile ", i, ": y"), block.y, 125-want[1]*scale, 1)
		near(t, fmt.Sprint("tile ", i, ": width"), float64(block.box.Dx()), want[2]*scale, 2)
		near(t, fmt.Sprint("tile ", i, ": height"), float64(block.box.Dy()), want[3]*scale, 2)
	}
	tube := sheet.tile(2).find(green)
	if !red(sheet.tile(2).at(int(tube.x), int(tube.y))) {
		t.Error("the plate does not show through the tube")
	}
	iso := sheet.tile(3)
	if r, g, b := iso.find(red), iso.find(green), iso.find(blue); min(r.pixels, g.pixels, b.pixels) < 1000 || g.x > b.x || g.y > r.y {
		t.Errorf("iso: %v %v %v", r, g, b)
	}

	browsers := helpers(l, "chrom")
	if len(browsers) != 1 || len(helpers(l, "occt-draw")) != 1 {
		t.Fatalf("the log has the helpers %v", helpers(l, ""))
	}
	argv := browsers[0].Argv
	for _, flag := range []string{
		"--remote-debugging-pipe", "--host-resolver-rules=MAP * ~NOTFOUND", "--proxy-server=http://127.0.0.1:9",
		"--disable-background-networking", "--disable-component-update", "--disable-sync",
	} {
		if !slices.Contains(argv, flag) {
			t.Errorf("%s is not in %q", flag, argv)
		}
	}
	for _, r := range auditLog(l) {
		if r.Decision == "deny" || r.Event == "net" && r.Decision == "allow" && !strings.HasPrefix(r.Address, "unix:") {
			t.Errorf("in the log: %+v", r)
		}
	}
	if l.Sh("unshare -Ur true").Code == 0 && slices.Contains(argv, "--no-sandbox") {
		t.Error("Chromium could have had its sandbox")
	}
	nothingLeft(l, "m.png")
}

func TestViewsPosesAndHiding(t *testing.T) {
	l := newLab(t, stack)
	supervised(l, "render m.kcad.ts --separate --pose 180,0 --pose=-90,0 --hide 't*' --background '#fff' -o 'new dir/v.png'"+small).Exit(0).NoAlarm()
	for name, right := range map[string]bool{"front": true, "right": false, "top": true, "iso": true, "pose-180-0": false, "pose--90-0": true} {
		p := load(l, "new dir/v."+name+".png", 250, 250)
		if p.find(blue).x > 125 != right || p.find(green).pixels > 0 || p.at(2, 247) != (color.NRGBA{255, 255, 255, 255}) {
			t.Errorf("%s: block %v, tube %v, background %v", name, p.find(blue), p.find(green), p.at(2, 247))
		}
	}
	if l.Exists("new dir/v.png") {
		t.Error("a sheet was not asked for")
	}
}

func TestSectionOfAFocusedPart(t *testing.T) {
	l := newLab(t, stack)
	supervised(l, "render m.kcad.ts --no-mechanism-check --focus tube --section y=25 --section-flip --pose 0,0 -o cut.png"+small).Exit(0).NoAlarm().Prints("Wrote cut.png")
	p := load(l, "cut.png", 250, 250)
	// The tube is 190 pixels wide. Its two walls are hatched, and its bore is plain.
	stripes := func(x int) (n int) {
		for y := 40; y < 210; y++ {
			if p.at(x, y).G >= 150 && p.at(x, y+1).G < 150 {
				n++
			}
		}
		return n
	}
	if stripes(54) < 20 || stripes(196) < 20 || stripes(125) > 1 || !green(p.at(125, 125)) || p.find(red).pixels+p.find(blue).pixels > 0 {
		t.Errorf("stripes: %d, %d, %d", stripes(54), stripes(125), stripes(196))
	}
}

func TestExplodeLetteringAndReferenceImage(t *testing.T) {
	l := newLab(t, "referenceImage('ref.png', { plane: 'xz', opacity: 1 }); referenceImage('gone.png', { plane: 'xy' });"+stack)
	yellow := color.NRGBA{255, 255, 0, 255}
	reference := image.NewNRGBA(image.Rect(0, 0, 8, 8))
	draw.Draw(reference, reference.Rect, image.NewUniform(yellow), image.Point{}, draw.Src)
	var file strings.Builder
	harness.Must(t, png.Encode(&file, reference))
	l.Write("ref.png", file.String())
	const command = "render m.kcad.ts --pose 0,0 --width 400 --height 400 --focus plate,block"
	supervised(l, command+" -o a.png").Exit(0).NoAlarm().Says("WARN", "gone.png")
	supervised(l, command+" -o b.png --explode 1 --explode-mode z --preset publish --no-watermark --hide-reference-images").Exit(0).NoAlarm()
	plain, exploded := load(l, "a.png", 400, 400), load(l, "b.png", 400, 400)

	isYellow := func(c color.NRGBA) bool { return c == yellow }
	if plain.find(isYellow).pixels < 10000 || exploded.find(isYellow).pixels > 0 {
		t.Errorf("the reference image has %v pixels, and %v when hidden", plain.find(isYellow).pixels, exploded.find(isYellow).pixels)
	}
	// The parts' centres are 20 mm apart in Z, so that is the gap.
	plate := exploded.find(red).box
	near(t, "the gap", float64(plate.Min.Y-exploded.find(blue).box.Max.Y)*80/float64(plate.Dx()), 20, 1)
	for name, area := range map[string]image.Rectangle{"title": image.Rect(0, 0, 200, 40), "watermark": image.Rect(300, 370, 400, 400)} {
		ink := func(p picture) float64 {
			return picture{p.Image, area}.find(func(c color.NRGBA) bool { return c.R < 190 }).pixels
		}
		if ink(plain) < 20 || ink(exploded) > 0 {
			t.Errorf("the %s has %v pixels, and %v when left out", name, ink(plain), ink(exploded))
		}
	}
}

func TestInspect(t *testing.T) {
	l := newLab(t, stack)
	supervised(l, "render inspect m.kcad.ts out --channels rgb,mask,depth,normals"+small).Exit(0).NoAlarm().Prints("Wrote out/manifest.json")
	manifest := decode[struct {
		BundleVersion   int
		ScriptPath      string
		EmittedChannels []string
		Bounds          struct{ Min, Max [3]float64 }
		Channels        map[string]map[string]string
		Parts           []struct{ Name, MaskColor string }
		Cameras         map[string]struct {
			Center               [3]float64
			PixelsPerMm, DepthMm float64
		}
	}](t, l.Read("out/manifest.json"))
	if manifest.BundleVersion != 1 || manifest.ScriptPath != "m.kcad.ts" || len(manifest.EmittedChannels) != 4 || len(manifest.Parts) != 3 {
		t.Fatalf("%+v", manifest)
	}
	for i, want := range []float64{80, 40, 40} {
		near(t, "a side of the bounds", manifest.Bounds.Max[i]-manifest.Bounds.Min[i], want, 1e-4)
	}
	channel := func(name, view string) picture { return load(l, "out/"+manifest.Channels[name][view], 250, 250) }

	// From above, each part's pixels give its area, and its grey its height.
	camera, ring := manifest.Cameras["top"], math.Pi*(100-25)
	areas := map[string]float64{"plate": 3200 - 400 - ring, "block": 400, "tube": ring}
	for _, part := range manifest.Parts {
		found := channel("mask", "top").find(func(c color.NRGBA) bool { return fmt.Sprintf("#%02x%02x%02x", c.R, c.G, c.B) == part.MaskColor })
		near(t, "the area of "+part.Name, found.pixels/camera.PixelsPerMm/camera.PixelsPerMm, areas[part.Name], 0.04*areas[part.Name])
	}
	for _, p := range [][3]float64{{40, 20, 10}, {70, 10, 40}, {22.5, 25, 30}} {
		grey := channel("depth", "top").at(int(125+(p[0]-40)*scale), int(125-(p[1]-20)*scale)).R
		near(t, fmt.Sprint("the height at ", p), camera.Center[2]+(2*float64(grey)/255-1)*camera.DepthMm, p[2], 0.2)
	}
	// Half way from the tube's middle to its right side, the wall faces 30 degrees to the right.
	normal := channel("normals", "front").at(int(math.Floor(125-20*scale)), 125)
	near(t, "the normal's x", float64(normal.R)/127.5-1, 0.5, 0.04)
	near(t, "the normal's z", float64(normal.B)/127.5-1, math.Sqrt(0.75), 0.04)
	if channel("depth", "iso").at(0, 0).A != 0 || channel("rgb", "iso").find(blue).pixels < 1000 {
		t.Error("the iso view is wrong")
	}
}

func TestBadRequests(t *testing.T) {
	l := newLab(t, stack)
	for arguments, want := range map[string]string{
		"render m.kcad.ts --focus blok":                                  "The parts are: plate, block, tube",
		"render m.kcad.ts --hide '*'":                                    "No part is left",
		"render m.kcad.ts --pose 30":                                     `"30" is no pose`,
		"render m.kcad.ts --section w=1":                                 "no section",
		"render m.kcad.ts --section z=99":                                "reaches from 0.00 to 40.00",
		"render m.kcad.ts --width 0":                                     "cannot be 0",
		"render m.kcad.ts -o m.kcad.ts":                                  "ends in .png",
		"render m.kcad.ts --environment moon":                            "studio, softbox",
		"render m.kcad.ts --environment http://127.0.0.1:1/a.hdr":        "This build cannot load the environment",
		"render m.kcad.ts --base-url http://127.0.0.1:1":                 "This build cannot load the player",
		"render m.kcad.ts --explode-mode z":                              "needs --explode",
		"render m.kcad.ts --param size":                                  "name=value",
		"rendr m.kcad.ts":                                                "Hint: Did you mean render?",
		"animate m.kcad.ts --turntable --verify-every 2":                 "look for no collisions",
		"animate m.kcad.ts --turntable --frames new/f --pose 30":         "no pose",
		"render gone.kcad.ts":                                            "cli.file-read",
		"render inspect m.kcad.ts out --channels heat":                   `no channel "heat"`,
		"animate m.kcad.ts":                                              "no animationView",
		"animate m.kcad.ts a.mp4 --frames f":                             "not both",
		"animate m.kcad.ts --turntable --frames new/f --focus something": "No part is named",
	} {
		l.Sh("kernelcad " + arguments).Exit(2).Says(want)
	}
	nothingLeft(l)
}

func TestSandboxModeRefusesURLs(t *testing.T) {
	l := newLab(t, "setRenderEnvironment({ url: 'http://127.0.0.1:1/a.hdr' });"+stack)
	for _, arguments := range []string{
		"render m.kcad.ts", "render m.kcad.ts --environment http://127.0.0.1:1/b.hdr",
		"render m.kcad.ts --environment studio --base-url http://127.0.0.1:1",
		"animate m.kcad.ts --turntable --environment studio --base-url http://127.0.0.1:1",
	} {
		supervised(l, arguments).Exit(2).Says("cli.sandbox-network-denied", "127.0.0.1:1")
	}
	nothingLeft(l)
}
