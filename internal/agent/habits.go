package agent

import (
	"path"
	"slices"
	"strings"

	"ksupervise/diag"
	"ksupervise/internal/files"
)

// Command returns the command that the model wrote, if argv, which the agent has started, is a shell that runs one.
func (p *Profile) Command(argv []string) (command string, ok bool) {
	if len(argv) < 3 {
		return "", false
	}
	script := argv[len(argv)-1]
	isOption := func(word string) bool { return strings.HasPrefix(word, "-") }
	givesScript := func(word string) bool { return !strings.HasPrefix(word, "--") && strings.Contains(word, "c") }
	options := argv[1 : len(argv)-1]
	if !strings.HasSuffix(argv[0], "sh") || !slices.ContainsFunc(options, givesScript) || len(slices.DeleteFunc(slices.Clone(options), isOption)) > 0 ||
		slices.ContainsFunc(p.NotCommands, func(r pattern) bool { return r.MatchString(script) }) {
		return "", false
	}
	for _, r := range p.Commands {
		if found := r.FindStringSubmatch(script); found != nil && r.SubexpIndex("quoted") > 0 {
			return unquote(found[1]), true
		} else if found != nil {
			return found[len(found)-1], true
		}
	}
	return script, len(p.Commands) == 0
}

// unquote returns what a shell makes of the quotes and backslashes in a word.
func unquote(word string) string {
	var plain []byte
	var quote byte
	for i := 0; i < len(word); i++ {
		switch c := word[i]; {
		case quote == 0 && (c == '\'' || c == '"'):
			quote = c
		case c == quote:
			quote = 0
		case c == '\\' && i+1 < len(word) && (quote == 0 || quote == '"' && strings.IndexByte("$`\"\\", word[i+1]) >= 0):
			i++
			plain = append(plain, word[i])
		default:
			plain = append(plain, c)
		}
	}
	return string(plain)
}

// Excuse turns a refusal into a probe, if it is one that the agent meets in every run and does without.
// It must not be given what a command of the model's has tried.
func (p *Plan) Excuse(e *diag.Event) {
	switch {
	case e.Reported || e.Decision == diag.Allow:
		return
	case e.Kind == diag.Net && slices.ContainsFunc(p.Profile.CallsHome, func(g glob) bool { return g.matches(e.Address) }):
		e.Reason = "harmless: " + p.Profile.Name + " calls this service by itself, and does without it"
	case e.Kind != diag.File || e.Write || !p.looksFor(e.Path):
		return
	case strings.HasSuffix(e.Path, ".md") && e.Exists: // the user may count on these instructions
		e.Decision, e.Noticed = diag.Probe, true
		return
	default:
		e.Reason = "harmless: " + p.Profile.Name + " looks for this by itself, and does without it"
	}
	e.Decision, e.Noticed, e.Hint, e.Grant = diag.Probe, false, "", diag.Grant{}
}

// looksFor matches a relative pattern in the real home and in each directory above the workspace or the agent's program.
func (p *Plan) looksFor(name string) bool {
	names := []string{name}
	for dir := name; path.IsAbs(dir); dir = path.Dir(dir) {
		if dir == p.realHome || files.Under(p.place.Workspace, dir) || files.Under(p.place.Program, dir) {
			names = append(names, path.Clean("./"+name[len(dir):]))
		}
		if dir == "/" {
			break
		}
	}
	return !files.Under(name, p.place.Workspace) &&
		slices.ContainsFunc(p.Profile.LooksFor, func(g glob) bool { return slices.ContainsFunc(names, g.matches) })
}
