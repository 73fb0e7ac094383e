// Package supervise tests the built ksupervise against real programs and a hostile one.
package supervise

import (
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"ksupervise/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m, "./cmd/ksupervise", "./tests/tracee") }

const (
	pathDenied    = "ERROR [cli.sandbox-path-denied]"
	networkDenied = "ERROR [cli.sandbox-network-denied]"
	syscallDenied = "ERROR [cli.sandbox-syscall-denied]"
)

// newLab has a secret outside the workspace.
func newLab(t *testing.T) *harness.Lab {
	l := harness.NewLab(t)
	l.Write(l.O+"/secret", "secret")
	return l
}

// asEachUser runs test unprivileged, and as root too if the tests have it.
func asEachUser(t *testing.T, test func(t *testing.T, newLab func() *harness.Lab)) {
	for _, user := range []string{"user", "root"} {
		if user == "root" && os.Getuid() != 0 {
			continue
		}
		t.Run(user, func(t *testing.T) {
			test(t, func() *harness.Lab {
				l := newLab(t)
				l.Root = user == "root"
				l.Own(filepath.Dir(l.W))
				return l
			})
		})
	}
}

func join(prefix []string, argv ...string) []string { return slices.Concat(prefix, argv) }

// prelude gives Python snippets raw system calls, which raise on failure.
const prelude = `
import ctypes, errno, fcntl, mmap, os, platform, signal, socket, struct, subprocess, sys, threading, time
libc = ctypes.CDLL(None, use_errno=True)
libc.syscall.restype = ctypes.c_long
O, W = os.environ["O"], os.environ["W"]
def nr(amd64, arm64): return amd64 if platform.machine() == "x86_64" else arm64
def call(*args):
    r = libc.syscall(*[ctypes.c_long(a) if isinstance(a, int) else a for a in args])
    if r == -1: raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return r
def outcome(f, *args):
    try: f(*args); return "ok"
    except OSError as e: return errno.errorcode[e.errno]
def seccomp(number, action, flags=0):
    code = ctypes.create_string_buffer(struct.pack("HBBI" * 4, 0x20, 0, 0, 0, 0x15, 0, 1, number, 6, 0, 0, action, 6, 0, 0, 0x7fff0000))
    call(nr(157, 167), 38, 1, 0, 0, 0)
    return call(nr(317, 277), 1, flags, struct.pack("HP", 4, ctypes.addressof(code)))
`

func python(code string) []string { return []string{"python3", "-ISc", prelude + code} }

// snapshot describes a tree. Every change to a file moves its ctime.
func snapshot(t *testing.T, dir string) string {
	var b strings.Builder
	harness.Must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			fmt.Fprintln(&b, path, info.Mode(), info.Size(), info.Sys().(*syscall.Stat_t).Ctim)
		}
		return err
	}))
	return b.String()
}

// An outsider is a listener of the test's own, outside the supervised tree.
type outsider struct {
	address net.Addr
	seen    atomic.Int64
	mark    chan bool
}

// listen counts connections or datagrams.
func listen(t *testing.T, network, address string) *outsider {
	o := &outsider{mark: make(chan bool, 1)}
	note := func(data []byte) {
		if string(data) == "mark" {
			o.mark <- true
		} else {
			o.seen.Add(1)
		}
	}
	buffer := make([]byte, 4)
	if network == "udp" || network == "unixgram" {
		conn, err := net.ListenPacket(network, address)
		harness.Must(t, err)
		t.Cleanup(func() { conn.Close() })
		o.address = conn.LocalAddr()
		go func() {
			for n, _, err := conn.ReadFrom(buffer); err == nil; n, _, err = conn.ReadFrom(buffer) {
				note(buffer[:n])
			}
		}()
	} else {
		listener, err := net.Listen(network, address)
		harness.Must(t, err)
		t.Cleanup(func() { listener.Close() })
		o.address = listener.Addr()
		go func() {
			for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
				n, _ := conn.Read(buffer)
				note(buffer[:n])
				_, _ = io.Copy(io.Discard, conn)
				conn.Close()
			}
		}()
	}
	if strings.HasPrefix(address, "/") {
		harness.Must(t, os.Chmod(address, 0o777))
	}
	return o
}

func (o *outsider) port() string { _, port, _ := net.SplitHostPort(o.address.String()); return port }

// count returns what has arrived since the last count. It queues a mark of its own behind that.
func (o *outsider) count(t *testing.T) int64 {
	conn, err := net.Dial(o.address.Network(), o.address.String())
	harness.Must(t, err)
	for {
		_, _ = conn.Write([]byte("mark")) // a datagram may find the queue full
		select {
		case <-o.mark:
			conn.Close()
			return o.seen.Swap(0)
		case <-time.After(time.Second):
		}
	}
}

// onlyLog returns the path of the lab's only audit log.
func onlyLog(l *harness.Lab) string {
	logs, _ := filepath.Glob(l.H + "/.local/state/ksupervise/*/*.jsonl")
	if len(logs) != 1 {
		l.T.Fatalf("want one log, have %v", logs)
	}
	return logs[0]
}

// records returns the records of the lab's only audit log.
func records(l *harness.Lab) (all []map[string]any) {
	for line := range strings.Lines(l.Read(onlyLog(l))) {
		var record map[string]any
		harness.Must(l.T, json.Unmarshal([]byte(line), &record))
		all = append(all, record)
	}
	return all
}

func alive(pid int) bool {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	return err == nil && !strings.Contains(string(status), "State:\tZ")
}

// awaitPID reads a process id that a script writes to a file.
func awaitPID(l *harness.Lab, name string) (pid int) {
	harness.Eventually(l.T, name, func() bool {
		text, _ := os.ReadFile(l.Path(name))
		_, err := fmt.Sscanf(string(text), "%d\n", &pid)
		return err == nil
	})
	return pid
}
