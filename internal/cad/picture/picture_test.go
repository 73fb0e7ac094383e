package picture

import (
	"bytes"
	"image"
	"image/png"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"ksupervise/internal/cad/model"
	"ksupervise/tests/harness"
)

// The model is empty, so only a request that is refused before any work gives the wanted words.
func TestRequestsPastALimit(t *testing.T) {
	still := func(s Stills) error {
		_, err := Render(t.Context(), &model.Model{}, s)
		return err
	}
	dir := t.TempDir()
	film := func(name string, f Film) error {
		f.Out, f.Turntable = filepath.Join(dir, "new", name), true
		_, err := Animate(t.Context(), &model.Model{}, f)
		return err
	}
	for want, err := range map[string]error{
		"63 x 1024 pixels":       still(Stills{Style: Style{Width: 63}}),
		"1024 x 4097 pixels":     still(Stills{Style: Style{Height: 4097}}),
		"from 0 to 100":          still(Stills{Style: Style{Explode: 101}}),
		"no background":          still(Stills{Style: Style{Background: "url(x)"}}),
		"the most is 64":         still(Stills{Poses: slices.Repeat([]string{"0,0"}, 65)}),
		`"NaN,0" is no pose`:     still(Stills{Poses: []string{"NaN,0"}}),
		`"721,0" is no pose`:     still(Stills{Poses: []string{"721,0"}}),
		`"0,91" is no pose`:      film("a.mp4", Film{Pose: "0,91"}),
		"elevation is 91":        film("a.mp4", Film{Elevation: new(91.0)}),
		"frame rate is NaN":      film("a.mp4", Film{FPS: math.NaN()}),
		"frame rate is 241":      film("a.mp4", Film{FPS: 241}),
		"at most 50":             film("a.gif", Film{FPS: 60}),
		"10001 frames":           film("a.mp4", Film{FPS: 1, DurationMs: 10_001_000}),
		"kind of video":          film("a.avi", Film{}),
		"transparent background": film("a.mp4", Film{Style: Style{Background: "transparent"}}),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("left %v", left)
	}
}

func TestKeywordsTakeAnyCase(t *testing.T) {
	shot, err := Style{Preset: "Publish", ExplodeMode: "RADIAL", Environment: " Outdoor"}.shot(&model.Model{}, 64, 64)
	if err != nil || shot.Triad || shot.Background != "#ffffff" || shot.Environment.Preset != "outdoor" {
		t.Errorf("got %+v, %v", shot, err)
	}
}

func TestReferenceImagesPastALimit(t *testing.T) {
	strip := func(width int) []byte {
		var file bytes.Buffer
		harness.Must(t, png.Encode(&file, image.NewGray(image.Rect(0, 0, width, 1))))
		return file.Bytes()
	}
	path := filepath.Join(t.TempDir(), "a.png")
	for name, file := range map[string][]byte{
		"good": strip(maxImageSide), "wide": strip(maxImageSide + 1), "cut": strip(64)[:40], "large": append(strip(1), make([]byte, maxImageBytes)...),
	} {
		harness.Must(t, os.WriteFile(path, file, 0o666))
		if _, err := readImage(path); err == nil != (name == "good") {
			t.Errorf("%s: %v", name, err)
		}
	}
}
