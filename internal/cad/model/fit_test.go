package model

import (
	"fmt"
	"strings"
	"testing"

	"ksupervise/diag"
)

func summary(diagnostics []*diag.Diagnostic) string {
	var lines []string
	for _, d := range diagnostics {
		lines = append(lines, d.Severity+" "+d.Code+" "+d.Message)
	}
	return strings.Join(lines, "\n")
}

// says runs each script, and demands diagnostics that start so, or none.
func says(t *testing.T, start string, cases map[string]string) {
	t.Helper()
	b := newBench(t)
	for code, want := range cases {
		m, _ := b.run(t, start+code)
		got := summary(append(m.Diagnostics, m.CheckFit(t.Context())...))
		if !strings.HasPrefix(got, want) || want == "" && got != "" || strings.Contains(got, "\n") {
			t.Errorf("%s\ngot  %s\nwant %s", code, got, want)
		}
	}
}

func TestSolvedModelChecksTheFit(t *testing.T) {
	t.Parallel()
	// The slider meets the wall at x = 10.
	says(t, `const a = assembly(), both = ['wall', 'slider'], c = (x) => ({connectors: {c: {origin: [x, 0, 0], axis: 'x'}}});
		a.part('wall', box(5, 10, 10), c(-20)).part('slider', box(10, 10, 10), c(0)).mate('x', 'wall.c', 'slider.c', 'prismatic', {limitsMm: [0, 30]});
		return `, map[string]string{
		`a.solvedModel({x: 10})`:                                                                    "",
		`a.solvedModel({x: 11})`:                                                                    `warn assembly.interference.overlap "wall" and "slider" share 100 mm³`,
		`a.solvedModel({x: 11}, {validate: 'off'})`:                                                 "",
		`a.solvedModel({x: 11}, {validate: 'error'})`:                                               "error assembly.interference.overlap",
		`a.solvedModel({x: 31}, {validate: 'error'})`:                                               "error assembly.pose.out-of-limits",
		`a.solvedModel({x: 11}, {validate: 'error', ignore: [['slider', 'wall']]})`:                 "",
		`a.solvedModel({x: 11}, {contacts: [{parts: both, maxVolumeMm3: 100}]})`:                    "",
		`a.solvedModel({x: 11}, {contacts: [{parts: both, maxVolumeMm3: 99}]})`:                     "error assembly.interference.overlap",
		`a.solvedModel({x: 10.1}, {contacts: [{parts: both, maxThicknessMm: 0.1}]})`:                "",
		`a.solvedModel({x: 10.2}, {contacts: [{parts: both, maxThicknessMm: 0.1}]})`:                "error assembly.interference.overlap",
		`a.solvedModel({x: 8}, {clearances: [{parts: both, minMm: 2}]})`:                            "",
		`a.solvedModel({x: 9}, {clearances: [{parts: both, minMm: 2}]})`:                            `error assembly.clearance.violated "wall" and "slider" are 1 mm apart`,
		`a.solvedModel({x: 9}, {validate: 'warn', clearances: [{parts: both, minMm: 2}]})`:          "warn assembly.clearance.violated",
		`a.solvedModel({}, {posesGate: 'envelope'})`:                                                "",
		`a.solvedModel({}, {posesGate: 'envelope', samplesPerMate: 3})`:                             "warn assembly.interference.overlap With x = 15:",
		`((s) => { throw s.warnings.map((w) => Object.keys(w) + w.code) })(a.solvedModel({x: 11}))`: "error cli.script-exception code,hint,message" + Overlap,
		`((s) => { throw Array.isArray(s.warnings) + ' ' + s.warnings.length })(a.model())`:         "error cli.script-exception true 0",
	})
}

