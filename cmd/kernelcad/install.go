package main

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"ksupervise/diag"
	"ksupervise/internal/cad/clientconfig"
	"ksupervise/internal/cad/model"
	"ksupervise/internal/cad/safefile"
)

func init() { commands = append(commands, newInstallCommand) }

func newInstallCommand() *cobra.Command {
	var (
		server           serverCommand
		configDir, token string
		dryRun           bool
	)
	cmd := &cobra.Command{
		Use:   "install",
		Short: "Add the supervised MCP server to a client's configuration",
		Long: `Add the supervised MCP server to a client's configuration, and keep everything else in that file.

The server's workspace is given with --server-workspace, because --workspace would put
this command itself into a sandbox, where it is refused.

The server runs with --keep, so that ksupervise audit restore can take back what an agent did.

Flags such as --read and --hide go to the server's ksupervise. Those that it has already
are kept; to take one away, edit the client's file.`,
		Example: "  kernelcad install --claude-code --server-workspace /srv/cad",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if token != "" {
				return notBuilt("kernelcad install --token", "a hosted service")
			}
			client, err := chosenClient(cmd)
			if err != nil {
				return err
			}
			return install(cmd, client, configDir, &server, dryRun)
		},
	}
	flags := cmd.Flags()
	for _, client := range clientconfig.Clients {
		flags.Bool(client.Flag, false, "configure "+client.Name)
	}
	server.addFlags(flags)
	flags.StringVar(&configDir, "config-dir", "", "the `directory` that holds the client's file, if not the usual one")
	flags.BoolVar(&dryRun, "dry-run", false, "say what would be written, and write nothing")
	flags.StringVar(&token, "token", "", "not in this build, which has no hosted service")
	return cmd
}

func chosenClient(cmd *cobra.Command) (clientconfig.Client, error) {
	var (
		chosen []clientconfig.Client
		flags  []string
	)
	for _, client := range clientconfig.Clients {
		flags = append(flags, "--"+client.Flag)
		if set, _ := cmd.Flags().GetBool(client.Flag); set {
			chosen = append(chosen, client)
		}
	}
	if len(chosen) != 1 {
		return clientconfig.Client{}, errors.New("give exactly one of " + strings.Join(flags, ", "))
	}
	return chosen[0], nil
}

func install(cmd *cobra.Command, client clientconfig.Client, configDir string, server *serverCommand, dryRun bool) error {
	file, err := client.File(configDir)
	if err != nil {
		return err
	}
	argv, err := server.argv(clientconfig.Server(file))
	if err != nil {
		return err
	}
	text, changed, err := clientconfig.WithServer(file, argv)
	switch {
	case err != nil:
		return badSetting(err.Error(), "Nothing was changed. Mend the file, or add the server to it by hand.")
	case !changed:
		printLine(cmd, "%s has the server already:", file)
	case dryRun:
		printLine(cmd, "Would set the server in %s:", file)
	default:
		if err := safefile.Write(cmd.Context(), file, text); err != nil {
			return model.Diagnose(err)
		}
		printLine(cmd, "Set the server in %s; restart %s to use it:", file, client.Name)
	}
	words := make([]string, len(argv))
	for i, arg := range argv {
		words[i] = diag.ShellWord(arg)
	}
	printLine(cmd, "  %s", strings.Join(words, " "))
	return nil
}
