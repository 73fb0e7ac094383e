package model

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"math"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/image/font/gofont/goregular"
	"golang.org/x/image/font/sfnt"
	"golang.org/x/image/math/fixed"

	"ksupervise/tests/harness"
)

// integral sums f from low to high.
func integral(low, high float64, f func(float64) float64) (sum float64) {
	const steps = 2000
	for i := 0.5; i < steps; i++ {
		sum += f(low+(high-low)*i/steps) * (high - low) / steps
	}
	return sum
}

const pressure = 20 * math.Pi / 180

// spurArea is that of a gear of module 1 without backlash: its blank, less all that the points of a rolling rack pass through.
func spurArea(teeth float64) float64 {
	pitch, corner := teeth/2, 0.38
	x, y := math.Pi/4-(1.25-corner)*math.Tan(pressure)-corner/math.Cos(pressure), corner-1.25
	var rack [][2]float64
	for i := 0.0; i <= 500; i++ {
		sin, cos := math.Sincos((math.Pi/2 - pressure) * i / 500)
		height := -1 + 2*i/500
		rack = append(rack, [2]float64{x + corner*sin, y - corner*cos}, [2]float64{math.Pi/4 + height*math.Tan(pressure), height})
	}
	return math.Pi*(pitch+1)*(pitch+1) - teeth*integral(pitch-1.25, pitch+1, func(radius float64) (arc float64) {
		for _, p := range rack {
			if height := pitch + p[1]; height <= radius {
				arc = max(arc, 2*radius*(p[0]/pitch+math.Abs(math.Acos(height/radius)-math.Sqrt(radius*radius-height*height)/pitch)))
			}
		}
		return arc
	})
}

// ringArea is that of a ring gear of module 1 without backlash.
func ringArea(teeth, rim float64) float64 {
	pitch := teeth / 2
	base, involute := pitch*math.Cos(pressure), func(angle float64) float64 { return math.Tan(angle) - angle }
	tip, outer := math.Hypot(base, pitch*math.Sin(pressure)-1/math.Sin(pressure)), pitch+1.25+rim
	return math.Pi*(outer*outer-tip*tip) - teeth*integral(tip, pitch+1.25, func(radius float64) float64 {
		return 2 * radius * (math.Pi/2/teeth + involute(pressure) - involute(math.Acos(base/radius)))
	})
}

// inkArea is that of letters of the Go font with an em of 1. A parabola adds two thirds of its triangle to its chord.
func inkArea(t *testing.T, text string) (area float64) {
	font, err := sfnt.Parse(goregular.TTF)
	harness.Must(t, err)
	cross := func(a, b fixed.Point26_6) float64 { return float64(a.X*b.Y-a.Y*b.X) / 2 }
	for _, r := range text {
		index, _ := font.GlyphIndex(nil, r)
		strokes, err := font.LoadGlyph(nil, index, 2048, nil)
		harness.Must(t, err)
		var pen fixed.Point26_6
		for _, s := range strokes {
			end := s.Args[0]
			if s.Op == sfnt.SegmentOpQuadTo {
				end = s.Args[1]
				area += cross(s.Args[0].Sub(pen), end.Sub(pen)) * 2 / 3
			}
			if s.Op != sfnt.SegmentOpMoveTo {
				area += cross(pen, end)
			}
			pen = end
		}
	}
	return math.Abs(area) / 2048 / 2048
}

func TestGmshReadsEachNewShapeWithItsVolume(t *testing.T) {
	t.Parallel()
	const letters, pi = "size: 10, fontFamily: fontPath('go.ttf')", math.Pi
	bore := integral(-2, 2, func(y float64) float64 { return 4 * math.Sqrt((4-y*y)*(100-y*y)) })
	shapes := []struct {
		code   string
		volume float64
	}{
		{"spurGear({module: 2, teeth: 12, faceWidth: 5, backlash: 0, bore: 4})", 5 * (4*spurArea(12) - 4*pi)},
		{"ringGear({module: 1, teeth: 30, faceWidth: 3, backlash: 0, rimThickness: 2})", 3 * ringArea(30, 2)},
		{"path().ellipse(0, 0, 5, 3, {rotationDeg: 30}).extrude(2)", 30 * pi},
		{"path().moveTo(0, 0).lineTo(4, 0).ellipseArc(0, 2, 4, 2).close().scale(2).extrude(1)", 8 * pi},
		{"(await disc(5).subtract([disc(1).translate(3, 0), disc(1).translate(3, 0).rotate(90)])).extrude(2)", 46 * pi},
		{"cylinder(20, 10).hole({ofSurfaceType: 'CYLINDER'}, {at: {angleDeg: 40, z: 10}, diameter: 4, depth: 'through'})", 2000*pi - bore},
		{"box(9, 9, 9).union(box(20, 9, 2)).hole({atZ: 9}, {diameter: 2, upToFace: {atZ: 2, byNormal: 'Z'}})", 927 - 7*pi},
		{"sheetMetal(path().moveTo(0, 0).lineTo(50, 0).lineTo(50, 20).lineTo(0, 20).close(), {thickness: 2, kFactor: 0.25}).bend({atX: 35}, 90, 3)", 2000 + 10*pi},
		{"sketch.text('B', {size: 10, font: fontPath('go.ttf')}).extrude(2)", 200 * inkArea(t, "B")},
		{"box(30, 20, 5).embossText({textContent: 'g4', face: 'top', depth: -1, " + letters + "})", 3000 - 100*inkArea(t, "g4")},
		{"cylinder(20, 10).embossText({textContent: 'D', face: {ofSurfaceType: 'CYLINDER'}, depth: 2, " + letters + "})", 2000*pi + 220*inkArea(t, "D")},
	}
	script, geo := "const disc = (r) => path().circle(0, 0, r);\nreturn [\n", "SetFactory(\"OpenCASCADE\");\n"
	for i, s := range shapes {
		script += s.code + ",\n"
		geo += fmt.Sprintf("v() = ShapeFromFile(\"out/part_%d.step\"); Printf(\"solids %%g mass %%.6f\", #v(), Mass Volume{v(0)});\n", i+1)
	}
	lab := harness.NewLab(t)
	lab.Write("go.ttf", string(goregular.TTF))
	lab.Write("all.kcad.ts", script+"];\n")
	lab.Write("mass.geo", geo)
	lab.Sh("ksupervise kernelcad export step all.kcad.ts --parts all -o out --json").Exit(0).NoAlarm().Prints(`"diagnostics": []`)
	masses := regexp.MustCompile(`solids 1 mass ([\d.]+\d)`).FindAllStringSubmatch(lab.Sh("gmsh mass.geo -parse_and_exit 2>&1").Exit(0).Stdout, -1)
	if len(masses) != len(shapes) {
		t.Fatalf("gmsh reads %d single solids, want %d", len(masses), len(shapes))
	}
	for i, s := range shapes {
		mass, _ := strconv.ParseFloat(masses[i][1], 64)
		if math.Abs(mass/s.volume-1) > 1e-4 {
			t.Errorf("gmsh reads %v mm3, want %v: %s", mass, s.volume, s.code)
		}
	}
}

