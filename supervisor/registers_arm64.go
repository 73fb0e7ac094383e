package supervisor

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// The register sets of ptrace.
const (
	generalRegisters = 1     // NT_PRSTATUS
	callNumber       = 0x404 // NT_ARM_SYSTEM_CALL
)

func (t *task) registerSet(request int, set uintptr, data unsafe.Pointer, size uintptr) error {
	vector := unix.Iovec{Base: (*byte)(data), Len: uint64(size)}
	return asError(ptraceInto(request, t.tid, set, unsafe.Pointer(&vector)))
}

func (t *task) setNumber(number int) error {
	value := int32(number)
	return t.registerSet(unix.PTRACE_SETREGSET, callNumber, unsafe.Pointer(&value), unsafe.Sizeof(value))
}

func (t *task) setResult(result int64) error { return t.setArgument(0, uint64(result)) }

func (t *task) setArgument(arg int, value uint64) error {
	var registers unix.PtraceRegs
	if err := t.registerSet(unix.PTRACE_GETREGSET, generalRegisters, unsafe.Pointer(&registers), unsafe.Sizeof(registers)); err != nil {
		return err
	}
	registers.Regs[arg] = value
	return t.registerSet(unix.PTRACE_SETREGSET, generalRegisters, unsafe.Pointer(&registers), unsafe.Sizeof(registers))
}
