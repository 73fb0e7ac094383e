package fea

import (
	"context"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"ksupervise/internal/cad/helper"
	"ksupervise/internal/cad/model"
	"ksupervise/tests/harness"
)

func TestMain(m *testing.M) { harness.Unprivileged(m) }

const steelModulus = 200_000

func build(t *testing.T, code string) *model.Model {
	t.Helper()
	m, err := model.Run(t.Context(), model.Source{Code: code}, model.Options{})
	t.Cleanup(m.Close)
	harness.Must(t, err)
	return m
}

// study returns a script that applies one force to a steel shape. more is further members of the study.
func study(shape, fixed, loaded, force, more string) string {
	return fmt.Sprintf("const s = %s;\ns.feaStudy({material: 'steel', fixed: %s, loads: [{faces: %s, force: %s}], %s});\nreturn s;", shape, fixed, loaded, force, more)
}

func cantilever(more string) string {
	return study("box(100, 10, 10)", "'left'", "'right'", "[0, 0, -100]", more)
}

func solved(t *testing.T, code string, options Options) Summary {
	t.Helper()
	options.OutDir, options.NoHeatmaps = t.TempDir(), true
	r, err := Run(t.Context(), build(t, code), options)
	harness.Must(t, err)
	s := r.Summary
	t.Logf("%d elements, %+v, %+v, residual %.1e", s.ElementCount, s.Trust, s.Coarse, s.EquilibriumResidual)
	if s.EquilibriumResidual > 1e-6 {
		t.Errorf("a load of %v has a reaction of %v", s.AppliedForce, s.ReactionForce)
	}
	return s
}

func within(t *testing.T, what string, got, want, percent float64) {
	t.Helper()
	off := 100 * (got/want - 1)
	t.Logf("%s: %.5g against %.5g, %+.2f %%", what, got, want, off)
	if !(math.Abs(off) <= percent) {
		t.Errorf("%s is off by more than %g %%", what, percent)
	}
}

func TestCantileverAgreesWithBeamTheory(t *testing.T) {
	s := solved(t, cantilever(""), Options{})
	const inertia = 10 * 10 * 10 * 10 / 12.0
	within(t, "tip deflection", s.MaxDisplacement, 100*1e6/(3*steelModulus*inertia), 2)
	within(t, "root stress", s.MaxVonMises, 100*100*5/inertia, 10)
	within(t, "reaction", s.ReactionForce[2], 100, 0.001)
	within(t, "safety factor", s.MinSafetyFactor, 250/s.MaxVonMises, 0.001)
	if s.MaxDisplacementAt[0] != 100 || s.MaxVonMisesAt[0] > 6 || s.HotSpots[0].VonMises != s.MaxVonMises || !s.Trust.MeshTrusted {
		t.Errorf("got %+v", s)
	}
}

// The loaded face shares nodes with the fixed one, whose loads the solver counts as reaction.
func TestUniformLoadNextToTheSupport(t *testing.T) {
	s := solved(t, study("box(100, 10, 10)", "'left'", "'top'", "[0, 0, -100]", ""), Options{})
	within(t, "tip deflection", s.MaxDisplacement, 100*1e6/(8*steelModulus*1e4/12), 2)
}

func TestTiltedRoundBar(t *testing.T) {
	s := solved(t, study("cylinder(100, 5).rotateX(30).translate(500, 0, 0)", "'bottom'", "'top'", "[50, 0, 0]", ""), Options{})
	within(t, "tip deflection", s.MaxDisplacement, 50*1e6/(3*steelModulus*math.Pi*625/4), 2)
}

func TestStressConcentratesAtAHole(t *testing.T) {
	s := solved(t, study("box(100, 40, 2).subtract(cylinder(4, 4).translate(50, 20, -1))", "'left'", "'right'", "[1000, 0, 0]", ""), Options{})
	// Heywood's factor on the net section, for a hole of a fifth of the width.
	within(t, "stress at the hole", s.MaxVonMises, (2+0.8*0.8*0.8)*1000/(32*2), 8)
	if at := s.MaxVonMisesAt; math.Hypot(at[0]-50, math.Abs(at[1]-20)-4) > 1.2 {
		t.Errorf("the highest stress is at %v", at)
	}
}

func TestPullGivesAnEvenStressUpToTheLoadedFace(t *testing.T) {
	code := strings.Replace(study("box(30, 10, 10)", "'left'", "'right'", "[1000, 0, 0]", "meshSize: 5"), "'steel'", "{E: 1000, nu: 0, yield: 20}", 1)
	s := solved(t, code, Options{})
	within(t, "stress", s.MaxVonMises, 10, 0.01)
	within(t, "stretch", s.MaxDisplacement, 0.3, 0.01)
}

