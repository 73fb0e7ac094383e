// Package doctor checks an installation: which helper programs there are, and
// whether they give answers that are known.
package doctor

import (
	"context"
	"os"
	"regexp"
	"time"

	"ksupervise/diag"
	"ksupervise/internal/cad/cfd"
	"ksupervise/internal/cad/helper"
	"ksupervise/internal/cad/model"
	"ksupervise/internal/cad/occt"
	"ksupervise/internal/cad/slicer"
)

// A Report is what Run found. It has an error among its diagnostics unless all is well.
type Report struct {
	Helpers     []Helper
	Checks      []Check
	Diagnostics []*diag.Diagnostic
}

// A Helper is a program, as it was found.
type Helper struct {
	Name      string `json:"name"`
	NeededFor string `json:"neededFor"`
	Status    string `json:"status"` // ok, missing or broken
	Version   string `json:"version,omitempty"`
	Path      string `json:"path,omitempty"`
	Problem   string `json:"problem,omitempty"` // and what to do about it
}

// A versionQuery returns a program's path, if it was found, and its version.
type versionQuery func(ctx context.Context, home string) (path, version string, err error)

var helpers = []struct {
	name, neededFor string
	query           versionQuery
}{
	{"occt-draw", "geometry", ask(occt.Program, occt.Program.Find, `Technology (\S+)`, "-b", "-c", "puts [dversion]")},
	{"chromium", "pictures", ask(helper.Chromium, helper.FindChromium, `Chrom\D*(\d\S*)`, "--version")},
	{"ffmpeg", "films", ask(helper.FFmpeg, helper.FFmpeg.Find, `version (\S+)`, "-version")},
	{"gmsh", "stress analysis", ask(helper.Gmsh, helper.Gmsh.Find, `(?m)^(\d\S+)$`, "-version")},
	{"ccx", "stress analysis", ask(helper.CalculiX, helper.CalculiX.Find, `Version (\S+)`, "-v")},
	{"OpenFOAM", "flow analysis", func(ctx context.Context, _ string) (string, string, error) { return cfd.Version(ctx) }},
	{"mpirun", "flow on several cores", cfd.MPIVersion},
	{"prusa-slicer", "G-code", ask(slicer.Program, slicer.Find, `PrusaSlicer-(\d[\d.]*)`, "--help")},
	{"git", "collab check", ask(helper.Git, helper.Git.Find, `version (\S+)`, "--version")},
}

// ask returns a query that runs a program with args, and finds the version by a pattern.
func ask(program helper.Program, find func() (string, error), pattern string, args ...string) versionQuery {
	return func(ctx context.Context, home string) (string, string, error) {
		path, err := find()
		if err != nil {
			return "", "", err
		}
		said, err := program.Run(ctx, helper.Job{Path: path, Args: args, Dir: home, Env: []string{"HOME=" + home, "LC_ALL=C.UTF-8"}, Limit: time.Minute})
		if match := regexp.MustCompile(pattern).FindStringSubmatch(said); match != nil {
			return path, match[1], nil // whatever its exit status, which for ccx is 201
		}
		if err == nil {
			err = diag.New(helper.Failed, program.Name+" did not give its version. It said: "+helper.LastLines(said, 2), program.InstallHint())
		}
		return path, "", err
	}
}

// Run looks at every helper and makes every check. progress is told of each as it begins.
func Run(ctx context.Context, progress func(stage string)) (*Report, error) {
	home, err := os.MkdirTemp("", "kernelcad-doctor-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(home)
	r := &Report{}
	for _, h := range helpers {
		progress("Asking " + h.name)
		found := Helper{Name: h.name, NeededFor: h.neededFor, Status: "ok"}
		if found.Path, found.Version, err = h.query(ctx, home); err != nil {
			d := model.Diagnose(err)
			if found.Status, found.Problem = "missing", d.Message+" "+d.Hint; found.Path != "" {
				found.Status, r.Diagnostics = "broken", append(r.Diagnostics, d)
			}
		}
		r.Helpers = append(r.Helpers, found)
	}
	for _, c := range checks {
		progress("Checking the " + c.Name)
		r.run(ctx, c, home)
	}
	if ctx.Err() != nil {
		return nil, model.Diagnose(ctx.Err())
	}
	return r, nil
}
