package recorder_test

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"ksupervise/diag"
	"ksupervise/internal/audit"
	"ksupervise/internal/audit/audittest"
	"ksupervise/internal/audit/recorder"
	"ksupervise/tests/harness"
)

// findings seals the log, and returns its records of the given kinds as lines. A
// hash is shown as the one of contents that has it.
func findings(l *audittest.Log, contents []string, kinds ...diag.Kind) (lines []string) {
	l.Seal(0)
	for _, kind := range kinds {
		for _, r := range l.Records(kind) {
			what := string(r.State + r.Unhashed + r.SHA256)
			if i := slices.IndexFunc(contents, func(c string) bool { return hashOf([]byte(c)) == r.SHA256 }); i >= 0 {
				what = "=" + contents[i]
			}
			for text, set := range map[string]bool{" open": r.Open, " unchanged": r.Unchanged, " via " + string(r.Via): r.Via != ""} {
				if set {
					what += text
				}
			}
			lines = append(lines, strings.ReplaceAll(fmt.Sprint(kind, " ", string(r.Path), " ", what), l.Workspace+"/", ""))
		}
	}
	return lines
}

func demand(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestFailedCallLeavesNoOutput(t *testing.T) {
	l := audittest.Start(t).Put("f", "f").Put("d/x", "x")
	demand(t, findings(l.Move("f", "d").Remove("d"), nil, audit.Output))
	if changes := audittest.SuccessfulChanges(t, l.Path()); len(changes) != 0 {
		t.Errorf("%+v", changes)
	}
}

func TestSuccessfulChangesComeInOrderWithTheirRepeats(t *testing.T) {
	l := audittest.Start(t)
	chmod, symlink, exchange := audittest.Change("chmod", "/w/a"), audittest.Change("symlink", "/w/l"), audittest.Rename("/w/a", "/w/b")
	chmod.Mode, symlink.Target, exchange.Exchange = 0o751, "caf\xe9", true
	var want []string
	describe := func(e diag.Event) string { return fmt.Sprint(e.Op, e.Path, e.To, e.Mode, e.Target, e.Exchange) }
	do := func(e diag.Event, err error) {
		if l.Do(e, func() error { return err }); err == nil {
			want = append(want, describe(e))
		}
	}
	for i := range 1000 {
		do(exchange, map[int]error{0: syscall.EBUSY, 500: syscall.EBUSY}[i])
	}
	// This one is announced first, and takes effect last.
	l.Do(symlink, func() error {
		do(chmod, nil)
		do(chmod, nil)
		return nil
	})
	want = append(want, describe(symlink))
	var got []string
	for _, e := range audittest.SuccessfulChanges(t, l.Seal(0).Path()) {
		got = append(got, describe(e))
	}
	if demand(t, got, want...); len(l.Records(diag.File)) > 30 {
		t.Errorf("repeats took %d records", len(l.Records(diag.File)))
	}
}

func TestEachVersionOfAnOutputHasItsHash(t *testing.T) {
	l := audittest.Start(t)
	l.InCall("export", "", func() { l.WriteFile("p", "one").WriteFile("gone", "g").WriteFile("touched", "t") })
	l.Put("p", "by hand").Put("touched", "t")
	l.InCall("export", "", func() { l.WriteFile("p", "second") })
	l.Put("p", "by hand again")
	harness.Must(t, os.Remove(l.Workspace+"/gone"))
	demand(t, findings(l, []string{"one", "second", "by hand", "by hand again", "g", "t"}, audit.Output, audit.Outside),
		"output gone =g", "output p =one", "output touched =t", "output p =second", "outside p =by hand", "outside gone absent", "outside p =by hand again")
}

func TestOutputIsHashedWhenItIsClosed(t *testing.T) {
	t.Parallel()
	l := audittest.Start(t).Put("staged/old", "old").WriteFile("staged/new", "new").Move("staged", "results")
	harness.Eventually(t, "the hash", func() bool {
		return slices.ContainsFunc(l.Records(audit.Output), func(r *audit.Record) bool { return string(r.Path) == l.Workspace+"/results/new" })
	})
	got := findings(l.Put("results/new", "by hand"), []string{"new", "by hand"}, audit.Output, audit.Outside)
	got = slices.DeleteFunc(got, func(line string) bool { return line == "output staged/new =new" }) // if the move came late
	slices.Sort(got)
	demand(t, got, "output results directory", "output results/new =new", "output staged absent", "output staged/new absent", "outside results/new =by hand")
}

func TestRunsOwnLaterChangesAreNoOutsideEdits(t *testing.T) {
	l := audittest.Start(t).Put("d/.keep", "")
	var held *os.File
	l.InCall("start", "", func() {
		l.WriteFile("d/a", "a").WriteFile("b", "b").Do(audittest.Change("create", l.Workspace+"/log"), func() (err error) {
			held, err = os.Create(l.Workspace + "/log")
			return err
		})
		link := audittest.Change("link", l.Workspace+"/b")
		link.To = l.Workspace + "/c"
		l.Do(link, func() error { return os.Link(link.Path, link.To) })
	})
	_, err := held.WriteString("later")
	harness.Must(t, err)
	harness.Must(t, held.Close())
	got := findings(l.Move("d", "e").WriteFile("c", "through c"), []string{"", "later", "through c"}, audit.Output, audit.Outside)
	for _, want := range []string{"output log = open", "output log =later", "output d/a absent", "output b =through c via c"} {
		if !slices.Contains(got, want) || strings.Contains(fmt.Sprint(got), "outside") {
			t.Errorf("want %q and no outside edit in %q", want, got)
		}
	}
}

func TestInputsAreHashedAsTheyWereWhenRead(t *testing.T) {
	l := audittest.Start(t).Put("kept", "k").Put("removed", "r").Put("rewritten", "w").Put("d/moved", "m").Put("edited", "e").Put("in place", "i")
	l.ReadFile("kept").ReadFile("removed").ReadFile("rewritten").ReadFile("d/moved").ReadFile("edited").Put("edited", "by hand")
	l.Remove("removed").Move("d", "e")
	// An open for reading and writing: the read comes after the change, and the write after both.
	l.Do(audittest.Change("write", l.Workspace+"/in place"), func() error { return nil }).ReadFile("in place").Put("in place", "changed")
	got := findings(l.WriteFile("rewritten", "new").ReadFile("edited"), []string{"k", "r", "w", "m", "i", "by hand"}, audit.Input)
	slices.Sort(got)
	demand(t, got, "input d/moved =m", "input edited =by hand", "input edited it changed between the read and the hash",
		"input in place =i", "input kept =k", "input removed =r", "input rewritten =w")
}

func TestRunWithoutOutputsHashesNoInput(t *testing.T) {
	l := audittest.Start(t).Put("in", "i").Put("db", "d").Put(".kernelcad-sandbox/tmp/.keep", "")
	l.ReadFile("in").WriteFile(".kernelcad-sandbox/tmp/x", "x").Do(audittest.Change("write", l.Workspace+"/db"), func() error { return nil })
	demand(t, findings(l, []string{"x", "d"}, audit.Input, audit.Output), "output db =d unchanged", "output .kernelcad-sandbox/tmp/x =x")
}

func TestOutputsAreFoundInARenamedWorkspace(t *testing.T) {
	l := audittest.Start(t).Put("in", "i").ReadFile("in").Put("out", "o")
	harness.Must(t, os.Rename(l.Workspace, l.Workspace+"-renamed"))
	l.Put("out", "a stranger's").Add(audittest.Change("write", l.Workspace+"/out"))
	demand(t, findings(l, []string{"i", "o"}, audit.Input, audit.Output), "input in =i", "output out =o")
}

func TestHardLinkToTheOutsideIsNoted(t *testing.T) {
	l := audittest.Start(t).Put("a", "a")
	harness.Must(t, os.Link(l.Workspace+"/a", t.TempDir()+"/b"))
	if notices := l.WriteFile("a", "new").Seal(0).Records(diag.Notice); len(notices) != 1 || !strings.Contains(string(notices[0].Reason), "1 of its 2 hard links") {
		t.Errorf("%+v", notices)
	}
}

func TestArgumentsAndLibrariesAreHashed(t *testing.T) {
	const code = "return box(10, 20, 30).fillet(2);\n"
	arguments := fmt.Sprintf(`{"password":"short","code":%q}`, code)
	l := audittest.Start(t).Put("lib.so", "library")
	path := l.Workspace + "/lib.so"
	l.InCall("export", arguments, func() {
		l.Add(diag.Event{Kind: diag.Exec, PID: os.Getpid(), Exe: "/self"}, diag.Event{Kind: diag.Library, Exe: "/self", Path: path, State: audittest.State(path)})
	})
	demand(t, findings(l, []string{"library"}, diag.Library), "library lib.so =library")
	call, want := l.Records(diag.MCPCall)[0], []audit.Argument{{Name: "code", Size: len(code), SHA256: hashOf([]byte(code))}}
	if call.ArgumentsSHA256 != hashOf([]byte(arguments)) || !slices.Equal(call.Arguments, want) || l.Records(diag.Library)[0].Program != 1 {
		t.Errorf("%+v", call)
	}
}

func TestDeletedOrMovedLogIsSaid(t *testing.T) {
	for want, displace := range map[string]func(string) error{
		"was deleted": os.Remove,
		"was moved":   func(path string) error { return unix.Rename(path, path+".old") },
	} {
		t.Chdir(t.TempDir())
		daemon, err := net.ListenPacket("unixgram", "displaced")
		harness.Must(t, err)
		harness.Must(t, daemon.SetDeadline(time.Now().Add(time.Minute)))
		warnings := make(chan string, 2)
		l := audittest.Start(t, func(o *recorder.Options) { o.Syslog, o.Warn = "displaced", func(text string) { warnings <- text } })
		harness.Must(t, displace(l.Path()))
		if l.Seal(0); len(warnings) != 1 || !strings.Contains(<-warnings, l.Path()+" "+want) {
			t.Errorf("no warning that it %s", want)
		}
		for message := make([]byte, 8192); !strings.Contains(string(message), want); {
			_, _, err := daemon.ReadFrom(message)
			harness.Must(t, err)
		}
		harness.Must(t, daemon.Close())
	}
}

func TestOnlyWhatTheRunCouldReadIsHashed(t *testing.T) {
	l, other := audittest.Start(t), audittest.Start(t).Put("secret", "s").Put("granted", "g")
	climbing, err := filepath.Rel(l.Workspace, other.Workspace+"/secret")
	harness.Must(t, err)
	l.AddReadable(other.Workspace + "/granted")
	for _, path := range []string{other.Workspace + "/secret", l.Workspace + "/" + climbing, other.Workspace + "/granted"} {
		e := audittest.Read(path)
		e.State = audittest.State(path)
		l.Add(e)
	}
	if got := fmt.Sprint(findings(l.WriteFile("out", "o"), []string{"s", "g"}, audit.Input)); strings.Contains(got, "=s") || !strings.Contains(got, "granted =g") {
		t.Error(got)
	}
}

// One goroutine brings the changes of all roots, so an outcome can be behind the next change.
func TestToolCallLetsTheOutcomesThrough(t *testing.T) {
	workspace := audittest.Start(t).Workspace
	l := audittest.Start(t, audittest.Keeping(workspace))
	l.Workspace = workspace
	started := make(chan error, 1)
	l.Do(audittest.Change("mkdir", workspace+"/first"), func() error {
		go func() { started <- l.Record(audittest.Call("start", "tool", "1")) }()
		time.Sleep(50 * time.Millisecond)
		if l.WriteFile("second", "2"); len(started) > 0 {
			t.Error("the call began while a change was underway")
		}
		return os.Mkdir(workspace+"/first", 0o755)
	})
	harness.Must(t, <-started)
}
