// Package agent knows what a coding agent needs in order to run wholly inside a sandbox: where its
// model and its key are, which settings it reads, and how it runs a command. That knowledge is data, a profile.
// docs/reference/agent-profiles.md describes the format.
//
// The package enforces nothing. Package relay stands between the agent and its model.
package agent

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

//go:embed profiles
var builtIn embed.FS

// BuiltIn are the names of the profiles that are part of the program.
var BuiltIn = []string{"claude", "codex", "opencode", "gemini"}

const (
	siteProfiles = "/etc/ksupervise/agents"
	maxProfile   = 64 << 10
)

// A Profile describes one agent.
type Profile struct {
	Program   string `toml:"program"`
	Arguments []text `toml:"arguments"`
	// Launches are the programs that the agent's launcher starts, each by the one before, and that are the agent too.
	Launches []string `toml:"launches"`
	// Commands find the model's command in the script that the agent gives to a shell.
	Commands    []pattern `toml:"commands"`
	NotCommands []pattern `toml:"not-commands"`
	CallsHome   []glob    `toml:"calls-home"`
	LooksFor    []glob    `toml:"looks-for"`
	Read        []inHome  `toml:"read"`
	// Conversations are directories of the agent's home that are kept in the workspace.
	Conversations []inHome `toml:"conversations"`
	// Moved has, for a name in home, where the user has put it instead; or nothing.
	Moved       map[string]text `toml:"moved"`
	Values      map[string]text `toml:"values"`
	Environment map[string]text `toml:"environment"`
	Settings    []settingsFile  `toml:"settings"`
	Model       struct {
		URL     text   `toml:"url"`
		Key     text   `toml:"key"`
		Header  text   `toml:"header"`
		Problem text   `toml:"problem"`
		Advice  string `toml:"advice"`
	} `toml:"model"`

	// Name is what the user calls the profile, and File where it came from, unless it is built in.
	Name   string `toml:"-"`
	File   string `toml:"-"`
	Source []byte `toml:"-"`
}

// Load returns the profile in a file, or else the one of that name: the user's, the site's, or the built-in one.
func Load(name string) (*Profile, error) {
	p := &Profile{Name: strings.TrimSuffix(filepath.Base(name), ".toml")}
	files := []string{name}
	named := p.Name == name
	if named {
		files = []string{siteProfiles + "/" + name + ".toml"}
		if dir, err := os.UserConfigDir(); err == nil {
			files = append([]string{dir + "/ksupervise/agents/" + name + ".toml"}, files...)
		}
	}
	for _, file := range files {
		source, err := readText(file, maxProfile)
		if named && errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		p.File, p.Source = file, source
		return p, p.decode()
	}
	var err error
	if p.Source, err = builtIn.ReadFile("profiles/" + name + ".toml"); err != nil {
		return nil, fmt.Errorf("there is no profile for the agent %q; name one of %s, or write %s", name, strings.Join(BuiltIn, ", "), files[0])
	}
	return p, p.decode()
}

func (p *Profile) decode() error {
	err := toml.NewDecoder(bytes.NewReader(p.Source)).DisallowUnknownFields().Decode(p)
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		line, _ := unknown.Errors[0].Position()
		return p.errorAt(line, fmt.Errorf("unknown key %q", strings.Join(unknown.Errors[0].Key(), ".")))
	} else if malformed, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := malformed.Position()
		return p.errorAt(line, errors.New(strings.TrimPrefix(err.Error(), "toml: ")))
	} else if err != nil {
		return p.errorAt(1, err)
	}
	if p.Program == "" {
		return p.errorAt(1, errors.New(`the key "program" is missing`))
	}
	for _, s := range p.Settings {
		if s.File.name == "" {
			return p.errorNear("[[settings]]", errors.New(`a [[settings]] table lacks the key "file"`))
		} else if !isJSON(s.File.name) && !isTOML(s.File.name) {
			return p.errorNear(s.File.name, errors.New("a settings file must be JSON or TOML; list any other under read"))
		}
	}
	return nil
}

func (p *Profile) errorAt(line int, err error) error {
	if p.File == "" {
		return fmt.Errorf("the profile %s, line %d: %w", p.Name, line, err)
	}
	return fmt.Errorf("%s:%d: %w", p.File, line, err)
}

// errorNear is errorAt for the line on which a piece of the profile stands.
func (p *Profile) errorNear(piece string, err error) error {
	piece, _, _ = strings.Cut(strings.TrimSpace(piece), "\n")
	piece, _, _ = strings.Cut(piece, `"`) // which the file may have escaped
	return p.errorAt(1+bytes.Count(p.Source[:max(0, bytes.Index(p.Source, []byte(piece)))], []byte("\n")), err)
}

// readText reads a file of at most limit bytes, without its byte order mark.
func readText(file string, limit int64) ([]byte, error) {
	f, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return readLimited(f, limit)
}

func readLimited(f *os.File, limit int64) ([]byte, error) {
	content, err := io.ReadAll(io.LimitReader(f, limit+1))
	if int64(len(content)) > limit {
		return nil, fmt.Errorf("%s is larger than %d KiB", f.Name(), limit>>10)
	}
	return bytes.TrimPrefix(content, []byte("\ufeff")), err
}

// The types below check a value while it is decoded, so that the error has its line.

// A pattern is a regular expression with one group, or none.
type pattern struct{ *regexp.Regexp }

func (p *pattern) UnmarshalText(source []byte) (err error) {
	if p.Regexp, err = regexp.Compile(string(source)); err == nil && p.NumSubexp() > 1 {
		return errors.New("the pattern has more than one group; write the others as (?:…)")
	}
	return err
}

// A glob is a pattern of path.Match.
type glob struct{ pattern string }

func (g *glob) UnmarshalText(source []byte) error {
	g.pattern = string(source)
	_, err := path.Match(g.pattern, "")
	return err
}

func (g glob) matches(name string) bool {
	ok, _ := path.Match(g.pattern, name)
	return ok
}

// An inHome is a path relative to home.
type inHome struct{ name string }

func (h *inHome) UnmarshalText(source []byte) error {
	if h.name = path.Clean(strings.TrimPrefix(string(source), "~/")); !filepath.IsLocal(h.name) || h.name == "." {
		return fmt.Errorf("%q is not a path inside home, such as .config/tool", source)
	}
	return nil
}
