package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"ksupervise/internal/audit"
	"ksupervise/internal/audit/review"
)

func newAuditSummary() *cobra.Command {
	r, gap := &reviewer{}, ""
	cmd := &cobra.Command{Use: "summary [LOG…]", Short: "Show a run on one screen"}
	return r.withJSON(r.addJobFlag(cmd), func() error {
		if whole := r.missingRuns(cmd.Flags().Args()); whole != nil && len(whole.Missing) > 0 {
			for _, problem := range whole.Problems {
				if gap = "\n\n"; r.asJSON {
					r.say("ksupervise: %s", problem)
				} else {
					fmt.Fprintf(r.out, "%-11s%s\n", "Missing", problem)
				}
			}
		}
		return r.eachRun(func(run *review.Run) error {
			if run.Verdict.Result == audit.Unreadable {
				return nil
			}
			defer func() { gap = "\n\n" }()
			return r.print(run, func() string { return gap + run.Summary() })
		})
	})
}

func newAuditSuggest() *cobra.Command {
	r := &reviewer{}
	return r.withJSON(&cobra.Command{
		Use:   "suggest [LOG…]",
		Short: "Print the narrowest policy file that would let a run pass",
		Long: "Print the narrowest policy file that would allow what a run was refused. It changes nothing, and never\n" +
			"proposes /, home, credentials, a resolver or the dead proxy. Read it, then give it to --policy.",
	}, func() error {
		suggestion := review.NewSuggestion(os.Getenv("HOME"))
		err := r.eachRun(func(run *review.Run) error {
			if run.Verdict.Result != audit.Unreadable {
				r.warn(run.Verdict)
			}
			if r.status != 0 || run.Started.IsZero() {
				return nil
			}
			return suggestion.Add(run)
		})
		if err != nil || r.status != 0 {
			return err
		} else if len(suggestion.Runs) == 0 {
			return fmt.Errorf("%s holds no record to suggest from", audit.Text(r.logs[0]))
		}
		return r.print(suggestion, suggestion.TOML)
	})
}
