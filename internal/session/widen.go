package session

import (
	"ksupervise/decide"
	"ksupervise/decide/advice"
	"ksupervise/decide/policy"
	"ksupervise/diag"
)

// inForce is a policy, with the rules and the adviser that were made from it.
type inForce struct {
	policy  *policy.Policy
	rules   decide.Rules
	adviser *advice.Adviser
}

func newInForce(p *policy.Policy, places policy.Places) *inForce {
	rules := p.Rules(places)
	return &inForce{p, rules, advice.New(p, rules)}
}

// Grant widens the running run by g, at once. Once g has passed the checks that it would meet at
// the start, and before it takes effect, approve gets the wider policy. An error leaves the run as it was.
func (s *Session) Grant(g diag.Grant, approve func(wider *policy.Policy) error) error {
	s.granting.Lock()
	defer s.granting.Unlock()
	wider, err := s.now.Load().policy.Widened(g)
	if err != nil {
		return err
	}
	next := newInForce(wider, s.places)
	if _, err := decide.New(next.rules); err != nil { // the patterns cannot be held there
		return err
	}
	if err := approve(wider); err != nil {
		return err
	}
	if err := s.supervisor.Widen(next.rules); err != nil {
		return err
	}
	s.now.Store(next)
	return nil
}
