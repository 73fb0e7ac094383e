package ptrace

import (
	"bytes"
	"errors"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"ksupervise/supervisor/internal/proc"
)

// pageSize divides every page size, so a read that ends at a multiple of it straddles no page.
const pageSize = 4096

// Memory is the memory of a traced thread, by the thread's id. Any thread may use it.
// The tracee's other threads can change it at any time, so whatever is judged must be copied first.
type Memory int

// Read fills into, or fails with EFAULT.
func (m Memory) Read(address uint64, into []byte) error {
	return m.transfer(unix.SYS_PROCESS_VM_READV, address, into)
}

// Write writes all of from, or fails with EFAULT.
func (m Memory) Write(address uint64, from []byte) error {
	return m.transfer(unix.SYS_PROCESS_VM_WRITEV, address, from)
}

// ReadString reads a C string that, with its end, must fit into a path.
func (m Memory) ReadString(address uint64) (string, error) {
	var text []byte
	var buffer [256]byte
	for len(text) < unix.PathMax {
		chunk := buffer[:min(len(buffer), pageSize-int(address%pageSize), unix.PathMax-len(text))]
		if err := m.Read(address, chunk); err != nil {
			return "", err
		}
		if end := bytes.IndexByte(chunk, 0); end >= 0 {
			return string(text) + string(chunk[:end]), nil
		}
		text, address = append(text, chunk...), address+uint64(len(chunk))
	}
	return "", unix.ENAMETOOLONG
}

// transfer uses the system call trap. Where a container's profile denies that, as
// Docker 20.10's does, it uses /proc/TID/mem, which is slower.
func (m Memory) transfer(trap uintptr, address uint64, buffer []byte) error {
	if len(buffer) == 0 {
		return nil
	}
	local := unix.Iovec{Base: &buffer[0], Len: uint64(len(buffer))}
	remote := unix.RemoteIovec{Base: uintptr(address), Len: len(buffer)}
	done, _, errno := unix.RawSyscall6(trap, uintptr(m), uintptr(unsafe.Pointer(&local)), 1, uintptr(unsafe.Pointer(&remote)), 1, 0)
	n, err := int(done), asError(errno)
	if errno == unix.EPERM || errno == unix.ENOSYS {
		var fd int
		if fd, err = unix.Open(proc.Path(int(m), "mem"), os.O_RDWR|unix.O_CLOEXEC, 0); err != nil {
			return err
		}
		defer unix.Close(fd)
		if trap == unix.SYS_PROCESS_VM_READV {
			n, err = unix.Pread(fd, buffer, int64(address))
		} else {
			n, err = unix.Pwrite(fd, buffer, int64(address))
		}
	}
	if err == nil && n < len(buffer) || errors.Is(err, unix.EIO) || errors.Is(err, unix.EINVAL) {
		return unix.EFAULT
	}
	return err
}
