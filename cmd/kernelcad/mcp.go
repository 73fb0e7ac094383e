package main

import (
	"errors"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"ksupervise/mcpserver"
)

func init() { commands = append(commands, newMCPCommand) }

func newMCPCommand() *cobra.Command {
	var cloud, keep bool
	cmd := &cobra.Command{
		Use:     "mcp",
		Short:   "Serve the modelling tools to an agent, over MCP on stdin and stdout",
		Example: "  ksupervise kernelcad mcp --workspace /srv/cad",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cloud {
				return notBuilt("kernelcad mcp --cloud", "a hosted service")
			}
			if keep && (guard == nil || !guard.Policy.Keep) {
				return badSetting("--keep needs a sandbox that keeps.", "Give --workspace too, or give --keep to ksupervise: ksupervise --keep kernelcad mcp …")
			}
			in, out, err := takeStreams()
			if err != nil {
				return err
			}
			return mcpserver.Serve(cmd.Context(), mcpserver.Config{Version: version, Guard: guard}, in, out)
		},
	}
	cmd.Flags().BoolVar(&cloud, "cloud", false, "not in this build, which has no hosted service")
	cmd.Flags().BoolVar(&keep, "keep", false, "in sandbox mode, save what a change would destroy, as ksupervise --keep does")
	cmd.Flags().String("token", "", "no effect: it is for --cloud")
	return cmd
}

// takeStreams keeps stdin and stdout for the protocol alone. To a tool that is
// given /dev/stdin or /dev/stdout as a path, they are then empty and stderr.
func takeStreams() (in, out *os.File, err error) {
	null, err := os.Open(os.DevNull)
	if err != nil {
		return nil, nil, err
	}
	defer null.Close()
	take := func(fd, standIn uintptr, name string) *os.File {
		moved, failed := unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 3)
		err = errors.Join(err, failed, unix.Dup3(int(standIn), int(fd), 0))
		return os.NewFile(uintptr(moved), name)
	}
	in, out = take(0, null.Fd(), "stdin"), take(1, 2, "stdout")
	return in, out, err
}
