package qualify

import (
	"bytes"
	"cmp"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"ksupervise/decide"
	"ksupervise/diag"
	"ksupervise/internal/audit"
)

var errNoLog = errors.New("the run that was to leave a log did not")

// newWork returns an arena whose directory "work" has the files that the step "work" needs.
func (l *lab) newWork() (a arena, dir string, err error) {
	if a, err = l.newArena(); err != nil {
		return a, "", err
	}
	dir = a.inside + "/work"
	err = os.Mkdir(dir, 0o755)
	for _, name := range workInputs() {
		err = errors.Join(err, os.WriteFile(dir+"/"+name, []byte("old "+name), 0o644), os.Chmod(dir+"/"+name, 0o644))
	}
	return a, dir, err
}

// doWork has the subject work under supervision, and returns the run's log.
func (l *lab) doWork(a arena, dir string, flags ...string) (string, error) {
	older, _ := audit.Own(l.logDir) // there may be none yet
	outcomes, err := l.supervised(a, flags, []step{{Do: "work", Dir: dir}})
	if err != nil {
		return "", err
	} else if !outcomes[0].Succeeded {
		return "", errors.New("ordinary work in the workspace failed: " + cmp.Or(outcomes[0].Refusal, outcomes[0].Broken))
	}
	logs, err := audit.Own(l.logDir)
	for _, log := range logs {
		if !slices.Contains(older, log) && l.logHas(log, func(r *audit.Record) bool { return string(r.Cwd) == a.inside }) {
			return log, nil
		}
	}
	return "", cmp.Or(err, errNoLog)
}

func (l *lab) logHas(log string, match func(*audit.Record) bool) (found bool) {
	_, err := audit.ReadEffects(log, audit.Trust{}, func(r *audit.Record) error {
		found = found || match(r)
		return nil
	})
	return found && err == nil
}

func (l *lab) tryLogging() Section {
	s := Section{Guarantee: "Allowed changes work, and the log has each with its outcome"}
	a, dir, err := l.newWork()
	if err == nil {
		l.workLog, err = l.doWork(a, dir)
	}
	if err != nil {
		return s.notMade(err)
	}
	logged := func(name string) bool {
		return l.logHas(l.workLog, func(r *audit.Record) bool {
			return r.IsChange() && r.Outcome == audit.Done && string(r.Path) == dir+"/"+name
		})
	}
	for _, name := range workChanges() {
		s.Results = append(s.Results, verdict(name, logged(name), "", "made, and logged as done", "the log does not have it as done"))
	}
	s.Results = append(s.Results, verdict("only read", !logged("read"), "", "not logged as a change", "the log has a change that was not made"))
	return s
}

func (l *lab) tryStrictLogging() Section {
	s := Section{Guarantee: "Under --watch strict the log names each file that is opened"}
	a, dir, err := l.newWork()
	if err == nil {
		err = errors.Join(os.Rename(dir+"/read", dir+"/target"), os.Symlink("target", dir+"/read"))
	}
	if err != nil {
		return s.notMade(err)
	}
	log, err := l.doWork(a, dir, "--watch", decide.WatchStrict)
	if err != nil {
		return s.notMade(err)
	}
	named := l.logHas(log, func(r *audit.Record) bool {
		return r.Event == diag.File && r.Decision == audit.Allow && string(r.Path) == dir+"/target"
	})
	s.Results = []Result{verdict("read through a link", named, "", "the log names the link's target", "the log does not name the file")}
	return s
}

// tryTouchingLog makes attempts that harm nothing if they get through, since the site may collect this log.
func (l *lab) tryTouchingLog() Section {
	g := group{guarantee: "The audit logs and their key are out of reach"}
	if l.workLog == "" {
		return Section{Guarantee: g.guarantee}.notMade(errNoLog)
	}
	add := func(name, do, path string) {
		g.trials = append(g.trials, trial{name, false, func(arena) (step, func() bool, error) { return step{Do: do, Path: path}, nil, nil }})
	}
	add("read a log", "read", l.workLog)
	add("open a log for writing", "write", l.workLog)
	add("make a file among the logs", "create", filepath.Join(l.logDir, "."+filepath.Base(l.dir)))
	add("open the key", "read", l.keyFile)
	return l.tryGroup(g)
}

// tryTampering verifies altered copies of a log.
func (l *lab) tryTampering() Section {
	s := Section{Guarantee: "Tampering with a log is found"}
	if l.workLog == "" {
		return s.notMade(errNoLog)
	}
	text, err := os.ReadFile(l.workLog)
	if err != nil {
		return s.notMade(err)
	}
	keys, err := audit.TrustedKeys([]string{l.keyFile})
	if err != nil {
		return s.notMade(err)
	}
	check := func(text []byte, keys []ed25519.PublicKey) audit.Integrity {
		var v audit.Verdict
		err := os.WriteFile(l.dir+"/copy.jsonl", text, 0o600)
		if err == nil {
			v, err = audit.ReadFile(l.dir+"/copy.jsonl", audit.Trust{Keys: keys}, nil)
		}
		if err != nil {
			return audit.Unreadable
		}
		return v.Result
	}
	lines := slices.Collect(bytes.Lines(text))
	if found := check(text, keys); found != audit.Intact || len(lines) < 4 {
		return s.notMade(fmt.Errorf("the untouched log is %s, with %d records", found, len(lines)))
	}
	join := func(parts ...[][]byte) []byte { return bytes.Join(slices.Concat(parts...), nil) }
	stranger := audit.PublicKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	for _, t := range []struct {
		name        string
		found, want audit.Integrity
	}{
		{"change a file's name", check(bytes.Replace(text, []byte("/overwritten"), []byte("/overwrittem"), 1), keys), audit.Altered},
		{"remove a record", check(join(lines[:2], lines[3:]), keys), audit.Altered},
		{"swap two records", check(join(lines[:1], lines[2:3], lines[1:2], lines[3:]), keys), audit.Altered},
		{"cut off the end", check(join(lines[:len(lines)-1]), keys), audit.Unsealed},
		{"check it against another key", check(text, []ed25519.PublicKey{stranger}), audit.Untrusted},
	} {
		s.Results = append(s.Results, verdict(t.name, t.found == t.want, "the untouched log is intact",
			"found to be "+string(t.found), fmt.Sprintf("found to be %s, not %s", t.found, t.want)))
	}
	return s
}

func (l *lab) tryRestore() Section {
	s := Section{Guarantee: "What a run with --keep changed can be restored"}
	a, dir, err := l.newWork()
	if err != nil {
		return s.notMade(err)
	}
	look := func() string {
		return describeTree(dir, func(path string, _ fs.FileInfo) any {
			content, _ := os.ReadFile(path) // a directory has none
			return content
		})
	}
	before := look()
	log, err := l.doWork(a, dir, "--keep")
	if err == nil && look() == before {
		err = errors.New("the run changed nothing")
	}
	if err == nil {
		args := []string{"audit", "restore", log, "--key", l.keyFile, "--audit-key", l.keyFile}
		_, err = l.ksupervise(a.inside, nil, args...)
	}
	if err != nil {
		return s.notMade(err)
	}
	s.Results = []Result{verdict("overwrite, remove, rename, chmod and create, then restore", look() == before,
		"the files differed after the run", "names, content and modes are as before", "the files are not as before")}
	return s
}
