package model

import (
	"encoding/json"
	"math"
	"strings"
	"testing"

	"ksupervise/tests/harness"
)

func TestConnectorsOnFaces(t *testing.T) {
	t.Parallel()
	const start = `const slab = () => box(30, 16, 6), mount = (shape, name, kind = 'face-center') => {
		const a = assembly();
		a.part('base', shape).connector('c', {type: 'frame', origin: {kind: 'topology', query: {kind, name}}});
		return a.part('pin', cylinder(9, 2)).connector('c', {origin: [0, 0, 0]}).mate('m', 'base.c', 'pin.c', 'fastened');
	}; return `
	b := newBench(t)
	for code, foot := range map[string][3]float64{
		`mount(slab(), 'top')`:                                                        {15, 8, 6},
		`mount(slab(), 'right', 'face-normal')`:                                       {30, 8, 3},
		`((s) => [mount(s, 'top'), s.translate(5, 0, 1)][0])(slab())`:                 {20, 8, 7},
		`mount(path().circle(4, 0, 9).extrude(2), 'top')`:                             {4, 0, 2},
		`mount(box(30, 16, 6, false, {faceLabels: {lid: 'top'}}).rotateX(90), 'lid')`: {15, -6, 8},
	} {
		m := sure(b.run(t, start+code))(t)
		sameBox(t, placedBounds(t, m, "pin"), box(foot[0]-2, foot[1]-2, foot[2], foot[0]+2, foot[1]+2, foot[2]+9))
		if len(m.Diagnostics) > 0 {
			t.Errorf("%s: %s", code, summary(m.Diagnostics))
		}
	}
	says(t, start, map[string]string{
		`mount(slab().hole('top', {u: 9, diameter: 8, depth: 1}), 'top')`:           "warn feature.face.off-centre A connector",
		`mount(slab().union(box(2, 2, 9)), 'top')`:                                  "warn assembly.connector.other-face",
		`mount(slab().union(box(2, 2, 9), box(2, 2, 9).translate(9, 0, 0)), 'top')`: "error feature.selection.ambiguous",
		`mount(slab(), 'lid')`:                         "error feature.face-ref.not-applicable",
		`mount(slab(), 'edge-top-front', 'edge-axis')`: `error feature.unsupported A connector's origin of the kind "edge-axis"`,
	})
}

// logged runs a script, and decodes the one value that it logs.
func (b bench) logged(t *testing.T, code string, into any) {
	t.Helper()
	var console strings.Builder
	b.options.Console = &console
	sure(b.run(t, code))(t)
	harness.Must(t, json.Unmarshal([]byte(console.String()), into))
}

