package main

import (
	"errors"

	"github.com/spf13/cobra"

	"ksupervise/internal/session"
)

func needCommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return errors.New("no command to run; see " + cmd.CommandPath() + " --help")
	}
	return nil
}

func newRun() *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:   "run [flags] [--] COMMAND [ARG...]",
		Short: "Run a command inside one workspace and off the network",
		Long: `Run a command, and everything that it starts, inside one workspace directory
and off the network. Each refusal is explained on stderr, and the run leaves a
signed audit log.

The exit status is the command's own, 128+n after signal n, 125 if ksupervise
fails or will not start, 126 if the command cannot run, 127 if it is not found.`,
		Example: `  ksupervise kernelcad export step plate.kcad.ts -o out/plate.step
  ksupervise --read /srv/step-library gmsh -3 part.geo`,
		DisableFlagsInUseLine: true,
		Args:                  needCommand,
		RunE:                  func(cmd *cobra.Command, argv []string) error { return o.start(cmd, argv, isKernelcadServer(argv)) },
	}
	o.addRunFlags(cmd)
	return cmd
}

// start runs argv; a server runs behind the MCP wrapper.
func (o *options) start(cmd *cobra.Command, argv []string, server bool) error {
	config, err := o.config(cmd, argv)
	if err != nil {
		return err
	}
	if server {
		return exit(session.RunMCP(config))
	}
	return exit(session.Run(config))
}
