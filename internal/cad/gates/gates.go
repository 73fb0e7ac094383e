// Package gates makes the checks that a script declares for its model, which every evaluation enforces.
package gates

import (
	"context"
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
