// Package helper finds and runs the programs that kernelcad relies on. Every
// error is a *diag.Diagnostic that names the program, and no process is left behind.
package helper

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"ksupervise/diag"
)

// The codes of this package's diagnostics.
const (
	Missing     = "cli.helper-missing"
	Failed      = "cli.helper-failed" // it could not start, exited with an error, or crashed
	TimedOut    = "cli.helper-timeout"
	Interrupted = "cli.interrupted"
)

// A Program is a helper program.
type Program struct {
	Name     string // on PATH, such as "ccx"
	Setting  string // the variable that names it instead, such as "KERNELCAD_CCX"
	Packages string // Debian's packages, such as "calculix-ccx"
}

// InstallHint says how to get the program.
func (p Program) InstallHint() string {
	return fmt.Sprintf("Install it (Debian, Ubuntu: apt install %s), or set %s to its path.", p.Packages, p.Setting)
}

// Find returns the program's absolute path.
func (p Program) Find() (string, error) {
	name, problem := p.Name, p.Name+" was not found on PATH."
	if set := os.Getenv(p.Setting); set != "" {
		name, problem = set, fmt.Sprintf("%s was not found: %s is %q, which is no program that can be run.", p.Name, p.Setting, set)
	}
	path, err := exec.LookPath(name)
	if err == nil {
		path, err = filepath.Abs(path)
	}
	if err != nil {
		return "", diag.New(Missing, problem, p.InstallHint())
	}
	return path, nil
}

// A Job is one run of a program.
type Job struct {
	Path   string // default: where Find finds the program
	Args   []string
	Dir    string        // default: the current directory
	Env    []string      // added to ours
	Stdin  io.Reader     // default: empty
	Stdout io.Writer     // default: kept together with stderr
	Limit  time.Duration // 0: none
}

// Run runs the program to its end, and returns the last 64 KiB that it printed.
func (p Program) Run(ctx context.Context, job Job) (output string, err error) {
	process, err := p.Start(ctx, job)
	if err != nil {
		return "", err
	}
	err = process.Wait()
	return process.Output(), err
}

// A Process is a running helper, in a process group of its own.
type Process struct {
	cancel context.CancelFunc
	done   chan struct{}
	err    error // set before done is closed
	pid    int
	output Tail
}

// Start starts the program. It is killed, with its children, when ctx ends, at
// the job's limit, and on Stop. A child that leaves the process group is not.
func (p Program) Start(ctx context.Context, job Job) (*Process, error) {
	if job.Path == "" {
		var err error
		if job.Path, err = p.Find(); err != nil {
			return nil, err
		}
	}
	process := &Process{done: make(chan struct{})}
	if job.Limit > 0 {
		ctx, process.cancel = context.WithTimeout(ctx, job.Limit)
	} else {
		ctx, process.cancel = context.WithCancel(ctx)
	}
	cmd := exec.CommandContext(ctx, job.Path, job.Args...)
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = job.Dir, job.Stdin, job.Stdout, &process.output
	cmd.Env = append(cmd.Environ(), job.Env...)
	if job.Stdout == nil {
		cmd.Stdout = cmd.Stderr
	}
	OwnGroup(cmd)
	cmd.WaitDelay = 2 * time.Second
	if err := cmd.Start(); err != nil {
		defer process.cancel()
		return nil, p.explain(ctx, job, err, "")
	}
	process.pid = cmd.Process.Pid
	Claim(ctx, process.pid, "")
	go func() {
		defer close(process.done)
		defer process.cancel()
		err := cmd.Wait()
		_ = cmd.Cancel() // whatever it left running; usually there is nothing
		if err != nil && !errors.Is(err, exec.ErrWaitDelay) {
			process.err = p.explain(ctx, job, err, process.output.String())
		}
	}()
	return process, nil
}

// OwnGroup gives a command made by exec.CommandContext a process group of its own,
// which its Cancel kills whole. If we die, only the command itself is killed.
func OwnGroup(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}

// PID returns the process id.
func (p *Process) PID() int { return p.pid }

// Output returns the last 64 KiB that the process has printed, apart from what went to Job.Stdout.
func (p *Process) Output() string { return p.output.String() }

// Wait waits for the end. It may be called more than once.
func (p *Process) Wait() error {
	<-p.done
	return p.err
}

// Stop kills the process, if it still runs, and waits for its end.
func (p *Process) Stop() {
	p.cancel()
	<-p.done
}

// Stopped returns the error for a program that was killed because ctx ended.
// limit is the time that it had, or 0 if that is not known.
func (p Program) Stopped(ctx context.Context, limit time.Duration) error {
	if !errors.Is(context.Cause(ctx), context.DeadlineExceeded) {
		return diag.New(Interrupted, p.Name+" was interrupted.", "")
	}
	within := "in time"
	if limit > 0 {
		within = "within " + limit.String()
	}
	return diag.New(TimedOut, fmt.Sprintf("%s did not finish %s and was stopped.", p.Name, within), "Make the job smaller or coarser.")
}

func (p Program) explain(ctx context.Context, job Job, err error, output string) error {
	if ctx.Err() != nil {
		return p.Stopped(ctx, job.Limit)
	}
	message := fmt.Sprintf("%s could not be run: %v.", p.Name, err)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		message = fmt.Sprintf("%s failed with exit status %d.", p.Name, exit.ExitCode())
		if status, ok := exit.Sys().(syscall.WaitStatus); ok && status.Signaled() {
			message = fmt.Sprintf("%s crashed (%v).", p.Name, status.Signal())
		}
	}
	if last := LastLines(output, 4); last != "" {
		message += " It said: " + last
	}
	return diag.New(Failed, message, "")
}

// LastLines returns the last n lines of output that are not blank, on one short line.
func LastLines(output string, n int) string {
	var lines []string
	for line := range strings.Lines(output) {
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, strings.ToValidUTF8(line[:min(len(line), 300)], ""))
		}
	}
	return strings.Join(lines[max(0, len(lines)-n):], " | ")
}

// A Tail keeps the last 64 KiB that are written to it.
type Tail struct {
	mu   sync.Mutex // guards kept
	kept []byte
}

func (t *Tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.kept = append(t.kept, p...)
	t.kept = t.kept[max(0, len(t.kept)-64<<10):]
	return len(p), nil
}

func (t *Tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(t.kept)
}
