package stub

import (
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

func TestItWaitsForNoPackageThatIsInitialisedAfterSyscall(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", ".").Output()
	deps := strings.Fields(string(out))
	if err != nil || !slices.Contains(deps, "syscall") || slices.Contains(deps, "time") || slices.Contains(deps, "unicode") {
		t.Errorf("%v: it imports %s", err, deps)
	}
}

func TestItsConstantsAreThoseOfXSys(t *testing.T) {
	ours := []int{sysCloseRange, sysLandlockRestrictSelf, sysSeccomp, closeRangeCloexec, prSetNoNewPrivs,
		seccompSetModeFilter, seccompFilterFlagNewListener, linuxCapabilityVersion3, capChown, capDacOverride, capFowner}
	theirs := []int{unix.SYS_CLOSE_RANGE, unix.SYS_LANDLOCK_RESTRICT_SELF, unix.SYS_SECCOMP, unix.CLOSE_RANGE_CLOEXEC, unix.PR_SET_NO_NEW_PRIVS,
		unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER, unix.LINUX_CAPABILITY_VERSION_3, unix.CAP_CHOWN, unix.CAP_DAC_OVERRIDE, unix.CAP_FOWNER}
	if !slices.Equal(ours, theirs) {
		t.Errorf("got %v, want %v", ours, theirs)
	}
}

func TestOnlyAWholePlanIsRead(t *testing.T) {
	want := Plan{Floor: -1, Filter: []syscall.SockFilter{{Code: 6, Jt: 1, Jf: 2, K: 3}}, Name: "a", Path: "/a", Argv: []string{"a", ""}, Env: []string{"B=\xff"}}
	encoded, err := want.encode()
	if err != nil {
		t.Fatal(err)
	}
	for length := 1; length <= len(encoded); length++ {
		ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
		if err != nil {
			t.Fatal(err)
		}
		if length == len(encoded) {
			err = want.Send(ends[1])
		} else {
			err = unix.Sendmsg(ends[1], encoded[:length], unix.UnixRights(0, 0, 0), nil, 0)
		}
		unix.Close(ends[1])
		got, ok := readPlan(ends[0])
		for _, fd := range append(got.Streams[:], ends[0]) {
			if fd > 2 {
				unix.Close(fd)
			}
		}
		if got.Streams = want.Streams; err != nil || ok != (length == len(encoded)) || ok && !reflect.DeepEqual(got, want) {
			t.Errorf("from %d of %d bytes: %+v, %v, %v", length, len(encoded), got, ok, err)
		}
	}
	want.Argv[1] = "x\x00PATH=/"
	if _, err := want.encode(); err == nil {
		t.Error("a NUL was taken")
	}
}
