package syscalls

import (
	"encoding/binary"
	"flag"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	seccomp "github.com/elastic/go-seccomp-bpf"
	"github.com/elastic/go-seccomp-bpf/arch"
	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

var update = flag.Bool("update", false, "write the listings in testdata anew")

// routings are those that runs use. The listing gives the first in full, and of the others what differs.
var routings = []struct {
	name string
	Routing
}{
	{"default", Routing{Notify: true}},
	{"--watch changes", Routing{Notify: true, SkipReads: true}},
	{"with a device", Routing{Notify: true, Devices: true}},
	{"before Linux 5.19, on arm64, or without notification", Routing{}},
}

// An interpreter runs a filter.
type interpreter struct {
	t         *testing.T
	vm        *bpf.VM
	arch      uint32
	constants []uint32 // every value that the filter compares with an argument
}

func interpret(t *testing.T, info *arch.Info, r Routing) *interpreter {
	// The library assembles only for the machine that it runs on, unless its private field says otherwise.
	policy := &seccomp.Policy{}
	*(**arch.Info)(reflect.ValueOf(policy).Elem().FieldByName("arch").Addr().UnsafePointer()) = info
	program, err := r.assemble(info, numbered(info), policy)
	if err != nil {
		t.Fatal(err)
	}
	in := &interpreter{t: t, arch: uint32(info.ID)}
	if in.vm, err = bpf.NewVM(program); err != nil {
		t.Fatal(err)
	}
	argumentLoaded := false
	for _, instruction := range program {
		switch i := instruction.(type) {
		case bpf.LoadAbsolute:
			argumentLoaded = i.Off >= argsOffset
		case bpf.JumpIf:
			if argumentLoaded && i.SkipFalse == 1 {
				in.constants = append(in.constants, i.Val)
			}
		}
	}
	slices.Sort(in.constants)
	in.constants = slices.Compact(in.constants)
	return in
}

// verdict runs the filter. The interpreter loads big-endian words.
func (in *interpreter) verdict(arch, number uint32, args [6]uint64) string {
	data := binary.BigEndian.AppendUint32(make([]byte, 0, 64), number)
	data = append(binary.BigEndian.AppendUint32(data, arch), make([]byte, 8)...)
	for _, arg := range args {
		data = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(data, uint32(arg)), uint32(arg>>32))
	}
	action, err := in.vm.Run(data)
	words := map[uint32]string{0x7fff0000: "runs", 0x7ff00000: "stops", 0x7fc00000: "notifies", 0x50026: "ENOSYS"}
	if err != nil || words[uint32(action)] == "" {
		in.t.Fatalf("call %d: action %#x, %v", number, action, err)
	}
	return words[uint32(action)]
}

// describe finds out by trial, and without the table, how a call's verdict depends on its arguments.
func (in *interpreter) describe(number uint32) string {
	usual := in.verdict(in.arch, number, [6]uint64{})
	text := usual
	for arg := range 6 {
		with := func(value uint64) string {
			var args [6]uint64
			args[arg] = value
			return in.verdict(in.arch, number, args)
		}
		for _, other := range []string{"stops", "notifies", "runs", "ENOSYS"} {
			if other == usual {
				continue
			}
			var bits uint64 // each gives the other verdict, alone and beside another
			var values []string
			for bit := uint64(1); bit != 0; bit <<= 1 {
				if with(bit) == other && with(bit|1<<30) == other {
					bits |= bit
				}
			}
			for _, value := range in.constants {
				if uint64(value)&bits == 0 && with(uint64(value)) == other && with(uint64(value)|1<<32) == other {
					values = append(values, fmt.Sprintf("%#x", value))
				}
			}
			if bits == 1<<64-1 {
				text += fmt.Sprintf("; %s if argument %d is not 0", other, arg)
			} else if bits != 0 {
				text += fmt.Sprintf("; %s if argument %d has a bit of %#x", other, arg, bits)
			}
			if values != nil {
				text += fmt.Sprintf("; %s if argument %d is %s", other, arg, strings.Join(values, " "))
			}
		}
	}
	return text
}

// dependsOnArguments spares the listing the many trials of describe where the first few show nothing.
func (in *interpreter) dependsOnArguments(number uint32) bool {
	usual := in.verdict(in.arch, number, [6]uint64{})
	return slices.ContainsFunc(append([]uint32{1<<32 - 1}, in.constants...), func(value uint32) bool {
		v := uint64(value)
		return in.verdict(in.arch, number, [6]uint64{v, v, v, v, v, v}) != usual
	})
}

