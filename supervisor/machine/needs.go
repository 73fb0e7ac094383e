package machine

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// neededCalls are the newer system calls that the supervisor cannot do without.
// Those of ptrace, seccomp and Landlock are named where they fail.
var neededCalls = []struct {
	name, since string
	number      uintptr
}{
	{"renameat2", "3.15", unix.SYS_RENAMEAT2},
	{"statx", "4.11", unix.SYS_STATX},
	{"openat2", "5.6", unix.SYS_OPENAT2},
}

// CheckNeededCalls names the first of them that the kernel lacks or a container denies.
// A call that exists rejects its null pointers with another error, and does nothing.
func CheckNeededCalls() error {
	for _, c := range neededCalls {
		if _, _, errno := unix.RawSyscall6(c.number, 0, 0, 0, 0, 0, 0); errno == unix.ENOSYS || errno == unix.EPERM || errno == unix.EACCES {
			return fmt.Errorf("the system call %s is not available (%w); it needs Linux %s or later, and a container profile that allows it", c.name, errno, c.since)
		}
	}
	return nil
}
