package main

import (
	"slices"

	"github.com/spf13/cobra"

	"ksupervise/internal/cad/gates"
	"ksupervise/internal/cad/model"
)

func init() { commands = append(commands, newEvaluate) }

func newEvaluate() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "evaluate <file>",
		Short: "Run a script, build its solids and report what is wrong",
		Args:  asInUsage,
		RunE: func(cmd *cobra.Command, args []string) error {
			m, _ := runScript(cmd, args[0]) // the error is among the diagnostics
			defer m.Close()
			progress := progressLine()
			diagnostics := slices.Concat(m.Diagnostics, gates.All(cmd.Context(), m, progress))
			progress("")
			unread := len(m.Features) == 0 && len(m.Diagnostics) == 1 && m.Diagnostics[0].Code == model.FileRead
			if !wantsJSON(cmd) && !unread {
				printLine(cmd, "Features: %d", len(m.Features))
			}
			return finish(cmd, fields{"featureCount": len(m.Features)}, diagnostics, func() { printLine(cmd, "OK") })
		},
	}
	addParamFlag(cmd)
	addJSONFlag(cmd)
	return cmd
}
