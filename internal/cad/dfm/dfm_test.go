package dfm

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"ksupervise/diag"
	"ksupervise/internal/cad/model"
	"ksupervise/tests/harness"
)

func TestMain(m *testing.M) { harness.Unprivileged(m) }

const prelude = `
const at = (x, y, z, s) => s.translate(x, y, z);
const tube = (height, outer, inner) => cylinder(height, outer).subtract(cylinder(height, inner));
const turned = (...points) => points.slice(1).reduce((p, [x, y]) => p.lineTo(x, y), path().moveTo(...points[0])).close().revolve();
const arch = (span) => box(span + 8, 20, 10).subtract(at(4, 0, 0, box(span, 20, 6)));
const hollow = () => box(20, 20, 20, true).subtract(box(8, 8, 8, true));
`

func check(t *testing.T, code string) *Report {
	t.Helper()
	m, err := model.Run(t.Context(), model.Source{Code: prelude + code}, model.Options{})
	t.Cleanup(m.Close)
	harness.Must(t, err)
	return Check(t.Context(), m)
}

// expect checks some shapes as the parts of one model. It demands of each the codes given, without their prefixes.
func expect(t *testing.T, spec string, want map[string]string) *Report {
	t.Helper()
	shapes, code := slices.Sorted(maps.Keys(want)), "dfmSpec("+spec+"); return {"
	for i, shape := range shapes {
		code += fmt.Sprintf("p%d: %s,\n", i, shape)
	}
	r := check(t, code+"}")
	for i, shape := range shapes {
		var codes, messages []string
		for _, d := range r.Diagnostics {
			if strings.Contains(d.Message, fmt.Sprintf(`"p%d"`, i)) {
				codes, messages = append(codes, d.Code[strings.LastIndex(d.Code, ".")+1:]), append(messages, d.Message)
			}
		}
		if got := strings.Join(codes, " "); got != want[shape] {
			t.Errorf("%s\ngot %q, want %q\n%s", shape, got, want[shape], strings.Join(messages, "\n"))
		}
	}
	return r
}

func TestWalls(t *testing.T) {
	t.Parallel()
	expect(t, `{minWall: 1.2}`, map[string]string{
		`box(30, 20, 10).shell(1.2, {face: 'top'}).rotateX(20)`:                                   "",
		`box(30, 20, 10).shell(1.19, {face: 'top'})`:                                              "too-thin",
		`tube(20, 15, 13.8)`:                                                                      "",
		`tube(20, 15, 13.9)`:                                                                      "too-thin",
		`cylinder(20, 0.6)`:                                                                       "",
		`box(200, 200, 5).hole('top', {u: 31, diameter: 1, depth: 4})`:                            "too-thin",
		`box(90, 90, 9).hole('top', {u: 42, diameter: 4, depth: 5})`:                              "too-thin",
		`box(20, 20, 20).chamfer(3)`:                                                              "",
		`box(20, 20, 20).fillet(0.5)`:                                                             "",
		`extrudePolygon([[0, 0], [20, 0], [0, 20]], 9)`:                                           "",
		`extrudePolygon([[0, 0], [20, 0], [0, 3]], 9)`:                                            "too-thin",
		`box(20, 20, 5).hole('top', {diameter: 3, depth: 'through', countersink: {diameter: 6}})`: "",
	})
	r := check(t, `dfmSpec({minWall: 9}); dfmSpec({minWall: 1}); return box(10, 20, 1.5)`)
	if w := r.Walls[0]; w.Part != "shape" || *w.Thinnest != 1.5 || !w.OK || r.Diagnostics != nil {
		t.Errorf("got %+v and %v", w, r.Diagnostics)
	}
	expect(t, `{minWall: 1, exclude: ['p*']}`, map[string]string{`box(9, 9, 0.1)`: ""})
}

func TestClearances(t *testing.T) {
	t.Parallel()
	const rig = `const a = assembly(), c = (z) => ({connectors: {c: {origin: [0, 0, z], axis: 'z'}}});
		a.part('ring', tube(5, 9, 3), c(0)).part('pin', cylinder(5, 2.8), c(0)).part('lid', cylinder(1, 9), c(-5.5));
		a.part('far', at(90, 0, 0, box(2, 2, 2))).part('clash', at(91, 0, 0, box(2, 2, 2)));
		a.mate('turn', 'ring.c', 'pin.c', 'revolute').mate('weld', 'ring.c', 'lid.c', 'fastened');`
	for spec, want := range map[string]string{
		`minClearance: 0.5, exclude: ['far']`:                                          "ring pin mated, ring lid mated, pin lid ok 0.5, far clash interfering 0, " + model.Overlap,
		`minClearance: 0.3, includeArticulatedMates: true, ignore: [['clash', 'far']]`: "ring pin violated 0.2, ring lid mated, pin lid ok 0.5, far clash ignored, dfm.clearance.violated",
	} {
		r, got := check(t, rig+"dfmSpec({"+spec+"}); return a"), ""
		for _, pair := range r.Clearance {
			switch {
			case pair.Distance == nil:
				got += fmt.Sprintf("%s %s %s, ", pair.A, pair.B, pair.Status)
			case pair.Exact:
				got += fmt.Sprintf("%s %s %s %g, ", pair.A, pair.B, pair.Status, *pair.Distance)
			}
		}
		for _, d := range r.Diagnostics {
			got += d.Code
		}
		if got != want || len(r.Clearance) != 10 {
			t.Errorf("%s\ngot  %s\nwant %s", spec, got, want)
		}
	}
}

