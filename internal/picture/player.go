package picture

import (
	"context"

	"ksupervise/diag"
	"ksupervise/render"
)

// StartPlayer starts a browser for a scene that is not a model. If it has to run
// without its own sandbox, that goes into the audit log and is added to diagnostics.
func StartPlayer(ctx context.Context, diagnostics *[]*diag.Diagnostic) (*render.Player, error) {
	return Style{Notice: func(text string) {
		*diagnostics = append(*diagnostics, &diag.Diagnostic{Target: diag.Target, Code: "render.browser.no-sandbox", Severity: diag.Info, Message: text})
	}}.start(ctx)
}
