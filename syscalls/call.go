// Package syscalls is the one table of system calls, with each call's class and
// the places of its operands, and the seccomp filter that is made from it.
package syscalls

import (
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sys/unix"
)

// PrivatePrctl is the prctl option by which a tracee talks to the supervisor: "KSUP".
const PrivatePrctl = 0x4b535550

// Class says how the supervisor treats a call.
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
	Control // prctl and fcntl, whose meaning depends on an option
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
// it holds if the whole argument is not 0.
type Test struct {
	Arg    int
	Bits   uint32
	Values []uint32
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
}

func (t Test) holds(args *[6]uint64) bool {
	low := uint32(args[t.Arg])
	if t.Bits == 0 && t.Values == nil {
		return args[t.Arg] != 0
	}
	return low&t.Bits != 0 || slices.Contains(t.Values, low)
}

// Applies reports whether the row's class holds for these arguments.
func (c *Call) Applies(args *[6]uint64) bool {
	return c.When == nil || slices.ContainsFunc(c.When, func(t Test) bool { return t.holds(args) })
}

// tableSize is above every call number, and is where x32's own begin.
const tableSize = 512

// numbered returns the table for one architecture, indexed by call number.
func numbered(goarch string) []Call {
	numbers := numbers(goarch)
	calls := make([]Call, tableSize)
	eachRow(func(c Call) {
		if number, ok := numbers[c.Name]; ok {
			calls[number] = c
		}
	})
	return calls
}

var native = sync.OnceValue(func() []Call { return numbered(runtime.GOARCH) })

// Lookup returns the row of a call on this architecture.
func Lookup(number uint64) *Call {
	if calls := native(); number < uint64(len(calls)) {
		return &calls[number]
	}
	return &Call{}
}

// Arch returns the audit architecture of native calls.
func Arch() uint32 {
	if runtime.GOARCH == "amd64" {
		return unix.AUDIT_ARCH_X86_64
	}
	return unix.AUDIT_ARCH_AARCH64
}
