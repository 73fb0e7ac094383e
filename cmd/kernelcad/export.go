package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"ksupervise/diag"
	"ksupervise/internal/cad/gates"
	"ksupervise/internal/cad/model"
	"ksupervise/internal/cad/slicer"
)

func init() { commands = append(commands, newExport) }

var exportFormats = append(slices.Clone(model.Formats), slicer.Format)

func newExport() *cobra.Command {
	var options model.ExportOptions
	var names []string
	var all, settings string
	cmd := &cobra.Command{
		Use:     "export <format> <file>",
		Short:   "Write a script's solids as " + strings.Join(exportFormats, ", "),
		Example: "  kernelcad export step plate.kcad.ts -o out/plate.step\n  kernelcad export stl box.kcad.ts --parts all -o out",
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 && !slices.Contains(exportFormats, strings.ToLower(args[0])) {
				return wrongArguments(cmd, "is missing <format> before the file: one of "+strings.Join(exportFormats, ", "))
			}
			return asInUsage(cmd, args)
		},
		ValidArgsFunction: func(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
			if len(args) == 0 {
				return exportFormats, cobra.ShellCompDirectiveNoFileComp
			}
			return nil, cobra.ShellCompDirectiveDefault
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			options.Format = strings.ToLower(args[0])
			switch {
			case !slices.Contains(exportFormats, options.Format):
				return diag.New(model.InvalidArgs, fmt.Sprintf("This kernelcad cannot export %q.", options.Format), "The formats are "+strings.Join(exportFormats, ", ")+".")
			case options.Path == "":
				return errors.New("--out is required")
			case all != "" && (all != "all" || names != nil):
				return errors.New("--parts takes only the word all, and excludes --part")
			case sameFile(args[1], options.Path):
				return errors.New("--out names the script itself")
			case options.Format == slicer.Format:
				return exportGCode(cmd, args[1], options, names, settings)
			case settings != "":
				return errors.New("--options is only for the format gcode")
			}
			m, _ := runScript(cmd, args[1]) // the error is among the diagnostics
			defer m.Close()
			switch {
			case exitCode(m.Diagnostics) != 0:
				return finish(cmd, nil, m.Diagnostics, nil)
			case all != "" || names != nil:
				return exportParts(cmd, m, options, names)
			}
			written, err := m.Export(cmd.Context(), options)
			if err == nil {
				m.Diagnostics = slices.Concat(m.Diagnostics, options.Warnings(), checkExport(cmd, m, nil))
			}
			result := fields{"bytesWritten": written.Bytes, "out": options.Path}
			return finish(cmd, result, withError(m.Diagnostics, err), func() { printWritten(cmd, written) })
		},
	}
	cmd.Flags().StringVarP(&options.Path, "out", "o", "", "the `path` to write; with --part or --parts, a directory")
	cmd.Flags().StringArrayVar(&names, "part", nil, "write the part of this `name` to a file of its own (repeats)")
	cmd.Flags().StringVar(&all, "parts", "", "`all`: write each part to a file of its own")
	cmd.Flags().BoolVar(&options.NoVerify, "no-verify", false, "write a mesh even if it is not watertight")
	cmd.Flags().StringVar(&settings, "options", "", "for gcode: `JSON` with printer, material, layerHeight, infill, supports or timeoutSeconds")
	addParamFlag(cmd)
	addJSONFlag(cmd)
	return cmd
}

func exportParts(cmd *cobra.Command, m *model.Model, options model.ExportOptions, names []string) (err error) {
	files := make([]model.Written, 1)
	if len(names) == 1 && strings.EqualFold(filepath.Ext(options.Path), "."+options.Format) {
		options.Part = names[0]
		files[0], err = m.Export(cmd.Context(), options)
	} else {
		files, err = m.ExportParts(cmd.Context(), options, names)
	}
	if err != nil {
		files = []model.Written{}
	} else {
		m.Diagnostics = append(m.Diagnostics, checkExport(cmd, m, names)...)
	}
	return finish(cmd, fields{"parts": files}, withError(m.Diagnostics, err), func() { printWritten(cmd, files...) })
}

// checkExport is for an export of those parts, or of all, that has been written.
func checkExport(cmd *cobra.Command, m *model.Model, parts []string) []*diag.Diagnostic {
	progress := progressLine()
	defer progress("")
	return gates.AfterExport(cmd.Context(), m, parts, "", progress)
}

func printWritten(cmd *cobra.Command, files ...model.Written) {
	for _, file := range files {
		printLine(cmd, "Wrote %d bytes to %s", file.Bytes, file.Path)
	}
}

func sameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}
