//go:build field

// Package cfd_test runs OpenFOAM through the built programs, under the supervisor.
package cfd_test

import (
	"encoding/json"
	"image/png"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"ksupervise/diag"
	"ksupervise/internal/cad/cfd"
	"ksupervise/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m, "./cmd/ksupervise", "./cmd/kernelcad") }

const (
	waterDensity, waterViscosity = 998.2, 1.004e-6

	coarsePipe = "kernelcad cfd run pipe.kcad.ts --mesh-size coarse "
)

// newLab makes a lab with the example pipe, in a workspace whose path OpenFOAM would reject.
func newLab(t *testing.T) *harness.Lab {
	example, err := os.ReadFile(harness.Repo("examples/pipe.kcad.ts"))
	harness.Must(t, err)
	l := harness.NewLab(t)
	l.W = filepath.Dir(l.Write("Zoë's flow studies/pipe.kcad.ts", string(example)))
	l.Env = append(l.Env, "W="+l.W)
	return l
}

func decode(t *testing.T, text string) (r cfd.Result) {
	t.Helper()
	harness.Must(t, json.Unmarshal([]byte(text), &r))
	return r
}

func within(t *testing.T, what string, got, want, percent float64) {
	t.Helper()
	off := 100 * (got/want - 1)
	if t.Logf("%s: %.4g against %.4g, off by %+.1f %%", what, got, want, off); !(math.Abs(off) <= percent) {
		t.Errorf("%s is off by more than %g %%", what, percent)
	}
}

func TestLaminarPipe(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	r := decode(t, l.Sh(`ksupervise --fail-on-refusal --audit "$O/log" `+coarsePipe+"--json --vtk").Exit(0).NoAlarm().Stdout)
	s := r.Summary
	within(t, "pressure drop", s.PressureDrop, 32*waterDensity*waterViscosity*0.002*0.4/(0.01*0.01), 5)
	within(t, "speed on the axis", s.MaxVelocity, 2*0.002, 5)
	within(t, "outflow", s.Patches[1].FlowRate, 0.002*math.Pi*25e-6*60_000, 0.1)
	if !r.OK || s.Turbulence != "laminar" || r.Reused != "" || !strings.HasPrefix(r.OutDir, l.Path(".kernelcad-sandbox")+"/") || !l.Exists(r.Artifacts["vtk"]) {
		t.Errorf("got %+v", r)
	}
	l.Sh(`ksupervise audit verify "$O/log" && ksupervise audit show --event process.exec "$O/log"`).Exit(0).Prints("blockMesh", "snappyHexMesh", "checkMesh", "simpleFoam")
	if inlet := s.Patches[0]; len(inlet.Faces) != 1 || math.Abs(inlet.Area-25*math.Pi) > 1e-3 {
		t.Errorf("the inlet is %+v", inlet)
	}
	showsThePipe(t, l, r)

	again := decode(t, l.Sh("ksupervise "+coarsePipe+"--json --vtk").Exit(0).NoAlarm().Stdout)
	if again.Reused != "finished" || again.OutDir != r.OutDir || again.Summary.PressureDrop != s.PressureDrop || len(again.Images) != 1 {
		t.Errorf("an identical call gave %+v", again)
	}
	l.Run("ksupervise", "kernelcad", "cfd", "status", "--out", r.OutDir).Exit(0).NoAlarm().Prints("finished", "converged after", "Pressure drop: 0.26")
}

// showsThePipe demands that the pipe lies across the picture: red on its axis, and blue at its walls.
func showsThePipe(t *testing.T, l *harness.Lab, r cfd.Result) {
	t.Helper()
	if len(r.Images) != 1 {
		t.Fatalf("there is no picture: %v", r.Diagnostics)
	}
	picture, err := png.Decode(strings.NewReader(l.Read(r.Images[0].Path)))
	harness.Must(t, err)
	var bands string
	for y := 200; y < 600; y++ {
		if red, green, blue, _ := picture.At(600, y).RGBA(); red > 3*green {
			bands += "r"
		} else if blue > 2*red {
			bands += "b"
		}
	}
	if !regexp.MustCompile(`^b+r{3,}b+$`).MatchString(bands) {
		t.Errorf("the picture's middle column has the colours %q", bands)
	}
}

// OpenFOAM 2412 writes the section in another form than Debian's 1912.
func TestCondaOpenFOAM(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	prefix := l.O + "/openfoam"
	const script = `cp -al "$1" "$2" || { rm -rf "$2" && cp -a "$1" "$2"; }`
	if output, err := exec.Command("sh", "-c", script, "sh", harness.Repo("tests/field/cfd/.conda"), prefix).CombinedOutput(); err != nil {
		t.Fatalf("run scripts/setup field: %s", output)
	}
	const activate = `export CONDA_PREFIX="$O/openfoam" WM_PROJECT_DIR="$O/openfoam" PATH="$O/openfoam/bin:$PATH"; `
	l.Sh(activate + "kernelcad cfd status").Exit(0).Prints("2412")
	r := decode(t, l.Sh(activate+`ksupervise `+coarsePipe+"--json").Exit(0).NoAlarm().Stdout)
	within(t, "pressure drop", r.Summary.PressureDrop, 32*waterDensity*waterViscosity*0.002*0.4/(0.01*0.01), 5)
	showsThePipe(t, l, r)
}

func TestTurbulentPipe(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.Write("water.kcad.ts", "return cylinder(400, 5);")
	s := decode(t, l.Sh("ksupervise kernelcad cfd run water.kcad.ts --fluid-volume solid --inlet bottom --outlet top --velocity 5 --mesh-size coarse --no-preview --json").
		Exit(0).NoAlarm().Stdout).Summary
	blasius := 0.3164 / math.Pow(5*0.01/waterViscosity, 0.25) * 40 * waterDensity / 2 * 5 * 5
	if within(t, "pressure drop", s.PressureDrop, blasius, 20); s.Turbulence != "kOmegaSST" {
		t.Error(s.Turbulence)
	}
}

// listenerWarning is true: mpirun cannot be kept from listening on every address.
var listenerWarning = regexp.MustCompile(`(?m)^ksupervise: warning: \S+/(orterun|mpirun)\S* listens on .*\n`)

func TestSphereOnTwoCoresOverMCP(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	c := l.MCP(l.W, "kernelcad", "mcp", "--sandbox")
	for name, want := range map[string]string{"run_cfd": "file, output_dir", "cfd_summary": "output_dir"} {
		if _, note, _ := strings.Cut(c.Tools()[name].Description, "SANDBOX MODE:"); !strings.Contains(note, want) {
			t.Errorf("%s has the note %q", name, note)
		}
	}
	const reynolds = 100
	args := harness.Args{"code": "return sphere(5)", "flow": "external", "fluid": "water", "velocity": reynolds * waterViscosity / 0.01,
		"direction": []int{0, -3, 4}, "mesh_size": "coarse", "cores": 2, "output_dir": "ball"}
	first, second := c.Start("run_cfd", args), c.Start("run_cfd", args)
	a, b := first().OK(), second().OK()
	r := decode(t, a.Text())
	schillerNaumann := 24.0 / reynolds * (1 + 0.15*math.Pow(reynolds, 0.687))
	within(t, "drag coefficient", r.Summary.Forces.DragCoefficient, schillerNaumann, 15)
	within(t, "force along Z", r.Summary.Forces.Total[2], 0.8*r.Summary.Forces.Drag, 1)
	if reused := r.Reused + decode(t, b.Text()).Reused; reused != "joined" && reused != "finished" {
		t.Errorf("of two identical calls, one should reuse the other: %q", reused)
	}
	if max(a.Progress, b.Progress) < 6 || a.Content[len(a.Content)-1].MimeType != "image/png" {
		t.Errorf("%d and %d progress notifications, %d items", a.Progress, b.Progress, len(a.Content))
	}
	if !strings.Contains(l.Read("ball/case/log.simpleFoam"), "nProcs : 2") || l.Exists("ball/case/processor0") {
		t.Error("the case was not solved on two cores and put together again")
	}
	c.Call("cfd_summary", harness.Args{"output_dir": "ball"}).OK(`"state":"finished"`, `"dragCoefficient":1.`, `"available":true`)
	c.Call("cfd_summary", harness.Args{"output_dir": l.O}).Refused(diag.PathDenied)
	c.Call("run_cfd", harness.Args{"file": "pipe.kcad.ts", "output_dir": l.O + "/out"}).Refused(diag.PathDenied)
	if said := listenerWarning.ReplaceAllString(c.Stderr(), ""); strings.Count(said, "cli.sandbox-") > 2 || strings.Contains(said, "(pid") {
		t.Errorf("false alarm: %s", said)
	}
	c.Close()
}

func TestBranchesAndSeparatePassages(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.Write("twin.kcad.ts", `const slot = (y) => box(30, 8, 4).translate(0, y, 3);
return box(30, 30, 10).subtract(slot(3), slot(18));`)
	s := decode(t, l.Run("ksupervise", "kernelcad", "cfd", "run", "twin.kcad.ts", "--inlet", "left", "--outlet", `[{"atX":30,"atY":7},{"atX":30,"atY":22}]`,
		"--flow-rate-lpm", "0.04", "--outlet-pressure", "1000", "--mesh-size", "1", "--no-preview", "--json").Exit(0).NoAlarm().Stdout).Summary
	for i, name := range []string{"outlet_1", "outlet_2"} {
		patch := s.Patches[i+1]
		if within(t, name, patch.FlowRate, 0.02, 0.5); patch.Name != name || patch.Pressure != 1000 {
			t.Errorf("got %+v", patch)
		}
	}
	within(t, "inlet pressure", s.Patches[0].Pressure-1000, s.PressureDrop, 0.01)
}

func TestAnUnconvergedRunIsNeverOK(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.Write("out/notes.txt", "mine")
	const short = "ksupervise kernelcad cfd run pipe.kcad.ts --mesh-size 2 --no-preview -o out --iterations "
	l.Sh(short + "10").Exit(1).NoAlarm().Prints("not-converged after 10").Says("cfd.solve.not-converged")
	l.Sh(short+"10 --json").Exit(1).Prints(`"ok": false`, `"reused": "finished"`, "cfd.solve.not-converged")
	l.Sh("kernelcad cfd status -o out --json").Exit(1).Prints(`"ok": false`, `"verdict": "not-converged"`)
	c := l.MCP(l.W, "kernelcad", "mcp")
	for tool, args := range map[string]harness.Args{
		"run_cfd":     {"file": "pipe.kcad.ts", "mesh_size": 2, "iterations": 11, "preview": false, "output_dir": "out"},
		"cfd_summary": {"output_dir": "out"},
	} {
		if r := c.Call(tool, args).StructuredContent; r["ok"] != false || r["errorCode"] != "cfd.solve.not-converged" || r["summary"] == nil {
			t.Errorf("%s: got %v", tool, r)
		}
	}
	c.Close()
	if l.Exists("out/case/10") || !l.Exists("out/case/11") || l.Read("out/notes.txt") != "mine" {
		t.Error("the directory does not hold the last run's files and the user's")
	}
	l.Write("other/case/mine", "")
	l.Sh(coarsePipe + "-o other").Exit(2).Says("cli.output-exists")
}

// wrap has a shell script stand between kernelcad and OpenFOAM, as OpenFOAM's own wrappers do.
func wrap(l *harness.Lab, script string) {
	path := l.Write("wrapper", "#!/bin/sh\nexport WM_PROJECT_DIR=/usr/share/openfoam\n"+script+"\nexec bash \"$@\"\n")
	harness.Must(l.T, os.Chmod(path, 0o755))
	l.Env = append(l.Env, "KERNELCAD_OPENFOAM="+path)
}

// workers returns the names of the processes that work in a case of the lab's.
func workers(l *harness.Lab) (names []string) {
	links, _ := filepath.Glob("/proc/[0-9]*/cwd")
	for _, link := range links {
		if dir, _ := os.Readlink(link); strings.HasPrefix(dir, l.W+"/") {
			name, _ := os.ReadFile(filepath.Dir(link) + "/comm")
			names = append(names, strings.TrimSpace(string(name)))
		}
	}
	return names
}

func leavesNothing(t *testing.T, l *harness.Lab) {
	t.Helper()
	harness.Eventually(t, "the helpers end", func() bool { return len(workers(l)) == 0 })
	harness.Eventually(t, "the output directory goes", func() bool { return !l.Exists("out") })
}

func TestFailuresLeaveNothing(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, program, script, flags, says string }{
		{"the mesher hangs", "blockMesh", "sleep 600 & wait", "--mesh-timeout 500ms", "[cli.helper-timeout] pipe.kcad.ts:3: blockMesh did not finish within 500ms"},
		{"the mesher fails", "snappy", "rm constant/triSurface/*", "", "[cfd.mesh.failed] pipe.kcad.ts:3: snappyHexMesh failed. It said: Cannot find"},
		{"the solver hangs", "simpleFoam", "sleep 600 & wait", "--solve-timeout 500ms", "simpleFoam did not finish within 500ms"},
		{"the solver diverges", "simpleFoam", "sed -i 's/Rate [^;]*;/Rate 1e200;/' 0/U", "", "the computation diverged"},
		{"the solver does nothing", "simpleFoam", "exit", "", "simpleFoam left no usable results"},
		{"the cells miss the pipe", "none", "true", "--mesh-size 500", "cfd.mesh.failed"},
	} {
		t.Run(c.name, func(t *testing.T) {
			l := newLab(t)
			wrap(l, "case $2 in *"+c.program+"*) "+c.script+";; esac")
			l.Sh("ksupervise kernelcad cfd run pipe.kcad.ts --mesh-size 3 -o out " + c.flags).Exit(2).NoAlarm().Says(c.says)
			leavesNothing(t, l)
		})
	}
}

