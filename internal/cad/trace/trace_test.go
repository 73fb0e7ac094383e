package trace

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"image"
	"image/color"
	"image/draw"
	"image/gif"
	"image/jpeg"
	"image/png"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"golang.org/x/image/vector"

	"ksupervise/diag"
	"ksupervise/internal/cad/sandbox"
)

const width, height = 320, 240

var lShape = []point{{40, 30}, {120, 30}, {120, 150}, {280, 150}, {280, 210}, {40, 210}}

// drawn returns a picture of polygons, with smooth edges.
func drawn(ink, paper color.Color, polygons ...[]point) *image.RGBA {
	picture := image.NewRGBA(image.Rect(0, 0, width, height))
	draw.Draw(picture, picture.Rect, image.NewUniform(paper), image.Point{}, draw.Src)
	pen := vector.NewRasterizer(width, height)
	for _, polygon := range polygons {
		pen.MoveTo(float32(polygon[0][0]), float32(polygon[0][1]))
		for _, p := range polygon[1:] {
			pen.LineTo(float32(p[0]), float32(p[1]))
		}
		pen.ClosePath()
	}
	pen.Draw(picture, picture.Rect, image.NewUniform(ink), image.Point{})
	return picture
}

// star returns n points round the picture's middle, whose distances from it take turns.
func star(n int, turn float64, radii ...float64) (points []point) {
	for i := range n {
		sin, cos := math.Sincos(turn + 2*math.Pi*float64(i)/float64(n))
		points = append(points, point{width/2 + radii[i%len(radii)]*cos, height/2 + radii[i%len(radii)]*sin})
	}
	return points
}

