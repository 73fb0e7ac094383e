package main

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"ksupervise/decide/advice"
	"ksupervise/decide/policy"
	"ksupervise/diag"
	"ksupervise/internal/session"
	"ksupervise/supervisor/inside"
)

func newCheck() *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:   "check PATH [--write]",
		Short: "Say whether a run could read or write a path",
		Long: `Say whether a run with these settings could read PATH, or with --write change
it. Exit 0 if so, 2 if not. To name a second writable root here, use --write=DIR.`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 {
				return fmt.Errorf("check takes one PATH, and got %d; see %s --help", len(args), cmd.CommandPath())
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			roots := len(o.flags.Write)
			o.flags.Write = slices.DeleteFunc(o.flags.Write, func(root string) bool { return root == bareWrite })
			write := len(o.flags.Write) < roots
			answer, err := o.check(cmd, args[0], write)
			if err != nil {
				return err
			}
			if err := printAnswer(args[0], write, answer, o.output.JSON); err != nil || answer.Allowed {
				return err
			}
			return exitError(session.StatusRefused)
		},
	}
	o.addPolicyFlags(cmd)
	write := cmd.Flags().Lookup("write")
	write.NoOptDefVal, write.Usage = bareWrite, "ask about writing; with a value, name a writable `DIR`"
	return cmd
}

// bareWrite is the value of a --write that has none.
const bareWrite = "true"

func (o *options) check(cmd *cobra.Command, path string, write bool) (advice.Answer, error) {
	if path == "" {
		return advice.Answer{}, errors.New("the path is empty")
	}
	if answer, err := inside.Check(path, write); err == nil { // the policy in force is the one that counts
		return answer, nil
	}
	p, err := o.policy(cmd)
	if err != nil {
		return advice.Answer{}, err
	}
	check, err := advice.Checker(p)
	if err != nil {
		return advice.Answer{}, err
	}
	return check(path, write), nil
}

func (o *options) policy(cmd *cobra.Command) (*policy.Policy, error) {
	settings, err := o.settings(cmd)
	if err != nil {
		return nil, err
	}
	return session.NewPolicy(settings, "")
}

func printAnswer(path string, write bool, answer advice.Answer, asJSON bool) error {
	access, code := "read", ""
	if write {
		access = "write"
	}
	if !answer.Allowed {
		code = diag.PathDenied
	}
	if asJSON {
		return diag.NewEncoder(os.Stdout).Encode(struct {
			Path   string `json:"path"`
			Access string `json:"access"`
			advice.Answer
			Code string `json:"code,omitempty"`
		}{path, access, answer, code})
	}
	text := fmt.Sprintf("allowed: %s %s\n", access, diag.Printable(answer.Resolved))
	if !answer.Allowed {
		text = fmt.Sprintf("REFUSED: %s %s: %s\n  Hint: %s\n", access, diag.Printable(answer.Resolved), diag.Printable(answer.Reason), diag.Printable(answer.Hint))
	}
	_, err := fmt.Print(text)
	return err
}
