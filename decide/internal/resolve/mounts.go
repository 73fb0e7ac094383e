package resolve

import (
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"ksupervise/internal/files"
	"ksupervise/internal/mounts"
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
	return slices.ContainsFunc(m, func(point string) bool { return files.Under(name, point) })
}

// mountsLast is how long one look at the mount table is believed.
const mountsLast = time.Millisecond

var lastLook struct {
	sync.Mutex // guards the fields below
	table      []mounts.Mount
	slow       slowMounts
	at         time.Time
}

// currentSlowMounts returns the mount points at which a look-up may wait. If the mount table cannot be read, everything is slow.
func currentSlowMounts() slowMounts {
	lastLook.Lock()
	defer lastLook.Unlock()
	if time.Since(lastLook.at) >= mountsLast {
		table, err := mounts.Table()
		if err != nil {
			lastLook.slow = slowMounts{"/"}
		} else if !slices.Equal(table, lastLook.table) {
			lastLook.slow = slowAmong(table)
		}
		lastLook.table, lastLook.at = table, time.Now()
	}
	return lastLook.slow
}

func slowAmong(table []mounts.Mount) (slow slowMounts) {
	for _, m := range table {
		if !slices.Contains(localTypes, m.Type) {
			slow = append(slow, m.Point)
		}
	}
	return slow
}
