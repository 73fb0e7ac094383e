package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"ksupervise/decide/policy"
	"ksupervise/internal/session"
)

// options are the flags of the commands that make a policy.
type options struct {
	flags      policy.Settings
	policyFile string
	output     session.Output
	ask        bool
	// namesWorkspace says that a flag or the policy file fixes the workspace.
	namesWorkspace bool
}

func (o *options) addPolicyFlags(cmd *cobra.Command) {
	f := cmd.Flags()
	o.flags.AddFlags(f)
	f.StringVar(&o.policyFile, "policy", "", "a TOML `FILE` of settings, whose keys are these flags' names")
	f.BoolVar(&o.output.JSON, "json", false, "print JSON")
	_ = f.SetAnnotation("policy", policy.GroupAnnotation, []string{policy.GroupCommon}) // the flag is there
	f.VisitAll(func(flag *pflag.Flag) {
		if choices := flag.Annotations["choices"]; choices != nil {
			_ = cmd.RegisterFlagCompletionFunc(flag.Name, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp))
		}
	})
}

func (o *options) addRunFlags(cmd *cobra.Command) {
	o.addPolicyFlags(cmd)
	f := cmd.Flags()
	f.SetInterspersed(false)
	f.Lookup("json").Usage = "print refusals on stderr as JSON lines"
	f.BoolVar(&o.output.Quiet, "quiet", false, "print no refusals or warnings")
	f.BoolVar(&o.output.Verbose, "verbose", false, "print harmless probes too")
	cmd.MarkFlagsMutuallyExclusive("quiet", "verbose")
}

// addAskFlag is for the commands that can run an MCP server.
func (o *options) addAskFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&o.ask, "ask", false, "when an MCP server's call is refused, have its client asked for a grant")
}

// settings lays the flags over the policy file, and that over the variables.
func (o *options) settings(cmd *cobra.Command) (policy.Settings, error) {
	var empty error // as after --workspace "$UNSET", which must not pass for the default
	cmd.Flags().Visit(func(f *pflag.Flag) {
		if f.Value.Type() == "string" && f.Value.String() == "" && f.Annotations["choices"] == nil {
			empty = fmt.Errorf("--%s is empty", f.Name)
		}
	})
	if empty != nil {
		return policy.Settings{}, empty
	}
	base := policy.FromEnvironment()
	o.namesWorkspace = o.flags.Workspace != ""
	if o.policyFile != "" {
		file, err := policy.ReadSettings(o.policyFile)
		if err != nil {
			return file, err
		}
		base, o.namesWorkspace = file.Over(base), o.namesWorkspace || file.Workspace != ""
	}
	return o.flags.Over(base), nil
}

// config describes the run of argv.
func (o *options) config(cmd *cobra.Command, argv []string) (session.Config, error) {
	c := session.Config{Argv: argv, Version: version, Output: o.output, Ask: o.ask, PolicyFile: o.policyFile, KeepHome: isKernelcad(argv)}
	var err error
	if c.Settings, err = o.settings(cmd); err == nil && c.KeepHome {
		err = takeWorkspace(&c.Settings, o.namesWorkspace, argv)
	}
	return c, err
}

func isKernelcad(argv []string) bool { return filepath.Base(argv[0]) == "kernelcad" }

// takeWorkspace honours a --workspace among kernelcad's own arguments. It makes
// that one absolute, since kernelcad may start in another directory.
func takeWorkspace(s *policy.Settings, fixed bool, argv []string) error {
	for i := 1; i < len(argv) && argv[i] != "--"; i++ {
		dir, joined := strings.CutPrefix(argv[i], "--workspace=")
		if !joined {
			if argv[i] != "--workspace" || i+1 == len(argv) {
				continue
			}
			i++
			dir = argv[i]
		}
		if dir == "" {
			return errors.New("kernelcad's --workspace is empty")
		}
		theirs, err := os.Stat(dir)
		if ours, _ := os.Stat(s.Workspace); fixed && !os.SameFile(ours, theirs) && dir != s.Workspace {
			return fmt.Errorf("two workspaces are named, %s and %s; give one", s.Workspace, dir)
		}
		s.Workspace, fixed = dir, true
		if here, _ := os.Getwd(); err == nil && !filepath.IsAbs(dir) {
			argv[i] = strings.TrimSuffix(argv[i], dir) + here + "/" + dir
		}
	}
	return nil
}
