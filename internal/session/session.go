// Package session is one supervised run, as both commands make it: the policy,
// the scratch directory, the audit log, the supervisor and the terminal, joined.
package session

import (
	"cmp"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"ksupervise/decide"
	"ksupervise/diag"
	"ksupervise/internal/audit"
	"ksupervise/internal/audit/recorder"
	"ksupervise/internal/session/accounts"
	"ksupervise/supervisor"
	"ksupervise/supervisor/inside"
	"ksupervise/syscalls"
)

// The exit statuses that are not the command's own.
const (
	StatusRefused  = 2
	StatusFailed   = 125
	statusNotRun   = 126
	statusNotFound = 127
)

// Config describes a run.
type Config struct {
	Settings decide.Settings
	Argv     []string
	Version  string
	Output   Output
	// PolicyFile is where Settings came from, if from a file.
	PolicyFile string
	// KeepHome leaves HOME alone, for a command that refuses ~/x itself.
	KeepHome bool
	// InWorkspace starts the command in the workspace.
	InWorkspace bool
	// Stdin and Stdout replace the process's own. They are closed once the command has them, or will not.
	Stdin, Stdout *os.File
	// Grace, if set, is how long after SIGTERM the command is killed.
	Grace time.Duration
	// Ready is called before the command starts.
	Ready func(*Session)
	// Observe sees each event on the trace thread, while the tracee is stopped. It must not block.
	Observe func(diag.Event)
	// Ended is called when the tree is gone, before the log is sealed.
	Ended func(status int)
}

// A Session is a run in progress.
type Session struct {
	Policy     *decide.Policy
	log        *recorder.Writer
	supervisor *supervisor.Supervisor
	endings    chan os.Signal // see catchEndings
	terminated chan os.Signal // gets SIGTERM
}

// Record adds an event to the audit log. If that fails, the run is stopped.
func (s *Session) Record(e diag.Event) error {
	err := s.log.Record(e)
	if err != nil && !errors.Is(err, recorder.ErrCallRefused) {
		s.supervisor.Kill(err)
	}
	return err
}

// Kill ends the tree at once.
func (s *Session) Kill() { s.supervisor.Kill(nil) }

// NewPolicy makes the policy under which program would run.
func NewPolicy(settings decide.Settings, program string) (*decide.Policy, error) {
	state, _ := audit.StateDir() // without one, the log and the key need places of their own
	policy, err := decide.New(settings, program, state)
	if err == nil && policy.DropSecrets {
		policy.Dropped = secretVariables(policy.KeepEnv)
	}
	return policy, err
}

// ErrNotFound says that there is no such program.
var ErrNotFound = errors.New("command not found")

// errNested is why no run starts inside another: a process has one tracer.
var errNested = errors.New("already running under ksupervise, whose policy holds for every child; run the command without a second ksupervise")

func supervised() bool {
	// An empty request tells that nobody listens, and spares each start the costly first use of encoding/json.
	if errors.Is(unix.Prctl(syscalls.PrivatePrctl, 0, 0, 0, 0), unix.EINVAL) {
		return false
	}
	_, err := inside.Check("/", false)
	return err == nil
}

// Run runs the command, and returns the status to exit with, also when there is an error to print.
func Run(c Config) (int, error) {
	defer c.closeStreams()
	if supervised() {
		return StatusFailed, errNested
	}
	supervisor.StartEarly()
	// The first use of Ed25519 builds a table for milliseconds, which another core can do meanwhile.
	go ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	inheritedWarnings := closedDescriptors(c.Argv)
	program, missing := findProgram(c.Argv[0])
	policy, err := NewPolicy(c.Settings, program)
	if err == nil {
		err = policy.CheckReason()
	}
	if err != nil {
		return StatusFailed, logRefusedStart(&c, err)
	}
	if errors.Is(missing, fs.ErrNotExist) {
		return statusNotFound, fmt.Errorf("%s: %w", c.Argv[0], ErrNotFound)
	} else if missing != nil {
		return statusNotRun, missing
	}
	s := &Session{Policy: policy, terminated: make(chan os.Signal, 1)}
	if s.supervisor, err = supervisor.New(policy); err != nil {
		return StatusFailed, err
	}
	s.endings = catchEndings() // from here on there is something to tidy or seal
	scratch, err := newScratch(policy)
	if err != nil {
		return StatusFailed, err
	}
	defer scratch.tidy()
	if names, err := accounts.Start(); err != nil {
		policy.Warnings = append(policy.Warnings, "the user's name will not resolve in the sandbox: "+err.Error())
	} else if names != nil {
		defer names.Close()
		policy.AddStandIn(accounts.Socket, names.Path)
	}
	policy.Warnings = slices.Concat(policy.Warnings, scratch.linkHome(policy), inheritedWarnings)
	s.log, err = recorder.Create(recorder.Options{
		File: policy.Audit.File, Dir: policy.Audit.Dir, KeyFile: policy.Audit.Key, Syslog: policy.Audit.Syslog, Collector: policy.Audit.Collector, Reason: policy.Reason,
		Version: c.Version, Argv: c.Argv, Policy: policy, Layers: s.supervisor.Layers(), Failed: s.supervisor.Kill,
		Workspace: policy.Workspace, Writable: policy.Write, Readable: policy.Read, Keep: policy.Keep, KeepLimit: policy.KeepBytes(), Warn: c.Output.alert,
	})
	if err != nil {
		return StatusFailed, err
	}
	return s.run(c, program, environment(policy, scratch, c.KeepHome))
}

