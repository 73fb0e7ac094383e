package render

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"ksupervise/diag"
	"ksupervise/internal/cad/helper"
)

var ffmpeg = helper.FFmpeg

// A Video is a file to encode.
type Video struct {
	Path   string // a GIF if it ends in .gif, otherwise H.264 in MP4
	FPS    float64
	Pixels int // of all frames together
}

// onePalette is the most pixels for which a GIF gets a single palette. To find
// that, ffmpeg holds every frame in memory.
const onePalette = 256 << 20

func (v Video) arguments() []string {
	args := []string{"-hide_banner", "-loglevel", "error", "-y",
		"-f", "image2pipe", "-framerate", strconv.FormatFloat(v.FPS, 'f', -1, 64), "-c:v", "png", "-i", "pipe:0"}
	switch {
	case !strings.EqualFold(filepath.Ext(v.Path), ".gif"):
		// 4:2:0 needs even sides.
		args = append(args, "-vf", "scale=ceil(iw/2)*2:ceil(ih/2)*2:out_color_matrix=bt709", "-colorspace", "bt709",
			"-c:v", "libx264", "-pix_fmt", "yuv420p", "-preset", "fast", "-crf", "22", "-movflags", "+faststart", "-f", "mp4")
	case v.Pixels <= onePalette:
		args = append(args, "-vf", "split[a][b];[a]palettegen[p];[b][p]paletteuse=dither=bayer:bayer_scale=4", "-f", "gif")
	default:
		args = append(args, "-vf", "split[a][b];[a]palettegen=stats_mode=single[p];[b][p]paletteuse=new=1:dither=bayer:bayer_scale=4", "-f", "gif")
	}
	return append(args, "file:"+v.Path)
}

// Encode runs ffmpeg on the PNG frames that produce adds. After an error ffmpeg
// is gone, but the caller must remove what it has written.
func (v Video) Encode(ctx context.Context, produce func(add func(png []byte) error) error) error {
	limit, err := stepLimit()
	if err != nil {
		return err
	}
	input, frames, err := os.Pipe()
	if err != nil {
		return err
	}
	defer frames.Close()
	life, end := context.WithCancelCause(ctx)
	defer end(nil)
	process, err := ffmpeg.Start(life, helper.Job{Args: v.arguments(), Stdin: input})
	_ = input.Close() // so that a write fails once ffmpeg is gone
	if err != nil {
		return err
	}
	defer process.Stop()

	stall := func() {
		end(errStalled)
		_ = frames.Close()
	}
	outcome := func() error {
		err := process.Wait()
		if errors.Is(context.Cause(life), errStalled) {
			return stalled(ffmpeg, limit)
		}
		return err
	}
	unfinished := diag.New(helper.Failed, "ffmpeg ended without an error, but did not write the whole video.", "Check what "+ffmpeg.Setting+" or PATH gives for ffmpeg.")
	err = produce(func(png []byte) error {
		defer watch(limit, stall)()
		if _, err := frames.Write(png); err == nil {
			return nil
		} else if err := outcome(); err != nil {
			return err
		}
		return unfinished
	})
	if err != nil {
		return err
	}
	_ = frames.Close()
	defer watch(limit, stall)()
	if err := outcome(); err != nil {
		return err
	}
	if info, err := os.Stat(v.Path); err != nil || info.Size() == 0 {
		return unfinished
	}
	return nil
}