// The listings are for a reviewer to read. To change one, run this test with -update and read the difference.
func TestEveryCallHasTheListedVerdict(t *testing.T) {
	for goarch, info := range architectures {
		calls, defaults := numbered(info), map[int]string{}
		var listing strings.Builder
		fmt.Fprintf(&listing, "# What the seccomp filter does with each call on %s. A number that is not here stops, and gets ENOSYS.\n", goarch)
		for _, routing := range routings {
			fmt.Fprintf(&listing, "\n## %s\n", routing.name)
			in := interpret(t, info, routing.Routing)
			for number, c := range append(calls, make([]Call, 100)...) {
				verdict := in.verdict(in.arch, uint32(number), [6]uint64{})
				if c.Name != "" && in.dependsOnArguments(uint32(number)) {
					verdict = in.describe(uint32(number))
				}
				if _, listed := defaults[number]; !listed {
					defaults[number] = verdict
				} else if verdict == defaults[number] {
					continue
				}
				if c.Name != "" || verdict != "stops" {
					fmt.Fprintf(&listing, "%3d %-24s %s\n", number, c.Name, verdict)
				}
			}
		}
		file := "testdata/verdicts-" + goarch + ".txt"
		if *update {
			if err := os.WriteFile(file, []byte(listing.String()), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if want, err := os.ReadFile(file); string(want) != listing.String() {
			t.Errorf("the filter differs from %s (%v)", file, err)
		}
	}
}

func TestNoCallPassesThroughA32BitEntry(t *testing.T) {
	for _, routing := range routings {
		in := interpret(t, arch.X86_64, routing.Routing)
		for number := range uint32(600) {
			if in.verdict(unix.AUDIT_ARCH_I386, number, [6]uint64{}) != "stops" || in.verdict(in.arch, number|0x40000000, [6]uint64{}) != "ENOSYS" {
				t.Errorf("%s: call %d passes", routing.name, number)
			}
		}
	}
}

func TestArgumentsThatAreJudgedTogether(t *testing.T) {
	const openat, fcntl, ioctl = 257, 72, 16
	calls := numbered(arch.X86_64)
	for _, c := range []struct {
		routing int
		number  uint32
		args    [6]uint64
		want    string
	}{
		{0, openat, [6]uint64{2: unix.O_PATH | unix.O_WRONLY | unix.O_CREAT}, "stops"},
		{0, openat, [6]uint64{2: unix.O_PATH<<32 | unix.O_WRONLY}, "notifies"},
		{1, openat, [6]uint64{2: unix.O_NOFOLLOW | unix.O_CLOEXEC}, "notifies"},
		{1, openat, [6]uint64{2: unix.O_NOFOLLOW | unix.O_CLOEXEC | unix.O_DIRECTORY}, "runs"},
		{3, openat, [6]uint64{HandOverArgument: HandOverMark}, "notifies"},
		{0, fcntl, [6]uint64{1: unix.F_SETFL, 2: unix.O_ASYNC | unix.O_NONBLOCK}, "stops"},
		{0, fcntl, [6]uint64{1: unix.F_SETFL, 2: unix.O_NONBLOCK}, "runs"},
		{0, fcntl, [6]uint64{1: unix.F_SETLK, 2: unix.O_ASYNC}, "runs"},
		{0, ioctl, [6]uint64{1: unix.TCGETS}, "runs"},
		{0, ioctl, [6]uint64{1: unix.TIOCSTI | 1<<32}, "stops"},
		{0, ioctl, [6]uint64{1: 0x4004f50d}, "stops"}, // F2FS_IOC_SET_PIN_FILE, which no list names
		{2, ioctl, [6]uint64{1: 0xc0406400}, "runs"},  // DRM_IOCTL_VERSION
		{2, ioctl, [6]uint64{1: unix.FS_IOC_SETFLAGS}, "stops"},
	} {
		routing, row := routings[c.routing].Routing, &calls[c.number]
		in := interpret(t, arch.X86_64, routing)
		if got := in.verdict(in.arch, c.number, c.args); got != c.want || routing.Notifies(row, &c.args) != (got == "notifies") || routing.Judges(row, &c.args) == (got == "runs") {
			t.Errorf("%s %x %s, want %s; or the table disagrees", row.Name, c.args, got, c.want)
		}
	}
}