func (s *Session) run(c Config, program string, env []string) (int, error) {
	out := newPrinter(c.Output)
	for _, warning := range append(s.Policy.Warnings, s.supervisor.Layers().Surprises...) {
		out.warn(warning)
	}
	if c.PolicyFile != "" && s.Policy.Writable(c.PolicyFile) {
		out.warn("the sandbox can change the policy file " + c.PolicyFile + " for the next run; keep it outside the workspace")
	}
	out.commandRuns = true
	ended := make(chan struct{})
	cmd := supervisor.Command{
		Path: program, Argv: c.Argv, Env: env,
		Streams: [3]*os.File{cmp.Or(c.Stdin, os.Stdin), cmp.Or(c.Stdout, os.Stdout), os.Stderr},
		Started: func() {
			c.releaseStreams()
			s.watchShutdown(c.Grace, ended)
		},
		Prepare: s.prepare,
		Record: func(e diag.Event) error {
			if c.Observe != nil {
				c.Observe(e)
			}
			out.event(&e)
			return s.log.Record(e)
		},
	}
	if c.InWorkspace {
		cmd.Dir = s.Policy.Workspace
		cmd.Env = setVariables(env, map[string]string{"PWD": cmd.Dir})
	}
	if c.Ready != nil {
		c.Ready(s)
	}
	status, err := s.supervisor.Run(cmd)
	if err != nil {
		status = StatusFailed
		_ = s.log.Record(diag.Event{Kind: diag.Notice, Time: time.Now(), Reason: "ksupervise failed: " + err.Error()}) // the log itself may be what failed
	}
	close(ended)
	if c.Ended != nil {
		c.Ended(status)
	}
	if out.refused && s.Policy.FailOnRefusal && err == nil {
		status = StatusRefused
	}
	if sealing := s.seal(status, c.Output); sealing != nil && err == nil {
		status, err = StatusFailed, sealing
	}
	out.close(s.log.Path())
	return status, err
}

// releaseStreams gives up this process's hold on the command's input and output,
// so that the other end of a pipe notices when the command closes its own.
func (c *Config) releaseStreams() {
	if c.Stdin != nil || c.Stdout != nil {
		c.closeStreams()
		return
	}
	if null, err := unix.Open("/dev/null", unix.O_RDWR|unix.O_CLOEXEC, 0); err == nil {
		_, _ = unix.Dup3(null, 0, 0), unix.Dup3(null, 1, 0)
		unix.Close(null)
	}
}

func (c *Config) closeStreams() {
	_, _ = c.Stdin.Close(), c.Stdout.Close() // harmless on nil, and twice
}

// findProgram returns the absolute path that the shell would run.
func findProgram(name string) (string, error) {
	found, err := exec.LookPath(name)
	switch {
	case errors.Is(err, exec.ErrNotFound):
		return "", fs.ErrNotExist
	case err != nil && !errors.Is(err, exec.ErrDot):
		return "", fmt.Errorf("%s: %w", name, errors.Unwrap(err))
	case filepath.IsAbs(found):
		return found, nil
	}
	here, err := os.Getwd()
	return here + "/" + strings.TrimPrefix(found, "./"), err
}
