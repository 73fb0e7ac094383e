package main

import (
	"errors"
	"fmt"
	"math"

	"github.com/spf13/cobra"

	"ksupervise/diag"
	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/model"
)

func init() { commands = append(commands, newInspect, newImportSTEP) }

func newInspect() *cobra.Command {
	step := &cobra.Command{
		Use:   "step <file>",
		Short: "Measure the solids of a STEP file, and find their holes",
		Args:  asInUsage,
		RunE: func(cmd *cobra.Command, args []string) error {
			report, err := model.InspectSTEP(cmd.Context(), args[0], guard.Asset)
			if err != nil {
				return err
			}
			return finish(cmd, fields{"report": report}, nil, func() { printSTEP(cmd, report) })
		},
	}
	addJSONFlag(step)
	inspect := &cobra.Command{
		Use:   "inspect",
		Short: "Measure a CAD file",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return errors.New("inspect needs a subject: inspect step <file>")
		},
	}
	inspect.AddCommand(step)
	return inspect
}

func printWarnings(cmd *cobra.Command, warnings []string) {
	for _, warning := range warnings {
		printLine(cmd, "Warning: %s", warning)
	}
}

func printSTEP(cmd *cobra.Command, report *model.STEPReport) {
	printWarnings(cmd, report.Warnings)
	printLine(cmd, "Solids: %d", report.SolidCount)
	for _, s := range report.Solids {
		printLine(cmd, "Solid %d %q: %s, %.1f mm3, %d faces, %d holes", s.Index, s.Name, sizeText(s.Bounds), s.Volume, s.FaceCount, len(s.Holes))
		for _, h := range s.Holes {
			printLine(cmd, "  %s hole, diameter %v, depth %v, at %s along %s", h.Kind, micron(h.Diameter), micron(h.Depth), pointText(h.Origin), pointText(h.Direction))
		}
	}
}

// micron rounds to three decimals, without a negative zero.
func micron(mm float64) float64 { return float64(int64(math.Round(mm*1000))) / 1000 }

func pointText(p mesh.Vec) string {
	return fmt.Sprintf("(%v, %v, %v)", micron(p[0]), micron(p[1]), micron(p[2]))
}

func sizeText(box mesh.Box) string {
	size := box.Size()
	return fmt.Sprintf("%v x %v x %v mm", micron(size[0]), micron(size[1]), micron(size[2]))
}

func newImportSTEP() *cobra.Command {
	var out, name string
	cmd := &cobra.Command{
		Use:   "import-step <in>",
		Short: "Turn a STEP file into a script and its parts",
		Args:  asInUsage,
		RunE: func(cmd *cobra.Command, args []string) error {
			if out == "" {
				return errors.New("--out is required")
			}
			bundle, err := model.ImportSTEP(cmd.Context(), args[0], out, name, guard.Asset)
			if err != nil {
				d := model.Diagnose(err)
				if diag.IsRefusal(d.Code) {
					return d
				}
				return finish(cmd, fields{"error": fields{"code": d.Code, "message": d.Message}}, []*diag.Diagnostic{d}, nil)
			}
			return finish(cmd, fields{"bundle": bundle, "warnings": append([]string{}, bundle.Warnings...)}, nil, func() {
				printWarnings(cmd, bundle.Warnings)
				printLine(cmd, "Wrote %s: %d parts, %d of them different", bundle.Script, bundle.OccurrenceCount, bundle.DefinitionCount)
			})
		},
	}
	cmd.Flags().StringVarP(&out, "out", "o", "", "the `directory` to create")
	cmd.Flags().StringVar(&name, "name", "", "the `name` of the script and its assembly (default: the file's)")
	addJSONFlag(cmd)
	return cmd
}
