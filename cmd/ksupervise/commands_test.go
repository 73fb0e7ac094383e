package main

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"ksupervise/decide/policy"
)

var update = flag.Bool("update", false, "write docs/reference/commands.md anew")

func TestThePageOfCommandsIsCurrent(t *testing.T) {
	const file = "../../docs/reference/commands.md"
	want := commandsPage(newRoot())
	if *update {
		if err := os.WriteFile(file, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile(file); err != nil || string(got) != want {
		t.Errorf("docs/reference/commands.md is stale (%v); run: go test ./cmd/ksupervise -update", err)
	}
}

// commandsPage lists every command and every flag. A flag is described where it first occurs, and linked to after that.
func commandsPage(root *cobra.Command) string {
	var page strings.Builder
	page.WriteString("# Commands and flags\n\nGenerated from the program by `go test ./cmd/ksupervise -update`. Each command's `--help` and man page say more.\n")
	fmt.Fprintf(&page, "\n## The flags of a run\n\n`%s`\n", root.Use)
	described := map[string]string{} // for each item, the anchor of the command that has it
	for _, group := range policy.Groups {
		fmt.Fprintf(&page, "\n### %s\n\n", group)
		for _, f := range flagsOf(root, group) {
			page.WriteString(flagItem(f))
		}
	}
	var describe func(cmd *cobra.Command)
	describe = func(cmd *cobra.Command) {
		for _, child := range cmd.Commands() {
			describe(child)
		}
		if cmd.HasSubCommands() {
			return
		}
		name := strings.TrimPrefix(cmd.CommandPath(), "ksupervise ")
		fmt.Fprintf(&page, "\n## %s\n\n`%s`: %s.\n", name, strings.TrimSuffix(cmd.UseLine(), " [flags]"), cmd.Short)
		var items, known []string
		if len(flagsOf(cmd, policy.Groups[0])) > 0 {
			known = append(known, "the flags of a run")
		}
		for _, f := range flagsOf(cmd, "") {
			if item := flagItem(f); described[item] != "" {
				known = append(known, fmt.Sprintf("[`--%s`](#%s)", f.Name, described[item]))
			} else {
				items, described[item] = append(items, item), strings.ReplaceAll(name, " ", "-")
			}
		}
		if len(known) > 0 {
			fmt.Fprintf(&page, "Takes %s.\n", strings.Join(known, ", "))
		}
		if len(items) > 0 {
			page.WriteString("\n" + strings.Join(items, ""))
		}
	}
	describe(root)
	return page.String()
}

// flagsOf returns a command's flags of one group, those that it inherits included.
func flagsOf(cmd *cobra.Command, group string) (flags []*pflag.Flag) {
	cmd.Flags().SortFlags = false
	cmd.Flags().AddFlagSet(cmd.InheritedFlags())
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		if !f.Hidden && strings.Join(f.Annotations[policy.GroupAnnotation], "") == group {
			flags = append(flags, f)
		}
	})
	return flags
}

func flagItem(f *pflag.Flag) string {
	value, usage := pflag.UnquoteUsage(f)
	name := strings.TrimSpace("--" + f.Name + " " + value)
	if f.Shorthand != "" {
		name = "-" + f.Shorthand + ", " + name
	}
	if !slices.Contains([]string{"", "0", "0s", "[]", "false"}, f.DefValue) {
		usage += " (default " + f.DefValue + ")"
	}
	return fmt.Sprintf("- `%s`: %s\n", name, strings.NewReplacer("*", `\*`, "<", `\<`).Replace(usage))
}
