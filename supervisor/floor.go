package supervisor

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"ksupervise/decide"
)

// The Landlock versions that bring something on which the supervisor relies.
const (
	abiRefer    = 2 // before it, rename and link across directories always fail
	abiTruncate = 3
	abiTCP      = 4
	abiScopes   = 6
)

// abis lists what each Landlock version adds to what the floor denies.
var abis = []struct {
	version         int
	fs, net, scoped uint64
}{
	{version: 1, fs: unix.LANDLOCK_ACCESS_FS_REFER - 1},
	{version: abiRefer, fs: unix.LANDLOCK_ACCESS_FS_REFER},
	{version: abiTruncate, fs: unix.LANDLOCK_ACCESS_FS_TRUNCATE},
	{version: abiTCP, net: unix.LANDLOCK_ACCESS_NET_CONNECT_TCP},
	{version: 5, fs: unix.LANDLOCK_ACCESS_FS_IOCTL_DEV},
	{version: abiScopes, scoped: unix.LANDLOCK_SCOPE_SIGNAL | unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET},
	{version: 9, fs: unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX},
}

const (
	rightsRead  = unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_READ_DIR | unix.LANDLOCK_ACCESS_FS_EXECUTE
	rightsWrite = unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE
	rightsUse   = unix.LANDLOCK_ACCESS_FS_READ_FILE | rightsWrite | unix.LANDLOCK_ACCESS_FS_IOCTL_DEV
	rightsFile  = rightsUse | unix.LANDLOCK_ACCESS_FS_EXECUTE
	rightsAll   = ^uint64(unix.LANDLOCK_ACCESS_FS_MAKE_CHAR | unix.LANDLOCK_ACCESS_FS_MAKE_BLOCK | unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX)
)

// The floor is the policy as a Landlock ruleset, which the kernel enforces on the
// object that a call really reaches. It is wider than the policy only in /proc,
// /dev/shm and /dev/pts, whose entries come and go.
type floor struct {
	abi     int
	fd      int // -1 without a floor
	handled uint64
	weaker  []string
	// noConnect is why the supervisor cannot connect on a tracee's behalf. If it
	// can, the floor denies the tracee every connection of its own.
	noConnect error
}

func newFloor(p *decide.Policy) (*floor, error) {
	f := &floor{fd: -1, noConnect: canCopyDescriptors()}
	if f.noConnect != nil {
		f.weaker = append(f.weaker, fmt.Sprintf("network: checked only, because pidfd_getfd is denied (%v): "+
			"a program that races connect can reach a refused address; in a container, add the capability SYS_PTRACE or use no network", f.noConnect))
	}
	if p.MaxLandlockABI != nil && *p.MaxLandlockABI == 0 {
		if p.Watch == decide.WatchChanges {
			return nil, errors.New("--watch changes leaves reads to the floor, and --landlock-abi 0 removes the floor; leave one out")
		}
		f.weaker = append(f.weaker, "files: checked only, because --landlock-abi 0 removes the floor: a program that races a path can reach a refused file")
		return f, nil
	}
	version, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return nil, noLandlock(errno)
	}
	f.abi = int(version)
	if p.MaxLandlockABI != nil {
		f.abi = min(f.abi, *p.MaxLandlockABI)
	}
	if err := f.create(p); err != nil {
		return nil, err
	}
	err := f.addRoots(p)
	if f.abi < p.MinLandlockABI {
		err = fmt.Errorf("this kernel gives Landlock ABI %d, and the site policy %s demands %d; use a newer kernel", f.abi, p.Site, p.MinLandlockABI)
	}
	if err != nil {
		f.close()
		return nil, err
	}
	return f, nil
}

func noLandlock(errno unix.Errno) error {
	return fmt.Errorf("the kernel's Landlock cannot be used (%w): it needs Linux 5.13 or later with landlock in the lsm= boot option, "+
		"and a container profile that allows it; --landlock-abi 0 runs without it, but then a race can defeat the file checks", errno)
}

// create makes the ruleset. Some distributions report a version whose attributes they reject.
func (f *floor) create(p *decide.Policy) error {
	for reported := f.abi; ; f.abi-- {
		var attr unix.LandlockRulesetAttr
		for _, abi := range abis {
			if abi.version <= f.abi {
				attr.Handled_access_fs |= abi.fs
				attr.Handled_access_net |= abi.net
				attr.Scoped |= abi.scoped
			}
		}
		if f.noConnect != nil {
			attr.Handled_access_net = 0
			attr.Handled_access_fs &^= unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
			if slices.ContainsFunc(p.AllowConnect, func(e string) bool { return strings.HasPrefix(e, "unix:@") }) {
				attr.Scoped &^= unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET
			}
		}
		fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
		if errno == 0 {
			f.fd, f.handled = int(fd), attr.Handled_access_fs
			if f.abi < reported {
				f.weaker = append(f.weaker, fmt.Sprintf("the kernel reports Landlock ABI %d but accepts only %d", reported, f.abi))
			}
			return nil
		}
		if errno != unix.EINVAL && errno != unix.E2BIG || f.abi == 1 {
			return noLandlock(errno)
		}
	}
}

func (f *floor) addRoots(p *decide.Policy) error {
	proc := uint64(rightsRead | rightsWrite) // for uid_map and the like
	if os.Geteuid() == 0 {
		proc = rightsRead // root could write /proc/sys
	}
	for _, group := range []struct {
		rights uint64
		roots  []string
	}{
		{rightsAll, slices.Concat([]string{p.Workspace, decide.SharedMemory}, p.Write)},
		{rightsRead, slices.Concat(p.Implicit, p.Read)},
		{rightsUse, append([]string{"/dev/pts"}, p.Devices...)},
		{proc, []string{"/proc"}},
	} {
		for _, root := range group.roots {
			// The roots are resolved, so a link here has been planted since.
			fd, err := unix.Openat2(unix.AT_FDCWD, root, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
			if err == nil {
				err = f.allow(fd, group.rights)
				unix.Close(fd)
			}
			optional := root == decide.SharedMemory || root == "/dev/pts"
			if err != nil && !optional {
				return fmt.Errorf("adding %s to the Landlock floor: %w", root, err)
			}
		}
	}
	return nil
}

// addStreams lets the tree open its standard streams again, as /dev/stdout and the like, in the modes that it has.
func (f *floor) addStreams(streams []stream) error {
	for _, s := range streams {
		var rights uint64 = unix.LANDLOCK_ACCESS_FS_IOCTL_DEV
		if s.read {
			rights |= unix.LANDLOCK_ACCESS_FS_READ_FILE
		}
		if s.write {
			rights |= rightsWrite
		}
		// A pipe, socket or memory file needs no rule, and takes none.
		if err := f.allow(s.fd, rights); err != nil && !errors.Is(err, unix.EBADFD) {
			return fmt.Errorf("adding a standard stream to the Landlock floor: %w", err)
		}
	}
	return nil
}

func (f *floor) allow(fd int, rights uint64) error {
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return err
	}
	if stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		rights &= rightsFile
	}
	rule := unix.LandlockPathBeneathAttr{Allowed_access: rights & f.handled, Parent_fd: int32(fd)}
	if rule.Allowed_access == 0 {
		return nil
	}
	_, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, uintptr(f.fd), unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0)
	return asError(errno)
}

func (f *floor) close() {
	if f.fd >= 0 {
		unix.Close(f.fd)
		f.fd = -1
	}
}
