package picture

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"ksupervise/diag"
	"ksupervise/internal/cad/helper"
	"ksupervise/internal/cad/model"
	"ksupervise/internal/cad/safefile"
	"ksupervise/render"
)

// A Film asks for the script's animationView, or for a turntable. It is 1920 x
// 1080 pixels by default, a turntable 1080 x 1080, and a GIF half of that.
type Film struct {
	Style
	Out       string  // a file that ends in .mp4 or .gif
	FramesDir string  // instead of Out: gets frame-0000.png and so on
	FPS       float64 // default: the script's, or 30
	Pose      string  // "azimuth,elevation" of the camera; a turntable starts there

	Turntable  bool
	DurationMs float64  // of a turntable; default 6000
	Elevation  *float64 // of a turntable; default 22

	NoVerify    bool // do not look for collisions
	VerifyEvery int  // look at the keys and at every n-th frame; default 1

	// Progress is called after each step of each stage. It may be nil.
	Progress func(stage string, done, total int)
}

// A Capture is the outcome of Animate.
type Capture struct {
	Path       string // Out or FramesDir
	FrameCount int
	DurationMs float64
	FPS        float64
	// Verified says that collisions were looked for, and none found.
	Verified, VerifySkipped bool
	Collisions              []Collision // never nil
	// FailureKind is "environment" if a helper, the sandbox or the disk caused the error, else "model".
	FailureKind string
	// Diagnostics has the error first, if there is one, then an error for each pair of parts that
	// collide, and any warnings; but not those of the model that was passed in. It is never nil.
	Diagnostics []*diag.Diagnostic
}

// A Collision is two parts that share volume at some time.
type Collision struct {
	TimeMs float64 `json:"tMs"`
	A      string  `json:"a"`
	B      string  `json:"b"`
	Volume float64 `json:"volumeMm3"`
}

// Failed returns the Capture for an error that came before Animate could be called.
func Failed(err error) *Capture {
	c := &Capture{Collisions: []Collision{}, Diagnostics: []*diag.Diagnostic{}}
	c.fail(err)
	return c
}

func (c *Capture) fail(err error) {
	d := model.Diagnose(err)
	c.Path, c.Verified, c.FailureKind, c.Diagnostics = "", false, "model", slices.Insert(c.Diagnostics, 0, d)
	if strings.HasPrefix(d.Code, "cli.helper-") || diag.IsRefusal(d.Code) || d.Code == helper.Interrupted || d.Code == model.FileWrite {
		c.FailureKind = "environment"
	}
}

// Animate writes the film. Collisions are no error: the film is what shows them. The Capture is never nil.
func Animate(ctx context.Context, m *model.Model, film Film) (*Capture, error) {
	c := &Capture{Path: cmp.Or(film.Out, film.FramesDir), Collisions: []Collision{}, Diagnostics: []*diag.Diagnostic{}}
	err := diagnosed(film.capture(ctx, m, c))
	if err != nil {
		c.fail(err)
	}
	return c, err
}

func (f Film) isGIF() bool { return strings.EqualFold(filepath.Ext(f.Out), ".gif") }

func (f Film) capture(ctx context.Context, m *model.Model, c *Capture) error {
	if (f.Out == "") == (f.FramesDir == "") {
		return invalid("", "Give either a video file or a directory for frames.")
	}
	if f.Out != "" && !f.isGIF() && !strings.EqualFold(filepath.Ext(f.Out), ".mp4") {
		return invalid("End the name in .mp4 or .gif.", "This build cannot write the kind of video that %q names.", f.Out)
	}
	width, height := 1920, 1080
	if f.Turntable {
		width = height
	}
	if f.isGIF() {
		width, height = width/2, height/2
	}
	base, err := f.shot(m, width, height)
	if err != nil {
		return err
	}
	if f.Out != "" && base.Background == "transparent" {
		return invalid("Write frames instead.", "A video cannot have a transparent background.")
	}
	if base.Camera, err = f.direction(); err != nil {
		return err
	}
	if err := f.schedule(m, c); err != nil {
		return err
	}
	// ffmpeg and the output come first, so that a fault in either is found before the long work.
	shoot := func(add func(png []byte) error) error { return f.shoot(ctx, m, base, c, add) }
	if f.FramesDir != "" {
		return f.writeFrames(c, shoot)
	}
	return safefile.Make(ctx, f.Out, func(temp string) error {
		return render.Video{Path: temp, FPS: c.FPS, Pixels: c.FrameCount * base.Width * base.Height}.Encode(ctx, shoot)
	})
}

func frameName(i int) string { return fmt.Sprintf("frame-%04d.png", i) }

func (f Film) writeFrames(c *Capture, shoot func(add func([]byte) error) error) error {
	err := safefile.Dir(f.FramesDir, func(temp string) error {
		next := 0
		return shoot(func(png []byte) error {
			next++
			return os.WriteFile(filepath.Join(temp, frameName(next-1)), png, 0o666)
		})
	})
	if _, missing := os.Lstat(filepath.Join(f.FramesDir, frameName(c.FrameCount))); err == nil && missing == nil {
		c.Diagnostics = append(c.Diagnostics, warning("animation.frames.stale", "Remove them, or use an empty directory.",
			"%s still holds frames of a longer animation, from %s on.", f.FramesDir, frameName(c.FrameCount)))
	}
	return err
}

// shoot draws every frame with one browser.
func (f Film) shoot(ctx context.Context, m *model.Model, base render.Shot, c *Capture, add func([]byte) error) error {
	plan := f.timeline
	if f.Turntable {
		plan = f.turntable
	}
	frames, err := plan(ctx, m, base, c)
	if err != nil {
		return err
	}
	player, err := StartPlayer(ctx, &c.Diagnostics)
	if err != nil {
		return err
	}
	defer player.Close()
	var png []byte
	for i, frame := range frames {
		if ctx.Err() != nil {
			return ctx.Err() // a frame that is the same as the last does not ask the browser
		}
		if i == 0 || frame.scene != frames[i-1].scene || !reflect.DeepEqual(frame.shot, frames[i-1].shot) {
			if png, err = player.Draw(*frame.scene, frame.shot); err != nil {
				return err
			}
		}
		if err := add(png); err != nil {
			return err
		}
		f.report("Drawing", i+1, len(frames))
	}
	return nil
}

func (f Film) report(stage string, done, total int) {
	if f.Progress != nil {
		f.Progress(stage, done, total)
	}
}
