package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"ksupervise/internal/cad/sandbox"
)

// plainFlags take text that is neither a path nor a URL, in whichever command.
var plainFlags = strings.Fields(`--backdrop --background --channels --explode-mode --fixed --focus --hide --load --material
	--name --part --parts --pose --preset --section --study --token`)

func TestEveryArgumentIsClassified(t *testing.T) {
	seen := map[string]bool{}
	var walk func(cmd *cobra.Command)
	walk = func(cmd *cobra.Command) {
		for _, member := range cmd.Commands() {
			walk(member)
		}
		if cmd.HasParent() && (cmd.PersistentPreRun != nil || cmd.PersistentPreRunE != nil) {
			t.Errorf("%s replaces the sandbox's hook with its own", cmd.CommandPath())
		}
		name := ruleName(cmd)
		rule, listed := sandbox.Commands[name]
		seen[name] = true
		if !listed && !cmd.HasSubCommands() {
			t.Errorf("%s has no row in sandbox.Commands", name)
		}
		if rule.Refused != "" || !cmd.HasParent() {
			return
		}
		arguments := positionals(cmd)
		if !cmd.HasSubCommands() && cmd.ValidateArgs(make([]string, len(arguments)+1)) == nil {
			t.Errorf("%s takes more arguments than its usage line names", name)
		}
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			seen[name+" --"+flag.Name] = true
			if kind := flag.Value.Type(); strings.HasPrefix(kind, "string") && !slices.Contains(plainFlags, "--"+flag.Name) {
				arguments = append(arguments, "--"+flag.Name)
				if kind != "string" && rule.Args["--"+flag.Name] > sandbox.Text {
					t.Errorf("%s --%s repeats, and the hook checks one value", name, flag.Name)
				}
			}
		})
		for _, argument := range arguments {
			if rule.Args[argument] == 0 {
				t.Errorf("%s: %s is not classified in sandbox.Commands", name, argument)
			}
		}
		for argument := range rule.Args {
			if !slices.Contains(arguments, argument) {
				t.Errorf("%s has no %s, which sandbox.Commands lists", name, argument)
			}
		}
	}
	walk(newRoot())
	for name := range sandbox.Commands {
		if !seen[name] {
			t.Errorf("sandbox.Commands lists %s, which does not exist", name)
		}
	}
}
