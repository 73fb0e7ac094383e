package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"ksupervise/decide/policy"
	"ksupervise/diag"
	"ksupervise/internal/cad/model"
	"ksupervise/internal/cad/sandbox"
	"ksupervise/internal/session"
)

// guard is set before a command runs. It is nil unless sandbox mode is on.
var guard *sandbox.Guard

// addSandbox gives every command the flags of sandbox mode, and the one hook that acts on them.
func addSandbox(root *cobra.Command) {
	flags := root.PersistentFlags()
	flags.Bool("sandbox", false, "stay inside the workspace, use no network, and keep an audit log")
	flags.String("workspace", "", "the sandbox's `directory` (default: the current one); implies --sandbox")
	root.PersistentPreRunE = func(cmd *cobra.Command, args []string) error {
		if err := enterSandbox(cmd); err != nil {
			return err
		}
		return checkArguments(cmd, args)
	}
}

// enterSandbox sets guard if there is a supervisor. If there is none and sandbox
// mode is asked for, it runs the command again under one, and returns its exitStatus.
func enterSandbox(cmd *cobra.Command) (err error) {
	workspace := cmd.Flag("workspace")
	if workspace.Changed && workspace.Value.String() == "" {
		return badSetting("--workspace is empty.", "Name a directory, or use --sandbox for the current one.")
	}
	settings := policy.Settings{Workspace: workspace.Value.String()}.Over(policy.FromEnvironment())
	if keep := cmd.Flag("keep"); cmd.Name() == "mcp" && keep.Value.String() == "true" {
		settings.Keep = true
	}
	if guard, err = sandbox.Open(); err != nil {
		return badSetting(err.Error(), "Use the kernelcad and the ksupervise of one release.")
	}
	if guard != nil {
		return joinSandbox(cmd, settings.Workspace)
	}
	variable := strings.ToLower(strings.TrimSpace(os.Getenv(policy.EnvSandbox)))
	switch {
	case sandboxByFlag(cmd), policy.IsOn(variable), variable == "" && settings.Workspace != "":
		return supervise(cmd, settings)
	case slices.Contains([]string{"", "0", "false", "no", "off"}, variable):
		return nil
	}
	return badSetting(fmt.Sprintf("%s is %q, which is neither on nor off.", policy.EnvSandbox, variable), "Set it to 1 or 0.")
}

// supervise runs this program again, with the same arguments, under a supervisor.
func supervise(cmd *cobra.Command, settings policy.Settings) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	run := session.Run
	if cmd.Name() == "mcp" {
		run = session.RunMCP
	}
	status, err := run(session.Config{Settings: settings, Argv: append([]string{self}, os.Args[1:]...), Version: version, KeepHome: true})
	if err != nil {
		return badSetting("Sandbox mode: "+err.Error()+".", "ksupervise status shows the policy, and tests each layer.")
	}
	return exitStatus(status)
}

func sandboxByFlag(cmd *cobra.Command) bool {
	return cmd.Flag("sandbox").Value.String() == "true" || cmd.Flag("workspace").Changed
}

func badSetting(message, hint string) error { return diag.New(model.InvalidArgs, message, hint) }

// joinSandbox makes sure that the workspace asked for is the one in force, since a sandbox cannot be nested.
func joinSandbox(cmd *cobra.Command, asked string) error {
	inForce := guard.Policy.Workspace
	if asked != "" && !guard.IsWorkspace(asked) && (cmd.Name() != "mcp" || !enteredBy(asked)) {
		return badSetting(fmt.Sprintf("The workspace %s was asked for, but the sandbox workspace %s is in force already.", asked, inForce),
			"Leave the workspace out here, or give it to ksupervise: ksupervise --workspace DIR kernelcad …")
	}
	// Whatever started us may have cleared these, and default output directories go by them.
	_ = os.Setenv(policy.EnvSandbox, "1")
	return os.Setenv(policy.EnvWorkspace, inForce)
}

// enteredBy reports whether a relative path can have led to the workspace from
// the directory that the supervisor left when it started a server in the workspace.
func enteredBy(path string) bool {
	if filepath.IsAbs(path) || !guard.IsWorkspace(".") {
		return false
	}
	_, err := os.Stat(path)
	return err != nil || !filepath.IsLocal(path) || filepath.Base(path) == filepath.Base(guard.Policy.Workspace)
}

// ruleName returns a command's name in sandbox.Commands.
func ruleName(cmd *cobra.Command) string {
	return strings.TrimPrefix(cmd.CommandPath(), cmd.Root().Name()+" ")
}

// positionals returns the names of a command's arguments, each as <name>.
func positionals(cmd *cobra.Command) (names []string) {
	for _, word := range strings.Fields(cmd.Use)[1:] {
		if strings.HasPrefix(word, "-") {
			break
		}
		names = append(names, "<"+strings.Trim(word, "<>[]")+">")
	}
	return names
}

// checkArguments holds a command to its rule. It replaces each path with the
// expanded one that was checked, in args too, which cobra goes on to use.
func checkArguments(cmd *cobra.Command, args []string) (err error) {
	who, rule := cmd.CommandPath(), sandbox.Commands[ruleName(cmd)]
	if err := guard.Admit(who, rule); err != nil {
		return err
	}
	for i, name := range positionals(cmd) {
		if i < len(args) {
			if args[i], err = guard.Argument(who, rule, name, args[i]); err != nil {
				return err
			}
		}
	}
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		name, given := "--"+flag.Name, flag.Value.String()
		if err == nil && given != "false" {
			err = guard.Admit(who+" "+name, sandbox.Commands[ruleName(cmd)+" "+name])
		}
		if err == nil {
			var value string
			if value, err = guard.Argument(who, rule, name, given); err == nil && value != given {
				err = flag.Value.Set(value)
			}
		}
	})
	return err
}
