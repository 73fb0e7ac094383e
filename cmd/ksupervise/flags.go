package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"ksupervise/decide"
	"ksupervise/internal/session"
)

// options are the flags of the commands that make a policy.
type options struct {
	flags       decide.Settings
	policyFile  string
	landlockABI int
	output      session.Output
	// namesWorkspace says that a flag or the policy file fixes the workspace.
	namesWorkspace bool
}

func (o *options) addPolicyFlags(cmd *cobra.Command) {
	f := cmd.Flags()
	f.StringVar(&o.flags.Workspace, "workspace", "", "the `DIR` that the command may read and write (default: $"+decide.EnvWorkspace+", else the current one)")
	f.StringArrayVar(&o.flags.Read, "read", nil, "a `PATH` that it may also read (repeatable)")
	f.StringArrayVar(&o.flags.Write, "write", nil, "a `PATH` that it may also read and write (repeatable)")
	f.BoolVar(&o.flags.AllowLoopback, "allow-loopback", false, "allow TCP to 127.0.0.0/8 and ::1, except port 53")
	f.StringArrayVar(&o.flags.AllowConnect, "allow-connect", nil, "allow connections to one `ADDRESS`: IP[/BITS]:PORT or unix:PATH (repeatable)")
	f.BoolVar(&o.flags.ListenLoopbackOnly, "listen-loopback-only", false, "refuse listeners that other machines could reach")
	f.StringVar(&o.policyFile, "policy", "", "a TOML `FILE` of settings, whose keys are these flags' names")
	f.StringVar(&o.flags.Audit, "audit", "", "the new `FILE` for the audit log (default: one under $XDG_STATE_HOME/ksupervise)")
	f.StringVar(&o.flags.AuditKey, "audit-key", "", "the `FILE` with the key that signs the log (default: the user's)")
	f.StringVar(&o.flags.AuditSyslog, "audit-syslog", "", "also send the run id, refusals and signed chain heads to this `SOCKET`")
	f.StringVar(&o.flags.Watch, "watch", "", "the `MODE`: all (default), or changes, where reads are still confined, but neither explained nor recorded")
	f.IntVar(&o.landlockABI, "landlock-abi", 0, "use at most Landlock ABI `N`; 0 runs without the kernel's floor")
	f.BoolVar(&o.output.JSON, "json", false, "print JSON")
	_ = cmd.RegisterFlagCompletionFunc("watch", cobra.FixedCompletions([]string{decide.WatchAll, decide.WatchChanges}, cobra.ShellCompDirectiveNoFileComp))
}

func (o *options) addRunFlags(cmd *cobra.Command) {
	o.addPolicyFlags(cmd)
	f := cmd.Flags()
	f.SetInterspersed(false)
	f.Lookup("json").Usage = "print refusals on stderr as JSON lines"
	f.BoolVar(&o.output.Quiet, "quiet", false, "print no refusals or warnings")
	f.BoolVar(&o.output.Verbose, "verbose", false, "print harmless probes too")
	f.BoolVar(&o.flags.FailOnRefusal, "fail-on-refusal", false, "exit 2 if anything was refused")
	cmd.MarkFlagsMutuallyExclusive("quiet", "verbose")
}

// settings lays the flags over the policy file, and that over the variables.
func (o *options) settings(cmd *cobra.Command) (decide.Settings, error) {
	for _, name := range []string{"workspace", "policy", "audit", "audit-key", "audit-syslog"} {
		if f := cmd.Flags().Lookup(name); f.Changed && f.Value.String() == "" {
			return decide.Settings{}, fmt.Errorf("--%s is empty", name)
		}
	}
	if cmd.Flags().Changed("landlock-abi") {
		o.flags.LandlockABI = &o.landlockABI
	}
	base := decide.FromEnvironment()
	o.namesWorkspace = o.flags.Workspace != ""
	if o.policyFile != "" {
		file, err := decide.ReadSettings(o.policyFile)
		if err != nil {
			return file, err
		}
		base, o.namesWorkspace = file.Over(base), o.namesWorkspace || file.Workspace != ""
	}
	if cmd.Flags().Changed("allow-loopback") { // so that =false can take it back
		base.AllowLoopback = false
	}
	return o.flags.Over(base), nil
}

// config describes the run of argv.
func (o *options) config(cmd *cobra.Command, argv []string) (session.Config, error) {
	c := session.Config{Argv: argv, Version: version, Output: o.output, PolicyFile: o.policyFile, KeepHome: isKernelcad(argv)}
	var err error
	if c.Settings, err = o.settings(cmd); err == nil && c.KeepHome {
		err = takeWorkspace(&c.Settings, o.namesWorkspace, argv)
	}
	return c, err
}

func isKernelcad(argv []string) bool { return filepath.Base(argv[0]) == "kernelcad" }

// takeWorkspace honours a --workspace among kernelcad's own arguments. It makes
// that one absolute, since kernelcad may start in another directory.
func takeWorkspace(s *decide.Settings, fixed bool, argv []string) error {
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
