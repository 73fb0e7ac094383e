package supervisor

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

var registers unix.PtraceRegs // for its layout

var argumentOffsets = [6]uintptr{
	unsafe.Offsetof(registers.Rdi), unsafe.Offsetof(registers.Rsi), unsafe.Offsetof(registers.Rdx),
	unsafe.Offsetof(registers.R10), unsafe.Offsetof(registers.R8), unsafe.Offsetof(registers.R9),
}

func (t *task) setNumber(number int) error {
	return asError(ptrace(unix.PTRACE_POKEUSR, t.tid, unsafe.Offsetof(registers.Orig_rax), uintptr(number)))
}

func (t *task) setResult(result int64) error {
	return asError(ptrace(unix.PTRACE_POKEUSR, t.tid, unsafe.Offsetof(registers.Rax), uintptr(result)))
}

func (t *task) setArgument(arg int, value uint64) error {
	return asError(ptrace(unix.PTRACE_POKEUSR, t.tid, argumentOffsets[arg], uintptr(value)))
}
