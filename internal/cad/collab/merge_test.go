package collab

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/evanw/esbuild/pkg/api"
)

const plate = `// A plate.
const w = param('width', 60, { min: 20, max: 100 }); // across
const t = param('thickness', 5);
const pitch = 20;
function boss(r: number) { return cylinder(8, r); }
const pin = cylinder(10, 2).translate(5, 5, 0);
const spare = sphere(3);
const plate = box(w, 40, t)
  .hole('top', { u: 0, v: 0, diameter: 6, depth: 'through' })
  .fillet(1, { parallel: 'Z' })
  .fillet(0.5, { face: 'top' });
return plate.union(pin);
`

// edit applies pairs of an old text and a new one.
func edit(t *testing.T, text string, pairs ...string) string {
	t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		if !strings.Contains(text, pairs[i]) {
			t.Fatalf("no %q in %s", pairs[i], text)
		}
		text = strings.Replace(text, pairs[i], pairs[i+1], 1)
	}
	return text
}

func merged(t *testing.T, base, head, yours string) (string, []Conflict) {
	t.Helper()
	text, m, err := merge(t.Context(), three[string]{base, head, yours})
	if err != nil {
		t.Fatal(err)
	}
	return text, m.conflicts
}

type edits = []string

func TestChangesThatCombine(t *testing.T) {
	// Without want, the result is base with head's edits and then yours.
	for name, c := range map[string]struct{ head, yours, want edits }{
		"two parameters":            {head: edits{"', 60", "', 70"}, yours: edits{"', 5)", "', 6)"}},
		"a default and a limit":     {head: edits{"', 60", "', 70"}, yours: edits{"max: 100", "max: 90"}},
		"a default and new options": {head: edits{"'thickness', 5", "'thickness', 4"}, yours: edits{");\nconst pitch", ", { min: 1 });\nconst pitch"}},
		"two options of one hole":   {head: edits{"u: 0", "u: -8"}, yours: edits{"diameter: 6", "diameter: 7"}},
		"two arguments":             {head: edits{"cylinder(10,", "cylinder(12,"}, yours: edits{", 2).translate(5,", ", 3).translate(6,"}},
		"two fillets of a chain":    {head: edits{"fillet(1,", "fillet(2,"}, yours: edits{"fillet(0.5,", "fillet(0.7,"}},
		"a fillet goes, one grows":  {head: edits{"  .fillet(1, { parallel: 'Z' })\n", ""}, yours: edits{"fillet(0.5,", "fillet(0.7,"}},
		"a call comes, one grows":   {head: edits{"  .fillet(1,", "  .fillet(3, { atX: 0 })\n  .fillet(1,"}, yours: edits{"fillet(1,", "fillet(2,"}},
		"a comment and its code":    {head: edits{"// across", "// from left to right"}, yours: edits{"', 60", "', 70"}},
		"a rename and a value":      {head: edits{"const plate =", "export const plate ="}, yours: edits{"40, t", "45, t"}},
		"a removal":                 {head: edits{"const spare = sphere(3);\n", ""}, yours: edits{"cylinder(10,", "cylinder(12,"}},
		"a move and a change":       {head: edits{"const spare = sphere(3);\n", "", "const pitch", "const spare = sphere(3);\nconst pitch"}, yours: edits{"sphere(3)", "sphere(4)"}},
		"a local of a removed name": {head: edits{"const pitch = 20;\n", ""}, yours: edits{"sphere(3)", "sphere(3).color({ pitch: 1 }.pitch)"}},
		"the same change":           {edits{"u: 0", "u: 1", "sphere(3)", "sphere(4)"}, edits{"u: 0", "u: 1"}, edits{"u: 0", "u: 1", "sphere(3)", "sphere(4)"}},
		"layout against a value":    {edits{"param('thickness', 5);", `param( "thickness",5 )`}, edits{"', 5)", "', 6)"}, edits{"', 5)", "', 6)"}},
		"two new options": {
			edits{"'through' }", "'through', name: 'a' }"}, edits{"'through' }", "'through', thread: true }"}, edits{"'through' }", "'through', name: 'a', thread: true }"},
		},
		"two new calls at the end": {
			edits{"'top' });", "'top' })\n  .color('#ff0000');"}, edits{"'top' });", "'top' })\n  .shell(1, { face: 'bottom' });"},
			edits{"'top' });", "'top' })\n  .color('#ff0000')\n  .shell(1, { face: 'bottom' });"},
		},
		"two new features": {
			edits{"return plate.union(pin", "const a = boss(2); // head's\nreturn plate.union(pin, a"}, edits{"return plate.union(pin", "const b = boss(3);\nreturn plate.union(pin, b"},
			edits{"return plate.union(pin", "const a = boss(2); // head's\nconst b = boss(3);\nreturn plate.union(pin, a, b"},
		},
		"two new first lines": {edits{"const w", "const a = 1\nconst w"}, edits{"const w", "const b = 2\nconst w"}, edits{"const w", "const a = 1\nconst b = 2\nconst w"}},
	} {
		head, yours := edit(t, plate, c.head...), edit(t, plate, c.yours...)
		want := c.want
		if want == nil {
			want = append(c.head, c.yours...)
			if got, conflicts := merged(t, plate, yours, head); got != edit(t, plate, want...) || conflicts != nil {
				t.Errorf("%s, with the sides swapped: %+v\n%s", name, conflicts, got)
			}
		}
		if got, conflicts := merged(t, plate, head, yours); got != edit(t, plate, want...) || conflicts != nil {
			t.Errorf("%s: %+v\n%s", name, conflicts, got)
		}
	}
}

