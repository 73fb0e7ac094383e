package picture

import (
	"fmt"
	"math"
	"strings"

	"ksupervise/internal/cad/model"
	"ksupervise/render"
)

// StandardViews are the views of the sheet, in its order.
var StandardViews = []string{"front", "right", "top", "iso"}

// A view is a direction to look from.
type view struct {
	name, label        string
	description        string
	azimuth, elevation float64
	alongAxis          bool
}

var standardViews = map[string]view{
	"front": {"front", "Front", "Front view, along +Y: X to the right, Z up.", 0, 0, true},
	"right": {"right", "Right", "Right view, along -X: Y to the right, Z up.", 90, 0, true},
	"top":   {"top", "Top", "Top view, along -Z: X to the right, Y up.", 0, 90, true},
	"iso":   {"iso", "Iso", "View from the front, right and above.", 35, 28, false},
}

func parseView(name string) (view, error) {
	v, ok := standardViews[keyword(name)]
	if !ok {
		return v, invalid("The views are "+strings.Join(StandardViews, ", ")+".", "There is no view %q.", name)
	}
	return v, nil
}

// parsePose reads the form "azimuth,elevation".
func parsePose(text string) (view, error) {
	first, second, _ := strings.Cut(text, ",")
	azimuth, ok := number(first)
	elevation, alsoOK := number(second)
	if !ok || !alsoOK || math.Abs(azimuth) > 720 || math.Abs(elevation) > 90 {
		return view{}, invalid("Give an azimuth from -720 to 720, and an elevation from -90 to 90, in degrees: 30,20.", "%q is no pose.", text)
	}
	return view{
		name: fmt.Sprintf("pose-%g-%g", azimuth, elevation), label: fmt.Sprintf("Azimuth %g°, elevation %g°", azimuth, elevation),
		description: fmt.Sprintf("View from azimuth %g and elevation %g degrees.", azimuth, elevation), azimuth: azimuth, elevation: elevation,
	}, nil
}

// camera frames the scene. Views along an axis share one scale, as on a
// drawing; the others follow the script's camera target and distance.
func (v view) camera(asked model.View, scene render.Scene) render.Camera {
	camera := render.Camera{Azimuth: v.azimuth, Elevation: v.elevation}
	if v.alongAxis {
		size := scene.Bounds.Size()
		camera.Center, camera.Width, camera.Height = scene.Bounds.Center(), max(size[0], size[1]), max(size[1], size[2])
		return camera
	}
	return directed(camera.Fit(scene), asked)
}

// directed applies the script's camera target and distance.
func directed(camera render.Camera, asked model.View) render.Camera {
	if asked.CameraTarget != nil {
		camera.Center = *asked.CameraTarget
	}
	if asked.CameraDistance > 0 {
		// What a lens with a field of 35 degrees takes in at that distance.
		camera.Height = 2 * asked.CameraDistance * math.Tan(17.5*math.Pi/180)
		camera.Width = camera.Height
	}
	return camera
}
