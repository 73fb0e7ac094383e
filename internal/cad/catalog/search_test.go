package catalog

import (
	"slices"
	"testing"
)

func TestSearch(t *testing.T) {
	for _, c := range []struct {
		query Query
		want  []string
	}{
		{Query{Text: "608"}, []string{"bearing-608"}},
		{Query{Text: "608ZZ Bearings"}, []string{"bearing-608"}},
		{Query{Text: "bearing 8 x 22 x 7"}, []string{"bearing-608"}},
		{Query{Text: "8 mm bearing"}, []string{"bearing-608"}},
		{Query{Text: "M3 × 10 mm cap screw"}, []string{"iso-4762-m3x10"}},
		{Query{Text: "m3x10"}, []string{"iso-4762-m3x10", "iso-4017-m3x10", "iso-10642-m3x10"}},
		{Query{Text: "ISO4017 M2.5x8"}, []string{"iso-4017-m2.5x8"}},
		{Query{Text: "M2 nuts"}, []string{"iso-4032-m2"}},
		{Query{Text: "iso-7089-m8"}, []string{"iso-7089-m8"}},
		{Query{Standard: "iso7089", Tag: "M5"}, []string{"iso-7089-m5"}},
		{Query{Family: "Hex Nut", Text: "m12"}, []string{"iso-4032-m12"}},
		{Query{Category: "bearing", Text: "m3"}, nil},
		{Query{Text: "gearbox"}, nil},
		{Query{Text: "齿轮"}, nil},
	} {
		results, total := Search(c.query)
		var got []string
		for _, p := range results {
			got = append(got, p.ID)
		}
		if !slices.Equal(got, c.want) || total != len(c.want) {
			t.Errorf("%+v: got %v of %d, want %v", c.query, got, total, c.want)
		}
	}
}

func TestLimitCutsResultsButNotTheTotal(t *testing.T) {
	if results, total := Search(Query{Category: "bearings", Limit: 3}); len(results) != 3 || total != len(bearingSizes) {
		t.Errorf("got %d of %d", len(results), total)
	}
	if results, total := Search(Query{}); len(results) != defaultLimit || total != len(parts()) {
		t.Errorf("got %d of %d", len(results), total)
	}
}

func TestEveryPartHasItsOwnID(t *testing.T) {
	for _, p := range parts() {
		if got, ok := Get(p.ID); !ok || got.Name != p.Name {
			t.Errorf("%s: got %q, want %q", p.ID, got.Name, p.Name)
		}
	}
	if _, ok := Script(" Bearing-608"); !ok {
		t.Error("letter case and spaces matter")
	}
	if _, ok := Script("bearing-1"); ok {
		t.Error("an unknown id has a script")
	}
}
