// Package slicer turns a model into G-code with PrusaSlicer. Only numbers and
// fixed words reach that program. Every error is a *diag.Diagnostic.
package slicer

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"ksupervise/diag"
	"ksupervise/internal/cad/cancellable"
	"ksupervise/internal/cad/helper"
	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/meshfile"
	"ksupervise/internal/cad/model"
	"ksupervise/internal/cad/printer"
	"ksupervise/internal/cad/safefile"
)

// Format is the name of the export format.
const Format = "gcode"

const (
	unavailable = "export.gcode.slicer-unavailable"
	exceedsBed  = "export.gcode.exceeds-bed"
	slicerSays  = "export.gcode.slicer-warning"
)

// Program is PrusaSlicer.
var Program = helper.Program{Name: "prusa-slicer", Setting: "KERNELCAD_SLICER", Packages: "prusa-slicer"}

// A Result describes written G-code.
type Result struct {
	Bytes    int
	Stats    printer.Stats
	Warnings []*diag.Diagnostic
}

// Export slices what target selects, and writes target.Path whole or not at all.
// options is the JSON form of Options, and may be nil.
func Export(ctx context.Context, m *model.Model, target model.ExportOptions, options map[string]any) (*Result, error) {
	s, err := readSettings(m, options)
	if err != nil {
		return nil, err
	}
	surface, err := m.PrintSurface(ctx, target)
	if err != nil {
		return nil, err
	}
	surface = surface.Transformed(mesh.Turning(s.up, mesh.Vec{0, 0, 1}))
	size := surface.Bounds().Size()
	if !s.profile.Fits(size) {
		return nil, diag.New(exceedsBed, fmt.Sprintf("The part is %.5g × %.5g × %.5g mm as it is printed, and %s takes %g × %g × %g.",
			size[0], size[1], size[2], s.profile.Name, s.profile.Bed[0], s.profile.Bed[1], s.profile.Bed[2]),
			"Turn or split the part, or name a larger printer: kernelcad print printers lists them.")
	}
	gcode, said, err := slice(ctx, surface, s)
	if err != nil {
		return nil, model.Diagnose(err)
	}
	job, err := cancellable.Call(ctx, func() (printer.Job, error) { return printer.ReadJob(bytes.NewReader(gcode)) })
	if ctx.Err() != nil {
		return nil, model.Diagnose(ctx.Err())
	}
	// The figures come last in the file, so one that is cut short has none.
	if err != nil || job.Extent == nil || job.Meters == 0 || job.Seconds == 0 {
		return nil, diag.New(helper.Failed, Program.Name+" left no complete G-code. It said: "+helper.LastLines(said, 2), "Check that the part is thicker than a layer, and that the disk has room.")
	}
	if !s.profile.Holds(job, 0) {
		return nil, diag.New(exceedsBed, fmt.Sprintf("With its supports and layers the print reaches from %.4g to %.4g mm, and %s takes %g.", job.Extent.Min, job.Extent.Max, s.profile.Name, s.profile.Bed),
			"Turn the part, or name a larger printer.")
	}
	if err := safefile.Write(ctx, target.Path, gcode); err != nil {
		return nil, model.Diagnose(err)
	}
	return &Result{Bytes: len(gcode), Stats: job.Stats, Warnings: append(warnings(said), target.Warnings()...)}, nil
}

// Find returns the path of the slicer.
func Find() (string, error) {
	path, err := Program.Find()
	if err == nil {
		return path, nil
	}
	if path, missing := exec.LookPath("PrusaSlicer"); missing == nil && os.Getenv(Program.Setting) == "" {
		return path, nil
	}
	return "", diag.New(unavailable, model.Diagnose(err).Message, Program.InstallHint())
}

// slice returns the G-code, and what the slicer printed.
func slice(ctx context.Context, surface *mesh.Mesh, s settings) (gcode []byte, said string, err error) {
	path, err := Find()
	if err != nil {
		return nil, "", err
	}
	dir, err := os.MkdirTemp("", "kernelcad-slice-")
	if err != nil {
		return nil, "", err
	}
	defer os.RemoveAll(dir)
	// The part stands in the middle of the bed. That also keeps an STL file's short numbers exact enough.
	bounds, bed := surface.Bounds(), s.profile.Bed
	centre := bounds.Center()
	surface = surface.Transformed(mesh.Translation(mesh.Vec{bed[0]/2 - centre[0], bed[1]/2 - centre[1], -bounds.Min[2]}))
	if err := os.WriteFile(filepath.Join(dir, "model.stl"), meshfile.STL([]meshfile.Object{{Mesh: surface}}), 0o666); err != nil {
		return nil, "", err
	}
	args := append(s.flags(bounds.Size()), "--export-gcode", "--dont-arrange", "--loglevel=1", "--datadir=settings", "--output=model.gcode", "model.stl")
	// With a home of its own, it neither reads nor changes the user's profiles. It aborts on a locale that is not installed.
	env := []string{"HOME=" + dir, "XDG_CONFIG_HOME=" + dir, "LC_ALL=C.UTF-8"}
	if said, err = Program.Run(ctx, helper.Job{Path: path, Args: args, Dir: dir, Env: env, Limit: s.limit}); err != nil {
		return nil, "", err
	}
	gcode, _ = os.ReadFile(filepath.Join(dir, "model.gcode")) // the caller finds that it is missing
	return gcode, said, nil
}

var warningLine = regexp.MustCompile(`(?m)^print(?:_object)? warning: (.*)`)

func warnings(said string) (found []*diag.Diagnostic) {
	for _, match := range warningLine.FindAllStringSubmatch(said, 10) {
		d := diag.New(slicerSays, "The slicer warns: "+strings.TrimSpace(match[1]), "Look at the G-code in a viewer before you print. A piece that does not stand on the bed needs supports.")
		d.Severity = diag.Warn
		found = append(found, d)
	}
	return found
}
