package render

import (
	"cmp"
	"fmt"
	"math"

	"ksupervise/internal/cad/mesh"
)

// An Environment is the light that a model stands in. The lights move with the
// camera, so that every view is lit alike.
type Environment struct {
	Preset    string   // studio if empty
	Intensity *float64 // 1 if nil
	Rotation  float64  // degrees about the picture's vertical
}

type lamp struct {
	Direction mesh.Vec `json:"direction"` // right, up, towards the viewer
	Color     rgb      `json:"color"`
	Size      float64  `json:"size"` // how far its highlight spreads
}

type lighting struct {
	Sky    rgb     `json:"sky"`
	Ground rgb     `json:"ground"`
	Lamps  [3]lamp `json:"lamps"`

	backdrop [2]string // top and bottom
}

type rgb = mesh.Vec

func grey(level float64) rgb { return rgb{level, level, level} }

var presets = map[string]lighting{
	"studio": {rgb{.50, .52, .56}, rgb{.17, .17, .18}, [3]lamp{
		{mesh.Vec{-.42, .66, .62}, rgb{.66, .65, .62}, .06}, {mesh.Vec{.8, .05, .6}, rgb{.14, .15, .17}, .08}, {mesh.Vec{.45, .7, -.55}, grey(.16), .05},
	}, [2]string{"#ffffff", "#e9edf2"}},
	"softbox": {grey(.62), grey(.33), [3]lamp{
		{mesh.Vec{-.25, .8, .55}, grey(.46), .3}, {mesh.Vec{-.9, 0, .45}, grey(.12), .25}, {mesh.Vec{.9, .1, .4}, grey(.08), .25},
	}, [2]string{"#ffffff", "#ffffff"}},
	"neutral": {grey(.60), grey(.38), [3]lamp{
		{mesh.Vec{-.3, .45, .84}, grey(.42), .5}, {mesh.Vec{0, 1, .1}, grey(.08), .5}, {mesh.Vec{1, 0, .2}, grey(0), .5},
	}, [2]string{"#e4e4e4", "#e4e4e4"}},
	"outdoor": {rgb{.36, .47, .68}, rgb{.18, .17, .12}, [3]lamp{
		{mesh.Vec{.5, .72, .48}, rgb{.95, .86, .66}, .01}, {mesh.Vec{-.7, .2, .7}, rgb{.08, .11, .16}, .3}, {mesh.Vec{0, 1, 0}, grey(0), .3},
	}, [2]string{"#cfe2f6", "#f6f3ea"}},
	"warehouse": {rgb{.36, .33, .29}, rgb{.13, .12, .11}, [3]lamp{
		{mesh.Vec{-.2, .85, .48}, rgb{.72, .60, .43}, .02}, {mesh.Vec{.85, .15, .5}, rgb{.2, .26, .34}, .1}, {mesh.Vec{-.7, .45, .55}, rgb{.2, .17, .12}, .02},
	}, [2]string{"#4a4d52", "#26282c"}},
}

// Check says what is wrong with the environment, if anything.
func (e Environment) Check() error {
	_, err := e.lighting()
	return err
}

func (e Environment) lighting() (lighting, error) {
	l, ok := presets[cmp.Or(e.Preset, "studio")]
	if !ok {
		return l, fmt.Errorf("there is no environment %q", e.Preset)
	}
	gain := 1.0
	if e.Intensity != nil {
		gain = *e.Intensity
	}
	sin, cos := math.Sincos(e.Rotation * math.Pi / 180)
	l.Sky, l.Ground = l.Sky.Scale(gain), l.Ground.Scale(gain)
	for i, lamp := range l.Lamps {
		d := lamp.Direction.Unit()
		l.Lamps[i].Direction = mesh.Vec{d[0]*cos + d[2]*sin, d[1], d[2]*cos - d[0]*sin}
		l.Lamps[i].Color = lamp.Color.Scale(gain)
	}
	return l, nil
}
