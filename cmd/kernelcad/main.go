// Command kernelcad builds, measures and exports solids from .kcad.ts scripts.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

// version is set by the linker.
var version = "dev"

// commands make the subcommands. Each command's file adds its own in an init function.
var commands []func() *cobra.Command

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:           "kernelcad",
		Short:         "Build, measure and export solids from .kcad.ts scripts",
		Version:       version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.CompletionOptions.DisableDefaultCmd = true
	addSandbox(root)
	for _, command := range commands {
		root.AddCommand(command())
	}
	return root
}

// group returns a command that only holds others.
func group(name, short string, members ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.AddCommand(members...)
	return cmd
}

func main() { os.Exit(run(os.Args[1:])) }

// run runs one command and returns its exit status. A signal ends the
// command's context, so that it can stop its helpers and remove its files.
func run(args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	root := newRoot()
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	return conclude(cmd, err)
}