func TestACoarseMeshIsRefinedOrDistrusted(t *testing.T) {
	code := study("box(60, 12, 2)", "'left'", "'right'", "[0, 0, -4]", "meshSize: 4")
	coarse, fine := solved(t, code, Options{NoRefine: true}), solved(t, code, Options{})
	if coarse.Trust.MeshTrusted || coarse.Coarse != nil || judge(&model.Study{}, coarse)[0].Code != qualityLow {
		t.Errorf("one element through the thickness gave %+v", coarse)
	}
	if fine.Coarse == nil || fine.MeshSize != 2.4 || !fine.Trust.MeshTrusted || fine.ElementCount <= coarse.ElementCount {
		t.Fatalf("got %+v", fine)
	}
	within(t, "the first pass", fine.Coarse.MaxVonMises, coarse.MaxVonMises, 0.001)
	within(t, "root stress", fine.MaxVonMises, 6*4*60/(12*4.0), 10)
}

func TestASharpInsideCornerIsDistrusted(t *testing.T) {
	s := solved(t, study("box(10, 6, 12).union(box(40, 6, 3))", "'left'", "{atX: 40}", "[0, 0, -10]", "meshSize: 3"), Options{})
	if at := s.MaxVonMisesAt; s.Trust.MeshTrusted || math.Hypot(at[0]-10, at[2]-3) > 3 {
		t.Errorf("got %+v", s)
	}
}

func TestALargeDeflectionIsDistrusted(t *testing.T) {
	s := solved(t, strings.Replace(cantilever(""), "'steel'", "'nylon'", 1), Options{NoRefine: true})
	if s.Trust.MeshTrusted || !strings.Contains(strings.Join(s.Trust.Reasons, ""), "too large for a linear analysis") {
		t.Errorf("%g mm gave %+v", s.MaxDisplacement, s.Trust)
	}
	if hint := judge(&model.Study{}, s)[0].Hint; !strings.Contains(hint, "stiffen") || strings.Contains(hint, "fillet") {
		t.Error(hint)
	}
}

func TestChoosingAStudy(t *testing.T) {
	const code = `const s = box(40, 10, 10);
for (const [name, z] of [['light', 10], ['heavy\n*INCLUDE, INPUT=x', 30]])
  s.feaStudy({name, material: 'steel', fixed: 'left', meshSize: 6, loads: [{name, faces: 'right', force: [0, 0, z]}]});
return s;`
	light, last := solved(t, code, Options{Study: "light", NoRefine: true}), solved(t, code, Options{NoRefine: true})
	within(t, "the last study", last.MaxDisplacement, 3*light.MaxDisplacement, 0.01)
	inline := solved(t, code, Options{MeshSize: 6, NoRefine: true, Inline: map[string]any{
		"material": "steel", "fixed": map[string]any{"atX": 0.0},
		"loads": []any{map[string]any{"faces": "right", "force": []any{0.0, 0.0, 15.0}}, map[string]any{"faces": "right", "force": []any{0.0, 0.0, 5.0}}},
	}})
	within(t, "the inline study", inline.MaxDisplacement, 2*light.MaxDisplacement, 0.01)
}

func TestStudiesThatCannotBeSolved(t *testing.T) {
	for _, c := range []struct {
		code, want string
		options    Options
	}{
		{"return box(1, 1, 1)", noStudy, Options{}},
		{cantilever(""), model.InvalidArgs, Options{Study: "other"}},
		{cantilever(""), model.InvalidArgs, Options{MeshSize: math.NaN()}},
		{cantilever(""), meshTooLarge, Options{MeshSize: 0.01}},
		{study("box(9, 9, 9)", "'left'", "'left'", "[0, 0, 1]", ""), loadUnresolved, Options{}},
		{study("box(9, 9, 9).union(box(9, 9, 9).translate(20, 0, 0))", "{atX: 0}", "{atX: 29}", "[0, 0, 1]", ""), unconstrained, Options{MeshSize: 5}},
	} {
		c.options.OutDir = filepath.Join(t.TempDir(), "out")
		_, err := Run(t.Context(), build(t, c.code), c.options)
		if err == nil || model.Diagnose(err).Code != c.want {
			t.Errorf("%s: got %v, want %s", c.code, err, c.want)
		}
		if left, _ := os.ReadDir(filepath.Dir(c.options.OutDir)); len(left) > 0 {
			t.Errorf("%s: left %v", c.code, left)
		}
	}
}

