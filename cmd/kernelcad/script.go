package main

import (
	"github.com/spf13/cobra"

	"ksupervise/diag"
	"ksupervise/internal/cad/model"
)

// runScript runs a script file, for a command that has the --param flag. The model is never nil, and must be closed.
func runScript(cmd *cobra.Command, file string) (*model.Model, error) {
	return model.Run(cmd.Context(), model.Source{File: file}, scriptOptions(cmd))
}

func scriptOptions(cmd *cobra.Command) model.Options {
	return model.Options{Params: cmd.Flag("param").Value.(params), Check: guard.Asset, Console: cmd.ErrOrStderr()}
}

// withError returns the diagnostics, and err's if there is one.
func withError(diagnostics []*diag.Diagnostic, err error) []*diag.Diagnostic {
	if err == nil {
		return diagnostics
	}
	return append(diagnostics, model.Diagnose(err))
}
