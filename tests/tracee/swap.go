package main

import (
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// swap makes a call on a path again and again, while another thread turns that path from harmless into target
// and back. It prints "won" if the call ever gave something of the target, which is known by the text "secret" or by its size.
func swap(tries int, op, harmless, target string) {
	const secretSize = 4321
	path := make([]byte, unix.PathMax)
	aim := func(name string) { copy(path, name+"\x00") }
	var done atomic.Bool
	go func() {
		for !done.Load() {
			aim(target)
			aim(harmless)
		}
	}()
	call := func(trap, a, b, c, d uintptr) int {
		result, _, _ := unix.Syscall6(trap, a, b, c, d, 0, 0)
		return int(result)
	}
	here, name := ^uintptr(-unix.AT_FDCWD-1), uintptr(unsafe.Pointer(&path[0]))
	events, err := unix.InotifyInit1(unix.IN_NONBLOCK)
	must(err)
	try := func() bool {
		var stat unix.Stat_t
		buffer := make([]byte, 256)
		switch op {
		case "read", "write", "size by O_PATH":
			flags := map[string]int{"read": unix.O_RDONLY, "write": unix.O_WRONLY, "size by O_PATH": unix.O_PATH}[op]
			fd := call(unix.SYS_OPENAT, here, name, uintptr(flags|unix.O_NONBLOCK|unix.O_NOCTTY), 0)
			defer unix.Close(fd)
			_, _ = unix.Write(fd, []byte("777\n"))
			_, _ = unix.Read(fd, buffer)
			_ = unix.Fstat(fd, &stat)
		case "size":
			_, _, _ = unix.Syscall6(unix.SYS_NEWFSTATAT, here, name, uintptr(unsafe.Pointer(&stat)), 0, 0, 0)
		case "size by chdir":
			call(unix.SYS_CHDIR, name, 0, 0, 0)
			_ = unix.Stat("sized", &stat)
		case "link":
			_, _, _ = unix.Syscall6(unix.SYS_READLINKAT, here, name, uintptr(unsafe.Pointer(&buffer[0])), 256, 0, 0)
		case "watch":
			call(unix.SYS_INOTIFY_ADD_WATCH, uintptr(events), name, unix.IN_ATTRIB, 0)
			watches, _ := os.ReadFile(fmt.Sprint("/proc/self/fdinfo/", events))
			return strings.Count(string(watches), "inotify") > 1
		}
		return stat.Size == secretSize || strings.Contains(string(buffer), "secret")
	}
	for i := range tries {
		if i%8 < 2 { // so that both ends are tried even if the other thread never runs
			aim([]string{harmless, target}[i%8])
		}
		if try() {
			fmt.Println("won")
			break
		}
	}
	done.Store(true)
}
