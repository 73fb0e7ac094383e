package main

import (
	"encoding/hex"
	"encoding/json"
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
			"Exit status: 0 intact; 3 intact but unsealed (a crash, or a cut tail); 1 altered, signed by a key that is not trusted,\n" +
			"or not a log. With several logs, the worst counts.",
	}
	head := cmd.Flags().String("head", "", "demand the signed record with this `SHA256`, as sent to syslog")
	return r.withJSON(cmd, func() error {
		r.trust.Head = strings.ToLower(strings.TrimSpace(*head))
		if sum, err := hex.DecodeString(r.trust.Head); cmd.Flags().Changed("head") && (err != nil || len(sum) != 32) {
			return fmt.Errorf("--head %q is not 64 hex digits", *head)
		} else if *head != "" && len(r.logs) > 1 {
			return errors.New("--head belongs to one log, but several were named")
		}
		for _, path := range r.logs {
			v, err := audit.ReadFile(path, r.trust, nil)
			if v, err = r.settle(path, v, err); err != nil {
				return err
			}
			if r.status != 1 && v.Result != audit.Intact {
				r.status = v.ExitStatus()
			}
			if err := r.print(v, func() string { return fmt.Sprintf("%s: %s: %s\n", v.File, v.Result, v.Explanation()) }); err != nil {
				return err
			}
		}
		return nil
	})
}

func newAuditKey() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "key [FILE]",
		Short: "Print the public key that verifies your logs",
		Long: "Print the public half of your signing key, or of the one in FILE, for a reviewer's `verify --key`.\n" +
			"The key is made if there is none. An existing one is never replaced.",
		Args: cobra.MaximumNArgs(1),
	}
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	file := cmd.Flags().String("audit-key", "", "the same as `FILE`")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if len(args) > 0 && *file != "" {
			return errors.New("name the key once: as FILE, or with --audit-key")
		} else if len(args) > 0 {
			*file = args[0]
		} else if *file == "" {
			if *file, err = audit.DefaultKeyFile(); err != nil {
				return err
			}
		}
		key, made, err := audit.MakeKey(*file)
		if err != nil {
			return err
		}
		public := audit.PublicKey(key)
		if *asJSON {
			return json.NewEncoder(cmd.OutOrStdout()).Encode(map[string]any{
				"file": audit.Text(*file), "made": made, "fingerprint": audit.Fingerprint(public), "publicKey": audit.PublicPEM(public),
			})
		}
		if made {
			fmt.Fprintf(cmd.ErrOrStderr(), "Made the key %s. Keep that file to yourself.\n", audit.Text(*file))
		}
		fmt.Fprintln(cmd.ErrOrStderr(), "Fingerprint:", audit.Fingerprint(public))
		_, err = fmt.Fprint(cmd.OutOrStdout(), audit.PublicPEM(public))
		return err
	}
	return cmd
}
