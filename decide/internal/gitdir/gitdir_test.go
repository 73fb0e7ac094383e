package gitdir

import (
	"strings"
	"testing"
)

func TestHarmless(t *testing.T) {
	for want, lines := range map[bool]string{
		true: `[user] name = a, [remote "a.b"] url = https://example.test/r, [remote "o"] url = git@host:r, [remote "o"] url = ../a::b, [remote "o"] url = ssh://[::1]/r,
			[branch "a"] remote = origin, [COLOR "diff"] meta = red, [submodule "a"] update = rebase, [core] fsmonitor = false, [advice] detachedHead = false`,
		false: `[core] fsmonitor = x, [core] hooksPath = h, [core] worktree = /, [core] sshCommand = x, [include] path = x, [includeIf "a"] path = x, [alias] a = !x,
			[filter "a"] clean = x, [diff "a"] textconv = x, [diff] external = x, [remote "o"] uploadpack = x, [remote "o"] url = ext::x, [remote "o"] url = made://up,
			[branch "a"] remote = ext::x, [submodule "a"] update = !x, [protocol "ext"] allow = always, [hook "a"] command = x, [credential] helper = x,
			[pager] status = x, [gpg] program = x, [url "ext::x"] insteadOf = https:, [remote "o"] vcs = x, [remote.url] vcs = x, [status "a"] b = c`,
	} {
		for line := range strings.SplitSeq(lines, ",") {
			entries, err := Entries([]byte(strings.TrimSpace(line)))
			if err != nil || len(entries) != 1 || entries[0].Harmless() != want {
				t.Errorf("%s: %v, %v", line, entries, err)
			}
		}
	}
}
