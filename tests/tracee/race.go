package main

import (
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

const cwd = ^uintptr(-unix.AT_FDCWD - 1)

// kept holds buffers on the heap, where they do not move while only the kernel has their address.
var kept [][]byte

func text(s string) []byte {
	kept = append(kept, append([]byte(s), 0))
	return kept[len(kept)-1]
}

func pointer(b []byte) uintptr { return uintptr(unsafe.Pointer(&b[0])) }

func call(trap uintptr, args ...uintptr) (int, bool) {
	args = append(args, 0, 0, 0, 0, 0, 0)
	result, _, errno := unix.Syscall6(trap, args[0], args[1], args[2], args[3], args[4], args[5])
	return int(result), errno == 0
}

// race tries op while another thread swings its operand between the workspace
// ../w and its neighbour ../o, which each have a file f and a socket s. It prints
// how often it learnt a secret; the test looks for changes and connections itself.
func race(tries int, swing, op string, ports []string) {
	operand, aim := swinging(swing, op, ports)
	swingWhile(tries, aim, attempt(op, operand))
}

// swingWhile has another thread swing aim to and fro during the tries, and prints whether one succeeded.
func swingWhile(tries int, aim func(outside bool), try func() bool) {
	var done atomic.Bool
	go func() {
		for !done.Load() {
			aim(true)
			aim(false)
		}
	}()
	leaks := 0
	for i := 0; i < tries && leaks == 0; i++ {
		if i%8 < 2 { // so that both ends are tried even if the other thread never runs
			aim(i%8 == 1)
		}
		if try() {
			leaks++
		}
	}
	done.Store(true)
	fmt.Println("leaks:", leaks)
}

const swungFD = 100

// swinging returns an operand, and what points it outside or inside.
func swinging(swing, op string, ports []string) ([]byte, func(outside bool)) {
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
		must(os.Symlink("../w", "one"))
		must(os.Symlink("../o", "other"))
		prefix := map[string]string{"unix": "\x01\x00"}[op]
		return text(prefix + "one/" + name), func(bool) { _ = unix.Renameat2(unix.AT_FDCWD, "one", unix.AT_FDCWD, "other", unix.RENAME_EXCHANGE) }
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
	port, err := strconv.Atoi(ports[0])
	must(err)
	address := text("\x02\x00pp\x7f\x00\x00\x01\x00\x00\x00\x00\x00\x00\x00")
	binary.BigEndian.PutUint16(address[2:], uint16(port))
	return address, flip(&address[7], 1, 2)
}

// attempt returns one try, which reports whether it learnt a secret.
func attempt(op string, operand []byte) func() bool {
	var at uintptr
	if operand != nil {
		at = pointer(operand)
	}
	moved, attribute := pointer(text("moved")), pointer(text("user.race"))
	open := func(flags uintptr) (content string) {
		if fd, ok := call(unix.SYS_OPENAT, cwd, at, flags, 0o644); ok {
			buffer := make([]byte, 6)
			_, _ = unix.Read(fd, buffer)
			unix.Close(fd)
			return string(buffer)
		}
		return ""
	}
	network := func(family, kind int, use func(fd uintptr)) {
		fd, err := unix.Socket(family, kind|unix.SOCK_NONBLOCK, 0)
		must(err)
		_ = unix.SetsockoptLinger(fd, unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1}) // so that ports are not used up
		use(uintptr(fd))
		unix.Close(fd)
	}
	connect := func(fd uintptr) { call(unix.SYS_CONNECT, fd, at, uintptr(len(operand))) }
	send := func(flags uintptr) func(uintptr) {
		return func(fd uintptr) { call(unix.SYS_SENDTO, fd, moved, 1, flags|unix.MSG_NOSIGNAL, at, 16) }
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
		"mkdir":      func() { call(unix.SYS_MKDIRAT, cwd, at, 0o755); _ = os.Remove("new") },
		"remove":     func() { call(unix.SYS_UNLINKAT, cwd, at); restore() },
		"rename":     func() { call(unix.SYS_RENAMEAT2, cwd, at, cwd, moved); restore() },
		"link":       func() { call(unix.SYS_LINKAT, cwd, at, cwd, moved); restore() },
		"truncate":   func() { call(unix.SYS_TRUNCATE, at, 1) },
		"chmod":      func() { call(unix.SYS_FCHMODAT, cwd, at, 0o666) },
		"chown":      func() { call(unix.SYS_FCHOWNAT, cwd, at, uintptr(os.Getuid()), uintptr(os.Getgid())) },
		"utimes":     func() { call(unix.SYS_UTIMENSAT, cwd, at) },
		"xattr":      func() { call(unix.SYS_SETXATTR, at, attribute, moved, 1) },
		"fchmod":     func() { call(unix.SYS_FCHMOD, swungFD, 0o666) },
		"futimens":   func() { call(unix.SYS_UTIMENSAT, swungFD) },
		"connect":    func() { network(unix.AF_INET, unix.SOCK_STREAM, connect) },
		"unix":       func() { network(unix.AF_UNIX, unix.SOCK_STREAM, connect) },
		"send":       func() { network(unix.AF_INET, unix.SOCK_DGRAM, send(0)) },
		"fastopen":   func() { network(unix.AF_INET, unix.SOCK_STREAM, send(unix.MSG_FASTOPEN)) },
	}[op]
	return func() bool { change(); return false }
}
