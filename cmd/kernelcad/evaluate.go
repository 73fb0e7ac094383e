package main

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"ksupervise/internal/cad/gates"
	"ksupervise/internal/cad/model"
)

func init() { commands = append(commands, newEvaluate) }

func newEvaluate() *cobra.Command {
	var envelope model.Envelope
	var withEnvelope bool
	cmd := &cobra.Command{
		Use:   "evaluate <file>",
		Short: "Run a script, build its solids and report what is wrong",
		Args:  asInUsage,
		RunE: func(cmd *cobra.Command, args []string) error {
			options := scriptOptions(cmd)
			switch samples := cmd.Flag("samples-per-mate").Changed; {
			case samples && (envelope.SamplesPerMate < 1 || envelope.SamplesPerMate > 1024):
				return errors.New("--samples-per-mate must be from 1 to 1024")
			case withEnvelope:
				options.Envelope = &envelope
			case samples || envelope.Combinatorial:
				return errors.New("--samples-per-mate and --combinatorial need --envelope")
			}
			return evaluate(cmd, args[0], options)
		},
	}
	cmd.Flags().BoolVar(&withEnvelope, "envelope", false, "also move each mate through its limits, and exit with 2 if parts collide")
	cmd.Flags().IntVar(&envelope.SamplesPerMate, "samples-per-mate", 0, "with --envelope: check `n` poses of each mate (default: its two limits)")
	cmd.Flags().BoolVar(&envelope.Combinatorial, "combinatorial", false, "with --envelope: also check every combination of limits")
	addParamFlag(cmd)
	addJSONFlag(cmd)
	return cmd
}

func evaluate(cmd *cobra.Command, file string, options model.Options) error {
	m, _ := model.Run(cmd.Context(), model.Source{File: file}, options) // the error is among the diagnostics
	defer m.Close()
	progress := progressLine()
	diagnostics := slices.Concat(m.Diagnostics, gates.All(cmd.Context(), m, progress))
	progress("")
	unread := len(m.Features) == 0 && len(m.Diagnostics) == 1 && m.Diagnostics[0].Code == model.FileRead
	if !wantsJSON(cmd) && !unread {
		printLine(cmd, "Features: %d", len(m.Features))
	}
	result, ok := fields{"featureCount": len(m.Features)}, func() { printLine(cmd, "OK") }
	if options.Envelope == nil || exitCode(diagnostics) != 0 {
		return finish(cmd, result, diagnostics, ok)
	}
	found, poses := m.CheckEnvelopes(cmd.Context())
	if result["envelopeSampleCount"] = poses; !wantsJSON(cmd) {
		printLine(cmd, "Poses checked: %d", poses)
	}
	err := finish(cmd, result, append(diagnostics, found...), ok)
	if errors.Is(err, exitStatus(1)) {
		return exitStatus(2)
	}
	return err
}
