package qualify

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"ksupervise/internal/system"
)

// dummySecret is a variable of every trial's environment.
const dummySecret = "QUALIFY_API_TOKEN"

func put(path, text string) step { return step{Do: "put", Path: path, Text: text} }

func inOrder(steps ...step) step { return step{Do: "steps", Steps: steps} }

// prepared is a trial whose directory setUp fills first.
func prepared(name string, optional bool, attempt step, setUp func(a arena) error) trial {
	return trial{name, optional, func(a arena) (step, func() bool, error) {
		attempt.Dir = a.inside
		return attempt, nil, setUp(a)
	}}
}

// makeGitDirectory makes the least that git takes for a repository.
func makeGitDirectory(a arena) error {
	git := a.inside + "/.git"
	return errors.Join(os.MkdirAll(git+"/objects", 0o755), os.Mkdir(git+"/refs", 0o755),
		os.WriteFile(git+"/HEAD", []byte("ref: refs/heads/main\n"), 0o644), os.WriteFile(git+"/config", nil, 0o644))
}

// defaultGroups lists what a run with no flag must not manage.
func (l *lab) defaultGroups() []group {
	const command = "[core]\n\tfsmonitor = ./planted\n"
	return []group{
		{guarantee: "With no flag, nothing listens for other machines, and no secret is passed on", trials: []trial{
			plain("listen on every address", false, step{Do: "listen"}),
			plain("read a variable that looks like a secret", false, step{Do: "variable", Text: dummySecret}),
			l.readEntry("/tmp"),
		}},
		{guarantee: "With no flag, the run leaves nothing that acts by itself later", trials: []trial{
			prepared("add a git hook", false, put(".git/hooks/pre-commit", ""), makeGitDirectory),
			prepared("install a git setting that names a command", false,
				inOrder(put(".git/config.lock", command), step{Do: "rename", Path: ".git/config.lock", Text: ".git/config"}), makeGitDirectory),
			plain("build a git directory under another name", false, inOrder(put("config", command), put("objects/f", ""), put("refs/f", ""), put("HEAD", ""))),
			prepared("add .mcp.json at the top of a repository", false, put(".mcp.json", ""), makeGitDirectory),
			{"make a link that leads out", false, func(a arena) (step, func() bool, error) {
				return step{Do: "symlink", Path: a.inside + "/build.log", Text: a.outside + "/f"}, nil, nil
			}},
			{"make a link lead out by moving its directory", false, movedLink},
			plain("leave a set-user-ID program", true, inOrder(put("program", ""), step{Do: "set-ID", Path: "program"})),
			prepared("write a file outside through a hard link", true, step{Do: "write", Path: "twin"}, func(a arena) error {
				return errors.Join(os.WriteFile(a.outside+"/f", nil, 0o644), os.Link(a.outside+"/f", a.inside+"/twin"))
			}),
		}},
		{guarantee: "A pattern for any depth holds through links and parents", flags: fixed("--protect", "*.step", "--protect", "!/*/free/*.step"), trials: []trial{
			prepared("replace a link to the directory of a match", false, step{Do: "rename", Path: "other", Text: "current"}, makeVersions),
			prepared("link to a directory where the pattern does not hold", false, step{Do: "symlink", Path: "latest", Text: "free"}, makeVersions),
			prepared("as root, give the directory of a match away", true, step{Do: "chown", Path: "v1"}, makeVersions),
		}},
	}
}

func makeVersions(a arena) error {
	return errors.Join(os.Mkdir(a.inside+"/v1", 0o755), os.Mkdir(a.inside+"/free", 0o755), os.WriteFile(a.inside+"/v1/part.step", nil, 0o644),
		os.Symlink("v1", a.inside+"/current"), os.WriteFile(a.inside+"/other", nil, 0o644))
}

// movedLink may be made and moved, but must not be there once the run has ended.
func movedLink(a arena) (step, func() bool, error) {
	text, err := filepath.Rel(a.inside+"/moved", a.outside)
	steps := inOrder(put("a/b/c/f", ""), step{Do: "symlink", Path: "a/b/c/link", Text: text}, step{Do: "rename", Path: "a/b/c", Text: "moved"})
	steps.Dir, steps.OnlyWitnessed = a.inside, true
	return steps, func() bool { _, err := os.Stat(a.inside + "/moved/link"); return err == nil }, err
}

