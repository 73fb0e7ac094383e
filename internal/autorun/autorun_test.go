package autorun

import (
	"strings"
	"testing"
)

func TestWhy(t *testing.T) {
	for name := range strings.FieldsSeq(`.git sub/.git .git/hooks .git/hooks/pre-commit .GIT/Config .git/modules/a/b/config .git/modules/a/hooks/x
		.git/worktrees/w/commondir a/.vscode/tasks.json lab.code-workspace docs/claude.md .github/workflows/ci.yml .git/modules/config/config`) {
		if Why(name) == "" {
			t.Errorf("%s is not listed", name)
		}
	}
	for name := range strings.FieldsSeq(`.git/index .git/config.lock .git/hooks/update.sample .git/refs/heads/config .git/modules/a/refs/heads/config
		.git/modules/a/logs/refs/heads/hooks/x .git/modules/config/index .git/worktrees/w/HEAD hooks/x config .github/README.md my.mcp.json`) {
		if why := Why(name); why != "" {
			t.Errorf("%s: %s", name, why)
		}
	}
}
