package syscalls

import (
	"fmt"

	seccomp "github.com/elastic/go-seccomp-bpf"
	"github.com/elastic/go-seccomp-bpf/arch"
	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// Where the filter finds things in struct seccomp_data. Both architectures are little-endian.
const (
	numberOffset = 0
	archOffset   = 4
	argsOffset   = 16
)

// WriteFlags are the open flags of which any makes an open a change.
const WriteFlags = unix.O_WRONLY | unix.O_RDWR | unix.O_CREAT | unix.O_TRUNC

var (
	allow = bpf.RetConstant{Val: unix.SECCOMP_RET_ALLOW}
	trace = bpf.RetConstant{Val: unix.SECCOMP_RET_TRACE}
)

// Filter returns the seccomp program for this architecture. Whatever it does not
// know stops for the supervisor, and fails with ENOSYS if there is none. With
// changesOnly, calls that only read do not stop.
//
// go-seccomp-bpf assembles the groups that go by name alone. Its conditions on
// arguments fail open, so those are in a prologue of our own.
func Filter(changesOnly bool) ([]bpf.Instruction, error) {
	library, err := arch.GetInfo("")
	if err != nil {
		return nil, err
	}
	program := []bpf.Instruction{
		bpf.LoadAbsolute{Off: archOffset, Size: 4},
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: Arch(), SkipTrue: 1},
		trace,
		bpf.LoadAbsolute{Off: numberOffset, Size: 4},
	}
	allowed := seccomp.SyscallGroup{Action: seccomp.ActionAllow}
	missing := seccomp.SyscallGroup{Action: seccomp.ActionErrno | seccomp.Action(unix.ENOSYS)}
	for number, call := range native() {
		if changesOnly {
			call = call.changesOnly()
		}
		_, named := library.SyscallNames[call.Name]
		switch {
		case call.When != nil, call.Class == Free && !named:
			program = append(program, conditional(uint32(number), call.When)...)
		case call.Class == Free:
			allowed.Names = append(allowed.Names, call.Name)
		case call.Class == Absent && named:
			missing.Names = append(missing.Names, call.Name)
		}
	}
	groups, err := (&seccomp.Policy{DefaultAction: seccomp.ActionTrace, Syscalls: []seccomp.SyscallGroup{allowed, missing}}).Assemble()
	if err != nil {
		return nil, fmt.Errorf("assembling the seccomp filter: %w", err)
	}
	return append(program, groups...), nil
}

// changesOnly returns the row as it is when reads are left to the floor. The
// supervisor must still hear of chroot, which changes what later paths mean.
func (c Call) changesOnly() Call {
	switch {
	case c.Class == Look && c.Name != "chroot":
		c.Class = Free
	case c.Class == Open && c.Flags != None:
		c.When = []Test{has(c.Flags, WriteFlags)}
	}
	return c
}

// conditional returns a block that stops the call if a test holds and allows it
// if none does. Other calls jump over it, with their number still loaded.
func conditional(number uint32, tests []Test) []bpf.Instruction {
	var body []bpf.Instruction
	stopIf := func(condition bpf.JumpTest, value uint32) {
		body = append(body, bpf.JumpIf{Cond: condition, Val: value, SkipFalse: 1}, trace)
	}
	for _, t := range tests {
		low := uint32(argsOffset + 8*t.Arg)
		body = append(body, bpf.LoadAbsolute{Off: low, Size: 4})
		for _, value := range t.Values {
			stopIf(bpf.JumpEqual, value)
		}
		if t.Bits != 0 {
			stopIf(bpf.JumpBitsSet, t.Bits)
		} else if t.Values == nil {
			stopIf(bpf.JumpNotEqual, 0)
			body = append(body, bpf.LoadAbsolute{Off: low + 4, Size: 4})
			stopIf(bpf.JumpNotEqual, 0)
		}
	}
	body = append(body, allow)
	return append([]bpf.Instruction{
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: number, SkipTrue: 1},
		bpf.Jump{Skip: uint32(len(body))},
	}, body...)
}
