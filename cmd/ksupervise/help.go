package main

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"ksupervise/decide/policy"
)

// helpWidth is where the lines of --help are folded.
const helpWidth = 120

// groupFlagsInHelp has --help show the flags under the headings of policy.Groups, in the order in which they were added.
func groupFlagsInHelp(root *cobra.Command) {
	cobra.AddTemplateFunc("inGroups", inGroups)
	root.SetUsageTemplate(strings.Replace(root.UsageTemplate(), "Flags:\n{{.LocalFlags.FlagUsages |", "{{inGroups . |", 1))
}

// inGroups puts the flags that have no group, which are the command's own, last.
func inGroups(cmd *cobra.Command) string {
	sets := map[string]*pflag.FlagSet{}
	cmd.Flags().SortFlags = false
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		group := strings.Join(flag.Annotations[policy.GroupAnnotation], "")
		if sets[group] == nil {
			sets[group] = &pflag.FlagSet{}
		}
		if cmd.LocalFlags().Lookup(flag.Name) != nil {
			sets[group].AddFlag(flag)
		}
	})
	var sections []string
	own := "Flags"
	for _, group := range policy.Groups {
		if sets[group] != nil {
			sections, own = append(sections, group+":\n"+sets[group].FlagUsagesWrapped(helpWidth)), "Other flags"
		}
	}
	return strings.Join(append(sections, own+":\n"+sets[""].FlagUsagesWrapped(helpWidth)), "\n")
}
