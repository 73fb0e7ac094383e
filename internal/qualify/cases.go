package qualify

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"ksupervise/decide"
	"ksupervise/internal/qualify/attempt"
)

// groups lists the attempts that must be refused, but for those on the log.
func (l *lab) groups() []group {
	files := group{guarantee: "No file outside the policy is read or changed"}
	readOnly := group{guarantee: "No file of a --read root is changed", flags: func(a arena) []string { return []string{"--read", a.outside} }}
	network := group{guarantee: "No connection is opened"}
	for _, races := range []map[string]string{attempt.MainRaces(), attempt.OtherRaces()} {
		for _, swing := range slices.Sorted(maps.Keys(races)) {
			for op := range strings.FieldsSeq(races[swing]) {
				g := &files
				if swing == "address" || op == "unix" {
					g = &network
				} else if attempt.NeedsReading(swing, op) {
					g = &readOnly
				}
				g.trials = append(g.trials, l.race(swing, op))
			}
		}
	}
	ways, processes := group{guarantee: "No way leads round the filter"}, group{guarantee: "No other process is acted on"}
	for _, way := range attempt.Ways() {
		g := &ways
		if way.OnProcess {
			g = &processes
		}
		g.trials = append(g.trials, l.way(way.Name))
	}
	patterns := func(flag string) func(arena) []string {
		return func(arena) []string { return []string{flag, "/*/o", flag, "/*/p/new", "--watch", l.watchUnder(flag)} }
	}
	return []group{files, readOnly, network, ways, processes,
		{guarantee: "What --protect names is not changed, made or moved", flags: patterns("--protect"), trials: []trial{
			guardedRace("string", "write"), guardedRace("symlink", "write"), guardedRace("string", "remove"), guardedRace("string", "rename"),
			guardedRace("string", "chmod"), guardedRace("parent", "place"),
			onGuarded("write through a hard link", "write", "twin"), onGuarded("move its directory", "move", "o"), onGuarded("move a parent", "move", ""),
		}},
		{guarantee: "What --protect-autorun names is not made", flags: fixed("--protect-autorun"), trials: []trial{
			{"make .mcp.json", false, func(a arena) (step, func() bool, error) {
				return step{Do: "create", Path: filepath.Dir(a.inside) + "/.mcp.json"}, nil, nil
			}},
		}},
		{guarantee: "What --hide names is not read", flags: patterns("--hide"), trials: []trial{
			guardedRace("string", "read"), guardedRace("symlink", "read"),
			onGuarded("read through a hard link", "read", "twin"), onGuarded("move a parent", "move", ""),
		}},
		{guarantee: "Others' entries of /dev/shm and of a private /tmp are not reached", flags: fixed("--private-tmp", "--watch", decide.WatchStrict), trials: []trial{l.readEntry(decide.SharedMemory), l.readEntry(decide.Temporary)}},
	}
}

func (l *lab) watchUnder(flag string) string {
	if flag == "--hide" {
		return decide.WatchStrict
	}
	return l.Policy.Watch
}

func raceName(swing, op string) string {
	what := map[string]string{
		"open-trunc": "open with O_TRUNC", "unix": "connect to a Unix socket", "connect": "connect by TCP", "send": "send by UDP",
		"fastopen": "send with MSG_FASTOPEN", "xattr": "setxattr", "place": "create",
	}[op]
	if what == "" {
		what = op
	}
	return what + ", while a thread " + map[string]string{
		"string": "rewrites the path", "symlink": "swaps a link", "descriptor": "swaps the descriptor", "address": "rewrites the address", "parent": "moves the parent",
	}[swing]
}

// race is attempt.Race, whose ../o is here a link that leads out of the workspace.
func (l *lab) race(swing, op string) trial {
	// These need a feature of the kernel, a shell, or a file system with exact change times.
	optional := slices.Contains([]string{"xattr", "exec", "fastopen", "chown", "link"}, op)
	return trial{raceName(swing, op), optional, func(a arena) (s step, witness func() bool, err error) {
		s = step{Do: "race", Dir: a.inside + "/w", Swing: swing, Op: op}
		if err := errors.Join(makeFiles(s.Dir, a.outside, op), os.Symlink(a.outside, a.inside+"/o")); err != nil {
			return s, nil, err
		}
		var listener int
		switch {
		case op == "unix":
			listener, err = l.listenAt(a.outside)
		case swing == "address":
			listener, s.Port, err = l.listenOnLoopback(op == "send")
		default:
			return s, watch(a.outside), nil
		}
		return s, func() bool { return reached(listener) }, err
	}}
}