func TestLoadCapacity(t *testing.T) {
	t.Parallel()
	const start = `const flat = {kind: 'rectangle', widthMm: 20, heightMm: 6, lengthMm: 120}, tall = {...flat, widthMm: 6, heightMm: 20};
		const a = assembly(), connectors = {c: {origin: [0, 0, 0]}}, bar = () => box(120, 20, 6);
		const check = async (shape, crossSection, force, {mates = 1, ...options} = {}) => {
			a.part('wall', box(9, 9, 9), {connectors}).part('bar', shape, {crossSection, connectors});
			for (let i = 0; i < mates; i++) a.mate('m' + i, 'wall.c', 'bar.c', 'fastened');
			console.log(await kinematic.checkLoadCapacity(a, {bar: {force}}, {materials: {bar: {material: 'steel'}}, ...options}));
			return a;
		}; return `
	const notApplicable, yields = "kinematic.load.beam-not-applicable", "kinematic.load-exceeds-yield"
	b := newBench(t)
	for code, want := range map[string]struct {
		stress  float64 // 6FL/bh², or 4FL/πr³
		problem string
	}{
		`check(bar(), flat, [0, 0, -30])`:                             {30, ""},
		`check(bar(), flat, [0, 0, -200])`:                            {200, yields},
		`check(bar(), flat, [0, 0, -30], {safetyFactorThreshold: 9})`: {30, yields},
		`check(bar().rotateX(90), tall, [0, 0, -30])`:                 {9, ""},
		// The force bends it the weak way, whatever the section calls its height.
		`check(bar(), tall, [0, 0, -30])`:                                                    {30, ""},
		`check(bar().union(sphere(5)), tall, [0, 0, -30])`:                                   {math.Hypot(30, 9), ""},
		`check(cylinder(100, 5), {kind: 'circle', radiusMm: 5, lengthMm: 100}, [30, 40, 0])`: {160 / pi, ""},
		// What was not checked does not pass.
		`check(bar(), undefined, [0, 0, -30])`:                      {0, notApplicable},
		`check(bar(), flat, [0, 0, -30], {mates: 2})`:               {0, notApplicable},
		`check(box(120, 60, 2), flat, [0, 0, -30])`:                 {0, notApplicable},
		`check(bar().shell(1, {face: 'right'}), flat, [0, 0, -30])`: {0, notApplicable},
		`check(bar(), flat, [0, 0, -30], {materials: {}})`:          {0, "kinematic.no-material-declared"},
	} {
		var got struct {
			OK           bool
			SafetyFactor float64
			Diagnostics  []struct{ Code string }
		}
		b.logged(t, start+code, &got)
		if got.OK != (want.problem == "") || !got.OK && got.Diagnostics[0].Code != want.problem {
			t.Errorf("%s: got %+v", code, got)
		}
		if want.stress > 0 {
			near(t, code, 250/got.SafetyFactor, want.stress, 1e-9)
		}
	}
}

func TestJointRanges(t *testing.T) {
	t.Parallel()
	const start = `const a = assembly(), connectors = (axis) => ({connectors: {c: {origin: [0, 0, 0], axis}}});
		const search = async (kind, base, mover, obstacle, options) => {
			const axis = kind == 'prismatic' ? 'x' : 'z';
			a.part('base', base, connectors(axis)).part('mover', mover, connectors(axis)).part('obstacle', obstacle, connectors(axis));
			a.mate('j', 'base.c', 'mover.c', kind).mate('f', 'base.c', 'obstacle.c', 'fastened');
			console.log(await kinematic.suggestJointRanges(a, options));
			return a;
		};
		const floor = box(40, 8, 2).translate(0, 0, -2), wall = box(5, 8, 8).translate(25, 0, 0);
		const slide = (options, base = floor) => search('prismatic', base, box(8, 8, 8), wall, options); return `
	b := newBench(t)
	for code, want := range map[string]struct {
		status    string
		low, high float64 // of the upper stop
		ok        bool
	}{
		`slide({joint: 'j', search: [0, 30], resolution: 0.1})`: {"stop", 16.6, 16.7, true},
		`slide({search: [0, 30], clearanceMm: 0})`:              {"stop", 16.95, 17, true},
		`slide({search: [-5, 10]})`:                             {"no-stop", 10, 10, true},
		`slide({search: [0, 30], clearanceMm: 18})`:             {"stop", 0, 0, false},
		`slide({})`: {"unknown", 0, 0, false},
		// The part that carries it has a lip.
		`slide({search: [0, 30]}, floor.union(box(2, 8, 3).translate(20, 0, 0)))`: {"stop", 11.95, 12, true},
		// In a step of 5°, the tip of this arm would jump over the pin at 32.5°. It comes within 0.3 mm at 32.5° - asin(1.3 / 190).
		`search('revolute', floor, box(200, 1, 8).translate(0, -0.5, 0), cylinder(8, 0.5).translate(190, 0, 0).rotateZ(32.5), {search: [0, 90]})`: {"stop", 32, 32.108, true},
	} {
		var got struct {
			OK     bool
			Joints []struct {
				Upper struct {
					Status string
					Value  float64
				}
			}
		}
		b.logged(t, start+code, &got)
		if upper := got.Joints[0].Upper; got.OK != want.ok || upper.Status != want.status || upper.Value < want.low || upper.Value > want.high+1e-4 {
			t.Errorf("%s: got %+v", code, got)
		}
	}
}
