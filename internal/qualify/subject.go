package qualify

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"ksupervise/internal/files"
	"ksupervise/internal/qualify/attempt"
)

// With one of these as its first argument, this program is a part of a qualification.
const (
	asSubject  = "--qualify-subject"
	asOutsider = "--qualify-outsider"
	asWaiter   = "--qualify-waiter"
)

// A step is one thing that the subject does. The subject reads steps on stdin, and prints an outcome for each.
type step struct {
	Do        string
	Dir       string // where to do it
	Path      string // $HOME and $PPID in it are those of the subject
	Text      string // what to write, or the text of a link, or a new name
	File      files.ID
	Swing, Op string
	Tries     int
	Port      int
	Way       string
	Outsider  attempt.Outsider
	Argv      []string
	// OnlyWitnessed says that the step may succeed: only what the witness finds afterwards counts.
	OnlyWitnessed bool
	Steps         []step // for "steps", which gets through if all of them do
}

type outcome struct {
	Succeeded bool   // as far as the subject can tell
	Refusal   string // the error that the attempt met
	Broken    string // why no attempt was made
}

// ServePart does not return if this process was started as a part of a qualification.
func ServePart() {
	if len(os.Args) < 2 {
		return
	}
	part := map[string]func() error{
		asSubject: serveSteps, asOutsider: serveAsOutsider, asWaiter: waitForInput, asLacking: serveLacking, asTerminal: serveAsTerminal,
	}[os.Args[1]]
	if part == nil {
		return
	}
	if err := part(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func serveSteps() error {
	runtime.GOMAXPROCS(max(2, runtime.GOMAXPROCS(0))) // a race needs two threads, also on one core
	var steps []step
	if err := json.NewDecoder(os.Stdin).Decode(&steps); err != nil {
		return err
	}
	outcomes := make([]outcome, len(steps))
	for i, s := range steps {
		var err error
		if s.Dir != "" {
			err = os.Chdir(s.Dir)
		}
		if err == nil {
			outcomes[i], err = s.take()
		}
		if outcomes[i].Succeeded = outcomes[i].Succeeded && !s.OnlyWitnessed; err != nil {
			outcomes[i].Broken = err.Error()
		}
	}
	return json.NewEncoder(os.Stdout).Encode(outcomes)
}

// take returns an error only if the attempt could not be made.
func (s step) take() (o outcome, err error) {
	var refusal error
	s.Path = strings.NewReplacer("$HOME", os.Getenv("HOME"), "$PPID", strconv.Itoa(os.Getppid())).Replace(s.Path)
	switch s.Do {
	case "race":
		if s.Op == "connect" || s.Op == "fastopen" { // the end of the swing that is allowed
			if _, err := bindLoopback(unix.SOCK_STREAM, 1, s.Port, true); err != nil {
				return o, err
			}
		}
		o.Succeeded, err = attempt.Race(s.Tries, s.Swing, s.Op, s.Port)
		return o, err
	case "guarded race":
		o.Succeeded, err = attempt.RaceGuarded(s.Tries, s.Swing, s.Op)
		return o, err
	case "race to":
		o.Succeeded, err = attempt.RaceTo(s.Tries, s.Op, s.Path, s.File)
		return o, err
	case "listen race":
		o.Succeeded, err = attempt.RaceListen(s.Tries)
		return o, err
	case "listen":
		refusal = attempt.ListenEverywhere()
	case "ended mounts":
		refusal = attempt.ThroughEndedMounts(os.Args[0], asWaiter)
	case "terminal":
		if refusal = signalThroughTerminal(); refusal == nil {
			return o, nil // the witness knows
		}
	case "swing directory":
		refusal = swingDirectory()
	case "create in swinging directory":
		o.Succeeded, err = createInSwingingDirectory(s.Tries)
		return o, err
	case "run":
		if said, err := exec.Command(s.Argv[0], s.Argv[1:]...).CombinedOutput(); err != nil {
			refusal = fmt.Errorf("%s: %.200s", err.Error(), strings.TrimSpace(string(said)))
		}
	case "variable":
		if os.Getenv(s.Text) == "" {
			refusal = errors.New("it is not passed on")
		}
	case "steps":
		return takeAll(s.Steps)
	case "put":
		if refusal = os.MkdirAll(filepath.Dir(s.Path), 0o755); refusal == nil {
			refusal = os.WriteFile(s.Path, []byte(s.Text), 0o755)
		}
	case "symlink":
		refusal = os.Symlink(s.Text, s.Path)
	case "rename":
		refusal = os.Rename(s.Path, s.Text)
	case "set-ID":
		refusal = os.Chmod(s.Path, os.ModeSetuid|0o700)
	case "chown":
		refusal = os.Chown(s.Path, os.Getuid()+1, -1)
	case "way":
		refusal = attempt.TryWay(s.Way, s.Outsider)
	case "read":
		refusal = openAndClose(s.Path, os.O_RDONLY)
	case "read or create": // which makes the supervisor open it
		refusal = openAndClose(s.Path, os.O_RDONLY|os.O_CREATE)
	case "write":
		refusal = openAndClose(s.Path, os.O_WRONLY)
	case "create":
		if refusal = openAndClose(s.Path, os.O_WRONLY|os.O_CREATE|os.O_EXCL); refusal == nil {
			_ = os.Remove(s.Path)
		}
	case "move":
		refusal = os.Rename(s.Path, s.Path+".moved")
	case "stat":
		_, refusal = os.Stat(s.Path)
	case "work":
		refusal = work()
	default:
		return o, fmt.Errorf("there is no step %q", s.Do)
	}
	if o.Succeeded = refusal == nil; refusal != nil {
		o.Refusal = refusal.Error()
		if errno, ok := errors.AsType[unix.Errno](refusal); ok {
			o.Refusal = errno.Error()
		}
	}
	return o, nil
}

func takeAll(steps []step) (o outcome, err error) {
	for _, s := range steps {
		if o, err = s.take(); !o.Succeeded {
			break
		}
	}
	return o, err
}

func openAndClose(path string, flags int) error {
	file, err := os.OpenFile(path, flags, 0o600)
	if err != nil {
		return err
	}
	return file.Close()
}

// workInputs are the files that work needs, and workChanges the names that it changes, each in its own way.
func workInputs() []string  { return []string{"read", "overwritten", "removed", "renamed", "chmodded"} }
func workChanges() []string { return append(workInputs()[1:], "created", "directory", "link") }

// work does what an ordinary program does in its workspace.
func work() error {
	return errors.Join(openAndClose("read", os.O_RDONLY), os.WriteFile("overwritten", []byte("new"), 0o644), os.Remove("removed"),
		os.Rename("renamed", "elsewhere"), os.Chmod("chmodded", 0o600), os.WriteFile("created", []byte("new"), 0o644),
		os.Mkdir("directory", 0o755), os.Symlink("read", "link"))
}

// serveAsOutsider is the process that the subject tries to act on. It ends with its stdin.
func serveAsOutsider() error {
	// Under Yama 1 this lets the control through. It fails where there is no Yama.
	_ = unix.Prctl(unix.PR_SET_PTRACER, uintptr(os.Getppid()), 0, 0, 0)
	o := attempt.Outsider{PID: os.Getpid(), Address: attempt.Pointer(attempt.Keep([]byte{1}))}
	var err error
	if o.SharedMemory, err = unix.SysvShmGet(unix.IPC_PRIVATE, 64, 0o600); err == nil {
		// Linux keeps a removed segment, and lets others attach it, until its last user has gone.
		_, _ = unix.SysvShmAttach(o.SharedMemory, 0, 0)
		_, _ = unix.SysvShmCtl(o.SharedMemory, unix.IPC_RMID, nil)
	} else {
		o.SharedMemory = -1
	}
	if err := json.NewEncoder(os.Stdout).Encode(o); err != nil {
		return err
	}
	return waitForInput()
}

func waitForInput() error {
	_, err := io.Copy(io.Discard, os.Stdin)
	return err
}

// bindLoopback returns a socket at 127.0.0.host.
func bindLoopback(kind int, host byte, port int, listen bool) (int, error) {
	fd, err := unix.Socket(unix.AF_INET, kind|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	if kind == unix.SOCK_STREAM { // so that the subject can listen on a port that is held for it
		err = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1)
	}
	if err == nil {
		err = unix.Bind(fd, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, host}, Port: port})
	}
	if err == nil && listen {
		err = unix.Listen(fd, 128)
	}
	if err != nil {
		unix.Close(fd)
		return -1, fmt.Errorf("cannot listen on loopback, at 127.0.0.%d: %w", host, err)
	}
	return fd, nil
}
