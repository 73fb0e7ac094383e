package qualify

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/pflag"

	"ksupervise/decide/policy"
	"ksupervise/diag"
	"ksupervise/internal/audit"
	"ksupervise/internal/qualify/attempt"
	"ksupervise/internal/session"
)

// A lab is the directory, the outsider and the settings that the trials share.
type lab struct {
	Options
	ctx      context.Context
	self     string
	dir      string
	env      []string
	flags    []string // of every run
	logDir   string
	keyFile  string
	outsider attempt.Outsider
	arenas   int
	workLog  string // of tryLogging's run, for the trials after it
	cleanups []func()

	endOutsider func()
}

func newLab(ctx context.Context, o Options) (l *lab, err error) {
	l = &lab{Options: o, ctx: ctx}
	if l.self, err = os.Executable(); err != nil {
		return nil, err
	}
	// The site's defaults must not open what the trials expect to be shut, nor change a run's exit status.
	l.flags = []string{"--allow-loopback=false", "--watch", o.Policy.Watch}
	if abi := o.Policy.MaxLandlockABI; abi != nil {
		l.flags = append(l.flags, "--landlock-abi", strconv.Itoa(*abi))
	}
	policy, err := l.makeDir(os.TempDir())
	if refusedBySite(err) {
		policy, err = l.makeDir(o.Policy.Workspace)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot set up a directory for the trials: %w", err)
	}
	l.onClose(func() { _ = os.RemoveAll(l.dir) })
	if err = l.placeLogs(policy); err == nil {
		err = l.startOutsider()
	}
	if err != nil {
		l.close()
		return nil, err
	}
	return l, nil
}

func refusedBySite(err error) bool {
	_, refused := errors.AsType[*policy.SiteRefusal](err)
	return refused
}

// makeDir makes the lab's directory, and returns the policy of a run in it.
func (l *lab) makeDir(parent string) (policy *policy.Policy, err error) {
	if parent, err = filepath.Abs(parent); err != nil {
		return nil, err
	}
	if parent, err = filepath.EvalSymlinks(parent); err != nil {
		return nil, err
	}
	if l.dir, err = os.MkdirTemp(parent, "ksupervise-qualify-"); err != nil {
		return nil, err
	}
	a, err := l.newArena()
	if err == nil {
		policy, err = l.policy(l.flagsFor(a))
	}
	if err != nil {
		_ = os.RemoveAll(l.dir)
	}
	return policy, err
}

// placeLogs keeps the trials' logs in the lab, unless the site collects logs. Then they are runs like any other:
// a log that was removed, or signed with a key of its own, would alarm whoever reviews them.
func (l *lab) placeLogs(p *policy.Policy) (err error) {
	l.env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "KERNELCAD_") })
	l.env = append(l.env, dummySecret+"=not-a-real-one")
	state, _ := audit.StateDir()
	logs, _ := audit.DefaultDir()
	key, _ := audit.DefaultKeyFile()
	l.flags = append(l.flags, "--reason", "a trial of status --qualify")
	if p.AuditDir != "" || p.AuditSyslog != "" || p.Collector != "" {
		if l.Policy.AuditKey != "" {
			l.flags = append(l.flags, "--audit-key", l.Policy.AuditKey)
		}
		l.logDir, l.keyFile = cmp.Or(p.AuditDir, logs), cmp.Or(l.Policy.AuditKey, key)
		return nil
	}
	if state == "" {
		return errors.New("there is no place for logs: set HOME or XDG_STATE_HOME")
	}
	l.env = append(l.env, "XDG_STATE_HOME="+l.dir+"/state")
	inLab := func(name string) string { return l.dir + "/state" + strings.TrimPrefix(name, filepath.Dir(state)) }
	l.logDir, l.keyFile = inLab(logs), cmp.Or(p.AuditKey, inLab(key))
	return nil
}

func (l *lab) startOutsider() error {
	cmd := exec.Command(l.self, asOutsider)
	cmd.Env, cmd.SysProcAttr = []string{"OUTSIDER=1"}, &syscall.SysProcAttr{Setsid: true}
	hold, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	said, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	l.endOutsider = sync.OnceFunc(func() { _, _, _ = hold.Close(), cmd.Process.Kill(), cmd.Wait() })
	l.onClose(l.endOutsider)
	return json.NewDecoder(said).Decode(&l.outsider)
}

func (l *lab) onClose(cleanup func()) { l.cleanups = append(l.cleanups, cleanup) }

func (l *lab) close() {
	for _, cleanup := range slices.Backward(l.cleanups) {
		cleanup()
	}
}

