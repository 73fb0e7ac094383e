package report

import (
	"fmt"
	"strings"

	"ksupervise/internal/audit"
	"ksupervise/internal/audit/review"
)

// tone returns the class that gives a concern its colour.
func tone(kind review.ConcernKind) string {
	switch {
	case kind.Rank() <= review.EditedOutside.Rank():
		return "grave"
	case kind.Rank() <= review.WasRestored.Rank():
		return "notable"
	}
	return "plain"
}

func meaning(kind review.ConcernKind) string { return review.ConcernKinds[kind.Rank()].Meaning }

// lines splits a person's comment, whose line ends would otherwise be shown escaped.
func lines(text audit.Text) (all []audit.Text) {
	for line := range strings.SplitSeq(string(text), "\n") {
		all = append(all, audit.Text(line))
	}
	return all
}

// size writes a number of bytes exactly, with thin gaps between the thousands.
func size(n *int64) string {
	if n == nil {
		return ""
	}
	text := fmt.Sprint(*n)
	for i := len(text) - 3; i > 0; i -= 3 {
		text = text[:i] + "\u202f" + text[i:]
	}
	return text
}
