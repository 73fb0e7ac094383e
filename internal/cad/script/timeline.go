package script

import "math"

// An Animation is the script's animationView, validated.
type Animation struct {
	Name       string
	FPS        float64
	DurationMs float64
	Tracks     []Track
	Colors     []ColorTrack
}

// A Track drives one numeric parameter. Its keys are in order of time, and
// their values lie within the parameter's limits.
type Track struct {
	Param string
	Keys  []Key
}

// A Key is a value at a time. Ease shapes the segment that arrives at it.
type Key struct {
	AtMs, Value float64
	Ease        string
}

var easings = map[string]func(float64) float64{
	"linear":  func(t float64) float64 { return t },
	"step":    math.Floor,
	"easeIn":  func(t float64) float64 { return t * t },
	"easeOut": func(t float64) float64 { return t * (2 - t) },
	"easeInOut": func(t float64) float64 {
		if t < 0.5 {
			return 2 * t * t
		}
		return 1 - 2*(1-t)*(1-t)
	},
}

// At returns the parameters' values at a time, in the form of Options.Params.
func (a *Animation) At(ms float64) map[string]any {
	values := map[string]any{}
	for _, track := range a.Tracks {
		values[track.Param] = track.at(ms)
	}
	return values
}

func (t Track) at(ms float64) float64 {
	from := t.Keys[0]
	for _, to := range t.Keys[1:] {
		if ms <= from.AtMs {
			break
		}
		if ms < to.AtMs {
			return from.Value + (to.Value-from.Value)*easings[to.Ease]((ms-from.AtMs)/(to.AtMs-from.AtMs))
		}
		from = to
	}
	return from.Value
}
