package supervisor

import (
	"encoding/binary"
	"errors"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"ksupervise/decide"
	"ksupervise/syscalls"
)

const maxXattr = 64 << 10

// alter judges a change that Landlock does not see, and so makes it itself, on the
// object that it holds. The tracee's call never runs.
func (s *Supervisor) alter(c *call) outcome {
	if c.flags()&^(unix.AT_SYMLINK_NOFOLLOW|unix.AT_EMPTY_PATH) != 0 {
		return fail(unix.EINVAL)
	}
	change, err := c.change()
	if err != nil {
		return s.trouble(err)
	}
	var t target
	if c.Path.Name == syscalls.None || c.Op == "utimes" && c.Path.Dir != syscalls.None && c.args[c.Path.Name] == 0 {
		t, err = s.descriptor(c)
	} else {
		t, err = s.target(c, c.Path, c.lastLink(), c.flags()&unix.AT_EMPTY_PATH != 0)
	}
	if err != nil {
		return s.trouble(err)
	}
	defer t.Close()
	a := attempt{op: c.Op, access: decide.Alter}
	switch {
	case c.Op == "truncate":
		a.access = decide.Write
	case c.Op == "chmod" && t.Is(unix.S_IFREG) && s.refusesSetID(c, c.int(c.Value)):
		return fail(unix.EPERM)
	case c.Op == "utimes" && t.Is(unix.S_IFCHR) && s.policy.File(&t.Object, decide.Write, &s.tree).Allowed:
		return outcome{} // touch /dev/null
	}
	if errno := s.admit(&t, a); errno != 0 {
		return fail(errno)
	}
	if c.Op == "truncate" && s.floor.abi >= abiTruncate {
		return proceed
	}
	return answer(change(&t))
}

// descriptor resolves an operand that must be an open file, which an O_PATH descriptor is not.
func (s *Supervisor) descriptor(c *call) (target, error) {
	t := target{dir: c.int(c.Path.Dir)}
	if t.dir == unix.AT_FDCWD && c.Path.Name != syscalls.None {
		return t, unix.EFAULT
	}
	var link unix.Stat_t // its mode is that of the descriptor
	if unix.Lstat(procPath(c.task.tid, "fd/"+strconv.Itoa(t.dir)), &link) != nil || link.Mode&0o600 == 0 {
		return t, unix.EBADF
	}
	err := s.resolve(&t, follow)
	return t, err
}

// change copies the new value out of the tracee, and returns what applies it.
func (c *call) change() (func(*target) error, error) {
	value := c.args[c.Value:]
	switch c.Op {
	case "truncate":
		if int64(value[0]) < 0 {
			return nil, unix.EINVAL
		}
		return func(t *target) error { return c.truncate(t, value[0]) }, nil
	case "chmod":
		return func(t *target) error { return unix.Chmod(t.held(), uint32(value[0])) }, nil
	case "chown":
		user, userOK := outerID(c.task.tid, "uid_map", uint32(value[0]))
		group, groupOK := outerID(c.task.tid, "gid_map", uint32(value[1]))
		if !userOK || !groupOK {
			return nil, unix.EINVAL
		}
		return func(t *target) error { return unix.Fchownat(t.FD, "", user, group, unix.AT_EMPTY_PATH) }, nil
	case "utimes":
		times, err := c.times(value[0])
		return func(t *target) error { return unix.UtimesNanoAt(unix.AT_FDCWD, t.held(), times, 0) }, err
	}
	name, err := c.task.readString(value[0])
	if errors.Is(err, unix.ENAMETOOLONG) {
		err = unix.ERANGE
	}
	if err != nil || strings.HasSuffix(c.Name, "removexattr") {
		return func(t *target) error { return unix.Removexattr(t.held(), name) }, err
	}
	if value[2] > maxXattr {
		return nil, unix.E2BIG
	}
	data := make([]byte, value[2])
	return func(t *target) error { return unix.Setxattr(t.held(), name, data, int(int32(value[3]))) }, c.task.read(value[1], data)
}

// truncate keeps to the tracee's limit on file size, which the kernel would not apply to the supervisor.
func (c *call) truncate(t *target, size uint64) error {
	var limit unix.Rlimit
	if unix.Prlimit(c.task.pid, unix.RLIMIT_FSIZE, nil, &limit) == nil && size > limit.Cur && int64(size) > t.Stat.Size {
		_ = unix.Tgkill(c.task.pid, c.task.tid, unix.SIGXFSZ)
		return unix.EFBIG
	}
	if !t.Is(unix.S_IFREG) {
		return unix.Truncate(t.held(), int64(size)) // for its errno
	}
	// truncate would wait for a lease to be given up, and its holder may be waiting for the supervisor.
	fd, err := unix.Open(t.held(), unix.O_WRONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return unix.Ftruncate(fd, int64(size))
}

// times reads a pair of times in the form that the call has them. No pair means now.
func (c *call) times(address uint64) ([]unix.Timespec, error) {
	if address == 0 {
		return nil, nil
	}
	raw := make([]byte, 32)
	word := func(i int) int64 { return int64(binary.NativeEndian.Uint64(raw[8*i:])) }
	if c.Name == "utime" {
		err := c.task.read(address, raw[:16])
		return []unix.Timespec{{Sec: word(0)}, {Sec: word(1)}}, err
	}
	if err := c.task.read(address, raw); err != nil {
		return nil, err
	}
	unit := int64(1)
	if c.Name != "utimensat" {
		if unit = 1000; uint64(word(1)) >= 1e6 || uint64(word(3)) >= 1e6 {
			return nil, unix.EINVAL
		}
	}
	return []unix.Timespec{{Sec: word(0), Nsec: word(1) * unit}, {Sec: word(2), Nsec: word(3) * unit}}, nil
}
