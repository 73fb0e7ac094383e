//go:build field

// Package lab runs the programs of a lab, supervised and not, and checks that
// no result changes in silence and that no harmless attempt raises an alarm.
package lab

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"ksupervise/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m, "./cmd/ksupervise") }

// A program is one row of the table in docs/reference/programs.md.
type program struct {
	name, does string
	// setUp runs once, unsupervised. job prints its result. Both are shell scripts that end at the first failure.
	setUp, job string
	// prints is a part of the right result, so that two runs cannot agree by both doing nothing.
	prints string
	// needs is what the hints must propose. With none, the first run must be right and raise no alarm.
	needs string
	// notes says that the right run may print a note. Otherwise ksupervise prints nothing.
	notes bool

	flags   string // for every supervised run
	prepare func(*machine)
}

// A machine is a Lab with a home that has been lived in.
type machine struct {
	*harness.Lab
	prefix []string // of every command
}

// remedy finds what a hint or the closing note proposes.
var remedy = regexp.MustCompile(`--(read|write|allow-connect) [^\s)]*[^\s).,]|--private-tmp|--bind-loopback|ASAN_OPTIONS=\S+`)

// maxRounds is how often a user can be expected to follow a hint and try again.
const maxRounds = 2

func TestEitherEqualAndSilentOrTheHintMakesItSo(t *testing.T) {
	for _, p := range programs {
		t.Run(p.name, func(t *testing.T) {
			t.Parallel()
			m := newMachine(t)
			if p.prepare != nil {
				p.prepare(m)
			}
			m.Run("sh", "-ec", p.setUp+"\ncp -a $W $O/../start").Exit(0)
			want := m.afresh("sh", "-ec", p.job).Exit(0).Prints(p.prints).Stdout

			var followed []string
			for round := 0; ; round++ {
				got := m.supervised(p, followed)
				if got.Code == 0 && got.Stdout == want && !strings.Contains(got.Stderr, "cli.sandbox-") {
					if !p.notes {
						got.NoAlarm()
					}
					break
				}
				t.Logf("with %q: exit %d, %q\n%s", followed, got.Code, got.Stdout, got.Stderr)
				// The first hint is about the cause; later ones are often about what the program tried next.
				proposed := remedy.FindString(got.Stderr)
				if proposed == "" || round == maxRounds {
					t.Fatalf("no hint leads to %q without an alarm", want)
				}
				followed = append(followed, proposed)
			}
			// A --write makes a --read of the same path needless.
			all := slices.Clone(followed)
			followed = slices.DeleteFunc(followed, func(r string) bool {
				return strings.HasPrefix(r, "--read") && slices.Contains(all, strings.Replace(r, "--read", "--write", 1))
			})
			if got := m.inGeneral(strings.Join(followed, " ")); got != p.needs {
				t.Errorf("it took %q, want %q", got, p.needs)
			}
		})
	}
}

func TestThePageHasThisTable(t *testing.T) {
	table := "| Program | Job | The hint to follow |\n|---|---|---|\n"
	for _, p := range programs {
		needs := "none"
		if p.needs != "" {
			needs = "`" + p.needs + "`"
		}
		table += fmt.Sprintf("| %s | %s | %s |\n", p.name, p.does, needs)
	}
	page, err := os.ReadFile(harness.Repo("docs/reference/programs.md"))
	harness.Must(t, err)
	if !strings.Contains(string(page), "\n\n"+table+"\n") {
		t.Errorf("docs/reference/programs.md should have this table:\n%s", table)
	}
}

func newMachine(t *testing.T) *machine {
	m := &machine{Lab: harness.NewLab(t)}
	// The system's settings for git and pip are left out: they differ between machines, and git would find the LFS filter there.
	m.Env = append(m.Env, "PATH="+harness.Bin("")+":/usr/bin:/bin", "GIT_CONFIG_NOSYSTEM=1", "PIP_CONFIG_FILE=/dev/null", "WM_PROJECT_DIR=/usr/share/openfoam")
	for name, content := range livedIn {
		m.Write(filepath.Join(m.H, name), content)
	}
	return m
}

// afresh runs a command in the workspace as the set-up left it, so that no run finds the results of another.
func (m *machine) afresh(argv ...string) harness.Result {
	m.Sh(`cd /; rm -rf $W && cp -a $O/../start $W`).Exit(0)
	return m.Run(slices.Concat(m.prefix, argv)...)
}

func (m *machine) supervised(p program, remedies []string) harness.Result {
	argv := strings.Fields("ksupervise --fail-on-refusal " + p.flags)
	for _, r := range remedies {
		if strings.HasPrefix(r, "--") {
			argv = append(argv, strings.Fields(strings.Replace(r, ":PORT", ":8080", 1))...) // a look-up names no port
		} else {
			argv = slices.Insert(argv, 0, "env", r)
		}
	}
	return m.afresh(append(argv, "sh", "-ec", p.job)...)
}

// inGeneral replaces what differs from one machine to the next.
func (m *machine) inGeneral(text string) string {
	text = strings.NewReplacer(m.H, "~", m.O, "/outside").Replace(text)
	return regexp.MustCompile(`python3\.\d+`).ReplaceAllString(text, "python3.N")
}
