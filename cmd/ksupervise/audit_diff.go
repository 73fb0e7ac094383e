package main

import (
	"errors"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"ksupervise/diag"
	"ksupervise/internal/audit"
	"ksupervise/internal/audit/diff"
	"ksupervise/internal/audit/history"
	"ksupervise/internal/audit/store"
)

func newAuditDiff() *cobra.Command {
	r, call := &reviewer{here: true}, 0
	cmd := &cobra.Command{
		Use:   "diff [LOG]",
		Short: "Show what a run with --keep changed",
		Long: "Show what a run, or one of its tool calls, changed: a unified diff for text, and a line for anything else.\n" +
			"Without a LOG it takes the latest run in this workspace. Control characters are escaped only for a terminal.\n\n" +
			"Exit status: 0 shown; 1 the run kept nothing, or its log is not to be believed; 125 an error, such as a damaged store.",
	}
	cmd.Flags().IntVar(&call, "call", 0, "only what MCP tool call `N` changed")
	return r.withJSON(cmd, func() error {
		if err := checkCallFlag(cmd, call); err != nil {
			return err
		}
		k, _, err := r.kept(call) // a diff needs no workspace
		if k == nil {
			return err
		}
		defer k.Store.Close()
		r.tell(k.Verdict)
		if err = r.printDiff(k); errors.Is(err, store.ErrGone) {
			r.refuse("%s", diag.Printable(err.Error()))
			return nil
		}
		return err
	})
}

// printDiff goes on past a copy that is damaged, and then returns that error.
func (r *reviewer) printDiff(k *history.Kept) (damage error) {
	isTerminal := term.IsTerminal(int(os.Stdout.Fd()))
	for _, pair := range diff.PairsToApply(k) {
		text, err := diff.Text(k, pair)
		if errors.Is(err, store.ErrDamaged) {
			r.say("ksupervise: cannot show %s: its kept copy is damaged", k.Relative(string(pair.Path)))
			damage = err
			continue
		} else if err != nil {
			return err
		}
		err = r.print(struct {
			diff.Pair
			Diff audit.Text `json:"diff"`
		}{pair, audit.Text(text)}, func() string {
			if isTerminal {
				return diff.ForTerminal(text)
			}
			return text
		})
		if err != nil {
			return err
		}
	}
	return damage
}
