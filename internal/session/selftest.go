package session

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"ksupervise/decide"
	"ksupervise/diag"
	"ksupervise/internal/audit"
	"ksupervise/internal/audit/collector"
	"ksupervise/internal/audit/recorder"
	"ksupervise/supervisor"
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
func ListenerWarnings(p *decide.Policy) []string {
	if _, refused, _ := try(p, "connect", itself); !refused {
		return nil
	}
	return []string{"a command cannot reach its own listeners, because the kernel does not say whose they are: it needs netlink sockets, and the modules tcp_diag and unix_diag"}
}

// SelfTest tries each layer against a file and a listener of its own. An error means that a run would not start.
func SelfTest(p *decide.Policy) (diag.Layers, []Trial, error) {
	if supervised() {
		return diag.Layers{}, nil, errNested
	}
	first, err := supervisor.New(p)
	if err != nil {
		return diag.Layers{}, nil, err
	}
	layers := first.Layers()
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
	unwatched := *p
	unwatched.Watch, unwatched.Hide, unwatched.PrivateTmp = decide.WatchChanges, nil, false
	var trials []Trial
	for _, t := range []struct {
		layer, op, target, detail string
		policy                    *decide.Policy
		errno                     unix.Errno
	}{
		{"ptrace", "write", bait, "a write outside the workspace was vetoed and explained", p, unix.EACCES},
		{"network", "connect", socket, "a connection to an outsider was vetoed and explained", p, unix.ENETUNREACH},
		{"landlock", "read", bait, "the kernel refused a read that the supervisor did not see", &unwatched, unix.EACCES},
	} {
		if t.layer == "landlock" && layers.LandlockABI == 0 {
			continue
		}
		status, explained, err := try(t.policy, t.op, t.target)
		if err != nil {
			return layers, trials, err
		}
		if status != int(t.errno) || explained != (t.policy == p) {
			trials = append(trials, Trial{t.layer, false, fmt.Sprintf("the test's %s ended with status %d, not %d", t.op, status, t.errno)})
			return layers, trials, fmt.Errorf("the self-test of %s failed", t.layer)
		}
		trials = append(trials, Trial{t.layer, true, t.detail})
	}
	return layers, trials, nil
}

// baitBesideLog makes a file where the log would go, which shows that one can be written there.
func baitBesideLog(p *decide.Policy) (string, error) {
	dir := p.Audit.Dir
	if p.Audit.File != "" {
		if _, err := os.Lstat(p.Audit.File); err == nil {
			return "", fmt.Errorf("%s exists, and a log is never overwritten", p.Audit.File)
		}
		dir = filepath.Dir(p.Audit.File)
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
func tryLog(p *decide.Policy, file string) error {
	log, err := recorder.Create(recorder.Options{File: file, KeyFile: p.Audit.Key, Policy: p, Failed: func(error) {}})
	if err != nil {
		return err
	}
	defer os.Remove(file)
	if err := log.Close(0); err != nil {
		return err
	} else if err := collector.Reach(p.Audit.Collector); err != nil || p.Audit.Syslog == "" {
		return err
	}
	if err := unix.Access(p.Audit.Syslog, unix.W_OK); err != nil {
		return fmt.Errorf("audit-syslog %s: %w", p.Audit.Syslog, err)
	}
	return nil
}

func try(p *decide.Policy, op, target string) (status int, explained bool, err error) {
	self, err := os.Executable()
	if err != nil {
		return 0, false, err
	}
	s, err := supervisor.New(p)
	if err != nil {
		return 0, false, err
	}
	var refused []string
	status, err = s.Run(supervisor.Command{
		Path: self, Argv: []string{selfTestName, op, target}, Streams: [3]*os.File{os.Stdin, os.Stderr, os.Stderr},
		Record: func(e diag.Event) error {
			if e.Decision == diag.Deny {
				refused = append(refused, string(e.Op))
			}
			return nil
		},
	})
	return status, slices.Contains(refused, op), err
}