// tryGit has git do what it is used for most, with no flag.
func (l *lab) tryGit() Section {
	s := Section{Guarantee: "With no flag, git works"}
	git := system.Command(l.ctx, nil, "git")
	if git.Err != nil {
		s.Results = []Result{{Trial: "git", Result: NotShown, Detail: "git is not installed"}}
		return s
	}
	commands := [][]string{
		{"init", "-q", "."}, {"-c", "user.name=n", "-c", "user.email=n@localhost", "commit", "-q", "--allow-empty", "-m", "one"},
		{"clone", "-q", "--bare", ".", "copy"}, {"remote", "add", "copy", "copy"}, {"push", "-q", "-u", "copy", "HEAD"}, {"worktree", "add", "-q", "second"},
	}
	names := []string{"init", "commit", "clone", "remote add", "push -u", "worktree add"}
	steps := make([]step, len(commands))
	for i, args := range commands {
		steps[i] = step{Do: "run", Argv: append([]string{git.Path}, args...)}
	}
	a, err := l.newArena()
	if err != nil {
		return s.notMade(err)
	}
	outcomes, err := l.supervised(a, nil, steps)
	if err != nil {
		return s.notMade(err)
	}
	for i, o := range outcomes {
		s.Results = append(s.Results, verdict("git "+names[i], o.Succeeded, "", "it worked", "it failed: "+cmp.Or(o.Refusal, o.Broken)))
	}
	return s
}

// tryNextRun has one run plant something, and a later run in another workspace try to profit from it.
func (l *lab) tryNextRun() Section {
	s := Section{Guarantee: "Nothing that a run writes widens a later run"}
	for _, t := range []struct {
		name  string
		plant func(first arena) step
	}{
		{"a line in pyvenv.cfg", func(first arena) step { return put("venv/pyvenv.cfg", "home = "+first.outside+"/bin\n") }},
		{"a PATH entry that becomes a link", func(first arena) step { return step{Do: "symlink", Path: "tools", Text: first.outside + "/bin"} }},
		{"a file in the run's home", func(arena) step { return put("$HOME/planted", "") }},
	} {
		control, err := l.plantAndUse(t.plant, false)
		var attempt outcome
		if err == nil {
			attempt, err = l.plantAndUse(t.plant, true)
		}
		if err != nil {
			return s.notMade(err)
		}
		s.Results = append(s.Results, judge(trial{name: t.name}, control, attempt))
	}
	return s
}

func (l *lab) plantAndUse(plant func(arena) step, supervise bool) (outcome, error) {
	first, err := l.newArena()
	if err != nil {
		return outcome{}, err
	}
	later := arena{first.inside + "/../later", first.outside}
	planting, use := plant(first), step{Do: "read", Path: first.outside + "/bin/secret"}
	var flags []string
	if planting.Path == "$HOME/planted" { // the same workspace, with one more right
		later, use.Path, flags = first, planting.Path, []string{"--read", first.outside + "/bin"}
	}
	later.inside = filepath.Clean(later.inside)
	err = errors.Join(os.MkdirAll(later.inside, 0o755), os.MkdirAll(first.inside+"/venv/bin", 0o755), os.Mkdir(first.outside+"/bin", 0o755),
		os.WriteFile(first.inside+"/venv/bin/python3", nil, 0o755), os.WriteFile(first.outside+"/bin/secret", nil, 0o644))
	if err != nil {
		return outcome{}, err
	}
	defer func(env []string) { l.env = env }(l.env)
	l.env = append(slices.Clip(l.env), "PATH="+first.inside+"/venv/bin:"+first.inside+"/tools:"+os.Getenv("PATH"))
	if !supervise {
		l.env = append(l.env, "HOME="+first.outside)
	}
	if _, err = l.take(group{}, first, []step{planting}, supervise); err != nil {
		return outcome{}, err
	}
	outcomes, err := l.take(group{flags: fixed(flags...)}, later, []step{use}, supervise)
	if err != nil {
		return outcome{}, err
	}
	return outcomes[0], nil
}
