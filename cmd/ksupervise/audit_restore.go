package main

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"ksupervise/decide/policy"
	"ksupervise/diag"
	"ksupervise/internal/audit"
	"ksupervise/internal/audit/history"
	"ksupervise/internal/audit/restore"
	"ksupervise/internal/audit/review"
	"ksupervise/internal/audit/store"
	"ksupervise/internal/files"
	"ksupervise/internal/session"
)

// A restorer is the state of `audit restore`.
type restorer struct {
	reviewer
	call          int
	paths         []string
	dryRun, force bool
	logNamed      bool
	settings      policy.Settings // for the restore's own log
}

func newAuditRestore() *cobra.Command {
	r := &restorer{reviewer: reviewer{here: true}}
	cmd := r.withJSON(&cobra.Command{
		Use:   "restore [LOG] [PATH…]",
		Short: "Take back what a run with --keep changed",
		Long: "Put back what a run, or one of its tool calls, changed: content, modes, links and names. PATHs narrow that down.\n" +
			"Without a LOG it takes the latest run in this workspace.\n" +
			"The run must have been made with --keep. Nothing is touched if a file has changed since, unless you give --force.\n" +
			"A restore has a log of its own and keeps what it replaces, so it can be restored in turn.\n" +
			"One that was interrupted is finished by giving the same LOG again.\n\n" +
			"Exit status: 0 done; 1 not done, or with --force not all of it; 125 an error, such as a damaged store.",
		Example: "  ksupervise audit restore --dry-run\n  ksupervise audit restore 3f2a91c0 --call 4 parts/",
	}, r.run)
	flags := cmd.Flags()
	flags.IntVar(&r.call, "call", 0, "only what MCP tool call `N` changed")
	flags.BoolVar(&r.dryRun, "dry-run", false, "say what would be done, and change nothing")
	flags.BoolVar(&r.force, "force", false, "also replace what has changed since, and pass over what cannot be restored")
	addOwnLogFlags(cmd, &r.settings)
	withLogs := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := checkCallFlag(cmd, r.call); err != nil {
			return err
		}
		var log []string
		if r.logNamed = len(args) > 0 && !r.isPath(args[0]); r.logNamed {
			log, args = args[:1], args[1:]
		}
		r.paths = args
		return withLogs(cmd, log)
	}
	return cmd
}

// addOwnLogFlags adds the flags of a command that leaves a log of its own.
func addOwnLogFlags(cmd *cobra.Command, s *policy.Settings) {
	flags := cmd.Flags()
	flags.StringVar(&s.AuditFile, "audit", "", "write this command's own log to this `FILE`")
	flags.StringVar(&s.AuditKey, "audit-key", "", "sign that log with the key in this `FILE`")
	flags.StringVar(&s.AuditSyslog, "audit-syslog", "", "send that log's heads to this `SOCKET`")
	flags.StringVar(&s.Collector, "collector", "", "give that log to the collector at this `SOCKET`")
	flags.StringVar(&s.Reason, "reason", "", "a `TEXT` for that log that says why")
}

func checkCallFlag(cmd *cobra.Command, call int) error {
	if cmd.Flags().Changed("call") && call < 1 {
		return fmt.Errorf("--call %d: tool calls are numbered from 1", call)
	}
	return nil
}

// isPath reports whether a first argument is a PATH and not a LOG: it lies where the latest run could write, and names no log.
func (r *restorer) isPath(arg string) bool {
	if logs, err := r.findLogs([]string{arg}); err == nil && restore.StartOf(logs[0]) != nil {
		return false
	}
	latest, err := r.findLogs(nil)
	if err != nil {
		return false
	}
	start := restore.StartOf(latest[0])
	if start == nil {
		return false
	}
	roots := start.Policy.Roots().Writable
	roots[0], _ = restore.Workspace(&start.Start) // the restore itself says what is wrong with it
	_, inside := pathInRun(arg, roots)
	return inside
}

// pathInRun returns a path as a run's log would give it, and whether it lies in one of the run's
// writable roots. Links are followed only on the way to a root, since the run may have made the others.
func pathInRun(arg string, roots []string) (name string, inside bool) {
	name, err := filepath.Abs(arg)
	if err != nil {
		return arg, false
	}
	for end := range len(name) + 1 {
		if end == 0 || end < len(name) && name[end] != '/' {
			continue
		}
		head, err := filepath.EvalSymlinks(name[:end])
		if err != nil {
			head = name[:end]
		}
		if files.UnderAny(head, roots) {
			return head + name[end:], true
		}
	}
	return name, false
}

// kept reads the one log that restore and diff work from. It returns nil if the answer is no, and says why.
// misplaced says what has become of the run's workspace, if that cannot be found.
func (r *reviewer) kept(call int) (k *history.Kept, misplaced, err error) {
	if len(r.logs) != 1 {
		return nil, nil, fmt.Errorf("name one run, not %d", len(r.logs))
	}
	stop := r.showReading(0)
	h, v, err := history.Read(r.logs[0], r.trust, call)
	stop()
	switch {
	case v.Result != "" && v.ExitStatus() == 1:
		r.refuse("%s", v)
	case err != nil:
		return nil, nil, err
	case !h.Policy.Keep:
		r.refuse("run %s (%s): %v", review.ShortID(h.Run), review.Brief(review.CommandLine(h.Argv, h.ArgvCut)), history.ErrNotKept)
	default:
		workspace, misplaced := restore.Workspace(&h.Start)
		k, err = h.Kept(v, workspace)
		return k, misplaced, err
	}
	return nil, nil, nil
}

// refuse gives a negative answer.
func (r *reviewer) refuse(format string, args ...any) {
	r.say("ksupervise: "+format, args...)
	r.status = 1
}

