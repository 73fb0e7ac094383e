package script

import (
	"strings"
	"testing"

	"ksupervise/internal/cad/mesh"
)

// rig has the parts p, q and r, each with the connectors o at its origin and e at its end.
const rig = `const a = assembly('rig'), b = box(10, 1, 1), part = {};
for (const n of 'pqr') part[n] = a.part(n, b).connector('o', {origin: [0, 0, 0], axis: 'z'}).connector('e', {origin: [10, 0, 0], axis: 'z'});
`

// arm is the rig as a chain.
const arm = rig + `a.mate('m', 'p.e', 'q.o', 'revolute', {limitsDeg: [0, 90]}).mate('n', 'q.e', 'r.o', 'revolute', {limitsDeg: [-90, 90]}); `

// The samples of arguments_test.go for assemblies, animations and dfmSpec.
func init() {
	cannedReplies["bores"] = `[{"Diameter": 3.4, "Depth": 6, "Through": true, "Direction": [0, 0, -1]}, {"Diameter": 3.4, "Depth": 6, "Through": true, "Mouth": [9, 0, 0], "Direction": [0, 0, -1]},
		{"Diameter": 4.5, "Depth": 6, "Through": true, "Mouth": [4, 0, 0], "Direction": [0, 0, -1]}]`
	withoutEffect["kinematic.checkLoadCapacity: options.materials.<any key>"] = "a part without a load needs no material"
	withoutEffect["connector of a part: name"] = "only mates use it, and they fail if it changes"
	const connectors = `{c: {origin: [1, 2, 3], axis: 'x', type: 'axis', jointClearanceRadius: 1}, d: {origin: {kind: 'vec3', value: [1, 2, 3]}, normal: 'y'}}`
	cannedReplies["faceCentre"], cannedReplies["volume"], cannedReplies["gap"] = `[1, 2, 3]`, `1e6`, `{"Distance": 0.5}`
	const beams = `const a = assembly(), b = box(1, 1, 1), on = {c: {origin: {kind: 'topology', query: {kind: 'face-center', name: 'top'}}}};
		a.part('p', b, {connectors: on, crossSection: {kind: 'rectangle', widthMm: 1, heightMm: 2, lengthMm: 3}});
		a.part('q', b, {connectors: on, crossSection: {kind: 'circle', radiusMm: 1, lengthMm: 3}}).mate('m', 'p.c', 'q.c', 'fastened'); `
	samples = append(samples,
		beams+`console.log(await kinematic.checkLoadCapacity(a, {p: {force: [1, 2, 3]}}, {materials: {p: {material: 'pla'}}, safetyFactorThreshold: 99})); return a`,
		rig+`a.mate('m', 'p.e', 'q.o', 'prismatic').mate('n', 'q.e', 'r.o', 'prismatic').mate('far', 'p.o', a.part('s', b, {connectors: {c: {origin: [-9, 0, -9]}}}).connector('c'), 'fastened');
		console.log(await kinematic.suggestJointRanges(a, {joint: 'm', search: [0, 9], clearanceMm: 1, step: 1, resolution: 0.1})); return a`,
		`param('a', 1); animationView({name: 'n', fps: 9, param: 'a', from: 1, to: 2, durationMs: 9}); return sphere(1)`,
		`param('a', 1); animationView({name: 'n', fps: 9, tracks: [{param: 'a', keys: [{atMs: 5, value: 1, ease: 'step'}]},
			{target: '*', channel: 'color', keys: [{atMs: 5, value: '#fff'}]}]}); return sphere(1)`,
		`const a = assembly('n'), b = box(1, 1, 1), all = `+connectors+`;
		const p = a.part('p', b, {at: [1, 2, 3], material: 'pla', density: 9, role: 'r', connectors: all}).collision(b);
		a.part('q', b, {connectors: {c: {origin: [0, 0, 0]}}, connect: {connector: 'c', to: p.connector('c'), name: 'n'}}).connect('m', 'p.c', 'q.c');
		const r = a.part('r', b).connector('c', all.c).connector('d', all.d);
		for (const end of ['p.c', 'p.d', 'r.c', 'r.d']) a.part(end + '!', b, {connectors: {o: {origin: [0, 0, 0]}}}).mate(end, end, end + '!.o', 'revolute', {pose: 9});
		return a.model()`,
		rig+`a.mate('m', 'p.e', 'q.o', 'cylindrical', {limitsDeg: [0, 9], limitsMm: [0, 9]}).mate('n', 'q.e', 'r.o', 'prismatic');
		a.coupleMates('n', {source: 'm', ratio: 2, offset: 1}).virtualJoint('v', {type: 'fixed', parentFrame: 'world', childLink: 'q'});
		a.workspace('q.e', {reachable: [[10, 0, 0]], toleranceMm: 1}).mechanicalJoint('j', {mate: 'm'}).jointSupport('s', {mate: 'm'}).physicalUseCase('u', {loads: []});
		a.transmission('t', {kind: 'gear-pair', sourceMate: 'm', drivenMates: ['n'], path: ['p'], input: 'p', output: 'q', actuator: 'r', ratio: 2, notes: 'n'});
		return a.solvedModel({m: 5}, {validate: 'warn', ignore: [['p', 'q']], contacts: [{parts: ['p', 'r'], maxVolumeMm3: 1, maxThicknessMm: 1}], clearances: [{parts: ['q', 'r'], minMm: 1}]})`,
		arm+`return a.solvedModel({}, {posesGate: 'envelope', samplesPerMate: 3, combinatorial: true}).part('p').shape`,
		rig+`dfmSpec({minWall: 1, minClearance: 1, ignore: [['p', 'q']], includeArticulatedMates: true, exclude: ['r'], channels: [{part: 'p', name: 'n', openings: 2, sealed: false}],
			process: 'fdm', buildDirection: '-z', nozzleMm: 1, maxOverhangDeg: 9, maxBridgeMm: 9, printer: 'prusa-xl'}); return a`,
		`dfmSpec({process: 'moulding', pullDirection: 'x', minDraftDeg: 2, minWallMm: 2, maxWallMm: 3, minRadiusMm: 1}); return sphere(1)`,
		`return (await lib.insert(box(9, 9, 9), {diameterMm: 3.4})).holes[0].screw`,
		`const {shape, holes} = await lib.insert(box(9, 9, 9), {diameterMm: 3.4, near: [4, 0, 0], family: 'hex-head-screw', mode: 'screw', seat: 'counterbore', gripMm: 9}); return [shape, holes[0].screw]`,
	)
}

