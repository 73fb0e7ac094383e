package fea

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"

	"ksupervise/internal/cad/helper"
	"ksupervise/internal/cad/model"
	"ksupervise/internal/cad/picture"
	"ksupervise/internal/cad/safefile"
)

const summaryFile = "fea-summary.json"

// solverFiles are kept under solver/, by their key in Result.Artifacts.
var solverFiles = map[string]string{"deck": "job.inp", "results": "job.frd", "reactions": "job.dat"}

// runInto solves a study and fills the output directory, wholly or not at all.
func runInto(ctx context.Context, study *model.Study, options Options) (*Result, error) {
	result := &Result{OutDir: options.OutDir, Images: []picture.Image{}}
	if result.OutDir == "" {
		var err error
		if result.OutDir, err = helper.OutputDir("fea"); err != nil {
			return nil, err
		}
		defer os.Remove(result.OutDir) // which succeeds only if it has stayed empty
	}
	// The staging directory comes first, so that a place that cannot be written costs no solve.
	err := safefile.Dir(result.OutDir, func(staging string) error {
		return withSolution(ctx, study, options, func(p *pass) error {
			result.Summary, result.Legend = p.summary, Legend{"von Mises stress", "MPa", 0, p.summary.MaxVonMises}
			if !options.NoHeatmaps {
				options.report("Drawing the heat map")
				if err := result.draw(ctx, p, staging); err != nil {
					return err
				}
			}
			return cmp.Or(result.save(p, staging), ctx.Err())
		})
	})
	if err == nil && options.NoHeatmaps {
		for _, view := range views { // an earlier run's would pass for this one's
			_ = os.Remove(filepath.Join(result.OutDir, view.file()))
		}
	}
	return result, err
}

func (r *Result) save(p *pass, staging string) error {
	summary, err := json.MarshalIndent(r.Summary, "", "  ")
	if err != nil {
		return err
	}
	r.Artifacts = map[string]string{"summary": filepath.Join(r.OutDir, summaryFile)}
	err = errors.Join(os.WriteFile(filepath.Join(staging, summaryFile), append(summary, '\n'), 0o666), os.Mkdir(filepath.Join(staging, "solver"), 0o777))
	if err != nil {
		return err
	}
	for key, name := range solverFiles {
		r.Artifacts[key] = filepath.Join(r.OutDir, "solver", name)
		if err := copyFile(filepath.Join(p.dir, name), filepath.Join(staging, "solver", name)); err != nil {
			return err
		}
	}
	return nil
}

func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.Create(to)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close())
}
