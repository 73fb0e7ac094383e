package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"ksupervise/decide/policy"
	"ksupervise/internal/audit"
	"ksupervise/internal/audit/review"
	"ksupervise/internal/audit/store"
	"ksupervise/internal/session"
)

// A pruner is the state of `audit prune`.
type pruner struct {
	auditOutput
	age      string
	dryRun   bool
	settings policy.Settings // for the prune's own log
}

func newAuditPrune() *cobra.Command {
	p := &pruner{}
	cmd := &cobra.Command{
		Use:   "prune --older-than AGE [LOG…]",
		Short: "Remove what old runs with --keep have kept",
		Long: "Remove the content that was kept for runs that ended more than AGE ago. Those runs can then no longer be restored.\n" +
			"Logs are never removed, nor is anything within the site's retention time. A prune has a log of its own.\n" +
			"Without a LOG, all your runs are looked at.",
		Example: "  ksupervise audit prune --older-than 30d",
		RunE: func(cmd *cobra.Command, args []string) error {
			p.open(cmd)
			return errors.Join(p.run(args), p.out.Flush())
		},
	}
	cmd.Flags().StringVar(&p.age, "older-than", "", "an `AGE` such as 90m, 12h or 30d")
	cmd.Flags().BoolVar(&p.dryRun, "dry-run", false, "say what would be removed, and remove nothing")
	cmd.Flags().BoolVar(&p.asJSON, "json", false, "print JSON, one object a line")
	addOwnLogFlags(cmd, &p.settings)
	return cmd
}

func (p *pruner) run(args []string) error {
	age, err := review.ParseAge(p.age)
	if err != nil || age < 0 {
		return fmt.Errorf("--older-than needs an age such as 90m, 12h or 30d, not %q", p.age)
	}
	stores, err := oldStores(args, time.Now().Add(-age))
	if err == nil {
		stores, err = p.withoutRetained(stores)
	}
	verb, bytes := "Would remove", int64(0)
	if err == nil && !p.dryRun {
		verb, err = "Removed", p.remove(stores)
	}
	if err != nil {
		return err
	}
	for _, s := range stores {
		if err := p.print(s, func() string { return s.Dir.String() + "\n" }); err != nil {
			return err
		}
		bytes += s.Bytes
	}
	if !p.asJSON {
		fmt.Fprintf(p.out, "%s what was kept for %s: %.1f MB.\n", verb, review.Count(len(stores), "run"), float64(bytes)/1e6)
	}
	return nil
}

// withoutRetained leaves out the stores that the site policy has stay.
func (p *pruner) withoutRetained(stores []store.Store) ([]store.Store, error) {
	text, err := policy.SiteRetention()
	if text == "" {
		return stores, err
	}
	retention, err := review.ParseAge(text)
	if err != nil || retention < 0 {
		return nil, fmt.Errorf("nothing was pruned: the site policy's retention must be an age such as 365d, not %q", text)
	}
	all := len(stores)
	if stores = slices.DeleteFunc(stores, func(s store.Store) bool { return time.Since(s.Ended()) < retention }); len(stores) < all {
		p.say("ksupervise: what was kept for %s stays, because the site policy has a retention of %s", review.Count(all-len(stores), "run"), audit.Text(text))
	}
	return stores, nil
}

// remove logs each store before it removes it.
func (p *pruner) remove(stores []store.Store) error {
	if len(stores) == 0 {
		return nil
	}
	log, err := session.LogPrune(p.settings, version)
	if err != nil {
		return fmt.Errorf("nothing was pruned: %w", err)
	}
	for _, s := range stores {
		name, _ := filepath.Abs(string(s.Log))
		if err = log.Mark(audit.KeptPrune, name); err == nil {
			err = s.Remove()
		}
		if err != nil {
			_ = log.Close(session.StatusFailed) // the first error is the one to tell
			return err
		}
	}
	return log.Close(0)
}

// oldStores takes a directory as it is, so that a store whose log is gone is found too.
func oldStores(args []string, before time.Time) (stores []store.Store, err error) {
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
			found, err := store.Old(place, before)
			if err != nil {
				return nil, err
			}
			stores = append(stores, found...)
		}
	}
	return stores, nil
}
