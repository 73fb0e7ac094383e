package syscalls

import (
	"encoding/binary"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

func TestTheTableHasTheCallsThatXSysKnows(t *testing.T) {
	dir, err := exec.Command("go", "list", "-f", "{{.Dir}}", "golang.org/x/sys/unix").Output()
	if err != nil {
		t.Fatal(err)
	}
	for _, goarch := range []string{"amd64", "arm64"} {
		source, err := os.ReadFile(strings.TrimSpace(string(dir)) + "/zsysnum_linux_" + goarch + ".go")
		known := regexp.MustCompile(`SYS_(\w+)\s+= (\d+)`).FindAllStringSubmatch(string(source), -1)
		if len(known) < 300 {
			t.Fatalf("%s: %d calls, %v", goarch, len(known), err)
		}
		calls := numbered(goarch)
		for _, match := range known {
			name := strings.ToLower(match[1])
			number, _ := strconv.Atoi(match[2])
			if name == "arch_specific_syscall" { // the start of a range, not a call
				continue
			}
			if c := calls[number]; c.Class == Unknown || c.Name != name {
				t.Errorf("%s: call %d is %s, and the table has %q", goarch, number, name, c.Name)
			}
			calls[number] = Call{}
		}
		for number, c := range calls {
			if c.Class != Unknown {
				t.Errorf("%s: the table has %s as call %d, and x/sys has none", goarch, c.Name, number)
			}
		}
	}
}

// run interprets the filter. The interpreter loads big-endian words.
func run(t *testing.T, vm *bpf.VM, arch, number uint32, args [6]uint64) uint32 {
	data := binary.BigEndian.AppendUint32(nil, number)
	data = append(binary.BigEndian.AppendUint32(data, arch), make([]byte, 8)...)
	for _, arg := range args {
		data = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(data, uint32(arg)), uint32(arg>>32))
	}
	action, err := vm.Run(data)
	if err != nil {
		t.Fatal(err)
	}
	return uint32(action)
}

func TestFilterFollowsTheTableForEveryNumber(t *testing.T) {
	const enosys = unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)
	for _, changesOnly := range []bool{false, true} {
		program, err := Filter(changesOnly)
		if err != nil {
			t.Fatal(err)
		}
		vm, err := bpf.NewVM(program)
		if err != nil {
			t.Fatal(err)
		}
		for number := range uint32(1100) {
			c := *Lookup(uint64(number))
			if changesOnly {
				c = c.changesOnly()
			}
			cases := [][6]uint64{{}, {1, 1, 1, 1, 1, 1}, {1 << 32, 1 << 32, 1 << 32, 1 << 32, 1 << 32}, {^uint64(0), ^uint64(0), ^uint64(0), ^uint64(0)}}
			for _, test := range c.When {
				for _, value := range append(test.Values, test.Bits) {
					for _, arg := range []uint64{uint64(value), uint64(value) | 1<<32, uint64(value) + 1, uint64(value) << 32} {
						var args [6]uint64
						args[test.Arg] = arg
						cases = append(cases, args)
					}
				}
			}
			for _, args := range cases {
				want := uint32(unix.SECCOMP_RET_TRACE)
				if c.Class == Absent {
					want = enosys
				} else if c.Class == Free || !c.Applies(&args) {
					want = unix.SECCOMP_RET_ALLOW
				}
				if got := run(t, vm, Arch(), number, args); got != want {
					t.Errorf("%d %s %x: action %#x", number, c.Name, args, got)
				}
				if run(t, vm, unix.AUDIT_ARCH_I386, number, args) != unix.SECCOMP_RET_TRACE || run(t, vm, Arch(), number|0x40000000, args) == unix.SECCOMP_RET_ALLOW {
					t.Errorf("%d passes through a 32-bit entry", number)
				}
			}
		}
	}
}
