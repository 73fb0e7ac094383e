// Package picture turns a model into stills, inspection bundles and animations.
// It is the layer that both the commands and the MCP tools call. Output is
// written whole or not at all, and every error is a *diag.Diagnostic.
package picture

import (
	"cmp"
	"math"
	"regexp"
	"strconv"
	"strings"

	"ksupervise/internal/cad/model"
	"ksupervise/render"
)

// The sides that a picture, or a tile of a sheet, may have.
const (
	minSide = 64
	maxSide = 4096
)

// Style is what all kinds of picture can be asked for. The zero value is a good one.
type Style struct {
	Width, Height int      // pixels; 0 gives the default of the kind of picture
	Title         string   // names the model on the picture
	Focus, Hide   []string // part names, in which * and ? are wildcards
	Section       *Section
	Explode       float64 // how far parts move apart, as a share of their distance from the centre
	ExplodeMode   string  // radial (the default), x, y or z

	Environment string // a preset; default: the script's, else studio
	Background  string // #rgb, #rrggbb, white, light, dark, black or transparent
	Preset      string // "publish": no lettering but the watermark, on white
	BaseURL     string // an error unless empty: there is only the embedded player

	NoWatermark, NoShadow, HideReferenceImages bool
}

// A Section keeps what lies before Position on Axis (x, y or z), or with Flip what lies beyond.
type Section struct {
	Axis     string
	Position float64
	Flip     bool
}

// number reads a finite number.
func number(text string) (float64, bool) {
	n, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	return n, err == nil && !math.IsNaN(n) && !math.IsInf(n, 0)
}

// ParseSection reads the form "z=10".
func ParseSection(text string, flip bool) (*Section, error) {
	axis, position, _ := strings.Cut(text, "=")
	at, ok := number(position)
	if _, known := axisIndex(axis); !ok || !known {
		return nil, invalid("Give an axis and a position in mm, such as z=10.", "%q is no section.", text)
	}
	return &Section{strings.TrimSpace(axis), at, flip}, nil
}

// keyword returns a name without regard to letter case and the spaces round it.
func keyword(name string) string { return strings.ToLower(strings.TrimSpace(name)) }

func axisIndex(name string) (int, bool) {
	i, ok := map[string]int{"x": 0, "y": 1, "z": 2}[keyword(name)]
	return i, ok
}

var (
	backgrounds = map[string]string{"": "", "white": "#ffffff", "light": "#eef1f5", "dark": "#22262c", "black": "#000000", "transparent": "transparent"}
	hexColor    = regexp.MustCompile(`^#([0-9a-f]{3}){1,2}$`)
)

func parseBackground(text string) (string, error) {
	color := keyword(text)
	switch named, ok := backgrounds[color]; {
	case ok:
		return named, nil
	case !hexColor.MatchString(color):
		return "", invalid("Give #rrggbb, white, light, dark, black or transparent.", "%q is no background.", text)
	case len(color) == 4:
		return string([]byte{'#', color[1], color[1], color[2], color[2], color[3], color[3]}), nil
	}
	return color, nil
}

func (s Style) lettered() bool { return keyword(s.Preset) == "" }

// shot checks the style, and returns what all of its shots have in common.
func (s Style) shot(m *model.Model, width, height int) (render.Shot, error) {
	shot := render.Shot{Width: cmp.Or(s.Width, width), Height: cmp.Or(s.Height, height), Triad: s.lettered()}
	if min(shot.Width, shot.Height) < minSide || max(shot.Width, shot.Height) > maxSide {
		return shot, invalid("", "A picture of %d x %d pixels cannot be made: each side must be from %d to %d.", shot.Width, shot.Height, minSide, maxSide)
	}
	if s.BaseURL != "" {
		return shot, offline(s.BaseURL, "player", "Leave out the base URL: the embedded player needs none.")
	}
	if _, err := s.shown(m.Parts); err != nil {
		return shot, err
	}
	if _, alongAxis := axisIndex(s.ExplodeMode); !alongAxis && cmp.Or(keyword(s.ExplodeMode), "radial") != "radial" {
		return shot, invalid("The modes are radial, x, y and z.", "This build has no explode mode %q.", s.ExplodeMode)
	}
	if !(s.Explode >= 0 && s.Explode <= 100) {
		return shot, invalid("", "The explode factor is %v; it must be from 0 to 100.", s.Explode)
	}
	if keyword(s.Preset) == "publish" {
		s.Background = cmp.Or(s.Background, "white")
	} else if !s.lettered() {
		return shot, invalid("The one preset is publish.", "There is no preset %q.", s.Preset)
	}
	if !s.NoWatermark {
		shot.Watermark = "kernelCAD"
	}
	if s.Section != nil {
		axis, ok := axisIndex(s.Section.Axis)
		if !ok {
			return shot, invalid("", "A section's axis must be x, y or z, not %q.", s.Section.Axis)
		}
		shot.Section = &render.Section{Axis: axis, Position: s.Section.Position, Flip: s.Section.Flip}
	}
	var err error
	if shot.Background, err = parseBackground(s.Background); err != nil {
		return shot, err
	}
	shot.Environment, err = s.environment(m.View)
	return shot, err
}

func (s Style) environment(view model.View) (render.Environment, error) {
	const presets = "Use a preset: studio, softbox, neutral, outdoor or warehouse."
	name := cmp.Or(s.Environment, view.URL, view.Preset)
	e := render.Environment{Preset: keyword(name), Intensity: &view.Intensity, Rotation: view.Rotation}
	switch {
	case e.Check() == nil:
		return e, nil
	case strings.ContainsAny(name, "/."):
		return e, offline(name, "environment", presets)
	}
	return e, invalid(presets, "There is no environment %q.", name)
}