func TestAMissingBrowserCostsOnlyThePicture(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.Sh("KERNELCAD_CHROMIUM=absent kernelcad cfd run pipe.kcad.ts --mesh-size 3 -o out").Exit(0).Prints("converged").Says("WARN [cfd.preview.failed]")
}

// Without a supervisor, nothing but kernelcad ends the ranks.
func TestInterruptEndsTheRanks(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	wrap(l, `case $2 in *mpirun*) sed -i 's/^endTime .*/endTime 1e9;/; s/^writeInterval .*/writeInterval 1e9;/' system/controlDict; sed -i /residualControl/d system/fvSolution;; esac`)
	var stderr strings.Builder
	cmd := l.Command(strings.Fields("kernelcad cfd run pipe.kcad.ts --mesh-size 3 --cores 3 -o out")...)
	cmd.Stderr = &stderr
	harness.Must(t, cmd.Start())
	harness.Eventually(t, "two ranks solve", func() bool {
		return len(slices.DeleteFunc(workers(l), func(name string) bool { return name != "simpleFoam" })) == 2
	})
	status := l.Sh("kernelcad cfd status -o out")
	harness.Must(t, cmd.Process.Signal(syscall.SIGINT))
	if err := cmd.Wait(); err == nil || !strings.Contains(stderr.String(), "simpleFoam was interrupted") {
		t.Errorf("%v: %s", err, &stderr)
	}
	status.Exit(1).Prints("running")
	leavesNothing(t, l)
}
