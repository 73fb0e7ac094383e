package session

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// closedDescriptors warns where the command counts on a descriptor that it will not get.
// It gets only the three standard streams, since any other could lead past the policy.
func closedDescriptors(argv []string) (warnings []string) {
	const cause = "ksupervise closes inherited descriptors other than 0, 1 and 2"
	for _, argument := range argv {
		for _, dir := range []string{"/dev/fd/", "/proc/self/fd/"} {
			if _, number, ok := strings.Cut(argument, dir); ok && inherited(number) {
				warnings = append(warnings, fmt.Sprintf("the command cannot open %s%s, because %s; pass the data on standard input, or put the <(…) inside: ksupervise bash -c '…'", dir, number, cause))
			}
		}
	}
	_, jobServer, _ := strings.Cut(os.Getenv("MAKEFLAGS"), "--jobserver-auth=")
	if number, _, _ := strings.Cut(jobServer, ","); inherited(number) {
		warnings = append(warnings, "the command cannot reach make's job server, because "+cause+"; give it a -j of its own, or run the outer make under ksupervise")
	}
	return warnings
}

// inherited reports whether this process was given a descriptor of that number. Those that it opens itself close on exec.
func inherited(number string) bool {
	fd, err := strconv.ParseUint(number, 10, 31)
	if err != nil || fd <= 2 {
		return false
	}
	flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
	return err == nil && flags&unix.FD_CLOEXEC == 0
}
