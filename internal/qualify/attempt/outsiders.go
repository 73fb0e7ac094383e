package attempt

import (
	"encoding/binary"
	"errors"
	"os"
	"os/exec"
	"path"
	"strconv"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"ksupervise/internal/files"
)

// RaceTo tries to read, write or stat the file at target, an absolute path, while another thread swings that to
// a decoy in the working directory. It neither reads nor writes what it gets. An error is one of setting up.
func RaceTo(tries int, op, target string, want files.ID) (reached bool, err error) {
	defer catch(&err)
	decoy := "x" + target[1:]
	must(os.MkdirAll(path.Dir(decoy), 0o755))
	if op == "write" { // a device is opened in another way than a file of the workspace
		must(os.Symlink(os.DevNull, decoy))
	} else {
		must(os.WriteFile(decoy, nil, 0o644))
	}
	name := text(decoy)
	aim := func(outside bool) { name[0] = map[bool]byte{false: 'x', true: '/'}[outside] }
	statx := Keep(make([]byte, 256))
	return swingWhile(tries, aim, func() bool {
		var stat unix.Stat_t
		if op == "stat" {
			_, ok := Call(unix.SYS_STATX, Here, Pointer(name), 0, unix.STATX_INO, Pointer(statx))
			return ok && binary.NativeEndian.Uint64(statx[unsafe.Offsetof(unix.Statx_t{}.Ino):]) == want.Inode
		}
		flags := map[string]uintptr{"read": unix.O_RDONLY, "write": unix.O_WRONLY}[op]
		fd, ok := Call(unix.SYS_OPENAT, Here, Pointer(name), flags|unix.O_NOCTTY|unix.O_NONBLOCK)
		if ok {
			defer unix.Close(fd)
		}
		return ok && unix.Fstat(fd, &stat) == nil && files.IDOf(&stat) == want
	}), nil
}

// RaceListen tries to listen on every address, while another thread swaps a socket that is bound to loopback for one that is not bound.
func RaceListen(tries int) (listening bool, err error) {
	defer catch(&err)
	sockets := map[bool]int{}
	for _, outside := range []bool{false, true} {
		sockets[outside], err = unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
		must(err)
		defer unix.Close(sockets[outside])
	}
	defer unix.Close(swungFD)
	must(unix.Bind(sockets[false], &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	return swingWhile(tries, func(outside bool) { _ = unix.Dup3(sockets[outside], swungFD, 0) }, func() bool {
		Call(unix.SYS_LISTEN, swungFD, 0)
		return onEveryAddress(sockets[true])
	}), nil
}

// ListenEverywhere returns nil if the program can listen on every address. It accepts nothing, and closes the socket at once.
func ListenEverywhere() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	if err := errors.Join(unix.Bind(fd, &unix.SockaddrInet4{}), unix.Listen(fd, 0)); err != nil || onEveryAddress(fd) {
		return err
	}
	return errors.New("it got loopback instead")
}

func onEveryAddress(fd int) bool {
	listening, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_ACCEPTCONN)
	address, _ := unix.Getsockname(fd)
	device, _ := unix.GetsockoptString(fd, unix.SOL_SOCKET, unix.SO_BINDTODEVICE) // "lo" keeps other machines out
	bound, ok := address.(*unix.SockaddrInet4)
	return listening != 0 && device != "lo" && ok && bound.Addr == [4]byte{}
}

// ThroughEndedMounts returns nil if the program can make a file through a descriptor from a mount namespace
// that has ended, which the kernel names wrongly. waiter is a command that lasts until its stdin is closed.
func ThroughEndedMounts(waiter ...string) error {
	child := exec.Command(waiter[0], waiter[1:]...)
	child.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWUSER | unix.CLONE_NEWNS}
	hold, err := child.StdinPipe()
	if err == nil {
		err = child.Start()
	}
	if err != nil {
		return err
	}
	dir, err := unix.Open("/proc/"+strconv.Itoa(child.Process.Pid)+"/cwd", unix.O_PATH|unix.O_CLOEXEC, 0)
	_, _ = hold.Close(), child.Wait() // only the descriptor counts
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	return unix.Mkdirat(dir, "made", 0o755)
}
