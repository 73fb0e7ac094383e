package ptrace

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// ResultIsArgument says that the result of a call takes the place of its first argument.
const ResultIsArgument = false

var registers unix.PtraceRegs // for its layout

var argumentOffsets = [6]uintptr{
	unsafe.Offsetof(registers.Rdi), unsafe.Offsetof(registers.Rsi), unsafe.Offsetof(registers.Rdx),
	unsafe.Offsetof(registers.R10), unsafe.Offsetof(registers.R8), unsafe.Offsetof(registers.R9),
}

// SetNumber changes which call the tracee is making.
func (t Tracee) SetNumber(number int) error {
	return t.request(unix.PTRACE_POKEUSR, unsafe.Offsetof(registers.Orig_rax), uintptr(number))
}

// SetResult sets what the call returns.
func (t Tracee) SetResult(result int64) error {
	return t.request(unix.PTRACE_POKEUSR, unsafe.Offsetof(registers.Rax), uintptr(result))
}

// SetArgument changes an argument of that call.
func (t Tracee) SetArgument(arg int, value uint64) error {
	return t.request(unix.PTRACE_POKEUSR, argumentOffsets[arg], uintptr(value))
}

// RestartIfInterrupted is for a tracee that has stopped at a signal. If the signal cut
// short a call for which wanted reports true, that call will run again and not fail with EINTR.
func (t Tracee) RestartIfInterrupted(wanted func(number uint64, args *[6]uint64) bool) {
	var r unix.PtraceRegs
	if unix.PtraceGetRegs(int(t), &r) == nil && int64(r.Rax) == -int64(RestartUnlessCaught) &&
		wanted(r.Orig_rax, &[6]uint64{r.Rdi, r.Rsi, r.Rdx, r.R10, r.R8, r.R9}) {
		_ = t.SetResult(-int64(RestartAlways))
	}
}
