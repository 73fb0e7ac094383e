package syscalls

import (
	"slices"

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

type code = []bpf.Instruction

var (
	allow   = bpf.RetConstant{Val: unix.SECCOMP_RET_ALLOW}
	trace   = bpf.RetConstant{Val: unix.SECCOMP_RET_TRACE}
	missing = bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)}
)

// A span is the call numbers from first up to the next span's, and what the filter does with them.
type span struct {
	first uint32
	code  code
}

// Filter returns the seccomp program for this architecture. Whatever it does not
// know stops for the supervisor, and fails with ENOSYS if there is none. With
// changesOnly, calls that only read do not stop.
//
// go-seccomp-bpf is not used. Its conditions on arguments fail open, and its
// tables and linear lists of calls add milliseconds to every start.
func Filter(changesOnly bool) ([]bpf.Instruction, error) {
	var spans []span
	for number := range uint32(tableSize + 1) { // the last one stands for all that are higher, x32's too
		call := *Lookup(uint64(number))
		if changesOnly {
			call = call.changesOnly()
		}
		if c := call.code(); number == 0 || !slices.Equal(c, spans[len(spans)-1].code) {
			spans = append(spans, span{number, c})
		}
	}
	return append(code{
		bpf.LoadAbsolute{Off: archOffset, Size: 4},
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: Arch(), SkipTrue: 1},
		trace,
		bpf.LoadAbsolute{Off: numberOffset, Size: 4},
	}, search(spans)...), nil
}

// search finds the span of the loaded call number by bisection, and runs its code.
func search(spans []span) code {
	if len(spans) == 1 {
		return spans[0].code
	}
	half := len(spans) / 2
	lower := search(spans[:half])
	return slices.Concat(code{
		bpf.JumpIf{Cond: bpf.JumpGreaterOrEqual, Val: spans[half].first, SkipFalse: 1},
		bpf.Jump{Skip: uint32(len(lower))}, // a conditional jump cannot go as far
	}, lower, search(spans[half:]))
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

// code returns what decides on the call once its number is known. Every way through it returns.
func (c Call) code() code {
	switch {
	case c.Class == Free:
		return code{allow}
	case c.Class == Absent:
		return code{missing}
	case c.When == nil:
		return code{trace}
	}
	var body code
	stopIf := func(condition bpf.JumpTest, value uint32) {
		body = append(body, bpf.JumpIf{Cond: condition, Val: value, SkipFalse: 1}, trace)
	}
	for _, t := range c.When {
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
	return append(body, allow)
}
