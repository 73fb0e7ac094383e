package decide

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/user"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"
)

// The variables that carry settings, into a run and on to its children.
const (
	EnvSandbox       = "KERNELCAD_SANDBOX"
	EnvWorkspace     = "KERNELCAD_WORKSPACE"
	EnvReadPaths     = "KERNELCAD_SANDBOX_READ_PATHS"
	EnvAllowLoopback = "KERNELCAD_SANDBOX_ALLOW_LOOPBACK"
)

// The values of Watch.
const (
	WatchAll     = "all"
	WatchChanges = "changes"
	WatchStrict  = "strict"
)

const maxPolicyFile = 1 << 20

// Settings are what a user asks for, by flags, variables or a policy file, whose keys are the flags' names.
type Settings struct {
	Workspace          string   `toml:"workspace,omitempty"`
	Read               []string `toml:"read,omitempty"`
	Write              []string `toml:"write,omitempty"`
	AllowLoopback      bool     `toml:"allow-loopback,omitempty"`
	AllowConnect       []string `toml:"allow-connect,omitempty"`
	ListenLoopbackOnly bool     `toml:"listen-loopback-only,omitempty"`
	Watch              string   `toml:"watch,omitempty"`
	LandlockABI        *int     `toml:"landlock-abi,omitempty"`
	Audit              string   `toml:"audit,omitempty"`
	AuditKey           string   `toml:"audit-key,omitempty"`
	AuditSyslog        string   `toml:"audit-syslog,omitempty"`
	FailOnRefusal      bool     `toml:"fail-on-refusal,omitempty"`
}

// IsOn reports whether a variable's value means yes.
func IsOn(value string) bool {
	switch strings.ToLower(strings.TrimSpace(value)) {
	case "1", "true", "yes", "on":
		return true
	}
	return false
}

// FromEnvironment returns the settings in the process's variables.
func FromEnvironment() Settings {
	return Settings{
		Workspace:     os.Getenv(EnvWorkspace),
		Read:          strings.FieldsFunc(os.Getenv(EnvReadPaths), func(r rune) bool { return r == ':' }),
		AllowLoopback: IsOn(os.Getenv(EnvAllowLoopback)),
	}
}

// ReadSettings reads a policy file. Its relative paths start at its own directory.
func ReadSettings(file string) (Settings, error) {
	var s Settings
	if err := readTOML(file, &s); err != nil {
		return s, err
	}
	paths := []*string{&s.Workspace, &s.Audit, &s.AuditKey, &s.AuditSyslog}
	for _, list := range [][]string{s.Read, s.Write} {
		for i := range list {
			paths = append(paths, &list[i])
		}
	}
	for _, name := range paths {
		if *name = expandHome(*name, userHome()); *name != "" && !filepath.IsAbs(*name) {
			*name = filepath.Dir(file) + "/" + *name
		}
	}
	if err := s.validate(); err != nil {
		return s, locate(file, err)
	}
	return s, nil
}

// A valueError is a setting that cannot be used.
type valueError struct {
	key, value string
	cause      error
}

func (e *valueError) Error() string { return fmt.Sprintf("%s %q: %v", e.key, e.value, e.cause) }

func (s *Settings) validate() error {
	if s.Watch = strings.ToLower(s.Watch); s.Watch != "" && s.Watch != WatchAll && s.Watch != WatchChanges {
		return &valueError{"watch", s.Watch, errors.New("want all or changes")}
	}
	if s.LandlockABI != nil && *s.LandlockABI < 0 {
		return &valueError{"landlock-abi", fmt.Sprint(*s.LandlockABI), errors.New("want 0 or more")}
	}
	_, err := parseExceptions(s.AllowConnect)
	return err
}

func parseExceptions(texts []string) ([]exception, error) {
	var exceptions []exception
	for _, text := range texts {
		e, err := parseException(strings.TrimSpace(text))
		if err != nil {
			return nil, &valueError{"allow-connect", text, err}
		}
		exceptions = append(exceptions, e)
	}
	return exceptions, nil
}

