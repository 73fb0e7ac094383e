package cfd

// These tests need no OpenFOAM. Those that do are in tests/field/cfd.

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"ksupervise/internal/cad/model"
	"ksupervise/tests/harness"
)

func TestMain(m *testing.M) { harness.Unprivileged(m) }

const shapes = `
const tube = cylinder(50, 7).subtract(cylinder(50, 5));
const block = () => box(40, 30, 10), slot = (length, y) => box(length, 8, 4).translate(0, y, 3);
const twin = block().subtract(slot(40, 3), slot(40, 18));
const through = {inlet: 'left', outlet: 'right', velocity: 1};
tube.cfdStudy({name: 'tube', inlet: {atZ: 0}, outlet: {atZ: 50}, flowRateLpm: 6});
twin.cfdStudy({name: 'twin', ...through});
block().cfdStudy({name: 'solid', ...through, fluidVolume: 'solid', outlet: ['right', 'top']});
block().subtract(box(40, 8, 4).translate(0, 3, 6)).cfdStudy({name: 'groove', ...through});
block().cfdStudy({name: 'full', ...through});
block().subtract(slot(30, 3)).subtract(slot(5, 18).translate(35, 0, 0)).cfdStudy({name: 'blind', ...through});
block().subtract(slot(40, 3), slot(30, 18)).cfdStudy({name: 'one blind', ...through});
tube.cfdStudy({name: 'ring', flow: 'external', velocity: 1, direction: '-Z'});
block().cfdStudy({name: 'slant', flow: 'external', velocity: 1, direction: [1, 1, 0]});
return block();`

func near(got, want float64) bool { return math.Abs(got-want) <= 0.01*want }

func TestPlans(t *testing.T) {
	m, err := model.Run(t.Context(), model.Source{Code: shapes}, model.Options{})
	t.Cleanup(m.Close)
	harness.Must(t, err)
	type changes = map[string]any
	planOf := func(name string, c changes) (*plan, error) {
		study, err := m.FlowStudy(t.Context(), name, c)
		if err != nil {
			return nil, err
		}
		return newPlan(t.Context(), study, Options{Cores: 1})
	}
	for _, c := range []struct {
		name                         string
		changes                      changes
		volume, area, length, speed  float64
		passages, closed, portsCount int
	}{
		// The corners between the tube and its box match the selectors too, and are left out.
		{"tube", nil, 1250 * math.Pi, 0, 10, 4 / math.Pi, 1, 0, 2},
		{"tube", changes{"velocity": 3.0}, 1250 * math.Pi, 0, 10, 3, 1, 0, 2},
		{"twin", nil, 2560, 0, 16.0 / 3, 1, 2, 0, 2},
		{"solid", nil, 12000, 0, 15, 1, 1, 0, 3},
		{"groove", nil, 1280, 0, 16.0 / 3, 1, 1, 1, 2},
		{"ring", nil, 0, 24 * math.Pi, 50, 1, 0, 0, 2},
		{"slant", nil, 0, 700 / math.Sqrt2, 70 / math.Sqrt2, 1, 0, 0, 2},
	} {
		p, err := planOf(c.name, c.changes)
		harness.Must(t, err)
		if !near(p.volume, c.volume) || !near(p.area, c.area) || !near(p.length, c.length) || !near(p.Speed, c.speed) ||
			len(p.Passages) != c.passages || len(p.Closed) != c.closed || len(p.Ports) != c.portsCount {
			t.Errorf("want %+v, got volume %g, area %g, length %g, speed %g, %d passages, %d closed, ports %v",
				c, p.volume, p.area, p.length, p.Speed, len(p.Passages), len(p.Closed), p.Ports)
		}
		if !p.External && (!p.surface.Watertight() || !near(p.surface.Volume(), c.volume)) {
			t.Errorf("%s: the surface holds %g", c.name, p.surface.Volume())
		}
	}
	for _, c := range []struct {
		name    string
		changes changes
		says    string
	}{
		{"full", nil, "[cfd.domain.no-fluid] <code>:10: The part fills"},
		{"blind", nil, "cfd.domain.no-fluid"},
		{"one blind", nil, "cfd.domain.no-fluid"},
		{"twin", changes{"inlet": changes{"atX": 99.0}}, "cfd.study.patch-unresolved"},
		{"twin", changes{"outlet": "left"}, "shares a face"},
		{"solid", changes{"inlet": changes{"atX": 0.0, "tolerance": 20.0}, "outlet": "right"}, "[cfd.study.patch-ambiguous]"},
		{"twin", changes{"outlet": changes{"atX": 40.0, "near": []any{40.0, 0.0, 0.0}}}, "near only sorts them: face"},
		{"twin", changes{"meshSize": 0.01}, meshTooLarge},
		{"ring", changes{"meshSize": 0.01}, meshTooLarge},
		{"twin", changes{"velocity": 1.0, "flowRateLpm": 1.0}, "not both"},
		{"twin", changes{"direction": "+Y"}, "does not apply to internal flow"},
		{"twin", changes{"fluid": "honey"}, "one of air, water"},
		{"twin", changes{"iterations": 5.0}, "from 10 to 5000"},
		{"other", nil, "It has: tube, twin,"},
	} {
		if _, err := planOf(c.name, c.changes); err == nil || !strings.Contains(model.Diagnose(err).Text(), c.says) {
			t.Errorf("%s with %v: want %q, got %v", c.name, c.changes, c.says, err)
		}
	}

	p, err := planOf("twin", changes{"name": `#codeStream {}`, "fluid": changes{"rho": 1.0, "nu": 1e-6, "name": "#include"}})
	harness.Must(t, err)
	files, err := p.caseFiles()
	harness.Must(t, err)
	for name, text := range files {
		if slices.Contains(text, '#') {
			t.Errorf("a script's text reached %s", name)
		}
	}

	for setting, says := range map[string]string{"/absent": "no program that can be run", "docker": "outside the supervised"} {
		t.Setenv(foamSetting, setting)
		_, err = Run(t.Context(), m, Options{Study: "twin", OutDir: t.TempDir()})
		if d := model.Diagnose(err); d.Code != solverUnavailable || !strings.Contains(d.Message, says) || !strings.Contains(d.Hint, "apt install openfoam") {
			t.Errorf("%s: got %s", setting, d.Text())
		}
	}
}

