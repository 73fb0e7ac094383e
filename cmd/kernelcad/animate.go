package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"ksupervise/diag"
	"ksupervise/internal/cad/model"
	"ksupervise/internal/cad/picture"
	"ksupervise/internal/cad/sandbox"
)

func init() { commands = append(commands, newAnimateCommand) }

func newAnimateCommand() *cobra.Command {
	var (
		film      picture.Film
		elevation float64
		quiet     bool
	)
	cmd := &cobra.Command{
		Use:   "animate <file> [out]",
		Short: "Film a script's animationView, or a turntable, as MP4, GIF or frames",
		Long: `Film a script's animationView, or a turntable, as MP4, GIF or frames.

The exit status is 1 if the film was written but parts collide in it, and 2 if it could not be made.`,
		Example: `  kernelcad animate hinge.kcad.ts hinge.mp4
  kernelcad animate bracket.kcad.ts --turntable bracket.gif`,
		Args: asInUsage,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := rejectZero(cmd, "width", "height", "fps", "duration-ms", "verify-every"); err != nil {
				return err
			}
			if cmd.Flag("verify-every").Changed && (film.NoVerify || film.Turntable) {
				return errors.New("--verify-every cannot go with --no-verify or --turntable, which look for no collisions")
			}
			switch {
			case len(args) == 2 && film.FramesDir != "":
				return errors.New("give either a video file or --frames, not both")
			case len(args) == 2:
				film.Out = args[1]
			case film.FramesDir == "":
				film.Out = scriptStem(args[0]) + "-animation.mp4"
			}
			if cmd.Flag("elevation").Changed {
				film.Elevation = &elevation
			}
			return animate(cmd, args[0], film, quiet)
		},
	}
	addStyleFlags(cmd, &film.Style, "1920 x 1080; a turntable 1080 x 1080; a GIF half of that")
	flags := cmd.Flags()
	flags.StringVar(&film.FramesDir, "frames", "", "write frame-0000.png and so on into this `directory`, and no video")
	flags.Float64Var(&film.FPS, "fps", 0, "frames a second (default: the script's, or 30)")
	flags.StringVar(&film.Pose, "pose", "", "look from `azimuth,elevation` in degrees")
	flags.BoolVar(&film.NoVerify, "no-verify", false, "do not look for collisions")
	flags.IntVar(&film.VerifyEvery, "verify-every", 1, "look for collisions at the keys and at every `n`-th frame")
	flags.BoolVar(&film.Turntable, "turntable", false, "go once round the model")
	flags.Float64Var(&film.DurationMs, "duration-ms", 0, "of a turntable (default 6000)")
	flags.Float64Var(&elevation, "elevation", 22, "of a turntable's camera, in degrees")
	flags.StringVar(&film.Background, "backdrop", "", "the same as --background")
	flags.Bool("lock-frame", false, "no effect, because the framing is always locked: one camera takes in the whole motion")
	flags.BoolVar(&quiet, "quiet", false, "show no progress")
	return cmd
}

func animate(cmd *cobra.Command, file string, film picture.Film, quiet bool) error {
	var capture *picture.Capture
	diagnostics := portray(cmd, file, &film.Style, func(m *model.Model) []*diag.Diagnostic {
		if !quiet {
			show := progressLine()
			defer show("")
			film.Progress = func(stage string, done, total int) {
				const width = 30
				show(fmt.Sprintf("%-7s [%-*s] %d/%d", stage, width, strings.Repeat("=", width*done/total), done, total))
			}
		}
		capture, _ = picture.Animate(cmd.Context(), m, film) // the capture holds the error
		return capture.Diagnostics
	})
	if capture == nil {
		capture = picture.Failed(sandbox.FirstError(diagnostics))
	}
	result := fields{
		"frameCount": capture.FrameCount, "durationMs": capture.DurationMs, "fps": capture.FPS,
		"verified": capture.Verified, "collisions": capture.Collisions,
	}
	if capture.VerifySkipped {
		result["verifySkipped"] = true
	}
	if capture.FailureKind != "" {
		result["failureKind"] = capture.FailureKind
		if err := finish(cmd, result, diagnostics, nil); !errors.As(err, new(exitStatus)) {
			return err
		}
		return exitStatus(2)
	}

	// Collisions leave "ok" true, since the film was written; finish would not.
	if wantsJSON(cmd) {
		result["ok"], result["outPath"], result["diagnostics"] = true, capture.Path, diagnostics
		if err := printJSON(cmd, result); err != nil {
			return err
		}
	} else {
		printDiagnostics(cmd, diagnostics)
		printLine(cmd, "Wrote %s (%d frames at %g a second)", capture.Path, capture.FrameCount, capture.FPS)
	}
	if len(capture.Collisions) > 0 {
		return exitStatus(1)
	}
	return nil
}
