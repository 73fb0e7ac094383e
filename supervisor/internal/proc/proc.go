// Package proc reads what /proc says about a process or a thread. For one that is
// gone, every answer is empty.
package proc

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// Path returns /proc/PID/ENTRY.
func Path(pid int, entry string) string { return "/proc/" + strconv.Itoa(pid) + "/" + entry }

// Descriptor returns the link to one of a thread's descriptors.
func Descriptor(tid, fd int) string { return Path(tid, "fd/"+strconv.Itoa(fd)) }

// OwnDescriptor returns a path that leads to the very object that one of our descriptors holds.
func OwnDescriptor(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

// ownDescriptors is /proc/self/fd. Looking it up again would be half the cost of Reopen.
var ownDescriptors = sync.OnceValues(func() (int, error) {
	return unix.Open("/proc/self/fd", unix.O_PATH|unix.O_CLOEXEC, 0)
})

// Reopen opens the very object that one of our descriptors holds.
func Reopen(fd, flags int) (int, error) {
	if dir, err := ownDescriptors(); err == nil {
		return unix.Openat(dir, strconv.Itoa(fd), flags, 0)
	}
	return unix.Open(OwnDescriptor(fd), flags, 0)
}

// Read returns a file of /proc. It makes half the system calls that os.ReadFile does.
func Read(path string) string {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return ""
	}
	defer unix.Close(fd)
	var text strings.Builder
	var buffer [4096]byte
	for {
		n, err := unix.Read(fd, buffer[:])
		if n > 0 {
			text.Write(buffer[:n])
		} else if !errors.Is(err, unix.EINTR) {
			return text.String()
		}
	}
}

// CommandLine returns the arguments of a process that has just started a program.
func CommandLine(pid int) []string {
	return strings.Split(strings.TrimSuffix(Read(Path(pid, "cmdline")), "\x00"), "\x00")
}

// SharesNamespace reports whether a thread is in our namespace of that kind, or cannot be seen not to be.
func SharesNamespace(tid int, kind string) bool {
	ours, known := ownNamespaces.Load(kind)
	if !known {
		name, err := os.Readlink("/proc/self/ns/" + kind)
		if err != nil {
			return true
		}
		ours, _ = ownNamespaces.LoadOrStore(kind, name)
	}
	theirs, err := os.Readlink(Path(tid, "ns/"+kind))
	return err != nil || ours == theirs
}

// ownNamespaces has the names of ours, by kind. They never change.
var ownNamespaces sync.Map

// Session returns the session of a thread, and the device number of its controlling terminal, or 0.
func Session(tid int) (session int, terminal uint64) {
	stat := Read(Path(tid, "stat"))
	var state string
	var parent, group, device int
	// The program's name comes before these, in brackets, and may hold anything.
	_, _ = fmt.Sscan(stat[strings.LastIndexByte(stat, ')')+1:], &state, &parent, &group, &session, &device)
	return session, uint64(uint32(device))
}

// A Mapping is a file that a process has in its memory.
type Mapping struct {
	Path  string
	Inode uint64
}

// Mappings returns the files that a process has mapped.
func Mappings(pid int) (files []Mapping) {
	for line := range strings.Lines(Read(Path(pid, "maps"))) {
		const inodeField, pathField = 4, 5
		fields := strings.SplitN(strings.TrimSuffix(line, "\n"), " ", pathField+1)
		if len(fields) <= pathField || !strings.Contains(fields[pathField], "/") {
			continue
		}
		inode, _ := strconv.ParseUint(fields[inodeField], 10, 64)
		m := Mapping{strings.TrimLeft(fields[pathField], " "), inode}
		if len(files) == 0 || files[len(files)-1] != m {
			files = append(files, m)
		}
	}
	return files
}

// OpenDescriptors returns the numbers of a thread's descriptors.
func OpenDescriptors(tid int) (open []int) {
	entries, _ := os.ReadDir(Path(tid, "fd"))
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		open = append(open, fd)
	}
	return open
}

// DescriptorsUsedUp reports whether a thread's next open would fail with EMFILE.
func DescriptorsUsedUp(tid int) bool {
	var limit unix.Rlimit
	if unix.Prlimit(tid, unix.RLIMIT_NOFILE, nil, &limit) != nil {
		return false
	}
	if limit.Cur > 0 && !isOpen(tid, int(limit.Cur-1)) {
		return false
	}
	var used uint64
	for _, fd := range OpenDescriptors(tid) {
		if uint64(fd) < limit.Cur {
			used++
		}
	}
	return used == limit.Cur
}

// isOpen compares a descriptor with itself, which is much quicker than looking in /proc, unless a container denies it.
func isOpen(tid, fd int) bool {
	const compareFiles = 0 // KCMP_FILE
	_, _, errno := unix.RawSyscall6(unix.SYS_KCMP, uintptr(tid), uintptr(tid), compareFiles, uintptr(fd), uintptr(fd), 0)
	var link unix.Stat_t
	return errno == 0 || errno != unix.EBADF && unix.Lstat(Descriptor(tid, fd), &link) == nil
}

// SameMappedName reports whether a Mapping's path stands for name. The kernel escapes newlines there.
func SameMappedName(mapped, name string) bool {
	return mapped == strings.ReplaceAll(name, "\n", `\012`)
}

// CanCopyDescriptors reports whether CopyDescriptor works here. Docker's default profile denies it.
func CanCopyDescriptors() bool {
	pidfd, err := unix.PidfdOpen(os.Getpid(), 0)
	if err != nil {
		return false
	}
	defer unix.Close(pidfd)
	fd, err := unix.PidfdGetfd(pidfd, pidfd, 0)
	return err == nil && unix.Close(fd) == nil
}

// CopyDescriptor returns our own descriptor for what a thread has open as fd.
func CopyDescriptor(pid, tid, fd int) (int, error) {
	const ofThread = unix.O_EXCL // PIDFD_THREAD, from Linux 6.9
	pidfd, err := unix.PidfdOpen(tid, ofThread)
	if err != nil {
		if tid != pid && !sameDescriptor(pid, tid, fd) {
			return -1, ErrOwnTable
		}
		if pidfd, err = unix.PidfdOpen(pid, 0); err != nil {
			return -1, err
		}
	}
	defer unix.Close(pidfd)
	return unix.PidfdGetfd(pidfd, fd, 0)
}

// ErrOwnTable says that a thread's descriptors are not those of its process's first thread, as when that one has ended.
var ErrOwnTable = errors.New("the thread has descriptors of its own")

func sameDescriptor(pid, tid, fd int) bool {
	first, _ := os.Readlink(Descriptor(pid, fd))
	own, _ := os.Readlink(Descriptor(tid, fd))
	return first == own
}
