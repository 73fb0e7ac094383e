package supervisor

import (
	"errors"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

func procPath(pid int, entry string) string { return "/proc/" + strconv.Itoa(pid) + "/" + entry }

// commandLine returns the arguments of a process that has just exec'd.
func commandLine(pid int) []string {
	return strings.Split(strings.TrimSuffix(readProc(procPath(pid, "cmdline")), "\x00"), "\x00")
}

// procFields is a file of "Name:\tvalue" lines from /proc. It is empty if the process is gone.
type procFields string

func readStatus(pid int) procFields { return readFields(procPath(pid, "status")) }

func readFields(path string) procFields {
	return procFields(readProc(path))
}

// readProc returns a file of /proc, or "". It makes half the system calls that os.ReadFile does.
func readProc(path string) string {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return ""
	}
	defer unix.Close(fd)
	var text strings.Builder
	var buffer [4096]byte
	for {
		n, err := unix.Read(fd, buffer[:])
		if n > 0 {
			text.Write(buffer[:n])
		} else if !errors.Is(err, unix.EINTR) {
			return text.String()
		}
	}
}

func (f procFields) text(name string) string {
	_, rest, _ := strings.Cut(string(f), "\n"+name+":\t")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

func (f procFields) number(name string) int {
	n, _ := strconv.Atoi(f.text(name))
	return n
}

func (f procFields) mask(name string) uint64 {
	n, _ := strconv.ParseUint(f.text(name), 16, 64)
	return n
}

func (f procFields) dead() bool {
	state := f.text("State")
	return (strings.HasPrefix(state, "Z") || strings.HasPrefix(state, "X")) && f.number("Threads") <= 1
}
