package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"ksupervise/internal/audit"
	"ksupervise/internal/audit/export"
	"ksupervise/internal/audit/review"
)

func newAuditShow() *cobra.Command {
	r, query := &reviewer{}, &review.Query{}
	cmd := &cobra.Command{
		Use: "show [LOG…]", Short: "Print a run's events",
		Example: "  ksupervise audit show --decision deny\n  ksupervise audit show --program gmsh --path '*.msh' --since 2h",
	}
	addQueryFlags(r.addJobFlag(cmd), query)
	return r.withJSON(cmd, func() error {
		matches, err := queryFilter(cmd, query)
		if err != nil {
			return err
		}
		return r.eachRecord(matches, func(start *audit.Start, record *audit.Record) error {
			record.Run = start.Run
			return r.print(record, func() string {
				if record.Event == audit.Checkpoint && query.Events == nil {
					return ""
				} else if len(r.logs) > 1 {
					return review.ShortID(start.Run).String() + " " + review.Line(record) + "\n"
				}
				return review.Line(record) + "\n"
			})
		})
	})
}

func newAuditExport() *cobra.Command {
	r, query := &reviewer{}, &review.Query{}
	cmd := &cobra.Command{Use: "export [LOG…]", Short: "Print events for a spreadsheet or a SIEM"}
	format := cmd.Flags().String("format", "csv", "the `FORMAT`: csv, or ocsf for OCSF events as JSON Lines")
	_ = cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions([]string{"csv", "ocsf"}, cobra.ShellCompDirectiveNoFileComp))
	addQueryFlags(r.addJobFlag(cmd), query)
	return r.command(cmd, func() error {
		matches, err := queryFilter(cmd, query)
		if err != nil {
			return err
		}
		encode, err := export.New(*format, r.out)
		if err != nil {
			return err
		}
		return r.eachRecord(matches, encode)
	})
}

func addQueryFlags(cmd *cobra.Command, q *review.Query) {
	flags := cmd.Flags()
	flags.StringSliceVar(&q.Decisions, "decision", nil, "only these `DECISIONS`: allow, deny, probe")
	flags.StringSliceVar(&q.Events, "event", nil, "only these `KINDS`, such as file, net, process.exec, output")
	flags.StringVar(&q.Program, "program", "", "only programs whose name or path matches this `PATTERN`")
	flags.StringVar(&q.Path, "path", "", "only paths and addresses that match this `PATTERN`, or lie below a match; * is any text")
	flags.StringVar(&q.Since, "since", "", "only from this `TIME` on: 2026-03-01, '2026-03-01 14:30' (UTC), RFC 3339, or an age such as 2h")
	flags.StringVar(&q.Until, "until", "", "only up to and including this `TIME`")
	flags.IntVar(&q.Call, "call", 0, "only what happened during MCP tool call `N`")
}

func queryFilter(cmd *cobra.Command, q *review.Query) (func(*audit.Record) bool, error) {
	if cmd.Flags().Changed("call") && q.Call < 1 {
		return nil, fmt.Errorf("--call %d is no call: they are numbered from 1, as `summary` shows them", q.Call)
	}
	return q.Filter(time.Now())
}

// eachRecord visits the records that match, and warns of each log that is not intact.
func (r *reviewer) eachRecord(matches func(*audit.Record) bool, visit export.Encoder) error {
	for _, path := range r.logs {
		var start audit.Start
		verdict, err := audit.ReadEffects(path, r.trust, func(record *audit.Record) error {
			if record.Event == audit.RunStart {
				start = record.Start
			}
			if !matches(record) {
				return nil
			}
			return visit(&start, record)
		})
		if verdict, err = r.settle(path, verdict, err); err != nil {
			return err
		}
		r.warn(verdict)
	}
	return nil
}
