// Package fea_test runs stress analysis through the built programs, under the supervisor.
package fea_test

import (
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"ksupervise/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m, "./cmd/ksupervise", "./cmd/kernelcad") }

// beam makes a lab with a cantilever whose safety factor is a little over 4.
func beam(t *testing.T, required float64) *harness.Lab {
	l := harness.NewLab(t)
	l.Write("beam.kcad.ts", fmt.Sprintf(`const beam = box(100, 10, 10);
beam.feaStudy({material: 'mild-steel', fixed: {atX: 0}, loads: [{faces: {atX: 100}, force: [0, 0, -100]}], minSafetyFactor: %g});
return beam;
`, required))
	return l
}

type reply struct {
	OK      bool
	OutDir  string
	Images  []struct{ Name, Path string }
	Summary struct {
		MaxDisplacementMm, MaxVonMisesMPa float64
		ReactionForceN                    [3]float64
	}
}

func decode(t *testing.T, text string, into any) {
	t.Helper()
	harness.Must(t, json.Unmarshal([]byte(text), into))
}

func TestCantileverUnderTheSupervisor(t *testing.T) {
	t.Parallel()
	example, err := os.ReadFile(harness.Repo("examples/beam.kcad.ts"))
	harness.Must(t, err)
	l := harness.NewLab(t)
	l.Write("beam.kcad.ts", string(example))
	var r reply
	decode(t, l.Sh(`ksupervise --fail-on-refusal --audit "$O/log" kernelcad fea beam.kcad.ts --json`).Exit(0).NoAlarm().Stdout, &r)
	if s := r.Summary; !r.OK || math.Abs(s.MaxDisplacementMm/0.2-1) > 0.02 || math.Abs(s.ReactionForceN[2]-100) > 1e-3 {
		t.Errorf("got %+v", r)
	}
	if !strings.HasPrefix(r.OutDir, l.Path(".kernelcad-sandbox")+"/") {
		t.Errorf("the results are in %s", r.OutDir)
	}
	var saved reply
	if decode(t, l.Read(r.OutDir+"/fea-summary.json"), &saved.Summary); saved.Summary != r.Summary {
		t.Errorf("the file has %+v", saved.Summary)
	}
	if !strings.Contains(l.Read(r.OutDir+"/solver/job.inp"), "TYPE=C3D10") {
		t.Error("the deck has no second-order tetrahedra")
	}

	// The root is on the left in the first and third picture, and on the right in the second.
	for i, hotOnTheLeft := range []bool{true, false, false} {
		picture := readPNG(t, r.Images[i].Path)
		width, height := picture.Bounds().Dx(), picture.Bounds().Dy()
		hot, cold := extremes(picture, image.Rect(0, height/8, width*7/8, height*7/8))
		if hot.X < cold.X != hotOnTheLeft || math.Abs(float64(hot.X-cold.X)) < float64(width)/5 {
			t.Errorf("%s: red is round %v, blue round %v", r.Images[i].Name, hot, cold)
		}
		if hot, cold := extremes(picture, image.Rect(width*7/8, 0, width, height)); hot.Y == 0 || cold.Y-hot.Y < height/4 {
			t.Errorf("%s: the legend has red round %v, blue round %v", r.Images[i].Name, hot, cold)
		}
	}

	l.Sh(`ksupervise audit verify "$O/log"`).Exit(0)
	l.Sh(`ksupervise audit show --event process.exec "$O/log"`).Exit(0).Prints("gmsh mesh.geo", "ccx job", "chromium", "occt-draw")
	l.Sh(`ksupervise audit report -o "$O/report.html" "$O/log" && cat "$O/report.html"`).Exit(0).Prints("gmsh", "ccx")
}

func readPNG(t *testing.T, path string) image.Image {
	file, err := os.Open(path)
	harness.Must(t, err)
	defer file.Close()
	picture, err := png.Decode(file)
	harness.Must(t, err)
	return picture
}

// extremes returns the middle of the red and of the blue pixels in an area, or 0, 0 if there are few.
func extremes(picture image.Image, area image.Rectangle) (red, blue image.Point) {
	middle := func(fits func(r, g, b uint32) bool) (sum image.Point) {
		n := 0
		for y := area.Min.Y; y < area.Max.Y; y++ {
			for x := area.Min.X; x < area.Max.X; x++ {
				if r, g, b, _ := picture.At(x, y).RGBA(); fits(r, g, b) {
					sum, n = sum.Add(image.Pt(x, y)), n+1
				}
			}
		}
		if n < 300 {
			return image.Point{}
		}
		return sum.Div(n)
	}
	return middle(func(r, g, b uint32) bool { return r > 2*g && r > 2*b }), middle(func(r, g, b uint32) bool { return b > 2*r && b > 2*g })
}

func TestEvaluateEnforcesTheSafetyFactor(t *testing.T) {
	t.Parallel()
	beam(t, 3).Sh("ksupervise kernelcad evaluate beam.kcad.ts").Exit(0).NoAlarm().Prints("OK")
	l := beam(t, 5)
	l.Sh("kernelcad --sandbox evaluate beam.kcad.ts").Exit(1).NoAlarm().Says("ERROR [fea.safety-factor.below-min] beam.kcad.ts:2:", "below the required 5")
	l.Sh("KERNELCAD_FEA_GATE=off kernelcad evaluate beam.kcad.ts").Exit(0).Says("WARN [fea.gate.skipped]")
	l.Sh("KERNELCAD_GMSH=/nowhere kernelcad evaluate beam.kcad.ts").Exit(1).Says("fea.solver.unavailable", "apt install gmsh")
}

func TestInlineStudyThatFallsShortKeepsItsResults(t *testing.T) {
	t.Parallel()
	l := beam(t, 2)
	l.Write("my results/fea-stress.png", "an earlier run's")
	l.Write("my results/notes.txt", "mine")
	l.Run("ksupervise", "kernelcad", "fea", "beam.kcad.ts", "--no-heatmaps", "-o", "my results", "--material", `{"E": 1e5, "nu": 0, "yield": 15}`,
		"--fixed", "left", "--load", `{"atX": 100}=1000,0,0`, "--min-safety-factor", "2").
		Exit(1).NoAlarm().Prints("Highest stress: 10 MPa", "Displacement:   0.01 mm", "Safety factor:  1.50").Says("fea.safety-factor.below-min")
	if !l.Exists("my results/fea-summary.json") || l.Exists("my results/fea-stress.png") || l.Read("my results/notes.txt") != "mine" {
		t.Error("the directory does not hold this run's files and the user's")
	}
}

func TestBadArguments(t *testing.T) {
	t.Parallel()
	l := beam(t, 2)
	for arguments, says := range map[string]string{
		"missing.kcad.ts":                                             "cli.file-read",
		"beam.kcad.ts --study other":                                  "It has: study.",
		"beam.kcad.ts --mesh-size -1":                                 "positive",
		"beam.kcad.ts --mesh-size 0":                                  "cannot be 0",
		"beam.kcad.ts --material steel":                               "--fixed",
		"beam.kcad.ts --material steel --fixed left --load right=1,2": "faces=x,y,z",
		"beam.kcad.ts --material steel --fixed { --load right=1,2,3":  "--fixed is not valid JSON",
		`beam.kcad.ts --sandbox -o "$O/out"`:                          "cli.sandbox-path-denied",
	} {
		l.Sh("kernelcad fea " + arguments).Exit(2).Says(says)
	}
	if l.Exists(l.O + "/out") {
		t.Error("a refused directory was made")
	}
}

// standIn puts a shell script in the place of a helper.
func standIn(l *harness.Lab, setting, script string) {
	path := l.Write("stand-in", "#!/bin/sh\n"+script+"\n")
	harness.Must(l.T, os.Chmod(path, 0o755))
	l.Env = append(l.Env, setting+"="+path)
}

// leavesNothing demands that a failed run left no result, no working file, and not the child that its helper noted.
func leavesNothing(t *testing.T, l *harness.Lab) {
	t.Helper()
	harness.Must(t, filepath.WalkDir(l.W, func(path string, entry os.DirEntry, err error) error {
		known := []string{"w", "beam.kcad.ts", "stand-in", "child"}
		if scratch := strings.Contains(path, "/.kernelcad-sandbox"); scratch && strings.HasPrefix(entry.Name(), "kernelcad-") || !scratch && !slices.Contains(known, entry.Name()) {
			t.Errorf("%s was left", path)
		}
		return err
	}))
	if l.Exists("child") {
		harness.Eventually(t, "the helper's child ends", func() bool {
			status, err := os.ReadFile("/proc/" + strings.TrimSpace(l.Read("child")) + "/stat")
			return err != nil || strings.Contains(string(status), ") Z ")
		})
	}
}

const hang = `sleep 600 & echo $! > child; mv child "$W/child"; wait`

func TestHelperFails(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, setting, script, flags, says string }{
		{"gmsh crashes", "KERNELCAD_GMSH", "kill -SEGV $$", "", "gmsh crashed (segmentation fault)"},
		{"gmsh writes nothing", "KERNELCAD_GMSH", "true", "-o out", "gmsh left no usable"},
		{"gmsh hangs", "KERNELCAD_GMSH", hang, "-o out --mesh-timeout 500ms", "gmsh did not finish within 500ms"},
		{"ccx hangs", "KERNELCAD_CCX", hang, "--solve-timeout 500ms", "ccx did not finish within 500ms"},
		{"ccx rejects the deck", "KERNELCAD_CCX", "sed -i /ELASTIC/,+1d job.inp; exec ccx job", "-o out", "ccx failed. It said: *ERROR"},
		{"ccx's results are cut", "KERNELCAD_CCX", "ccx job; truncate -s -9000 job.frd", "-o out", "ccx left no usable job.frd"},
		{"the browser fails", "KERNELCAD_CHROMIUM", "exit 3", "-o out", "chromium"},
	} {
		t.Run(c.name, func(t *testing.T) {
			l := beam(t, 2)
			standIn(l, c.setting, c.script)
			l.Sh("ksupervise kernelcad fea beam.kcad.ts " + c.flags).Exit(1).NoAlarm().Says(c.says)
			leavesNothing(t, l)
		})
	}
}