// locate adds the file, and the line on which a bad value stands.
func locate(file string, err error) error {
	if bad, ok := errors.AsType[*valueError](err); ok {
		text, _ := readSmall(file)
		for i, line := range strings.Split(strings.ToLower(string(text)), "\n") {
			if code, _, _ := strings.Cut(line, "#"); strings.Contains(code, strings.ToLower(bad.value)) {
				return fmt.Errorf("%s:%d: %w", file, i+1, err)
			}
		}
	}
	return fmt.Errorf("%s: %w", file, err)
}

// Over returns s laid over base: its single values win, and lists are joined.
func (s Settings) Over(base Settings) Settings {
	return Settings{
		Workspace:          cmp.Or(s.Workspace, base.Workspace),
		Read:               slices.Concat(base.Read, s.Read),
		Write:              slices.Concat(base.Write, s.Write),
		AllowLoopback:      s.AllowLoopback || base.AllowLoopback,
		AllowConnect:       slices.Concat(base.AllowConnect, s.AllowConnect),
		ListenLoopbackOnly: s.ListenLoopbackOnly || base.ListenLoopbackOnly,
		Watch:              cmp.Or(s.Watch, base.Watch),
		LandlockABI:        cmp.Or(s.LandlockABI, base.LandlockABI),
		Audit:              cmp.Or(s.Audit, base.Audit),
		AuditKey:           cmp.Or(s.AuditKey, base.AuditKey),
		AuditSyslog:        cmp.Or(s.AuditSyslog, base.AuditSyslog),
		FailOnRefusal:      s.FailOnRefusal || base.FailOnRefusal,
	}
}

func readSmall(file string) ([]byte, error) {
	f, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, maxPolicyFile+1))
	if len(text) > maxPolicyFile {
		return nil, fmt.Errorf("%s is larger than 1 MiB", file)
	}
	return bytes.TrimPrefix(text, []byte("\ufeff")), err
}

func readTOML(file string, into any) error {
	text, err := readSmall(file)
	if err != nil {
		return fmt.Errorf("policy file: %w", err)
	}
	if !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 {
		return fmt.Errorf("%s:1: not UTF-8 text; save it as UTF-8", file)
	}
	err = toml.NewDecoder(bytes.NewReader(text)).DisallowUnknownFields().Decode(into)
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		line, _ := unknown.Errors[0].Position()
		return fmt.Errorf("%s:%d: unknown key %q; the keys are %s", file, line, strings.Join(unknown.Errors[0].Key(), "."), keysOf(into))
	}
	if malformed, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := malformed.Position()
		cause := strings.TrimPrefix(malformed.Error(), "toml: ")
		if _, kind, ok := strings.Cut(cause, " of type "); ok { // the library names our struct's field
			kinds := map[string]string{"bool": "true or false", "string": "text in quotes", "[]string": `a list, such as ["a", "b"]`}
			cause = "the value must be " + cmp.Or(kinds[kind], "a whole number")
		}
		return fmt.Errorf("%s:%d: %s", file, line, cause)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	return nil
}

func keysOf(settings any) string {
	var keys []string
	for field := range reflect.TypeOf(settings).Elem().Fields() {
		if key, _, _ := strings.Cut(field.Tag.Get("toml"), ","); key != "" {
			keys = append(keys, key)
		}
	}
	return strings.Join(keys, ", ")
}

func userHome() string {
	if home := os.Getenv("HOME"); home != "" {
		return home
	}
	if account, err := user.LookupId(strconv.Itoa(os.Getuid())); err == nil {
		return account.HomeDir
	}
	return ""
}

func expandHome(name, home string) string {
	if home != "" && (name == "~" || strings.HasPrefix(name, "~/")) {
		return home + name[1:]
	}
	return name
}
