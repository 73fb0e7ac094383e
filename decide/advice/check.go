package advice

import (
	"os"

	"ksupervise/decide"
	"ksupervise/decide/policy"
	"ksupervise/diag"
)

// An Answer is the decision on a path that a person or an agent gave as an argument.
type Answer struct {
	Allowed bool       `json:"allowed"`
	Reason  string     `json:"reason,omitempty"`
	Hint    string     `json:"hint,omitempty"`
	Grant   diag.Grant `json:"grant,omitzero"`
	// Outside says that the reason is only that the file lies outside every root.
	Outside bool `json:"outside,omitempty"`
	// Pattern is the one that protects or hides the file, if that is the reason.
	Pattern  string `json:"pattern,omitempty"`
	Resolved string `json:"resolved"`
}

// Answer words the result of decide.Decider.Argument.
func (a *Adviser) Answer(r decide.Refusal) Answer {
	var w words
	answer := Answer{Resolved: r.Event.Path, Outside: r.Verdict.Cause == decide.Outside}
	switch v := r.Verdict; {
	case v.Allowed:
		answer.Allowed = true
	case v.Cause == decide.Stated:
		w = words{reason: r.Event.Reason, hint: "Give a path inside the workspace " + a.policy.Workspace + "."}
	case v.Cause == decide.Missed:
		var real string
		if w, real = a.missed(&r.Object); real != "" && v.Kind == decide.Private {
			answer.Resolved, answer.Outside = real, true
		}
		answer.Allowed = real == ""
	default:
		if w = a.aboutFile(&r); v.Finding != nil {
			answer.Pattern = v.Finding.Pattern
		}
	}
	answer.Reason, answer.Hint, answer.Grant = w.reason, w.hint, w.grant
	return answer
}

// Checker returns the function that answers about a path argument of the calling process, without a run.
func Checker(p *policy.Policy) (check func(argument string, write bool) Answer, err error) {
	d, err := decide.New(p.Rules(policy.Places{}))
	if err != nil {
		return nil, err
	}
	adviser, walker := New(p, d.Rules), d.Walker(os.Getpid(), os.Getpid(), decide.Alone{})
	return func(argument string, write bool) Answer {
		return adviser.Answer(d.Argument(walker, argument, write, decide.Alone{}))
	}, nil
}
