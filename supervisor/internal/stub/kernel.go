package stub

import (
	"syscall"
	"unsafe"
)

// What package syscall lacks, under the names that x/sys/unix has for it. A test compares the values.
const (
	sysCloseRange           = 436
	sysLandlockRestrictSelf = 446

	closeRangeCloexec            = 4
	prSetNoNewPrivs              = 38
	seccompSetModeFilter         = 1
	seccompFilterFlagNewListener = 8

	linuxCapabilityVersion3 = 0x20080522
	capChown                = 0
	capDacOverride          = 1
	capFowner               = 3
)

// rawCall makes a system call whose arguments are all numbers.
func rawCall(number, a, b, c uintptr) error {
	if _, _, errno := syscall.RawSyscall6(number, a, b, c, 0, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

// capabilities are a thread's sets, as two halves of 32 bits.
type capabilities [2]struct{ effective, permitted, inheritable uint32 }

// transfer reads them with SYS_CAPGET, or sets them with SYS_CAPSET.
func (c *capabilities) transfer(number uintptr) error {
	header := struct{ version, thread uint32 }{version: linuxCapabilityVersion3}
	if _, _, errno := syscall.RawSyscall(number, uintptr(unsafe.Pointer(&header)), uintptr(unsafe.Pointer(c)), 0); errno != 0 {
		return errno
	}
	return nil
}
