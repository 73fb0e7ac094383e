package render

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"ksupervise/diag"
	"ksupervise/internal/cad/helper"
	"ksupervise/tests/harness"
)

func TestBadTimeLimits(t *testing.T) {
	for _, text := range []string{"0", "-1", "NaN", "86401", "2m"} {
		t.Setenv(limitSetting, text)
		if limit, err := stepLimit(); err == nil {
			t.Errorf("%s gives %v", text, limit)
		}
	}
}

func TestEncoderHangs(t *testing.T) {
	// A large frame fills the pipe; a small one lets the hang come at the end.
	for _, size := range []int{1 << 20, 1} {
		script := filepath.Join(t.TempDir(), "ffmpeg")
		harness.Must(t, os.WriteFile(script, []byte("#!/bin/sh\nsleep 300\n"), 0o755))
		t.Setenv(ffmpeg.Setting, script)
		t.Setenv(limitSetting, "0.2")
		err := Video{Path: script + ".mp4", FPS: 1}.Encode(t.Context(), func(add func([]byte) error) error { return add(make([]byte, size)) })
		if d, ok := errors.AsType[*diag.Diagnostic](err); !ok || d.Code != helper.TimedOut {
			t.Errorf("a frame of %d bytes: %v", size, err)
		}
	}
}