func encoded(t testing.TB, format string, picture image.Image) []byte {
	var file bytes.Buffer
	err := map[string]func() error{
		"png":  func() error { return png.Encode(&file, picture) },
		"jpeg": func() error { return jpeg.Encode(&file, picture, nil) },
		"gif":  func() error { return gif.Encode(&file, picture, nil) },
	}[format]()
	if err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func dataURL(file []byte) string {
	return "data:image/png;base64," + base64.StdEncoding.EncodeToString(file)
}

// apart returns how far a point of one polygon's outline can be from the other's.
func apart(a, b []point) (most float64) {
	dense := func(polygon []point) (points []point) {
		for i, p := range polygon {
			q := polygon[(i+1)%len(polygon)]
			steps := math.Ceil(2 * math.Hypot(q[0]-p[0], q[1]-p[1]))
			for k := 0.0; k < steps; k++ {
				points = append(points, point{p[0] + (q[0]-p[0])*k/steps, p[1] + (q[1]-p[1])*k/steps})
			}
		}
		return points
	}
	a, b = dense(a), dense(b)
	for _, pair := range [][2][]point{{a, b}, {b, a}} {
		for _, p := range pair[0] {
			least := math.Inf(1)
			for _, q := range pair[1] {
				least = min(least, (p[0]-q[0])*(p[0]-q[0])+(p[1]-q[1])*(p[1]-q[1]))
			}
			most = max(most, least)
		}
	}
	return math.Sqrt(most)
}

// traced demands an outline within two pixels of the shape, and returns it in pixels.
func traced(t *testing.T, name string, request Request, shape []point) (*Result, []point) {
	t.Helper()
	result, err := Trace(t.Context(), request)
	if err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	var outline []point
	for _, p := range result.Features[0].Waypoints {
		outline = append(outline, point{p[0] * float64(result.ImageDims[0]), p[1] * float64(result.ImageDims[1])})
	}
	if gap := apart(outline, shape); gap > 2 || len(outline) > max(request.MaxWaypoints, defaultWaypoints) {
		t.Errorf("%s: %d waypoints, %.2f pixels from the shape: %.1f", name, len(outline), gap, outline)
	}
	return result, outline
}

func has(result *Result, code string) bool {
	return slices.ContainsFunc(result.Diagnostics, func(d *diag.Diagnostic) bool { return d.Code == code })
}

func TestOutlinesAreWithinTwoPixels(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 40 {
		shape := star(3+i%10, 7*random.Float64(), 60+50*random.Float64())
		if i%4 == 3 {
			shape = star(8+2*(i%3), 7*random.Float64(), 110, 60)
		}
		traced(t, fmt.Sprint("polygon ", i), Request{Image: dataURL(encoded(t, "png", drawn(color.Black, color.White, shape)))}, shape)
	}
	circle := star(360, 0, 100)
	picture := dataURL(encoded(t, "png", drawn(color.Black, color.White, circle)))
	if result, _ := traced(t, "circle", Request{Image: picture, MaxWaypoints: 24}, circle); has(result, coarseOutline) {
		t.Error("24 waypoints are called too few")
	}
	result, err := Trace(t.Context(), Request{Image: picture, MaxWaypoints: 6})
	if want := 100 * (1 - math.Cos(math.Pi/6)); err != nil || !has(result, coarseOutline) || math.Abs(result.Features[0].Deviation-want) > 1 {
		t.Errorf("a circle by six waypoints is %.1f pixels off; got %+v, %v", want, result, err)
	}
}

func TestPicturesAsPeopleSaveThem(t *testing.T) {
	speck, hole := []point{{5, 5}, {15, 5}, {15, 15}}, []point{{60, 60}, {60, 100}, {100, 100}, {100, 60}}
	plain := drawn(color.Black, color.White, speck, lShape, hole)
	for name, file := range map[string][]byte{
		"png": encoded(t, "png", plain), "jpeg": encoded(t, "jpeg", plain), "gif": encoded(t, "gif", plain),
		"transparent":   encoded(t, "png", drawn(color.Black, color.Transparent, lShape)),
		"blue on cream": encoded(t, "jpeg", drawn(color.RGBA{90, 120, 200, 255}, color.RGBA{240, 230, 200, 255}, lShape)),
		"white on dark": encoded(t, "png", drawn(color.White, color.Gray{30}, lShape)),
	} {
		result, outline := traced(t, name, Request{Image: dataURL(file)}, lShape)
		if len(outline) != len(lShape) || has(result, darkBackground) != (name == "white on dark") {
			t.Errorf("%s: got %.1f and %v", name, outline, result.Diagnostics)
		}
	}
	cropped := []point{{0, 100}, {100, 100}, {100, height}, {0, height}}
	traced(t, "at the border", Request{Image: dataURL(encoded(t, "png", drawn(color.Black, color.White, cropped)))}, cropped)
}

func TestAPhotographIsTurnedUpright(t *testing.T) {
	file := encoded(t, "jpeg", drawn(color.Black, color.White, lShape))
	for orientation, seen := range map[byte]func(x, y float64) point{
		2: func(x, y float64) point { return point{width - x, y} },
		3: func(x, y float64) point { return point{width - x, height - y} },
		6: func(x, y float64) point { return point{height - y, x} },
		8: func(x, y float64) point { return point{y, width - x} },
	} {
		exif := "\xff\xe1\x00\x22Exif\x00\x00MM\x00*\x00\x00\x00\x08\x00\x01\x01\x12\x00\x03\x00\x00\x00\x01\x00" + string(orientation) + "\x00\x00\x00\x00\x00\x00"
		var shape []point
		for _, p := range lShape {
			shape = append(shape, seen(p[0], p[1]))
		}
		traced(t, fmt.Sprint("orientation ", orientation), Request{Image: dataURL(slices.Concat(file[:2], []byte(exif), file[2:]))}, shape)
	}
}

func TestWhatCannotBeTraced(t *testing.T) {
	good := encoded(t, "png", drawn(color.Black, color.White, lShape))
	huge := slices.Clone(good)
	binary.BigEndian.PutUint64(huge[16:], 60000<<32|60000)
	binary.BigEndian.PutUint32(huge[29:], crc32.ChecksumIEEE(huge[12:29]))
	noise := image.NewGray(image.Rect(0, 0, 200, 200))
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise.Pix)
	noisy := dataURL(encoded(t, "png", noise))
	for _, c := range []struct {
		request    Request
		code, text string
	}{
		{Request{Image: dataURL(good), Backend: "vision-llm"}, sandbox.NotBuilt, "vision-llm needs a hosted model, and is not built"},
		{Request{Image: dataURL(good), Backend: "hybrid"}, sandbox.NotBuilt, "not built"},
		{Request{Image: dataURL(good), Features: []Wanted{{Label: "tip", Kind: "point"}}}, sandbox.NotBuilt, "hybrid"},
		{Request{Image: noisy}, sandbox.NotBuilt, "not plain"},
		{Request{Image: "https://127.0.0.1:1/a.png"}, sandbox.NotBuilt, "downloads nothing"},
		{Request{Image: "data:image/png;base64,!"}, invalidURL, "encoded"},
		{Request{Image: "data:text/plain,hello"}, fetchFailed, "unknown format"},
		{Request{Image: dataURL(good[:len(good)/2])}, fetchFailed, "cannot be used"},
		{Request{Image: dataURL(huge)}, fetchFailed, "60000 by 60000"},
		{Request{Image: t.TempDir() + "/absent.png"}, fetchFailed, "no such file"},
		{Request{Image: dataURL(encoded(t, "png", drawn(color.Black, color.White)))}, backendFailed, "one shade"},
		{Request{Image: dataURL(good), Priors: []Prior{{ID: "scale"}}}, "cli.invalid-args", "Two facts"},
	} {
		_, err := Trace(t.Context(), c.request)
		if d, ok := errors.AsType[*diag.Diagnostic](err); !ok || d.Code != c.code || !strings.Contains(d.Message, c.text) {
			t.Errorf("want %s with %q, got %v", c.code, c.text, err)
		}
	}
	result, err := Trace(t.Context(), Request{Image: noisy, Backend: offline, Features: []Wanted{{Label: "a"}, {Label: "b"}}})
	if err != nil || !has(result, cannotLabel) || !slices.Equal(result.Features[0].Waypoints, result.Features[1].Waypoints) {
		t.Errorf("asked for by name, the offline back end must trace anything: %+v, %v", result, err)
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Trace(cancelled, Request{Image: noisy}); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelled: %v", err)
	}
}

// FuzzOutline takes its bytes both as a tiny picture and as a file's Exif data.
func FuzzOutline(f *testing.F) {
	f.Add([]byte{0, 255, 255, 255, 255}, uint8(2))
	f.Add([]byte("\xff\xd8\xff\xe1\x00\x22Exif\x00\x00II*\x00\x08\x00\x00\x00\x01\x00\x12\x01\x03\x00\x01\x00\x00\x00\x06\x00\x00\x00"), uint8(5))
	f.Fuzz(func(t *testing.T, pixels []byte, columns uint8) {
		w := 1 + int(columns)%16
		picture := image.NewGray(image.Rect(0, 0, w, max(1, len(pixels)/w)))
		copy(picture.Pix, pixels)
		feature, err := new(Result).outline(t.Context(), upright(picture, orientation(pixels)), 5)
		if n := len(feature.Waypoints); err == nil && (n < 3 || n > 5) {
			t.Errorf("%d waypoints", n)
		}
	})
}
