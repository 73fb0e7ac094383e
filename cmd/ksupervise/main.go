// Command ksupervise runs a command and all its children inside one workspace
// directory and off the network, explains each refusal, and keeps an audit log.
package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"ksupervise/diag"
	"ksupervise/internal/agent/relay"
	"ksupervise/internal/qualify"
	"ksupervise/internal/session"
)

var version = "dev"

// buildCommands is empty in what is shipped; see manual.go.
var buildCommands []*cobra.Command

func main() {
	relay.ServeIfAsked()
	qualify.ServePart()
	err := newRoot().Execute()
	if err == nil {
		return
	}
	status, explained := errors.AsType[exitError](err)
	if !explained {
		status = session.StatusFailed
		complain(err)
	}
	os.Exit(int(status))
}

func complain(err error) { fmt.Fprintln(os.Stderr, "ksupervise:", diag.Printable(err.Error())) }

// exit ends the program with a status, after saying what went wrong, if anything did.
func exit(status int, err error) error {
	if err != nil {
		complain(err)
	}
	return exitError(status)
}

func newRoot() *cobra.Command {
	root := newRun()
	root.Use, root.Version = "ksupervise [flags] [--] COMMAND [ARG...]", version
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	root.AddCommand(newRun(), newAgent(), newMCP(), newGrant(), newStatus(), newCheck(), newAudit(), newCollect())
	root.AddCommand(buildCommands...)
	groupFlagsInHelp(root)
	return root
}
