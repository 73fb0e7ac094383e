package session

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"ksupervise/decide/policy"
	"ksupervise/diag"
	"ksupervise/internal/audit"
	"ksupervise/internal/grant"
)

// lastsAfter is the age from which an ordinary run is expected to be still going when its user has read a hint.
const lastsAfter = 10 * time.Second

// takeGrants lets `ksupervise grant` find the run, until stop is called. A run without a place for that goes on without.
func (s *Session) takeGrants(c *Config) (stop func()) {
	state, err := audit.StateDir()
	if err != nil {
		return func() {}
	}
	run := grant.Run{ID: s.log.ShortID(), Workspace: s.Policy.Workspace, Command: filepath.Base(c.Argv[0]), PID: os.Getpid()}
	listener, err := grant.Listen(state, run, func(r grant.Request, who string) (answer grant.Answer) {
		for _, g := range r.Grants {
			given, err := s.give(g, who, r.Reason)
			if err != nil {
				answer.Failure = err.Error()
				break
			}
			answer.Given = append(answer.Given, given)
		}
		return answer
	})
	if err != nil {
		return func() {}
	}
	if s.lastsFrom = time.Now(); c.Stdin == nil && s.agent == nil { // a server and an agent last from their start
		s.lastsFrom = s.lastsFrom.Add(lastsAfter)
	}
	return listener.Close
}

// give logs a grant and then gives it. It returns the grant with its path resolved.
func (s *Session) give(g diag.Grant, who, why string) (diag.Grant, error) {
	given, logged := g, false
	if g.Setting != "allow-connect" {
		if resolved, err := filepath.EvalSymlinks(g.Value); err == nil {
			given.Value = resolved
		}
	}
	err := s.Grant(g, func(wider *policy.Policy) error {
		if s.agent != nil {
			if err := s.agent.checkKeyIsSafe(wider); err != nil {
				return err
			}
		}
		switch g.Setting {
		case "write":
			s.log.AddWritable(given.Value)
		case "read":
			s.log.AddReadable(given.Value)
		}
		logged = true
		return s.Record(diag.Event{Kind: diag.Granted, Time: time.Now(), Grant: given, By: who, Reason: why})
	})
	if err != nil && logged {
		_ = s.Record(diag.Event{Kind: diag.Notice, Time: time.Now(), Reason: fmt.Sprintf("the grant of %s did not take effect: %v", given.Flag(), err)})
	}
	return given, err
}

// withGrantCommand completes the hint of a refusal that a grant would mend, in a run that lasts.
func (s *Session) withGrantCommand(hint string, g diag.Grant) string {
	if !g.WhileRunning() || s.lastsFrom.IsZero() || time.Now().Before(s.lastsFrom) {
		return hint
	}
	return fmt.Sprintf("%s To allow it without a restart, the user can run this outside the sandbox: ksupervise grant %s %s --reason TEXT", hint, s.log.ShortID(), g.Flag())
}
