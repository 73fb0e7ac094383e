package main

import (
	"errors"
	"os"
	"sync/atomic"

	"github.com/spf13/cobra"

	"ksupervise/internal/audit/origin"
	"ksupervise/internal/audit/progress"
)

func newAuditOrigin() *cobra.Command {
	r, file := &reviewer{everyRun: true}, ""
	cmd := r.withJSON(&cobra.Command{
		Use:   "origin FILE [LOG…]",
		Short: "Say which run made a file, and from what",
		Long: "Say which run and tool call made FILE, with which programs and from which inputs, and where those came from.\n" +
			"The file is found by its content, under any name. Without a LOG, all your runs are searched.\n\n" +
			"Exit status: 0 a run made it; 1 no log that can be believed says so.",
	}, func() error {
		answer, err := hashWithProgress(file)
		if err != nil {
			return err
		}
		logs, err := r.indexed()
		if err != nil {
			return err
		}
		if err := answer.Search(logs, r.trust); err != nil {
			return err
		}
		if r.status = 0; len(answer.Made) == 0 {
			r.status = 1
		}
		return r.print(answer, answer.Text)
	})
	withLogs := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return errors.New("name the file, as in `ksupervise audit origin part.step`")
		}
		file = args[0]
		return withLogs(cmd, args[1:])
	}
	return cmd
}

func hashWithProgress(file string) (*origin.Answer, error) {
	var done atomic.Int64
	if info, err := os.Stat(file); err == nil {
		defer progress.Show(func() string { return "hashing the file: " + progress.Bytes(done.Load(), info.Size()) })()
	}
	return origin.HashFile(file, &done)
}
