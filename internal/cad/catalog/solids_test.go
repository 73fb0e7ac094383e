package catalog_test

import (
	"math"
	"testing"

	"ksupervise/internal/cad/catalog"
	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/model"
	"ksupervise/tests/harness"
)

func TestMain(m *testing.M) { harness.Unprivileged(m) }

func disc(diameter float64) float64 { return math.Pi * diameter * diameter / 4 }
func hexagon(flats float64) float64 { return math.Sqrt(3) / 2 * flats * flats }

func round(diameter, bottom, top float64) mesh.Box {
	return mesh.Box{Min: mesh.Vec{-diameter / 2, -diameter / 2, bottom}, Max: mesh.Vec{diameter / 2, diameter / 2, top}}
}

func hexagonal(flats, bottom, top float64) mesh.Box {
	return mesh.Box{Min: mesh.Vec{-flats / math.Sqrt(3), -flats / 2, bottom}, Max: mesh.Vec{flats / math.Sqrt(3), flats / 2, top}}
}

type attributes = map[string]float64

var formulas = map[string]func(a attributes) (float64, mesh.Box){
	"socket-head-cap-screw": func(a attributes) (float64, mesh.Box) {
		return disc(a["headDiameter"])*a["headHeight"] + disc(a["diameter"])*a["length"] - hexagon(a["keySize"])*a["keyDepth"],
			round(a["headDiameter"], -a["length"], a["headHeight"])
	},
	"hex-head-screw": func(a attributes) (float64, mesh.Box) {
		return hexagon(a["acrossFlats"])*a["headHeight"] + disc(a["diameter"])*a["length"], hexagonal(a["acrossFlats"], -a["length"], a["headHeight"])
	},
	"countersunk-screw": func(a attributes) (float64, mesh.Box) {
		wide, narrow, k := disc(a["headDiameter"]), disc(a["diameter"]), a["headHeight"]
		return k*(wide+narrow+math.Sqrt(wide*narrow))/3 + narrow*(a["length"]-k) - hexagon(a["keySize"])*a["keyDepth"], round(a["headDiameter"], -a["length"], 0)
	},
	"hex-nut": func(a attributes) (float64, mesh.Box) {
		return (hexagon(a["acrossFlats"]) - disc(a["diameter"])) * a["height"], hexagonal(a["acrossFlats"], 0, a["height"])
	},
	"flat-washer": func(a attributes) (float64, mesh.Box) {
		return (disc(a["outerDiameter"]) - disc(a["bore"])) * a["thickness"], round(a["outerDiameter"], 0, a["thickness"])
	},
	"deep-groove-ball-bearing": func(a attributes) (float64, mesh.Box) {
		// Each recess takes half of the side's area, to a twentieth of the width.
		return (disc(a["outerDiameter"]) - disc(a["bore"])) * a["width"] * 0.95, round(a["outerDiameter"], 0, a["width"])
	},
}

// Each family is built in its first, middle and last size.
func TestPartsMeasureAsTheirDimensionsSay(t *testing.T) {
	_, untested := catalog.Search(catalog.Query{})
	for family, formula := range formulas {
		parts, total := catalog.Search(catalog.Query{Family: family, Limit: 1000})
		untested -= total
		for _, part := range []catalog.Part{parts[0], parts[total/2], parts[total-1]} {
			code, _ := catalog.Script(part.ID)
			m, err := model.Run(t.Context(), model.Source{Code: code}, model.Options{})
			t.Cleanup(m.Close)
			harness.Must(t, err)
			body, err := m.Shape(t.Context(), "")
			harness.Must(t, err)
			got, err := body.Measure(t.Context())
			harness.Must(t, err)
			volume, box := formula(part.Attributes)
			off := got.Bounds.Min.Sub(box.Min).Len() + got.Bounds.Max.Sub(box.Max).Len()
			if math.Abs(got.Volume/volume-1) > 1e-6 || off > 1e-4 || got.Solids != 1 || len(m.Diagnostics) > 0 {
				t.Errorf("%s: got %+v and %v, want %g in %v", part.ID, got, m.Diagnostics, volume, box)
			}
		}
	}
	if untested != 0 {
		t.Errorf("%d parts belong to a family without a formula", untested)
	}
}
