package cfd

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"ksupervise/diag"
	"ksupervise/internal/cad/helper"
	"ksupervise/internal/cad/model"
	"ksupervise/internal/cad/picture"
	"ksupervise/internal/cad/safefile"
)

const (
	summaryFile = "cfd-summary.json"
	resultFile  = "cfd-result.json"
	caseDir     = "case"
	// resultFormat changes when an earlier result can no longer stand for a new run of its case.
	resultFormat = 1
)

// saved is the content of resultFile. It has no paths, so the directory can be moved.
type saved struct {
	Format      int                `json:"format"`
	Key         string             `json:"key"`
	OK          bool               `json:"ok"`
	Summary     Summary            `json:"summary"`
	Diagnostics []*diag.Diagnostic `json:"diagnostics"`
}

// key is the same for runs that give the same result.
func (r *run) key() string {
	hash := sha256.New()
	fmt.Fprintf(hash, "%q\n", r.files) // in the order of their names
	fmt.Fprintln(hash, resultFormat, r.Fluid, r.Name, r.OutletPressure, r.area, len(r.Closed), r.Options.VTK, r.Options.NoPreview, r.foam)
	for _, port := range r.ports() {
		fmt.Fprintln(hash, model.Summarize(port.Faces))
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}

// intoOutDir fills the output directory, wholly or not at all, unless it has this run's result already.
func (r *run) intoOutDir(ctx context.Context) (result *Result, err error) {
	key, dir := r.key(), r.Options.OutDir
	if dir == "" {
		if dir, err = helper.KeyedOutputDir("cfd", key[:16]); err != nil {
			return nil, err
		}
	}
	if _, err := os.Lstat(dir); err != nil || r.Options.OutDir == "" {
		defer os.Remove(dir) // which succeeds only if it has stayed empty
	}
	release, waited, err := r.lock(ctx, dir)
	if err != nil {
		return nil, err
	}
	defer release()

	earlier, err := readSaved(dir)
	if err == nil && earlier.Key == key {
		result = earlier.result(dir)
		if result.Artifacts["case"] != "" && (r.Options.NoPreview || len(result.Images) > 0) {
			if result.Reused = "finished"; waited {
				result.Reused = "joined"
			}
			return result, nil
		}
	}
	if err != nil && exists(filepath.Join(dir, caseDir)) {
		return nil, diag.New(model.OutputExists, fmt.Sprintf("%s exists, and is not the result of an earlier run.", filepath.Join(dir, caseDir)), "Choose another output directory.")
	}
	record := saved{Format: resultFormat, Key: key}
	if err := safefile.Dir(dir, func(staging string) error { return r.fill(ctx, &record, staging, dir) }); err != nil {
		return nil, err
	}
	return record.result(dir), nil
}

// fill solves the case in staging, and then clears dir of an earlier run.
func (r *run) fill(ctx context.Context, record *saved, staging, dir string) (err error) {
	r.dir = filepath.Join(staging, caseDir)
	summary, err := r.solve(ctx)
	if err != nil {
		return err
	}
	result := &Result{OK: summary.converged(), Summary: summary, Diagnostics: r.findings(summary)}
	if !r.Options.NoPreview {
		r.Options.report("Drawing the mid-plane")
		if err := r.draw(ctx, result, staging); ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil { // the solution took too long to be thrown away for this
			d := model.Diagnose(err)
			result.Diagnostics = append(result.Diagnostics, warning("cfd.preview.failed", d.Hint, "There is no picture: %s", d.Message))
		}
	}
	record.OK, record.Summary, record.Diagnostics = result.OK, summary, append([]*diag.Diagnostic{}, result.Diagnostics...)
	for name, content := range map[string]any{summaryFile: summary, resultFile: record} {
		text, err := json.MarshalIndent(content, "", "  ")
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(staging, name), append(text, '\n'), 0o666); err != nil {
			return err
		}
	}
	// Merged with the new ones, an earlier run's time steps and picture would pass for this one's.
	for _, name := range []string{caseDir, pictureFile, resultFile} {
		if err := os.RemoveAll(filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	return nil
}

// lock makes the directory, and waits until no other run works in it. On a file system
// that cannot lock a directory it does not wait.
func (r *run) lock(ctx context.Context, dir string) (release func(), waited bool, err error) {
	for ; ; waited = true {
		if err := os.MkdirAll(dir, 0o777); err != nil {
			return nil, false, err
		}
		file, err := os.Open(dir) // each time, since a run that fails removes it
		if err != nil {
			return nil, false, err
		}
		if !errors.Is(unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK) {
			return func() { file.Close() }, waited, nil
		}
		if file.Close(); !waited {
			r.Options.report("Waiting for another run in the output directory")
		}
		select {
		case <-ctx.Done():
			return nil, false, ctx.Err()
		case <-time.After(200 * time.Millisecond):
		}
	}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func readSaved(dir string) (s saved, err error) {
	text, err := os.ReadFile(filepath.Join(dir, resultFile))
	if err != nil {
		return s, err
	}
	if json.Unmarshal(text, &s) != nil || s.Format != resultFormat || s.Summary.Convergence.Verdict == "" {
		return s, fmt.Errorf("%s is damaged, or from another program", resultFile)
	}
	return s, nil
}

// result adds the files that dir has.
func (s saved) result(dir string) *Result {
	r := &Result{OK: s.Summary.converged(), Summary: s.Summary, OutDir: dir, Images: []picture.Image{}, Artifacts: map[string]string{}, Diagnostics: []*diag.Diagnostic{}}
	for _, d := range s.Diagnostics {
		if d != nil {
			r.Diagnostics = append(r.Diagnostics, d)
		}
	}
	for key, name := range map[string]string{"summary": summaryFile, "result": resultFile, "case": caseDir, "vtk": caseDir + "/VTK"} {
		if path := filepath.Join(dir, name); exists(path) {
			r.Artifacts[key] = path
		}
	}
	if path := filepath.Join(dir, pictureFile); exists(path) {
		r.Images = append(r.Images, picture.Image{Name: "velocity-midplane", Path: path, Description: "The speed of the fluid on a plane through the flow."})
	}
	return r
}
