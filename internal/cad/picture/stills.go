package picture

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"ksupervise/diag"
	"ksupervise/internal/cad/cancellable"
	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/model"
	"ksupervise/internal/cad/safefile"
	"ksupervise/render"
)

// Sheet is the name of the image that holds the four standard views.
const Sheet = "sheet"

// maxPoses bounds the work of one call.
const maxPoses = 64

// Stills asks for pictures, by default of 1024 x 1024 pixels.
type Stills struct {
	Style
	Sheet bool     // the standard views in one image, each at the style's size
	Views []string // of StandardViews, an image each
	Poses []string // "azimuth,elevation", an image each
	// Path gives the file for an image's name: Sheet, a view, or "pose-<azimuth>-<elevation>".
	Path func(name string) string
}

// An Image is a file that was written.
type Image struct {
	Name        string `json:"name"`
	Path        string `json:"path"`
	Description string `json:"description"`
}

// A Rendering is the outcome of Render or Inspect.
type Rendering struct {
	Images   []Image
	Bounds   mesh.Box           // of the parts that are shown
	Warnings []*diag.Diagnostic // and notes, without the model's own
}

// A sitting is a model that is ready to have stills taken.
type sitting struct {
	Rendering
	style   Style
	model   *model.Model
	scene   render.Scene
	subject render.Scene // what the camera is fitted to
	base    render.Shot
}

func (s Style) sit(ctx context.Context, m *model.Model) (*sitting, error) {
	base, err := s.shot(m, 1024, 1024)
	if err != nil {
		return nil, err
	}
	scene, err := s.scene(ctx, m)
	if err != nil {
		return nil, err
	}
	t := &sitting{Rendering{Bounds: scene.Bounds}, s, m, scene, scene, base}
	if !s.HideReferenceImages {
		t.scene.Underlays, t.Warnings = underlays(ctx, m.Images, scene.Bounds)
	}
	if cut := base.Section; cut != nil {
		low, high := scene.Bounds.Min[cut.Axis], scene.Bounds.Max[cut.Axis]
		if cut.Position <= low || cut.Position >= high {
			return nil, invalid("", "The section %s=%g misses the model, which reaches from %.2f to %.2f on that axis.", s.Section.Axis, cut.Position, low, high)
		}
		if t.subject, err = cancellable.Value(ctx, func() render.Scene { return remains(scene, *cut) }); err != nil {
			return nil, err
		}
	}
	return t, ctx.Err()
}

func (t *sitting) shot(v view) render.Shot {
	shot := t.base
	shot.Camera = v.camera(t.model.View, t.subject)
	if !t.style.NoShadow {
		shot.Floor = &t.subject.Bounds
	}
	if !t.style.lettered() {
		return shot
	}
	notes := []string{t.style.Title}
	if cut := t.style.Section; cut != nil {
		notes = append(notes, fmt.Sprintf("section at %s = %g", strings.ToUpper(cut.Axis), cut.Position))
	}
	if t.style.Explode > 0 {
		notes = append(notes, "exploded")
	}
	// The size of an exploded or cut model would be taken for that of the real one.
	if shot.Dimensions = v.alongAxis && t.style.Explode == 0 && shot.Section == nil; shot.Dimensions {
		notes = append(notes, "mm")
	}
	shot.Title, shot.Subtitle = v.label, strings.Join(slices.DeleteFunc(notes, func(note string) bool { return note == "" }), " · ")
	shot.Key = !v.alongAxis && len(t.model.Parts) > 1
	return shot
}

// remains returns the corners of what a section leaves, as a scene to fit a camera to.
func remains(scene render.Scene, cut render.Section) render.Scene {
	beyond := func(p mesh.Vec) bool { return p[cut.Axis] > cut.Position != cut.Flip }
	left := &mesh.Mesh{}
	for _, body := range scene.Bodies {
		for _, corners := range body.Mesh.Triangles {
			for k, from := range corners {
				a, b := body.Placement.Point(body.Mesh.Vertices[from]), body.Placement.Point(body.Mesh.Vertices[corners[(k+1)%3]])
				if !beyond(a) {
					left.Vertices = append(left.Vertices, a)
				}
				if beyond(a) != beyond(b) {
					left.Vertices = append(left.Vertices, a.Add(b.Sub(a).Scale((cut.Position-a[cut.Axis])/(b[cut.Axis]-a[cut.Axis]))))
				}
			}
		}
	}
	return render.Scene{Bodies: []render.Body{{Mesh: left}}, Bounds: left.Bounds()}
}

// Render draws and writes the stills. Their order is: sheet, views, poses.
func Render(ctx context.Context, m *model.Model, stills Stills) (*Rendering, error) {
	rendering, err := stills.render(ctx, m)
	return rendering, diagnosed(err)
}

func (s Stills) views() ([]view, error) {
	if len(s.Poses) > maxPoses {
		return nil, invalid("", "%d poses were asked for; the most is %d.", len(s.Poses), maxPoses)
	}
	var views []view
	for i, text := range slices.Concat(s.Views, s.Poses) {
		parse := parseView
		if i >= len(s.Views) {
			parse = parsePose
		}
		v, err := parse(text)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(views, v) {
			views = append(views, v)
		}
	}
	return views, nil
}

func (s Stills) render(ctx context.Context, m *model.Model) (*Rendering, error) {
	views, err := s.views()
	if err != nil {
		return nil, err
	}
	t, err := s.sit(ctx, m)
	if err != nil {
		return nil, err
	}
	var layouts [][]render.Shot
	if s.Sheet {
		t.Images = append(t.Images, Image{Sheet, s.Path(Sheet), "Front and right views above, top and iso views below."})
		layouts = append(layouts, t.sheet())
	}
	for _, v := range views {
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		t.Images = append(t.Images, Image{v.name, s.Path(v.name), v.description})
		layouts = append(layouts, []render.Shot{t.shot(v)})
	}
	player, err := StartPlayer(ctx, &t.Warnings)
	if err != nil {
		return nil, err
	}
	defer player.Close()
	// Each file is made within the one before, so that none is put in place until all are drawn.
	var write func(i int) error
	write = func(i int) error {
		if i == len(layouts) {
			return nil
		}
		return safefile.Make(ctx, t.Images[i].Path, func(temp string) error {
			if err := draw(player, temp, t.scene, layouts[i]...); err != nil {
				return err
			}
			return write(i + 1)
		})
	}
	if err := write(0); err != nil {
		return nil, err
	}
	return &t.Rendering, nil
}

func (t *sitting) sheet() []render.Shot {
	var shots []render.Shot
	for i, name := range StandardViews {
		shot := t.shot(standardViews[name])
		if i < len(StandardViews)-1 {
			shot.Watermark = ""
		}
		shots = append(shots, shot)
	}
	return shots
}

func draw(player *render.Player, path string, scene render.Scene, shots ...render.Shot) error {
	png, err := player.Draw(scene, shots...)
	if err != nil {
		return err
	}
	return os.WriteFile(path, png, 0o666)
}
