package collab

import (
	"fmt"
	"testing"

	"ksupervise/tests/harness"
)

func TestMain(m *testing.M) { harness.Unprivileged(m) }

func TestTheGate(t *testing.T) {
	const base = `const w = param('w', 40);
const t = param('t', 10);
require('light', () => w * t < 700);
require('tall', () => t > 50);
const body = box(w, 20, t);
return body;
`
	built := map[string]*outcome{}
	build := func(text string) *outcome {
		if built[text] == nil {
			var err error
			built[text], err = (&repository{root: "/"}).evaluate(t.Context(), Options{Progress: func(string) {}}, "a.kcad.ts", text, nil)
			harness.Must(t, err)
		}
		return built[text]
	}
	thin, wide := edits{"'t', 10", "'t', 2"}, edits{"'w', 40", "'w', 60"}
	drilled, rounded := edits{"20, t)", "20, t).hole('top', {u: 0, v: 0, diameter: 4, depth: 'through'})"}, edits{"return body", "return body.fillet(1.5)"}
	for _, c := range []struct {
		head, yours edits
		want        string
	}{
		{wide, rounded, "[] [tall]"},
		{wide, edits{"'t', 10", "'t', 15"}, "[requirement-failed 3] [tall]"},
		{wide, edits{"require('light', () => w * t < 700);\n", ""}, "[requirement-failed 0] [tall]"},
		{thin, edits{"return body", "return body.shell(3, {face: 'top'})"}, "[feature-failed 6] []"},
		{thin, edits{"return body", "if (t < 5) throw 1;\nreturn body"}, "[evaluation-failed 0] []"},
		{thin, edits{"return body", "return body.union(box(5, 5, 5).translate(0, 0, 6))"}, "[feature-failed 6] [tall]"},
		{rounded, drilled, "[binding-changed 6] [tall]"},
	} {
		head, yours := edit(t, base, c.head...), edit(t, base, c.yours...)
		text, conflicts := merged(t, base, head, yours)
		reasons, preexisting := judge(each(three[string]{base, head, yours}, build), build(text))
		var got, old []string
		for _, f := range reasons {
			got = append(got, fmt.Sprint(f.Code[len("collab.gate."):], " ", f.Line))
		}
		for _, f := range preexisting {
			old = append(old, f.Message[len(`The requirement "`):][:4])
		}
		if conflicts != nil || fmt.Sprint(got, old) != c.want {
			t.Errorf("want %s, got %+v, %+v, %+v for\n%s", c.want, conflicts, reasons, preexisting, text)
		}
	}
}
