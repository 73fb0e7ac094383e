package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"ksupervise/internal/audit"
	"ksupervise/internal/audit/complete"
	"ksupervise/internal/audit/index"
	"ksupervise/internal/audit/progress"
	"ksupervise/internal/audit/queue"
	"ksupervise/internal/audit/signoff"
)

// references are the flags that say what logs are judged by, besides --key.
type references struct {
	signers, signOffs, knownPrograms string
	witnesses                        []string
}

func (f *references) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.signers, "signers", "", "count the sign-offs of the people in this allowed_signers `FILE` (default: "+signoff.SiteSigners+", else your own)")
	flags.StringVar(&f.signOffs, "sign-offs", "", "the `DIR` of the sign-offs (default: "+audit.SignOffsDir+", beside the logs)")
	flags.StringVar(&f.knownPrograms, "known-programs", "", "the programs in this `FILE`, as sha256sum prints it, need no attention (default: "+queue.SiteKnownPrograms+")")
	flags.StringArrayVar(&f.witnesses, "witness", nil, "compare the logs with the heads in this syslog or journal `FILE` (repeats)")
}

// source returns the logs that the command names, with all that they are judged by.
func (r *reviewer) source(args []string, f *references) (s *queue.Source, err error) {
	chosen := slices.Clone(r.logs)
	s = &queue.Source{List: func() ([]string, error) { return chosen, nil }, Trust: r.trust, SignOffDir: f.signOffs, Index: new(index.Index)}
	if r.job == "" && (len(args) > 0 || r.everyRun) {
		s.List, s.Dirs = func() ([]string, error) { return r.findLogs(args) }, r.wholeDirectories(args)
		if dir, err := r.logDir(); len(args) == 0 && err == nil {
			s.Dirs = []string{dir}
		}
	}
	if len(f.witnesses) > 0 {
		if s.Witness, err = complete.ReadWitness(f.witnesses); err != nil {
			return nil, err
		}
	}
	if s.Known, err = queue.LoadKnownPrograms(f.knownPrograms); err != nil {
		return nil, err
	}
	s.Signers, err = signoff.LoadSigners(f.signers)
	return s, err
}

// loadQueue reads the logs, and returns those that pass the filter. It warns of sign-offs that do not count.
func (r *reviewer) loadQueue(args []string, f *references, filter queue.Filter) (*queue.Queue, []*queue.Item, error) {
	if _, err := filter.Choose(nil, time.Now()); err != nil { // before the logs are read
		return nil, nil, err
	}
	s, err := r.source(args, f)
	if err != nil {
		return nil, nil, err
	}
	stop := progress.Show(func() string { return fmt.Sprintf("reading logs: %d of %d", s.Done.Load(), s.Total.Load()) })
	q, err := s.Load()
	if stop(); err != nil {
		return nil, nil, err
	}
	r.warnOfSignOffs(q)
	items, err := filter.Choose(q.Items, time.Now())
	return q, items, err
}

func (r *reviewer) warnOfSignOffs(q *queue.Queue) {
	warnings := q.Warnings()
	for _, warning := range warnings[:min(len(warnings), 3)] {
		r.say("ksupervise: %s", warning)
	}
	if len(warnings) > 3 {
		r.say("ksupervise: %d more sign-offs do not count.", len(warnings)-3)
	}
}

func addFilterFlags(cmd *cobra.Command, f *queue.Filter) {
	flags := cmd.Flags()
	flags.BoolVar(&f.Attention, "attention", false, "only what needs a reviewer's attention, worst first")
	flags.BoolVar(&f.Unreviewed, "unreviewed", false, "only what nobody has signed off")
	flags.StringVar(&f.User, "user", "", "only the runs of the user with this `NAME` or uid")
	flags.StringVar(&f.Reason, "reason", "", "only runs whose reason holds this `TEXT`")
	flags.StringVar(&f.Since, "since", "", "only runs that started from this `TIME` on: 2026-03-01, '2026-03-01 14:30' (UTC), RFC 3339, or an age such as 7d")
	flags.StringVar(&f.Until, "until", "", "only runs that started up to and including this `TIME`")
}

func newAuditList() *cobra.Command {
	r := &reviewer{everyRun: true}
	cmd := &cobra.Command{
		Use: "list [LOG…]", Short: "List runs, oldest first, with what needs attention",
		Example: "  ksupervise audit list --attention --unreviewed --since 7d /var/lib/ksupervise-collector",
	}
	var refs references
	var filter queue.Filter
	refs.addFlags(cmd)
	addFilterFlags(cmd, &filter)
	return r.withJSON(r.addJobFlag(cmd), func() error {
		q, items, err := r.loadQueue(cmd.Flags().Args(), &refs, filter)
		if err != nil {
			return err
		}
		for _, item := range q.Items {
			if item.Integrity == audit.Unreadable {
				r.warn(item.Verdict)
			}
		}
		if filter.Attention {
			slices.SortStableFunc(items, queue.WorstFirst)
		} else if !filter.Unreviewed { // a plain list has runs only
			items = slices.DeleteFunc(items, func(item *queue.Item) bool { return item.IsGap() || item.Integrity == audit.Unreadable })
		}
		if !r.asJSON {
			return queue.WriteList(r.out, items)
		}
		for _, item := range items {
			if err := r.print(item, nil); err != nil {
				return err
			}
		}
		return nil
	})
}
