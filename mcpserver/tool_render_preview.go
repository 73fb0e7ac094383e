package mcpserver

import (
	"cmp"
	"path/filepath"
	"time"

	"ksupervise/internal/cad/model"
	"ksupervise/internal/cad/picture"
)

func init() {
	define(tool{name: "render_preview", description: "Draw a model, and return the pictures, which are also saved as PNG files. Look at them before calling a part done."}, renderPreview)
}

// look are the arguments of every tool that draws.
type look struct {
	Width       int      `json:"width" min:"64" max:"2048" help:"In pixels."`
	Height      int      `json:"height" min:"64" max:"2048" help:"In pixels."`
	Pose        string   `json:"pose" help:"Look from 'azimuth,elevation' in degrees; 0,0 is the front."`
	Focus       []string `json:"focus" help:"Show only these parts; * and ? are wildcards."`
	Hide        []string `json:"hide" help:"Leave out these parts."`
	Environment string   `json:"environment" help:"The lighting: studio, softbox, neutral, outdoor or warehouse."`
}

func (l look) style(file string) picture.Style {
	style := picture.Style{Width: l.Width, Height: l.Height, Focus: l.Focus, Hide: l.Hide, Environment: l.Environment}
	if file != "" {
		style.Title = filepath.Base(file)
	}
	return style
}

type renderArgs struct {
	script
	look
	Views   []string `json:"views" enum:"front right top iso" help:"Default: all four, or none if there is a pose. Each is 768 pixels square by default."`
	OutDir  string   `json:"out_dir" help:"Where to save the pictures. Default: a new directory."`
	Section *struct {
		Axis     string  `json:"axis" need:"yes" enum:"x y z"`
		Position float64 `json:"position" need:"yes"`
		Flip     bool    `json:"flip" help:"Keep the positive side."`
	} `json:"section" help:"Cut the model at a plane, and keep the negative side."`
	Explode struct {
		Factor float64 `json:"factor" need:"yes" min:"0"`
		Mode   string  `json:"mode" enum:"radial x y z"`
	} `json:"explode" help:"Move parts apart, by a factor of their distance from the centre."`
	Preset           string `json:"preset" enum:"publish" help:"On white, without titles, axes or dimensions."`
	NoWatermark      bool   `json:"no_watermark"`
	NoMechanismCheck bool   `json:"no_mechanism_check" help:"No effect: only capture_animation looks for collisions."`
	BaseURL          string `json:"base_url" help:"Not in this build, which has only its embedded player."`
}

func renderPreview(c *call, args renderArgs) error {
	stills := picture.Stills{Style: args.style(args.File), Views: args.Views}
	stills.Width, stills.Height = cmp.Or(args.Width, 768), cmp.Or(args.Height, 768)
	stills.Section, stills.Explode, stills.ExplodeMode = (*picture.Section)(args.Section), args.Explode.Factor, args.Explode.Mode
	stills.Preset, stills.NoWatermark, stills.BaseURL = args.Preset, args.NoWatermark, args.BaseURL
	if args.Pose != "" {
		stills.Poses = []string{args.Pose}
	} else if len(args.Views) == 0 {
		stills.Views = picture.StandardViews
	}
	return c.build(args.script, func(m *model.Model) error {
		dir, err := outputDir(args.OutDir, "render")
		if err != nil {
			return err
		}
		stills.Path = func(name string) string { return dir + "/" + name + ".png" }
		c.progress.stage("Drawing")
		start := time.Now()
		rendering, err := picture.Render(c.ctx, m, stills)
		if err != nil {
			return err
		}
		c.diagnostics = append(c.diagnostics, rendering.Warnings...)
		c.result = fields{"images": rendering.Images, "out_dir": dir, "bounds": rendering.Bounds, "render_ms": time.Since(start).Milliseconds()}
		c.show(rendering.Images)
		return c.summarise(m)
	})
}
