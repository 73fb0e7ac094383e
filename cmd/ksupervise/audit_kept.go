package main

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"ksupervise/diag"
	"ksupervise/internal/audit"
	"ksupervise/internal/audit/keep"
	"ksupervise/internal/audit/review"
)

func newAuditDiff() *cobra.Command {
	r, call := &reviewer{}, 0
	cmd := &cobra.Command{
		Use:   "diff [LOG]",
		Short: "Show what a run with --keep changed",
		Long: "Show what a run, or one of its tool calls, changed: a unified diff for text, and a line for anything else.\n\n" +
			"Exit status: 0 shown; 1 the run kept nothing, or its log is not to be believed; 125 an error, such as a damaged store.",
	}
	cmd.Flags().IntVar(&call, "call", 0, "only what MCP tool call `N` changed")
	return r.withJSON(cmd, func() error {
		if err := checkCallFlag(cmd, call); err != nil {
			return err
		}
		h, err := r.history()
		if h == nil {
			return err
		}
		r.tell(h.Verdict)
		changes, err := h.Changes(call)
		if err == nil {
			err = r.printDiff(h, changes)
		}
		if errors.Is(err, keep.ErrNoStore) {
			r.refuse("%s", diag.Printable(err.Error()))
			return nil
		}
		return err
	})
}

func (r *reviewer) printDiff(h *keep.History, changes []keep.Change) error {
	if !r.asJSON {
		return h.WriteDiff(r.out, changes)
	}
	for _, c := range changes {
		text, err := h.Diff(c)
		if err == nil {
			err = r.print(map[string]any{"path": c.Path, "before": c.Before, "after": c.After, "diff": text}, nil)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func newAuditPrune() *cobra.Command {
	var (
		output auditOutput
		age    string
		dryRun bool
	)
	cmd := &cobra.Command{
		Use:   "prune --older-than AGE [LOG…]",
		Short: "Remove what old runs with --keep have kept",
		Long: "Remove the content that was kept for runs that ended more than AGE ago. Those runs can then no longer be restored.\n" +
			"Logs are never removed. Without a LOG, all your runs are looked at.",
		Example: "  ksupervise audit prune --older-than 30d",
	}
	cmd.Flags().StringVar(&age, "older-than", "", "an `AGE` such as 90m, 12h or 30d")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "say what would be removed, and remove nothing")
	cmd.Flags().BoolVar(&output.asJSON, "json", false, "print JSON, one object a line")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		duration, err := review.ParseAge(age)
		if err != nil || duration < 0 {
			return fmt.Errorf("--older-than needs an age such as 90m, 12h or 30d, not %q", age)
		}
		stores, err := oldStores(args, time.Now().Add(-duration))
		if err != nil {
			return err
		}
		output.open(cmd)
		verb, bytes := "Would remove", int64(0)
		for _, store := range stores {
			if bytes += store.Bytes; !dryRun {
				err = store.Remove()
			}
			if err == nil {
				err = output.print(store, func() string { return store.Dir.String() + "\n" })
			}
			if err != nil {
				return errors.Join(err, output.out.Flush())
			}
		}
		if !dryRun {
			verb = "Removed"
		}
		if !output.asJSON {
			fmt.Fprintf(output.out, "%s what was kept for %s: %.1f MB.\n", verb, review.Count(len(stores), "run"), float64(bytes)/1e6)
		}
		return output.out.Flush()
	}
	return cmd
}

// oldStores takes a directory as it is, so that a store whose log is gone is found too.
func oldStores(args []string, before time.Time) (stores []keep.Store, err error) {
	dir, err := auditLogDir()
	if len(args) == 0 {
		if _, missing := os.Stat(dir); err != nil || errors.Is(missing, os.ErrNotExist) {
			return nil, err
		}
		args = []string{dir}
	}
	for _, arg := range args {
		places := []string{arg}
		if _, err := os.Stat(arg); err != nil {
			if places, err = audit.Find(places, dir); err != nil {
				return nil, err
			}
		}
		for _, place := range places {
			found, err := keep.OldStores(place, before)
			if err != nil {
				return nil, err
			}
			stores = append(stores, found...)
		}
	}
	return stores, nil
}
