// Package model tests kernelcad's modelling commands as a user runs them.
package model

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"ksupervise/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m, "./cmd/ksupervise", "./cmd/kernelcad") }

var plateVolume = 5 * (60*60 - math.Pi/4*(22.5*22.5+4*3.4*3.4))

// labWith returns a lab that has a copy of an example.
func labWith(t *testing.T, example string) *harness.Lab {
	t.Helper()
	code, err := os.ReadFile(harness.Repo("examples/" + example))
	harness.Must(t, err)
	lab := harness.NewLab(t)
	lab.Write(example, string(code))
	return lab
}

type solid struct {
	VolumeMm3 float64
	Holes     []struct {
		DiameterMm, DepthMm float64
		Kind                string
	}
}

func inspect(t *testing.T, lab *harness.Lab, file string) []solid {
	t.Helper()
	var out struct{ Report struct{ Solids []solid } }
	harness.Must(t, json.Unmarshal([]byte(lab.Run("ksupervise", "kernelcad", "inspect", "step", file, "--json").Exit(0).NoAlarm().Stdout), &out))
	return out.Report.Solids
}

func TestThePlateExportsUnderSupervision(t *testing.T) {
	t.Parallel()
	lab := labWith(t, "plate.kcad.ts")
	lab.Sh("ksupervise kernelcad export step plate.kcad.ts -o out/plate.step").Exit(0).NoAlarm().Prints("bytes to out/plate.step")
	if ends := lab.Sh("ksupervise audit show --event process.exit").Exit(0).Prints("status 0").Stdout; strings.Contains(ends, "status 137") {
		t.Errorf("a helper was killed:\n%s", ends)
	}

	solids := inspect(t, lab, "out/plate.step")
	if len(solids) != 1 || math.Abs(solids[0].VolumeMm3-plateVolume) > 1e-6 {
		t.Fatalf("got %+v, want one solid of %v mm3", solids, plateVolume)
	}
	through := map[float64]int{}
	for _, h := range solids[0].Holes {
		if h.Kind == "through" && h.DepthMm == 5 {
			through[h.DiameterMm]++
		}
	}
	if len(solids[0].Holes) != 5 || through[22.5] != 1 || through[3.4] != 4 {
		t.Errorf("the holes are %+v", solids[0].Holes)
	}

	lab.Write("mass.geo", `SetFactory("OpenCASCADE"); v() = ShapeFromFile("out/plate.step"); Printf("solids %g mass %.6f", #v(), Mass Volume{v(0)});`+"\n")
	said := lab.Sh("gmsh mass.geo -parse_and_exit 2>&1").Exit(0).Prints("solids 1 mass").Stdout
	if mass, _ := strconv.ParseFloat(regexp.MustCompile(`mass ([\d.]+\d)`).FindStringSubmatch(said)[1], 64); math.Abs(mass-plateVolume) > 1e-3 {
		t.Errorf("gmsh reads %v mm3, want %v", mass, plateVolume)
	}
}

func TestExportsOutOfTheWorkspaceAreRefused(t *testing.T) {
	t.Parallel()
	lab := labWith(t, "plate.kcad.ts")
	lab.Sh(`ln -s "$O/linked.step" link.step`).Exit(0)
	for out, file := range map[string]string{"../plate.step": "../plate.step", "link.step": lab.O + "/linked.step"} {
		export := "kernelcad export step plate.kcad.ts -o " + out
		lab.Sh("ksupervise "+export).Exit(2).Says("ERROR [cli.sandbox-path-denied]", `got "`+out+`"`, "it resolves to "+lab.Path(file), "Hint:")
		if lab.Exists(file) {
			t.Errorf("%s was written", file)
		}
		lab.Sh(export).Exit(0)
		if !strings.HasPrefix(lab.Read(file), "ISO-10303-21") {
			t.Errorf("%s is not written unsupervised either", file)
		}
	}
}

func TestAFailedExportKeepsTheOldFile(t *testing.T) {
	t.Parallel()
	lab := harness.NewLab(t)
	lab.Write("out/a.stl", "before")
	lab.Write("a.kcad.ts", "const b = box(9, 9, 9);\nreturn b.fillet(param('r', 8));\n")
	const export = `mkdir -p tmp; TMPDIR="$W/tmp" kernelcad export stl a.kcad.ts -o out/a.stl `
	lab.Sh(export).Exit(1).Says("ERROR [feature.kernel-failed] a.kcad.ts:2: A fillet of 8 mm")
	lab.Sh(export+"--json").Exit(1).Prints(`"ok": false`, `"featureId": "fillet_1"`, `"line": 2`)
	if left := lab.Sh("ls -A out tmp; cat out/a.stl").Stdout; left != "out:\na.stl\n\ntmp:\nbefore" {
		t.Errorf("left behind: %q", left)
	}
	lab.Sh(export+"--param r=1 --json").Exit(0).Prints(`"ok": true`, `"bytesWritten": `+strconv.Itoa(len(lab.Read("out/a.stl"))))
}

