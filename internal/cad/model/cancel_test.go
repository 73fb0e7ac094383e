package model

import (
	"context"
	"os"
	"testing"

	"ksupervise/internal/cad/helper"
)

// The second time, every answer is remembered, so that occt-draw cannot be what notices the cancellation.
func TestWorkOnRememberedAnswersIsCancelled(t *testing.T) {
	m := run(t, `return {a: box(1, 1, 1), b: box(1, 1, 1).translate(5, 0, 0)};`)
	part := m.Parts[0]
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	for name, work := range map[string]func(ctx context.Context, dir string) error{
		"collisions": func(ctx context.Context, _ string) error { _, err := m.Collisions(ctx); return err },
		"holes":      func(ctx context.Context, _ string) error { _, err := part.Body.Holes(ctx); return err },
		"coats":      func(ctx context.Context, _ string) error { _, _, err := part.Coats(ctx); return err },
		"slicing": func(ctx context.Context, dir string) error {
			_, err := m.PrintSurface(ctx, ExportOptions{Path: dir + "/a.gcode"})
			return err
		},
		"export": func(ctx context.Context, dir string) error {
			_, err := m.Export(ctx, ExportOptions{Format: "glb", Path: dir + "/a.glb"})
			return err
		},
		"export of parts": func(ctx context.Context, dir string) error {
			_, err := m.ExportParts(ctx, ExportOptions{Format: "3mf", Path: dir}, nil)
			return err
		},
	} {
		if err := work(t.Context(), t.TempDir()); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		dir := t.TempDir()
		if err := work(cancelled, dir); err == nil || Diagnose(err).Code != helper.Interrupted {
			t.Errorf("%s: got %v", name, err)
		}
		if left := sure(os.ReadDir(dir))(t); len(left) > 0 {
			t.Errorf("%s left %v", name, left)
		}
	}
}
