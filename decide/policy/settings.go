package policy

import (
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"

	"github.com/spf13/pflag"

	"ksupervise/decide/internal/setting"
	"ksupervise/internal/files"
)

// IsOn reports whether a variable's value means yes.
func IsOn(value string) bool { return setting.IsOn(value) }

func (s *Settings) field(name string) setting.Field { return setting.FieldOf(s, name) }

// set lays one value over what s holds: a list is joined, and anything else replaced.
func (s *Settings) set(name string, value any) error {
	if s.turnedOff = slices.DeleteFunc(s.turnedOff, func(off string) bool { return off == name }); value == false {
		s.turnedOff = append(s.turnedOff, name)
	}
	return s.field(name).Assign(value)
}

// Over returns s laid over base: the single values that it sets win, and lists are joined.
func (s Settings) Over(base Settings) Settings {
	var result Settings
	for _, layer := range []*Settings{&base, &s} {
		for _, d := range declarations {
			if f := layer.field(d.Name); !f.IsZero() || slices.Contains(layer.turnedOff, d.Name) {
				_ = result.set(d.Name, f.Interface()) // it has the field's own type
			}
		}
	}
	return result
}

// AddFlags adds a flag for each setting, which stores its value in s. A flag with
// only a few possible values lists them in its annotation "choices".
func (s *Settings) AddFlags(flags *pflag.FlagSet) {
	for _, d := range declarations {
		d.AddFlag(flags, s.field(d.Name), func(value any) error { return s.set(d.Name, value) })
	}
}

// FromEnvironment returns the settings in the process's variables.
func FromEnvironment() Settings {
	var s Settings
	for _, d := range declarations {
		if value := d.FromVariable(s.field(d.Name)); value != nil {
			_ = s.set(d.Name, value) // it has the field's own type
		}
	}
	return s
}

// ReadSettings reads a policy file. Its relative paths start at its own directory.
func ReadSettings(file string) (Settings, error) {
	var s Settings
	var keys []string
	for _, d := range declarations {
		keys = append(keys, d.Name)
	}
	err := setting.ReadFile(file, keys, func(key string, value any) error {
		return s.setFromFile(key, value, func(name string) (string, error) {
			if name = files.ExpandHome(name, userHome()); name != "" && !filepath.IsAbs(name) {
				name = filepath.Dir(file) + "/" + name
			}
			return name, nil
		})
	})
	return s, err
}

// setFromFile sets and checks one value. If it holds paths, each is replaced by what complete makes of it.
func (s *Settings) setFromFile(key string, value any, complete func(path string) (string, error)) error {
	if err := s.set(key, value); err != nil {
		return err
	}
	d := declarations[slices.IndexFunc(declarations, func(d setting.Declaration) bool { return d.Name == key })]
	f := s.field(key)
	if !d.Path {
		return d.Validate(f)
	}
	for i, given := range f.Texts() {
		name, err := complete(given)
		switch {
		case err != nil:
			return &setting.ValueError{Name: key, Value: given, Cause: err}
		case f.Kind() == reflect.Slice:
			f.Index(i).SetString(name)
		default:
			f.SetString(name)
		}
	}
	return nil
}

func (s *Settings) validate() error {
	for _, d := range declarations {
		if err := d.Validate(s.field(d.Name)); err != nil {
			return err
		}
	}
	return nil
}

func badValue(name, value, format string, args ...any) error {
	return &setting.ValueError{Name: name, Value: value, Cause: fmt.Errorf(format, args...)}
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