func TestConflicts(t *testing.T) {
	const pinThenSpare, spareThenPin = "const pin = cylinder(10, 2).translate(5, 5, 0);\nconst spare = sphere(3);", "const spare = sphere(3);\nconst pin = cylinder(10, 2).translate(5, 5, 0);"
	for _, c := range []struct {
		head, yours edits
		want        string
	}{
		{edits{"', 60", "', 70"}, edits{"', 60", "', 80"}, "param param width 60 70 80"},
		{edits{"min: 20", "min: 10"}, edits{"min: 20, ", ""}, "param param width.min 20 10 <nil>"},
		{edits{"u: 0", "u: -1"}, edits{"u: 0", "u: pitch / 2"}, "param plate.hole u 0 -1 pitch / 2"},
		{edits{"sphere(3)", "sphere(4)"}, edits{"sphere(3)", "sphere(5)"}, "param spare.sphere argument 1 3 4 5"},
		{edits{"v: 0", "v: 0, name: 'a'"}, edits{"v: 0", "v: 0, name: 'b'"}, "param plate.hole name <nil> a b"},
		{edits{"sphere(3)", "box(1, 1, 1)"}, edits{"sphere(3)", "sphere(5)"}, "same-feature spare"},
		{edits{"const spare = sphere(3);\n", ""}, edits{"sphere(3)", "sphere(5)"}, "same-feature spare"},
		{edits{"  .fillet(1, { parallel: 'Z' })\n", ""}, edits{"fillet(1,", "fillet(2,"}, "same-feature plate.fillet"},
		{edits{"sphere(3)", "sphere(3).translate(9, 0, 0)"}, edits{"sphere(3)", "sphere(3).subtract(pin)"}, "same-feature spare"},
		{edits{"union(pin)", "union(spare)"}, edits{"union(pin)", "union(boss(1))"}, "same-feature return.union  pin"},
		{edits{"return plate.union(pin)", "return pin"}, edits{"return plate.union(pin)", "return spare"}, "same-feature return"},
		{edits{"const spare = sphere(3);\n", ""}, edits{"union(pin)", "union(pin, spare)"}, "deleted-ref return spare"},
		{edits{pinThenSpare, spareThenPin}, edits{"sphere(3)", "sphere(3).subtract(pin)"}, "forward-ref spare pin"},
		{edits{pinThenSpare, spareThenPin, "5, 5, 0)", "5, 5, 0).union(spare)"}, edits{"sphere(3)", "sphere(3).subtract(pin)"}, "cycle spare pin"},
		{edits{"return plate", "const a = boss(1);\nreturn plate"}, edits{"const pin", "const a = boss(2);\nconst pin"}, "duplicate-id a"},
		{edits{"const pin", "const a = param('gap', 1);\nconst pin"}, edits{"const pin", "const b = param('gap', 2);\nconst pin"}, "duplicate-id param gap"},
		{edits{"', 60", "', 95"}, edits{"max: 100", "max: 90"}, "invalid-value param width"},
		{edits{"pitch = 20", "pitch = 21"}, edits{"pitch = 20", "pitch = 22"}, "unowned pitch"},
		{edits{"cylinder(8,", "cylinder(9,"}, edits{"8, r)", "8, 2 * r)"}, "unowned boss"},
		{edits{"A plate", "A lid"}, edits{"A plate", "A base"}, "unowned the script"},
	} {
		head, yours := edit(t, plate, c.head...), edit(t, plate, c.yours...)
		_, conflicts := merged(t, plate, head, yours)
		_, swapped := merged(t, plate, yours, head)
		if len(conflicts) != 1 || len(swapped) != 1 || swapped[0].Code != conflicts[0].Code {
			t.Errorf("want %s both ways, got %+v and %+v", c.want, conflicts, swapped)
			continue
		}
		k := conflicts[0]
		if got := fmt.Sprintln(strings.TrimPrefix(k.Code, "collab.conflict."), k.Target, k.Name, k.Base, k.Head, k.Yours); !strings.HasPrefix(got, c.want) {
			t.Errorf("want %s, got %s", c.want, got)
		}
	}
}

