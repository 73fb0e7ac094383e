package compare

import (
	"image/png"
	"math"
	"os"
	"strings"
	"testing"

	"ksupervise/internal/cad/model"
	"ksupervise/tests/harness"
)

func TestMain(m *testing.M) { harness.Unprivileged(m) }

func near(got, want float64) bool { return math.Abs(got-want) <= 1e-5*max(1, math.Abs(want)) }

func diff(t *testing.T, base, revised string, options DiffOptions) *Report {
	t.Helper()
	options.Base, options.Revised = model.Source{Code: base}, model.Source{Code: revised}
	r, err := Diff(t.Context(), options)
	harness.Must(t, err)
	return r
}

func TestVerdicts(t *testing.T) {
	const plate, hole = "box(40, 20, 5)", math.Pi * 4 * 5
	drilled := func(x string) string { return plate + ".subtract(cylinder(9, 2).translate(" + x + ", 10, -1))" }
	for _, c := range []struct {
		base, revised, verdict    string
		added, removed, deviation float64
	}{
		{plate, plate, identical, 0, 0, 0},
		{plate, "extrudeRect(40, 20, 5).translate(20, 10, 0)", identical, 0, 0, 0},
		{plate, plate + ".translate(3, 0, 0)", moved, 300, 300, 3},
		{plate, plate + ".translate(100, 0, 0)", moved, 4000, 4000, 100},
		{drilled("10"), drilled("30"), moved, hole, hole, -1},
		{plate, "box(40, 20, 7)", resized, 1600, 0, 2},
		{plate, "box(50, 16, 5)", resized, 800, 800, 10},
		{plate, drilled("10"), topologyChanged, 0, hole, -1},
	} {
		r := diff(t, "return "+c.base, "return "+c.revised, DiffOptions{})
		b := r.Bodies[0]
		if b.Name != model.RootName || b.Verdict != c.verdict || !near(b.Added, c.added) || !near(b.Removed, c.removed) ||
			!near(b.Common, b.Volume.Base-c.removed) || !near(b.Volume.Delta, c.added-c.removed) || c.deviation >= 0 && !near(b.Deviation, c.deviation) {
			t.Errorf("%s to %s: got %+v", c.base, c.revised, b)
		}
		if c.verdict == topologyChanged && (b.Holes != Change[int]{0, 1, 1} || b.Faces.Delta != 1 || r.Summary.TopologyChanged != 1) {
			t.Errorf("got %+v", r)
		}
	}
}

func TestPartsPairByNameAndArePictured(t *testing.T) {
	r := diff(t, "return {base: box(30, 10, 2), old: box(5, 5, 5).translate(0, 0, 2)}",
		"return {new: box(4, 4, 4).translate(20, 0, 2), base: box(30, 10, 2)}", DiffOptions{Render: true, OutDir: t.TempDir()})
	s := r.Summary
	if s.Identical != 1 || s.Unmatched != 2 || !near(s.Added, 64) || !near(s.Removed, 125) || r.Unmatched[0].Name != "old" || r.Unmatched[1].Side != "revised" {
		t.Errorf("got %+v", r)
	}
	file, err := os.Open(r.Images[0].Path)
	harness.Must(t, err)
	defer file.Close()
	picture, err := png.Decode(file)
	harness.Must(t, err)
	var red, green int
	for y := range picture.Bounds().Dy() {
		for x := range picture.Bounds().Dx() {
			if r, g, _, _ := picture.At(x, y).RGBA(); r > 2*g && x < 600 {
				red++
			} else if g > 2*r && x > 600 {
				green++
			}
		}
	}
	if green < 10_000 || red < green {
		t.Errorf("%d red pixels on the left, %d green ones on the right", red, green)
	}
}

func TestAPartPlacedElsewhereHasMoved(t *testing.T) {
	const script = "const a = assembly(); a.part('cube', box(10, 10, 10), {at: [param('x', 1), 0, 0]}); return a.model();"
	if b := diff(t, script, "", DiffOptions{Params: map[string]any{"x": 3.0}}).Bodies[0]; b.Name != "cube" || b.Verdict != moved || !near(b.Added, 200) {
		t.Errorf("got %+v", b)
	}
}

func TestChangedParameter(t *testing.T) {
	const script = "return box(param('width', 10), 10, 10)"
	if b := diff(t, script, "", DiffOptions{Params: map[string]any{"width": 12.0}}).Bodies[0]; b.Verdict != resized || !near(b.Added, 200) {
		t.Errorf("got %+v", b)
	}
	for want, options := range map[string]DiffOptions{
		"nothing to compare": {},
		"The revised script": {Params: map[string]any{"depth": 1.0}},
	} {
		options.Base.Code = script
		if _, err := Diff(t.Context(), options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
