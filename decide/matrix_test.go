package decide

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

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

// madeOne is a tree that has made the entry "mine" in /dev/shm and /tmp, and holds terminal 7.
type madeOne struct{ alone }

func (madeOne) HasSharedMemory(name string) bool       { return name == "mine" }
func (madeOne) HasTemporary(name string) bool          { return name == "mine" }
func (madeOne) HasTerminal(number int) bool            { return number == 7 }
func (madeOne) Stream(*unix.Stat_t) (read, write bool) { return false, false }

// letter is - for refused, a for allowed, R for allowed and recorded, and s or S for the same as the tree's own entry of a shared directory.
func letter(v Verdict) string {
	switch {
	case !v.Allowed && v.Reason != "" && v.Hint != "":
		return "-"
	case !v.Allowed:
		return "?"
	case v.Shared:
		return map[bool]string{false: "s", true: "S"}[v.Record]
	}
	return map[bool]string{false: "a", true: "R"}[v.Record]
}

func TestEveryKindOfPathByEveryKindOfAccess(t *testing.T) {
	dir := inNewDirectory(t, `mkdir library results outside w2 state; touch w/f w/locked w/key library/f library/key results/f outside/f w2/f home/f state/key one
		ln -s ../outside/f w/out; ln -s ../w/f outside/in; ln -s ../home/f outside/elsewhere`)
	p, err := newPolicy(Settings{
		Workspace: "w", Read: []string{"library"}, Write: []string{"results", "one"}, Protect: []string{"locked"}, Hide: []string{"key"}, PrivateTmp: true,
	}, nil, "", dir+"/state")
	harness.Must(t, err)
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
		=/dev/pts/7         a a R a -
		=/dev/pts/8         - - - - -
		/proc               a a - - -
		/proc/cpuinfo       a a - - -
		/proc/self/status   a a - - -
		/proc/self/comm     a a a - -
		/proc/self/mem      a a - - -
		/proc/1/status      - - - - -
		/dev/shm            a - a - -
		/dev/shm/ks-free    s s S S S
		=/dev/shm/mine/f    s s S S S
		=/dev/shm/theirs    - - - - -
		/tmp                a - a - -
		/tmp/ks-free        s s S S S
		/tmp/ks-free/f      - - - - -
		=/tmp/mine/f        s s S S S
		=/tmp/theirs        - - - - -
		=pipe:[1]           a a a a a`) {
		row := strings.Fields(line)
		o := Object{Path: row[0][1:], Stat: unix.Stat_t{Mode: unix.S_IFREG, Nlink: 1}}
		if row[0][0] != '=' {
			o = Own().Resolve(unix.AT_FDCWD, row[0], false)
		}
		var got []string
		for access := Lookup; access <= Rename; access++ {
			got = append(got, letter(p.File(&o, access, madeOne{})))
		}
		o.Close()
		if fmt.Sprint(got) != fmt.Sprint(row[1:]) {
			t.Errorf("%s: got %v, want %v", row[0], got, row[1:])
		}
	}
}

func TestTmpIsClosedUnlessPrivate(t *testing.T) {
	inNewDirectory(t, "")
	p, err := newPolicy(Settings{Workspace: "w"}, nil, "", "")
	harness.Must(t, err)
	if p.Check(View{PID: os.Getpid(), TID: os.Getpid(), Tree: madeOne{}}, "/tmp/mine", true).Allowed {
		t.Error("allowed")
	}
}
