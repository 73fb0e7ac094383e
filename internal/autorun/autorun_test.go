package autorun

import (
	"strings"
	"testing"

	"ksupervise/internal/pathpattern"
)

func TestWhy(t *testing.T) {
	for name := range strings.FieldsSeq(`.git/hooks/pre-commit .GIT/Config .git/modules/a/b/config .git/modules/a/hooks/x
		a/.vscode/tasks.json lab.code-workspace docs/claude.md .github/workflows/ci.yml .git/modules/config/config a/.config/lefthook-local.toml
		node_modules/a/.cargo/config.toml AGENTS.override.md .claude/worktrees/a/.mcp.json`) {
		if Why(name) == "" {
			t.Errorf("%s is not listed", name)
		}
	}
	for name := range strings.FieldsSeq(`.git/index .git/config.lock .git/hooks/update.sample .git/refs/heads/config .git/modules/a/refs/heads/config
		.git/modules/a/logs/refs/heads/hooks/x .git/modules/config/index .git/worktrees/w/HEAD hooks/x config .github/README.md my.mcp.json
		.claude/worktrees/a/main.c`) {
		if why := Why(name); why != "" {
			t.Errorf("%s: %s", name, why)
		}
	}
}

func TestAtTop(t *testing.T) {
	start := compile("", AtTop()).start
	for want, names := range map[bool]string{
		true: `.mcp.json .vscode/tasks.json .claude/settings.local.json .claude/skills/a/SKILL.md lefthook-local.yml .lefthook.toml .config/lefthook.json
			.github/hooks/a.json .agents/hooks.json opencode.json .opencode/plugins/a.ts .pnpmfile.mjs pnpm-workspace.yaml mise.toml mise.local.toml
			.cargo/config.toml .yarn/releases/yarn.cjs .yarnrc .pnp.cjs bunfig.toml .mvn/extensions.xml .bazelrc .ripgreprc`,
		false: `a/.mcp.json CLAUDE.md AGENTS.md .github/workflows/ci.yml .cursor/rules/a.mdc .claude/worktrees/a/f .gitmodules .yarn/cache/a.zip .config/other`,
	} {
		for name := range strings.FieldsSeq(names) {
			if got := start.Walk(name, pathpattern.File).Match() != nil; got != want {
				t.Errorf("%s: guarded is %v", name, got)
			}
		}
	}
}
