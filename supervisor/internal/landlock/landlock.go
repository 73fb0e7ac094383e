// Package landlock builds a Landlock ruleset. What differs between the kernel's
// versions of Landlock, its ABIs, is in the one table here.
package landlock

import (
	"errors"
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"

	"ksupervise/internal/mounts"
)

// Rights are what a rule allows on files.
type Rights uint64

// The rights that rules give. Whatever a rule does not give is denied.
const (
	Read        Rights = unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_READ_DIR | unix.LANDLOCK_ACCESS_FS_EXECUTE
	ReadFile    Rights = unix.LANDLOCK_ACCESS_FS_READ_FILE
	Write       Rights = unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE
	MakeFile    Rights = unix.LANDLOCK_ACCESS_FS_MAKE_REG
	MakeSocket  Rights = unix.LANDLOCK_ACCESS_FS_MAKE_SOCK
	DeviceIoctl Rights = unix.LANDLOCK_ACCESS_FS_IOCTL_DEV

	// onFiles are the rights that make sense on something other than a directory.
	onFiles = ReadFile | Write | DeviceIoctl | unix.LANDLOCK_ACCESS_FS_EXECUTE
)

// abis lists what each ABI adds to what a ruleset can deny.
var abis = []struct {
	version         int
	fs, net, scoped uint64
}{
	{version: 1, fs: unix.LANDLOCK_ACCESS_FS_REFER - 1},
	{version: 2, fs: unix.LANDLOCK_ACCESS_FS_REFER},
	{version: 3, fs: unix.LANDLOCK_ACCESS_FS_TRUNCATE},
	{version: 4, net: unix.LANDLOCK_ACCESS_NET_CONNECT_TCP},
	{version: 5, fs: unix.LANDLOCK_ACCESS_FS_IOCTL_DEV},
	{version: 6, scoped: unix.LANDLOCK_SCOPE_SIGNAL | unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET},
	{version: 9, fs: unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX},
}

// Options say what a ruleset leaves alone.
type Options struct {
	// MaxABI is the newest ABI to use.
	MaxABI int
	// AllowConnect leaves connections by TCP and to Unix sockets with a path alone.
	AllowConnect bool
	// AllowAbstract leaves connections to abstract Unix sockets of outsiders alone.
	AllowAbstract bool
}

// A Ruleset denies all that its ABI can, except what Allow has added.
type Ruleset struct {
	// ABI is the version in use, and Reported the one that the kernel claimed within MaxABI.
	ABI, Reported int
	// FD is for landlock_restrict_self.
	FD int

	handled Rights
	pinned  []int           // see Allow
	is9p    map[uint64]bool // by device
}

// New makes a ruleset. It fails with an errno if the kernel has no Landlock.
func New(o Options) (*Ruleset, error) {
	version, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return nil, errno
	}
	reported := min(int(version), o.MaxABI)
	// Some distributions report a version whose attributes they reject.
	for abi := reported; ; abi-- {
		attr := attributes(abi, o)
		fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
		if errno == 0 {
			return &Ruleset{ABI: abi, Reported: reported, FD: int(fd), handled: Rights(attr.Handled_access_fs)}, nil
		}
		if errno != unix.EINVAL && errno != unix.E2BIG || abi == 1 {
			return nil, errno
		}
	}
}

func attributes(version int, o Options) (attr unix.LandlockRulesetAttr) {
	for _, abi := range abis {
		if abi.version <= version {
			attr.Handled_access_fs |= abi.fs
			attr.Handled_access_net |= abi.net
			attr.Scoped |= abi.scoped
		}
	}
	if o.AllowConnect {
		attr.Handled_access_net = 0
		attr.Handled_access_fs &^= unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
	}
	if o.AllowAbstract {
		attr.Scoped &^= unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET
	}
	return attr
}

// Allow gives rights on a path and all beneath it. The path must hold no link: the
// policy's roots are resolved, so a link there has been planted since.
func (r *Ruleset) Allow(path string, rights Rights) error {
	fd, err := unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
	if err == nil {
		var stat unix.Stat_t
		if err = unix.Fstat(fd, &stat); err == nil {
			err = r.addRule(fd, &stat, rights)
		}
		// On 9p, such as WSL2's /mnt/c, a rule is lost as soon as nothing holds its file open.
		if r.isOn9p(stat.Dev) {
			r.pinned = append(r.pinned, fd)
		} else {
			unix.Close(fd)
		}
	}
	if err != nil {
		return fmt.Errorf("adding %s to the Landlock floor: %w", path, err)
	}
	return nil
}

// isOn9p goes by the mount table, since statfs on 9p can give the type of the server's own file system.
func (r *Ruleset) isOn9p(device uint64) bool {
	if unix.Major(device) != 0 { // a disk
		return false
	}
	if r.is9p == nil {
		r.is9p = map[uint64]bool{}
		table, _ := mounts.Table() // no run starts without it
		for _, m := range table {
			if m.Type == "9p" {
				r.is9p[m.Device()] = true
			}
		}
	}
	return r.is9p[device]
}

// AllowDescriptor gives rights on an open file. A pipe, socket or memory file needs no rule, and gets none.
func (r *Ruleset) AllowDescriptor(fd int, rights Rights) error {
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return err
	}
	return r.addRule(fd, &stat, rights)
}

func (r *Ruleset) addRule(fd int, stat *unix.Stat_t, rights Rights) error {
	if stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		rights &= onFiles
	}
	rule := unix.LandlockPathBeneathAttr{Allowed_access: uint64(rights & r.handled), Parent_fd: int32(fd)}
	if rule.Allowed_access == 0 {
		return nil
	}
	_, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, uintptr(r.FD), unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0)
	if errno != 0 && !errors.Is(errno, unix.EBADFD) {
		return errno
	}
	return nil
}

// Close releases the ruleset, once no process is left under it. It may be called on nil, and twice.
func (r *Ruleset) Close() {
	if r == nil || r.FD < 0 {
		return
	}
	for _, fd := range append(r.pinned, r.FD) {
		unix.Close(fd)
	}
	r.FD, r.pinned = -1, nil
}
