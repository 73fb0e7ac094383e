package mcpserver

import (
	"fmt"

	"ksupervise/internal/cad/model"
	"ksupervise/internal/cad/picture"
)

func init() {
	define(tool{name: "capture_animation", description: "Film a script's animationView, or a turntable, as MP4, GIF or PNG frames, and look for parts that collide. " +
		"Collisions leave ok true: read verified and collisions."}, captureAnimation)
}

type captureArgs struct {
	script
	look
	OutputPath  string  `json:"output_path" help:"A file that ends in .mp4 or .gif. Default: an MP4 file in a new directory."`
	FramesDir   string  `json:"frames_dir" help:"Write frame-0000.png and so on here, and no video."`
	FPS         float64 `json:"fps" above:"0" help:"Default: the script's, or 30."`
	NoVerify    bool    `json:"no_verify" help:"Do not look for collisions."`
	VerifyEvery int     `json:"verify_every" min:"1" help:"Look for collisions at the keys and at every n-th frame."`
	Turntable   bool    `json:"turntable" help:"Go once round the model."`
	DurationMs  float64 `json:"duration_ms" above:"0" help:"Of a turntable. Default 6000."`
}

func captureAnimation(c *call, args captureArgs) error {
	if args.OutputPath != "" && args.FramesDir != "" {
		return invalid("capture_animation: give either output_path or frames_dir, not both.")
	}
	film := picture.Film{
		Style: args.style(args.File), Out: args.OutputPath, FramesDir: args.FramesDir, FPS: args.FPS, Pose: args.Pose,
		Turntable: args.Turntable, DurationMs: args.DurationMs, NoVerify: args.NoVerify, VerifyEvery: args.VerifyEvery,
		Progress: func(stage string, done, total int) { c.progress.stage(fmt.Sprintf("%s %d/%d", stage, done, total)) },
	}
	return c.build(args.script, func(m *model.Model) error {
		if film.Out == "" && film.FramesDir == "" {
			dir, err := outputDir("", "animation")
			if err != nil {
				return err
			}
			film.Out = dir + "/animation.mp4"
		}
		capture, err := picture.Animate(c.ctx, m, film)
		if err != nil {
			c.result["failure_kind"] = capture.FailureKind
			return err
		}
		collisions := []fields{}
		for _, hit := range capture.Collisions {
			collisions = append(collisions, fields{"t_ms": hit.TimeMs, "a": hit.A, "b": hit.B, "volume_mm3": hit.Volume})
		}
		c.findings = capture.Diagnostics
		c.result = fields{
			"output_path": capture.Path, "frame_count": capture.FrameCount, "duration_ms": capture.DurationMs, "fps": capture.FPS,
			"verified": capture.Verified, "verify_skipped": capture.VerifySkipped, "collisions": collisions,
		}
		return nil
	})
}
