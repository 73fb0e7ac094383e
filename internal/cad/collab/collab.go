// Package collab merges two people's changes to one script by its features and
// parameters rather than its lines, and checks that the result still holds what
// the branch that it is merged into held. It reads a git repository, and never changes one.
//
// The merge works on words: tokens.go and lists.go take a script apart into
// statements, calls, arguments and options; align.go finds each in the other
// versions; merge.go and mergelist.go combine them; references.go checks the
// whole. gate.go then builds all four versions.
package collab

import (
	"context"
	"fmt"

	"ksupervise/diag"
	"ksupervise/internal/cad/cancellable"
	"ksupervise/internal/cad/model"
	"ksupervise/internal/cad/safefile"
	"ksupervise/internal/cad/sandbox"
)

// Options say what to merge.
type Options struct {
	File       string // from the current directory
	Base, Head string // git refs
	Yours      string // a git ref or a directory
	Out        string // gets the merged script if the check passes
	Guard      *sandbox.Guard
	Progress   func(stage string) // must not be nil
}

// A Report is the outcome of a check.
type Report struct {
	Status string `json:"status"` // pass, conflict or reject
	Merge  Merge  `json:"merge"`
	Gate   *Gate  `json:"gate,omitempty"` // nil after a conflict
}

// A Merge is the merged script, or the conflicts.
type Merge struct {
	Status    string          `json:"status"` // merged or conflict
	Source    string          `json:"source,omitzero"`
	Graph     []model.Feature `json:"graph,omitzero"`
	Rebased   []Change        `json:"rebased,omitzero"`
	Conflicts []Conflict      `json:"conflicts,omitzero"`
}

// A Gate is the verdict on the merged script.
type Gate struct {
	Status      string    `json:"status"` // pass or reject
	Evaluated   []string  `json:"evaluated"`
	Preexisting []Finding `json:"preexisting"`
	Reasons     []Finding `json:"reasons,omitzero"`
}

// Check merges and judges. Its error means that it could do neither.
func Check(ctx context.Context, o Options) (*Report, error) {
	r, err := openRepository(ctx, o.Guard)
	if err != nil {
		return nil, err
	}
	path, inside := r.relative(o.File)
	if !inside {
		return nil, diag.New(model.InvalidArgs, fmt.Sprintf("--file %s is not inside the repository %s.", o.File, r.root), "Run collab check in the repository that holds the script.")
	}
	trees, err := r.trees(ctx, o)
	if err != nil {
		return nil, err
	}
	texts, err := scripts(ctx, trees, path)
	if err != nil {
		return nil, err
	}
	var m *merger
	source, err := cancellable.Call(ctx, func() (source string, err error) {
		source, m, err = merge(ctx, texts)
		return source, err
	})
	if err != nil {
		return nil, err
	}
	if len(m.conflicts) > 0 {
		return &Report{Status: "conflict", Merge: Merge{Status: "conflict", Conflicts: m.conflicts}}, nil
	}

	names, sources, files := append(versionNames.all(), "merged"), append(texts.all(), source), append(trees.all(), mergedTree(trees))
	outcomes := make([]*outcome, len(names))
	for i, name := range names {
		o.Progress("Building the script: " + name)
		if outcomes[i], err = r.evaluate(ctx, o, path, sources[i], files[i]); err != nil {
			return nil, err
		}
	}
	reasons, preexisting := judge(three[*outcome]{outcomes[0], outcomes[1], outcomes[2]}, outcomes[3])
	report := &Report{Status: "pass", Merge: Merge{Status: "merged", Source: source, Graph: outcomes[3].features, Rebased: m.changes}}
	if len(reasons) > 0 {
		report.Status = "reject"
	}
	report.Gate = &Gate{Status: report.Status, Evaluated: names, Preexisting: append([]Finding{}, preexisting...), Reasons: reasons}
	if report.Status != "pass" || o.Out == "" {
		return report, nil
	}
	return report, safefile.Write(ctx, o.Out, []byte(source))
}
