package supervisor

import (
	"path"

	"golang.org/x/sys/unix"

	"ksupervise/decide"
	"ksupervise/syscalls"
)

// move judges rename and link. Both ends must be writable: a new name in the
// workspace would make a file from elsewhere writable.
func (s *Supervisor) move(c *call) outcome {
	source, last, mayBeEmpty := attempt{op: c.Op, access: decide.Rename}, entry, false
	if c.Class == syscalls.Link {
		if c.flags()&^(unix.AT_SYMLINK_FOLLOW|unix.AT_EMPTY_PATH) != 0 {
			return fail(unix.EINVAL)
		}
		source.access = decide.Alter
		last, mayBeEmpty = followUnless(c.flags()&unix.AT_SYMLINK_FOLLOW == 0), c.flags()&unix.AT_EMPTY_PATH != 0
	}
	from, err := s.target(c, c.Path, last, mayBeEmpty)
	if err != nil {
		return s.trouble(err)
	}
	defer from.Close()
	fromVerdict, errno := s.check(&from, source)
	if errno != 0 {
		return fail(errno)
	}
	if c.Class == syscalls.Link && !from.Exists() {
		return fail(from.Err)
	}
	if !from.Exists() {
		dir, _, _ := s.parent(&from) // the kernel stumbles there before it looks at the new name
		if dir.Close(); !dir.Exists() {
			return fail(dir.Err)
		}
	}
	to, err := s.target(c, c.Other, entry, false)
	if err != nil {
		return s.trouble(err)
	}
	defer to.Close()
	keeps := c.Class == syscalls.Link || c.flags() == unix.RENAME_NOREPLACE
	if keeps && s.onlyVisible(&to) { // mv and ln try a directory as the new name first
		return fail(unix.EEXIST)
	}
	toVerdict, errno := s.check(&to, attempt{op: c.Op, access: decide.Rename, creates: true})
	if errno != 0 {
		return fail(errno)
	}
	if from.Err == unix.EACCES || to.Err == unix.EACCES {
		return fail(unix.EACCES) // the kernel might get further than the walk did
	}
	e := from.event(source)
	e.To = to.Path
	if !s.allow(e) {
		return fail(unix.EIO)
	}
	if fromVerdict.Shared && c.Class == syscalls.Rename {
		s.tree.claimShared(c, from.Path)
	}
	if toVerdict.Shared {
		s.tree.claimShared(c, to.Path)
	}
	if s.floor.abi >= abiRefer {
		return proceed
	}
	return s.asTracee(c.task.tid, func() outcome { return s.performMove(c, &from, &to) })
}

// performMove makes the call where the floor would refuse it across directories, or is not there.
func (s *Supervisor) performMove(c *call, from, to *target) outcome {
	var fromDir target
	var fromName string
	if c.Class == syscalls.Rename {
		var errno unix.Errno
		if fromDir, fromName, errno = s.holdEntry(from); errno != 0 {
			return fail(errno)
		}
		defer fromDir.Close()
	}
	toDir, toName, errno := s.holdEntry(to)
	if errno != 0 {
		return fail(errno)
	}
	defer toDir.Close()
	if c.Class == syscalls.Link {
		return answer(unix.Linkat(unix.AT_FDCWD, from.held(), toDir.FD, toName, unix.AT_SYMLINK_FOLLOW))
	}
	return answer(unix.Renameat2(fromDir.FD, fromName, toDir.FD, toName, uint(c.flags())))
}

// holdEntry returns t's directory, open, and its name there, if that is still the place that was judged.
func (s *Supervisor) holdEntry(t *target) (target, string, unix.Errno) {
	dir, name, err := s.parent(t)
	switch {
	case err != nil || !dir.Exists():
		return dir, "", dir.Err
	case path.IsAbs(name) || path.Join(dir.Path, name) != t.Path:
		dir.Close()
		return dir, "", unix.EBUSY
	}
	return dir, name, 0
}
