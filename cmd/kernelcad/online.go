package main

import (
	"github.com/spf13/cobra"

	"ksupervise/diag"
	"ksupervise/internal/cad/sandbox"
)

// The commands here need a hosted service. They exist, and take any
// flags, so that users of the Node kernelCAD get an answer and not "unknown command".
func init() { commands = append(commands, newStatsCommand, newTelemetryCommand) }

// notBuilt is the error for something that this build lacks.
func notBuilt(what, lacks string) error {
	return diag.New(sandbox.NotBuilt, what+" needs "+lacks+", and this build has none.", "The Node kernelCAD has it.")
}

// unavailable returns a command that only says what it lacks.
func unavailable(use, lacks string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   use,
		Short: "Not in this build: it needs " + lacks,
		Args:  cobra.ArbitraryArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return notBuilt(cmd.CommandPath(), lacks) },

		FParseErrWhitelist: cobra.FParseErrWhitelist{UnknownFlags: true},
	}
	addJSONFlag(cmd)
	return cmd
}

// saying returns a command that prints one line.
func saying(use, short, line string) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, Run: func(cmd *cobra.Command, _ []string) { printLine(cmd, "%s", line) }}
}

func newStatsCommand() *cobra.Command { return unavailable("stats", "a hosted service") }

func newTelemetryCommand() *cobra.Command {
	const disabled = "telemetry: disabled (this build collects and sends nothing)"
	return group("telemetry", "This build collects and sends nothing",
		saying("status", "Say that telemetry is off", disabled),
		saying("disable", "Leave telemetry off", disabled),
		unavailable("enable", "a hosted service"),
		unavailable("reset", "a hosted service"))
}
