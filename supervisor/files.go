package supervisor

import (
	"cmp"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"ksupervise/decide"
	"ksupervise/diag"
	"ksupervise/syscalls"
)

// An attempt is what a call wants of a target.
type attempt struct {
	op      string
	access  decide.Access
	creates bool // it does not need the target to exist
}

func (t *target) event(a attempt) diag.Event {
	return diag.Event{Kind: diag.File, Op: a.op, Path: t.Path, Given: t.given, Write: a.access >= decide.Write, Exists: t.Exists()}
}

// check asks for the decision. If that is a refusal, it records it and returns the tracee's errno.
func (s *Supervisor) check(t *target, a attempt) (decide.Verdict, unix.Errno) {
	v := s.policy.File(&t.Object, a.access, &s.tree)
	if v.Allowed {
		return v, 0
	}
	if a.creates && t.Is(unix.S_IFDIR) && !s.visible(t) {
		// mv, ln and mkdir -p want to work in that directory, so the hint is for it and not for its parent.
		v = s.policy.File(&t.Object, decide.Write, &s.tree)
	}
	e, errno := t.event(a), unix.EACCES
	switch e.Decision = diag.Probe; {
	case a.op == "stat": // hidden, so that a program that looks before it opens moves on
		errno = unix.ENOENT
	case !t.Exists() && !a.creates:
		errno = t.Err
	default:
		e.Decision = diag.Deny
	}
	if s.refuse(e, v) && !e.Write {
		errno = unix.ENOENT
	}
	return v, errno
}

// admit decides on a call with one target, and records it. It returns 0 if the call may go ahead.
func (s *Supervisor) admit(t *target, a attempt) unix.Errno {
	v, errno := s.check(t, a)
	switch {
	case errno != 0:
		return errno
	case !t.Exists() && (!a.creates || t.Err == unix.EACCES):
		return t.Err // not left to the kernel, which might get further than the walk did
	case v.Record && a.access != decide.Lookup && !s.allow(t.event(a)):
		return unix.EIO
	case v.Shared && (a.creates || a.access == decide.Rename):
		s.tree.claimShared(&s.call, t.Path)
	}
	return 0
}

func proceedUnless(errno unix.Errno) outcome {
	if errno != 0 {
		return fail(errno)
	}
	return proceed
}

func (s *Supervisor) visible(t *target) bool {
	return t.Exists() && s.policy.File(&t.Object, decide.Lookup, &s.tree).Allowed
}

// onlyVisible reports whether the tree may see t, but not take its name away. A call that would fail
// on it anyway gets that errno, and raises no alarm.
func (s *Supervisor) onlyVisible(t *target) bool {
	return !s.policy.File(&t.Object, decide.Rename, &s.tree).Allowed && s.visible(t)
}

func (s *Supervisor) open(c *call) outcome {
	flags, permissions := c.flags(), c.int(c.Value+1)
	if c.Flags == syscalls.None {
		flags, permissions = unix.O_CREAT|unix.O_WRONLY|unix.O_TRUNC, c.int(c.Value)
	} else if flags&unix.O_PATH != 0 {
		flags &= unix.O_PATH | unix.O_NOFOLLOW
	}
	// These two pass the floor unchecked, so they are refused from the register.
	mode := flags & unix.O_ACCMODE
	if mode == unix.O_ACCMODE || mode == unix.O_RDONLY && flags&unix.O_TRUNC != 0 && s.floor.abi < abiTruncate {
		s.forbid(c, diag.Deny, "the floor cannot bound an open that neither reads nor writes, or that truncates without writing")
		return fail(unix.EACCES)
	}
	creates := flags&unix.O_CREAT != 0
	unnamed := flags&unix.O_TMPFILE == unix.O_TMPFILE
	if (creates || unnamed) && s.refusesSetID(c, permissions) {
		return fail(unix.EPERM)
	}
	exclusive := creates && flags&unix.O_EXCL != 0
	t, err := s.target(c, c.Path, followUnless(exclusive || flags&unix.O_NOFOLLOW != 0), false)
	if err != nil {
		return s.trouble(err)
	}
	c.spent = t.Object

	a := attempt{op: "read", access: decide.Read}
	switch {
	case flags&unix.O_PATH != 0:
		a = attempt{op: "stat", access: decide.Lookup}
	case creates && endsInSlash(t.given) && s.policy.File(&t.Object, decide.Lookup, &s.tree).Allowed:
		return fail(s.createWithSlash(&t))
	case exclusive && s.visible(&t):
		return fail(unix.EEXIST)
	case t.Is(unix.S_IFLNK) && flags&unix.O_DIRECTORY == 0 && s.visible(&t):
		return fail(unix.ELOOP)
	case unnamed && t.Exists(): // no change to record until it gets a name
		_, errno := s.check(&t, attempt{op: "create", access: decide.Write})
		return proceedUnless(errno)
	case creates && !t.Exists():
		a = attempt{op: "create", access: decide.Write, creates: true}
	case flags&(syscalls.WriteFlags&^unix.O_CREAT) != 0:
		a = attempt{op: "write", access: decide.Write}
	case t.Is(unix.S_IFDIR):
		a.op = "list"
	}
	errno := s.admit(&t, a)
	if errno == 0 && a.op == "write" && mode == unix.O_RDWR && flags&unix.O_TRUNC == 0 {
		errno = s.admit(&t, attempt{op: "read", access: decide.Read})
	}
	return proceedUnless(errno)
}

