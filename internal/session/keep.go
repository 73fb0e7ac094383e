package session

import (
	"errors"
	"os"

	"ksupervise/decide"
	"ksupervise/diag"
	"ksupervise/internal/audit/keep"
	"ksupervise/internal/audit/recorder"
)

// startKeeping gives the session a keeper, if the policy asks for one.
func (s *Session) startKeeping() {
	if s.Policy.Keep {
		s.keeper = keep.New(s.log, append([]string{s.Policy.Workspace}, s.Policy.Write...), keep.DefaultLimits)
	}
}

// prepare does what must precede a change: hashing for the log, and then keeping.
func (s *Session) prepare(change diag.Event, mayWait bool) (ready bool, err error) {
	if ready, err = s.log.Prepare(change, mayWait); !ready || s.keeper == nil {
		return ready, err
	}
	return s.keeper.Prepare(change, mayWait)
}

// record logs an event, and tells the keeper of those that it needs.
func (s *Session) record(e diag.Event) error {
	if s.keeper != nil && e.Kind == diag.MCPCall {
		return s.keeper.RecordCall(e)
	} else if s.keeper != nil && e.Kind == diag.Outcome {
		defer s.keeper.Outcome(e)
	}
	return s.log.Record(e)
}

// closeLog seals the log, after the keeper's last records.
func (s *Session) closeLog(status int) error {
	if s.keeper == nil {
		return s.log.Close(status)
	}
	return errors.Join(s.keeper.Close(), s.log.Close(status))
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
		Version: version, Argv: os.Args, Workspace: roots[0], Writable: roots[1:],
		Policy: &decide.Policy{Workspace: roots[0], Write: roots[1:], Home: policy.Home, Site: policy.Site, Watch: decide.WatchChanges, Keep: true},
		Layers: diag.Layers{
			Network: "enforced", Changes: "performed", Watch: decide.WatchChanges,
			Weaker: []string{"this is a restore: ksupervise made the changes itself, and ran no command"},
		},
	})
}