func TestGate(t *testing.T) {
	codes := func(code string) (list []string) {
		for _, d := range Gate(t.Context(), build(t, code), nil) {
			list = append(list, d.Severity+" "+d.Code)
			if d.ScriptLocation == nil || d.ScriptLocation.Line != 2 {
				t.Errorf("%s is at %v", d.Code, d.ScriptLocation)
			}
		}
		return list
	}
	check := func(more string, want ...string) {
		t.Helper()
		if got := codes(cantilever(more)); !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", more, got, want)
		}
	}
	check("minSafetyFactor: 3")
	check("minSafetyFactor: 5", "error "+belowMinimum)
	t.Setenv("KERNELCAD_CCX", "/nowhere/ccx")
	check("")
	check("minSafetyFactor: 3", "error "+solverUnavailable)
	t.Setenv("KERNELCAD_FEA_GATE", "off")
	check("minSafetyFactor: 5", "warn "+gateSkipped)
}

func TestCancellingAtEachStageLeavesNothing(t *testing.T) {
	m := build(t, cantilever(""))
	for _, stage := range []string{"Meshing", "Solving", "Drawing"} {
		dir := t.TempDir()
		t.Setenv("TMPDIR", dir)
		ctx, cancel := context.WithCancel(t.Context())
		_, err := Run(ctx, m, Options{Progress: func(now string) {
			if strings.HasPrefix(now, stage) {
				cancel()
			}
		}})
		cancel()
		if left, _ := os.ReadDir(dir); err == nil || model.Diagnose(err).Code != helper.Interrupted || len(left) > 0 {
			t.Errorf("%s: got %v, left %v", stage, err, left)
		}
	}
}

// The pad's top lies 0.8 mm above the plate's, so {atZ: 2.8} reaches both, and spreads the load along the plate.
func TestAStudyDoesNotPassOnSeveralPlanes(t *testing.T) {
	const padded = "box(50, 10, 2).union(box(5, 10, 0.8).translate(45, 0, 2))"
	const labelled = "extrudeRect(50, 10, 2, {faceLabels: {lid: {atZ: 2}}})"
	for _, code := range []string{
		study(padded, "{atX: 0}", "{atZ: 2.8}", "[0, 0, -30]", "minSafetyFactor: 2"),
		study(padded, "{atX: 0}", "{byNormal: 'Z'}", "[0, 0, -30]", "minSafetyFactor: 2"),
		study(padded, "{atZ: 0}", "{atZ: 2.8, tolerance: 0.01}", "[0, 0, -30]", "minSafetyFactor: 2"),
		study(labelled, "'bottom'", "'lid'", "[0, 0, -30]", "minSafetyFactor: 2"),
		study("cylinder(2, 9)", "'bottom'", "{atZ: 2}", "[0, 0, -30]", "minSafetyFactor: 2"),
	} {
		m := build(t, code)
		_, err := Run(t.Context(), m, Options{OutDir: t.TempDir(), NoHeatmaps: true})
		if gate := Gate(t.Context(), m, nil); err == nil || model.Diagnose(err).Code != "fea.study.faces-ambiguous" || len(gate) != 1 || gate[0].Severity != "error" {
			t.Errorf("%s\ngot %v and %v", code, err, gate)
		}
	}
	if gate := Gate(t.Context(), build(t, study(padded, "{atX: 0}", "{atZ: 2.8}", "[0, 0, -30]", "")), nil); len(gate) != 1 || gate[0].Severity != "warn" || !strings.Contains(gate[0].Message, "450 mm²") {
		t.Errorf("without a safety factor: %v", gate)
	}
	if doubt := build(t, study(padded, "{atX: 0}", "[{atZ: 2.8, tolerance: 0.01}, {atZ: 2, tolerance: 0.01}]", "[0, 0, -30]", "")).Studies[0].Doubt; doubt != nil {
		t.Errorf("a list of planes: %v", doubt)
	}

	s := solved(t, study(padded, "{atX: 0}", "{atZ: 2.8, tolerance: 0.01}", "[0, 0, -30]", ""), Options{})
	within(t, "root stress", s.MaxVonMises, 6*30*47.5/(10*2*2), 10)
	if len(s.Fixed) != 1 || s.Fixed[0].Area != 20 || len(s.Loads[0].Faces) != 1 || s.Loads[0].Faces[0].Area != 50 {
		t.Errorf("the faces are %v and %v", s.Fixed, s.Loads)
	}
}
