package main

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"ksupervise/internal/cad/doctor"
)

func init() { commands = append(commands, newDoctor) }

func newDoctor() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "List the helper programs' versions, and check a known volume, picture and beam deflection",
		Args:  asInUsage,
		RunE: func(cmd *cobra.Command, _ []string) error {
			progress := progressLine()
			r, err := doctor.Run(cmd.Context(), progress)
			progress("")
			if err != nil {
				return err
			}
			if !wantsJSON(cmd) { // also if a check fails
				printDoctor(cmd, r)
			}
			result := fields{"kernelcad": version, "sandbox": guard != nil, "helpers": r.Helpers, "checks": r.Checks}
			return finish(cmd, result, r.Diagnostics, func() { printLine(cmd, "All checks passed.") })
		},
	}
	addJSONFlag(cmd)
	return cmd
}

func printDoctor(cmd *cobra.Command, r *doctor.Report) {
	mode := "off"
	if guard != nil {
		mode = "on"
	}
	printLine(cmd, "kernelcad %s, sandbox mode %s", version, mode)
	printLine(cmd, "")
	for _, h := range r.Helpers {
		printLine(cmd, "%-13s %-22s %-17s %s", h.Name, h.NeededFor, cmp.Or(h.Version, h.Status), cmp.Or(h.Problem, h.Path))
	}
	printLine(cmd, "")
	for _, c := range r.Checks {
		verdict, got := "FAILED", "nothing"
		if c.OK {
			verdict = "ok"
		}
		if c.Got != nil {
			got = fmt.Sprintf("%.7g %s", *c.Got, c.Unit)
		}
		printLine(cmd, "%-13s %-7s got %s; expected %.7g ± %g %%", c.Name, verdict, got, c.Expected, c.Tolerance)
	}
}
