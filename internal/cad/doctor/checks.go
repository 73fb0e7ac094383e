package doctor

import (
	"bytes"
	"context"
	"fmt"
	"image"
	"image/png"
	"math"

	"ksupervise/diag"
	"ksupervise/internal/cad/fea"
	"ksupervise/internal/cad/helper"
	"ksupervise/internal/cad/model"
	"ksupervise/internal/cad/picture"
	"ksupervise/render"
)

// A Check compares a result with the one that a formula gives.
type Check struct {
	Name      string   `json:"name"`
	OK        bool     `json:"ok"`
	Unit      string   `json:"unit"`
	Expected  float64  `json:"expected"`
	Got       *float64 `json:"got"` // nil if the check could not run
	Tolerance float64  `json:"tolerancePercent"`
}

// A trial is a check that has yet to be made.
type trial struct {
	Check
	script  string
	measure func(r *Report, ctx context.Context, m *model.Model, dir string) (float64, error)
}

const (
	plate = "return box(40, 30, 10).hole('top', {diameter: 10, depth: 'through'});"
	beam  = `const beam = box(100, 10, 10);
beam.feaStudy({material: {E: 200000, nu: 0.29, yield: 250}, fixed: 'left', loads: [{faces: 'right', force: [0, 0, -100]}]});
return beam;`
)

var checks = []trial{
	{Check{Name: "volume", Unit: "mm³", Expected: 12000 - 250*math.Pi, Tolerance: 1e-4}, plate, (*Report).volume},
	{Check{Name: "picture", Unit: "% filled", Expected: 100 * (1 - 25*math.Pi/1200), Tolerance: 1}, plate, (*Report).filledShare},
	{Check{Name: "beam", Unit: "mm", Expected: 0.2, Tolerance: 2}, beam, (*Report).deflection},
}

func (r *Report) run(ctx context.Context, t trial, dir string) {
	m, err := model.Run(ctx, model.Source{Code: t.script}, model.Options{})
	var got float64
	if err == nil {
		got, err = t.measure(r, ctx, m, dir)
	}
	m.Close()
	if err != nil {
		d := model.Diagnose(err)
		r.Diagnostics = append(r.Diagnostics, diag.New(d.Code, fmt.Sprintf("The %s check could not run: %s", t.Name, d.Message), d.Hint))
	} else if t.Got, t.OK = &got, 100*math.Abs(got/t.Expected-1) <= t.Tolerance; !t.OK {
		r.Diagnostics = append(r.Diagnostics, diag.New("doctor.wrong-result", fmt.Sprintf("The %s check gave %.7g %s, and should give %.7g.", t.Name, got, t.Unit, t.Expected),
			"Do not rely on this installation. Install the helper's package again, or another version of it."))
	}
	r.Checks = append(r.Checks, t.Check)
}

func (*Report) volume(ctx context.Context, m *model.Model, _ string) (float64, error) {
	measures, err := m.Parts[0].Body.Measure(ctx)
	return measures.Volume, err
}

func (*Report) deflection(ctx context.Context, m *model.Model, dir string) (float64, error) {
	result, err := fea.Run(ctx, m, fea.Options{OutDir: dir, NoHeatmaps: true, NoRefine: true})
	if err != nil {
		return 0, err
	}
	return result.Summary.MaxDisplacement, nil
}

// filledShare draws the part in red from above, and returns how much of the box round the red pixels is red.
func (r *Report) filledShare(ctx context.Context, m *model.Model, _ string) (float64, error) {
	surface, err := m.Parts[0].Body.Mesh(ctx)
	if err != nil {
		return 0, err
	}
	player, err := picture.StartPlayer(ctx, &r.Diagnostics)
	if err != nil {
		return 0, err
	}
	defer player.Close()
	data, err := player.Draw(render.Scene{Bodies: []render.Body{{Mesh: surface, Color: "#d01010", Roughness: 1}}},
		render.Shot{Width: 800, Height: 600, Camera: render.Camera{Elevation: 90}})
	if err != nil {
		return 0, err
	}
	drawn, err := png.Decode(bytes.NewReader(data))
	if err != nil {
		return 0, diag.New(helper.Failed, "Chromium's picture is no PNG file.", "")
	}
	var outline image.Rectangle
	count := 0
	for y := range drawn.Bounds().Dy() {
		for x := range drawn.Bounds().Dx() {
			if red, green, _, _ := drawn.At(x, y).RGBA(); 2*red > 3*green {
				outline, count = outline.Union(image.Rect(x, y, x+1, y+1)), count+1
			}
		}
	}
	return 100 * float64(count) / float64(max(1, outline.Dx()*outline.Dy())), nil
}
