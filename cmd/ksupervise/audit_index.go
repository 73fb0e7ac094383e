package main

import (
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/spf13/cobra"

	"ksupervise/internal/audit"
	"ksupervise/internal/audit/index"
	"ksupervise/internal/audit/progress"
	"ksupervise/internal/audit/review"
)

// addJobFlag lets a command choose logs by batch job.
func (r *reviewer) addJobFlag(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().StringVar(&r.job, "job", "", "only the runs of the batch job with this `ID`; a Slurm array's id takes all its tasks, and ID_TASK one")
	return cmd
}

// indexed returns what the index knows of the logs. It warns of those that are unreadable, and leaves them out.
func (r *reviewer) indexed() (readable []*index.Log, err error) {
	var done atomic.Int64
	stop := progress.Show(func() string { return fmt.Sprintf("reading logs: %d of %d", done.Load(), len(r.logs)) })
	logs := index.Read(r.logs, r.trust, &done)
	stop()
	for i, log := range logs {
		if log.Verdict, err = r.settle(r.logs[i], log.Verdict, log.Err); err != nil {
			return nil, err
		} else if log.Verdict.Result == audit.Unreadable {
			r.warn(log.Verdict)
		} else {
			readable = append(readable, log)
		}
	}
	return readable, nil
}

// chooseJob keeps the logs of the job that --job names.
func (r *reviewer) chooseJob() error {
	logs, err := r.indexed()
	if err != nil {
		return err
	}
	searched := len(r.logs)
	r.logs = nil
	for _, log := range slices.DeleteFunc(logs, func(log *index.Log) bool { return !log.InJob(r.job) }) {
		r.logs = append(r.logs, string(log.File))
	}
	if len(r.logs) == 0 {
		r.say("ksupervise: no run of the batch job %q is among %s", r.job, review.Count(searched, "log"))
		return exitError(1)
	}
	return nil
}
