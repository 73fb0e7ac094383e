package render

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"ksupervise/internal/cad/mesh"
)

// A Shot is one view of a scene. Only Width and Height, in pixels, are required.
type Shot struct {
	Width, Height int
	Camera        Camera
	Section       *Section
	// Channel is "rgb" (the default), "mask", "depth" or "normals". The last three
	// have a transparent background, no lines, no lettering and no blended pixels.
	Channel     string
	Environment Environment
	// Background is "#rrggbb", "transparent", or empty for the environment's own.
	Background string
	// Floor, if set, is a box under which the scene casts a shadow when seen from above.
	Floor *mesh.Box

	Title, Subtitle, Watermark string
	Triad                      bool // the three axes
	Dimensions                 bool // overall width and height; for views along an axis
	Key                        bool // the bodies' names and colours
}

// A Section cuts away what lies beyond a position on an axis (0 to 2), or with Flip what lies before it.
type Section struct {
	Axis     int
	Position float64
	Flip     bool
}

// shotData is the player's Shot.
type shotData struct {
	Width      int         `json:"width"`
	Height     int         `json:"height"`
	Axes       [3]mesh.Vec `json:"axes"`
	Center     mesh.Vec    `json:"center"`
	Scale      float64     `json:"scale"`
	Reach      float64     `json:"reach"`
	Cut        *[4]float64 `json:"cut"`
	Channel    string      `json:"channel"`
	Lighting   lighting    `json:"lighting"`
	Background [2]string   `json:"background"`
	Dark       bool        `json:"dark"`
	Floor      *mesh.Box   `json:"floor"`
	Title      string      `json:"title"`
	Subtitle   string      `json:"subtitle"`
	Watermark  string      `json:"watermark"`
	Triad      bool        `json:"triad"`
	Dimensions bool        `json:"dimensions"`
	Key        bool        `json:"key"`
}

// fill is how much of a picture's shorter side the subject takes. The rest is for lettering.
const fill = 0.76

// margins returns the pixels of each side that are kept free, and those that a legend takes of the width besides.
func (s Shot) margins(scene Scene) (margin, legend float64) {
	margin = (1 - fill) * float64(min(s.Width, s.Height))
	if scene.Legend != nil {
		legend = 0.4 * margin
	}
	return margin, legend
}

// Scale returns the pixels to the millimetre. The camera must have its width and height.
func (s Shot) Scale(scene Scene) float64 {
	margin, legend := s.margins(scene)
	return min((float64(s.Width)-margin-legend)/s.Camera.Width, (float64(s.Height)-margin)/s.Camera.Height)
}

func (s Shot) data(scene Scene) (shotData, error) {
	light, err := s.Environment.lighting()
	if err != nil {
		return shotData{}, err
	}
	if s.Camera.Width == 0 && s.Camera.Height == 0 {
		s.Camera = s.Camera.Fit(scene)
	}
	camera := s.Camera
	d := shotData{
		Width: s.Width, Height: s.Height, Axes: camera.axes(), Reach: camera.Depth(scene),
		Scale:   s.Scale(scene),
		Channel: cmp.Or(s.Channel, "rgb"), Lighting: light, Background: light.backdrop,
		Title: s.Title, Subtitle: s.Subtitle, Watermark: s.Watermark, Triad: s.Triad, Dimensions: s.Dimensions, Key: s.Key,
	}
	_, legend := s.margins(scene)
	d.Center = camera.Center.Add(d.Axes[0].Scale(0.6 * legend / d.Scale))
	if d.Channel != "rgb" {
		s.Background = "transparent"
	}
	if s.Background != "" {
		d.Background = [2]string{s.Background, s.Background}
	}
	if c, ok := parseColor(d.Background[0]); ok {
		d.Dark = 0.3*c[0]+0.59*c[1]+0.11*c[2] < 0.45
	}
	if camera.Elevation > 3 && camera.Elevation < 80 {
		d.Floor = s.Floor
	}
	if s.Section != nil {
		side := 1.0
		if s.Section.Flip {
			side = -1
		}
		// A hair more is cut away, so that a face in the plane itself does not flicker.
		d.Cut = &[4]float64{3: -side*s.Section.Position + 1e-5*scene.bounds().Size().Len()}
		d.Cut[s.Section.Axis] = side
	}
	return d, nil
}

func parseColor(text string) (rgb, bool) {
	digits, marked := strings.CutPrefix(text, "#")
	n, err := strconv.ParseUint(digits, 16, 24)
	return rgb{float64(n>>16) / 255, float64(n>>8&255) / 255, float64(n&255) / 255}, marked && len(digits) == 6 && err == nil
}

// MaskColor returns the colour, as "#rrggbb", of a scene's i-th body in the mask channel.
func MaskColor(i int) string {
	// The factor is odd, so no two bodies share a colour, and large, so that neighbours differ to the eye.
	return fmt.Sprintf("#%06x", (i+1)*0x9e3779&0xffffff)
}