func TestWhereMatesPutParts(t *testing.T) {
	t.Parallel()
	const tilted = `part.p.connector('x', {origin: [10, 0, 0], axis: 'x'}); `
	// The place of r's far end.
	for code, want := range map[string]mesh.Vec{
		rig + tilted + `a.mate('m', 'p.x', 'r.o', 'fastened')`:             {20, 0, 0},
		rig + tilted + `a.mate('m', 'r.o', 'p.x', 'prismatic', {pose: 3})`: {23, 0, 0},
		rig + `a.mate('m', 'r.o', 'p.e', 'revolute', {pose: 90})`:          {10, 10, 0},
		rig + `a.mate('m', 'p.e', 'r.o', 'cylindrical', {pose: 90})`:       {10, 10, 0},
		rig + `a.mate('m', 'p.e', 'r.o', 'pin_slot', {pose: -90})`:         {10, -10, 0},
		rig + `a.mate('m', 'p.e', 'r.o', 'planar')`:                        {20, 0, 0},
		rig + `a.mate('m', 'p.e', 'r.o', 'ball', {pose: [0, 90, 0]})`:      {10, 0, -10},
		rig + `a.mate('m', 'p.e', 'r.o', 'ball', {pose: [90, 0, 90]})`:     {10, 10, 0},

		arm + `a.virtualJoint('v', {type: 'fixed', parentFrame: 'world', childLink: 'q'})`:              {20, 0, 0},
		arm + `a.coupleMates('n', {source: 'm', ratio: -2, offset: 90}); return a.solvedModel({m: 90})`: {20, 10, 0},
		arm + `a.coupleMates('n', {source: 'm', ratio: -1}); return a.solvedModel({m: 90, n: 0})`:       {10, 20, 0},
		// A triangle: r is reached from p, which is nearer than by way of q, and n turns as the loop needs.
		rig + `a.mate('m', 'p.e', 'q.o', 'revolute', {pose: 120}).mate('n', 'q.e', 'r.o', 'revolute').mate('o', 'r.e', 'p.o', 'revolute', {pose: 240})`: {0, 0, 0},
	} {
		if got := run(t, Job{Code: code + "; return a"}).Parts[2].Placement.Point(mesh.Vec{10, 0, 0}); got.Sub(want).Len() > 1e-9 {
			t.Errorf("%s\ngot %v, want %v", strings.TrimPrefix(code, rig), got, want)
		}
	}
}

