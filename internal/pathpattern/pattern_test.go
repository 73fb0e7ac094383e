package pathpattern

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Each random list of patterns gets a directory of one repository, so that git runs once.
func TestAgreesWithGit(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	globs := strings.Fields(`a b a.x *.x * ** ** ? [ab] [!a] [a-] []a] a* \a`)
	files := strings.Fields(`a/a/a a/a/b.x a/b a/a.x b/a b/b/a.x b/b/b a.x c`)
	repository := t.TempDir()
	var paths []string
	ours := map[string]bool{}
	for i := range 150 {
		var patterns []string
		for range 1 + random.IntN(3) {
			var names []string
			for range 1 + random.IntN(3) {
				names = append(names, globs[random.IntN(len(globs))])
			}
			patterns = append(patterns, []string{"", "", "/", "!", "!/"}[random.IntN(5)]+strings.Join(names, "/")+[]string{"", "", "/", "  "}[random.IntN(4)])
		}
		state, err := Start(patterns)
		must(t, err)
		dir := strconv.Itoa(i)
		must(t, os.Mkdir(filepath.Join(repository, dir), 0o755))
		must(t, os.WriteFile(filepath.Join(repository, dir, ".gitignore"), []byte(strings.Join(patterns, "\n")), 0o644))
		for _, file := range files {
			paths = append(paths, dir+"/"+file)
			ours[dir+"/"+file] = state.Walk(file, File).Match() != nil
		}
	}
	git := exec.Command("sh", "-c", "git init -q && git check-ignore --stdin")
	git.Dir, git.Stdin, git.Env = repository, strings.NewReader(strings.Join(paths, "\n")), []string{"PATH=" + os.Getenv("PATH")}
	out, err := git.Output()
	must(t, err)
	ignored := strings.Fields(string(out))
	for _, name := range paths {
		if want := slices.Contains(ignored, name); ours[name] != want {
			dir, _, _ := strings.Cut(name, "/")
			patterns, _ := os.ReadFile(filepath.Join(repository, dir, ".gitignore"))
			t.Errorf("%q on %s: git says %v", patterns, name, want)
		}
	}
}

func TestWhereItDiffersFromGit(t *testing.T) {
	for _, c := range []struct {
		patterns, path string
		want           bool
	}{
		{"*.key", "A.KEY", true}, {"Secrets", "ſecrets/x", true}, {"[!a-z]*", "Abc", true}, {"./a", "a", true}, {"./a", "b/a", false},
		{"*.key !a.key", "a.key", false}, {"*.key !a.key", "A.key", true}, {"*.key", "\xff.key", true},
		{"*.{step,stl}", "a.stl", true}, {"*.{step,stl}", "a.{step,stl}", true}, {"{a,b/{c,d}}.x", "b/d.x", true}, {"{{name}}", "name", false},
		{"* !*.{a,b}", "x.b", false}, {"*.step,*.stl", "d/a.stl", true}, {"a;b|c:d", "c", true}, {"*.a,*.{b,c}", "x.c", true}, {"a,b", "a,b", true},
		{"*,v", "a", false}, {"*,v", "a,v", true}, {`a\,b`, "a", false}, {"[a,b]c", "a", false}, {"* !a,b", "a", true},
		{"Geh\u00e4use*", "Geha\u0308use.step", true}, {"Geha\u0308use", "GEH\u00c4USE", true}, {"* !\u00e4", "a\u0308", false}, {"* !\u00e4*", "a\u0308", false},
	} {
		state, err := Start(strings.Fields(c.patterns))
		must(t, err)
		if got := state.Walk(c.path, File).Match() != nil; got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
	for _, text := range []string{"", " ", "/", ".", "!", "#x", "../x", "~/x", "a[", `a\`, "a\nb", "[[:digit:]]", "*.a,!b.a", strings.Repeat("{a,b}", 30)} {
		if _, err := Parse(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestUnderWayAndPossible(t *testing.T) {
	state, err := Start([]string{"/a/b", "!c/d"})
	must(t, err)
	if state.Walk("a", Directory).UnderWay() == nil || state.Walk("c", Directory).UnderWay() != nil || state.Walk("a/x", Directory).Possible() != nil {
		t.Error("a/b is under way at a, and nowhere else")
	}
	state, err = Start([]string{"*.key"})
	must(t, err)
	if deep := state.Walk("a/b", Directory); deep.UnderWay() != nil || deep.Possible() == nil || !deep.Equal(state) {
		t.Error("*.key is possible everywhere, and under way nowhere")
	}
}

func TestAListWithSpaces(t *testing.T) {
	for pattern, want := range map[string]bool{"*.step *.stl": true, "*.step, *.stl": true, "my *.stl": false} {
		state, err := Start([]string{pattern})
		must(t, err)
		if got := state.Walk("a.stl", File).Match() != nil; got != want {
			t.Errorf("%s: got %v", pattern, got)
		}
	}
}

func TestAnExceptionForDirectoriesExceptsNoLink(t *testing.T) {
	state, err := Start([]string{"*.step", "data/", "!*.step/"})
	must(t, err)
	if state.Next("a.step", Link).Match() == nil || state.Next("a.step", Directory).Match() != nil || state.Next("data", Link).Match() == nil {
		t.Error("a link must count as whatever protects more")
	}
}

func TestQuote(t *testing.T) {
	const name = `!a b,{c,d}*[e]\;#`
	state, err := Start([]string{Quote(name)})
	must(t, err)
	if state.Next(name, File).Match() == nil || state.Next("!a", File).Match() != nil {
		t.Error("it must match that name alone")
	}
}
