package policy

import (
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"ksupervise/decide"
	"ksupervise/tests/harness"
)

// ask puts the questions that the supervisor would for one call, written as "rename a b".
func ask(p *decide.Decider, call string) decide.Verdict {
	words, tree := strings.Fields(call), decide.Alone{}
	o := own(p).Resolve(unix.AT_FDCWD, words[1], words[0] == "read" || words[0] == "write" || words[0] == "chmod")
	defer o.Close()
	switch words[0] {
	case "mkdir":
		return p.Create(&o, unix.S_IFDIR, tree)
	case "symlink":
		return p.Create(&o, unix.S_IFLNK, tree)
	case "chmod":
		mode, _ := strconv.ParseUint(words[2], 8, 32)
		return p.Chmod(&o, uint32(mode), tree)
	case "rename", "link":
		if v := p.File(&o, map[string]decide.Access{"rename": decide.Rename, "link": decide.Alter}[words[0]], tree); !v.Allowed {
			return v
		}
		to := own(p).Resolve(unix.AT_FDCWD, words[2], false)
		defer to.Close()
		return p.Move(&o, &to, words[0] == "link", tree)
	}
	return p.File(&o, map[string]decide.Access{"stat": decide.Lookup, "read": decide.Read, "write": decide.Write, "remove": decide.Rename}[words[0]], tree)
}

func TestPatterns(t *testing.T) {
	protect := func(patterns ...string) Settings { return Settings{Protect: patterns} }
	for name, c := range map[string]struct {
		settings         Settings
		setUp            string // run in the workspace
		refused, allowed string
	}{
		"a name at any depth": {protect("*.step"), `mkdir d e; touch a.step d/b.step f`,
			"write a.step, write new.step, write A.STEP, remove d/b.step, rename a.step x, rename f a.step, link a.step x, link f n.step, chmod a.step 600, symlink s.step, rename d x",
			"read a.step, write f, write d/f, rename e x, rename f d/f, symlink s, chmod e 0, write .kernelcad-sandbox/tmp/t.step"},
		"directories only": {protect("data/"), `mkdir -p data e d; touch f data/f`,
			"write data/f, write data/new, mkdir d/data, symlink d/data, rename e d/data, rename f data/g, chmod data 777", "write d/data, rename f d/data"},
		"an exception":     {protect("*.step", "!/out/*.step"), `mkdir out; touch out/a.step`, "write a.step, rename out x", "write out/a.step"},
		"other hard links": {protect("/a"), `touch a b; ln a same; ln b other`, "write same, chmod same 0, link same x, remove same", "read same, write other"},
		"parents": {protect("/a/b/c"), `mkdir -p a/b a/other; touch a/b/c`,
			"rename a x, rename a/b a/x, chmod a 311, chmod a/b 644, chmod . 700", "chmod a 555, chmod a 777, rename a/other x, write a/b/d, chmod a/other 0"},
		"moving into place": {protect("/a/b/c"), `mkdir -p with/b without/b linked closed/b; touch with/b/c; ln -s ../with/b linked/b; ln -s with l`,
			"rename with a, rename linked a, rename closed a, rename l a, link l a, symlink a", "rename without a, mkdir a, rename closed elsewhere, rename l m"},
		"a matching link": {protect("/env"), `mkdir -p real/v1 by; touch real/v1/env; ln -s v1 real/now; ln -s by/../real/now/env env`,
			"write env, write real/v1/env, remove env, remove real/now, rename real x, rename real/v1 real/v2, remove by, chmod by 0, chmod real/v1 0", "write real/v1/other, read env"},
		"a dangling link": {protect("/env"), `mkdir d; touch d/env; ln -s later/env env`, "write env, mkdir later, symlink later, rename d later", "mkdir other"},
		"a link that a pattern passes": {protect("/conf/*.ini"), `mkdir real; touch real/a.ini; ln real/a.ini same; ln -s real conf`,
			"write conf/a.ini, write real/a.ini, write real/new.ini, write same, remove conf, rename real x", "write conf/a.txt"},
		"links in a circle or to the system": {Settings{Hide: []string{"l?"}}, `ln -s l1 l2; ln -s l2 l1; ln -s /dev/null l3; ln -s /usr/bin/env l4`,
			"remove l1, remove l3", "write /dev/null, read /usr/bin/env"},
		"a nested root": {Settings{Protect: []string{"/a"}, Write: []string{"d/root"}}, `mkdir -p d/root`,
			"write a, write d/root/a, rename d/root x, rename d x, remove d/root", "write d/a, write d/root/b"},
		"hidden": {Settings{Hide: []string{".env", "keys/"}, Protect: []string{"*"}, Read: []string{"../lib", "../one/.env"}},
			`mkdir keys ../lib ../one; touch .env keys/k ../lib/.env ../lib/f ../one/.env f; ln .env hard; ln -s .env soft; ln ../lib/.env copy`,
			"read .env, read .ENV, read hard, read soft, read keys, read keys/k, read ../lib/.env, read ../one/.env, read copy, write .env", "stat .env, read ., read f, read ../lib/f"},
		"too deep to name": {Settings{Hide: []string{"*.key"}}, `mkdir …`, "read …/f, write …/f", "write f"},
		"the whole list of what acts by itself": {Settings{ProtectAutorun: true, Write: []string{"../.claude/w", "../.vscode"}}, `mkdir -p sub ../.claude/w ../.vscode`,
			"mkdir sub/.vscode, write CLAUDE.md, write ../.vscode/tasks.json", "write .kernelcad-sandbox/tmp/.gitconfig, write ../.claude/w/f"},
	} {
		t.Run(name, func(t *testing.T) {
			c.settings.turnedOff = []string{"protect-autorun"} // the default guard has tests of its own
			t.Chdir(inNewDirectory(t, "cd w; "+c.setUp) + "/w")
			p, err := newPolicy(c.settings, nil, "", "")
			harness.Must(t, err)
			d := decider(t, p, Places{})
			shell(t, "if [ -d closed ]; then find closed -depth -type d -exec chmod 311 {} +; fi") // as the tree could
			open, err := newPolicy(Settings{Read: c.settings.Read, Write: c.settings.Write, turnedOff: []string{"protect-autorun"}}, nil, "", "")
			harness.Must(t, err)
			for call := range strings.SplitSeq(c.refused, ",") {
				v := ask(d, call)
				if v.Allowed || v.Cause != decide.Protected || v.Finding.Pattern == "" {
					t.Errorf("%s: %+v", call, v)
				}
				if v := ask(decider(t, open, Places{}), call); !v.Allowed {
					t.Errorf("%s is refused without the pattern too: %+v", call, v)
				}
			}
			for call := range strings.SplitSeq(c.allowed, ",") {
				if v := ask(d, call); !v.Allowed {
					t.Errorf("%s: %+v", call, v)
				}
			}
		})
	}
}