func TestInterruptWhileSolving(t *testing.T) {
	t.Parallel()
	l := beam(t, 2)
	standIn(l, "KERNELCAD_CCX", hang)
	var stderr strings.Builder
	cmd := l.Command("ksupervise", "kernelcad", "fea", "beam.kcad.ts", "-o", "out")
	cmd.Stderr, cmd.SysProcAttr.Setpgid = &stderr, true
	harness.Must(t, cmd.Start())
	harness.Eventually(t, "the solver starts", func() bool { return l.Exists("child") })
	harness.Must(t, syscall.Kill(-cmd.Process.Pid, syscall.SIGINT)) // as Ctrl-C does
	if err := cmd.Wait(); err == nil || !strings.Contains(stderr.String(), "ccx was interrupted") {
		t.Errorf("%v: %s", err, &stderr)
	}
	leavesNothing(t, l)
}

// The real helpers are pointed at a file outside the workspace.
func TestVetoedHelper(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ helper, setting, script string }{
		{"gmsh", "KERNELCAD_GMSH", `gmsh mesh.geo -3 -v 2 -o "$O/outside.msh" && cp "$O/outside.msh" mesh.msh`},
		{"ccx", "KERNELCAD_CCX", `sed -i "1i *INCLUDE, INPUT=$O/outside.inp" job.inp; exec ccx job`},
	} {
		t.Run(c.helper, func(t *testing.T) {
			l := beam(t, 2)
			l.Write(l.O+"/outside.inp", "** a comment\n")
			standIn(l, c.setting, c.script)
			for _, command := range []string{"ksupervise kernelcad fea -o out", "kernelcad --sandbox evaluate"} {
				l.Sh(command+" beam.kcad.ts --json").Exit(2).Prints(`"code": "cli.sandbox-path-denied"`, c.helper+" (pid", l.O+"/outside.")
				leavesNothing(t, l)
			}
			l.Sh("kernelcad fea beam.kcad.ts --no-heatmaps -o out").Exit(0)
		})
	}
}
