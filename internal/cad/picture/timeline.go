package picture

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"

	"ksupervise/diag"
	"ksupervise/internal/cad/cancellable"
	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/model"
	"ksupervise/render"
)

// maxFrames keeps the frames' numbers to four digits.
const maxFrames = 10000

// A frame is one picture of a film. Frames in which nothing has moved share their scene.
type frame struct {
	scene *render.Scene
	shot  render.Shot
}

// schedule sets the capture's rate, duration and number of frames.
func (f Film) schedule(m *model.Model, c *Capture) error {
	switch {
	case f.Turntable:
		c.FPS, c.DurationMs = cmp.Or(f.FPS, 30), cmp.Or(f.DurationMs, 6000)
	case f.DurationMs != 0 || f.Elevation != nil:
		return invalid("A script's animation gets its duration from its keys, and its camera from the pose.", "A duration or an elevation can be given only for a turntable.")
	case m.Animation == nil:
		return diag.New("animation.view.missing", "The script has no animationView.", "Add one, or ask for a turntable.")
	default:
		c.FPS, c.DurationMs = cmp.Or(f.FPS, m.Animation.FPS), m.Animation.DurationMs
	}
	fps, duration := c.FPS, c.DurationMs
	// The allowance keeps 0.1 s at 30 a second to 3 frames, whatever the rounding.
	count := max(1, math.Ceil(duration/1000*fps-1e-9))
	var err error
	switch {
	case !(fps >= 0.1 && fps <= 240):
		err = invalid("", "The frame rate is %g; it must be from 0.1 to 240.", fps)
	case f.isGIF() && fps > 50:
		err = invalid("Lower the frame rate, or write an MP4.", "A GIF plays at most 50 frames a second, not %g.", fps)
	case !(duration > 0):
		err = invalid("", "The duration is %g ms; it must be positive.", duration)
	case count > maxFrames:
		err = invalid("Lower the frame rate or the duration.", "The animation would have %g frames; the most is %d.", count, maxFrames)
	case f.VerifyEvery < 0:
		err = invalid("", "Collisions cannot be looked for every %d frames.", f.VerifyEvery)
	case f.Elevation != nil && !(math.Abs(*f.Elevation) <= 90):
		err = invalid("", "The elevation is %g; it must be from -90 to 90.", *f.Elevation)
	}
	if err != nil {
		c.FPS, c.DurationMs = 0, 0 // they may be numbers that JSON lacks
		return err
	}
	c.FrameCount, c.VerifySkipped = int(count), f.NoVerify || f.Turntable
	return nil
}

// direction returns a camera that looks as the first frame's does, and is not fitted yet.
func (f Film) direction() (camera render.Camera, err error) {
	v := standardViews["iso"]
	if f.Turntable {
		v.elevation = 22
	}
	if f.Pose != "" {
		v, err = parsePose(f.Pose)
	}
	if f.Elevation != nil {
		v.elevation = *f.Elevation
	}
	return render.Camera{Azimuth: v.azimuth, Elevation: v.elevation}, err
}

// turntable goes once round the model. The frame after the last would be the first, so the film loops.
func (f Film) turntable(ctx context.Context, m *model.Model, shot render.Shot, c *Capture) ([]frame, error) {
	scene, err := f.scene(ctx, m)
	if err != nil {
		return nil, err
	}
	// Each vertex sweeps a circle, which the camera sees as an ellipse.
	camera := shot.Camera
	camera.Center = scene.Bounds.Center()
	sin, cos := math.Sincos(math.Abs(camera.Elevation) * math.Pi / 180)
	for p := range scene.Points() {
		p = p.Sub(camera.Center)
		radius := math.Hypot(p[0], p[1])
		camera.Width, camera.Height = max(camera.Width, 2*radius), max(camera.Height, 2*(radius*sin+math.Abs(p[2])*cos))
	}
	shot.Camera, shot.Triad = directed(camera, m.View), false
	if !f.NoShadow {
		shot.Floor = &scene.Bounds
	}
	frames := make([]frame, c.FrameCount)
	for i := range frames {
		shot.Camera.Azimuth = camera.Azimuth + 360*float64(i)/float64(len(frames))
		frames[i] = frame{&scene, shot}
	}
	return frames, nil
}

// A moment is a time at which the model is needed: to be drawn, checked, or both.
type moment struct {
	ms          float64
	draw, check bool
}

// moments spreads the frames evenly from the first instant to the last, and adds the keys that fall between them.
// It ends early if ctx does.
func (f Film) moments(ctx context.Context, animation *model.Animation, count int) []moment {
	var moments []moment
	for i := range count {
		moments = append(moments, moment{animation.DurationMs * float64(i) / float64(max(1, count-1)), true, !f.NoVerify && i%max(1, f.VerifyEvery) == 0})
	}
	if f.NoVerify {
		return moments
	}
	for _, track := range animation.Tracks {
		for _, key := range track.Keys {
			if ctx.Err() != nil {
				return moments
			}
			if i := slices.IndexFunc(moments, func(m moment) bool { return math.Abs(m.ms-key.AtMs) < 1e-6 }); i >= 0 {
				moments[i].check = true
			} else {
				moments = append(moments, moment{ms: key.AtMs, check: true})
			}
		}
	}
	slices.SortFunc(moments, func(a, b moment) int { return cmp.Compare(a.ms, b.ms) })
	return moments
}

