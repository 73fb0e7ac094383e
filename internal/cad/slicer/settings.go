package slicer

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"ksupervise/diag"
	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/model"
	"ksupervise/internal/cad/printer"
)

// Options are what a user can set.
type Options struct {
	Printer     string  `json:"printer"`
	Material    string  `json:"material"`
	LayerHeight float64 `json:"layerHeight"` // mm
	Infill      float64 `json:"infill"`      // per cent
	Supports    bool    `json:"supports"`
	Timeout     float64 `json:"timeoutSeconds"`
}

// A filament has a density in g/cm³ and temperatures in °C.
type filament struct {
	kind        string
	density     float64
	nozzle, bed int
}

var filaments = map[string]filament{"pla": {"PLA", 1.24, 210, 60}, "petg": {"PET", 1.27, 240, 80}}

// settings are checked options, with what the script's dfmSpec adds.
type settings struct {
	Options
	profile  printer.Profile
	filament filament
	up       mesh.Vec // the build direction
	nozzle   float64  // mm
	limit    time.Duration
}

func readSettings(m *model.Model, given map[string]any) (s settings, err error) {
	invalid := func(format string, args ...any) (settings, error) {
		return s, diag.New(model.InvalidArgs, "G-code options: "+fmt.Sprintf(format, args...)+".",
			"The options are printer, material, layerHeight, infill, supports and timeoutSeconds.")
	}
	s = settings{Options: Options{Material: "pla", LayerHeight: 0.2, Infill: 15, Timeout: 120}, up: mesh.Vec{0, 0, 1}, nozzle: 0.4}
	if m.DFM != nil && m.DFM.FDM != nil {
		s.Printer, s.up, s.nozzle = m.DFM.FDM.Printer.Name, m.DFM.FDM.BuildDirection, m.DFM.FDM.Nozzle
	}
	text, err := json.Marshal(given)
	if err == nil {
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.DisallowUnknownFields()
		err = decoder.Decode(&s.Options)
	}
	if err != nil {
		return invalid("%s", strings.TrimPrefix(err.Error(), "json: "))
	}
	if s.profile, err = printer.Find(s.Printer); err != nil {
		return s, err
	}
	s.filament, s.limit = filaments[strings.ToLower(s.Material)], time.Duration(s.Timeout*float64(time.Second))
	switch {
	case s.filament.kind == "":
		return invalid("material must be pla or petg; got %.60q", s.Material)
	case s.LayerHeight < 0.04 || s.LayerHeight > s.nozzle:
		return invalid("layerHeight must be from 0.04 mm to the nozzle's %g; got %g", s.nozzle, s.LayerHeight)
	case s.Infill < 0 || s.Infill > 100:
		return invalid("infill must be from 0 to 100 per cent; got %g", s.Infill)
	case s.Timeout < 0.001 || s.Timeout > 86400:
		return invalid("timeoutSeconds must be from 0.001 to 86400; got %g", s.Timeout)
	}
	return s, nil
}

// flags returns the slicer's flags for a part of that size.
func (s settings) flags(size mesh.Vec) []string {
	const skirtRoom = 2 * 12 // mm that a skirt round the part and its supports adds to the width
	bed, pattern, skirts := s.profile.Bed, "grid", 0
	if s.Infill == 100 {
		pattern = "rectilinear" // a grid cannot be solid
	}
	if s.profile.Fits(size.Add(mesh.Vec{skirtRoom, skirtRoom, 0})) {
		skirts = 1
	}
	var flags []string
	for _, flag := range [][2]any{
		{"bed-shape", fmt.Sprintf("0x0,%[1]gx0,%[1]gx%[2]g,0x%[2]g", bed[0], bed[1])}, {"max-print-height", bed[2]},
		{"gcode-flavor", "marlin"}, {"nozzle-diameter", s.nozzle},
		// The slicer's own ending leaves the bed hot.
		{"end-gcode", "M104 S0\nM140 S0\nG28 X0\nM84\n"},
		{"layer-height", s.LayerHeight}, {"first-layer-height", s.LayerHeight},
		// 0 makes the width follow the nozzle, as in the other layers. The slicer's default is twice the layer's height.
		{"first-layer-extrusion-width", 0},
		{"fill-density", fmt.Sprintf("%g%%", s.Infill)}, {"fill-pattern", pattern}, {"skirts", skirts},
		{"filament-type", s.filament.kind}, {"filament-diameter", 1.75}, {"filament-density", s.filament.density},
		{"temperature", s.filament.nozzle}, {"first-layer-temperature", s.filament.nozzle},
		{"bed-temperature", s.filament.bed}, {"first-layer-bed-temperature", s.filament.bed},
	} {
		flags = append(flags, fmt.Sprintf("--%s=%v", flag[0], flag[1]))
	}
	if s.Supports {
		flags = append(flags, "--support-material")
	}
	return flags
}
