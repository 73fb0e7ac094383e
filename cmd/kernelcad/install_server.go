package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"ksupervise/decide/policy"

	"github.com/spf13/pflag"
)

// A serverCommand is what `kernelcad install` was told of the command that a client is to run.
type serverCommand struct {
	settings    policy.Settings
	noKeep, ask bool
	policyFile  string
}

func (s *serverCommand) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&s.settings.Workspace, "server-workspace", "", "the server's workspace `directory` (default: the current one)")
	flags.BoolVar(&s.noKeep, "no-keep", false, "do not have the server save what its changes destroy")
	flags.StringArrayVar(&s.settings.Read, "read", nil, "a `path` that the server may also read (repeatable)")
	flags.StringArrayVar(&s.settings.Write, "write", nil, "a `path` that it may also read and write (repeatable)")
	flags.StringArrayVar(&s.settings.Protect, "protect", nil, "a `pattern` of files that it may not change (repeatable)")
	flags.StringArrayVar(&s.settings.Hide, "hide", nil, "a `pattern` of files that it may neither read nor change (repeatable)")
	flags.StringArrayVar(&s.settings.AllowConnect, "allow-connect", nil, "an `address` that it may connect to (repeatable)")
	flags.StringVar(&s.policyFile, "policy", "", "a `file` with further settings for ksupervise")
	flags.BoolVar(&s.ask, "ask", false, "have the client asked for a grant when a call is refused")
}

// argv returns what a client is to run in place of old, with absolute paths: a client has its own PATH and directory.
func (s *serverCommand) argv(old []string) ([]string, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	p, err := policy.New(s.settings, self, "")
	if err != nil {
		hint := "Nothing was changed. See kernelcad install --help."
		if strings.Contains(err.Error(), "workspace") {
			hint = "Name a project's own directory with --server-workspace DIR."
		}
		return nil, badSetting(strings.ReplaceAll(err.Error(), "--workspace", "--server-workspace"), hint)
	}
	launcher, flags := supervisorPart(old)
	if flags, err = s.addTo(flags, p); err != nil {
		return nil, err
	}
	var keeping []string
	if !s.noKeep && !slices.Contains(flags, "--keep=false") {
		keeping = []string{"--keep"}
	}
	supervisor := filepath.Join(filepath.Dir(self), "ksupervise")
	if _, err := os.Stat(supervisor); err == nil && filepath.Base(self) == "kernelcad" {
		return slices.Concat(launcher, []string{supervisor}, keeping, flags, []string{self, "mcp", "--workspace", p.Workspace}), nil
	}
	if len(flags) > 0 {
		return nil, badSetting("The server's flags "+strings.Join(flags, " ")+" need a ksupervise beside "+self+".", "Nothing was changed. Install both programs in one directory.")
	}
	// Without it, --workspace makes kernelcad start the same supervisor itself.
	return slices.Concat(launcher, []string{self, "mcp"}, keeping, []string{"--workspace", p.Workspace}), nil
}

// addTo appends the flags that were asked for to those of ksupervise, unless they are there.
func (s *serverCommand) addTo(flags []string, p *policy.Policy) ([]string, error) {
	add := func(name string, values ...string) {
		for _, value := range values {
			given := slices.Contains(flags, name+"="+value)
			for i := 1; i < len(flags); i++ {
				given = given || flags[i-1] == name && flags[i] == value
			}
			if !given {
				flags = append(flags, name, value)
			}
		}
	}
	if s.ask && !slices.Contains(flags, "--ask") {
		flags = append(flags, "--ask")
	}
	if s.policyFile != "" {
		file, err := filepath.Abs(s.policyFile)
		if err == nil {
			_, err = policy.ReadSettings(file)
		}
		if err != nil {
			return nil, badSetting(err.Error(), "Nothing was changed.")
		}
		add("--policy", file)
	}
	if len(s.settings.Read)+len(s.settings.Write) > 0 {
		add("--read", p.Read...)
		add("--write", p.Write...)
	}
	add("--protect", s.settings.Protect...)
	add("--hide", s.settings.Hide...)
	add("--allow-connect", s.settings.AllowConnect...)
	return flags, nil
}

// supervisorPart returns what stands before ksupervise in a server's command, such as env or nice, and the flags
// that the user has given to ksupervise. It leaves out those that install sets itself.
func supervisorPart(argv []string) (launcher, flags []string) {
	start := slices.IndexFunc(argv, func(word string) bool { return filepath.Base(word) == "ksupervise" })
	if start < 0 {
		return nil, nil
	}
	for i := start + 1; i < len(argv); i++ {
		switch word := argv[i]; {
		case word == "--", filepath.Base(word) == "kernelcad" && i+1 < len(argv) && argv[i+1] == "mcp":
			return argv[:start], flags
		case word == "--workspace":
			i++
		case word == "--keep", strings.HasPrefix(word, "--workspace="), i == start+1 && (word == "run" || word == "mcp"):
		default:
			flags = append(flags, word)
		}
	}
	return argv[:start], flags
}
