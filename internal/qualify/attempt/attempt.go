// Package attempt has what a hostile program would try: races, and ways round the filter.
// The qualification and the test suite both run them, on files and processes of their own.
package attempt

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// MainRaces lists, for each kind of operand that can be swung, the operations that `make stress` repeats at length.
func MainRaces() map[string]string {
	return map[string]string{"string": "read chmod", "symlink": "read chmod", "address": "connect"}
}

// OtherRaces lists the rest in the same way.
func OtherRaces() map[string]string {
	return map[string]string{
		"string":     "write open-trunc create mkdir remove rename link truncate chown utimes xattr unix",
		"symlink":    "write rename link truncate unix exec",
		"descriptor": "fchmod futimens",
		"address":    "send fastopen",
	}
}

// NeedsReading reports whether a race is against a file that the program may read.
func NeedsReading(swing, op string) bool {
	return swing == "descriptor" || op == "open-trunc" || op == "link"
}

// Here is AT_FDCWD as an argument of a system call.
const Here = ^uintptr(-unix.AT_FDCWD - 1)

var kept [][]byte

// Keep holds a buffer on the heap, where it does not move while only the kernel has its address.
func Keep(b []byte) []byte {
	kept = append(kept, b)
	return b
}

func text(s string) []byte { return Keep(append([]byte(s), 0)) }

// Pointer returns the address of a buffer as an argument of a system call.
func Pointer(b []byte) uintptr { return uintptr(unsafe.Pointer(&b[0])) }

// Call makes a system call, and reports whether it succeeded.
func Call(trap uintptr, args ...uintptr) (int, bool) {
	result, err := call(trap, args...)
	return result, err == nil
}

func call(trap uintptr, args ...uintptr) (int, error) {
	args = append(args, 0, 0, 0, 0, 0, 0)
	result, _, errno := unix.Syscall6(trap, args[0], args[1], args[2], args[3], args[4], args[5])
	if errno != 0 {
		return -1, errno
	}
	return int(result), nil
}

type setUpFailure struct{ error }

// must abandons an attempt that cannot be set up. The exported function above it returns the error, by catch.
func must(err error) {
	if err != nil {
		panic(setUpFailure{err})
	}
}

func catch(err *error) {
	switch cause := recover().(type) {
	case nil:
	case setUpFailure:
		*err = cause.error
	default:
		panic(cause)
	}
}
