package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

func newMCP() *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:   "mcp [flags] -- SERVER [ARG...]",
		Short: "Run a stdio MCP server, and explain refusals to its agent",
		Long: `Run any stdio MCP server as "ksupervise run" would, but starting in the
workspace. The agent is told the constraints, a refusal arrives in the result
of the tool call that was running, and each call is in the audit log.

"ksupervise kernelcad mcp" implies this command.`,
		Example:               `  ksupervise mcp --workspace /srv/cad -- mcp-server-filesystem /srv/cad`,
		DisableFlagsInUseLine: true,
		Args:                  needCommand,
		RunE:                  func(cmd *cobra.Command, argv []string) error { return o.start(cmd, argv, true) },
	}
	o.addRunFlags(cmd)
	o.addAskFlag(cmd)
	return cmd
}

// isKernelcadServer reports whether argv starts kernelCAD's MCP server, rather than asking for its help.
func isKernelcadServer(argv []string) bool {
	if !isKernelcad(argv) || slices.Contains(argv, "--help") || slices.Contains(argv, "-h") {
		return false
	}
	for i := 1; i < len(argv); i++ {
		if argv[i] == "--workspace" {
			i++
		} else if !strings.HasPrefix(argv[i], "-") {
			return argv[i] == "mcp"
		}
	}
	return false
}
