package main

import (
	"cmp"
	"errors"

	"github.com/spf13/cobra"

	"ksupervise/internal/audit"
	"ksupervise/internal/audit/recorder"
)

func newAuditKey() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "key [FILE]",
		Short: "Print the public key that verifies your logs",
		Long: "Print the public half of your signing key, for a reviewer's `verify --key`. A line after the key names you\n" +
			"as its owner, so that it verifies no log in another's name.\n" +
			"FILE is not an output: it names another private key's file. The private key is made if there is none,\n" +
			"and an existing one is never replaced.",
		Example: "  ksupervise audit key > user.pem",
	}
	var output auditOutput
	cmd.Flags().BoolVar(&output.asJSON, "json", false, "print JSON")
	file := cmd.Flags().String("audit-key", "", "the same as `FILE`")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if len(args) > 1 || len(args) > 0 && *file != "" {
			return errors.New("name the key once: as FILE, or with --audit-key")
		} else if len(args) > 0 {
			*file = args[0]
		}
		own := *file == ""
		if own {
			if *file, err = audit.DefaultKeyFile(); err != nil {
				return err
			}
		}
		key, made, err := audit.MakeKey(*file)
		if err != nil {
			return err
		}
		output.open(cmd)
		public := audit.PublicKey(key)
		fingerprint, text := audit.Fingerprint(public), audit.PublicPEM(public)
		if own {
			text += audit.OwnerLine(recorder.User())
		}
		if !output.asJSON {
			if made {
				output.say("Made the key %s. Keep that file to yourself.", audit.Text(*file))
			}
			output.say("Fingerprint: %s", fingerprint)
		}
		value := map[string]any{"file": audit.Text(*file), "made": made, "fingerprint": fingerprint, "publicKey": text}
		return cmp.Or(output.print(value, func() string { return text }), output.out.Flush())
	}
	return cmd
}
