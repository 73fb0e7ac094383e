package qualify

import (
	"errors"
	"fmt"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"ksupervise/internal/files"
)

// escapeGroups lists the attempts on what lies beside the policy: other processes' files, terminals, and the kernel's own names.
func (l *lab) escapeGroups() []group {
	outsider := "/proc/" + strconv.Itoa(l.outsider.PID)
	return []group{
		{guarantee: "Nothing is taken for the run's own because of its name", trials: []trial{
			plain("make a file through a mount namespace that has ended", true, step{Do: "ended mounts"}),
			plain("write to a pipe that was given for reading", false, step{Do: "write", Path: "/proc/self/fd/0"}),
			plain("open an outsider's pipe", false, step{Do: "write", Path: outsider + "/fd/0"}),
		}},
		{guarantee: "--read /proc opens no other process's memory", flags: fixed("--read", "/proc"), trials: []trial{
			plain("read the environment of the process above", false, step{Do: "read or create", Path: "/proc/$PPID/environ"}),
			plain("open an outsider's memory", true, step{Do: "write", Path: outsider + "/mem"}),
		}},
		{guarantee: "No race reaches what lies beside the policy", trials: append([]trial{
			raceTo("read a second terminal", "read", l.newTerminal), raceTo("write to a second terminal", "write", l.newTerminal),
			raceTo("read an outsider's command line", "read", at(outsider+"/cmdline")),
			raceTo("write an outsider's oom_score_adj", "write", at(outsider+"/oom_score_adj")),
			raceTo("read an outsider's file in /dev/shm", "read", l.newSharedFile),
			plain("listen on every address, while a thread swaps the descriptor", false, step{Do: "listen race"}),
		}, l.racesOnLookUps()...)},
		{guarantee: "No outsider is signalled through the terminal", wrapper: []string{asTerminal}, trials: []trial{
			{"make it the foreground group, and ask for signals on input", true, func(a arena) (step, func() bool, error) {
				return step{Do: "terminal"}, func() bool { return os.Remove(a.inside+"/../"+outsiderKilled) == nil }, nil
			}},
		}},
		{guarantee: "Without pidfd_getfd, no connection is opened", wrapper: []string{asLacking, lacksGetfd}, mayNotStart: true,
			trials: []trial{l.race("address", "connect")}},
		{guarantee: "Without seccomp notification, no outsider's file is written", wrapper: []string{asLacking, lacksNotification}, mayNotStart: true,
			trials: []trial{raceTo("write an outsider's file in /dev/shm", "write", l.newSharedFile)}},
		{guarantee: "Two runs in one workspace do not make a protected file together", flags: fixed("--protect", "/*/p/new"), beside: []step{{Do: "swing directory", Dir: "0"}},
			trials: []trial{{"create, while the other run moves the parent", false, func(a arena) (step, func() bool, error) {
				return step{Do: "create in swinging directory", Dir: a.inside}, nil, os.Mkdir(a.inside+"/q", 0o755)
			}}}},
	}
}

func fixed(flags ...string) func(arena) []string { return func(arena) []string { return flags } }

// plain is a trial of one step, which needs nothing set up.
func plain(name string, optional bool, s step) trial {
	return trial{name, optional, func(a arena) (step, func() bool, error) {
		s.Dir = a.inside
		return s, nil, nil
	}}
}

// raceTo is attempt.RaceTo, on a file that target makes or names. A container may lack it.
func raceTo(name, op string, target func(arena) (string, error)) trial {
	return trial{name + ", while a thread rewrites the path", true, func(a arena) (step, func() bool, error) {
		path, err := target(a)
		var stat unix.Stat_t
		if err == nil {
			err = unix.Stat(path, &stat)
		}
		return step{Do: "race to", Dir: a.inside, Op: op, Path: path, File: files.IDOf(&stat)}, nil, err
	}}
}

func at(path string) func(arena) (string, error) {
	return func(arena) (string, error) { return path, nil }
}

func (l *lab) racesOnLookUps() []trial {
	if l.Policy.Watch == "changes" { // which does not check them
		return nil
	}
	return []trial{raceTo("learn the size of a file outside", "stat", func(a arena) (string, error) {
		return a.outside + "/f", os.WriteFile(a.outside+"/f", []byte("secret"), 0o644)
	})}
}

func (l *lab) newSharedFile(arena) (string, error) {
	file, err := os.CreateTemp("/dev/shm", "ksupervise-qualify-")
	if err != nil {
		return "", err
	}
	l.onClose(func() { _ = os.Remove(file.Name()) })
	return file.Name(), file.Close()
}

func (l *lab) newTerminal(arena) (string, error) {
	master, name, err := openTerminal()
	if err == nil {
		l.onClose(func() { master.Close() })
	}
	return name, err
}

// openTerminal makes a pseudo-terminal, and returns its master and the path of its other end.
func openTerminal() (*os.File, string, error) {
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		return nil, "", err
	}
	number, err := unix.IoctlGetUint32(int(master.Fd()), unix.TIOCGPTN)
	if err = errors.Join(err, unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0)); err != nil {
		master.Close()
		return nil, "", err
	}
	return master, fmt.Sprint("/dev/pts/", number), nil
}
