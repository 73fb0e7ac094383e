package policy

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"golang.org/x/sys/unix"

	"ksupervise/decide"
	"ksupervise/internal/files"
	"ksupervise/tests/harness"
)

// inNewDirectory makes a fresh directory the current one and home's parent, and runs a script there.
func inNewDirectory(t *testing.T, script string) string {
	t.Helper()
	dir := tempDir(t)
	t.Chdir(dir)
	t.Setenv("HOME", dir+"/home")
	t.Cleanup(func() { _ = exec.Command("chmod", "-R", "u+rwx", dir).Run() })
	shell(t, "mkdir home w\n"+script)
	return dir
}

func shell(t *testing.T, script string) {
	t.Helper()
	if out, err := exec.Command("sh", "-ec", script).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
}

// decider returns the decision of a policy.
func decider(t *testing.T, p *Policy, places Places) *decide.Decider {
	d, err := decide.New(p.Rules(places))
	harness.Must(t, err)
	return d
}

func own(d *decide.Decider) decide.Walker { return d.Walker(os.Getpid(), os.Getpid(), decide.Alone{}) }

// withTerminal is a tree that holds terminal 7, and has no standard streams.
type withTerminal struct{ decide.Alone }

func (withTerminal) HasTerminal(number int) bool        { return number == 7 }
func (withTerminal) Stream(files.ID) (read, write bool) { return false, false }

// letter is - for refused, m for missed, a for allowed, and R for allowed and recorded.
func letter(v decide.Verdict) string {
	switch {
	case v.Allowed:
		return map[bool]string{false: "a", true: "R"}[v.Record]
	case v.Cause == decide.Missed:
		return "m"
	case v.Cause == decide.Stated:
		return "?"
	}
	return "-"
}

func TestEveryKindOfPathByEveryKindOfAccess(t *testing.T) {
	dir := inNewDirectory(t, `mkdir library results outside w2 state; touch w/f w/locked w/key library/f library/key results/f outside/f w2/f home/f state/key one
		mkdir -p shared/run/own; touch shared/theirs shared/run/own/mine
		ln -s ../outside/f w/out; ln -s ../w/f outside/in; ln -s ../home/f outside/elsewhere`)
	p, err := newPolicy(Settings{
		Workspace: "w", Read: []string{"library"}, Write: []string{"results", "one"}, Protect: []string{"locked"}, Hide: []string{"key"}, PrivateTmp: true,
	}, nil, "", dir+"/state")
	harness.Must(t, err)
	d := decider(t, p, Places{Redirects: []decide.Redirect{{From: dir + "/shared", To: dir + "/shared/run/own"}}})
	pipe, other, err := os.Pipe()
	harness.Must(t, err)
	defer pipe.Close()
	defer other.Close()
	// The columns are Lookup, Read, Write, Alter and Rename. Links are not followed at the end.
	// A path after "=" is not resolved, and counts as a file that exists.
	for line := range strings.Lines(`w                   R R R R -
		w/f                 R R R R R
		w/absent            R R R R R
		w/out               R R R R R
		w/out/              - - - - -
		w/../outside/f      - - - - -
		w/locked            R R - - -
		w/key               R - - - -
		w2/f                - - - - -
		results             R R R R -
		results/f           R R R R R
		one                 R R R R -
		library             R R - - -
		library/f           R R - - -
		library/absent      R R - - -
		library/key         R - - - -
		.                   a - - - -
		/                   a - - - -
		outside             - - - - -
		outside/f           - - - - -
		outside/absent      - - - - -
		outside/in          a - - - -
		outside/elsewhere   - - - - -
		home/f              - - - - -
		state/key           - - - - -
		/usr/bin/env        a a - - -
		/etc/passwd         a a - - -
		/etc/shadow         - - - - -
		/dev/null           a a a - -
		=/dev/sda           - - - - -
		=/dev/pts/7         a a a a -
		=/dev/pts/8         - - - - -
		/proc               a a - - -
		/proc/cpuinfo       a a - - -
		/proc/self/status   a a - - -
		/proc/self/comm     a a a - -
		/proc/self/mem      a a - - -
		/proc/1/status      - - - - -
		shared              a a R R -
		shared/mine         a a R R R
		shared/theirs       m m R R R
		shared/../w/f       R R R R R
		PIPE                a a - - -
		=pipe:[1]           - - - - -`) {
		row := strings.Fields(line)
		o := decide.Object{Path: row[0][1:], Stat: unix.Stat_t{Mode: unix.S_IFREG, Nlink: 1}}
		if row[0][0] != '=' {
			o = own(d).Resolve(unix.AT_FDCWD, row[0], false)
		}
		if row[0] == "PIPE" { // its end for reading
			o = own(d).Resolve(int(pipe.Fd()), "", false)
		}
		var got []string
		for access := decide.Lookup; access <= decide.Rename; access++ {
			got = append(got, letter(d.File(&o, access, withTerminal{})))
		}
		o.Close()
		if fmt.Sprint(got) != fmt.Sprint(row[1:]) {
			t.Errorf("%s: got %v, want %v", row[0], got, row[1:])
		}
	}
}

func TestDefaultsGiveWayToWhatIsSet(t *testing.T) {
	inNewDirectory(t, "")
	for flags, want := range map[string]string{
		"":                              "true true true all",
		"--listen-loopback-only":        "true false true all",
		"--listen-loopback-only=false":  "false false true all",
		"--bind-loopback=false":         "true false true all",
		"--private-tmp=false":           "true true false all",
		"--watch=changes":               "true true false changes",
		"--watch=changes --private-tmp": "true true true all",
	} {
		s, set := Settings{Workspace: "w"}, pflag.NewFlagSet("", pflag.ContinueOnError)
		s.AddFlags(set)
		harness.Must(t, set.Parse(strings.Fields(flags)))
		p, err := newPolicy(s, nil, "", "")
		harness.Must(t, err)
		if got := fmt.Sprint(p.ListenLoopbackOnly, p.BindLoopback, p.PrivateTmp, " "+p.Watch); got != want {
			t.Errorf("%s: got %s, want %s", flags, got, want)
		}
	}
}