func endsInSlash(name string) bool {
	return strings.HasSuffix(name, "/") && !slices.Contains([]string{".", "..", "/"}, path.Base(name))
}

// createWithSlash returns the errno of open("name/", O_CREAT), which never succeeds.
func (s *Supervisor) createWithSlash(t *target) unix.Errno {
	parent, _, err := s.parent(t)
	if err != nil {
		return unix.ENOENT
	}
	defer parent.Close()
	return cmp.Or(s.admit(&parent, attempt{op: "stat", access: decide.Lookup}), unix.EISDIR)
}

func (s *Supervisor) look(c *call) outcome {
	mayBeEmpty := c.flags()&unix.AT_EMPTY_PATH != 0 || c.Name == "readlinkat"
	if mayBeEmpty && c.args[c.Path.Name] == 0 {
		return proceed
	}
	t, err := c.operand(c.Path, mayBeEmpty)
	if err == nil && t.given == "" { // it has the descriptor already
		return proceed
	}
	a, last := attempt{op: c.Op, access: decide.Lookup}, c.lastLink()
	if c.Class == syscalls.Watch {
		a.access, last = decide.Read, followUnless(c.args[c.Value]&unix.IN_DONT_FOLLOW != 0)
	} else if c.Op == "access" {
		a.op = "stat"
	}
	if err == nil {
		err = s.resolve(&t, last)
	}
	if err != nil {
		return s.trouble(err)
	}
	c.spent = t.Object
	errno := s.admit(&t, a)
	if errno == 0 && c.Op == "access" && c.int(c.Value)&unix.W_OK != 0 && !s.policy.File(&t.Object, decide.Write, &s.tree).Allowed {
		errno = unix.EACCES // the true answer, so that the program does not try
	}
	s.chrooted = s.chrooted || errno == 0 && c.Name == "chroot"
	return proceedUnless(errno)
}

func (s *Supervisor) exec(c *call) outcome {
	t, err := s.target(c, c.Path, c.lastLink(), c.flags()&unix.AT_EMPTY_PATH != 0)
	if err != nil {
		return s.trouble(err)
	}
	defer t.Close()
	a := attempt{op: "exec", access: decide.Read}
	if errno := s.admit(&t, a); errno != 0 || !t.Is(unix.S_IFREG) || t.Stat.Mode&0o111 == 0 {
		return proceedUnless(errno)
	}
	if unix.Access(t.held(), unix.R_OK) != nil {
		e := t.event(a)
		e.Decision = diag.Deny
		s.refuse(e, decide.Verdict{Reason: "it can be run but not read, which would hide its calls from the supervisor", Hint: "Make it readable: chmod +r."})
		return fail(unix.EACCES)
	}
	// The floor would refuse the program's interpreter too, but without a word.
	interpreter := target{dir: unix.AT_FDCWD, given: decide.Interpreter(t.held())}
	if interpreter.given == "" || s.resolve(&interpreter, follow) != nil {
		return proceed
	}
	defer interpreter.Close()
	_, errno := s.check(&interpreter, a)
	return proceedUnless(errno)
}

// name judges a call that makes or removes one name.
func (s *Supervisor) name(c *call) outcome {
	if c.Op == "mknod" && s.refusesSetID(c, c.int(c.Value)) {
		return fail(unix.EPERM)
	}
	t, err := s.target(c, c.Path, entry, false)
	if err != nil {
		return s.trouble(err)
	}
	defer t.Close()
	creates := c.Class == syscalls.Create
	if creates && s.visible(&t) { // mkdir -p tries every ancestor
		return fail(unix.EEXIST)
	}
	removesDirectory := c.Name == "rmdir" || c.Name == "unlinkat" && c.int(c.Value) == unix.AT_REMOVEDIR
	if removesDirectory && t.Is(unix.S_IFDIR) && s.onlyVisible(&t) { // rmdir -p climbs until it fails
		if entries, _ := os.ReadDir(t.held()); len(entries) > 0 {
			return fail(unix.ENOTEMPTY)
		}
	}
	return proceedUnless(s.admit(&t, attempt{op: c.Op, access: decide.Rename, creates: creates}))
}
