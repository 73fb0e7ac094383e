package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"ksupervise/decide"
	"ksupervise/diag"
	"ksupervise/internal/audit"
	"ksupervise/internal/audit/keep"
	"ksupervise/internal/audit/review"
	"ksupervise/internal/session"
)

// A restorer is the state of `audit restore`.
type restorer struct {
	reviewer
	request       keep.Request
	dryRun, force bool
	logNamed      bool
	settings      decide.Settings // for the restore's own log
}

func newAuditRestore() *cobra.Command {
	r := &restorer{}
	cmd := r.withJSON(&cobra.Command{
		Use:   "restore [LOG] [PATH…]",
		Short: "Take back what a run with --keep changed",
		Long: "Put back what a run, or one of its tool calls, changed: content, modes, links and names. PATHs narrow that down.\n" +
			"The run must have been made with --keep. Nothing is touched if a file has changed since, unless you give --force.\n" +
			"A restore has a log of its own and keeps what it replaces, so it can be restored in turn.\n" +
			"One that was interrupted is finished by giving the same LOG again.\n\n" +
			"Exit status: 0 done; 1 not done, or with --force not all of it; 125 an error, such as a damaged store.",
		Example: "  ksupervise audit restore --dry-run\n  ksupervise audit restore 3f2a91c0 --call 4 parts/",
	}, r.run)
	flags := cmd.Flags()
	flags.IntVar(&r.request.Call, "call", 0, "only what MCP tool call `N` changed")
	flags.BoolVar(&r.dryRun, "dry-run", false, "say what would be done, and change nothing")
	flags.BoolVar(&r.force, "force", false, "also replace what has changed since, and pass over what cannot be restored")
	flags.StringVar(&r.settings.Audit, "audit", "", "write the restore's own log to this `FILE`")
	flags.StringVar(&r.settings.AuditKey, "audit-key", "", "sign that log with the key in this `FILE`")
	flags.StringVar(&r.settings.AuditSyslog, "audit-syslog", "", "send that log's heads to this `SOCKET`")
	flags.StringVar(&r.settings.Collector, "collector", "", "give that log to the collector at this `SOCKET`")
	flags.StringVar(&r.settings.Reason, "reason", "", "a `TEXT` for that log that says why")
	withLogs := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := checkCallFlag(cmd, r.request.Call); err != nil {
			return err
		}
		var log []string
		if r.logNamed = len(args) > 0 && !r.isPath(args[0]); r.logNamed {
			log, args = args[:1], args[1:]
		}
		r.request.Paths = args
		return withLogs(cmd, log)
	}
	return cmd
}

func checkCallFlag(cmd *cobra.Command, call int) error {
	if cmd.Flags().Changed("call") && call < 1 {
		return fmt.Errorf("--call %d: tool calls are numbered from 1", call)
	}
	return nil
}

// isPath reports whether a first argument is a PATH and not a LOG: it lies where the latest run could write, and names no log.
func (r *restorer) isPath(arg string) bool {
	if logs, err := r.findLogs([]string{arg}); err == nil && startOf(logs[0]) != nil {
		return false
	}
	latest, err := r.findLogs(nil)
	if err != nil {
		return false
	}
	start := startOf(latest[0])
	if start == nil {
		return false
	}
	_, inside := pathInRun(arg, start)
	return inside
}

// startOf returns the first record of a log, unverified, or nil if the file is none.
func startOf(log string) (start *audit.Start) {
	if info, err := os.Stat(log); err == nil && info.Mode().IsRegular() {
		_, _ = audit.ReadFile(log, audit.Trust{}, func(r *audit.Record) error {
			start = &r.Start
			return errors.New("enough")
		})
	}
	return start
}

// pathInRun returns a path as a run's log would give it, and whether it lies in one of the run's
// writable roots. Links are followed only on the way to a root, since the run may have made the others.
func pathInRun(arg string, start *audit.Start) (name string, inside bool) {
	name, err := filepath.Abs(arg)
	if err != nil {
		return arg, false
	}
	roots := append([]audit.Text{start.Policy.Workspace}, start.Policy.Write...)
	for end := range len(name) + 1 {
		if end == 0 || end < len(name) && name[end] != '/' {
			continue
		}
		head, err := filepath.EvalSymlinks(name[:end])
		if err != nil {
			head = name[:end]
		}
		if slices.ContainsFunc(roots, func(root audit.Text) bool { return audit.Within(head, string(root)) }) {
			return head + name[end:], true
		}
	}
	return name, false
}

