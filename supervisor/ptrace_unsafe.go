package supervisor

import (
	"bytes"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Everything here needs the trace thread and a stopped task. ESRCH means that the
// thread has been killed, and wait4 will say so.

// pageSize divides every page size, so a read that ends at a multiple of it straddles no page.
const pageSize = 4096

func ptrace(request, tid int, address, data uintptr) unix.Errno {
	_, _, errno := unix.RawSyscall6(unix.SYS_PTRACE, uintptr(request), uintptr(tid), address, data, 0, 0)
	return errno
}

func ptraceInto(request, tid int, address uintptr, data unsafe.Pointer) unix.Errno {
	_, _, errno := unix.RawSyscall6(unix.SYS_PTRACE, uintptr(request), uintptr(tid), address, uintptr(data), 0, 0)
	return errno
}

// syscallInfo is the kernel's struct ptrace_syscall_info. At an exit stop, number is the result.
type syscallInfo struct {
	_      uint32
	arch   uint32
	_, _   uint64
	number uint64
	args   [6]uint64
}

func (t *task) syscallInfo() (info syscallInfo, errno unix.Errno) {
	errno = ptraceInto(unix.PTRACE_GET_SYSCALL_INFO, t.tid, unsafe.Sizeof(info), unsafe.Pointer(&info))
	return info, errno
}

// sender returns the process that sent the signal at which t has stopped; 0 is the kernel.
func (t *task) sender() int {
	var info [32]int32 // siginfo_t
	ptraceInto(unix.PTRACE_GETSIGINFO, t.tid, 0, unsafe.Pointer(&info))
	return int(info[4])
}

func (t *task) resume(signal unix.Signal) { ptrace(unix.PTRACE_CONT, t.tid, 0, uintptr(signal)) }

// kill is for a thread whose call can be neither judged nor vetoed.
func (t *task) kill() { _ = unix.Tgkill(t.pid, t.tid, unix.SIGKILL) }

func (t *task) act(o outcome) {
	switch {
	case o.action == deferred:
	case o.action == passed && t.after != nil:
		ptrace(unix.PTRACE_SYSCALL, t.tid, 0, 0)
	case o.action == passed:
		t.resume(0)
	case t.skip(o.result) != nil:
		t.kill()
	default:
		t.finish(o.result)
		t.resume(0)
	}
}

// skip makes the call at which t has stopped return result without running.
func (t *task) skip(result int64) error {
	if err := t.setNumber(-1); err != nil {
		return err
	}
	return t.setResult(result)
}

// interrupt ends the call at which t has stopped as a signal would: the kernel
// makes that EINTR or a restart, by the handler's flags.
func (t *task) interrupt(number int) {
	const restartIfAsked = -512 // ERESTARTSYS
	if t.skip(restartIfAsked) != nil {
		t.kill()
		return
	}
	t.after = func(result int64) {
		if result == restartIfAsked && t.setNumber(number) == nil {
			// Another thread may have taken the signal; this makes the kernel look all the same.
			ptrace(unix.PTRACE_INTERRUPT, t.tid, 0, 0)
		}
	}
	t.act(proceed)
}

// returned serves the stop at the end of a call.
func (t *task) returned() {
	if info, errno := t.syscallInfo(); errno == 0 {
		t.finish(int64(info.number))
	}
	t.resume(0)
}

// transfer copies between buffer and the task's memory, whole or with EFAULT.
func (t *task) transfer(trap uintptr, address uint64, buffer []byte) error {
	if len(buffer) == 0 {
		return nil
	}
	local := unix.Iovec{Base: &buffer[0], Len: uint64(len(buffer))}
	remote := unix.RemoteIovec{Base: uintptr(address), Len: len(buffer)}
	n, _, errno := unix.RawSyscall6(trap, uintptr(t.tid), uintptr(unsafe.Pointer(&local)), 1, uintptr(unsafe.Pointer(&remote)), 1, 0)
	if errno == 0 && int(n) < len(buffer) {
		errno = unix.EFAULT
	}
	return asError(errno)
}

func (t *task) read(address uint64, into []byte) error {
	return t.transfer(unix.SYS_PROCESS_VM_READV, address, into)
}

func (t *task) write(address uint64, from []byte) error {
	return t.transfer(unix.SYS_PROCESS_VM_WRITEV, address, from)
}

// readString reads a C string that, with its end, must fit into a path.
func (t *task) readString(address uint64) (string, error) {
	var text []byte
	var buffer [256]byte
	for len(text) < unix.PathMax {
		chunk := buffer[:min(len(buffer), pageSize-int(address%pageSize), unix.PathMax-len(text))]
		if err := t.read(address, chunk); err != nil {
			return "", err
		}
		if end := bytes.IndexByte(chunk, 0); end >= 0 {
			return string(text) + string(chunk[:end]), nil
		}
		text, address = append(text, chunk...), address+uint64(len(chunk))
	}
	return "", unix.ENAMETOOLONG
}

// connectRaw connects to an address exactly as the tracee gave it. It may block, so not on the trace thread.
func connectRaw(fd int, address []byte) unix.Errno {
	_, _, errno := unix.Syscall(unix.SYS_CONNECT, uintptr(fd), uintptr(unsafe.Pointer(unsafe.SliceData(address))), uintptr(len(address)))
	return errno
}
