package picture

import (
	"context"

	"ksupervise/internal/cad/model"
	"ksupervise/render"
)

// Whole returns the scene of all parts, as a picture without options shows them.
func Whole(ctx context.Context, m *model.Model) (render.Scene, error) { return Style{}.scene(ctx, m) }
