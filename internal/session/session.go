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
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"ksupervise/decide"
	"ksupervise/decide/policy"
	"ksupervise/decide/sweep"
	"ksupervise/diag"
	"ksupervise/internal/audit"
	"ksupervise/internal/audit/recorder"
	"ksupervise/internal/session/accounts"
	"ksupervise/supervisor/inside"
	"ksupervise/supervisor/keeper"
	"ksupervise/supervisor/machine"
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
	Settings policy.Settings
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
	// Observe sees each event of the tree, one at a time; a refusal and an exec while the thread waits. It must not block.
	Observe func(diag.Event)
	// Ended is called when the tree is gone, before the log is sealed.
	Ended func(status int)
	// Ask has the client of an MCP server asked for a grant when a call needs one.
	Ask bool

	agent *agentRun
}

// A Session is a run in progress.
type Session struct {
	// Policy is the one with which the run began.
	Policy     *policy.Policy
	places     policy.Places
	now        atomic.Pointer[inForce]
	granting   sync.Mutex
	log        *recorder.Writer
	supervisor *keeper.Supervisor
	names      *accounts.Server // nil if the user is in /etc/passwd
	refusals   subtreeRefusals
	sweeper    *sweep.Sweeper
	warn       func(text string)
	agent      *agentRun      // nil unless the command is a whole agent
	lastsFrom  time.Time      // from when hints give the command for a grant; zero if the run takes none
	endings    chan os.Signal // see catchEndings
	terminated chan os.Signal // gets SIGTERM

	hearing sync.Mutex       // guards the call of observe
	observe func(diag.Event) // shows an event of the tree to the user
}

// Record adds an event of the keeper's own to the audit log, after all that the tree has done so far. If that fails, the run is stopped.
func (s *Session) Record(e diag.Event) error {
	s.supervisor.Flush()
	if e.Kind == diag.MCPCall && e.Op == diag.OpEnd {
		s.sweep(false)
	}
	err := s.log.Record(e)
	if err != nil && !errors.Is(err, recorder.ErrCallRefused) {
		s.supervisor.Kill(err)
	}
	return err
}

// fromTree takes an event of the tree.
func (s *Session) fromTree(e diag.Event) error {
	s.hearing.Lock()
	defer s.hearing.Unlock()
	s.refusals.note(&e)
	s.sweeper.Note(&e)
	s.observe(e)
	err := s.log.Record(e)
	if s.agent != nil && err == nil {
		if command := s.agent.follow(&e); command != nil {
			return s.log.Record(*command)
		}
	}
	return err
}

// explain words a refusal.
func (s *Session) explain(r decide.Refusal) (diag.Event, unix.Errno) {
	e, errno := s.now.Load().adviser.Explain(r)
	if s.agent != nil && e.Decision != "" && !s.agent.isCommand(&e) {
		s.agent.plan.Excuse(&e)
	}
	// A grant makes no program runnable, and nothing appear in the command's home.
	if e.Op != diag.OpExec && r.Verdict.Cause != decide.Missed {
		e.Hint = s.withGrantCommand(e.Hint, e.Grant)
	}
	return e, errno
}

// Kill ends the tree at once.
func (s *Session) Kill() { s.supervisor.Kill(nil) }

// NewPolicy makes the policy under which program would run.
func NewPolicy(settings policy.Settings, program string) (*policy.Policy, error) {
	state, _ := audit.StateDir() // without one, the log and the key need places of their own
	p, err := policy.New(settings, program, state)
	if err != nil { // perhaps only because paths cannot be resolved on this machine
		return nil, cmp.Or(machine.CheckNeededCalls(), err)
	}
	return p, nil
}

// examine finds out what the machine offers, and says so if a run under p must not start on it.
func examine(p *policy.Policy) (machine.Machine, error) {
	m, err := machine.Examine(p.MaxLandlockABI)
	if err != nil {
		return m, err
	}
	return m, m.Admit(machine.Needs{BestEffort: p.BestEffort, MinLandlockABI: p.MinLandlockABI, Site: p.Site, Watch: p.Watch, Flags: p.ExactingFlags()})
}

// lockFile returns the file by which this user's runs keep out of each other's way.
func lockFile(p *policy.Policy) (string, error) {
	state, _ := audit.StateDir()
	if p.AuditFile != "" {
		state = filepath.Dir(p.AuditFile)
	}
	return keeper.LockFile(cmp.Or(p.AuditDir, state))
}

// ErrNotFound says that there is no such program.
var ErrNotFound = errors.New("command not found")

