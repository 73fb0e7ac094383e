package policy

import (
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"ksupervise/decide/internal/setting"
	"ksupervise/tests/harness"
)

// twoValues returns two different values for a setting, as typed after its flag.
func twoValues(t *testing.T, d setting.Declaration) [2]string {
	switch kind := new(Settings).field(d.Name).Kind(); {
	case kind == reflect.Bool:
		return [2]string{"true", "false"}
	case kind == reflect.Pointer:
		return [2]string{"0", "4"}
	case d.Choices != nil:
		return [2]string{d.Choices[1], d.Choices[0]}
	case d.Path:
		return [2]string{tempDir(t), tempDir(t)}
	case d.Name == "keep-limit":
		return [2]string{"1G", "2G"}
	case d.Name == "allow-listen":
		return [2]string{"1", "2-3"}
	case d.Name == "allow-connect":
		return [2]string{"192.0.2.1:1", "192.0.2.2:2"}
	}
	return [2]string{"a", "b"}
}

// sources give one setting one value, from the weakest source to the strongest. They report false if they cannot.
var sources = []struct {
	name string
	read func(t *testing.T, d setting.Declaration, value string) (Settings, bool)
}{
	{"the site's default", func(t *testing.T, d setting.Declaration, value string) (Settings, bool) {
		if d.Name == "audit" {
			return Settings{}, false
		}
		site, err := parseSite(writeKey(t, "[defaults]\n", d, value))
		harness.Must(t, err)
		return site.defaults, true
	}},
	{"the variable", func(t *testing.T, d setting.Declaration, value string) (Settings, bool) {
		if d.Variable == "" {
			return Settings{}, false
		}
		t.Setenv(d.Variable, value)
		return FromEnvironment(), true
	}},
	{"the policy file", func(t *testing.T, d setting.Declaration, value string) (Settings, bool) {
		s, err := ReadSettings(writeKey(t, "", d, value))
		harness.Must(t, err)
		return s, true
	}},
	{"the flag", func(t *testing.T, d setting.Declaration, value string) (s Settings, ok bool) {
		flags := pflag.NewFlagSet("", pflag.ContinueOnError)
		s.AddFlags(flags)
		harness.Must(t, flags.Parse([]string{"--" + d.Name + "=" + value}))
		return s, true
	}},
}

func writeKey(t *testing.T, header string, d setting.Declaration, value string) string {
	form := map[reflect.Kind]string{reflect.Bool: "%s", reflect.Pointer: "%s", reflect.String: "%q", reflect.Slice: "[%q]"}[new(Settings).field(d.Name).Kind()]
	file := t.TempDir() + "/policy.toml"
	harness.Must(t, os.WriteFile(file, fmt.Appendf(nil, header+d.Name+" = "+form, value), 0o600))
	return file
}

func TestEverySettingKeepsTheDocumentedOrder(t *testing.T) {
	for _, d := range declarations {
		t.Run(d.Name, func(t *testing.T) {
			values := twoValues(t, d)
			expect := func(what string, s Settings, want ...string) {
				f := s.field(d.Name)
				got := f.Texts()
				if f.Kind() == reflect.Bool {
					got = []string{fmt.Sprint(f.Bool())}
				}
				if f.Kind() != reflect.Slice {
					want = want[len(want)-1:]
				}
				if !slices.Equal(got, want) {
					t.Errorf("%s: got %q, want %q", what, got, want)
				}
			}
			for i, weak := range sources {
				for _, strong := range sources[i+1:] {
					for n := range values {
						under, has := weak.read(t, d, values[n])
						if over, hasToo := strong.read(t, d, values[1-n]); has && hasToo {
							expect(strong.name+" over "+weak.name, Settings{}.Over(over).Over(under), values[n], values[1-n])
							expect("nothing over "+weak.name, Settings{}.Over(under), values[n])
						}
					}
				}
			}
		})
	}
}

func TestEverySettingIsDeclaredAndLogged(t *testing.T) {
	if fields := reflect.TypeFor[Settings]().NumField() - 1; fields != len(declarations) {
		t.Fatalf("%d fields have %d declarations", fields, len(declarations))
	}
	inNewDirectory(t, "")
	logged := func(s Settings) string {
		p, err := newPolicy(s.Over(Settings{Workspace: "w"}), nil, "", "")
		harness.Must(t, err)
		text, err := json.Marshal(p)
		harness.Must(t, err)
		return string(text)
	}
	for _, d := range declarations {
		s, _ := sources[len(sources)-1].read(t, d, twoValues(t, d)[0])
		other, _ := sources[len(sources)-1].read(t, d, twoValues(t, d)[1])
		// The log has its own members for where it goes, who signs it and why the run is made.
		if !strings.HasPrefix(d.Name, "audit") && d.Name != "collector" && d.Name != "reason" && logged(s) == logged(other) {
			t.Errorf("%s does not show in the policy that is logged", d.Name)
		}
	}
}

func TestFaultsOfAPolicyFileNameTheirLine(t *testing.T) {
	var many strings.Builder
	for i := range 90000 {
		fmt.Fprintf(&many, "k%d=1\n", i)
	}
	file := t.TempDir() + "/p.toml"
	for text, want := range map[string]string{
		many.String(): `:1: unknown key "k0"`,
		"read = {" + strings.ReplaceAll(many.String(), "\n", ",") + "z=1}": ":1: the value must be a list",
		"read = " + strings.Repeat("[", 500000):                            ":1: ",
		"keep = true\nKeep = false":                                        ":2: Keep is given twice",
		"\n[defaults]\nkeep = true":                                        `:2: unknown key "defaults"`,
		"protect = [\n'a',\n'../b']":                                       `:3: protect "../b"`,
		"read = [1]":                                                       ":1: the value must be a list",
		"\n\nwatch = ":                                                     ":3: ",
		"landlock-abi = 1.5":                                               ":1: the value must be a whole number",
	} {
		harness.Must(t, os.WriteFile(file, []byte(text), 0o600))
		if _, err := ReadSettings(file); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %s", text, err, want)
		}
	}
}

func TestAnEmptyCeilingAllowsNoWorkspace(t *testing.T) {
	inNewDirectory(t, `echo 'write = []' >site.toml`)
	site, err := parseSite("site.toml")
	harness.Must(t, err)
	if _, err := newPolicy(Settings{Workspace: "w"}, site, "", ""); err == nil {
		t.Error("allowed")
	}
}
