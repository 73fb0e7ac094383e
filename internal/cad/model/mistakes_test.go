package model

import (
	"context"
	"os"
	"strings"
	"testing"

	"ksupervise/diag"
	"ksupervise/internal/cad/helper"
	"ksupervise/internal/cad/occt"
	"ksupervise/tests/harness"
)

// A mistake is the last line of a script, and what is said of it.
type mistake struct{ code, diagnostic, says string }

var mistakes = map[string][]mistake{
	"cuts": {
		{`plate().subtract(box(1, 1, 1).translate(50, 0, 0))`, cutMisses, "misses"},
		{`plate().subtract(box(1, 1, 1).translate(40, 0, 0))`, cutMisses, "misses"},
		{`plate().hole('top', {diameter: 8, depth: 'through'}).subtract(cylinder(9, 2).translate(20, 15, 0))`, cutMisses, "misses"},
		{`plate().subtract(plate())`, emptyResult, "Nothing is left"},
		{`plate().intersect(plate().translate(40, 0, 0))`, emptyResult, "Nothing is left"},
		{`plate().holes('top', {positions: [{u: 0, v: 0}, {u: 30, v: 1}], diameter: 3, depth: 'through'})`, "feature.hole.cut-missing", "u = 30, v = 1"},
		{`plate().cutout(path().circle(90, 0, 1), {face: 'top', depth: 1})`, cutMisses, "misses"},
		{`plate().hole('top', {diameter: 3, depth: 'through', counterbore: {diameter: 6, depth: 10}})`, "feature.invalid-args", "goes through"},
	},
	"blends and shells": {
		{`box(9, 9, 9).fillet(8)`, occt.Failed, "does not fit"},
		{`box(20, 20, 10).fillet(10.5, {parallel: 'Z'})`, occt.Failed, "does not fit"},
		{`box(40, 40, 4).fillet(5, {face: 'top'})`, occt.Failed, "does not fit"},
		{`box(40, 40, 4).chamfer(5, {face: 'top'})`, occt.Failed, "does not fit"},
		{`cylinder(20, 3).fillet(4, 'top')`, occt.Failed, "does not fit"},
		{`plate().shell(1, {face: 'top'}).fillet(6, {parallel: 'Z', convex: true})`, occt.Failed, "does not fit"},
		{`plate().subtract(box(38, 28, 8).translate(1, 1, 1)).chamfer(3, {atY: 0, atZ: 10, tolerance: 0.1})`, occt.Failed, "does not fit"},
		{`plate().fillet(1, {atZ: 77})`, noMatch, "No sharp edge"},
		{`sphere(5).fillet(1)`, noMatch, "No sharp edge"},
		{`plate().chamfer(1, {parallel: 'Z'}, {distance2: 2})`, "feature.invalid-args", "needs a face"},
		{`plate().shell(10, {face: 'top'})`, occt.Failed, "cannot be shelled"},
		{`plate().shell(12, {face: 'top'})`, occt.Failed, "cannot be shelled"},
		{`box(10, 10, 50).shell(6, {face: 'top'})`, occt.Failed, "cannot be shelled"},
		{`cylinder(50, 5).shell(7, {face: 'top'})`, occt.Failed, "cannot be shelled"},
	},
	"offsets": {
		{`cylinder(12, 6).offsetFaces({ofSurfaceType: 'CYLINDER'}, -7)`, occt.Failed, "cannot be moved so far"},
		{`plate().offsetFaces('top', -12)`, occt.Failed, "cannot be moved so far"},
		{`plate().hole('top', {diameter: 4, depth: 'through'}).offsetFaces('wall', 3)`, occt.Failed, "cannot be moved so far"},
		{`plate().hole('top', {diameter: 4, depth: 'through'}).offsetFaces('wall', -14)`, occt.Failed, "cannot be moved so far"},
		{`ell().offsetFaces({byNormal: 'Z', atZ: 5}, 16)`, occt.Failed, "cannot be moved so far"},
		{`plate().fillet(2, {parallel: 'Z'}).offsetFaces('left', 1)`, "feature.unsupported", "runs smoothly"},
	},
	"outlines": {
		{`rect(4, 4).revolve({axis: {through: [0, 1], direction: [1, 0]}})`, "feature.revolve.crosses-axis", "1 mm beyond"},
		{`extrudePolygon([[0,0], [9,5], [9,0], [0,3]], 1)`, "feature.sketch.invalid", "crosses itself"},
		{`extrudePolygon([[0,0], [1,0], [2,0]], 1)`, "feature.sketch.invalid", "no area"},
		{`rect(2, 2).revolve()`, "feature.revolve.crosses-axis", "x = -1"},
		{`rect(2, 2).loft(rect(1, 1), {spacing: 0})`, occt.Failed, "no valid solid"},
		{`rect(2, 2).sweep([[0,0,0], [0,0,20], [10,0,20], [10,0,10], [-10,0,10]])`, occt.Failed, "no valid solid"},
	},
	"faces": {
		{`rect(9, 9).extrude(2).hole('top', {diameter: 1, depth: 1})`, "feature.face-ref.not-applicable", `"top"`},
		{`cylinder(9, 9).hole('left', {diameter: 1, depth: 1})`, "feature.face-ref.not-applicable", `"left"`},
		{`plate().subtract(box(40, 30, 2).translate(0, 0, 8)).hole('top', {diameter: 1, depth: 1})`, "feature.face-ref.removed", "is gone"},
		{`plate().subtract(box(2, 30, 2).translate(9, 0, 8)).hole('top', {diameter: 1, depth: 1})`, "feature.face-ref.ambiguous-after-split", "2 faces"},
		{`plate().hole({atZ: 99}, {diameter: 1, depth: 1})`, noMatch, "No face"},
		{`ell().hole({byNormal: 'Z'}, {diameter: 1, depth: 1})`, "feature.selection.ambiguous", "2 faces"},
		{`cylinder(9, 9).hole({ofSurfaceType: 'CYLINDER'}, {diameter: 1, depth: 1})`, "feature.unsupported", "flat face"},
		{`[plate(), plate().feaStudy({material: 'pla', fixed: {atX: 99}, loads: [{faces: 'top', force: [0,0,1]}]})][0]`, "fea.study.fixed-unresolved", "fixed"},
		{`[plate(), plate().feaStudy({material: 'pla', fixed: 'left', loads: [{faces: 'lid', force: [0,0,1]}]})][0]`, "fea.study.load-unresolved", `"lid"`},
		{`await lib.fetchPart('no-such-part')`, "parts.not-found", "no-such-part"},
	},
}

