package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"ksupervise/internal/cad/model"
	"ksupervise/internal/cad/slicer"
)

// exportGCode is the export command for the format gcode. settings is the text of --options.
func exportGCode(cmd *cobra.Command, file string, target model.ExportOptions, parts []string, settings string) error {
	var options map[string]any
	if settings != "" {
		if err := json.Unmarshal([]byte(settings), &options); err != nil {
			return fmt.Errorf("--options is not a JSON object: %w", err)
		}
	}
	if len(parts) > 1 || cmd.Flag("parts").Changed {
		return errors.New("the format gcode is one file: slice the whole model, or one --part")
	} else if len(parts) == 1 {
		target.Part = parts[0]
	}
	m, _ := runScript(cmd, file) // the error is among the diagnostics
	defer m.Close()
	if exitCode(m.Diagnostics) != 0 {
		return finish(cmd, nil, m.Diagnostics, nil)
	}
	r, err := slicer.Export(cmd.Context(), m, target, options)
	if err != nil {
		return finish(cmd, nil, withError(m.Diagnostics, err), nil)
	}
	return finish(cmd, fields{"bytesWritten": r.Bytes, "out": target.Path, "gcodeStats": r.Stats}, slices.Concat(m.Diagnostics, r.Warnings, checkExport(cmd, m, parts)), func() {
		printWritten(cmd, model.Written{Path: target.Path, Bytes: r.Bytes})
		printLine(cmd, "%d layers to %g mm, %.4g g of filament (%.4g m), about %v", r.Stats.Layers, r.Stats.MaxZ, r.Stats.Grams, r.Stats.Meters, time.Duration(r.Stats.Seconds)*time.Second)
	})
}
