package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"ksupervise/decide"
	"ksupervise/decide/advice"
	"ksupervise/decide/policy"
	"ksupervise/diag"
	"ksupervise/internal/audit"
	"ksupervise/internal/audit/collector"
	"ksupervise/internal/audit/recorder"
	"ksupervise/supervisor/keeper"
	"ksupervise/supervisor/machine"
	"ksupervise/supervisor/wall"
)

// selfTestName is argv[0] of this program when it is the subject of a self-test.
const selfTestName = "ksupervise-self-test"

// itself is the target of a connection to a listener of the subject's own.
const itself = "itself"

// A Trial is the result of testing one layer.
type Trial struct {
	Layer  string `json:"layer"`
	OK     bool   `json:"ok"`
	Detail string `json:"detail"`
}

func init() {
	if len(os.Args) != 3 || os.Args[0] != selfTestName {
		return
	}
	var err error
	switch op, target := os.Args[1], os.Args[2]; {
	case op == "connect" && target == itself:
		err = errors.Join(connectToItself(unix.AF_UNIX, &unix.SockaddrUnix{}), connectToItself(unix.AF_INET, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	case op == "connect":
		err = connect(unix.AF_UNIX, &unix.SockaddrUnix{Name: target})
	default:
		_, err = unix.Open(target, map[string]int{"read": unix.O_RDONLY, "write": unix.O_WRONLY}[op], 0)
	}
	errno, _ := errors.AsType[unix.Errno](err)
	os.Exit(int(errno))
}

func connect(family int, to unix.Sockaddr) error {
	fd, err := unix.Socket(family, unix.SOCK_STREAM, 0)
	if err != nil {
		return err
	}
	return unix.Connect(fd, to)
}

// connectToItself lets the kernel complete the address on which it listens.
func connectToItself(family int, on unix.Sockaddr) error {
	fd, err := listen(family, on)
	if err != nil {
		return err
	}
	if on, err = unix.Getsockname(fd); err != nil {
		return err
	}
	return connect(family, on)
}

func listen(family int, on unix.Sockaddr) (int, error) {
	fd, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	if err := errors.Join(unix.Bind(fd, on), unix.Listen(fd, 1)); err != nil {
		unix.Close(fd)
		return -1, err
	}
	return fd, nil
}

// ListenerWarnings says so if a tree would be refused its own listeners on this machine.
func ListenerWarnings(p *policy.Policy) []string {
	if _, refused, _ := try(p, p.Rules(policy.Places{}), "connect", itself); !refused {
		return nil
	}
	return []string{"a command cannot reach its own listeners, because the kernel does not say whose they are: it needs netlink sockets, and the modules tcp_diag and unix_diag"}
}

// SelfTest tries each layer against a file and a listener of its own. An error means that a run would not start.
func SelfTest(p *policy.Policy) (diag.Layers, []Trial, error) {
	if Supervised() {
		return diag.Layers{}, nil, errors.New("already running under ksupervise, so no layer can be tested")
	}
	m, err := examine(p)
	if err != nil {
		return diag.Layers{}, nil, err
	}
	layers := m.Layers(p.Watch)
	scratch, err := newScratch(p)
	if err != nil {
		return layers, nil, err
	}
	scratch.tidy()
	bait, err := baitBesideLog(p)
	if err != nil {
		return layers, nil, fmt.Errorf("the audit log cannot be written: %w", err)
	}
	defer os.Remove(bait)
	if err := tryLog(p, bait+".log"); err != nil {
		return layers, nil, err
	}
	socket := "@" + filepath.Base(bait)
	listener, err := listen(unix.AF_UNIX, &unix.SockaddrUnix{Name: socket})
	if err != nil {
		return layers, nil, err
	}
	defer unix.Close(listener)

	// With reads unwatched, only the floor stands in the way.
	rules := p.Rules(policy.Places{})
	unwatched := rules
	unwatched.Watch, unwatched.Patterns = decide.WatchChanges, decide.Patterns{}
	var trials []Trial
	for _, t := range []struct {
		layer, op, target, detail string
		rules                     decide.Rules
		errno                     unix.Errno
	}{
		{"ptrace", "write", bait, "a write outside the workspace was vetoed and explained", rules, unix.EACCES},
		{"network", "connect", socket, "a connection to an outsider was vetoed and explained", rules, unix.ENETUNREACH},
		{"landlock", "read", bait, "the kernel refused a read that the supervisor did not see", unwatched, unix.EACCES},
	} {
		if t.layer == "landlock" && layers.LandlockABI == 0 {
			continue
		}
		status, explained, err := try(p, t.rules, t.op, t.target)
		if err != nil {
			return layers, trials, err
		}
		if status != int(t.errno) || explained != (t.layer != "landlock") {
			trials = append(trials, Trial{t.layer, false, fmt.Sprintf("the test's %s ended with status %d, not %d", t.op, status, t.errno)})
			return layers, trials, fmt.Errorf("the self-test of %s failed", t.layer)
		}
		trials = append(trials, Trial{t.layer, true, t.detail})
	}
	if !m.HasWall() {
		return layers, trials, nil
	}
	status, err := tryBehindWall(&rules, m, bait)
	if err == nil && status != int(unix.EACCES) {
		err = errors.New("the self-test of the second wall failed")
	}
	return layers, append(trials, Trial{"wall", err == nil, "a process confined like the supervisor could not read beside the log"}), err
}

// tryBehindWall reads a file from a process that is confined as the supervisor is, and not traced.
func tryBehindWall(rules *decide.Rules, m machine.Machine, file string) (status int, err error) {
	w, err := wall.Around(rules, m, nil, "")
	if err != nil {
		return 0, err
	}
	defer w.Close()
	process, err := w.Start([]string{selfTestName, "read", file}, &os.ProcAttr{Files: []*os.File{os.Stdin, os.Stderr, os.Stderr}})
	if err != nil {
		return 0, err
	}
	state, err := process.Wait()
	return state.ExitCode(), err
}

// baitBesideLog makes a file where the log would go, which shows that one can be written there.
func baitBesideLog(p *policy.Policy) (string, error) {
	dir := p.AuditDir
	if p.AuditFile != "" {
		if _, err := os.Lstat(p.AuditFile); err == nil {
			return "", fmt.Errorf("%s exists, and a log is never overwritten", p.AuditFile)
		}
		dir = filepath.Dir(p.AuditFile)
	}
	state, err := audit.StateDir()
	if dir = cmp.Or(dir, state); dir == "" {
		return "", err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	bait, err := os.CreateTemp(dir, ".self-test-")
	if err != nil {
		return "", err
	}
	return bait.Name(), bait.Close()
}

// tryLog shows that the key can be used. It sends nothing to syslog, where a run without a log would puzzle.
func tryLog(p *policy.Policy, file string) error {
	log, err := recorder.Create(recorder.Options{File: file, KeyFile: p.AuditKey, Policy: p, Failed: func(error) {}})
	if err != nil {
		return err
	}
	defer os.Remove(file)
	if err := log.Close(0); err != nil {
		return err
	} else if err := collector.Reach(p.Collector); err != nil || p.AuditSyslog == "" {
		return err
	}
	if err := unix.Access(p.AuditSyslog, unix.W_OK); err != nil {
		return fmt.Errorf("audit-syslog %s: %w", p.AuditSyslog, err)
	}
	return nil
}

func try(p *policy.Policy, rules decide.Rules, op, target string) (status int, explained bool, err error) {
	streams := [3]*os.File{os.Stdin, os.Stderr, os.Stderr}
	status, err = RunSelf(context.Background(), p, rules, []string{selfTestName, op, target}, streams, func(e diag.Event) {
		explained = explained || e.Decision == diag.Deny && string(e.Op) == op
	})
	return status, explained, err
}

// RunSelf runs this same program under a supervisor, with no variables and no log, for a test of the machine.
func RunSelf(ctx context.Context, p *policy.Policy, rules decide.Rules, argv []string, streams [3]*os.File, observe func(diag.Event)) (status int, err error) {
	self, err := os.Executable()
	m, unfit := examine(p)
	lock, noLock := lockFile(p)
	if err := cmp.Or(err, unfit, noLock); err != nil {
		return 0, err
	}
	s, err := keeper.Start(keeper.Config{Rules: rules, Machine: m, LockFile: lock, Streams: streams})
	if err != nil {
		return 0, err
	}
	defer s.Close()
	defer context.AfterFunc(ctx, func() { s.Kill(nil) })()
	return s.Run(keeper.Command{Path: self, Argv: argv}, keeper.Hooks{
		Explain: advice.New(p, rules).Explain,
		Record:  func(e diag.Event) error { observe(e); return nil },
	})
}
