// Package collector_test tests the collector as a site runs it: under an account of its own, with several users and a reviewer.
package collector_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"ksupervise/internal/audit"
	"ksupervise/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m, "./cmd/ksupervise") }

// The accounts. Those that Debian has in any case give names to the logs.
const (
	alice     = harness.Nobody
	bob       = 1 // daemon
	collector = 61001
	reviewer  = 61002
	reviewers = 61000 // a group
)

// A site is a machine with a collector. Its Lab is alice's. Commands find the socket in $S and the copies in $D.
type site struct {
	*harness.Lab
	socket, dir string
	flags       []string
	service     *exec.Cmd
}

func newSite(t testing.TB, flags ...string) *site {
	if os.Getuid() != 0 {
		t.Skip("only root can act as several accounts")
	}
	s := &site{Lab: harness.NewLab(t), flags: flags}
	top := filepath.Dir(s.W) + "/site"
	s.socket, s.dir = top+"/socket", top+"/copies"
	harness.Must(t, errors.Join(os.MkdirAll(s.dir, 0o755), os.Chown(top, collector, 0), os.Chown(s.dir, collector, reviewers), os.Chmod(s.dir, 0o750|fs.ModeSetgid)))
	s.Env = append(s.Env, "S="+s.socket, "D="+s.dir)
	t.Cleanup(func() { s.stop(syscall.SIGKILL) })
	return s
}

// as prepares a shell command of another account, which has a home and a workspace of its own.
func (s *site) as(uid uint32, script string) *exec.Cmd {
	place := fmt.Sprint(filepath.Dir(s.W), "/", uid)
	for _, dir := range []string{place, place + "/home", place + "/work"} {
		harness.Must(s.T, errors.Join(os.MkdirAll(dir, 0o755), os.Chown(dir, int(uid), int(uid))))
	}
	cmd := s.Command("sh", "-c", script)
	cmd.Dir, cmd.Env = place+"/work", append(slices.Clone(s.Env), "HOME="+place+"/home")
	cmd.SysProcAttr.Credential = &syscall.Credential{Uid: uid, Gid: uid}
	if uid == reviewer {
		cmd.SysProcAttr.Credential.Groups = []uint32{reviewers}
	}
	return cmd
}

// audit runs an audit command as the reviewer, on the collector's copies.
func (s *site) audit(arguments string) harness.Result {
	s.T.Helper()
	return s.Finish(s.as(reviewer, "ksupervise audit --dir $D "+arguments+" --key $D/collector.pem"))
}

func (s *site) start() *site {
	s.service = s.as(collector, "exec ksupervise collect --socket $S --dir $D "+strings.Join(s.flags, " "))
	harness.Must(s.T, s.service.Start())
	harness.Eventually(s.T, "the collector listens", func() bool {
		conn, err := net.Dial("unix", s.socket)
		return err == nil && conn.Close() == nil
	})
	return s
}

func (s *site) stop(signal syscall.Signal) {
	if s.service != nil {
		_, _, s.service = s.service.Process.Signal(signal), s.service.Wait(), nil
	}
}

// background starts one of alice's commands, and returns a function that waits for its end.
func (s *site) background(script string) (cmd *exec.Cmd, wait func() (status int, stderr string)) {
	var stderr strings.Builder
	cmd = s.Command("sh", "-c", "exec "+script)
	cmd.Stderr = &stderr
	harness.Must(s.T, cmd.Start())
	s.T.Cleanup(func() { _ = cmd.Process.Kill() })
	return cmd, func() (int, string) { _ = cmd.Wait(); return cmd.ProcessState.ExitCode(), stderr.String() }
}

// copies returns the collector's logs of a user, oldest first.
func (s *site) copies(uid int) []string {
	found, err := filepath.Glob(fmt.Sprint(s.dir, "/*/", uid, "/*.jsonl"))
	harness.Must(s.T, err)
	return found
}

// own returns alice's own logs.
func (s *site) own() []string {
	found, err := filepath.Glob(s.H + "/.local/state/ksupervise/audit/*.jsonl")
	harness.Must(s.T, err)
	return found
}

func (s *site) records(log string) (all []audit.Record) {
	for line := range strings.Lines(s.Read(log)) {
		var r audit.Record
		harness.Must(s.T, json.Unmarshal([]byte(line), &r))
		all = append(all, r)
	}
	return all
}

// made returns the files that a run of makeFiles has left.
func (s *site) made() []string {
	found, err := filepath.Glob(s.W + "/f*")
	harness.Must(s.T, err)
	return found
}

// makeFiles makes files until there is one named "stop".
const makeFiles = `ksupervise --collector $S sh -c 'i=0; until [ -e stop ]; do i=$((i+1)); : >f$i || exit; done'`

// wantEveryChangeCollected demands that the newest copy announces each file that was made, once.
func (s *site) wantEveryChangeCollected() {
	s.T.Helper()
	copies, announced := s.copies(alice), map[string]int{}
	for _, r := range s.records(copies[len(copies)-1]) {
		if r.IsChange() {
			announced[string(r.Path)]++
		}
	}
	if len(s.made()) == 0 {
		s.T.Fatal("the run made no file")
	}
	for _, file := range s.made() {
		if announced[file] != 1 {
			s.T.Fatalf("%s was made, and the collector has that %d times", file, announced[file])
		}
	}
}
