// Package syscalls is the one table of system calls, with each call's kind and
// the places of its operands, and the seccomp filter that is made from it.
package syscalls

import "slices"

// PrivatePrctl is the prctl option by which a tracee talks to the supervisor: "KSUP".
const PrivatePrctl = 0x4b535550

// None is the place of an operand that a call does not have.
const None = -1

// An Operand says which arguments name a file.
type Operand struct {
	Dir  int // the directory's descriptor; None for the working directory
	Name int // the path; None where Dir is the file itself
}

// A Test holds if the low 32 bits of an argument, which is all that the kernel reads of
// an int, have one of the Bits or equal one of the Values. If there is a Mask, only its bits
// are compared with the Values. With neither Bits nor Values, it holds if the whole argument is not 0.
type Test struct {
	Arg    int
	Bits   uint32
	Values []uint32
	Mask   uint32
}

// A Call is one row of the table.
type Call struct {
	Name        string
	Kind        Kind
	Path, Other Operand
	Flags       int  // the argument with the AT_ or O_ flags
	NoFollow    bool // a last link is not followed, whatever the flags
	Value       int  // the argument that the comment on its Kind describes
	// When, if set, limits the stops to calls for which one of the tests holds. The others run unjudged.
	When   []Test
	Reason string // why a call of kind Forbidden is refused
}

func (t Test) holds(args *[6]uint64) bool {
	low := uint32(args[t.Arg])
	if t.Bits == 0 && t.Values == nil {
		return args[t.Arg] != 0
	}
	if t.Mask != 0 {
		low &= t.Mask
	}
	return low&t.Bits != 0 || slices.Contains(t.Values, low)
}