func TestWhatAssembliesWarnOf(t *testing.T) {
	t.Parallel()
	for code, want := range map[string]string{
		arm + `a.workspace('r.e', {reachable: [[30, 0, 0], [20, 10, 0], [0, 10, 0], [17, 16, 0]], toleranceMm: 0.01})`:                                           "",
		arm + `a.workspace('r.e', {reachable: [[10, -20, 0]], toleranceMm: 5})`:                                                                                  "assembly.workspace.unreachable",
		arm + `a.coupleMates('n', {source: 'm', ratio: 2}).solvedModel({m: 60})`:                                                                                 "assembly.pose.out-of-limits",
		arm + `a.solvedModel({}, {samplesPerMate: 3})`:                                                                                                           notChecked,
		arm + `a.transmission('t', {kind: 'belt'})`:                                                                                                              "assembly.declaration.not-checked",
		rig + `a.part('s', b, {material: 'brass'})`:                                                                                                              InvalidArgs,
		rig + `part.p.connector('f', {type: 'frame', origin: [0, 0, 0], axis: 'z'}).mate('m', 'p.f', 'q.o', 'revolute')`:                                         typeMismatch,
		rig + `part.p.connector('f', {origin: [0, 0, 0]}); part.q.connector('x', {origin: [0, 0, 0], axis: 'x'}).mate('m', 'p.f', 'q.x', 'revolute', {pose: 1})`: "assembly.mate.no-axis",
		rig + `animationView({tracks: [{target: 'z*', channel: 'color', keys: [{atMs: 1, value: '#fff'}]}]})`:                                                    "animation.target.unknown",
	} {
		got := ""
		for _, d := range run(t, Job{Code: code + "; return a"}).Diagnostics {
			got += d.Code
		}
		if got != want {
			t.Errorf("%s\ngot %q, want %q", strings.TrimPrefix(code, rig), got, want)
		}
	}
}

func TestMistakesInAssembliesAndSpecs(t *testing.T) {
	t.Parallel()
	for _, c := range [][3]string{
		{`a.coupleMates('n', {source: 'm', ratio: 1}).coupleMates('m', {source: 'n', ratio: 1})`, InvalidArgs, "drive itself"},
		{`a.coupleMates('n', {source: 'x', ratio: 1})`, InvalidArgs, "options.source"},
		{`a.virtualJoint('v', {type: 'floating', childLink: 'p'})`, Unsupported, "floating"},
		{`part.p.connector('t', {origin: {kind: 'topology', query: {kind: 'vertex', name: 'v'}}})`, Unsupported, "vertex"},
		{`a.solvedModel({}, {ignore: [['p', 'x']]})`, InvalidArgs, `no part "x"`},
		{`a.solvedModel({}, {posesGate: 'envelope', samplesPerMate: 999})`, Limit, "1024 poses"},
		{`dfmSpec({})`, InvalidArgs, "needs one of"},
		{`dfmSpec({minWall: 1, maxWall: 2})`, InvalidArgs, "maxWall"},
		{`dfmSpec({minWall: 1, nozzleMm: 0.2})`, InvalidArgs, "needs process: 'fdm'"},
		{`dfmSpec({process: 'fdm', printer: 'mine'})`, InvalidArgs, "generic-fdm"},
		{`dfmSpec({channels: [{part: 'p', name: 'n', openings: 1, sealed: true}]})`, InvalidArgs, "0 for a sealed"},
		{`dfmSpec({minWall: 1, exclude: ['x']}); return a`, InvalidArgs, `part "x"`},
	} {
		fails(t, Job{Code: arm + c[0]}, c[1], 3, c[2])
	}
}

func TestPartsGetTheirGradesDensity(t *testing.T) {
	equal(t, keysOf(densities), keysOf(grades))
	parts := run(t, Job{Code: `return assembly().part('p', sphere(1), {material: 'Steel'}).part('q', sphere(1), {material: 'pla', density: 900})`}).Parts
	equal(t, []float64{parts[0].Density, parts[1].Density}, []float64{7850, 900})
}

func TestColourTracks(t *testing.T) {
	r := run(t, Job{Code: `animationView({tracks: [
		{target: 'LED?', channel: 'emissive', keys: [{atMs: 0, value: '#000'}, {atMs: 100, value: '#ff8000'}]},
		{target: 'box_1', channel: 'color', keys: [{atMs: 200, value: '#00f'}]}]});
		return {led1: sphere(1), led2: box(1, 1, 1), led10: sphere(2)}`})
	equal(t, r.Animation.DurationMs, 200.0)
	equal(t, r.Animation.Tints(50), map[string]Tint{"led1": {Emissive: "#804000"}, "led2": {Color: "#0000ff", Emissive: "#804000"}})
}