// history reads the one log that restore and diff work from. It returns nil if the answer is no, and says why.
func (r *reviewer) history() (*keep.History, error) {
	if len(r.logs) != 1 {
		return nil, fmt.Errorf("name one run, not %d", len(r.logs))
	}
	stop := r.showReading(0)
	h, err := keep.Read(r.logs[0], r.trust)
	stop()
	switch {
	case h.Verdict.Result != "" && h.Verdict.ExitStatus() == 1:
		r.refuse("%s", h.Verdict)
	case err != nil:
		return nil, err
	case !h.Start.Policy.Keep:
		r.refuse("%s: %v", h.Verdict.File, keep.ErrNotKept)
	default:
		return h, nil
	}
	return nil, nil
}

// refuse gives a negative answer.
func (r *reviewer) refuse(format string, args ...any) {
	r.say("ksupervise: "+format, args...)
	r.status = 1
}

func (r *restorer) run() error {
	h, err := r.history()
	if h == nil {
		return err
	}
	if h.Ongoing(r.request.Call) {
		r.refuse("run %s is still going: end it first, or name a tool call that has ended with --call", review.ShortID(h.Start.Run))
		return nil
	} else if h.Restores != "" && !r.logNamed && !h.Succeeded() {
		r.refuse("the latest run is a restore that was interrupted. To finish it, run it again with the log %s; to take it back, name %s",
			h.Restores, review.ShortID(h.Start.Run))
		return nil
	}
	for i, arg := range r.request.Paths {
		r.request.Paths[i], _ = pathInRun(arg, &h.Start)
	}
	plan, err := keep.NewPlan(h, r.request)
	if errors.Is(err, keep.ErrNoStore) {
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
func (r *restorer) apply(h *keep.History, plan *keep.Plan) (audit.Text, error) {
	if len(plan.Steps) == 0 {
		return "", plan.Tidy()
	}
	log, err := session.LogRestore(r.settings, h.Roots(), version)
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
	Run        audit.Text     `json:"run"`
	Done       bool           `json:"done"`
	Steps      []restoreStep  `json:"steps"`
	Conflicts  []keep.Problem `json:"conflicts,omitempty"`
	Impossible []keep.Problem `json:"impossible,omitempty"`
	Log        audit.Text     `json:"log,omitempty"`
}

type restoreStep struct {
	Action string     `json:"action"`
	Path   audit.Text `json:"path"`
}

func newRestoreResult(h *keep.History, plan *keep.Plan) *restoreResult {
	result := &restoreResult{Run: h.Start.Run, Steps: []restoreStep{}, Conflicts: plan.Conflicts, Impossible: plan.Impossible}
	for _, step := range plan.Steps {
		result.Steps = append(result.Steps, restoreStep{step.Action(), step.Path})
	}
	return result
}

// maxStepsShown bounds the list of what a restore has done. A dry run lists all.
const maxStepsShown = 40

func (result *restoreResult) text(h *keep.History, blocked bool) string {
	var text []byte
	line := func(word string, path audit.Text, reason string) {
		text = fmt.Appendf(text, "%-8s %s%s\n", word, h.Relative(path), reason)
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
	case len(result.Steps) == 0 && len(text) == 0:
		return fmt.Sprintf("There is nothing of run %s to restore.\n", run)
	case !result.Done:
		return fmt.Sprintf("%sWould restore %s of run %s.\n", text, paths, run)
	case result.Log == "":
		return string(text) + "Nothing was restored.\n"
	}
	undo := cmp.Or(startOf(string(result.Log)), &audit.Start{}).Run
	if logs, _ := (&reviewer{}).findLogs([]string{string(undo)}); len(logs) == 1 {
		undo = review.ShortID(undo)
	} else {
		undo = audit.Text(diag.ShellWord(string(result.Log)))
	}
	return fmt.Sprintf("%sRestored %s of run %s. To take that back: ksupervise audit restore %s\n", text, paths, run, undo)
}
