package picture

import (
	"fmt"
	"os"

	"ksupervise/decide/policy"
	"ksupervise/diag"
	"ksupervise/internal/cad/model"
	"ksupervise/internal/cad/sandbox"
)

func invalid(hint, format string, args ...any) error {
	return diag.New(model.InvalidArgs, fmt.Sprintf(format, args...), hint)
}

func warning(code, hint, format string, args ...any) *diag.Diagnostic {
	d := diag.New(code, fmt.Sprintf(format, args...), hint)
	d.Severity = diag.Warn
	return d
}

// diagnosed returns err as a *diag.Diagnostic, or nil.
func diagnosed(err error) error {
	if err == nil {
		return nil
	}
	return model.Diagnose(err)
}

// offline is the error for something that would have to be loaded from a URL or a file.
func offline(source, what, hint string) error {
	if sandbox.IsRemote(source) && os.Getenv(policy.EnvSandbox) == "1" {
		return sandbox.RefuseURL("render "+what, source, hint)
	}
	return invalid(hint, "This build cannot load the %s %s: it has only those that are built in.", what, source)
}
