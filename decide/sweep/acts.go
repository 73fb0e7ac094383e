package sweep

import (
	"os"
	"path"
	"strings"

	"ksupervise/decide/internal/gitdir"
)

// mayAct reports whether howItActs could say something of a file with this path.
func mayAct(name string) bool {
	dir, base := path.Split(name)
	switch path.Base(dir) {
	case "bin", "rebase-merge", "sequencer":
		return true
	case "site-packages":
		return path.Ext(base) == ".pth" || base == "sitecustomize.py" || base == "usercustomize.py"
	}
	return base == "pyvenv.cfg" || gitdir.IsHook(base) && base != "update"
}

// howItActs says how a file that mayAct accepts will be run, or returns "".
func howItActs(name string) string {
	dir, base := path.Split(name)
	switch path.Base(dir) {
	case "bin":
		if there, _ := gitdir.Exists(dir + "../pyvenv.cfg"); there {
			return "it is a program of a virtual environment, which shells and editors run"
		}
	case "site-packages":
		return "Python runs it at each start"
	case "rebase-merge", "sequencer":
		return howGitGoesOn(name)
	}
	if base == "pyvenv.cfg" {
		return "it says which Python a virtual environment runs"
	}
	if info, err := os.Lstat(name); err == nil && info.Mode()&0o111 != 0 && gitdir.IsHook(base) {
		return "it is a program with the name of a git hook"
	}
	return ""
}

// howGitGoesOn looks at a file of an unfinished rebase or cherry-pick.
func howGitGoesOn(name string) string {
	text, _ := gitdir.ReadFile(name) // git cannot use what we cannot read
	for line := range strings.Lines(string(text)) {
		words := append(strings.Fields(line), "")
		switch path.Base(name) {
		case "git-rebase-todo", "todo":
			if words[0] == "exec" || words[0] == "x" {
				return "an unfinished rebase runs its exec lines when it is continued"
			}
		case "strategy", "opts":
			if strings.Contains(line, "/") {
				return "git runs the merge strategy that it names when it is continued"
			}
		}
	}
	return ""
}
