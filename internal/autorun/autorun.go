// Package autorun lists the files from which other programs take commands or instructions
// later, outside any supervision.
//
// The list is of names that tools read by themselves. It leaves out what a person runs on
// purpose, such as a Makefile or the scripts of package.json.
package autorun

import (
	"slices"
	"strings"
	"sync"

	"ksupervise/internal/pathpattern"
)

// A group is files that are listed for one reason. They are written as in .gitignore, from the top of a project.
type group struct {
	why string
	// guarded cannot be changed at the top of a project. "dir/*" lets a run make the directory itself.
	guarded string
	// flagged may be changed, also inside a guarded directory.
	flagged string
}

const (
	gitHooks  = "git runs hooks"
	gitConfig = "git runs commands that its configuration names"
)

var tools = []group{
	{why: gitHooks, guarded: `.husky/* .githooks/* .pre-commit-config.yaml .pre-commit-config.yml prek.toml .lefthook/* .lefthook-local/*
		{,.,.config/}lefthook{,-local}.{yml,yaml,toml,json,jsonc}`},
	{why: gitConfig, guarded: ".gitconfig .config/git/*", flagged: ".gitmodules"},
	{why: "MCP clients start the servers that it lists", guarded: ".mcp.json mcp.json mcp_config.json claude_desktop_config.json .github/mcp.json"},
	{why: "coding agents take commands from it", guarded: `.claude/* .claude.json .cursor/* .codex/* .agents/* .gemini/* .windsurf/* .devin/* .continue/* .kiro/*
		.clinerules/hooks .aider.conf.yml .opencode/* opencode.json opencode.jsonc .github/hooks/*`, flagged: ".claude/worktrees"},
	{why: "coding agents take instructions from it", flagged: `CLAUDE.md CLAUDE.local.md AGENTS.md AGENTS.override.md GEMINI.md .cursorrules .windsurfrules .clinerules
		.claude/CLAUDE.md .claude/rules .cursor/rules .windsurf/rules .continue/rules .github/copilot-instructions.md .github/instructions`},
	{why: "editors run tasks and tools that their settings name", guarded: `.vscode/* *.code-workspace .idea/* .zed/* .devcontainer/* .devcontainer.json
		.dir-locals.el .dir-locals-2.el .exrc .vimrc .nvimrc .nvim.lua .ripgreprc`},
	{why: "shells run it", guarded: `.envrc .profile .bashrc .bash_profile .bash_login .bash_logout .bash_aliases .zshrc .zshenv .zprofile .zlogin .zlogout
		mise.toml .mise.toml mise.*.toml .mise.*.toml .rtx.toml .rtx.local.toml .mise/* mise/config.toml mise/config.*.toml mise/conf.d/*
		.config/mise/* .config/mise.toml .config/mise.*.toml`},
	{why: "CI runs it", flagged: ".github/workflows .gitlab-ci.yml"},
	{why: "package managers and build tools run commands that it names", guarded: `.npmrc .yarnrc .yarnrc.yml .yarn/plugins/* .yarn/releases/* .yarn/sdks/*
		.pnp.cjs .pnp.loader.mjs .pnpmfile.cjs .pnpmfile.mjs pnpm-workspace.yaml bunfig.toml .bunfig.toml .cargo/config .cargo/config.toml .mvn/*
		.bazelrc .bazeliskrc`},
}

// gitHookFiles are flagged by name, for a run without the guard. The guard itself knows a git directory by its shape.
const gitHookFiles = `**/.git/hooks/* **/.git/modules/**/hooks/* !**/.git/**/hooks/*.sample !**/.git/modules/**/refs/**`

// gitConfigFiles likewise. A branch may be called "config", and so may a submodule.
const gitConfigFiles = `**/.git/{config,config.worktree,commondir} **/.git/{modules,worktrees}/**/{config,config.worktree,commondir}
	!**/.git/{modules,worktrees}/**/refs/** !**/.git/modules/**/config/ !**/.git/worktrees/config/`

// AtTop returns the patterns for the files that are guarded at the top of a project.
func AtTop() []string {
	var guarded, exceptions []string
	for _, g := range tools {
		for name := range strings.FieldsSeq(g.guarded) {
			guarded = append(guarded, "/"+name)
		}
	}
	for _, g := range tools {
		for name := range strings.FieldsSeq(g.flagged) {
			if dir, _, _ := strings.Cut(name, "/"); slices.Contains(guarded, "/"+dir+"/*") {
				exceptions = append(exceptions, "!/"+name)
			}
		}
	}
	return append(guarded, exceptions...)
}

// Anywhere returns patterns for the whole list, at any depth.
func Anywhere() (all []string) {
	for _, g := range tools {
		all = append(all, g.anywhere()...)
	}
	return all
}

func (g group) anywhere() (patterns []string) {
	for name := range strings.FieldsSeq(g.guarded + " " + g.flagged) {
		if name = strings.TrimSuffix(name, "/*"); strings.Contains(name, "/") {
			name = "**/" + name
		}
		patterns = append(patterns, name)
	}
	return patterns
}

// A reason is why the paths that match are listed.
type reason struct {
	why   string
	start pathpattern.State
}

func compile(why string, patterns []string) reason {
	start, err := pathpattern.Start(patterns)
	if err != nil {
		panic(err) // the patterns are constants
	}
	return reason{why, start}
}

var reasons = sync.OnceValue(func() []reason {
	return []reason{compile("", Anywhere()), compile(gitHooks, strings.Fields(gitHookFiles)), compile(gitConfig, strings.Fields(gitConfigFiles)),
		compile("it tells git where to find hooks and configuration", []string{".git", "!.git/"})}
})

// Why says how a change to the file at path may lead to code that runs later, or returns "".
func Why(path string) string {
	if _, checkout, ok := strings.Cut("/"+path, "/.claude/worktrees/"); ok { // whole copies of the project lie there
		return Why(checkout)
	}
	for _, r := range reasons() {
		if match := r.start.Walk(path, pathpattern.File).Match(); match != nil {
			if i := slices.IndexFunc(tools, func(g group) bool { return slices.Contains(g.anywhere(), match.String()) }); i >= 0 {
				return tools[i].why
			}
			return r.why
		}
	}
	return ""
}
