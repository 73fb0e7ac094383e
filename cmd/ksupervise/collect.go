package main

import (
	"errors"
	"fmt"
	"os"
	"os/signal"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"ksupervise/internal/audit"
	"ksupervise/internal/audit/collector"
)

func newCollect() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "collect --socket PATH --dir DIR",
		Short: "Keep a signed copy of each run's log, out of its user's reach",
		Long: "Take the records and kept content of runs with --collector, and keep a copy that their users can neither read nor change.\n" +
			"Run this as a service, under an account of its own. DIR's group may read the copies, and add sign-offs.\n" +
			"The collectors of several hosts may share DIR. They then share a key too, whose public half is DIR/" + audit.CollectorKeyFile + ".",
		Args: cobra.NoArgs,
	}
	config := collector.Config{Warn: func(text string) { complain(errors.New(text)) }}
	socket := cmd.Flags().String("socket", "", "listen on the Unix socket at `PATH`")
	cmd.Flags().StringVar(&config.Dir, "dir", "", "keep the copies in `DIR`, which must belong to this account")
	cmd.Flags().StringVar(&config.KeyFile, "audit-key", "", "sign with the key in this `FILE`, which is made if it is missing (default: DIR/collector.key)")
	quota := cmd.Flags().String("quota", "20G", "take at most this `SIZE` from each user on this host")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if *socket == "" || config.Dir == "" {
			return errors.New("give both --socket and --dir; see " + cmd.CommandPath() + " --help")
		} else if config.Quota, err = collector.ParseSize(*quota); err != nil {
			return fmt.Errorf("--quota %w", err)
		}
		server, err := collector.New(config)
		if err != nil {
			return err
		}
		ctx, stop := signal.NotifyContext(cmd.Context(), unix.SIGTERM, os.Interrupt)
		defer stop()
		listener, err := collector.Listen(*socket)
		if err != nil {
			return err
		}
		fmt.Fprintf(cmd.ErrOrStderr(), "Collecting from %s into %s, up to %s for each user, with the key %s\n",
			audit.Text(*socket), audit.Text(server.Dir), collector.FormatSize(config.Quota), audit.Fingerprint(server.Key()))
		server.Serve(ctx, listener)
		return nil
	}
	return cmd
}