func lastLineSays(t *testing.T, m *Model, severity string, want mistake) {
	t.Helper()
	if len(m.Diagnostics) != 1 {
		t.Fatalf("got %d diagnostics, want %s", len(m.Diagnostics), want.diagnostic)
	}
	d, line := m.Diagnostics[0], strings.Count(prelude, "\n")+1
	if d.Severity != severity || d.Code != want.diagnostic || !strings.Contains(d.Message, want.says) || d.ScriptLocation == nil || d.ScriptLocation.Line != line {
		t.Errorf("got %swant %s [%s] at line %d saying %q", d.Text(), severity, want.diagnostic, line, want.says)
	}
}

func TestImpossibleGeometryIsAnErrorAtItsLine(t *testing.T) {
	for group, cases := range mistakes {
		t.Run(group, func(t *testing.T) {
			t.Parallel()
			b := newBench(t)
			for _, c := range cases {
				t.Run(c.code, func(t *testing.T) {
					m, err := b.run(t, prelude+"return "+c.code)
					if err == nil {
						t.Fatalf("it gave a solid of %v mm3", measured(t, m).Volume)
					}
					lastLineSays(t, m, diag.Error, c)
				})
			}
		})
	}
}

func TestDoubtfulGeometryIsAWarning(t *testing.T) {
	b := newBench(t)
	for c, volume := range map[mistake]float64{
		{`plate().fillet(2, {parallel: 'Z'}).shell(2, {face: 'top'})`, "feature.shell.thickened", "0.01 mm"}:              12000 - 160*corner - 35.98*25.98*7.99,
		{`box(1, 1, 1).union(box(1, 1, 1).translate(3, 0, 0))`, "union.disconnected", "2 separate"}:                       2,
		{`plate().subtract(box(1, 1, 1), box(1, 1, 1).translate(-5, 0, 0))`, cutMisses, "Shape 2"}:                        11999,
		{`box(40, 30, 3).chamfer(2, {atY: 0, within: {zMin: 1}})`, "feature.edge-feature.short-edges-skipped", "2 edges"}: 3600 - 80,
	} {
		m := sure(b.run(t, prelude+"return "+c.code))(t)
		lastLineSays(t, m, diag.Warn, c)
		near(t, c.code, measured(t, m).Volume, volume, 1e-9)
	}
}

func TestKernelTroubleNamesTheHelper(t *testing.T) {
	dir := t.TempDir()
	for program, code := range map[string]string{
		dir + "/absent":                          helper.Missing,
		executable(t, dir, "a", "kill -SEGV $$"): helper.Failed,
		executable(t, dir, "b", "exit 0"):        helper.Failed,
		// What occt-draw does without libocct-draw-dev.
		executable(t, dir, "c", `read mark; echo "$mark 1 Could not open: libTKTopTest.so"; cat >/dev/null`): helper.Missing,
	} {
		t.Setenv(occt.Program.Setting, program)
		m, err := Run(t.Context(), Source{Code: "return box(1, 1, 1)"}, Options{})
		m.Close()
		if err == nil || Diagnose(err).Code != code || !strings.Contains(err.Error(), "occt-draw") {
			t.Errorf("%s: got %v, want %s", program, m.Diagnostics, code)
		} else if code == helper.Missing && !strings.Contains(Diagnose(err).Hint, "libocct-draw-dev") {
			t.Errorf("no install hint: %s", Diagnose(err).Text())
		}
	}
}

func TestAnInterruptEndsTheKernel(t *testing.T) {
	dir := t.TempDir()
	t.Setenv(occt.Program.Setting, executable(t, dir, "hangs", "echo $$ >"+dir+"/new; mv "+dir+"/new "+dir+"/pid; exec sleep 600"))
	ctx, cancel := context.WithCancel(t.Context())
	failed := make(chan error)
	go func() {
		m, err := Run(ctx, Source{Code: "return box(1, 1, 1)"}, Options{})
		m.Close()
		failed <- err
	}()
	var pid []byte
	harness.Eventually(t, "the kernel starts", func() bool { pid, _ = os.ReadFile(dir + "/pid"); return pid != nil })
	cancel()
	if err := <-failed; err == nil || Diagnose(err).Code != helper.Interrupted {
		t.Errorf("got %v", err)
	}
	if _, err := os.Stat("/proc/" + strings.TrimSpace(string(pid))); err == nil {
		t.Error("the kernel still runs")
	}
}

func executable(t *testing.T, dir, name, commands string) string {
	path := write(t, dir, name, "#!/bin/sh\n"+commands+"\n")
	harness.Must(t, os.Chmod(path, 0o755))
	return path
}
