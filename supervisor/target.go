package supervisor

import (
	"cmp"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"ksupervise/decide"
	"ksupervise/syscalls"
)

// A target is a call's file operand, resolved. Whoever gets one closes it.
type target struct {
	decide.Object
	dir   int
	given string
}

// How a path's last component is taken.
type lastLink int

const (
	follow   lastLink = iota
	noFollow          // unless a slash comes after it
	entry             // the name itself, always
)

func followUnless(not bool) lastLink {
	if not {
		return noFollow
	}
	return follow
}

// lastLink reads the AT_ flags.
func (c *call) lastLink() lastLink {
	return followUnless(c.NoFollow || c.flags()&unix.AT_SYMLINK_NOFOLLOW != 0)
}

// operand reads where a file operand is. An empty path means the descriptor itself.
func (c *call) operand(o syscalls.Operand, mayBeEmpty bool) (t target, err error) {
	t = target{Object: decide.Object{Err: unix.EBADF}, dir: unix.AT_FDCWD}
	if o.Dir != syscalls.None {
		t.dir = c.int(o.Dir)
	}
	if t.given, err = c.task.readString(c.args[o.Name]); err == nil && t.given == "" && !mayBeEmpty {
		err = unix.ENOENT
	}
	return t, err
}

// resolve finds the object that the kernel would reach.
func (s *Supervisor) resolve(t *target, last lastLink) error {
	name := t.given
	if last == entry && name != "" {
		name = cmp.Or(strings.TrimRight(name, "/"), "/")
	}
	t.Object = s.view(s.call.task).Resolve(t.dir, name, last == follow)
	switch t.Err {
	case 0, unix.ENOENT, unix.ENOTDIR, unix.EACCES, unix.ELOOP, unix.ENAMETOOLONG:
		if t.Path != "" {
			return nil
		}
	}
	return t.Err
}

func (s *Supervisor) target(c *call, o syscalls.Operand, last lastLink, mayBeEmpty bool) (target, error) {
	t, err := c.operand(o, mayBeEmpty)
	if err == nil {
		err = s.resolve(&t, last)
	}
	return t, err
}

// parent resolves the directory that holds t's last component, and returns that component with any slashes after it.
func (s *Supervisor) parent(t *target) (target, string, error) {
	dir, _ := path.Split(strings.TrimRight(t.given, "/"))
	parent := target{dir: t.dir, given: dir + "."}
	err := s.resolve(&parent, follow)
	return parent, t.given[len(dir):], err
}

// held returns a path that leads to the very object that was judged.
func (t *target) held() string { return "/proc/self/fd/" + strconv.Itoa(t.FD) }
