package script

import (
	"encoding/hex"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"ksupervise/diag"
)

// A ColorTrack changes the colour of parts, or the light that they give off.
type ColorTrack struct {
	Target   string
	Emissive bool
	Parts    []string // those that Target names
	RGB      [3]Track // each from 0 to 255
	location *diag.Location
}

// A Tint is what the colour tracks say of one part at one time. Each is "#rrggbb", or empty.
type Tint struct{ Color, Emissive string }

// Tints returns the colours at a time, by the parts' names. Of two tracks for one part, the later wins.
func (a *Animation) Tints(ms float64) map[string]Tint {
	tints := map[string]Tint{}
	for _, track := range a.Colors {
		color := "#"
		for _, component := range track.RGB {
			color += fmt.Sprintf("%02x", int(math.Round(component.at(ms))))
		}
		for _, part := range track.Parts {
			tint := tints[part]
			if track.Emissive {
				tint.Emissive = color
			} else {
				tint.Color = color
			}
			tints[part] = tint
		}
	}
	return tints
}

func (c *call) colorTrack(v value) ColorTrack {
	v.object("target channel keys")
	t := ColorTrack{Target: v.get("target").text(), Emissive: v.get("channel").oneOf("color", "emissive") == "emissive", location: c.here()}
	for i := range t.RGB {
		t.RGB[i].Keys = readKeys(v.get("keys"), t.Target, func(v value) float64 {
			rgb, _ := hex.DecodeString(v.color()[1:]) // color has checked it
			return float64(rgb[i])
		})
	}
	return t
}

// aimColorTracks finds the parts of each colour track, by their names and by the ids of their features.
func (e *engine) aimColorTracks() {
	if e.result.Animation == nil {
		return
	}
	for i := range e.result.Animation.Colors {
		track := &e.result.Animation.Colors[i]
		wild := strings.NewReplacer(`\*`, ".*", `\?`, ".").Replace(regexp.QuoteMeta(track.Target))
		pattern, err := regexp.Compile("^(?is:" + wild + ")$")
		var names []string
		for _, p := range e.result.Parts {
			if names = append(names, p.Name); err == nil && (pattern.MatchString(p.Name) || slices.ContainsFunc(p.features, pattern.MatchString)) {
				track.Parts = append(track.Parts, p.Name)
			}
		}
		if track.Parts == nil {
			d := diag.New("animation.target.unknown", fmt.Sprintf("The target %.60q names no part, nor the last feature of one, so its track has no effect.", track.Target),
				"The parts are: "+strings.Join(names, ", ")+".")
			d.Severity, d.ScriptLocation = diag.Warn, track.location
			e.result.Diagnostics = append(e.result.Diagnostics, d)
		}
	}
}
