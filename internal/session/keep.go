package session

import (
	"errors"
	"os"

	"ksupervise/decide"
	"ksupervise/diag"
	"ksupervise/internal/audit/recorder"
)

// prepare does what must precede a change. That may take long.
func (s *Session) prepare(change diag.Event, mayWait bool) (ready bool, err error) {
	if !mayWait {
		return false, nil
	}
	return true, s.log.Prepare(change)
}

// LogRestore starts the log of a restore, where a run's would go. Of the settings it takes
// those for the log. The workspace comes first among the roots.
func LogRestore(settings decide.Settings, roots []string, version string) (*recorder.Writer, error) {
	settings.Workspace = roots[0]
	for _, root := range roots[1:] {
		if _, err := os.Lstat(root); err == nil {
			settings.Write = append(settings.Write, root)
		}
	}
	policy, err := NewPolicy(settings, "")
	if err == nil {
		err = policy.CheckReason()
	}
	if err != nil {
		return nil, err
	}
	return recorder.Create(recorder.Options{
		File: policy.Audit.File, Dir: policy.Audit.Dir, KeyFile: policy.Audit.Key, Syslog: policy.Audit.Syslog, Collector: policy.Audit.Collector, Reason: policy.Reason,
		Version: version, Argv: os.Args, Workspace: roots[0], Writable: roots[1:], Keep: true, IsRestore: true,
		Policy: &decide.Policy{Workspace: roots[0], Write: roots[1:], Home: policy.Home, Site: policy.Site, Watch: decide.WatchChanges, Keep: true},
		Layers: diag.Layers{
			Network: "enforced", Changes: "performed", Watch: decide.WatchChanges,
			Weaker: []string{"this is a restore: ksupervise made the changes itself, and ran no command"},
		},
	})
}

// LogPrune starts the log of a prune, where a run's would go. Of the settings it takes those for the log.
func LogPrune(settings decide.Settings, version string) (*recorder.Writer, error) {
	// A prune has no workspace, but a policy needs one.
	nowhere, err := os.MkdirTemp("", "ksupervise-prune")
	if err != nil {
		return nil, err
	}
	defer os.Remove(nowhere)
	settings.Workspace = nowhere
	policy, err := NewPolicy(settings, "")
	if refusal, ok := errors.AsType[*decide.SiteRefusal](err); ok && refusal.Asked.Setting == "workspace" && settings.Audit == "" {
		policy, err = refusal.Policy, nil
	}
	if err == nil {
		err = policy.CheckReason()
	}
	if err != nil {
		return nil, err
	}
	return recorder.Create(recorder.Options{
		File: policy.Audit.File, Dir: policy.Audit.Dir, KeyFile: policy.Audit.Key, Syslog: policy.Audit.Syslog, Collector: policy.Audit.Collector, Reason: policy.Reason,
		Version: version, Argv: os.Args, Policy: &decide.Policy{Home: policy.Home, Site: policy.Site, Watch: decide.WatchChanges},
		Layers: diag.Layers{
			Network: "enforced", Changes: "performed", Watch: decide.WatchChanges,
			Weaker: []string{"this is a prune: ksupervise removed what earlier runs had kept, and ran no command"},
		},
	})
}
