package render

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
)

// An Environment is the light that a model stands in. The lights move with the
// camera, so that every view is lit alike.
type Environment struct {
	Preset    string  // studio if empty
	Intensity float64 // 1 if zero
	Rotation  float64 // degrees about the picture's vertical
}

type lamp struct {
	Direction [3]float64 `json:"direction"` // right, up, towards the viewer
	Color     [3]float64 `json:"color"`
	Size      float64    `json:"size"` // how far its highlight spreads
}

type lighting struct {
	Sky    [3]float64 `json:"sky"`
	Ground [3]float64 `json:"ground"`
	Lamps  [3]lamp    `json:"lamps"`

	backdrop [2]string // top and bottom
}

type rgb = [3]float64

func grey(level float64) rgb { return rgb{level, level, level} }

var presets = map[string]lighting{
	"studio": {rgb{.50, .52, .56}, rgb{.17, .17, .18}, [3]lamp{
		{rgb{-.42, .66, .62}, rgb{.66, .65, .62}, .06}, {rgb{.8, .05, .6}, rgb{.14, .15, .17}, .08}, {rgb{.45, .7, -.55}, grey(.16), .05},
	}, [2]string{"#ffffff", "#e9edf2"}},
	"softbox": {grey(.62), grey(.33), [3]lamp{
		{rgb{-.25, .8, .55}, grey(.46), .3}, {rgb{-.9, 0, .45}, grey(.12), .25}, {rgb{.9, .1, .4}, grey(.08), .25},
	}, [2]string{"#ffffff", "#ffffff"}},
	"neutral": {grey(.60), grey(.38), [3]lamp{
		{rgb{-.3, .45, .84}, grey(.42), .5}, {rgb{0, 1, .1}, grey(.08), .5}, {rgb{1, 0, .2}, grey(0), .5},
	}, [2]string{"#e4e4e4", "#e4e4e4"}},
	"outdoor": {rgb{.36, .47, .68}, rgb{.18, .17, .12}, [3]lamp{
		{rgb{.5, .72, .48}, rgb{.95, .86, .66}, .01}, {rgb{-.7, .2, .7}, rgb{.08, .11, .16}, .3}, {rgb{0, 1, 0}, grey(0), .3},
	}, [2]string{"#cfe2f6", "#f6f3ea"}},
	"warehouse": {rgb{.36, .33, .29}, rgb{.13, .12, .11}, [3]lamp{
		{rgb{-.2, .85, .48}, rgb{.72, .60, .43}, .02}, {rgb{.85, .15, .5}, rgb{.2, .26, .34}, .1}, {rgb{-.7, .45, .55}, rgb{.2, .17, .12}, .02},
	}, [2]string{"#4a4d52", "#26282c"}},
}

// Check says what is wrong with the environment, if anything.
func (e Environment) Check() error {
	_, err := e.lighting()
	return err
}

func (e Environment) lighting() (lighting, error) {
	name := strings.ToLower(e.Preset)
	if name == "" {
		name = "studio"
	}
	l, ok := presets[name]
	if !ok {
		return l, fmt.Errorf("there is no environment %q; the presets are %s", e.Preset, strings.Join(slices.Sorted(maps.Keys(presets)), ", "))
	}
	gain := e.Intensity
	if gain == 0 {
		gain = 1
	}
	times := func(v [3]float64, k float64) [3]float64 { return [3]float64{v[0] * k, v[1] * k, v[2] * k} }
	sin, cos := math.Sincos(e.Rotation * math.Pi / 180)
	l.Sky, l.Ground = times(l.Sky, gain), times(l.Ground, gain)
	for i, lamp := range l.Lamps {
		d := times(lamp.Direction, 1/math.Hypot(math.Hypot(lamp.Direction[0], lamp.Direction[1]), lamp.Direction[2]))
		l.Lamps[i].Direction = [3]float64{d[0]*cos + d[2]*sin, d[1], d[2]*cos - d[0]*sin}
		l.Lamps[i].Color = times(lamp.Color, gain)
	}
	return l, nil
}
