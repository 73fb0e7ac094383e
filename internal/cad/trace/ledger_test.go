package trace

import (
	"encoding/json"
	"fmt"
	"image/color"
	"os"
	"strings"
	"testing"

	"ksupervise/diag"
)

func content(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func stored(t *testing.T, text string) string {
	t.Helper()
	path := t.TempDir() + "/a.ledger.json"
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestTheLedgerOfATrace(t *testing.T) {
	request := Request{Image: dataURL(encoded(t, "png", drawn(color.Black, color.White, lShape))), NeedScale: true}
	result, _ := traced(t, "no scale", request, lShape)
	if l := result.Ledger; l.Scale != nil || l.UnresolvedCount != 1 || l.Facts[1].Kind != "missing" || result.Diagnostics[0].Severity != diag.Error {
		t.Errorf("got %+v, %v", l, result.Diagnostics)
	}
	request.Anchor, request.Priors = &Anchor{100, 2, "in"}, []Prior{{"depth", "It is 4 mm deep.", json.RawMessage("4"), 0.6}}
	result, _ = traced(t, "anchored", request, lShape)
	var facts []string
	for _, f := range result.Ledger.Facts {
		facts = append(facts, f.ID, f.Kind, f.Resolution)
	}
	if fmt.Sprint(facts) != "[silhouette visible confirmed scale visible confirmed depth assumed open]" ||
		result.Ledger.Scale.MMPerPixel != 0.508 || result.Diagnostics[0].Severity != diag.Warn {
		t.Errorf("got %+v, %v", result.Ledger, result.Diagnostics)
	}
	older := stored(t, "decisions")
	if err := result.Ledger.Save(older); err == nil || !strings.Contains(err.Error(), "exists already") || content(t, older) != "decisions" {
		t.Errorf("saving over a ledger: %v", err)
	}
}

func TestResolve(t *testing.T) {
	sample := content(t, "testdata/sample.ledger.json")
	for _, text := range []string{sample, "\ufeff" + strings.ReplaceAll(sample, "\n", "\r\n")} {
		path := stored(t, text)
		result, err := Resolve(t.Context(), path, []Resolution{
			{ID: "scale", Value: json.RawMessage("0.25")}, {ID: "thickness", Confirm: true}, {ID: "hollow", Value: json.RawMessage("false"), Confirm: true}, {ID: "other", Confirm: true},
		})
		if err != nil {
			t.Fatal(err)
		}
		overrides, _ := json.Marshal(result.Overrides)
		if string(overrides) != `{"hollow":false,"scale":0.25,"thickness":3}` || len(result.Diagnostics) != 1 || result.Diagnostics[0].Code != unknownID {
			t.Errorf("got %s, %v", overrides, result.Diagnostics)
		}
		for want, count := range map[string]int{`"overridden"`: 2, `"confirmed"`: 2, `"unresolvedCount": 0`: 1, `"mmPerPixel": 0.25`: 1, "12345678901234567890": 1} {
			if strings.Count(content(t, path), want) != count {
				t.Errorf("want %d of %s in %s", count, want, content(t, path))
			}
		}
	}
}

func TestAFailedResolveChangesNothing(t *testing.T) {
	sample, fine := content(t, "testdata/sample.ledger.json"), Resolution{ID: "thickness", Confirm: true}
	for _, c := range []struct {
		text       string
		resolution Resolution
		want       string
	}{
		{sample, Resolution{ID: "hollow"}, "neither a value nor confirm"},
		{sample, Resolution{ID: "scale", Confirm: true}, "nothing to confirm"},
		{sample, Resolution{ID: "scale", Value: json.RawMessage(`"big"`)}, "a number above 0"},
		{sample[:100], fine, "not a JSON object"},
		{sample + sample, fine, "more text"},
		{"null", fine, "no list of facts"},
		{`{"facts": [{"id": "a"}, {"id": "a"}]}`, fine, "fact 2 has no id of its own"},
	} {
		path := stored(t, c.text)
		if _, err := Resolve(t.Context(), path, []Resolution{fine, c.resolution}); err == nil || !strings.Contains(err.Error(), c.want) || content(t, path) != c.text {
			t.Errorf("want %q and the file as it was; got %v", c.want, err)
		}
	}
}
