package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"ksupervise/diag"
	"ksupervise/internal/cad/collab"
	"ksupervise/internal/cad/model"
)

func init() { commands = append(commands, newCollabCommand) }

func newCollabCommand() *cobra.Command {
	var options collab.Options
	check := &cobra.Command{
		Use:     "check",
		Short:   "Merge two versions of a script by features and parameters, and check the result",
		Example: `  kernelcad collab check --file plate.kcad.ts --base "$(git merge-base main mine)" --head main --yours mine --out merged.kcad.ts`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			for _, name := range []string{"file", "base", "head", "yours"} {
				if cmd.Flag(name).Value.String() == "" {
					return fmt.Errorf("--%s is needed", name)
				}
			}
			options.Guard, options.Progress = guard, progressLine()
			report, err := collab.Check(cmd.Context(), options)
			options.Progress("")
			if err != nil {
				return collabFailed(cmd, model.Diagnose(err))
			}
			if wantsJSON(cmd) {
				err = printJSON(cmd, report)
			} else {
				printCollab(cmd, report, options.Out)
			}
			if err == nil && report.Status != "pass" {
				return exitStatus(1)
			}
			return err
		},
	}
	flags := check.Flags()
	flags.StringVar(&options.File, "file", "", "the `script`, inside the git repository of the current directory")
	flags.StringVar(&options.Base, "base", "", "the git `ref` that both sides started from")
	flags.StringVar(&options.Head, "head", "", "the git `ref` to merge into")
	flags.StringVar(&options.Yours, "yours", "", "your version: a git `ref`, or a directory such as . for the working tree")
	flags.StringVarP(&options.Out, "out", "o", "", "write the merged script to this `file`, if the check passes")
	addJSONFlag(check)
	return group("collab", "Combine several people's changes to a script", check)
}

// collabFailed reports a check that could not be made. A refusal ends as in any other command.
func collabFailed(cmd *cobra.Command, d *diag.Diagnostic) error {
	if diag.IsRefusal(d.Code) {
		return d
	}
	if guard.Veto(0, d) != nil {
		return finish(cmd, nil, []*diag.Diagnostic{d}, nil)
	}
	if wantsJSON(cmd) {
		return cmp.Or(printJSON(cmd, fields{"status": "error", "error": d.Message, "diagnostics": []*diag.Diagnostic{d}}), error(exitStatus(1)))
	}
	printLine(cmd, "collab check: ERROR")
	printDiagnostics(cmd, []*diag.Diagnostic{d})
	return exitStatus(1)
}

func printCollab(cmd *cobra.Command, r *collab.Report, out string) {
	printLine(cmd, "collab check: %s", strings.ToUpper(r.Status))
	for _, c := range r.Merge.Conflicts {
		printLine(cmd, "  [%s] %s", c.Code, c.Message)
	}
	if r.Gate == nil {
		return
	}
	for _, change := range r.Merge.Rebased {
		printLine(cmd, "  yours: %s %s", change.Op, change.Target)
	}
	for _, f := range r.Gate.Preexisting {
		printLine(cmd, "  as before: %s", f.Message)
	}
	for _, f := range r.Gate.Reasons {
		place := ""
		if f.Line > 0 {
			place = fmt.Sprintf("merged line %d: ", f.Line)
		}
		printLine(cmd, "  [%s] %s%s", f.Code, place, f.Message)
	}
	if r.Status == "pass" && out != "" {
		printLine(cmd, "Wrote %s", out)
	}
}
