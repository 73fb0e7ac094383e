package mcpserver

import (
	"encoding/json"
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"testing"

	manual "ksupervise/docs/kernelcad"
	"ksupervise/tests/harness"
)

type referenceResult struct {
	OK                     bool
	Text, Error, ErrorHint string
	Pages                  []struct{ Page string }
	Sections               []section
}

func resultOf(t *testing.T, tool, arguments string) referenceResult {
	t.Helper()
	var reply struct {
		Result struct{ StructuredContent referenceResult }
	}
	harness.Must(t, json.Unmarshal([]byte(serve(t, strings.NewReader(request(tool, arguments)))[0]), &reply))
	return reply.Result.StructuredContent
}

func TestTheReferenceIsTheManual(t *testing.T) {
	scripts, err := manual.Pages.ReadFile("scripts.md")
	harness.Must(t, err)
	for _, name := range []string{"scripts", "Scripts.md", "docs/kernelcad/scripts.md", "kernelcad://docs/scripts.md"} {
		if got := resultOf(t, referenceTool, `{"page":"`+name+`"}`); got.Text != string(scripts) {
			t.Errorf("%s: got %.200v", name, got)
		}
	}
	files, err := fs.Glob(manual.Pages, "*")
	if got := resultOf(t, referenceTool, `{}`); err != nil || len(got.Pages) != len(files) {
		t.Errorf("for %d pages, got %+v", len(files), got)
	}
	if got := resultOf(t, referenceTool, `{"page":"scripts","section":"limits"}`).Text; !strings.HasPrefix(got, "## Limits\n") || strings.Contains(got, "\n## ") {
		t.Errorf("got %s", got)
	}
	for _, bad := range []string{`{"page":"../../go.mod"}`, `{"page":"scripts#absent"}`} {
		if got := resultOf(t, referenceTool, bad); got.OK || len(got.Pages) == 0 {
			t.Errorf("%s: got %+v", bad, got)
		}
	}
}

func TestASectionHoldsItsSubsections(t *testing.T) {
	p := newPage("p", "# Title\n## One, two\n```sh\n# a comment\n```\n### Deeper\ntext\n## Next\n")
	if got := p.under("one-two"); got != "## One, two\n```sh\n# a comment\n```\n### Deeper\ntext\n" {
		t.Errorf("got %q", got)
	}
}

func TestAQueryFindsTheSectionThatDefinesACall(t *testing.T) {
	for query, want := range map[string]string{"fillet": "fillet(", "how to loft": "loft(", "spurGear()": "spurGear({", "feaStudy loads": "feaStudy({"} {
		found := resultOf(t, referenceTool, `{"query":"`+query+`"}`).Sections
		if !slices.ContainsFunc(found, func(s section) bool { return strings.Contains(s.Text, want) }) {
			t.Errorf("%s: got %.80v", query, found)
		}
	}
}

func TestAHintLeadsToAPageThatTheAgentCanRead(t *testing.T) {
	hint := resultOf(t, "evaluate_script", `{"code":"return box(1, 1, 1).noSuchCall()","dryRun":true}`).ErrorHint
	named := regexp.MustCompile(referenceTool + `\(\{page: '(.*?)'\}\)`).FindStringSubmatch(hint)
	if named == nil || strings.Contains(hint, ".md") || !resultOf(t, referenceTool, `{"page":"`+named[1]+`"}`).OK {
		t.Errorf("the hint is %q", hint)
	}
}

func TestEveryLinkBetweenThePagesCanBeRead(t *testing.T) {
	for _, p := range pages() {
		for _, link := range regexp.MustCompile(`\]\(([\w-]+\.md)?(#[\w-]+)?\)`).FindAllStringSubmatch(p.text, -1) {
			if link[1] == "" {
				link[1] = p.name
			}
			if err := readReference(&call{result: fields{}}, referenceArgs{Page: link[1] + link[2]}); err != nil {
				t.Errorf("%s.md: %v", p.name, err)
			}
		}
	}
}
