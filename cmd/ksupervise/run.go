package main

import (
	"errors"
	"fmt"
	"strings"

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
fails or will not start, 126 if the command cannot run, 127 if it is not found.

Settings also come from KERNELCAD_WORKSPACE, KERNELCAD_SANDBOX_READ_PATHS and
KERNELCAD_SANDBOX_ALLOW_LOOPBACK, under the ceiling /etc/ksupervise/policy.toml.
Logs and their key are in $XDG_STATE_HOME/ksupervise (~/.local/state/ksupervise).
The manual is installed in share/doc/ksupervise, beside this program's bin.`,
		Example: `  ksupervise kernelcad export step plate.kcad.ts -o out/plate.step
  ksupervise --read /srv/step-library gmsh -3 part.geo`,
		DisableFlagsInUseLine: true,
		Args:                  needCommand,
		ValidArgsFunction:     completeCommand,
		RunE:                  func(cmd *cobra.Command, argv []string) error { return o.start(cmd, argv, isKernelcadServer(argv)) },
	}
	o.addRunFlags(cmd)
	o.addAskFlag(cmd)
	return cmd
}

// start runs argv; a server runs behind the MCP wrapper.
func (o *options) start(cmd *cobra.Command, argv []string, server bool) error {
	config, err := o.config(cmd, argv)
	if err != nil {
		return err
	}
	run := session.Run
	if server {
		run = session.RunMCP
	} else if o.ask {
		return errors.New("--ask is for an MCP server: ksupervise mcp --ask -- SERVER")
	}
	status, err := run(config)
	if errors.Is(err, session.ErrNotFound) {
		if meant := likelyMeant(cmd.Root(), argv[0]); meant != "" {
			err = fmt.Errorf("%w; you may mean `%s`", err, meant)
		}
	}
	return exit(status, err)
}

// likelyMeant returns a command of ours that word may be a slip for, or "".
func likelyMeant(root *cobra.Command, word string) string {
	if word == "version" {
		return root.Name() + " --version"
	}
	audit, _, _ := root.Find([]string{"audit"})
	for _, parent := range []*cobra.Command{root, audit} {
		parent.SuggestionsMinimumDistance = 2
		if names := parent.SuggestionsFor(word); len(names) > 0 && len(word) > 4 {
			return parent.CommandPath() + " " + names[0]
		}
	}
	return ""
}

// completeCommand offers kernelcad as the command, and then files.
func completeCommand(_ *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if len(args) == 0 && strings.HasPrefix("kernelcad", typed) {
		return []string{"kernelcad"}, cobra.ShellCompDirectiveDefault
	}
	return nil, cobra.ShellCompDirectiveDefault
}
