package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"ksupervise/diag"
	"ksupervise/internal/cad/model"
)

// asInUsage accepts the arguments that a command's usage line names: <required> and [optional].
func asInUsage(cmd *cobra.Command, args []string) error {
	names, required := positionals(cmd), strings.Count(cmd.Use, "<")
	switch {
	case len(args) < required:
		return wrongArguments(cmd, "is missing "+strings.Join(names[len(args):required], " and "))
	case len(args) > len(names):
		return wrongArguments(cmd, fmt.Sprintf("has no use for the argument %q", args[len(names)]))
	}
	return nil
}

func wrongArguments(cmd *cobra.Command, problem string) error {
	return diag.New(model.InvalidArgs, cmd.CommandPath()+" "+problem+".", "Usage: "+cmd.UseLine()+". See "+cmd.CommandPath()+" --help.")
}

// supervisorFlags are the flags of ksupervise that refusals and manuals propose.
var supervisorFlags = strings.Fields(`--read --write --allow-loopback --allow-connect --listen-loopback-only --bind-loopback --policy
	--audit --audit-key --audit-syslog --watch --landlock-abi --fail-on-refusal --quiet --verbose`)

// usageError gives a hint to cobra's error, which suggests commands on further lines.
func usageError(cmd *cobra.Command, err error) *diag.Diagnostic {
	message, similar, found := strings.Cut(err.Error(), "\n\nDid you mean this?")
	hint := "See " + cmd.CommandPath() + " --help."
	if found {
		hint = "Did you mean " + strings.Join(strings.Fields(similar), " or ") + "? " + hint
	} else if flag, ok := strings.CutPrefix(message, "unknown flag: "); ok && slices.Contains(supervisorFlags, flag) {
		hint = fmt.Sprintf("%s is a flag of ksupervise, and goes before kernelcad: ksupervise %s … %s …", flag, flag, cmd.CommandPath())
	}
	return diag.New(model.InvalidArgs, message, hint)
}
