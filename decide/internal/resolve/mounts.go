package resolve

import (
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// localTypes are the file systems that answer without a server or a daemon. Any
// other, such as NFS, FUSE or autofs, can keep a look-up waiting for ever.
var localTypes = strings.Fields(`
	ext2 ext3 ext4 xfs btrfs f2fs zfs bcachefs vfat exfat squashfs erofs overlay tmpfs ramfs rootfs hugetlbfs
	devtmpfs devpts mqueue proc sysfs cgroup cgroup2 securityfs selinuxfs debugfs tracefs configfs pstore bpf
	efivarfs binfmt_misc fusectl nsfs`)

// wouldWait is the result of a walk under NoWait that met such a file system.
var wouldWait = Object{Err: unix.EAGAIN, FD: -1}

// slowMounts are the mount points of the file systems that can hang.
type slowMounts []string

func (m slowMounts) holds(name string) bool {
	return slices.ContainsFunc(m, func(point string) bool { return Within(name, point) })
}

// mountsLast is how long one look at the mount table is believed.
const mountsLast = time.Millisecond

var mountTable struct {
	sync.Mutex // guards the fields below
	file       *os.File
	fd         int32
	slow       slowMounts
	checked    time.Time
}

// currentSlowMounts reads the mount table again whenever it has changed. If it cannot be read, everything is slow.
func currentSlowMounts() slowMounts {
	t := &mountTable
	t.Lock()
	defer t.Unlock()
	if time.Since(t.checked) < mountsLast {
		return t.slow
	}
	if t.checked = time.Now(); t.file == nil {
		// Opened by hand, or Go's own poller would take the news of a change.
		fd, err := unix.Open("/proc/self/mountinfo", unix.O_RDONLY|unix.O_CLOEXEC, 0)
		if err != nil {
			t.slow = slowMounts{"/"}
			return t.slow
		}
		t.file, t.fd = os.NewFile(uintptr(fd), "the mount table"), int32(fd)
	} else if changed, err := unix.Poll([]unix.PollFd{{Fd: t.fd, Events: unix.POLLPRI}}, 0); changed == 0 && err == nil {
		return t.slow
	}
	text, err := io.ReadAll(io.NewSectionReader(t.file, 0, 1<<40))
	if t.slow = parseSlowMounts(string(text)); err != nil {
		t.slow = slowMounts{"/"}
	}
	return t.slow
}

var mountEscapes = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)

// parseSlowMounts reads the format of proc_pid_mountinfo(5).
func parseSlowMounts(table string) (slow slowMounts) {
	const mountPoint = 4
	for line := range strings.Lines(table) {
		before, after, _ := strings.Cut(line, " - ")
		fields := strings.Split(before, " ")
		if kind, _, _ := strings.Cut(after, " "); len(fields) > mountPoint && !slices.Contains(localTypes, kind) {
			slow = append(slow, mountEscapes.Replace(fields[mountPoint]))
		}
	}
	return slow
}
