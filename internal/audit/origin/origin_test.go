package origin_test

import (
	"crypto/ed25519"
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"ksupervise/internal/audit"
	"ksupervise/internal/audit/audittest"
	"ksupervise/internal/audit/index"
	"ksupervise/internal/audit/origin"
	"ksupervise/tests/harness"
)

// ask returns the origin of a file with that content, trusting the keys of all the logs.
func ask(t *testing.T, content string, logs ...*audittest.Log) *origin.Answer {
	t.Helper()
	var paths []string
	var keys []ed25519.PublicKey
	for _, l := range logs {
		paths, keys = append(paths, l.Path()), append(keys, l.Trust.Keys...)
	}
	file, trust := t.TempDir()+"/copy", audit.Trust{Keys: keys}
	harness.Must(t, os.WriteFile(file, []byte(content), 0o600))
	answer, err := origin.HashFile(file, new(atomic.Int64))
	harness.Must(t, err)
	harness.Must(t, answer.Search(index.Read(paths, trust, new(atomic.Int64)), trust))
	return answer
}

// chain words findings as NAME(INPUT<ORIGIN …).
func chain(findings ...*origin.Finding) string {
	var words []string
	for _, f := range findings {
		var inputs []string
		for _, in := range f.Inputs {
			if inputs = append(inputs, string(in.Path)); in.Origin != nil {
				inputs[len(inputs)-1] += "<" + chain(in.Origin)
			}
		}
		words = append(words, fmt.Sprintf("%s:%s(%s)", f.Role, string(f.Path), strings.Join(inputs, " ")))
	}
	return regexp.MustCompile(`/[^ ()]*?/\d{3}/`).ReplaceAllString(strings.Join(words, " "), "")
}

func TestChainOverRunsAndCalls(t *testing.T) {
	design := audittest.Start(t).Put("part.ts", "script 1").Put("other.ts", "other")
	design.InCall("export", "", func() { design.ReadFile("part.ts").WriteFile("p.step", "step 1") })
	design.InCall("look", "", func() { design.ReadFile("other.ts") })
	design.Put("part.ts", "script 2").InCall("export", "", func() { design.ReadFile("part.ts").WriteFile("p.step", "step 2") })
	design.Put("p.step", "by hand").Seal(0)
	analysis := audittest.Start(t).Put("in.step", "step 1").Put("steel", "steel")
	analysis.InCall("mesh", "", func() { analysis.ReadFile("in.step").WriteFile("m.tmp", "mesh").Move("m.tmp", "m.msh") })
	analysis.InCall("solve", "", func() { analysis.ReadFile("m.msh").ReadFile("steel").WriteFile("r.vtu", "result") }).Seal(0)

	for content, want := range map[string]string{
		"result":  "made:r.vtu(m.msh<made:m.msh(in.step<made:p.step(part.ts)) steel)",
		"step 2":  "made:p.step(part.ts)",
		"by hand": "outside:p.step()",
		"steel":   "",
	} {
		if a := ask(t, content, design, analysis); chain(append(a.Made, a.Seen...)...) != want {
			t.Errorf("%s: got %s, want %s", content, chain(append(a.Made, a.Seen...)...), want)
		}
	}
	if one, two := ask(t, "step 1", design).Made[0], ask(t, "step 2", design).Made[0]; one.Inputs[0].SHA256 == two.Inputs[0].SHA256 || two.Calls[0] != 3 {
		t.Errorf("%+v\n%+v", one, two)
	}
}

func TestOnlyAWriteMakesAFile(t *testing.T) {
	l := audittest.Start(t).Put("given", "given").Put("opened", "opened").Put("d/.keep", "")
	l.InCall("a", "", func() { l.WriteFile("d/x", "x").WriteFile("d/y", "y").WriteFile("again", "first").Remove("again") })
	l.Put("d/y", "edited").Put("again", "a stranger's").Move("d", "e").Move("given", "renamed").Move("again", "taken")
	l.Do(audittest.Change("write", l.Workspace+"/opened"), func() error { return nil }).Seal(0)
	for content, want := range map[string]string{
		"x": "made:e/x()", "edited": "outside:e/y()", "given": "handled:renamed()", "opened": "handled:opened()", "a stranger's": "handled:taken()",
	} {
		if a := ask(t, content, l); chain(append(a.Made, a.Seen...)...) != want {
			t.Errorf("%s: got %s, want %s", content, chain(append(a.Made, a.Seen...)...), want)
		}
	}
}

func TestCopyLeadsBackToTheOriginalAndEnds(t *testing.T) {
	first := audittest.Start(t).WriteFile("a", "same").Seal(0)
	second := audittest.Start(t).Put("a", "same").ReadFile("a").WriteFile("b", "same").Seal(0)
	a := ask(t, "same", first, second, second)
	if got := chain(a.Made...); got != "made:b(a) made:a()" || !strings.Contains(a.Text(), "shown elsewhere") {
		t.Errorf("%s\n%s", got, a.Text())
	}
}

func TestOnlySignedRecordsAreBelieved(t *testing.T) {
	for name, spoil := range map[string]func(string) string{
		"altered":  func(text string) string { return strings.Replace(text, "gmsh", "ccx_", 1) },
		"unsigned": func(text string) string { return text[:strings.LastIndex(text, `{"seq"`)] },
	} {
		l := audittest.Start(t).WriteFile("a", "content").Seal(0)
		text, err := os.ReadFile(l.Path())
		harness.Must(t, err)
		harness.Must(t, os.WriteFile(l.Path(), []byte(spoil(string(text))), 0o600))
		if a := ask(t, "content", l); len(a.Made) != 0 || len(a.Unbelieved) != 1 {
			t.Errorf("%s:\n%s", name, a.Text())
		}
	}
	l := audittest.Start(t).WriteFile("a", "content").Seal(0)
	l.Trust.Keys = nil
	if a := ask(t, "content", l); len(a.Made) != 0 || !strings.Contains(a.Text(), "--key") {
		t.Error(a.Text())
	}
}
