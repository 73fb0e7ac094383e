package ptrace

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// ResultIsArgument says that the result of a call takes the place of its first argument.
const ResultIsArgument = true

// The register sets of ptrace.
const (
	generalRegisters = 1     // NT_PRSTATUS
	callNumber       = 0x404 // NT_ARM_SYSTEM_CALL
)

func (t Tracee) registerSet(request int, set uintptr, data unsafe.Pointer, size uintptr) error {
	vector := unix.Iovec{Base: (*byte)(data), Len: uint64(size)}
	return t.requestInto(request, set, unsafe.Pointer(&vector))
}

// SetNumber changes which call the tracee is making.
func (t Tracee) SetNumber(number int) error {
	value := int32(number)
	return t.registerSet(unix.PTRACE_SETREGSET, callNumber, unsafe.Pointer(&value), unsafe.Sizeof(value))
}

// SetResult sets what the call returns.
func (t Tracee) SetResult(result int64) error { return t.SetArgument(0, uint64(result)) }

// SetArgument changes an argument of that call.
func (t Tracee) SetArgument(arg int, value uint64) error {
	var registers unix.PtraceRegs
	if err := t.registerSet(unix.PTRACE_GETREGSET, generalRegisters, unsafe.Pointer(&registers), unsafe.Sizeof(registers)); err != nil {
		return err
	}
	registers.Regs[arg] = value
	return t.registerSet(unix.PTRACE_SETREGSET, generalRegisters, unsafe.Pointer(&registers), unsafe.Sizeof(registers))
}

// RestartIfInterrupted does nothing on arm64. There the kernel has taken the call's
// result out of the registers before the tracer hears of the signal, so no call is served by notification.
func (Tracee) RestartIfInterrupted(func(number uint64, args *[6]uint64) bool) {}
