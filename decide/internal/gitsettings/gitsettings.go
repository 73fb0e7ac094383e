// Package gitsettings copies the user's own settings for git, without their credentials.
package gitsettings

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"ksupervise/decide/internal/credential"
	"ksupervise/decide/internal/discover"
	"ksupervise/decide/internal/resolve"
	"ksupervise/decide/internal/setting"
	"ksupervise/internal/files"
	"ksupervise/internal/mask"
	"ksupervise/internal/system"
)

// sections are those of git-config(1) that are not about logging in. Other programs keep their
// tokens in sections of their own. A command that a setting names runs inside the sandbox.
var sections = strings.Fields(`add advice alias am apply author blame branch checkout clean clone color column commit committer core diff difftool
	feature fetch filter format fsck gc gpg grep help i18n index init interactive log mailmap merge mergetool notes pack pager pretty protocol pull push
	rebase receive remote repack rerere revert safe sequence stash status submodule tag trailer transfer url user versionsort worktree`)

// lists are the settings that name a file of patterns, with the name under which git finds that file unasked.
var lists = map[string]string{"core.excludesfile": "ignore", "core.attributesfile": "attributes"}

type entry struct{ origin, key, value string }

// Harmless returns the files, by their names in a home directory, that give git the user's settings
// for that workspace. It returns none for a user without settings.
func Harmless(home, workspace string, written *discover.Written) (map[string][]byte, error) {
	own := cmp.Or(os.Getenv("XDG_CONFIG_HOME"), home+"/.config") + "/git"
	result := map[string][]byte{}
	if !slices.ContainsFunc([]string{home + "/.gitconfig", own, os.Getenv("GIT_CONFIG_GLOBAL")}, func(name string) bool { return unix.Access(name, unix.F_OK) == nil }) {
		return result, nil
	}
	entries, err := list(workspace)
	if err != nil { // the workspace's repository may be broken
		entries, err = list("/")
	}
	sources := map[string]string{"ignore": own + "/ignore", "attributes": own + "/attributes"}
	var config bytes.Buffer
	for _, e := range entries {
		// A run that could write the settings must not choose which file is copied.
		if name := lists[e.key]; name != "" && !written.Reaches(resolve.Locate(e.origin)) && path.IsAbs(files.ExpandHome(e.value, home)) {
			sources[name] = files.ExpandHome(e.value, home)
		} else if e.isHarmless() {
			config.WriteString(e.text())
		}
	}
	result[".gitconfig"] = config.Bytes()
	for name, source := range sources {
		if l := resolve.Locate(source); l.Is(unix.S_IFREG) && !written.HoldsLink(l) && !credential.InPath(l.Path) {
			result[".config/git/"+name], _ = setting.ReadSmall(l.Path) // git, too, passes over one that it cannot read
		}
	}
	return result, err
}

// list asks git for the user's settings as they hold in dir, on which an includeIf may depend.
func list(dir string) (entries []entry, err error) {
	limit, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	// --global would read only one of the user's two files.
	git := system.Command(limit, []string{"HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL"}, "git", "-C", dir, "config", "--list", "--null", "--show-scope", "--show-origin")
	text, err := git.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return nil, fmt.Errorf("%w: %s", err, bytes.TrimSpace(exit.Stderr))
	} else if _, elsewhere := exec.LookPath("git"); err != nil && elsewhere == nil {
		return nil, fmt.Errorf("the system has no git of its own to read them with (%w); --read ~/.gitconfig passes them on as they are", err)
	}
	for fields := strings.Split(string(text), "\x00"); len(fields) >= 3; fields = fields[3:] {
		key, value, hasValue := strings.Cut(fields[2], "\n")
		if !hasValue {
			value = "true"
		}
		if fields[0] == "global" {
			entries = append(entries, entry{strings.TrimPrefix(fields[1], "file:"), key, value})
		}
	}
	return entries, nil
}

func (e entry) isHarmless() bool {
	section, _, _ := strings.Cut(e.key, ".")
	line := e.key + " = " + e.value
	return slices.Contains(sections, section) && mask.Text(line) == line && !credential.InText([]byte(strings.ReplaceAll(line, "ssh://git@", "")))
}

// text returns the entry as a settings file has it.
func (e entry) text() string {
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace
	section, rest, _ := strings.Cut(e.key, ".")
	if last := strings.LastIndexByte(rest, '.'); last >= 0 {
		section, rest = section+` "`+quote(rest[:last])+`"`, rest[last+1:]
	}
	return "[" + section + "]\n\t" + rest + ` = "` + quote(e.value) + "\"\n"
}
