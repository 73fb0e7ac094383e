package session

import (
	"errors"
	"os"

	"ksupervise/decide"
	"ksupervise/decide/policy"
	"ksupervise/diag"
	"ksupervise/internal/audit/recorder"
)

// LogRestore starts the log of a restore, where a run's would go. Of the settings it takes
// those for the log. The workspace comes first among the roots.
func LogRestore(settings policy.Settings, roots []string, version string) (*recorder.Writer, error) {
	settings.Workspace = roots[0]
	for _, root := range roots[1:] {
		if _, err := os.Lstat(root); err == nil {
			settings.Write = append(settings.Write, root)
		}
	}
	p, err := NewPolicy(settings, "")
	if err == nil {
		err = p.CheckReason()
	}
	if err != nil {
		return nil, err
	}
	return recorder.Create(recorder.Options{
		File: p.AuditFile, Dir: p.AuditDir, KeyFile: p.AuditKey, Syslog: p.AuditSyslog, Collector: p.Collector, Reason: p.Reason,
		Version: version, Argv: os.Args, Workspace: roots[0], Writable: roots[1:], Keep: true, IsRestore: true,
		Policy: &policy.Policy{Settings: policy.Settings{Workspace: roots[0], Write: roots[1:], Watch: decide.WatchChanges, Keep: true}, Home: p.Home, Site: p.Site},
		Layers: diag.Layers{
			Network: "enforced", Changes: "performed", Watch: decide.WatchChanges,
			Weaker: []string{"this is a restore: ksupervise made the changes itself, and ran no command"},
		},
	})
}

// LogPrune starts the log of a prune, where a run's would go. Of the settings it takes those for the log.
func LogPrune(settings policy.Settings, version string) (*recorder.Writer, error) {
	// A prune has no workspace, but a policy needs one.
	nowhere, err := os.MkdirTemp("", "ksupervise-prune")
	if err != nil {
		return nil, err
	}
	defer os.Remove(nowhere)
	settings.Workspace = nowhere
	p, err := NewPolicy(settings, "")
	if refusal, ok := errors.AsType[*policy.SiteRefusal](err); ok && refusal.Asked.Setting == "workspace" && settings.AuditFile == "" {
		p, err = refusal.Policy, nil
	}
	if err == nil {
		err = p.CheckReason()
	}
	if err != nil {
		return nil, err
	}
	return recorder.Create(recorder.Options{
		File: p.AuditFile, Dir: p.AuditDir, KeyFile: p.AuditKey, Syslog: p.AuditSyslog, Collector: p.Collector, Reason: p.Reason,
		Version: version, Argv: os.Args, Policy: &policy.Policy{Settings: policy.Settings{Watch: decide.WatchChanges}, Home: p.Home, Site: p.Site},
		Layers: diag.Layers{
			Network: "enforced", Changes: "performed", Watch: decide.WatchChanges,
			Weaker: []string{"this is a prune: ksupervise removed what earlier runs had kept, and ran no command"},
		},
	})
}
