package protect

import (
	"path"
	"strings"

	"ksupervise/decide/internal/gitdir"
	"ksupervise/decide/internal/setting"
	"ksupervise/internal/pathpattern"
)

// followGit treats the paths in one of git's files as links: to a git directory
// of another name, to a directory of hooks, or to more configuration.
func (s *scanner) followGit(file string, list *List) {
	dir, name := path.Dir(file), pathpattern.Fold(path.Base(file))
	follow := func(base, target, standsFor string) {
		if target != "" && !strings.HasPrefix(target, "~") {
			s.follow(file, gitdir.From(base, target), cursor{list, list.start.Walk(standsFor, pathpattern.Directory)})
		}
	}
	read := func() string {
		text, _ := setting.ReadSmall(file) // git cannot use what we cannot read
		return strings.TrimRight(string(text), "\r\n")
	}
	switch name {
	case ".git":
		if target, ok := strings.CutPrefix(read(), "gitdir: "); ok {
			follow(dir, target, ".git")
		}
	case "commondir":
		follow(dir, read(), ".git")
	case "config", "config.worktree":
		for line := range strings.Lines(read()) {
			key, value, _ := strings.Cut(line, "=")
			switch value = strings.Trim(value, " \t\r\n\""); strings.ToLower(strings.TrimSpace(key)) {
			case "hookspath": // relative to the top of the work tree
				follow(path.Dir(dir), value, ".git/hooks")
			case "path": // of [include] or [includeIf]
				follow(dir, value, ".git/config")
			}
		}
	}
}
