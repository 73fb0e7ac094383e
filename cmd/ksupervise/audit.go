package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"ksupervise/decide/policy"
	"ksupervise/internal/audit"
	"ksupervise/internal/audit/progress"
	"ksupervise/internal/audit/restore"
	"ksupervise/internal/audit/review"
)

func newAudit() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "audit",
		Short: "Review and verify the logs of past runs",
		Long: "Review and verify the logs of past runs.\n\n" +
			"A LOG is a file, a directory of logs, or a run's id as `list` prints it. Without one, `list`, `origin`\n" +
			"and --job take all your runs, and the other commands your latest. Times are UTC.",
		Args:                       noSuchAuditCommand,
		SuggestionsMinimumDistance: 2,
		RunE:                       func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newAuditList(), newAuditSummary(), newAuditShow(), newAuditVerify(),
		newAuditReport(), newAuditExport(), newAuditSuggest(), newAuditOrigin(), newAuditKey())
	cmd.AddCommand(newAuditRestore(), newAuditDiff(), newAuditPrune(), newAuditAttest(), newAuditSign(), newAuditReview())
	return cmd
}

// noSuchAuditCommand rejects a word that is none of audit's commands, and names those that are like it.
func noSuchAuditCommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	advice := "see " + cmd.CommandPath() + " --help"
	if similar := cmd.SuggestionsFor(args[0]); len(similar) > 0 {
		advice = "did you mean " + strings.Join(similar, " or ") + "?"
	}
	return fmt.Errorf("unknown command %q for %q; %s", args[0], cmd.CommandPath(), advice)
}

// A reviewer is what the commands that read logs share.
type reviewer struct {
	auditOutput
	keyFiles []string
	job      string
	dir      string // where ids are looked up, if not among the user's own logs
	here     bool   // without arguments take the latest run in this workspace
	everyRun bool   // without arguments take all the user's runs, not the latest

	logs   []string
	trust  audit.Trust
	status int
}

// command completes cmd, which does its work in run once the logs and keys are found.
func (r *reviewer) command(cmd *cobra.Command, run func() error) *cobra.Command {
	cmd.Flags().StringArrayVar(&r.keyFiles, "key", nil, "trust the public keys in this `FILE` (repeats; default: your own key, and the site's collector's)")
	cmd.Flags().StringVar(&r.dir, "dir", "", "take ids and runs from this `DIR` of logs, such as a collector's (default: your own)")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		r.open(cmd)
		if r.trust, err = audit.LoadTrust(r.keyFiles); err != nil {
			return err
		}
		byJob := cmd.Flags().Changed("job")
		r.everyRun = r.everyRun || byJob
		if r.logs, err = r.findLogs(args); err == nil && byJob {
			err = r.chooseJob()
		}
		if err != nil {
			return err
		}
		if err = cmp.Or(run(), r.out.Flush()); err == nil && r.status != 0 {
			return exitError(r.status)
		}
		return err
	}
	return cmd
}

// withJSON is command, for one that also has --json.
func (r *reviewer) withJSON(cmd *cobra.Command, run func() error) *cobra.Command {
	cmd.Flags().BoolVar(&r.asJSON, "json", false, "print JSON, one object a line")
	return r.command(cmd, run)
}

func (r *reviewer) findLogs(args []string) ([]string, error) {
	dir, err := r.logDir()
	if len(args) > 0 {
		return audit.Find(args, dir)
	} else if err != nil {
		return nil, err
	}
	list := audit.Own
	if r.dir != "" {
		list = func(dir string) ([]string, error) { return audit.Find([]string{dir}, "") }
	}
	logs, err := list(dir)
	if err != nil || r.everyRun {
		return logs, err
	} else if len(logs) == 0 {
		return nil, fmt.Errorf("there is no audit log in %s yet: run a command under ksupervise, or name a log", dir)
	}
	if !r.here {
		return logs[len(logs)-1:], nil
	} else if log := restore.Latest(logs); log != "" {
		return []string{log}, nil
	}
	return nil, errors.New("none of your runs worked in this directory, or in one above it: go to the workspace, or name a run from `ksupervise audit list`")
}

func (r *reviewer) logDir() (string, error) {
	if r.dir != "" {
		return r.dir, nil
	}
	return auditLogDir()
}

// auditLogDir returns where runs put their logs: the site's choice, else the user's directory.
func auditLogDir() (string, error) {
	if dir, err := policy.SiteAuditDir(); dir != "" || err != nil {
		return dir, err
	}
	return audit.DefaultDir()
}

// tell says on stderr that a log is not intact.
func (r *reviewer) tell(v audit.Verdict) {
	if v.Result != audit.Intact {
		r.say("ksupervise: %s", v)
	}
}

// warn is tell for commands whose output does not show the verdict: a damaged log also fails them.
func (r *reviewer) warn(v audit.Verdict) {
	if r.tell(v); v.Result == audit.Altered || v.Result == audit.Unreadable {
		r.status = 1
	}
}

// settle returns a log's verdict. One of several that cannot be opened is unreadable, and does not stop the rest.
func (r *reviewer) settle(path string, v audit.Verdict, err error) (audit.Verdict, error) {
	if failure, ok := errors.AsType[*os.PathError](err); ok && failure.Path == path && len(r.logs) > 1 {
		return audit.Verdict{File: audit.Text(path), Result: audit.Unreadable, Problem: failure.Err.Error()}, nil
	}
	return v, err
}

// eachRun visits each log in brief. It warns of those that are unreadable.
func (r *reviewer) eachRun(visit func(*review.Run) error) error {
	for i, path := range r.logs {
		stop := r.showReading(i)
		run, err := review.Load(path, r.trust)
		stop()
		if run.Verdict, err = r.settle(path, run.Verdict, err); err != nil {
			return err
		}
		if run.Verdict.Result == audit.Unreadable {
			r.warn(run.Verdict)
		}
		if err := visit(run); err != nil {
			return err
		}
	}
	return nil
}

// showReading shows on a terminal that log i is being read, if that takes long.
func (r *reviewer) showReading(i int) (stop func()) {
	began := time.Now()
	return progress.Show(func() string {
		return fmt.Sprintf("reading log %d of %d, for %.0f s", i+1, len(r.logs), time.Since(began).Seconds())
	})
}
