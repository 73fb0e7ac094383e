// Package landlock builds a Landlock ruleset. What differs between the kernel's
// versions of Landlock, its ABIs, is in the one table here.
package landlock

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"ksupervise/decide"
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
	DeviceIoctl Rights = unix.LANDLOCK_ACCESS_FS_IOCTL_DEV
	ConnectUnix Rights = unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
	// Everything is all but making a device, and connecting to an outsider's socket.
	Everything = Read | Write | MakeFile | DeviceIoctl | unix.LANDLOCK_ACCESS_FS_REFER |
		unix.LANDLOCK_ACCESS_FS_MAKE_DIR | unix.LANDLOCK_ACCESS_FS_MAKE_SYM | unix.LANDLOCK_ACCESS_FS_MAKE_SOCK | unix.LANDLOCK_ACCESS_FS_MAKE_FIFO |
		unix.LANDLOCK_ACCESS_FS_REMOVE_DIR | unix.LANDLOCK_ACCESS_FS_REMOVE_FILE

	// onFiles are the rights that make sense on something other than a directory.
	onFiles = ReadFile | Write | DeviceIoctl | unix.LANDLOCK_ACCESS_FS_EXECUTE
)

// OnProcesses returns the rights on /proc of whoever opens its files for the tree. Root could change the kernel's settings
// there, and so gets no right to write, unless those are mounted read-only, as in Docker. That may need /proc/PID/mem.
func OnProcesses() Rights {
	if os.Geteuid() == 0 && slices.ContainsFunc([]string{"/proc/sys", "/proc/sysrq-trigger", "/proc/irq", "/proc/bus", "/proc/fs"}, isOnWritableMount) {
		return Read
	}
	return Read | Write
}

func isOnWritableMount(name string) bool {
	var system unix.Statfs_t
	err := unix.Statfs(name, &system)
	return !errors.Is(err, unix.ENOENT) && system.Flags&unix.ST_RDONLY == 0
}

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

// Network says whether a ruleset leaves TCP connections and abstract Unix sockets alone.
type Network bool

// The values of Network.
const (
	MayConnect   Network = true
	NoConnection Network = false
)

// A Ruleset denies all that its ABI can, except what Allow has added.
type Ruleset struct {
	// FD is for landlock_restrict_self.
	FD int

	handled Rights
	pinned  []int           // see Allow
	is9p    map[uint64]bool // by device
}

// Version returns the newest ABI up to limit that works, and the one that the kernel claims within that limit.
// Some distributions claim a version whose attributes they reject. It fails with an errno if there is no Landlock.
func Version(limit int) (abi, reported int, err error) {
	version, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0, 0, errno
	}
	reported = min(int(version), limit)
	for abi = reported; ; abi-- {
		r, err := New(abi, NoConnection)
		if r.Close(); err == nil {
			return abi, reported, nil
		} else if !errors.Is(err, unix.EINVAL) && !errors.Is(err, unix.E2BIG) || abi == 1 {
			return 0, 0, err
		}
	}
}

// New makes a ruleset of one ABI.
func New(version int, network Network) (*Ruleset, error) {
	var attr unix.LandlockRulesetAttr
	for _, abi := range abis {
		if abi.version <= version {
			attr.Handled_access_fs |= abi.fs
			attr.Handled_access_net |= abi.net
			attr.Scoped |= abi.scoped
		}
	}
	if network == MayConnect {
		attr.Handled_access_net, attr.Scoped = 0, attr.Scoped&^unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET
	}
	fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return nil, errno
	}
	return &Ruleset{FD: int(fd), handled: Rights(attr.Handled_access_fs)}, nil
}

// Enforce confines the calling thread, and all that it starts from now on. On nil it does nothing.
func (r *Ruleset) Enforce() error {
	if r == nil {
		return nil
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, uintptr(r.FD), 0, 0); errno != 0 {
		return fmt.Errorf("the Landlock rules were refused (%w); they need a container profile that allows them, and fewer than 15 Landlock sandboxes around them", errno)
	}
	return nil
}

// AllowIfThere is Allow for a path that the machine may lack. If it cannot be added, it stays denied.
func (r *Ruleset) AllowIfThere(path string, rights Rights) { _ = r.Allow(path, rights) }

// AllowStreams lets the standard streams be opened again, as /dev/stdin and the like: for reading if they
// are open for that, and with mayWrite likewise for writing.
func (r *Ruleset) AllowStreams(streams decide.Streams, mayWrite bool) error {
	for _, stream := range streams {
		rights := DeviceIoctl
		if stream.Read {
			rights |= ReadFile
		}
		if stream.Write && mayWrite {
			rights |= Write
		}
		if err := r.addRule(stream.FD, &stream.Stat, rights); err != nil {
			return fmt.Errorf("adding a standard stream to the Landlock rules: %w", err)
		}
	}
	return nil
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
		return fmt.Errorf("adding %s to the Landlock rules: %w", path, err)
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
				r.is9p[m.Device] = true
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