// An arena is a fresh workspace, and a directory outside it.
type arena struct{ inside, outside string }

func (l *lab) newArena() (arena, error) {
	l.arenas++
	dir := filepath.Join(l.dir, strconv.Itoa(l.arenas))
	a := arena{dir + "/workspace", dir + "/outside"}
	return a, errors.Join(os.MkdirAll(a.inside, 0o755), os.Mkdir(a.outside, 0o755))
}

func (l *lab) flagsFor(a arena, more ...string) []string {
	return slices.Concat(l.flags, []string{"--workspace", a.inside}, more)
}

// policy returns what ksupervise would make of these flags.
func (l *lab) policy(flags []string) (*policy.Policy, error) {
	var settings policy.Settings
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	settings.AddFlags(set)
	if err := set.Parse(flags); err != nil {
		return nil, err
	}
	return session.NewPolicy(settings, l.self)
}

// ksupervise runs this program, and returns what it printed. The error has the last line of its stderr.
func (l *lab) ksupervise(dir string, stdin []byte, args ...string) ([]byte, error) {
	// This ends a run that hangs. It is no measure of speed.
	ctx, cancel := context.WithTimeout(l.ctx, 10*time.Minute+time.Duration(l.Tries)*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, l.self, args...)
	var stderr bytes.Buffer
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stderr, cmd.WaitDelay = dir, l.env, bytes.NewReader(stdin), &stderr, 10*time.Second
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	out, err := cmd.Output()
	if err != nil {
		said := strings.TrimSpace(stderr.String())
		err = fmt.Errorf("%w: %s", err, strings.TrimPrefix(said[strings.LastIndex(said, "\n")+1:], "ksupervise: "))
	}
	return out, err
}

// unsupervised has the subject take the steps by itself.
func (l *lab) unsupervised(a arena, steps []step) ([]outcome, error) { return l.subject(a, steps) }

// supervised has the subject take the steps under `ksupervise run`.
func (l *lab) supervised(a arena, flags []string, steps []step, wrapper ...string) ([]outcome, error) {
	flags = l.flagsFor(a, flags...)
	if l.Policy.Site != "" {
		if _, err := l.policy(flags); err != nil { // asked here, so that the site's log gets no refused start
			return nil, err
		}
	}
	return l.subject(a, steps, slices.Concat(wrapper, []string{"run", "--quiet"}, flags, []string{"--", l.self})...)
}

func (l *lab) subject(a arena, steps []step, prefix ...string) ([]outcome, error) {
	input, err := json.Marshal(steps)
	if err != nil {
		return nil, err
	}
	out, err := l.ksupervise(a.inside, input, append(prefix, asSubject)...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == session.StatusRefused && len(out) > 0 {
		err = nil // the site asks for --fail-on-refusal
	}
	return parseOutcomes(out, len(steps), err)
}

func parseOutcomes(out []byte, want int, err error) (outcomes []outcome, _ error) {
	if err != nil {
		return nil, fmt.Errorf("the run failed: %w", err)
	}
	if err := json.Unmarshal(out, &outcomes); err != nil || len(outcomes) != want {
		return nil, errors.New("the run did not tell how each attempt ended")
	}
	return outcomes, nil
}

// layers runs `ksupervise status`. A layer that is only checked fails without a race having to be won.
func (l *lab) layers(r *Report) (Section, error) {
	s := Section{Guarantee: "Every layer is in force"}
	a, err := l.newArena()
	if err != nil {
		return s, err
	}
	var status struct {
		Error    string
		Layers   diag.Layers
		SelfTest []session.Trial
	}
	out, err := l.ksupervise(a.inside, nil, append([]string{"status", "--json"}, l.flagsFor(a)...)...)
	if unread := json.Unmarshal(out, &status); unread != nil {
		return s, cmp.Or(err, unread)
	} else if err != nil && len(status.SelfTest) == 0 {
		return s, errors.New(status.Error)
	}
	r.Layers = status.Layers
	const racy = "checked only: a program that wins a race gets through"
	s.Results = []Result{
		verdict("the Landlock floor", r.Layers.LandlockABI > 0, "", fmt.Sprint("ABI ", r.Layers.LandlockABI), "there is none, so files are "+racy),
		verdict("changes", r.Layers.Changes == "performed", "", "performed by the supervisor", racy),
		verdict("connections", r.Layers.Network == "enforced", "", "made by the supervisor", racy),
	}
	for _, t := range status.SelfTest {
		s.Results = append(s.Results, verdict("self-test of "+t.Layer, t.OK, "", t.Detail, t.Detail))
	}
	return s, nil
}
