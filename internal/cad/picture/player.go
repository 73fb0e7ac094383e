package picture

import (
	"context"

	"ksupervise/diag"
	"ksupervise/render"
	"ksupervise/supervisor/inside"
)

// StartPlayer starts a browser. If it has to run without its own sandbox, that
// goes into the audit log and is added to diagnostics.
func StartPlayer(ctx context.Context, diagnostics *[]*diag.Diagnostic) (*render.Player, error) {
	return render.Start(ctx, func(text string) {
		inside.Notice(text)
		*diagnostics = append(*diagnostics, &diag.Diagnostic{Target: diag.Target, Code: "render.browser.no-sandbox", Severity: diag.Info, Message: text})
	})
}