func TestOtherFormsOfScript(t *testing.T) {
	for _, c := range [][4]string{
		{"const p = params({a: 1, b: {default: 2}})\nreturn box(p.a, p.b, 1)", "a: 1", "default: 2", ""},
		{"let s = box(9, 9, 9)\ns = s.fillet(1)\ns = s.chamfer(2)\nexport default s", "fillet(1", "chamfer(2", ""},
		{"const a = assembly()\na.part('x', box(1, 2, 3))\na.part('y', box(4, 5, 6))\nreturn a.model()", "box(1", "box(4", ""},
		{"const r = /[)'/]/, s = `${`}`})`, q = 6 / 2 / 1\nreturn { a: box(1, 1, 1), b: sphere(2) }", "box(1", "sphere(2", ""},
		{"for (const i of [1])\n  box(1, 1, 1)\nif (true) { sphere(2) }\nelse sphere(3)\nconst s: Shape = await lib.fromSTEP('a', {solid: 1})", "box(1", "solid: 1", ""},
		{"#!/usr/bin/env kernelcad\r\nconst a = box(1, 1, 1); // a\r\nreturn a.translate(2, 2, 3);\r\n", "box(1", "translate(2", ""},
	} {
		// Each side appends a digit to a number.
		want := edit(t, c[0], c[1], c[1]+"7", c[2], c[2]+"8")
		if got, conflicts := merged(t, c[0], edit(t, c[0], c[1], c[1]+"7"), strings.ReplaceAll(edit(t, c[0], c[2], c[2]+"8"), "\r", "")); got != want || conflicts != nil {
			t.Errorf("got %q and %+v, want %q", got, conflicts, want)
		}
	}
	for script, want := range map[string]string{"box(1": "never closed", "\nbox(1]": "line 2", "'a": "cannot be read", strings.Repeat("(", 300): "nest", strings.Repeat("a;", 4000): "3000 statements"} {
		if _, _, err := merge(t.Context(), three[string]{plate, plate, script}); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "at yours") {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

// Each side changes some numbers of a real script. A merge must have exactly both sides' numbers, and most must merge.
func TestRandomChangesToTheExamples(t *testing.T) {
	files, _ := filepath.Glob("../../../examples/*.kcad.ts")
	random, tried, combined := rand.New(rand.NewPCG(3, 4)), 0, 0
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		tokens, rest, _ := lex(string(text))
		for range 40 {
			var head, yours, want strings.Builder
			for _, token := range tokens {
				h, y, both := token.text, token.text, token.text
				if _, isNumber := literal(code{token}).(float64); isNumber && !strings.Contains(both, ".") {
					switch random.IntN(20) {
					case 0:
						h, both = h+".1", h+".1"
					case 1:
						y, both = y+".2", y+".2"
					}
				}
				head.WriteString(token.before + h)
				yours.WriteString(token.before + y)
				want.WriteString(token.before + both)
			}
			got, conflicts := merged(t, string(text), head.String()+rest, yours.String()+rest)
			if tried++; conflicts == nil {
				if combined++; got != want.String()+rest {
					t.Fatalf("%s: got\n%s\nwant\n%s", file, got, want.String())
				}
			}
		}
	}
	if t.Logf("%d of %d merged", combined, tried); tried == 0 || combined < tried*3/4 {
		t.Errorf("only %d of %d merged", combined, tried)
	}
}

// FuzzMerge demands that a change by one side alone comes through with every word.
func FuzzMerge(f *testing.F) {
	f.Add(plate, strings.Replace(plate, "u: 0", "u: 1, w", 1), strings.Replace(plate, "v: 0", "v: [1]", 1))
	f.Add("a.b(c, {d})\ne()", "a.b({}).f\nreturn", "let [x] = 1; a.b(c, {d: 1})")
	f.Fuzz(func(t *testing.T, base, head, yours string) {
		if _, _, err := merge(t.Context(), three[string]{base, head, yours}); err != nil || len(api.Transform("async () => {"+yours+"\n}", api.TransformOptions{Loader: api.LoaderTS}).Errors) > 0 {
			return
		}
		got, conflicts := merged(t, base, base, yours)
		words := func(text string) string {
			tokens, _, _ := lex(strings.ReplaceAll(text, "\r\n", "\n"))
			return strings.ReplaceAll(strings.ReplaceAll(tokens.meaning(), " ;", ""), " ", "")
		}
		if conflicts != nil || words(got) != words(yours) {
			t.Errorf("got %q and %+v", got, conflicts)
		}
	})
}
