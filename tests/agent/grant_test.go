package agent_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"ksupervise/tests/harness"
)

// A shell is a run that lasts, and does what the test tells it.
type shell struct {
	t   testing.TB
	cmd *exec.Cmd
	in  io.WriteCloser
	out *bufio.Reader
}

func startShell(l *harness.Lab, flags ...string) *shell {
	s := &shell{t: l.T, cmd: l.Command(append(append([]string{"ksupervise", "--quiet"}, flags...), "sh")...)}
	in, err := s.cmd.StdinPipe()
	harness.Must(l.T, err)
	out, err := s.cmd.StdoutPipe()
	harness.Must(l.T, err)
	harness.Must(l.T, s.cmd.Start())
	s.in, s.out = in, bufio.NewReader(out)
	l.T.Cleanup(s.end)
	s.can("true")
	return s
}

func (s *shell) end() { _, _ = s.in.Close(), s.cmd.Wait() }

func (s *shell) do(command string) (output string, succeeded bool) {
	s.t.Helper()
	fmt.Fprintf(s.in, "(%s) 2>&1; printf '%%s\\0' $?\n", command)
	output, err := s.out.ReadString(0)
	harness.Must(s.t, err)
	return output, strings.HasSuffix(output, "\n0\x00") || output == "0\x00"
}

func (s *shell) can(command string) {
	s.t.Helper()
	if output, ok := s.do(command); !ok {
		s.t.Errorf("%s: %s", command, output)
	}
}

func (s *shell) cannot(command string) {
	s.t.Helper()
	if output, ok := s.do(command); ok {
		s.t.Errorf("%s succeeds: %s", command, output)
	}
}

func TestAGrantHoldsAtOnceAndIsLogged(t *testing.T) {
	l := newLab(t)
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer server.Close()
	l.Write(l.O+"/vendor/motor.step", "shaft\n")
	l.Write(l.O+"/vendor/licence.key", "hidden\n")
	l.Write(l.O+"/out/old", "earlier\n")
	l.Write(l.O+"/other", "x\n")
	s := startShell(l, "--keep", "--hide", "*.key")
	needs := [][2]string{
		{"cp $O/vendor/motor.step .", "--read ../o/vendor"},
		{"echo new > $O/out/old && mkdir $O/out/d", "--write $O/out"},
		{"curl -sf " + server.URL, "--allow-connect " + server.Listener.Addr().String()},
	}
	for _, need := range needs {
		s.cannot(need[0])
		l.Sh("ksupervise grant --reason 'for CR-114' " + need[1]).Exit(0).Prints("Granted")
		s.can(need[0])
	}
	for _, still := range []string{"cat $O/other", "cat $O/vendor/licence.key", "touch $O/vendor/new"} {
		s.cannot(still)
	}
	harness.Must(t, os.Chmod(l.Write(l.O+"/tool", "#!/bin/sh\n"), 0o755))
	l.Sh("ksupervise grant --reason tool --read $O/tool").Exit(0).Prints("not run", "next run")
	s.end()

	grants := records(l, "grant")
	if len(grants) != 4 || string(grants[0].Grant.Value) != l.O+"/vendor" || grants[0].Reason != "for CR-114" || !strings.Contains(string(grants[0].By), "uid ") {
		t.Errorf("%+v", grants)
	}
	l.Sh("ksupervise audit summary").Exit(0).Prints("--write "+l.O+"/out", "for CR-114")
	l.Sh("ksupervise audit restore --force; cat $O/out/old").Prints("earlier")
	l.Sh("ksupervise cat $O/vendor/motor.step").Exit(1) // the next run has no grant
}

