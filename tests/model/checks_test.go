package model

import (
	"strings"
	"testing"

	"ksupervise/tests/harness"
)

func TestExportSaysWhatFailedAndWhatIsLeftOut(t *testing.T) {
	t.Parallel()
	lab := harness.NewLab(t)
	lab.Write("arm.kcad.ts", `dfmSpec({minWall: 3});
const arm = box(50, 10, 2).threadedHole('top', {u: 15, spec: 'M3', depth: 'through'}).datum('A', 'bottom').tolerance({type: 'flatness', value: 0.1, face: 'top'});
box(50, 10, 2).feaStudy({material: 'pla', fixed: 'left', loads: [{faces: 'right', force: [0, 0, -30]}], minSafetyFactor: 2, meshSize: 5});
return {arm, block: box(9, 9, 9).translate(0, 20, 0)};`)
	const leftOut = "leaves out: datum (1), tolerance (1), thread (1)"
	lab.Sh("ksupervise kernelcad export step arm.kcad.ts -o arm.step && test -s arm.step").Exit(0).NoAlarm().
		Says("WARN [dfm.wall.too-thin]", "WARN [fea.safety-factor.below-min]", "does not pass its own checks", leftOut)

	lab.Env = append(lab.Env, "KERNELCAD_FEA_GATE=off")
	if r := lab.Sh("kernelcad export stl arm.kcad.ts --part block -o block.stl").Exit(0).Says("WARN [fea.gate.skipped]"); strings.Contains(r.Stderr, "leaves out") {
		t.Errorf("the block has no tolerance: %s", r.Stderr)
	}
	const call = `{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "export", "arguments": {"file": "arm.kcad.ts", "target": "part", "output_dir": "parts"}}}`
	lab.Write("call.json", call+"\n")
	lab.Sh("kernelcad mcp <call.json").Exit(0).Prints(`"ok":true`, "dfm.wall.too-thin", leftOut)
}

func TestEvaluateWithEnvelope(t *testing.T) {
	t.Parallel()
	lab := harness.NewLab(t)
	// The slider is inside the wall from 10 to 25 mm.
	lab.Write("slide.kcad.ts", `const at = (x) => ({connectors: {c: {origin: [x, 0, 0], axis: 'x'}}});
return assembly().part('wall', box(5, 10, 10), at(-20)).part('slider', box(10, 10, 10), at(0))
	.mate('travel', 'wall.c', 'slider.c', 'prismatic', {limitsMm: [0, param('end', 15)]}).model();`)
	lab.Sh("kernelcad evaluate slide.kcad.ts").Exit(0)
	lab.Sh("kernelcad evaluate slide.kcad.ts --envelope").Exit(2).Says("ERROR [assembly.interference.overlap]", "With travel = 15")
	lab.Sh("kernelcad evaluate slide.kcad.ts --envelope --param end=30 --json").Exit(0).Prints(`"envelopeSampleCount": 3`)
	lab.Sh("kernelcad evaluate slide.kcad.ts --envelope --param end=30 --samples-per-mate 3").Exit(2).Says("With travel = 15")
	lab.Sh("kernelcad evaluate slide.kcad.ts --combinatorial").Exit(2).Says("need --envelope")
	lab.Sh("echo 'return box(1, 1, 1)' >a.ts; kernelcad evaluate a.ts --envelope").Exit(0).Says("no envelope to check")
	lab.Sh("echo 'return box(1, 1)' >a.ts; kernelcad evaluate a.ts --envelope").Exit(1)
}

func TestAnAssumedUnitIsADiagnostic(t *testing.T) {
	t.Parallel()
	lab := harness.NewLab(t)
	lab.Write("old.svg", `<svg xmlns="http://www.w3.org/2000/svg" xmlns:inkscape="urn:x" inkscape:version="0.48" height="900"><rect width="141.7323" height="70.8661"/></svg>`)
	lab.Write("a.ts", "return (await lib.fromSVG('old.svg', param('given', false).value ? {units: 'px90'} : {}))[0].extrude(1)")
	lab.Sh("kernelcad parts a.ts").Exit(0).Says("WARN [feature.import.unit-assumed]", "units: 'px90'")
	if r := lab.Sh("kernelcad parts a.ts --param given=true").Exit(0).Prints("40 x 20 x 1 mm"); r.Stderr != "" {
		t.Error(r.Stderr)
	}
}
