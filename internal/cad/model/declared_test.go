package model

import (
	"strings"
	"testing"

	"ksupervise/internal/cad/script"
)

func TestRequirementsAreCheckedAfterTheScript(t *testing.T) {
	m := run(t, `
		require('declared later', () => width > 5);
		kc.require('measured', async (part) => (await part.boundingBox()).size[0] === 10);
		require('plain', true);
		require('too wide', async (part) => (await part.boundingBox()).size[0] < 10);
		require('forgot to return', () => { width > 5 });
		require('throws', () => { throw new Error('no good') });
		require('rejects', async () => box(-1, 1, 1));
		require('waits', () => new Promise(() => {}));
		const width = param('width', 10);
		return box(width, 10, 10).fillet(1, {parallel: 'Z'});`)
	want := []string{"", "", "", "it is false", "neither true nor false", "no good", "it threw", "never settled"}
	if len(m.Requirements()) != len(want) || len(m.Diagnostics) != 5 || m.Diagnostics[0].Code != script.RequirementFailed || m.Diagnostics[0].ScriptLocation.Line != 5 {
		t.Fatalf("got %+v and %v", m.Requirements(), m.Diagnostics)
	}
	for i, r := range m.Requirements() {
		if (r.Problem == "") != (want[i] == "") || !strings.Contains(r.Problem, want[i]) {
			t.Errorf("%s: got %q, want %q", r.Name, r.Problem, want[i])
		}
	}
	if got := sure(m.Bindings(t.Context()))(t); len(got) != 1 || got[0].Edges != 4 || m.FeatureOf(0) != "fillet_1" {
		t.Errorf("bindings %+v; the part is made by %s", got, m.FeatureOf(0))
	}
}

func TestMistakesInRequirements(t *testing.T) {
	for code, want := range map[string]string{
		`require('a', 1)`:                        "must be a function",
		`require('a', true); require('a', true)`: "already in use",
		`require('a', function f() { f() })`:     "nest more than",
	} {
		m, err := Run(t.Context(), Source{Code: code + "; return box(1, 1, 1)"}, Options{DryRun: true})
		if m.Close(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", code, err, want)
		}
	}
}