func TestAHintSaysWhatASocketThatRunsCommandsIs(t *testing.T) {
	l := newLab(t)
	withAgent(l)
	socket := l.O + "/tmux-1000/default"
	l.Write(l.O+"/tmux-1000/.keep", "")
	listener, err := net.Listen("unix", socket)
	harness.Must(t, err)
	defer listener.Close()
	l.Own(socket)
	r := l.Run("ksupervise", "agent", "mock", "curl -s --unix-socket "+socket+" http://tmux/").Exit(0).Prints("outside the sandbox")
	if strings.Contains(r.Stdout+r.Stderr, "--allow-connect") {
		t.Error(r.Stdout, r.Stderr)
	}
}

func TestAGrantThatIsNotGivenChangesNothing(t *testing.T) {
	l := newLab(t)
	l.Write(l.O+"/a", "x\n")
	const grant = "ksupervise grant --reason test "
	l.Sh(grant + "--read $O/a").Exit(125).Says("no run is going on in " + l.W)
	first := startShell(l)
	for flags, want := range map[string]string{
		"": "nothing to grant", "--read $O/a --reason ' '": "--reason", "--read ''": "empty", "--read $O/missing": "missing",
		"--write ~": "would open all of", "--read ~/.local/state": "audit log", "--allow-connect nonsense": "nonsense", "12345678 --read $O/a": "no run 12345678",
	} {
		l.Sh(grant + flags).Exit(125).Says(want)
	}
	l.Sh("cd $O && "+grant+"--read a").Exit(125).Says("no run is going on in "+l.O, l.W)

	second := startShell(l)
	r := l.Sh(grant + "--read $O/a").Exit(125).Says("several runs")
	first.cannot("cat $O/a")
	second.cannot("cat $O/a")
	ids := regexp.MustCompile(`(?m)^  (\w{8}) `).FindAllStringSubmatch(r.Stderr, -1)
	l.Sh("cd / && " + grant + ids[1][1] + " --read $O/a").Exit(0)
	first.cannot("cat $O/a")
	second.can("cat $O/a")
	first.end()
	second.end()
	if grants := records(l, "grant"); len(grants) != 1 {
		t.Errorf("%+v", grants)
	}
}

func TestAGrantCannotComeFromARunOrAnotherAccount(t *testing.T) {
	l := newLab(t)
	l.Write(l.O+"/a", "x\n")
	s := startShell(l, "--allow-loopback")
	bells, _ := filepath.Glob(l.H + "/.local/state/ksupervise/running/*/*/bell")
	if output, _ := s.do("ksupervise grant --reason mine --read $O/a"); len(bells) != 1 || !strings.Contains(output, "cannot come from inside") {
		t.Fatal(bells, output)
	}
	ring := "echo > " + bells[0]
	l.Sh(ring).Exit(0)
	s.cannot(ring)
	s.cannot("touch " + filepath.Dir(bells[0]) + "/request-1")
	l.Run("ksupervise", "--allow-connect", "unix:"+bells[0], "sh", "-c", ring).Exit(2)
	if info, err := os.Stat(filepath.Dir(bells[0])); err != nil || info.Mode().Perm() != 0o700 {
		t.Error("other accounts can enter:", info, err)
	}
}

func TestAStoppedRunTakesItsGrantWhenItGoesOn(t *testing.T) {
	l := newLab(t)
	l.Write(l.O+"/a", "x\n")
	s := startShell(l)
	harness.Must(t, s.cmd.Process.Signal(syscall.SIGSTOP))
	harness.Eventually(t, "the stop", func() bool {
		return strings.Contains(l.Read(fmt.Sprintf("/proc/%d/status", s.cmd.Process.Pid)), "State:\tT")
	})
	r := l.Sh("ksupervise grant --reason test --read $O/a")
	harness.Must(t, s.cmd.Process.Signal(syscall.SIGCONT))
	r.Exit(0).Prints("when it goes on")
	harness.Eventually(t, "the grant", func() bool { _, ok := s.do("cat $O/a"); return ok })

	harness.Must(t, s.cmd.Process.Kill())
	s.end()
	l.Sh("ksupervise grant --reason test --read $O/a").Exit(125).Says("no run")
}