// A pose is the model with one set of values, and what has been worked out about it so far.
type pose struct {
	values     map[string]any
	model      *model.Model
	scene      *render.Scene
	tints      map[string]model.Tint
	tinted     *render.Scene // scene, with the tints
	checked    bool
	collisions []model.Collision
}

// timeline poses the model for each frame and looks for collisions. The camera stands still, and takes in the whole motion.
func (f Film) timeline(ctx context.Context, m *model.Model, shot render.Shot, c *Capture) ([]frame, error) {
	var (
		now    pose
		frames []frame
		scenes []render.Scene
		boxes  []mesh.Box
	)
	moments := f.moments(ctx, m.Animation, c.FrameCount)
	for i, moment := range moments {
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if err := f.advance(ctx, m, &now, moment); err != nil {
			d := *model.Diagnose(err)
			if ctx.Err() == nil && i > 0 {
				d.Message = fmt.Sprintf("At %.0f ms: %s", moment.ms, d.Message)
			}
			return nil, &d
		}
		if moment.check {
			for _, hit := range now.collisions {
				c.Collisions = append(c.Collisions, Collision{math.Round(moment.ms*1000) / 1000, hit.A, hit.B, hit.Volume})
			}
		}
		if moment.draw {
			frames, scenes, boxes = append(frames, frame{scene: now.tinted}), append(scenes, *now.scene), append(boxes, now.scene.Bounds)
		}
		f.report("Posing", i+1, len(moments))
	}
	c.Verified = !c.VerifySkipped && len(c.Collisions) == 0
	c.Diagnostics = append(c.Diagnostics, summarize(c.Collisions)...)

	camera, err := cancellable.Value(ctx, func() render.Camera { return shot.Camera.Fit(scenes...) })
	if err != nil {
		return nil, err
	}
	shot.Camera = directed(camera, m.View)
	if !f.NoShadow {
		shot.Floor = new(union(boxes))
	}
	if f.lettered() {
		shot.Title, shot.Key = cmp.Or(m.Animation.Name, f.Title), len(m.Parts) > 1
	}
	for i := range frames {
		frames[i].shot = shot
	}
	return frames, nil
}

// advance brings the pose to a moment, and does no work that it has done for the same values.
func (f Film) advance(ctx context.Context, m *model.Model, p *pose, to moment) (err error) {
	if values := m.Animation.At(to.ms); p.model == nil || !maps.Equal(values, p.values) {
		*p = pose{values: values}
		if p.model, err = m.With(ctx, values); err != nil {
			return err
		}
	}
	if to.draw && p.scene == nil {
		p.scene = new(render.Scene)
		if *p.scene, err = f.scene(ctx, p.model); err != nil {
			return err
		}
	}
	if tints := m.Animation.Tints(to.ms); to.draw && (p.tinted == nil || !maps.Equal(tints, p.tints)) {
		p.tints, p.tinted = tints, tinted(*p.scene, tints)
	}
	if to.check && !p.checked {
		p.checked = true
		p.collisions, err = p.model.Collisions(ctx)
	}
	return err
}

// tinted returns a scene with the colours of the colour tracks. Such a colour covers those of single faces too.
func tinted(scene render.Scene, tints map[string]model.Tint) *render.Scene {
	scene.Bodies = slices.Clone(scene.Bodies)
	for i := range scene.Bodies {
		body := &scene.Bodies[i]
		tint := tints[body.Name]
		body.Color, body.Emissive = cmp.Or(tint.Color, body.Color), tint.Emissive
		if tint.Color != "" && slices.ContainsFunc(body.Coats, func(c mesh.Coat) bool { return !c.Base }) {
			body.Coats = nil
		}
	}
	return &scene
}

// summarize gives one diagnostic for each pair of parts that collide.
func summarize(collisions []Collision) []*diag.Diagnostic {
	var pairs [][2]string
	hits := map[[2]string][]Collision{}
	for _, hit := range collisions {
		pair := [2]string{hit.A, hit.B}
		if hits[pair] == nil {
			pairs = append(pairs, pair)
		}
		hits[pair] = append(hits[pair], hit)
	}
	var diagnostics []*diag.Diagnostic
	for _, pair := range pairs {
		all := hits[pair]
		worst := slices.MaxFunc(all, func(a, b Collision) int { return cmp.Compare(a.Volume, b.Volume) })
		diagnostics = append(diagnostics, diag.New("animation.collision",
			fmt.Sprintf("%q and %q collide, first at %.0f ms and last at %.0f ms. They share most, %.4g mm³, at %.0f ms.",
				pair[0], pair[1], all[0].TimeMs, all[len(all)-1].TimeMs, worst.Volume, worst.TimeMs),
			"Add clearance, or narrow the motion."))
	}
	return diagnostics
}
