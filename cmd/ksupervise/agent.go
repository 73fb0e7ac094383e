package main

import (
	"errors"

	"github.com/spf13/cobra"

	"ksupervise/internal/agent"
	"ksupervise/internal/session"
)

func newAgent() *cobra.Command {
	var o options
	var modelURL string
	var show bool
	cmd := &cobra.Command{
		Use:   "agent [flags] claude|codex|opencode|gemini [ARG...]",
		Short: "Run a whole coding agent, with its shell, file tools and servers",
		Long: `Run a coding agent as "ksupervise run" would, with --keep. It reaches its model
through a relay that adds the key, so the key stays out of the sandbox. It gets
a copy of your settings, and its conversations are kept in the workspace.

Refusals go to the model, and not over the agent's screen. "ksupervise grant"
allows more while it runs.

For another agent, write a profile, ~/.config/ksupervise/agents/NAME.toml.`,
		Example: `  ksupervise agent claude
  ksupervise agent --model-url http://gpu-3:8000/v1 --read /srv/step-library codex`,
		DisableFlagsInUseLine: true,
		ValidArgs:             agent.BuiltIn,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("name the agent to run; see ksupervise agent --help")
			} else if session.Supervised() {
				return session.ErrNestedAgent
			}
			profile, err := agent.Load(args[0])
			if err != nil {
				return err
			} else if show {
				_, err = cmd.OutOrStdout().Write(profile.Source)
				return err
			}
			config, err := o.config(cmd, []string{profile.Program})
			if err != nil {
				return err
			}
			plan, err := agent.NewPlan(profile, modelURL, args[1:])
			if err != nil {
				return err
			}
			return exit(session.RunAgent(config, plan))
		},
	}
	o.addRunFlags(cmd)
	cmd.Flags().StringVar(&modelURL, "model-url", "", "the model's `URL` (default: the one in the agent's variables or settings)")
	cmd.Flags().BoolVar(&show, "show-profile", false, "print the agent's profile, and run nothing")
	return cmd
}