func blankPNG(t *testing.T, width, height int) string {
	var file bytes.Buffer
	harness.Must(t, png.Encode(&file, image.NewGray(image.Rect(0, 0, width, height))))
	return file.String()
}

// uses are the ways in which a script reads a font or an image, with %s for its path.
var uses = map[string]string{
	"font.ttf":   "return sketch.text('I', {size: 9, font: fontPath('%s')}).extrude(1)",
	"wrap.png":   "return box(1, 1, 1).wrapTexture({path: '%s'}, {type: 'box'})",
	"normal.png": "return box(1, 1, 1).material({baseColor: '#123', textures: {normal: {path: '%s'}}})",
}

func TestFontsAndTexturesGoThroughTheSandbox(t *testing.T) {
	t.Parallel()
	lab := harness.NewLab(t)
	for name, code := range uses {
		content := blankPNG(t, 2, 2)
		if strings.HasSuffix(name, ".ttf") {
			content = string(goregular.TTF)
		}
		lab.Write(lab.O+"/"+name, content)
		lab.Sh(`ln -s "$O/` + name + `" .`).Exit(0)
		// A refusal ends the script even if it is caught.
		lab.Write("a.kcad.ts", "try { "+fmt.Sprintf(code, name)+" } catch { return sphere(1) }")
		lab.Sh("ksupervise kernelcad evaluate a.kcad.ts").Exit(2).Says("ERROR [cli.sandbox-path-denied] a.kcad.ts:1:", lab.O+"/"+name)
		lab.Write("a.kcad.ts", fmt.Sprintf(code, name))
		lab.Sh("kernelcad evaluate a.kcad.ts --json").Exit(0).Prints(`"diagnostics": []`)
		lab.Write("a.kcad.ts", fmt.Sprintf(code, "https://127.0.0.1:9/"+name))
		lab.Sh("ksupervise kernelcad evaluate a.kcad.ts").Exit(2).Says("ERROR [cli.sandbox-network-denied] a.kcad.ts:1:")
	}
}

func TestBadFontsAndImagesNameTheirFault(t *testing.T) {
	t.Parallel()
	lab := harness.NewLab(t)
	lab.Write("cut.ttf", string(goregular.TTF[:9000]))
	lab.Write("web.woff2", "wOF2"+strings.Repeat("\x00", 99))
	lab.Write("cut.png", blankPNG(t, 64, 64)[:60])
	lab.Write("wide.png", blankPNG(t, 8193, 1))
	lab.Write("large.png", blankPNG(t, 2049, 1))
	lab.Sh("truncate -s 9G huge; mkfifo pipe").Exit(0)
	for _, c := range []struct{ use, path, says string }{
		{"font.ttf", "absent", "ERROR [cli.file-read]"},
		{"font.ttf", "huge", "larger than 32 MiB"},
		{"font.ttf", "pipe", "ERROR [sketch.text.font-invalid]"},
		{"font.ttf", "cut.ttf", "Cannot use cut.ttf as a font"},
		{"font.ttf", "web.woff2", "WOFF"},
		{"wrap.png", "absent", "ERROR [feature.texture.unreadable]"},
		{"wrap.png", "huge", "larger than 16 MiB"},
		{"wrap.png", "cut.ttf", "no PNG, JPEG or WebP"},
		{"wrap.png", "cut.png", "damaged"},
		{"wrap.png", "large.png", "WARN [feature.texture.large]"},
		{"normal.png", "wide.png", "ERROR [feature.texture.invalid] a.kcad.ts:1: Cannot use wide.png as a texture: it has 8193 x 1 pixels"},
		{"normal.png", "absent", "WARN [feature.texture.unreadable]"},
	} {
		lab.Write("a.kcad.ts", fmt.Sprintf(uses[c.use], c.path))
		code := 1
		if strings.HasPrefix(c.says, "WARN") {
			code = 0
		} else if c.use == "font.ttf" && (c.path == "absent" || c.path == "huge") { // as for any unreadable input
			code = 2
		}
		lab.Sh("kernelcad evaluate a.kcad.ts").Exit(code).Says(c.says)
	}
}