func TestWrongCommandLinesExitWith2(t *testing.T) {
	t.Parallel()
	lab := labWith(t, "plate.kcad.ts")
	for command, says := range map[string]string{
		"export dwg plate.kcad.ts -o a.dwg":                "step, stl, 3mf, glb, obj",
		"export step plate.kcad.ts":                        "--out is required",
		"export step plate.kcad.ts -o plate.kcad.ts":       "the script itself",
		"export stl plate.kcad.ts -o out --part lid":       `no part "lid"`,
		"export step plate.kcad.ts -o other.kcad.TS":       "named like a script",
		"export plate.kcad.ts -o a.step":                   "is missing <format>",
		"export step -o a.step":                            "is missing <file>",
		"render inspect":                                   "is missing <file> and <outDir>",
		"parts plate.kcad.ts lid":                          `no use for the argument "lid"`,
		"export step plate.kcad.ts -o a.step --write /srv": "--write is a flag of ksupervise, and goes before kernelcad",
		"--policy p.toml evaluate plate.kcad.ts":           "--policy is a flag of ksupervise",
		"evaluate absent.kcad.ts":                          "[cli.file-read]",
		"inspect step plate.kcad.ts":                       "no STEP file",
		"inspect curvature plate.kcad.ts":                  "curvature",
		"import-step plate.kcad.ts --out new/nothing":      "no STEP file",
	} {
		lab.Sh("kernelcad " + command).Exit(2).Says(says)
	}
	if left := lab.Sh("ls -A").Stdout; left != "plate.kcad.ts\n" {
		t.Errorf("left behind: %q", left)
	}
}

func TestPartsSurviveARoundTrip(t *testing.T) {
	t.Parallel()
	lab := harness.NewLab(t)
	const name = `l'été [exit] $x "q"`
	lab.Write(name+".kcad.ts", "\uFEFFreturn {\r\n  cube: box(2, 2, 2),\r\n  'a bar': box(1, 1, 9).translate(5, 0, 0),\r\n};\r\n")
	kernelcad := func(args ...string) harness.Result {
		return lab.Run(append([]string{"ksupervise", "kernelcad"}, args...)...).Exit(0).NoAlarm()
	}
	kernelcad("evaluate", name+".kcad.ts").Prints("Features: 2\nOK\n")
	kernelcad("export", "step", name+".kcad.ts", "-o", name+".step")
	kernelcad("import-step", name+".step", "--out", "bundle", "--json").Prints(`"occurrenceCount": 2`)
	kernelcad("parts", "bundle/"+name+".kcad.ts").Prints("cube: 2 x 2 x 2 mm, 8.0 mm3, 24.0 mm2, 12 triangles\na bar: 1 x 1 x 9 mm, 9.0 mm3")
	kernelcad("export", "stl", "bundle/"+name+".kcad.ts", "--parts", "all", "-o", "stl", "--json").Prints(`"path": "stl/a bar.stl"`, `"watertight": true`)
	if size := len(lab.Read("stl/a bar.stl")); size != 84+12*50 {
		t.Errorf("the bar's STL file has %d bytes", size)
	}
	lab.Run("kernelcad", "import-step", name+".step", "--out", "bundle").Exit(1).Says("cli.output-exists")
}

// Every example builds without a warning, into closed meshes.
func TestExamples(t *testing.T) {
	files, err := filepath.Glob(harness.Repo("examples/*.kcad.ts"))
	if err != nil || len(files) < 8 {
		t.Fatal(files, err)
	}
	for _, file := range files {
		name := filepath.Base(file)
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := labWith(t, name).Run("kernelcad", "export", "stl", name, "--parts", "all", "-o", "out", "--json").Exit(0).Prints(`"watertight": true`)
			if strings.Contains(r.Stdout, `"severity": "warn"`) {
				t.Error(r.Stdout)
			}
		})
	}
}

func TestSlipsGetAFittingHint(t *testing.T) {
	t.Parallel()
	lab := harness.NewLab(t)
	lab.Write("a.kcad.ts", "return box(1, 1, 1);")
	lab.Sh("kernelcad export step a.kcad.ts -o a.stl").Exit(0).Says("WARN [export.extension-mismatch] a.stl holds STEP")
	lab.Sh("kernelcad export step a.kcad.ts -o a.STP --json").Exit(0).Prints(`"diagnostics": []`)
	lab.Sh("kernelcad export step a.kcad.ts -o out/").Exit(1).Says("not a directory")
	lab.Sh("kernelcad render a.stl").Exit(1).Says("script is wanted", `lib.fromSTL("a.stl")`)
	lab.Sh("kernelcad __complete export ''").Exit(0).Prints("step\nstl\n")
	if r := lab.Sh("kernelcad evaluate absent.kcad.ts").Exit(2).Says("Hint: Check the path.\n"); r.Stdout != "" {
		t.Error(r.Stdout)
	}
	lab.Sh(`ksupervise kernelcad export step a.kcad.ts -o "$O/a.step"`).Exit(2).Says("sandbox workspace " + lab.W + ". Example")
}