func TestAMatchThatAnOutsiderMakesLaterCannotBeMovedAway(t *testing.T) {
	inNewDirectory(t, "mkdir w/d")
	p, err := newPolicy(Settings{Workspace: "w", Hide: []string{"/d/key"}}, nil, "", "")
	harness.Must(t, err)
	d := decider(t, p, Places{})
	if shell(t, "touch w/d/key"); ask(d, "rename w/d w/e").Allowed {
		t.Error("allowed")
	}
}

func TestWhatCannotBeSearchedStopsTheStart(t *testing.T) {
	for script, want := range map[string]string{
		`mkdir w/d; chmod 311 w/d`:                     "cannot be searched",
		`mkdir w/d; touch w/d/a.key; chmod 600 w/d`:    "cannot be searched",
		`cd w; mkdir -p $(printf '%0200d/' $(seq 25))`: "deeper than",
	} {
		inNewDirectory(t, script)
		p, err := newPolicy(Settings{Workspace: "w", Protect: []string{"*.key"}}, nil, "", "")
		harness.Must(t, err)
		if _, err := decide.New(p.Rules(Places{})); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", script, err)
		}
		p, err = newPolicy(Settings{Workspace: "w", Protect: []string{"/other/*.key"}}, nil, "", "")
		harness.Must(t, err)
		decider(t, p, Places{})
	}
}

func TestNoExceptionUndoesTheSitesPattern(t *testing.T) {
	inNewDirectory(t, `echo 'protect = ["*.step"]' >site.toml`)
	site, err := parseSite("site.toml")
	harness.Must(t, err)
	p, err := newPolicy(Settings{Workspace: "w", Protect: []string{"!a.step"}}, site, "", "")
	harness.Must(t, err)
	if v := ask(decider(t, p, Places{}), "write w/a.step"); v.Allowed || !strings.Contains(v.Finding.List.Setting, "site policy") {
		t.Errorf("%+v", v)
	}
}