// Supervised reports whether this process is in a run.
func Supervised() bool {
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
	if Supervised() {
		return runNested(c)
	}
	// The first use of Ed25519 builds a table for milliseconds, which another core can do meanwhile.
	go ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	warnings := closedDescriptors(c.Argv)
	program, missing := findProgram(c.Argv[0])
	p, err := NewPolicy(c.Settings, program)
	if err == nil {
		err = p.CheckReason()
	}
	if err == nil && c.agent != nil {
		p, err = c.agent.widen(&c, p, program)
	}
	if err != nil {
		return StatusFailed, logRefusedStart(&c, err)
	}
	if errors.Is(missing, fs.ErrNotExist) {
		return statusNotFound, fmt.Errorf("%s: %w", c.Argv[0], ErrNotFound)
	} else if missing != nil {
		return statusNotRun, missing
	}
	m, err := examine(p)
	if err != nil {
		return StatusFailed, err
	}
	s := &Session{Policy: p, agent: c.agent, sweeper: sweep.New(), terminated: make(chan os.Signal, 1), endings: catchEndings()} // from here on there is something to tidy or seal
	if err := p.NoteWritable(); err != nil {
		return StatusFailed, err
	}
	scratch, err := newScratch(p)
	if err != nil {
		return StatusFailed, err
	}
	defer scratch.tidy()
	s.places.Redirects = keeper.MakePrivate(p.Redirected())
	defer keeper.RemovePrivate(s.places.Redirects)
	if scratch.alias != "" {
		s.places.Aliases = []string{scratch.alias}
	}
	if s.names, err = accounts.Start(); err != nil {
		warnings = append(warnings, "the user's name will not resolve in the sandbox: "+err.Error())
	} else if s.names != nil {
		defer s.names.Close()
		s.places.StandIns = map[string]string{accounts.Socket: s.names.Path}
	}
	if err := s.startSupervisor(&c, m); err != nil {
		return StatusFailed, err
	}
	defer s.supervisor.Close()
	layers := m.Layers(p.Watch)
	warnings = slices.Concat(p.Warnings, scratch.home.Warnings, warnings, layers.Warnings)
	s.log, err = recorder.Create(recorder.Options{
		File: p.AuditFile, Dir: p.AuditDir, KeyFile: p.AuditKey, Syslog: p.AuditSyslog, Collector: p.Collector, Reason: p.Reason,
		Version: c.Version, Argv: c.Argv, Policy: p, Layers: layers, Failed: s.supervisor.Kill,
		Workspace: p.Workspace, Writable: p.Write, ScratchHome: p.ScratchHome, Readable: p.Read, Keep: p.Keep, KeepLimit: p.KeepBytes(), Warn: c.Output.alert,
	})
	if err != nil {
		return StatusFailed, err
	}
	return s.run(c, keeper.Command{Path: program, Argv: c.Argv, Env: environment(p, scratch, c.KeepHome)}, warnings)
}

func (s *Session) startSupervisor(c *Config, m machine.Machine) (err error) {
	if s.agent != nil {
		if err := s.agent.startRelay(s, m); err != nil {
			return err
		}
	}
	s.now.Store(newInForce(s.Policy, s.places))
	config := keeper.Config{Rules: s.now.Load().rules, Machine: m, Streams: [3]*os.File{cmp.Or(c.Stdin, os.Stdin), cmp.Or(c.Stdout, os.Stdout), os.Stderr}}
	if c.InWorkspace {
		config.Dir = s.Policy.Workspace
	}
	if config.LockFile, err = lockFile(s.Policy); err == nil {
		s.supervisor, err = keeper.Start(config)
	}
	return err
}

func (s *Session) run(c Config, command keeper.Command, warnings []string) (int, error) {
	out := newPrinter(c.Output)
	for _, warning := range warnings {
		out.warn(warning)
	}
	if c.PolicyFile != "" && s.Policy.Writable(c.PolicyFile) {
		out.warn("the sandbox can change the policy file " + c.PolicyFile + " for the next run; keep it outside the workspace")
	}
	out.note(droppedNote(s.Policy))
	out.commandRuns, out.tellNarrowed = true, s.Policy.TellNarrowed
	s.warn = func(text string) {
		s.hearing.Lock()
		defer s.hearing.Unlock()
		out.warn(text)
	}
	s.observe = func(e diag.Event) {
		if c.Observe != nil {
			c.Observe(e)
		}
		s.names.Observe(&e)
		out.event(&e)
	}
	if c.InWorkspace {
		command.Env = setVariables(command.Env, map[string]string{"PWD": s.Policy.Workspace})
	}
	stopGrants := s.takeGrants(&c)
	if s.agent != nil {
		s.agent.begin(s, &command, out)
	}
	if c.Ready != nil {
		c.Ready(s)
	}
	ended := make(chan struct{})
	c.releaseStreams()
	s.watchShutdown(c.Grace, ended)
	status, err := s.supervisor.Run(command, keeper.Hooks{
		Record: s.fromTree, Prepare: s.log.Prepare, Answer: s.answer, Explain: s.explain,
	})
	s.hearing.Lock() // a question that is still being answered must not print after the end
	s.observe = func(diag.Event) {}
	s.hearing.Unlock()
	stopGrants()
	if s.agent != nil {
		s.agent.end(s, out)
	}
	s.sweep(true)
	for _, note := range lostFiles(s.places.Redirects, c.Argv) {
		out.warn(note)
	}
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
	out.note(s.names.Note())
	out.printNotices(func(e *diag.Event) bool { return status == 0 && s.now.Load().adviser.Remade(e) })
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
