// Package autorun lists the files that make other programs run code later, outside
// any supervision. The report flags changes to them, and --protect-autorun refuses those.
//
// The list is of names that tools read by themselves. It leaves out what a
// person runs on purpose, such as a Makefile.
package autorun

import (
	"slices"
	"strings"
	"sync"

	"ksupervise/internal/pathpattern"
)

// A group is patterns, written as in .gitignore, and why they are listed.
type group struct{ why, patterns string }

const (
	gitHooks  = "git runs hooks"
	gitConfig = "git runs commands that its configuration names"
)

var toolFiles = []group{
	{gitHooks, ".husky .githooks .pre-commit-config.yaml lefthook.yml"},
	{gitConfig, ".gitconfig .gitmodules"},
	{"MCP clients start the servers that it lists", ".mcp.json mcp.json mcp_config.json claude_desktop_config.json"},
	{"coding agents take commands or instructions from it", `.claude .claude.json CLAUDE.md CLAUDE.local.md AGENTS.md GEMINI.md .cursor .cursorrules
		.codex .gemini .windsurf .windsurfrules .continue .clinerules .aider.conf.yml **/.github/copilot-instructions.md`},
	{"editors run tasks and tools that their settings name", `.vscode *.code-workspace .idea .zed .devcontainer .devcontainer.json
		.dir-locals.el .exrc .vimrc .nvim.lua`},
	{"shells run it", ".envrc .bashrc .bash_profile .profile .zshrc .zshenv .zprofile"},
	{"CI runs it", "**/.github/workflows .gitlab-ci.yml"},
	{"package managers run commands that it names", ".npmrc .yarnrc.yml .pnpmfile.cjs"},
}

// gitFiles are those of a git directory. A submodule has its own under modules, and a linked worktree under worktrees.
var gitFiles = []group{
	{"it tells git where to find hooks and configuration", ".git !.git/"},
	{gitHooks, `**/.git/hooks !**/.git/hooks/ **/.git/hooks/* **/.git/modules/**/hooks/* **/.git/worktrees/**/hooks/* !**/.git/**/hooks/*.sample`},
	{gitConfig, `**/.git/config **/.git/config.worktree **/.git/commondir
		**/.git/modules/**/config **/.git/modules/**/config.worktree **/.git/modules/**/commondir
		**/.git/worktrees/**/config **/.git/worktrees/**/config.worktree **/.git/worktrees/**/commondir`},
	// A branch may be called "config", and so may a submodule.
	{"", `!**/.git/modules/**/refs/** !**/.git/worktrees/**/refs/** !**/.git/modules/**/config/ !**/.git/worktrees/config/`},
}

// ToolPatterns returns the patterns for the files of agents, editors, shells and other tools.
func ToolPatterns() []string { return patterns(toolFiles) }

// GitPatterns returns the patterns for the files of a git directory.
func GitPatterns() []string { return patterns(gitFiles) }

func patterns(groups []group) (all []string) {
	for _, g := range groups {
		all = append(all, strings.Fields(g.patterns)...)
	}
	return all
}

var start = sync.OnceValue(func() pathpattern.State {
	state, err := pathpattern.Start(slices.Concat(ToolPatterns(), GitPatterns()))
	if err != nil {
		panic(err) // the patterns are constants
	}
	return state
})

// Why says how a change to the file at path may lead to code that runs later, or returns "".
func Why(path string) string {
	if match := start().Walk(path, false).Match(); match != nil {
		for _, g := range slices.Concat(toolFiles, gitFiles) {
			if slices.Contains(strings.Fields(g.patterns), match.String()) {
				return g.why
			}
		}
	}
	return ""
}
