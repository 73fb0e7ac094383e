package session

import (
	"os"
	"sync"
	"time"

	"ksupervise/decide"
	"ksupervise/decide/policy"
	"ksupervise/decide/sweep"
	"ksupervise/diag"
)

// sweep has the links that lead out removed, and logs what the run has left that may act later. final says that the run has ended.
func (s *Session) sweep(final bool) {
	now := s.now.Load()
	// It reads the roots if there are patterns, so it waits until there is a link to judge.
	decider := sync.OnceValue(func() *decide.Decider {
		d, _ := decide.New(now.rules) // if the patterns cannot be held any more, the roots still answer
		return d
	})
	rules := sweep.Rules{
		Roots: now.rules.Roots.Writable, Scratch: []string{now.policy.Workspace + "/" + policy.Scratch, now.policy.ScratchHome},
		CanRead:  func(o *decide.Object) bool { return decider().MayLinkTo(o) },
		CanWrite: func(o *decide.Object) bool { return decider().MayReplace(o, decide.Alone{}).Allowed },
		Stays:    func(link string) bool { return decider().Spares(link) },
		Remove:   s.removeLink,
	}
	for _, r := range s.sweeper.Sweep(rules, final) {
		if !r.Quiet {
			_ = s.log.Record(diag.Event{Kind: diag.Flag, Time: time.Now(), Path: r.Path, Target: r.Target, Reason: r.Reason}) // a log that fails ends the run
		}
		if r.Removed && !r.Quiet {
			s.warn(r.Path + ": " + r.Reason)
		}
	}
}

// removeLink logs the removal of a link as a change that the keeper makes, and has remove make it.
func (s *Session) removeLink(link string, state diag.FileState, remove func() error) error {
	self, _ := os.Executable() // the record is still true without it
	e := diag.Event{Kind: diag.File, Time: time.Now(), PID: os.Getpid(), Exe: self, Op: diag.OpRemove, Path: link, Write: true, Exists: true, Decision: diag.Allow, State: state}
	_ = s.log.Record(e) // the link must go even if the log has failed
	return remove()
}