func TestValidateStopsATransmissionWithoutMates(t *testing.T) {
	t.Parallel()
	_, err := newBench(t).run(t, `return assembly().part('frame', box(9, 9, 1)).part('gear', cylinder(1, 2), {at: [0, 0, 20]})
		.transmission('drive', {kind: 'gear-pair', sourceMate: 'in', drivenMates: ['out'], path: ['gear']}).solvedModel({}, {validate: 'error'})`)
	if err == nil || !strings.Contains(err.Error(), `mates that do not exist: ["in" "out"]`) || !strings.Contains(err.Error(), `no mate holds: ["gear"]`) {
		t.Errorf("got %v", err)
	}
}

func TestUnionsThatTheNodeKernelCADRejects(t *testing.T) {
	t.Parallel()
	says(t, `const cube = (x, y = 0) => box(2, 2, 2).translate(x, y, 0), apart = union(cube(0), cube(3)); return `, map[string]string{
		`apart`:                                                "warn union.disconnected The union is 2 separate solids, with a gap",
		`union(cube(0), cube(4), cube(2, 2))`:                  "warn union.disconnected The union is 3 separate solids, which meet only",
		`apart.union(cube(1.5))`:                               "",
		`box(9, 9, 9).subtract(apart)`:                         "",
		`assembly().part('p', apart)`:                          "",
		`cube(0).finish('abs').union(cube(1))`:                 "",
		`cube(0).finish('abs').union(cube(2).finish('steel'))`: "",
		`cube(0).finish('abs').union(cube(1).finish('steel'))`: "warn union.member-overlap The operands box_3 and box_4 each have a finish, and share 4 mm³",
	})
}

func TestScrewsThatCannotBe(t *testing.T) {
	t.Parallel()
	says(t, prelude+`const along = (s, turns) => s.sweep(helix({radius: 5, pitch: 2, turns}), {spine: 'helix'}); return `, map[string]string{
		`along(rect(1, 2), 1)`:   "error feature.invalid-args The outline is 2 mm tall",
		`along(rect(1, 2), 0.5)`: "warn feature.invalid-args The outline is 2 mm tall",
		`along(rect(10, 1), 1)`:  "error feature.invalid-args The outline reaches the axis",
		`disc(1).sweep([[0,0,0], [0,0,5], [0,0,9]], {spine: 'helix'})`: "warn feature.invalid-args sweep: the rail is no helix",
	})
}

func TestInsertedFastenersFit(t *testing.T) {
	t.Parallel()
	const start = `const plate = box(40, 20, 10).hole('top', {u: -10, diameter: 5.5, depth: 'through'}).hole('bottom', {u: 10, diameter: 3.2, depth: 'through', counterbore: {diameter: 6.5, depth: 3}});
		const {shape, holes: [h]} = await lib.insert(plate, %s);
		return Object.fromEntries([[[h.thread, h.fit, h.lengthMm].join(' '), shape], ...['screw', 'headWasher', 'tailWasher', 'nut'].filter((n) => h[n]).map((n) => [n, h[n]])]);`
	b := newBench(t)
	for options, want := range map[string]string{ // each part, and its lowest and highest z
		`{diameterMm: 5.5}`: "M5 normal 20 0 10, screw -9 16, headWasher 10 11, tailWasher -1 0, nut -5.7 -1, ",
		`{diameterMm: 5.5, mode: 'screw', seat: 'counterbore'}`: "M5 normal 16 0 10, screw -11 10, ",
		`{near: [29, 10, 9], gripMm: 9}`:                        "M3 close 16 0 10, screw 0 19, tailWasher 12 12.5, nut 12.5 14.9, ",
	} {
		m, got := sure(b.run(t, fmt.Sprintf(start, options)))(t), ""
		for _, p := range m.Parts {
			bounds := placedBounds(t, m, p.Name)
			got += fmt.Sprintf("%s %g %g, ", p.Name, bounds.Min[2], bounds.Max[2])
		}
		if collisions := sure(m.Collisions(t.Context()))(t); got != want || collisions != nil {
			t.Errorf("%s\ngot  %s and the collisions %v\nwant %s", options, got, collisions, want)
		}
	}
}
