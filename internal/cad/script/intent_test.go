package script

import (
	"strings"
	"testing"

	"ksupervise/diag"
)

func TestIntentsMustNameWhatExists(t *testing.T) {
	t.Parallel()
	const gears = `a.transmission('t', {kind: 'gear-pair', sourceMate: 'm', drivenMates: ['n'], path: ['q', 'r']}); `
	for code, want := range map[string]string{
		arm + gears: "",
		// The mates may come later.
		rig + gears + `a.mate('m', 'p.o', 'q.o', 'revolute').mate('n', 'p.e', 'r.o', 'revolute'); `: "",
		rig + gears: "assembly.transmission.mate-missing assembly.part.floating",
		rig + gears + `a.mate('m', 'p.o', 'q.o', 'revolute').mate('n', 'p.e', 'r.o', 'fastened'); `: "assembly.transmission.mate-fixed",
		arm + `a.transmission('t', {sourceMate: 'm', drivenMates: ['n'], path: ['q', 'belt']}); `:   "assembly.transmission.part-missing",
		arm + `a.mechanicalJoint('j', {mate: 'elbow', output: 'r'}); `:                              "assembly.declaration.mate-missing",
		arm + `a.physicalUseCase('u', {loads: [{part: 'hand', force: [0, 0, 1]}]}); `:               "assembly.declaration.part-missing",
	} {
		var codes []string
		for _, d := range run(t, Job{Code: code + "return a.model()"}).Diagnostics {
			if d.Severity == diag.Warn {
				codes = append(codes, d.Code)
			}
		}
		equal(t, strings.Join(codes, " "), want)
	}
}
