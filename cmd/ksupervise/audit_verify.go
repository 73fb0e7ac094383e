package main

import (
	"encoding/hex"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"ksupervise/internal/audit"
)

func newAuditVerify() *cobra.Command {
	r := &reviewer{}
	cmd := &cobra.Command{
		Use:   "verify [LOG…]",
		Short: "Check that logs are intact",
		Long: "Check each log's hash chain and signatures. The keys given with --key are trusted, else your own; never the one in the log.\n\n" +
			"Exit status: 0 intact; 3 unsealed (still running, killed, or cut short); 1 altered, signed by a key that is not trusted,\n" +
			"or not a log. With several logs, the worst counts.",
	}
	head := cmd.Flags().String("head", "", "demand the signed record with this `SHA256`, as sent to syslog")
	return r.extendVerify(r.withJSON(cmd, func() error {
		r.trust.Head = strings.ToLower(strings.TrimSpace(*head))
		if sum, err := hex.DecodeString(r.trust.Head); cmd.Flags().Changed("head") && (err != nil || len(sum) != 32) {
			return fmt.Errorf("--head %q is not 64 hex digits", *head)
		} else if *head != "" && len(r.logs) > 1 {
			return errors.New("--head belongs to one log, but several were named")
		}
		for i, path := range r.logs {
			stop := r.showReading(i)
			v, err := audit.ReadFile(path, r.trust, nil)
			stop()
			if err := r.printVerdict(path, v, err); err != nil {
				return err
			}
		}
		return nil
	}))
}

// printVerdict prints what reading a log gave, and keeps the worst exit status.
func (r *reviewer) printVerdict(path string, v audit.Verdict, err error) error {
	if v, err = r.settle(path, v, err); err != nil {
		return err
	}
	if r.status != 1 && v.Result != audit.Intact {
		r.status = v.ExitStatus()
	}
	return r.print(v, func() string { return v.String() + "\n" })
}