func (r *restorer) run() error {
	h, misplaced, err := r.kept(r.call)
	if h == nil {
		return err
	}
	defer h.Store.Close()
	switch id := review.ShortID(h.Run); {
	case h.Verdict.Running && !h.CallHasEnded():
		r.refuse("run %s is still going: end it first, or name a tool call that has ended with --call", id)
		return nil
	case h.Restores != "" && !r.logNamed && (h.Status == nil || *h.Status == session.StatusFailed):
		r.refuse("the latest run is a restore that was interrupted. To finish it, run it again with the log %s; to take it back, name %s", h.Restores, id)
		return nil
	case errors.Is(misplaced, restore.ErrReplaced) && !r.force:
		r.refuse("nothing of run %s was restored: %s. Go to the renamed one, or give --force to restore into this one", id, diag.Printable(misplaced.Error()))
		return nil
	case misplaced != nil && !errors.Is(misplaced, restore.ErrReplaced):
		return fmt.Errorf("nothing was restored: %w", misplaced)
	}
	for i, arg := range r.paths {
		r.paths[i], _ = pathInRun(arg, h.Roots.Writable)
	}
	plan, err := restore.NewPlan(h, r.paths)
	if errors.Is(err, store.ErrGone) {
		r.refuse("nothing was restored: %s", diag.Printable(err.Error()))
		return nil
	} else if err != nil {
		return fmt.Errorf("nothing was restored: %w", err)
	}
	result := newRestoreResult(h, plan)
	blocked := len(plan.Conflicts)+len(plan.Impossible) > 0 && !r.force
	if blocked || len(plan.Impossible) > 0 {
		r.status = 1
	}
	if !blocked && !r.dryRun {
		if result.Log, err = r.apply(h, plan); err != nil {
			return err
		}
		result.Done = true
	}
	return r.print(result, func() string { return result.text(h, blocked) })
}

// apply returns the restore's own log, or "" if there was nothing to do.
func (r *restorer) apply(h *history.Kept, plan *restore.Plan) (audit.Text, error) {
	if plan.IsEmpty() {
		return "", nil
	}
	log, err := session.LogRestore(r.settings, h.Roots.Writable, version)
	if err != nil {
		return "", fmt.Errorf("nothing was restored: %w", err)
	}
	if err := plan.Apply(log); err != nil {
		_ = log.Close(session.StatusFailed) // the first error is the one to tell
		return "", fmt.Errorf("%w; once that is mended, restore %s again to finish", err, h.Verdict.File)
	}
	return audit.Text(log.Path()), log.Close(r.status)
}

// A restoreResult is what restore prints.
type restoreResult struct {
	Run        audit.Text        `json:"run"`
	Workspace  audit.Text        `json:"workspace"`
	Done       bool              `json:"done"`
	Steps      []restoreStep     `json:"steps"`
	Conflicts  []restore.Problem `json:"conflicts,omitempty"`
	Impossible []restore.Problem `json:"impossible,omitempty"`
	Log        audit.Text        `json:"log,omitempty"`
}

type restoreStep struct {
	Action string     `json:"action"`
	Path   audit.Text `json:"path"`
}

func newRestoreResult(h *history.Kept, plan *restore.Plan) *restoreResult {
	result := &restoreResult{Run: h.Run, Workspace: audit.Text(h.Roots.Writable[0]), Steps: []restoreStep{}, Conflicts: plan.Conflicts, Impossible: plan.Impossible}
	for _, step := range plan.Steps {
		result.Steps = append(result.Steps, restoreStep{step.Action(), plan.Path(step)})
	}
	return result
}

// maxStepsShown bounds the list of what a restore has done. A dry run lists all.
const maxStepsShown = 40

func (result *restoreResult) text(h *history.Kept, blocked bool) string {
	text := fmt.Appendf(nil, "Run %s, in %s: %s\n", review.ShortID(h.Run), result.Workspace, review.Brief(review.CommandLine(h.Argv, h.ArgvCut)))
	line := func(word string, path audit.Text, reason string) {
		text = fmt.Appendf(text, "%-8s %s%s\n", word, h.Relative(string(path)), reason)
	}
	for i, step := range result.Steps {
		if result.Done && i == maxStepsShown {
			text = fmt.Appendf(text, "… and %d more\n", len(result.Steps)-i)
			break
		} else if !blocked {
			line(step.Action, step.Path, "")
		}
	}
	for _, p := range result.Conflicts {
		line("conflict", p.Path, ": "+p.Reason)
	}
	for _, p := range result.Impossible {
		line("cannot", p.Path, ": "+p.Reason)
	}
	paths, run := review.Count(len(result.Steps), "path"), review.ShortID(result.Run)
	switch {
	case blocked:
		return string(text) + "Nothing was restored. Name the paths that you want, or give --force: it keeps what it replaces, so that it can be taken back.\n"
	case len(result.Steps)+len(result.Conflicts)+len(result.Impossible) == 0:
		return fmt.Sprintf("%sThere is nothing of run %s to restore.\n", text, run)
	case !result.Done:
		return fmt.Sprintf("%sWould restore %s of run %s.\n", text, paths, run)
	case result.Log == "":
		return string(text) + "Nothing was restored.\n"
	}
	undo := cmp.Or(restore.StartOf(string(result.Log)), &audit.Record{}).Run
	if logs, _ := (&reviewer{}).findLogs([]string{string(undo)}); len(logs) == 1 {
		undo = review.ShortID(undo)
	} else {
		undo = audit.Text(diag.ShellWord(string(result.Log)))
	}
	return fmt.Sprintf("%sRestored %s of run %s. To take that back: ksupervise audit restore %s\n", text, paths, run, undo)
}
