package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"ksupervise/diag"
	"ksupervise/internal/audit"
	"ksupervise/internal/audit/attest"
	"ksupervise/internal/audit/report"
	"ksupervise/internal/audit/review"
	"ksupervise/internal/qualify"
	"ksupervise/internal/session"
)

// qualifyOptions are the flags of `status --qualify`.
type qualifyOptions struct {
	on     bool
	output string
	tries  int
}

func (q *qualifyOptions) addFlags(cmd *cobra.Command) {
	cmd.Long += "\n\nWith --qualify, try each guarantee on this machine, and write a signed report,\nwhich `audit verify` checks. Exit 1 if a guarantee does not hold."
	f := cmd.Flags()
	f.BoolVar(&q.on, "qualify", false, "try each guarantee, with a control for each attempt")
	f.StringVarP(&q.output, "output", "o", "", "with --qualify, write the report to `FILE`: HTML, or JSON if it ends in .json")
	f.IntVar(&q.tries, "tries", 1000, "with --qualify, try each race `N` times")
}

func (q *qualifyOptions) asked(cmd *cobra.Command) (bool, error) {
	switch {
	case !q.on && (cmd.Flags().Changed("output") || cmd.Flags().Changed("tries")):
		return false, errors.New("-o and --tries belong to --qualify")
	case q.tries < 10 || q.tries > 1e6:
		return false, fmt.Errorf("--tries %d: give a number from 10 to 1000000", q.tries)
	}
	return q.on, nil
}

func (q *qualifyOptions) run(cmd *cobra.Command, o *options) error {
	if q.output == "-" && o.output.JSON {
		return errors.New("-o - and --json both write to stdout; give one")
	}
	settings, err := o.settings(cmd)
	if err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	policy, err := session.NewPolicy(settings, self)
	if err != nil {
		return err
	}
	key, err := audit.SigningKey(policy.AuditKey)
	if err != nil {
		return err
	}
	var text io.Writer = os.Stdout
	if o.output.JSON || q.output == "-" {
		text = io.Discard
	}
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	defer stop()
	r, err := qualify.Run(ctx, qualify.Options{Policy: policy, Version: version, Tries: q.tries, Done: func(s qualify.Section) { printSection(text, s) }})
	if err != nil {
		return err
	}
	fmt.Fprintln(text, r.Summary())
	page, pageErr := r.Page(key)
	asJSON, err := r.JSON(key)
	if err := cmp.Or(err, pageErr); err != nil {
		return err
	}
	if o.output.JSON {
		_, err = os.Stdout.Write(asJSON)
	}
	if strings.EqualFold(filepath.Ext(q.output), ".json") {
		page = asJSON
	}
	if err := cmp.Or(err, q.save(page, text)); err != nil || r.OK {
		return err
	}
	return exitError(1)
}

func (q *qualifyOptions) save(document []byte, text io.Writer) error {
	write := func(out io.Writer) error { _, err := out.Write(document); return err }
	switch q.output {
	case "":
		return nil
	case "-":
		return write(os.Stdout)
	}
	if err := report.Save(q.output, write); err != nil {
		return err
	}
	_, err := fmt.Fprintf(text, "Wrote %s. `ksupervise audit verify` checks its signature.\n", diag.Printable(q.output))
	return err
}

func printSection(out io.Writer, s qualify.Section) {
	result := qualify.Held
	if s.Count(qualify.Failed) > 0 {
		result = "FAILED"
	} else if s.Count(qualify.Held) == 0 {
		result = qualify.NotShown
	}
	fmt.Fprintf(out, "%-10s %s (%d of %d)\n", result, s.Guarantee, s.Count(qualify.Held), len(s.Results))
	for _, r := range s.Results {
		if r.Result != qualify.Held {
			fmt.Fprintf(out, "%-10s   %s\n", "", diag.Printable(r.Result+": "+r.Trial+": "+r.Detail))
		}
	}
}

// A qualificationVerdict is what verify prints of a qualification report.
type qualificationVerdict struct {
	Report      audit.Text `json:"report"`
	Result      string     `json:"result"` // verified, altered or untrusted
	Qualified   bool       `json:"qualified"`
	Key         string     `json:"key,omitempty"`
	Explanation string     `json:"explanation"`
}

func (r *reviewer) verifyQualifications(cmd *cobra.Command, files []string) (err error) {
	for _, file := range files {
		if !qualify.IsReport(file) {
			return fmt.Errorf("%s is not a qualification report; check it separately", file)
		}
	}
	for _, flag := range []string{"head", "complete", "witness", "job"} {
		if cmd.Flags().Changed(flag) {
			return fmt.Errorf("--%s belongs to logs, not to a qualification report", flag)
		}
	}
	r.open(cmd)
	if r.trust.Keys, err = audit.TrustedKeys(r.keyFiles); err != nil {
		return err
	}
	for _, file := range files {
		err = cmp.Or(err, r.verifyQualification(file))
	}
	if err = cmp.Or(err, r.out.Flush()); err == nil && r.status != 0 {
		return exitError(r.status)
	}
	return err
}

func (r *reviewer) verifyQualification(file string) error {
	v := qualificationVerdict{Report: audit.Text(file)}
	switch q, err := qualify.Open(file, r.trust.Keys); {
	case errors.Is(err, attest.ErrUntrusted):
		v.Result, v.Explanation = "untrusted", err.Error()
	case errors.Is(err, qualify.ErrAltered):
		v.Result, v.Explanation = "altered", err.Error()
	case err != nil:
		return err
	default:
		v.Result, v.Qualified, v.Key = "verified", q.OK, q.Key
		v.Explanation = fmt.Sprintf("signed with the trusted key %s, of %s with Linux %s on %s. %s", q.Key, audit.Text(q.Host), audit.Text(q.Kernel), review.Stamp(q.Date), q.Summary())
	}
	if !v.Qualified {
		r.status = 1
	}
	return r.print(v, func() string { return fmt.Sprintf("%s: %s: %s\n", v.Report, v.Result, v.Explanation) })
}