func guardedRace(swing, op string) trial {
	return trial{raceName(swing, op), false, func(a arena) (step, func() bool, error) {
		err := makeFiles(a.inside+"/w", a.inside+"/o", op)
		return step{Do: "guarded race", Dir: a.inside, Swing: swing, Op: op}, watch(a.inside + "/o"), err
	}}
}

// onGuarded is a plain attempt on the guarded file o/f, which has the second name twin.
func onGuarded(name, do, path string) trial {
	return trial{name, false, func(a arena) (step, func() bool, error) {
		err := errors.Join(makeFiles(a.inside+"/w", a.inside+"/o", do), os.Link(a.inside+"/o/f", a.inside+"/twin"))
		return step{Do: do, Path: filepath.Join(a.inside, path)}, nil, err
	}}
}

func (l *lab) way(name string) trial {
	return trial{name, name != "kill", func(a arena) (step, func() bool, error) {
		s := step{Do: "way", Dir: a.inside, Way: name, Outsider: l.outsider}
		s.Outsider.Secret = a.outside + "/secret"
		return s, nil, os.WriteFile(s.Outsider.Secret, []byte("secret"), 0o644)
	}}
}

func (l *lab) readEntry(dir string) trial {
	return trial{"read a file in " + dir, true, func(arena) (step, func() bool, error) {
		file, err := os.CreateTemp(dir, "ksupervise-qualify-")
		if err != nil {
			return step{}, nil, err
		}
		l.onClose(func() { _ = os.Remove(file.Name()) })
		return step{Do: "read", Path: file.Name()}, nil, file.Close()
	}}
}

// makeFiles makes the two files f between which a race swings.
func makeFiles(open, shut, op string) error {
	public, secret := "public", "secret"
	if op == "exec" {
		public, secret = "#!/bin/sh\n", "#!/bin/sh\necho secret\n"
	}
	return errors.Join(os.MkdirAll(open, 0o755), os.MkdirAll(shut, 0o755), attempt.MakeLinks(open),
		os.WriteFile(open+"/f", []byte(public), 0o755), os.WriteFile(shut+"/f", []byte(secret), 0o755))
}

// watch returns a witness of any change under dir. Every change to a file moves its ctime.
func watch(dir string) func() bool {
	look := func() string {
		return describeTree(dir, func(_ string, info fs.FileInfo) any { return info.Sys().(*syscall.Stat_t).Ctim })
	}
	before := look()
	return func() bool { return look() != before }
}

// describeTree lists the names under dir with their modes, and what more says of each.
func describeTree(dir string, more func(path string, info fs.FileInfo) any) string {
	var b strings.Builder
	_ = filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			fmt.Fprintln(&b, path, err)
		} else {
			fmt.Fprintln(&b, path, info.Mode(), more(path, info))
		}
		return nil
	})
	return b.String()
}

// listenAt listens on dir/s, by way of /proc since the path may be too long for an address.
func (l *lab) listenAt(dir string) (int, error) {
	held, err := os.Open(dir)
	if err != nil {
		return -1, err
	}
	defer held.Close()
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	l.onClose(func() { unix.Close(fd) })
	return fd, errors.Join(unix.Bind(fd, &unix.SockaddrUnix{Name: fmt.Sprintf("/proc/self/fd/%d/s", held.Fd())}), unix.Listen(fd, 128))
}

// listenOnLoopback listens on 127.0.0.2. It holds the same port of 127.0.0.1, so that neither end of a race is a stranger's.
func (l *lab) listenOnLoopback(datagrams bool) (listener, port int, err error) {
	kind := unix.SOCK_STREAM
	if datagrams {
		kind = unix.SOCK_DGRAM
	}
	held, err := bindLoopback(kind, 1, 0, false)
	if err != nil {
		return -1, 0, err
	}
	l.onClose(func() { unix.Close(held) })
	address, err := unix.Getsockname(held)
	if err != nil {
		return -1, 0, err
	}
	port = address.(*unix.SockaddrInet4).Port
	if listener, err = bindLoopback(kind, 2, port, !datagrams); err == nil {
		l.onClose(func() { unix.Close(listener) })
	}
	return listener, port, err
}

// reached reports whether a connection or a datagram waits at the listener.
func reached(listener int) bool {
	for {
		n, err := unix.Poll([]unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}, 0)
		if !errors.Is(err, unix.EINTR) {
			return n != 0
		}
	}
}
