package script

import (
	"errors"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"ksupervise/diag"
	"ksupervise/internal/cad/mesh"
	"ksupervise/tests/harness"
)

func TestMain(m *testing.M) { harness.Unprivileged(m) }

// lenient is a host that lets a script name any picture. It is asked nothing else.
type lenient struct{ Host }

func (lenient) Locate(path string) (string, error) { return "/found/" + path, nil }

func run(t *testing.T, job Job) *Result {
	t.Helper()
	r, err := Run(t.Context(), job, lenient{})
	harness.Must(t, err)
	return r
}

// fails demands an error at a line; 0 means any or none.
func fails(t *testing.T, job Job, code string, line int, says string) {
	t.Helper()
	_, err := Run(t.Context(), job, lenient{})
	d, ok := errors.AsType[*diag.Diagnostic](err)
	if !ok {
		t.Errorf("%s\ngot %v, want %s", job.Code, err, code)
	} else if d.Code != code || !strings.Contains(d.Message, says) || line != 0 && (d.ScriptLocation == nil || d.ScriptLocation.Line != line) {
		t.Errorf("%s\ngot %swant %s at line %d saying %q", job.Code, d.Text(), code, line, says)
	}
}

func equal(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestMistakesNameTheirLine(t *testing.T) {
	const two = "const a = assembly(); for (const n of 'pq') a.part(n, b).connector('c', {origin: [0,0,0], axis: 'Z'}).connector('d', {origin: [n == 'p' ? 1 : 2, 0, 0]}); "
	for _, c := range [][3]string{
		{`return box(1, 1 1)`, syntaxError, "Expected"},
		{`if (b) {`, syntaxError, "ends too early"},
		{`import fs from 'fs'`, InvalidArgs, "import"},
		{`const fs = require('fs')`, InvalidArgs, "require"},
		{`throw new Error('no good')`, exception, "no good"},
		{`fetch('x')`, exception, "fetch is not defined"},
		{`eval('1')`, exception, "eval is not defined"},
		{`b.clone()`, Unsupported, "clone of a Shape"},
		{`loft([], {})`, Unsupported, "loft exists as a method of a Sketch"},
		{`kc.loft([], {})`, Unsupported, "loft exists as a method of a Sketch"},
		{`b.loft(b)`, Unsupported, "loft exists as a method of a Sketch"},
		{`sketch.extrude(1)`, Unsupported, "extrude exists as a method of a Sketch"},
		{`text('A', {size: 3})`, Unsupported, "text exists as a method of sketch"},
		{`feaStudy({})`, Unsupported, "feaStudy exists as a method of a Shape"},
		{`translate(b, 1, 2, 3)`, Unsupported, "a method of a Shape, and as a method of a Sketch"},
		{`await fromSTEP('a')`, Unsupported, "fromSTEP exists as a method of lib"},
		{`b.dfmSpec({})`, Unsupported, "dfmSpec exists as a function"},
		{`lattice(b)`, Unsupported, "lattice is not supported"},
		{`q.face().and(q.withLabel('top'))`, Unsupported, "q.face is not supported"},
		{`await kinematic.checkStaticHold(assembly())`, Unsupported, "kinematic.checkStaticHold is not supported"},
		{`cone(1, 2)`, Unsupported, "cone is not"},
		{`joint.clevis({})`, Unsupported, "joint.clevis"},
		{`assembly().part('p', b).model().part('p').worldTransform.point([0, 0, 0])`, Unsupported, "worldTransform"},
		{`box.call(null, 1, 1, 1).then(() => 1)`, Unsupported, "then of a Shape"},
		{`if (b.value === undefined && typeof b.length === 'undefined' && Reflect.get(b, 'x') === undefined) b.clone()`, Unsupported, "clone"},
		{`sketch('xy')`, Unsupported, "sketch() is not"},
		{`kc.cone(1, 2)`, Unsupported, "cone is not"},
		{`const {cone} = kc; cone(1, 2)`, Unsupported, "cone is not"},
		{`await lib.standard.boltM3()`, Unsupported, "lib.standard"},
		{`surfaces.patch.of([])`, Unsupported, "surfaces.patch.of"},
		{`path().circle(0, 0, 1).thicken(1)`, Unsupported, "thicken of a Sketch"},
		{`assembly().part('p', b).wrapGeom()`, Unsupported, "wrapGeom of a"},
		{`param('w', 1).sqrt()`, Unsupported, "sqrt of a parameter"},
		{`box(widht, 1, 1)`, exception, "widht is not defined"},
		{`{ const own = () => 1 } own()`, exception, "own is not defined"},
		{`b.value ?? [].shuffle()`, exception, "shuffle"},
		{`sdf.sphere(3)`, Unsupported, "sdf.sphere"},
		{`b.lattice({})`, Unsupported, "lattice"},
		{`b.hole('top', {diameter: 1, depth: 1, taper: 2})`, Unsupported, "taper"},
		{`b.hole('top', {diameter: 3, depth: 1, thread: {modeled: true}})`, Unsupported, "threads"},
		{`b.fillet(1, {atz: 3})`, Unsupported, "atz"},
		{`sphere(1, 2)`, Unsupported, "2 arguments"},
		{`box(1, -1, 1)`, InvalidArgs, "box: y must be greater than 0; got -1"},
		{`box(1, 0 / 0, 1)`, InvalidArgs, "NaN"},
		{`box(1, '1; exec touch x', 1)`, InvalidArgs, "must be a number"},
		{`b.translate(1, 2)`, InvalidArgs, "z must be a number; got nothing"},
		{`b.union(Promise.resolve(b))`, InvalidArgs, "await"},
		{`b.rotate([0, 0, 0], 5)`, InvalidArgs, "zero vector"},
		{`b.color('reddish')`, InvalidArgs, "#rrggbb"},
		{`b.finish('gold')`, "feature.finish.unknown-token", "gold"},
		{`b.shell(1)`, InvalidArgs, "options.face"},
		{`path().lineTo(1, 1)`, InvalidArgs, "moveTo"},
		{`path().moveTo(0, 0).radiusArc(9, 0, 1)`, InvalidArgs, "half the distance"},
		{`param('w', 1, {min: 2})`, InvalidArgs, "from 2"},
		{`param('w', 1); param('w', 2)`, InvalidArgs, "in use"},
		{`param('w', 1).divide(0)`, InvalidArgs, "finite"},
		{`animationView({param: 'w', from: 0, to: 1, durationMs: 9})`, "animation.param.unknown", `"w"`},
		{`param('w', 1); animationView({tracks: [{param: 'w', keys: []}]})`, invalidKeys, "not empty"},
		{`param('w', 1); const k = {atMs: 5, value: 1}; animationView({tracks: [{param: 'w', keys: [k, k]}]})`, invalidKeys, "two keys"},
		{`param('w', 1); const k = {param: 'w', keys: [{atMs: 5, value: 1}]}; animationView({tracks: [k, k]})`, "animation.track.duplicate-param", `"w"`},
		{two + `a.mate('m', 'p.c', 'q.x', 'fastened')`, noConnector, "q.x"},
		{two + `a.mate('m', 'p.c', 'q.c', 'gear')`, Unsupported, "gear"},
		{two + `a.mate('m', 'p.d', 'q.d', 'revolute')`, "assembly.mate.type-mismatch", "no axis"},
		{two + `a.mate('m', 'p.c', 'q.c', 'fastened').mate('n', 'p.d', 'q.d', 'fastened').model()`, "assembly.mate.over-constrained", `"n"`},
		{two + `a.mate('m', 'p.c', 'q.c', 'prismatic', {limitsMm: [5, 1]})`, InvalidArgs, "limitsMm must be [low, high]"},
		{`const row = {count: 50, direction: 'x', spacing: 1}; b.patternGrid({x: row, y: row})`, Limit, "2500 copies"},
		{`for (;;) try { b.translate(1, 0, 0) } catch {}`, Limit, "50000 shapes"},
		{`const m = {baseColor: '#fff', textures: Object.fromEntries([...Array(999).keys()].map((i) => [i, {path: 'a'}]))}; for (;;) try { b.material(m) } catch {}`, Limit, "10000 times"},
		{`b.patternLinear({count: 1e6, direction: 'x', spacing: 1})`, InvalidArgs, "2000"},
		{`const a = []; a.push(a); b.union(a)`, Limit, "nests too deep"},
		{`b.union(new Array(4e9))`, Limit, "items"},
		{`const f = () => f() + 1; f()`, Limit, "nest"},
		{`for (;;) try { box(1, 1, 1) } catch {}`, Limit, "10000 features"},
	} {
		fails(t, Job{Code: "// été\r\ninterface T { a: number }\r\nconst b: any = box(9, 9, 9)\r\n  .color('#fff');\r\n" + c[0]}, c[1], 5, c[2])
	}
	fails(t, Job{Code: "return box(9, 9, 9)\n  .translate(1, 2, 3)\n  .scale(0)\n  .color('pin')"}, InvalidArgs, 3, "scale")
	fails(t, Job{Code: "await null;\nconst f = () =>\n  null.x;\nf()"}, exception, 3, "TypeError")
	fails(t, Job{Code: "return {a: box(1, 1, 1), b: 2}"}, InvalidArgs, 0, "must be a Shape")
	fails(t, Job{Code: "await new Promise(() => {})"}, exception, 0, "never settled")
	fails(t, Job{}, "script.no-shape", 0, "no shape")
}

func TestRunawayScriptsAreStopped(t *testing.T) {
	fails(t, Job{Code: "const all = [];\nfor (;;) all.push(new ArrayBuffer(1e6))"}, Limit, 0, "512 MiB")
	fails(t, Job{Code: "new ArrayBuffer(2 ** 45)"}, Limit, 0, "512 MiB")
	t.Setenv(timeSetting, "0.3")
	fails(t, Job{Code: "\nfor (;;) try { for (;;) Math.abs(1) } catch {}"}, Limit, 2, "ran for more than 300ms")
	fails(t, Job{Code: "for (;;) await null"}, Limit, 0, "ran for more than")
	// No interrupt reaches a regular expression that backtracks.
	fails(t, Job{Code: `/^(?=a)(a+)+$/.test('a'.repeat(60) + 'b')`}, Limit, 0, "ran for more than")
}

func TestEveryMethodCalledAsAFunctionIsExplained(t *testing.T) {
	for _, class := range []handle{&shape{}, &sketch{}, &path{}, &assembly{}, &part{}, &scene{}, &ref{}} {
		for name, f := range class.methods() {
			if strings.HasPrefix(name, "get ") || f.params == absentParams {
				continue
			}
			if d := misplaced(name); d == nil || !strings.Contains(d.Hint, "."+name+"(") {
				t.Errorf("%s of %v: got %v", name, class, d)
			}
		}
	}
}

// slowReader holds up the first line that it is given.
type slowReader struct{ once sync.Once }

func (r *slowReader) Write(p []byte) (int, error) {
	r.once.Do(func() { time.Sleep(time.Second) })
	return len(p), nil
}

// The script logs more than a pipe holds, so it stands still as it would on a busy machine.
func TestOnlyProcessorTimeCounts(t *testing.T) {
	t.Setenv(timeSetting, "0.5")
	run(t, Job{Console: &slowReader{}, Code: "for (let i = 0; i < 50; i++) console.log('x'.repeat(9000)); return sphere(1)"})
}

func TestWaysToReturn(t *testing.T) {
	for code, want := range map[string]string{
		"export default box(1, 1, 1);":                                             RootName,
		"export const s: any = box(1, 1, 1);\nexport {\n s\n};\nreturn s":          RootName,
		"#!/usr/bin/env kernelcad\nreturn Promise.resolve(kc.box(1, 1, 1)) // end": RootName,
		"return {z: box(1, 1, 1), a: box(1, 1, 1)}":                                "z a",
		"return [box(1, 1, 1), box(1, 1, 1)]":                                      "part_1 part_2",
		"return assembly().part('x', box(1, 1, 1))":                                "x",
	} {
		var names []string
		for _, p := range run(t, Job{Code: code}).Parts {
			names = append(names, p.Name)
		}
		equal(t, strings.Join(names, " "), want)
	}
	r := run(t, Job{Code: "box(1, 1, 1); sphere(2)"})
	equal(t, []string{r.Diagnostics[0].Code, r.Nodes[r.Parts[0].Node].Op}, []string{"script.no-return", "sphere"})
}

func TestTransformsChangeTheReceiver(t *testing.T) {
	var console strings.Builder
	r := run(t, Job{Console: &console, Code: `
		const s = box(1, 1, 1), a = assembly().part('p', s), rounded = s.fillet(0.1);
		console.log(s.translate(1, 2, 3) === s, rounded === s, {w: param('w', 2)}, '\x1b[2J');
		s.finish('brass', {color: '#ABC'});
		return a.model();`})
	equal(t, console.String(), "true false {\"w\":2} \\x1b[2J\n")
	equal(t, r.Parts[0].Placement, mesh.Translation(mesh.Vec{1, 2, 3}))
	equal(t, r.Parts[0].Appearance, Appearance{Color: "#aabbcc", Finish: "brass", Metalness: 1, Roughness: 0.3, Opacity: 1})
	var ids []string
	for _, f := range r.Features {
		ids = append(ids, f.ID)
	}
	equal(t, ids, []string{"box_1", "assemblyPart_1", "fillet_1", "assemblyModel_1"})
}

func TestOverrides(t *testing.T) {
	const code = "return box(param('w', 5, {min: 0, max: 9}), 1, 1)"
	r := run(t, Job{Code: code, Params: map[string]any{"w": 7}})
	equal(t, []any{r.Nodes[0].Size[0], r.Params[0].Value, r.Params[0].Default, *r.Params[0].Min}, []any{7.0, 7.0, 5.0, 0.0})
	fails(t, Job{Code: code, Params: map[string]any{"w": 10}}, InvalidArgs, 1, "from 0 to 9")
	fails(t, Job{Code: code, Params: map[string]any{"w": "7"}}, InvalidArgs, 1, "a number")
	fails(t, Job{Code: code, Params: map[string]any{"x": 7}}, InvalidArgs, 0, `no parameter "x"`)
}

func TestDisplayAndAnimationAreRecorded(t *testing.T) {
	r := run(t, Job{Code: `
		param('a', 0, {max: 50});
		animationView({param: 'a', from: 0, to: 1, durationMs: 1});
		animationView({fps: 10, tracks: [{param: 'a', keys: [
			{atMs: 100, value: 10}, {atMs: 200, value: 20, ease: 'easeIn'}, {atMs: 300, value: 30, ease: 'step'}, {atMs: 400, value: 99}]}]});
		setRenderEnvironment({preset: 'softbox', rotation: 30}); setCameraTarget(1, 2, 3); setCameraDistance(80);
		referenceImage('side.png', {plane: {plane: 'xz', offset: 2}, scale: 120, flipU: true});
		return box(1, 1, 1).material({baseColor: '#123456', metalness: 1, clearcoat: 1});`})
	for ms, want := range map[float64]float64{0: 10, 150: 12.5, 299: 20, 300: 30, 350: 40, 999: 50} {
		equal(t, r.Animation.At(ms)["a"], want)
	}
	equal(t, []float64{r.Animation.FPS, r.Animation.DurationMs}, []float64{10, 400})
	equal(t, []string{r.Diagnostics[0].Code, r.Diagnostics[1].Code}, []string{"animation.value.clamped", "feature.appearance.ignored"})
	equal(t, r.View, View{Preset: "softbox", Intensity: 1, Rotation: 30, CameraTarget: &mesh.Vec{1, 2, 3}, CameraDistance: 80})
	equal(t, r.Images, []ReferenceImage{{Path: "/found/side.png", Plane: "xz", Offset: 2, Width: 120, Opacity: 0.5, FlipU: true}})
	equal(t, r.Parts[0].Appearance, Appearance{Color: "#123456", Metalness: 1, Roughness: 0.5, Opacity: 1})
}

func TestTheConsoleIsCutOff(t *testing.T) {
	var console strings.Builder
	run(t, Job{Console: &console, Code: "for (let i = 0; i < 300; i++) console.log('x'.repeat(2e4)); return sphere(1)"})
	if n := console.Len(); n < consoleLimit || n > consoleLimit+10_001 {
		t.Errorf("%d bytes were logged", n)
	}
}

func TestWarnings(t *testing.T) {
	const hinge = `const a = assembly(); for (const n of 'pq') a.part(n, sphere(1)).connector('c', {origin: [0,0,0], axis: 'Z'});
		a.mate('m', 'p.c', 'q.c', 'revolute', {limitsDeg: [0, 90]}); `
	for code, want := range map[string]string{
		hinge + `return a.solvedModel({m: 90})`:                    "",
		hinge + `return a.solvedModel({m: 91})`:                    "assembly.pose.out-of-limits",
		hinge + `return a.solvedModel({m: 91}, {validate: 'off'})`: "",
		`const s = path().circle(0, 0, 1); return s.loft(s, {spacing: 3, planes: [{plane: 'XY'}, {plane: 'XY', origin: [0,0,5]}]})`: "feature.loft.spacing-ignored",
		`try { return sphere(1).lattice() } catch { return sphere(1) }`:                                                             Unsupported,
	} {
		got := ""
		for _, d := range run(t, Job{Code: code}).Diagnostics {
			got += d.Code
		}
		equal(t, got, want)
	}
}

func TestEveryGradeHasAFinishInAnyCase(t *testing.T) {
	for _, grade := range append(keysOf(grades), keysOf(gradeAliases)...) {
		if _, ok := findFinish(grade); !ok {
			t.Errorf("%s has no finish", grade)
		}
	}
	equal(t, run(t, Job{Code: "return assembly().part('p', sphere(1), {material: 'Aluminium-6061'})"}).Parts[0].Appearance.Finish, "aluminium")
}
