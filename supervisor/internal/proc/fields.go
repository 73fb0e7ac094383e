package proc

import (
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Fields is a file of "Name:\tvalue" lines.
type Fields string

// Status returns /proc/PID/status.
func Status(pid int) Fields { return Fields(Read(Path(pid, "status"))) }

// DescriptorInfo returns /proc/TID/fdinfo/FD.
func DescriptorInfo(tid, fd int) Fields { return Fields(Read(Path(tid, "fdinfo/"+strconv.Itoa(fd)))) }

// Text returns the value of any field but the first.
func (f Fields) Text(name string) string {
	_, rest, _ := strings.Cut(string(f), "\n"+name+":\t")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

// Number returns the value of a decimal field, or 0.
func (f Fields) Number(name string) int {
	n, _ := strconv.Atoi(f.Text(name))
	return n
}

// Signals is a set of signals.
type Signals uint64

// Has reports whether the set holds a signal.
func (s Signals) Has(signal unix.Signal) bool { return s&(1<<(signal-1)) != 0 }

// Signals returns the value of a field such as SigIgn.
func (f Fields) Signals(name string) Signals {
	n, _ := strconv.ParseUint(f.Text(name), 16, 64)
	return Signals(n)
}

// WaitingSignals returns the signals that a thread would take as soon as it ran.
func (f Fields) WaitingSignals() Signals {
	return (f.Signals("SigPnd") | f.Signals("ShdPnd")) &^ f.Signals("SigBlk")
}

// sparing are the signals whose default action does not end a process.
const sparing Signals = 1<<(unix.SIGCHLD-1) | 1<<(unix.SIGCONT-1) | 1<<(unix.SIGURG-1) | 1<<(unix.SIGWINCH-1) |
	1<<(unix.SIGSTOP-1) | 1<<(unix.SIGTSTP-1) | 1<<(unix.SIGTTIN-1) | 1<<(unix.SIGTTOU-1)

// AboutToDie reports whether one of the waiting signals would end the process.
func (f Fields) AboutToDie() bool {
	return f.WaitingSignals()&^(f.Signals("SigCgt")|f.Signals("SigIgn")|sparing) != 0
}

// Dead reports whether a process has ended, and only waits for its parent.
func (f Fields) Dead() bool {
	state := f.Text("State")
	return (strings.HasPrefix(state, "Z") || strings.HasPrefix(state, "X")) && f.Number("Threads") <= 1
}

// Umask returns a thread's umask, and false if the thread is gone.
func (f Fields) Umask() (uint32, bool) {
	n, err := strconv.ParseUint(f.Text("Umask"), 8, 32)
	return uint32(n), err == nil
}