func TestChannels(t *testing.T) {
	t.Parallel()
	const block = `box(30, 20, 20).hole('left', {diameter: 5, depth: 17})`
	shapes := []struct {
		code     string
		openings int
	}{
		{block, 1},
		{block + `.hole('top', {diameter: 5, depth: 11}).hole('front', {diameter: 4, depth: 10})`, 3},
		{`tube(30, 8, 7.9).rotateX(30).rotateZ(20)`, 2},
		{`box(9, 9, 9)`, 0},
	}
	var parts, channels string
	for i, shape := range shapes {
		parts, channels = parts+shape.code+",", channels+fmt.Sprintf("{part: 'part_%d', name: 'c', openings: 2},", i+1)
	}
	r := check(t, "dfmSpec({channels: ["+channels+"]}); return ["+parts+"]")
	for i, shape := range shapes {
		if got := *r.Voids[i].Openings; got != shape.openings {
			t.Errorf("%s has %d openings, want %d", shape.code, got, shape.openings)
		}
	}
	if len(r.Diagnostics) != 3 {
		t.Errorf("got %v, want three mismatches", r.Diagnostics)
	}

	r = expect(t, `{channels: ['p0', 'p1'].map((part) => ({part, name: 'c', openings: 0, sealed: true}))}`, map[string]string{
		`box(9, 9, 9)`: "openings-mismatch", `hollow()`: "", `hollow().rotateX(9)`: "undeclared",
	})
	if cavity := r.Voids[1].Sealed[0]; math.Abs(cavity.Volume-512) > 1e-6 || cavity.Location.Len() > 0 {
		t.Errorf("got %+v", cavity)
	}
}

func TestFDM(t *testing.T) {
	t.Parallel()
	expect(t, `{process: 'fdm'}`, map[string]string{
		`box(30, 20, 10).shell(0.8, {face: 'top'})`:                      "",
		`box(30, 20, 10).shell(0.7, {face: 'top'})`:                      "wall-below-nozzle",
		`box(230, 20, 10)`:                                               "exceeds-bed",
		`arch(10).rotateZ(33)`:                                           "",
		`arch(11)`:                                                       "bridge-too-long",
		`box(10, 10, 10).union(at(0, 0, 10, box(13, 10, 2)))`:            "overhang-unsupported",
		`box(10, 10, 10).union(at(0, 0, 10, box(10.5, 10, 2)))`:          "",
		`turned([0, 0], [5, 0], [15, 10], [15, 12], [0, 12])`:            "",
		`turned([0, 0], [6, 0], [18, 10], [18, 12], [0, 12])`:            "overhang-unsupported",
		`box(30, 30, 30).hole('left', {diameter: 8, depth: 'through'})`:  "",
		`box(30, 30, 30).hole('left', {diameter: 20, depth: 'through'})`: "bridge-too-long",
		`sphere(9)`:     "overhang-unsupported bed-contact-low",
		`box(5, 5, 60)`: "tip-risk",
		`box(9, 9, 3).hole('top', {diameter: 1.5, depth: 2})`: "feature-too-small",
		`box(9, 9, 3, true).union(cylinder(5, 1.4))`:          "feature-too-small",
		`box(9, 9, 3, true).union(cylinder(5, 1.5))`:          "",
	})
	expect(t, `{process: 'fdm', buildDirection: '-z', printer: 'prusa-xl'}`, map[string]string{`arch(300)`: "", `arch(30).rotateX(180)`: "bridge-too-long"})
}

func TestMoulding(t *testing.T) {
	t.Parallel()
	const cup = `turned([0, 0], [20, 0], [21, 20], [19, 20], [18.1, 2], [0, 2])`
	const rounded = cup + `.fillet(1, {concave: true})`
	expect(t, `{process: 'moulding'}`, map[string]string{
		rounded:                 "",
		cup:                     "sharp-corner",
		rounded + `.scale(0.4)`: "thin-wall",
		rounded + `.scale(2.2)`: "thick-wall",
		`box(30, 30, 4)`:        "draft-insufficient",
		`sphere(1.5)`:           "",
		`turned([0, 0], [3, 0], [1.5, 3], [3, 6], [0, 6]).scale(0.6).fillet(0.6, {concave: true})`: "undercut",
	})
	expect(t, `{process: 'moulding', pullDirection: 'y'}`, map[string]string{rounded + `.rotateX(90)`: ""})
}

func TestWhatIsNotCheckedDoesNotPass(t *testing.T) {
	t.Parallel()
	m, err := model.Run(t.Context(), model.Source{Code: `if (param('spec', true).value) dfmSpec({minWall: 1}); return box(9, 9, 9)`}, model.Options{})
	t.Cleanup(m.Close)
	harness.Must(t, err)
	without, err := m.With(t.Context(), map[string]any{"spec": false})
	harness.Must(t, err)
	if found := Check(t.Context(), without).Diagnostics; len(found) != 1 || found[0].Code != "dfm.spec.missing" || Gate(t.Context(), without) != nil {
		t.Errorf("without a dfmSpec: %v", found)
	}
	if found := Gate(t.Context(), m); found != nil {
		t.Error(found)
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if found := Gate(cancelled, m); len(found) != 1 || found[0].Severity != diag.Error || !strings.Contains(found[0].Message, "not finished") {
		t.Errorf("when cancelled: %v", found)
	}
}
