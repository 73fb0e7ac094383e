package supervise

import "testing"

// A mode is one way in which a run can come about: by its flags, and by what the machine offers.
type mode struct {
	name string
	ks   []string // the start of the command line
}

// without runs argv with one system call denied, as a container's profile would.
func without(call string, argv ...string) []string {
	return append(python("seccomp("+call+", 0x50001); os.execvp(sys.argv[1], sys.argv[1:])"), argv...)
}

// underAnotherListener runs argv where another process holds the seccomp listener, as some container engines do.
func underAnotherListener(argv ...string) []string {
	return append(python("seccomp(999, 0x7fc00000, 8); sys.exit(subprocess.call(sys.argv[1:]))"), argv...)
}

const pidfdGetfd = "438"

// The ABIs are this kernel's and those that labs have. ABI 1 also imitates the notification of its time, so that ptrace serves every call.
func abiModes() []mode {
	return []mode{
		{"abi-native", []string{"ksupervise"}}, {"abi-1", []string{"ksupervise", "--landlock-abi", "1"}},
		{"abi-2", []string{"ksupervise", "--landlock-abi", "2"}}, {"abi-4", []string{"ksupervise", "--landlock-abi", "4"}},
	}
}

// wholeModes keep every guarantee.
func wholeModes() []mode {
	return append(abiModes(),
		mode{"strict", []string{"ksupervise", "--watch", "strict"}},
		mode{"no pidfd_getfd", without(pidfdGetfd, "ksupervise")},
		mode{"no pidfd_getfd, strict, abi-1", without(pidfdGetfd, "ksupervise", "--watch", "strict", "--landlock-abi", "1")})
}

// allModes add those in which the user has given up some. Files outside the roots and the network are still held in each.
func allModes() []mode {
	return append(wholeModes(), mode{"watch changes", []string{"ksupervise", "--watch", "changes"}}, bestEffort())
}

func bestEffort() mode {
	return mode{"no notification", underAnotherListener("ksupervise", "--best-effort", "--quiet")}
}

// inModes runs test in each of the modes.
func inModes(t *testing.T, modes []mode, test func(t *testing.T, ks []string)) {
	for _, m := range modes {
		t.Run(m.name, func(t *testing.T) { test(t, m.ks) })
	}
}

func atEachABI(t *testing.T, test func(t *testing.T, ks []string)) { inModes(t, abiModes(), test) }
