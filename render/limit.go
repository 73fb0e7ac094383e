package render

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"ksupervise/diag"
	"ksupervise/internal/cad/helper"
)

const limitSetting = "KERNELCAD_RENDER_TIMEOUT"

var errStalled = errors.New("stalled")

// stepLimit is how long Chromium or ffmpeg may take over one step, such as starting or one frame.
func stepLimit() (time.Duration, error) {
	text := os.Getenv(limitSetting)
	if text == "" {
		return 2 * time.Minute, nil
	}
	if seconds, err := strconv.ParseFloat(text, 64); err == nil && seconds >= 0.01 && seconds <= 86400 {
		return time.Duration(seconds * float64(time.Second)), nil
	}
	return 0, diag.New("cli.invalid-args", fmt.Sprintf("%s is %q; it must be a number of seconds from 0.01 to 86400.", limitSetting, text), "")
}

// watch calls expire unless stop is called within the limit. It counts ticks
// and reads no clock, so time spent suspended by Ctrl-Z does not count.
func watch(limit time.Duration, expire func()) (stop func()) {
	const ticks = 20
	stopped := make(chan struct{})
	go func() {
		for range ticks {
			select {
			case <-stopped:
				return
			case <-time.After(limit / ticks):
			}
		}
		expire()
	}()
	return func() { close(stopped) }
}

func stalled(program helper.Program, limit time.Duration) error {
	return diag.New(helper.TimedOut, fmt.Sprintf("%s made no progress for %v and was stopped.", program.Name, limit),
		"Make the picture smaller, or allow more seconds in "+limitSetting+".")
}
