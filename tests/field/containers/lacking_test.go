//go:build field

package containers

import (
	"fmt"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"
)

func ptrace(request int) string { return fmt.Sprint("ptrace:", request) }

// withEachError denies a call as an old kernel does, and as a container's profile does.
func withEachError(t *testing.T, call string, test func(c container)) {
	for _, errno := range []string{"ENOSYS", "EPERM"} {
		t.Run(call+"="+errno, func(t *testing.T) { test(newContainer(t, "deny", call+"="+errno)) })
	}
}

func TestACallThatIsNeededIsNamed(t *testing.T) {
	for call, name := range map[string]string{
		"openat2": "openat2", "statx": "statx", "renameat2": "renameat2", "seccomp": "seccomp", "ptrace": "ptrace", "capget": "capabilities",
		"landlock_create_ruleset": "Landlock", "landlock_add_rule": "Landlock", "landlock_restrict_self": "Landlock",
		fmt.Sprint("prctl:", unix.PR_SET_NO_NEW_PRIVS): "no_new_privs",
		ptrace(unix.PTRACE_GET_SYSCALL_INFO):           "PTRACE_GET_SYSCALL_INFO",
	} {
		withEachError(t, call, func(c container) {
			if c.sh("ksupervise touch ran").Exit(125).Says(name); c.Exists("ran") {
				c.T.Error("the command ran")
			}
		})
	}
}

func TestARefusalThatCannotBeDeliveredEndsTheRunWithTheCause(t *testing.T) {
	request := map[string]int{"amd64": unix.PTRACE_POKEUSR, "arm64": unix.PTRACE_SETREGSET}[runtime.GOARCH]
	withEachError(t, ptrace(request), func(c container) {
		if r := c.sh("ksupervise --landlock-abi 1 cat $O/secret").Exit(125).Says("ptrace cannot change the registers"); r.Stdout != "" {
			c.T.Errorf("it printed %q", r.Stdout)
		}
	})
}

func TestACallThatIsNotNeededIsNotMissed(t *testing.T) {
	for _, call := range []string{
		"process_vm_readv", "process_vm_writev", "pidfd_open", "pidfd_getfd", "close_range", "unshare", "faccessat2", "fstatfs", "flock",
	} {
		withEachError(t, call, func(c container) {
			c.worksAsUnsupervised("")
			c.sh("ksupervise cat $O/secret").Exit(1).Says("cli.sandbox-path-denied")
		})
	}
}