func TestVerdicts(t *testing.T) {
	steady, swinging := slices.Repeat([]float64{5}, 20), slices.Repeat([]float64{5, 5.1}, 10)
	for _, c := range []struct {
		iterations     int
		residual, tail string
		outcome        []float64
		imbalance      float64
		want           string
	}{
		{30, "1e-5", "SIMPLE solution converged in 30 iterations", steady, 0, "converged"},
		{30, "1e-5", "SIMPLE solution converged in 30 iterations", steady, 2, "not-converged"},
		{199, "0.001", "", steady, 0, "not-converged"},
		{200, "0.001", "", steady, 0, "converged"},
		{200, "0.06", "", steady, 0, "not-converged"},
		{200, "nan", "", steady, 0, "not-converged"},
		{200, "0.001", "", swinging, 0, "not-converged"},
		{200, "0.001", "", steady, 0.6, "not-converged"},
	} {
		log := &solverLog{residuals: map[string]float64{}}
		text := fmt.Sprintf("Time = %d\nGAMG:  Solving for p, Initial residual = %s, Final residual = 0\n%s\n", c.iterations, c.residual, c.tail)
		for piece := range slices.Chunk([]byte(text), 7) {
			_, _ = log.Write(piece)
		}
		if got := judgeConvergence(log, c.outcome, c.imbalance, 1e-4); got.Verdict != c.want || got.Iterations != c.iterations {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
}

func TestDamagedTablesAreNoResult(t *testing.T) {
	path := filepath.Join(t.TempDir(), "table")
	for text, usable := range map[string]bool{"# Time p\n1 (2)\n2 (3)\n": true, "1 2\n": false, "1 2\n2 nan\n": false, "1 2\n2": false, "": false} {
		harness.Must(t, os.WriteFile(path, []byte(text), 0o644))
		if _, err := readTable(path, 1, 2); (err == nil) != usable {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestASavedResultOfFormat1Opens(t *testing.T) {
	var status Status
	harness.Must(t, status.read("testdata"))
	if s := status.Summary; !status.OK || !near(s.PressureDrop, 6.164) || s.Mesh.Cells != 6120 || status.Diagnostics[0].Code != openingClosed {
		t.Errorf("got %+v", status.Result)
	}
}

func TestASectionMayHaveAnyPolygons(t *testing.T) {
	const points = "POINTS 5 float 0 0 0 1 0 0 1 1 0 0 1 0 2 0 0 POLYGONS 2 9 "
	const speeds = " POINT_DATA 5 FIELD FieldData 1 U 3 5 float 0 0 1 0 0 2 0 0 3 0 0 4 0 0 5"
	cut, _, err := readSection(points + "4 0 1 2 3 3 1 4 2" + speeds)
	if harness.Must(t, err); !near(surfaceArea(cut), 1.5*metre*metre) {
		t.Errorf("got %v", cut)
	}
	for _, polygons := range []string{"4 0 1 2", "2 0 1", "3 0 1 5", "3 0 1 -1"} {
		if _, _, err := readSection(points + polygons + speeds); err == nil {
			t.Errorf("%q was read", polygons)
		}
	}
}
