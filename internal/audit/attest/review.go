package attest

import (
	"fmt"
	"time"

	"ksupervise/internal/audit"
	"ksupervise/internal/audit/review"
	"ksupervise/internal/audit/signoff"
)

// A signOff is a sign-off as a customer gets it. Its comment stays in the lab: it may be about other runs too.
type signOff struct {
	Name    string          `json:"name"`
	Meaning signoff.Meaning `json:"meaning"`
	Time    time.Time       `json:"time"`
	Key     audit.Text      `json:"key"`
	OwnRun  bool            `json:"ownRun,omitempty"`
}

// AddReview adds why the run was made and who has signed it off. It also adds, and returns, the limits
// that come from what could have fed the run unseen: its standard input, and programs that nobody vouches for.
func (s *Statement) AddReview(run *review.Run, signOffs []signoff.SignOff, unknown []review.UserProgram) (limits []string) {
	build := &s.Predicate.BuildDefinition
	build.ExternalParameters.Reason = run.Why.String()
	signed := []signOff{}
	for _, one := range signOffs {
		signed = append(signed, signOff{one.Name.String(), one.Meaning, one.Time, one.Key, one.OwnRun})
	}
	if run.Stdin != "" {
		limits = append(limits, fmt.Sprintf("The run's standard input was a %s. What came through it is not in the log, and may be part or all of this file.", run.Stdin))
	}
	for _, p := range unknown {
		limit := fmt.Sprintf("The run used the program %s", audit.Text(relative(string(p.Path), string(run.Policy.Workspace))))
		if p.SHA256 != "" {
			limit += fmt.Sprintf(" (sha256 %s)", p.SHA256)
		}
		limits = append(limits, limit+", which neither root installed nor the site lists. Its name says nothing of what it does.")
	}
	earlier, _ := build.InternalParameters["limits"].([]string)
	build.InternalParameters["limits"], build.InternalParameters["signOffs"] = append(earlier, limits...), signed
	build.InternalParameters["collected"] = run.Collected != nil
	return limits
}

// Review returns sentences for whoever checks the statement: the run's reason, its sign-offs and the statement's limits.
func (s *Statement) Review() (sentences []string) {
	build := &s.Predicate.BuildDefinition
	if reason := build.ExternalParameters.Reason; reason != "" {
		sentences = append(sentences, "Reason: "+audit.Text(reason).String())
	}
	signOffs, _ := build.InternalParameters["signOffs"].([]any)
	for _, value := range signOffs {
		one, _ := value.(map[string]any)
		text := fmt.Sprintf("Signed off as %v by %v, %v", one["meaning"], one["name"], one["time"])
		if one["ownRun"] == true {
			text += " (own run)"
		}
		sentences = append(sentences, audit.Text(text).String())
	}
	limits, _ := build.InternalParameters["limits"].([]any)
	for _, limit := range limits {
		sentences = append(sentences, audit.Text(fmt.Sprint("Limit: ", limit)).String())
	}
	return sentences
}
