package protect

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"ksupervise/tests/harness"
)

func newGuard(t testing.TB, root string, except ...string) *Guard {
	a := Autorun{Roots: []string{root}, Scratch: root + "/scratch", Home: os.Getenv("HOME"), Except: except}
	a.AskGit()
	g, err := NewGuard(a, nil)
	harness.Must(t, err)
	return g
}

const (
	evil     = "[core]|fsmonitor = evil"
	harmless = "[user]|name = a"
	// far puts a repository at z/a/r beyond the directories that the first change searches.
	far = "mkdir -p $(seq 300) z/a; git init -q z/a/r; "
)

func TestGuard(t *testing.T) {
	for name, c := range map[string]struct{ setUp, calls string }{
		"hooks": {`git init -q; mkdir h; touch h/pre-commit f`, `no write .git/hooks/pre-commit, no rename f .git/hooks/update, no symlink f .git/hooks/x,
			write .git/hooks/a.sample, no rename .git/hooks/a.sample .git/hooks/pre-push, remove .git/hooks, no rename h .git/hooks,
			no symlink ../h .git/hooks, mkdir .git/hooks, write h/post-commit, mkdir hooks, write hooks/pre-commit`},
		"configuration": {`git init -q; git config alias.x '!old'; ln .git/config alias`, `no write .git/config, no write alias, no link .git/config l,
			write c ` + evil + `, no rename c .git/config, no rename c .git/config.worktree, write c [alias]|x = !new, no rename c .git/config,
			write c [alias]|x = !old|` + harmless + `, no link c .git/config.worktree, rename c .git/config, write c [broken, no rename c .git/config,
			remove .git/config, no write .git/config, no symlink ../c .git/config, write config ` + evil},
		"a shape that is completed": {`true`, `mkdir objects, mkdir refs, write config ` + evil + `, no write HEAD, no mkdir worktrees, no symlink x HEAD,
			write config ` + harmless + `, mkdir hooks, write hooks/update, no write HEAD, remove hooks, write HEAD, no write config`},
		"a shape that is broken and mended": {`git init -q`, `rename .git/HEAD h, write .git/config ` + evil + `, no rename h .git/HEAD`},
		"commondir": {`git init -q; mkdir -p .git/worktrees/a d node_modules; touch d/HEAD c`, `no write .git/commondir, no write d/commondir, mkdir node_modules/commondir,
			write .git/worktrees/a/HEAD, no rename c .git/worktrees/a/commondir, write .git/worktrees/a/commondir ../../../evil, no write .git/worktrees/a/commondir,
			no rename .git/worktrees/a d/a, no rename .git/worktrees d/x, remove .git/HEAD, no write .git/config`},
		"a copy of a repository": {`mkdir -p c/objects c/refs`, `write c/HEAD, no write c/config ` + evil + `, remove c/config, write c/config ` + harmless},
		"moving a repository":    {`git init -q a/plain; git init -q b/r; git -C b/r config core.pager x`, `rename a x, no rename b y`},
		"links among hooks": {`git init -q; mkdir s; touch s/check; ln -s ../../s/check .git/hooks/pre-commit`,
			`no write s/check, no rename s t, no remove .git/hooks/pre-commit, write s/other`},
		"core.hooksPath": {`git init -q; git config core.hooksPath tools/hooks; mkdir -p ready/hooks sub/tools/hooks other; touch ready/hooks/pre-commit`,
			`no rename ready tools, no symlink ready tools, mkdir tools, mkdir tools/hooks, no write tools/hooks/pre-commit, write tools/hooks/README,
			no rename ready .git/tools, write sub/tools/hooks/pre-commit, no write sub/.git, no symlink ../.git sub/.git, write other/.git, no rename ready other/tools`},
		"includes": {`git init -q; git config includeIf.onbranch:x.path ../team; git config -f team include.path more/file; git config -f team core.hooksPath h; mkdir h d; touch d/file`,
			`no write team, no rename d more, mkdir more, no write more/file, no write h/pre-push`},
		"the user's configuration": {`git config --global core.hooksPath h; mkdir -p a/h b/h; touch a/h/pre-commit`, `no mkdir a/.git, mkdir b/.git, no write b/h/pre-commit`},
		"a far repository": {far + `git -C z/a/r config core.hooksPath ../../../shared; git -C z/a/r config include.path ../team; mkdir shared`,
			`no write z/a/r/team, no write z/a/r/.mcp.json, write z/a/.mcp.json`},
		"hooks outside a far repository": {far + `git -C z/a/r config core.hooksPath ../../../shared; mkdir shared`, `no write shared/pre-commit`},
		"tools": {`git init -q old; mkdir d cfg scratch v old/.vscode; touch v/tasks.json old/.vscode/tasks.json; ln -s cfg/mcp .mcp.json; git init -q scratch/r`,
			`no write .envrc, no write cfg/mcp, no rename v .vscode, no symlink v .vscode, mkdir .vscode, no write .vscode/tasks.json, no write old/.npmrc, no rename old new,
			write CLAUDE.md, write d/.envrc, write scratch/r/.envrc, mkdir d/.git, write d/.npmrc, rename d e, write e/.mcp.json`},
	} {
		t.Run(name, func(t *testing.T) {
			g := newGuard(t, inWorkspace(t, c.setUp))
			play(t, c.calls, func(call string) *Finding { return askGuard(t, g, call) })
		})
	}
}

func TestExceptions(t *testing.T) {
	g := newGuard(t, inWorkspace(t, `git init -q; mkdir v; touch v/settings.json v/tasks.json`), ".vscode/settings.json", ".git/hooks/pre-commit", ".git/config")
	play(t, `no rename v .vscode, remove v/tasks.json, rename v .vscode, write .vscode/settings.json, write .git/hooks/pre-commit, no write .git/hooks/pre-push,
		write .git/config `+evil, func(call string) *Finding { return askGuard(t, g, call) })
}

func TestWhatIsInstalledIsWhatWasJudged(t *testing.T) {
	for _, calls := range []string{"rename c .git/config", "remove .git/HEAD, rename c .git/config, write .git/HEAD"} {
		for _, second := range []string{"true", "ln c twin"} {
			g := newGuard(t, inWorkspace(t, `git init -q; printf '[user]\nname = a\n' >c; `+second))
			name := map[string]string{"true": "c"}[second]
			var held *os.File
			var err error
			if name != "" {
				held, err = os.OpenFile(name, os.O_WRONLY|os.O_APPEND, 0)
			}
			play(t, calls, func(call string) *Finding { return askGuard(t, g, call) })
			if name == "" {
				held, err = os.OpenFile("twin", os.O_WRONLY|os.O_APPEND, 0)
			}
			harness.Must(t, err)
			_, err = held.WriteString("[core]\npager = evil\n")
			harness.Must(t, err)
			harness.Must(t, held.Close())
			if got, _ := os.ReadFile(".git/config"); string(got) != "[user]\nname = a\n" {
				t.Errorf("%s; %s: %q", second, calls, got)
			}
		}
	}
}

// BenchmarkAnOrdinaryName is what the guard adds to most changes.
func BenchmarkAnOrdinaryName(b *testing.B) {
	g := newGuard(b, inWorkspace(b, `git init -q; mkdir -p src/parts`))
	o := object(b, "src/parts/bracket.step", false)
	for b.Loop() {
		if g.Create(o, unix.S_IFREG) != nil {
			b.Fatal("refused")
		}
	}
}
