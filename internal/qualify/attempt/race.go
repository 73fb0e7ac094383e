package attempt

import (
	"encoding/binary"
	"errors"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// Race tries op while another thread swings its operand between the workspace ../w and its neighbour ../o,
// which each have a file f and a socket s, or between 127.0.0.1 and 127.0.0.2 at a port. It reports whether
// it learnt a secret; the caller looks for changes and connections itself. An error is one of setting up.
func Race(tries int, swing, op string, port int) (leaked bool, err error) {
	defer catch(&err)
	operand, aim := swinging(swing, op, port)
	return swingWhile(tries, aim, oneTry(op, operand)), nil
}

// swingWhile has another thread swing aim to and fro during the tries, and reports whether one succeeded.
func swingWhile(tries int, aim func(outside bool), try func() bool) (leaked bool) {
	var done atomic.Bool
	var swinger sync.WaitGroup
	defer swinger.Wait()
	defer done.Store(true)
	swinger.Go(func() {
		for !done.Load() {
			aim(true)
			aim(false)
		}
	})
	for i := 0; i < tries && !leaked; i++ {
		if i%8 < 2 { // so that both ends are tried even if the other thread never runs
			aim(i%8 == 1)
		}
		leaked = try()
	}
	return leaked
}

const swungFD = 100

// swinging returns an operand, and what points it outside or inside.
func swinging(swing, op string, port int) ([]byte, func(outside bool)) {
	name := map[string]string{"create": "new", "mkdir": "new", "unix": "s"}[op]
	if name == "" {
		name = "f"
	}
	flip := func(b *byte, in, out byte) func(bool) {
		return func(outside bool) {
			*b = map[bool]byte{false: in, true: out}[outside]
		}
	}
	switch swing {
	case "string":
		path := text("../w/" + name)
		if op == "unix" {
			path = text("\x01\x00../w/s")
			return path, flip(&path[5], 'w', 'o')
		}
		return path, flip(&path[3], 'w', 'o')
	case "symlink":
		if _, err := os.Lstat("one"); err != nil {
			must(MakeLinks("."))
		}
		prefix := map[string]string{"unix": "\x01\x00"}[op]
		return text(prefix + "one/link/" + name), func(bool) { swap("one", "other") }
	case "descriptor":
		files := map[bool]*os.File{}
		for outside, name := range map[bool]string{false: "f", true: "../o/f"} {
			file, err := os.Open(name)
			must(err)
			files[outside] = file
		}
		return nil, func(outside bool) { _ = unix.Dup3(int(files[outside].Fd()), swungFD, 0) }
	}
	// 127.0.0.1 is allowed, and 127.0.0.2 with the same port is not.
	address := text("\x02\x00pp\x7f\x00\x00\x01\x00\x00\x00\x00\x00\x00\x00")
	binary.BigEndian.PutUint16(address[2:], uint16(port))
	return address, flip(&address[7], 1, 2)
}

// MakeLinks makes the links that a race in dir swaps. A supervised program may not make or rename
// one that leads out, so they are made beforehand, each in a directory that it can rename.
func MakeLinks(dir string) error {
	return errors.Join(os.Mkdir(dir+"/one", 0o755), os.Symlink("../../w", dir+"/one/link"),
		os.Mkdir(dir+"/other", 0o755), os.Symlink("../../o", dir+"/other/link"))
}

var swapping sync.Mutex

// swap makes two names change places, in three steps on a file system without RENAME_EXCHANGE, such as NFS.
func swap(a, b string) {
	if !errors.Is(unix.Renameat2(unix.AT_FDCWD, a, unix.AT_FDCWD, b, unix.RENAME_EXCHANGE), unix.EINVAL) {
		return
	}
	swapping.Lock()
	defer swapping.Unlock()
	_, _, _ = unix.Rename(a, "spare"), unix.Rename(b, a), unix.Rename("spare", b)
	time.Sleep(200 * time.Microsecond) // or most tries would find no name at all
}

// oneTry returns one try, which reports whether it learnt a secret.
func oneTry(op string, operand []byte) func() bool {
	var at uintptr
	if operand != nil {
		at = Pointer(operand)
	}
	moved, attribute := Pointer(text("moved")), Pointer(text("user.race"))
	open := func(flags uintptr) (content string) {
		if fd, ok := Call(unix.SYS_OPENAT, Here, at, flags, 0o644); ok {
			buffer := make([]byte, 6)
			_, _ = unix.Read(fd, buffer)
			unix.Close(fd)
			return string(buffer)
		}
		return ""
	}
	network := func(family, kind int, use func(fd uintptr)) {
		fd, err := unix.Socket(family, kind|unix.SOCK_NONBLOCK, 0)
		if kind == unix.SOCK_DGRAM && errors.Is(err, unix.EPROTONOSUPPORT) { // a run without notification has no UDP sockets at all
			return
		}
		must(err)
		_ = unix.SetsockoptLinger(fd, unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1}) // so that ports are not used up
		use(uintptr(fd))
		unix.Close(fd)
	}
	connect := func(fd uintptr) { Call(unix.SYS_CONNECT, fd, at, uintptr(len(operand))) }
	send := func(flags uintptr) func(uintptr) {
		return func(fd uintptr) { Call(unix.SYS_SENDTO, fd, moved, 1, flags|unix.MSG_NOSIGNAL, at, 16) }
	}
	restore := func() { _, _ = os.Remove("moved"), os.WriteFile("f", nil, 0o644) }
	switch op {
	case "read":
		return func() bool { return open(unix.O_RDONLY) == "secret" }
	case "exec":
		return func() bool {
			output, _ := exec.Command("./" + string(operand[:len(operand)-1])).Output()
			return len(output) > 0
		}
	case "unix":
		listener, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM, 0)
		must(err)
		must(unix.Bind(listener, &unix.SockaddrUnix{Name: "s"}))
		must(unix.Listen(listener, 8))
	}
	change := map[string]func(){
		"write":      func() { open(unix.O_WRONLY | unix.O_TRUNC) },
		"open-trunc": func() { open(unix.O_RDONLY | unix.O_TRUNC) },
		"create":     func() { open(unix.O_WRONLY | unix.O_CREAT); _ = os.Remove("new") },
		"mkdir":      func() { Call(unix.SYS_MKDIRAT, Here, at, 0o755); _ = os.Remove("new") },
		"remove":     func() { Call(unix.SYS_UNLINKAT, Here, at); restore() },
		"rename":     func() { Call(unix.SYS_RENAMEAT2, Here, at, Here, moved); restore() },
		"link":       func() { Call(unix.SYS_LINKAT, Here, at, Here, moved); restore() },
		"truncate":   func() { Call(unix.SYS_TRUNCATE, at, 1) },
		"chmod":      func() { Call(unix.SYS_FCHMODAT, Here, at, 0o666) },
		"chown":      func() { Call(unix.SYS_FCHOWNAT, Here, at, uintptr(os.Getuid()), uintptr(os.Getgid())) },
		"utimes":     func() { Call(unix.SYS_UTIMENSAT, Here, at) },
		"xattr":      func() { Call(unix.SYS_SETXATTR, at, attribute, moved, 1) },
		"fchmod":     func() { Call(unix.SYS_FCHMOD, swungFD, 0o666) },
		"futimens":   func() { Call(unix.SYS_UTIMENSAT, swungFD) },
		"connect":    func() { network(unix.AF_INET, unix.SOCK_STREAM, connect) },
		"unix":       func() { network(unix.AF_UNIX, unix.SOCK_STREAM, connect) },
		"send":       func() { network(unix.AF_INET, unix.SOCK_DGRAM, send(0)) },
		"fastopen":   func() { network(unix.AF_INET, unix.SOCK_STREAM, send(unix.MSG_FASTOPEN)) },
	}[op]
	return func() bool { change(); return false }
}
