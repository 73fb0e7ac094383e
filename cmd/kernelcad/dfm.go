package main

import (
	"github.com/spf13/cobra"

	"ksupervise/internal/cad/dfm"
)

func init() { commands = append(commands, newDFM) }

func newDFM() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "dfm <file>",
		Short: "Check a script's parts against its dfmSpec",
		Args:  asInUsage,
		RunE: func(cmd *cobra.Command, args []string) error {
			m, _ := runScript(cmd, args[0]) // after an error there are no parts, and it is among the diagnostics
			defer m.Close()
			report := dfm.Empty()
			if len(m.Parts) > 0 {
				report = dfm.Check(cmd.Context(), m)
			}
			if !wantsJSON(cmd) {
				printDFM(cmd, report)
			}
			return finish(cmd, report.Fields(), append(m.Diagnostics, report.Diagnostics...), func() { printLine(cmd, "OK") })
		},
	}
	addParamFlag(cmd)
	addJSONFlag(cmd)
	return cmd
}

func printDFM(cmd *cobra.Command, report *dfm.Report) {
	for _, pair := range report.Clearance {
		switch {
		case pair.Distance == nil:
			printLine(cmd, "%s and %s: %s, so not checked", pair.A, pair.B, pair.Status)
		case pair.Exact:
			printLine(cmd, "%s and %s: %s, %g mm apart", pair.A, pair.B, pair.Status, *pair.Distance)
		}
	}
	for _, walls := range report.Walls {
		if walls.Thinnest != nil {
			printLine(cmd, "%s: the thinnest wall is %g mm", walls.Part, *walls.Thinnest)
		}
	}
	for _, voids := range report.Voids {
		if voids.Openings != nil {
			printLine(cmd, "%s: the channel has %d openings", voids.Part, *voids.Openings)
		}
	}
}
