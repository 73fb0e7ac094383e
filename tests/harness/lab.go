package harness

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

const systemPath = "/usr/local/bin:/usr/bin:/bin"

// hangLimit ends a command that hangs. It is no measure of speed.
const hangLimit = 8 * time.Minute

// A Lab is one user's machine: a workspace, a directory outside it, and a home.
// Commands find them in $W, $O and $HOME, and start in the workspace.
type Lab struct {
	T       testing.TB
	W, O, H string
	Env     []string // later entries win
	Root    bool     // keep root, if the tests have it
}

// NewLab makes a Lab that is removed when the test ends.
func NewLab(t testing.TB) *Lab {
	t.Helper()
	dir, err := os.MkdirTemp("", "")
	Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	l := &Lab{T: t, W: dir + "/w", O: dir + "/o", H: dir + "/h"}
	Must(t, errors.Join(os.Chmod(dir, 0o755), os.Mkdir(l.W, 0o755), os.Mkdir(l.O, 0o755), os.Mkdir(l.H, 0o755)))
	l.Own(dir)
	l.Env = []string{"PATH=" + Bin("") + ":" + systemPath, "LANG=C.UTF-8", "HOME=" + l.H, "W=" + l.W, "O=" + l.O, "TMPDIR=" + os.TempDir()}
	return l
}

// Must ends the test if err is not nil.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (l *Lab) drops() bool { return os.Getuid() == 0 && !l.Root }

// Own gives the tree at path to the user whom commands run as.
func (l *Lab) Own(path string) {
	l.T.Helper()
	if os.Getuid() != 0 {
		return
	}
	id := 0
	if l.drops() {
		id = Nobody
	}
	Must(l.T, filepath.WalkDir(path, func(name string, _ fs.DirEntry, err error) error {
		return errors.Join(err, os.Lchown(name, id, id))
	}))
}

// Path returns name as an absolute path; a relative one lies in the workspace.
func (l *Lab) Path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(l.W, name)
}

// Write makes the user's file and its directories, and returns its path.
func (l *Lab) Write(name, content string) string {
	l.T.Helper()
	path := l.Path(name)
	top := path
	for !l.Exists(filepath.Dir(top)) {
		top = filepath.Dir(top)
	}
	Must(l.T, os.MkdirAll(filepath.Dir(path), 0o755))
	Must(l.T, os.WriteFile(path, []byte(content), 0o644))
	l.Own(top)
	return path
}

// Read returns a file's content.
func (l *Lab) Read(name string) string {
	l.T.Helper()
	content, err := os.ReadFile(l.Path(name))
	Must(l.T, err)
	return string(content)
}

// Exists reports whether there is anything of that name, a dangling link included.
func (l *Lab) Exists(name string) bool {
	_, err := os.Lstat(l.Path(name))
	return err == nil
}

// Command prepares a program, found on the lab's PATH, to run as the user.
func (l *Lab) Command(argv ...string) *exec.Cmd {
	cmd := exec.Command("/usr/bin/env", argv...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = l.W, l.Env, 10*time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{}
	if l.drops() {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: Nobody, Gid: Nobody}
	}
	return cmd
}

// A Result is what a command left. Code is 128+n after signal n.
type Result struct {
	Stdout, Stderr string
	Code           int
	t              testing.TB
	command        string
}

// Run runs a program to its end.
func (l *Lab) Run(argv ...string) Result {
	l.T.Helper()
	return l.Finish(l.Command(argv...))
}

// Sh runs a shell script to its end.
func (l *Lab) Sh(script string) Result {
	l.T.Helper()
	return l.Run("sh", "-c", script)
}

// Finish runs a prepared command to its end.
func (l *Lab) Finish(cmd *exec.Cmd) Result {
	l.T.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	Must(l.T, cmd.Start())
	timer := time.AfterFunc(hangLimit, func() { _ = cmd.Process.Kill() })
	_ = cmd.Wait() // the status is in ProcessState
	r := Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode(), l.T, strings.Join(cmd.Args[1:], " ")}
	if !timer.Stop() {
		r.fail("hung")
	}
	if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		r.Code = 128 + int(status.Signal())
	}
	return r
}

func (r Result) fail(format string, args ...any) {
	r.t.Helper()
	r.t.Fatalf("%s: "+format+"\nexit %d\nstdout: %s\nstderr: %s", append(append([]any{r.command}, args...), r.Code, r.Stdout, r.Stderr)...)
}

// Exit demands an exit status.
func (r Result) Exit(code int) Result {
	r.t.Helper()
	if r.Code != code {
		r.fail("want exit %d", code)
	}
	return r
}

// Prints demands that stdout holds each of the texts.
func (r Result) Prints(texts ...string) Result {
	r.t.Helper()
	return r.holds("stdout", r.Stdout, texts)
}

// Says demands that stderr holds each of the texts.
func (r Result) Says(texts ...string) Result {
	r.t.Helper()
	return r.holds("stderr", r.Stderr, texts)
}

func (r Result) holds(stream, output string, texts []string) Result {
	r.t.Helper()
	for _, text := range texts {
		if !strings.Contains(output, text) {
			r.fail("want %q on %s", text, stream)
		}
	}
	return r
}

// NoAlarm demands that the supervisor printed nothing.
func (r Result) NoAlarm() Result {
	r.t.Helper()
	if strings.Contains(r.Stderr, "cli.sandbox-") || strings.Contains(r.Stderr, "ksupervise:") {
		r.fail("false alarm")
	}
	return r
}

// Eventually waits until done reports true.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never happened: %s", what)
		}
	}
}
