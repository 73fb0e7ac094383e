package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"ksupervise/diag"
	"ksupervise/internal/model"
	"ksupervise/internal/picture"
	"ksupervise/internal/sandbox"
)

func init() { commands = append(commands, newAnimateCommand) }

func newAnimateCommand() *cobra.Command {
	var (
		film      picture.Film
		elevation float64
		backdrop  string
		quiet     bool
	)
	cmd := &cobra.Command{
		Use:   "animate <file> [out]",
		Short: "Film a script's animationView, or a turntable, as MP4, GIF or frames",
		Long: `Film a script's animationView, or a turntable, as MP4, GIF or frames.

The exit status is 1 if the film was written but parts collide in it, and 2 if it could not be made.`,
		Example: `  kernelcad animate hinge.kcad.ts hinge.mp4
  kernelcad animate bracket.kcad.ts --turntable bracket.gif`,
		Args: cobra.RangeArgs(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := rejectZero(cmd, "width", "height", "fps", "duration-ms", "verify-every"); err != nil {
				return err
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
			film.Background = cmp.Or(film.Background, backdrop)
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
	flags.StringVar(&backdrop, "backdrop", "", "the same as --background")
	flags.Bool("lock-frame", false, "no effect: the camera always stands still and takes in the whole motion")
	flags.BoolVar(&quiet, "quiet", false, "show no progress")
	return cmd
}

func animate(cmd *cobra.Command, file string, film picture.Film, quiet bool) error {
	const clearLine = "\r\x1b[K"
	var capture *picture.Capture
	diagnostics := portray(cmd, file, &film.Style, func(m *model.Model) []*diag.Diagnostic {
		if !quiet && term.IsTerminal(int(os.Stderr.Fd())) {
			defer fmt.Fprint(os.Stderr, clearLine)
			film.Progress = func(stage string, done, total int) {
				const width = 30
				fmt.Fprintf(os.Stderr, "%s%-7s [%-*s] %d/%d", clearLine, stage, width, strings.Repeat("=", width*done/total), done, total)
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
