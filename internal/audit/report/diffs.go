package report

import (
	"strings"

	"ksupervise/internal/audit/review"
	"ksupervise/internal/mask"
)

// A diffView is a diff without the secrets that can be recognised. A report is passed around, and archived.
type diffView struct {
	review.Diff
	Masked bool
}

func (v *runView) addDiffs() {
	diffs, undiffed := v.Run.Diffs()
	for _, d := range diffs {
		v.Diffs = append(v.Diffs, maskDiff(d))
	}
	v.Undiffed = undiffed
}

func maskDiff(d review.Diff) diffView {
	v := diffView{Diff: d}
	secret, inKey := mask.IsSecretFile(string(d.Path)) || mask.IsSecretFile(string(d.From)), false
	for i, line := range d.Lines {
		if line == "" || !strings.Contains("+- ", line[:1]) {
			continue
		}
		inKey = inKey || strings.Contains(line, "-----BEGIN") && strings.Contains(line, "PRIVATE KEY")
		v.Lines[i] = line[:1] + mask.Line(line[1:], secret || inKey)
		v.Masked, inKey = v.Masked || v.Lines[i] != line, inKey && !strings.Contains(line, "-----END")
	}
	return v
}

// lineClass names the kind of a line of a unified diff.
func lineClass(line string) string {
	return map[string]string{"+": "added", "-": "deleted", "@": "hunk"}[line[:min(len(line), 1)]]
}
