package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"ksupervise/internal/audit"
	"ksupervise/internal/audit/report"
	"ksupervise/internal/audit/review"
)

func newAuditReport() *cobra.Command {
	r := &reviewer{}
	cmd := &cobra.Command{
		Use:   "report -o FILE.html [LOG…]",
		Short: "Write runs as one HTML page that works offline",
	}
	var page report.Report
	var refs references
	refs.addFlags(cmd)
	cmd.Flags().BoolVar(&page.NoDiffs, "no-diffs", false, "keep the content of files out of the page; a run with --keep otherwise shows its changes")
	output := cmd.Flags().StringP("output", "o", "", "write the page to `FILE`, or with - to stdout")
	return r.command(r.addJobFlag(cmd), func() error {
		if *output == "" {
			return errors.New("name the page to write, as in `ksupervise audit report -o report.html`")
		}
		source, err := r.source(cmd.Flags().Args(), &refs)
		if err != nil {
			return err
		} else if page.Queue, err = source.Prepare(); err != nil {
			return err
		}
		r.warnOfSignOffs(page.Queue)
		if whole := page.Queue.Completeness; whole != nil && len(whole.Missing) > 0 {
			r.say("ksupervise: %s", strings.Join(whole.Problems, "\nksupervise: "))
		}
		readable := false
		slices.Reverse(r.logs) // the newest runs are the ones to show in full
		err = r.eachRun(func(run *review.Run) error {
			err := page.Add(run)
			if run.Verdict.Result != audit.Unreadable {
				readable = true
				r.tell(run.Verdict)
			}
			return err
		})
		if err != nil || !readable {
			return err
		}
		write := func(out io.Writer) error { return page.Write(out, time.Now()) }
		if *output == "-" {
			return write(r.out)
		} else if err := report.Save(*output, write); err != nil {
			return err
		}
		return r.print(nil, func() string {
			return fmt.Sprintf("Wrote the report of %s to %s\n", review.Count(len(r.logs), "run"), audit.Text(*output))
		})
	})
}
