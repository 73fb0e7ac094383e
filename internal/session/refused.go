package session

import (
	"errors"
	"fmt"
	"os"

	"ksupervise/decide/policy"
	"ksupervise/diag"
	"ksupervise/internal/audit/recorder"
)

// logRefusedStart leaves a sealed log if cause is that the site policy refused the run. It returns the error to print.
func logRefusedStart(c *Config, cause error) error {
	refusal, ok := errors.AsType[*policy.SiteRefusal](cause)
	if !ok {
		return cause
	}
	// The log goes into the directory, since the file that the user named may be the very thing refused.
	p := refusal.Policy
	log, err := recorder.Create(recorder.Options{
		Dir: p.AuditDir, KeyFile: p.AuditKey, Syslog: p.AuditSyslog, Collector: p.Collector, Reason: p.Reason,
		Version: c.Version, Argv: c.Argv, Policy: p, Failed: func(error) {},
	})
	if err == nil {
		self, _ := os.Executable()
		err = errors.Join(log.Record(diag.Event{
			Kind: diag.Syscall, Op: "start", PID: os.Getpid(), Exe: self, Decision: diag.Deny, Code: diag.CommandRefused, Reason: refusal.Error(), Reported: true,
		}), log.Close(StatusFailed))
	}
	if err != nil {
		return fmt.Errorf("%w; and this could not be logged: %w", cause, err)
	}
	return cause
}
