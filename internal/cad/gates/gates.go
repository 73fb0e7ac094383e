// Package gates makes the checks that a script declares for its model, which every evaluation enforces.
package gates

import (
	"context"
	"fmt"
	"slices"

	"ksupervise/diag"
	"ksupervise/internal/cad/dfm"
	"ksupervise/internal/cad/fea"
	"ksupervise/internal/cad/model"
)

// All returns what is wrong by a model's solvedModel calls, its dfmSpec and its studies with a safety factor.
func All(ctx context.Context, m *model.Model, progress func(stage string)) []*diag.Diagnostic {
	return slices.Concat(m.CheckFit(ctx), WithoutFit(ctx, m, progress))
}

// WithoutFit is All without the overlaps, contacts and clearances of solvedModel.
func WithoutFit(ctx context.Context, m *model.Model, progress func(stage string)) []*diag.Diagnostic {
	return slices.Concat(dfm.Gate(ctx, m), fea.Gate(ctx, m, progress))
}

// AfterExport returns what whoever gets an exported file must know: which of the script's checks
// failed or were not made, and what the file leaves out. The file is written, so none is an error.
// parts and featureID say what was exported, as for Model.LeftOut.
func AfterExport(ctx context.Context, m *model.Model, parts []string, featureID string, progress func(stage string)) []*diag.Diagnostic {
	found := All(ctx, m, progress)
	for _, d := range found {
		if d.Severity == diag.Error {
			d.Severity, d.Message = diag.Warn, "The export was written, but the script does not pass its own checks. "+d.Message
		}
	}
	for _, study := range m.Studies {
		if study.MinSafetyFactor == 0 {
			d := diag.New("fea.gate.skipped", fmt.Sprintf("Study %q was not solved, because it has no minSafetyFactor.", study.Name), "Give it one, or solve it with kernelcad fea or the tool run_fea.")
			d.Severity, d.FeatureID, d.ScriptLocation = diag.Info, study.FeatureID, study.Location
			found = append(found, d)
		}
	}
	return append(found, m.LeftOut(parts, featureID)...)
}
