package main

import (
	"encoding/json"
	"strings"

	"github.com/spf13/cobra"

	"ksupervise/diag"
	"ksupervise/internal/model"
)

// addParamFlag gives a command that calls runScript the --param flag.
func addParamFlag(cmd *cobra.Command) {
	cmd.Flags().StringArray("param", nil, "set a parameter, as `name=value` (repeatable)")
}

// runScript runs a script file. The model is never nil, and must be closed.
func runScript(cmd *cobra.Command, file string) (*model.Model, error) {
	options := model.Options{Params: map[string]any{}, Check: guard.Asset, Console: cmd.ErrOrStderr()}
	settings, _ := cmd.Flags().GetStringArray("param") // not every command has it
	for _, setting := range settings {
		name, text, _ := strings.Cut(setting, "=")
		var value any
		if json.Unmarshal([]byte(text), &value) != nil {
			value = text
		}
		options.Params[name] = value
	}
	return model.Run(cmd.Context(), model.Source{File: file}, options)
}

// withError returns the diagnostics, and err's if there is one.
func withError(diagnostics []*diag.Diagnostic, err error) []*diag.Diagnostic {
	if err == nil {
		return diagnostics
	}
	return append(diagnostics, model.Diagnose(err))
}
