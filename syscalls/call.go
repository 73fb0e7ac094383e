// Package syscalls is the one table of system calls, with each call's class and
// the places of its operands, and the seccomp filter that is made from it.
package syscalls

import "slices"

// PrivatePrctl is the prctl option by which a tracee talks to the supervisor: "KSUP".
const PrivatePrctl = 0x4b535550

// Class is the family that a call belongs to.
type Class uint8

// The classes.
const (
	Unknown   Class = iota // not in the table: ENOSYS
	Free                   // names nothing outside the process, so it never stops
	Absent                 // ENOSYS without a word, since programs fall back
	Forbidden              // refused, for the Reason

	Open   // Flags holds the open flags
	Look   // learns of a file, or enters it
	Watch  // goes on learning of a file
	Exec   //
	Create // makes a name; Op says of what
	Remove
	Rename // moves Path to Other
	Link   // gives Path the new name Other
	Alter  // changes a file without opening it; Op says what, and the new value starts at Value

	Socket
	Connect
	Bind
	Listen
	Send
	SocketOption

	Signal  // Value is the process
	Process // acts on the process at Value
	Control // changes how the process itself works
	IPC     // System V; Op is the kind of object
)

// None is the place of an operand that a call does not have.
const None = -1

// An Operand says which arguments name a file.
type Operand struct {
	Dir  int // the directory's descriptor; None for the working directory
	Name int // the path; None where Dir is the file itself
}

// A Test holds if the low 32 bits of an argument, which is all that the kernel
// reads of an int, have one of the Bits or equal one of the Values. With neither,
// it holds if the whole argument is not 0. It never holds if one of the bits in
// Unless is set.
type Test struct {
	Arg    int
	Bits   uint32
	Values []uint32
	Unless uint32
}

// A Call is one row of the table.
type Call struct {
	Name        string
	Class       Class
	Op          string // the name of the operation in events
	Path, Other Operand
	Flags       int  // the argument with the AT_ or O_ flags
	NoFollow    bool // a last link is not followed, whatever the flags
	Value       int
	// When, if set, limits the stops to calls for which one of the tests holds. The others are Free.
	When   []Test
	Reason string
	// Operation says what the call does. It is all that the supervisor branches on.
	Operation Operation
}

func (t Test) holds(args *[6]uint64) bool {
	low := uint32(args[t.Arg])
	if low&t.Unless != 0 {
		return false
	}
	if t.Bits == 0 && t.Values == nil {
		return args[t.Arg] != 0
	}
	return low&t.Bits != 0 || slices.Contains(t.Values, low)
}

// Applies reports whether the row's class holds for these arguments.
func (c *Call) Applies(args *[6]uint64) bool {
	return c.When == nil || slices.ContainsFunc(c.When, func(t Test) bool { return t.holds(args) })
}
