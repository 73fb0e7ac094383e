package syscalls

import (
	"runtime"
	"sync"

	"github.com/elastic/go-seccomp-bpf/arch"
)

// tableSize is above every call number, and is where x32's own begin.
const tableSize = 512

// newerCalls are the numbers that go-seccomp-bpf does not know yet, by architecture.
// A test compares all numbers with those of x/sys.
var newerCalls = map[*arch.Info]map[string]int{
	arch.X86_64:  {"uprobe": 336, "file_getattr": 468, "file_setattr": 469, "listns": 470, "rseq_slice_yield": 471},
	arch.AARCH64: {"newfstatat": 79, "file_getattr": 468, "file_setattr": 469, "listns": 470, "rseq_slice_yield": 471},
}

var architectures = map[string]*arch.Info{"amd64": arch.X86_64, "arm64": arch.AARCH64}

// numbered returns the table for one architecture, indexed by call number.
func numbered(info *arch.Info) []Call {
	calls := make([]Call, tableSize)
	eachRow(func(c Call) {
		number, ok := info.SyscallNames[c.Name]
		if !ok {
			number, ok = newerCalls[info][c.Name]
		}
		if ok {
			calls[number] = c
		}
	})
	return calls
}

var native = sync.OnceValue(func() []Call { return numbered(architectures[runtime.GOARCH]) })

// Lookup returns the row of a call on this architecture.
func Lookup(number uint64) *Call {
	if calls := native(); number < uint64(len(calls)) {
		return &calls[number]
	}
	return &Call{}
}

// Arch returns the audit architecture of native calls.
func Arch() uint32 { return uint32(architectures[runtime.GOARCH].ID) }
