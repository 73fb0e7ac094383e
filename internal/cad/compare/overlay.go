package compare

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"ksupervise/internal/cad/helper"
	"ksupervise/internal/cad/model"
	"ksupervise/internal/cad/occt"
	"ksupervise/internal/cad/picture"
	"ksupervise/internal/cad/safefile"
	"ksupervise/render"
)

// A pair is a part before and after. Either is nil if that model lacks the part, and both are one if it is unchanged.
type pair struct{ base, revised *model.Body }

func (r *Report) draw(ctx context.Context, outDir string) error {
	scene, err := overlay(ctx, r.pairs)
	if err != nil {
		return err
	}
	player, err := picture.StartPlayer(ctx, &r.Diagnostics)
	if err != nil {
		return err
	}
	defer player.Close()
	png, err := player.Draw(scene, render.Shot{
		Width: 1200, Height: 800, Camera: render.Camera{Azimuth: 32, Elevation: 26}, Triad: true, Key: true,
		Title: "Difference", Subtitle: fmt.Sprintf("%.6g mm³ added, %.6g mm³ removed", r.Summary.Added, r.Summary.Removed),
	})
	if err != nil {
		return err
	}
	if r.OutDir = outDir; r.OutDir == "" {
		if r.OutDir, err = helper.OutputDir("diff"); err != nil {
			return err
		}
		defer os.Remove(r.OutDir) // which succeeds only if it has stayed empty
	}
	r.Images = []picture.Image{{Name: "diff", Path: filepath.Join(r.OutDir, "diff.png"), Description: "Added material in green, removed in red, unchanged in translucent grey."}}
	return safefile.Write(ctx, r.Images[0].Path, png)
}

// overlay cuts the parts into what was added, what was removed and what stayed.
func overlay(ctx context.Context, pairs []pair) (scene render.Scene, err error) {
	var kernel occt.Kernel
	defer kernel.Close()
	w := kernel.Work(ctx)
	load := func(body *model.Body) occt.Shape {
		brep, err := body.BREP(ctx)
		w.Fail(err)
		return w.ReadBREP(brep)
	}
	var added, removed, kept []occt.Shape
	for _, p := range pairs {
		switch {
		case p.base == nil:
			added = append(added, load(p.revised))
		case p.revised == nil:
			removed = append(removed, load(p.base))
		case p.base == p.revised:
			kept = append(kept, load(p.base))
		default:
			was, now := load(p.base), load(p.revised)
			added = append(added, w.Solids(w.Boolean(occt.Cut, now, was))...)
			removed = append(removed, w.Solids(w.Boolean(occt.Cut, was, now))...)
			kept = append(kept, w.Solids(w.Boolean(occt.Common, was, now))...)
		}
	}
	show := func(shapes []occt.Shape, body render.Body) {
		if len(shapes) > 0 {
			body.Mesh, body.Roughness = w.Mesh(w.Compound(shapes...)), 0.6
			scene.Bodies = append(scene.Bodies, body)
		}
	}
	show(added, render.Body{Name: "added", Color: "#2fa84f"})
	show(removed, render.Body{Name: "removed", Color: "#d9382f"})
	show(kept, render.Body{Name: "unchanged", Color: "#b4bcc6", Transparency: 0.65})
	return scene, w.Err()
}
