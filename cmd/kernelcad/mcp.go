package main

import (
	"github.com/spf13/cobra"

	"ksupervise/mcpserver"
)

func init() { commands = append(commands, newMCPCommand) }

func newMCPCommand() *cobra.Command {
	var cloud bool
	cmd := &cobra.Command{
		Use:     "mcp",
		Short:   "Serve the modelling tools to an agent, over MCP on stdin and stdout",
		Example: "  ksupervise kernelcad mcp --workspace /srv/cad",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cloud {
				return notBuilt("kernelcad mcp --cloud", "a hosted service")
			}
			return mcpserver.Serve(cmd.Context(), mcpserver.Config{Version: version, Guard: guard}, cmd.InOrStdin(), cmd.OutOrStdout())
		},
	}
	cmd.Flags().BoolVar(&cloud, "cloud", false, "not in this build, which has no hosted service")
	cmd.Flags().String("token", "", "no effect: it is for --cloud")
	return cmd
}
