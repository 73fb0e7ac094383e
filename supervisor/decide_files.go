package supervisor

import (
	"strings"

	"golang.org/x/sys/unix"

	"ksupervise/decide"
	"ksupervise/diag"
	"ksupervise/supervisor/internal/strategy"
	"ksupervise/syscalls"
)

// Stage 3, decide, for the calls on files other than open.

// An attempt is what a call wants of a target.
type attempt struct {
	op      string // the word for it in events
	access  decide.Access
	creates bool // it does not need the target to exist
}

// verdict asks the policy.
func (j judge) verdict(r *resolved, t *target, a attempt) (v decide.Verdict) {
	switch {
	case a.creates && r.Class == syscalls.Open:
		return j.policy.Create(&t.Object, unix.S_IFREG, j.tree)
	case a.creates && r.mode&unix.S_IFMT != 0:
		return j.policy.Create(&t.Object, r.mode&unix.S_IFMT, j.tree)
	case r.Operation == syscalls.SetMode, r.changesACL():
		v = j.policy.Chmod(&t.Object, r.mode, j.tree)
	default:
		v = j.policy.File(&t.Object, a.access, j.tree)
	}
	if j.isOutsidersRemovedFile(&t.Object, a.access, v) {
		return decide.Verdict{Reason: "the supervised tree did not make it", Hint: "Use a path inside the workspace " + j.policy.Workspace + "."}
	}
	return v
}

// isOutsidersRemovedFile reports whether the policy took a file for the tree's only because it has
// lost its name in a shared directory. The tree can get hold of anyone's, by racing an O_PATH open.
// A standard stream was given to the tree, so it does not count, in the modes that it has.
func (w *world) isOutsidersRemovedFile(o *decide.Object, access decide.Access, v decide.Verdict) bool {
	holdsData := o.Is(unix.S_IFREG) || o.Is(unix.S_IFIFO)
	if !v.Shared || !holdsData || o.Stat.Nlink > 0 || access == decide.Lookup || !w.performs(strategy.OpenToChange) {
		return false
	}
	read, write := w.tree.Stream(&o.Stat)
	isStream := read && access == decide.Read || write && access == decide.Write
	return !isStream && !w.tree.Shared.Made(o.FD)
}

// admit asks the policy about one target. It reports false, with the ruling, if the call is refused or must fail.
func (j judge) admit(r *resolved, t *target, a attempt) (decide.Verdict, ruling, bool) {
	v := j.verdict(r, t, a)
	if !v.Allowed {
		return v, j.refuseFile(r, t, a, v), false
	}
	// This is not left to the kernel, which might get further than our walk did.
	errno := t.missing(a)
	return v, failWith(errno), errno == 0
}

// missing returns the errno of an attempt that does not find what it needs: the target, or the directory to make it in.
func (t *target) missing(a attempt) unix.Errno {
	if a.creates && t.Err == unix.ENOENT && t.name != "" {
		return t.dir.Err
	}
	return t.Err
}

func (j judge) visible(t *target) bool {
	return t.Exists() && j.policy.File(&t.Object, decide.Lookup, j.tree).Allowed
}

func (t *target) event(a attempt) diag.Event {
	e := diag.Event{Kind: diag.File, Op: diag.Op(a.op), Path: t.Path, Given: t.given, Write: a.access >= decide.Write, Exists: t.Exists()}
	if t.Exists() {
		e.State = stateOf(&t.Stat)
	}
	return e
}

func (t *target) allowedEvent(a attempt) diag.Event {
	e := t.event(a)
	if e.Decision = diag.Allow; t.Exists() {
		e.Held = t.held()
	}
	return e
}

func stateOf(s *unix.Stat_t) diag.FileState {
	return diag.FileState{
		Device: s.Dev, Inode: s.Ino, Mode: s.Mode, Size: s.Size, Modified: s.Mtim.Nano(), Changed: s.Ctim.Nano(),
		Links: uint64(s.Nlink), //nolint:unconvert // it has 32 bits on arm64
	}
}

// noteChange adds the event of an allowed change, if the log wants one. It wants none for a
// file that has been removed: the path that it had may be another file's by now.
func (d *ruling) noteChange(t *target, a attempt, v decide.Verdict) {
	if removed := t.Is(unix.S_IFREG) && t.Stat.Nlink == 0; v.Record && !removed {
		e := t.allowedEvent(a)
		d.change = &e
	}
	if v.Shared && (a.creates || a.access == decide.Rename) {
		d.shared = append(d.shared, t.Path)
	}
}

// performChange is the ruling for a change with one target.
func (j judge) performChange(r *resolved, a attempt) ruling {
	v, failure, ok := j.admit(r, &r.file, a)
	if !ok {
		return failure
	}
	decision := ruling{action: perform}
	decision.noteChange(&r.file, a, v)
	return decision
}

func (j judge) look(r *resolved) ruling {
	if r.operand.lookUp == nothing {
		return allowed
	}
	a := attempt{op: r.Op, access: decide.Lookup}
	switch r.Operation {
	case syscalls.WatchFile:
		a.access = decide.Read
	case syscalls.TestAccess:
		if a.op = "stat"; r.args[r.Value]&unix.R_OK != 0 && r.file.Is(unix.S_IFREG) {
			a.access = decide.Read // a program that asks first would otherwise do without a hidden file in silence
		}
	}
	asksToWrite := r.Operation == syscalls.TestAccess && r.args[r.Value]&unix.W_OK != 0
	v, failure, ok := j.admit(r, &r.file, a)
	switch {
	case !v.Allowed && asksToWrite && r.file.Exists():
		// It is told as the change that the program has in mind, which the system may forbid anyway.
		change := attempt{op: "write", access: decide.Write}
		refusal := j.refuseFile(r, &r.file, change, j.verdict(r, &r.file, change))
		refusal.errno = failure.errno
		return refusal
	case !ok:
		return failure
	case asksToWrite && !j.policy.File(&r.file.Object, decide.Write, j.tree).Allowed:
		return failWith(unix.EACCES) // the true answer, so that the program does not try
	case v.Record && r.Operation == syscalls.WatchFile:
		return ruling{action: letThrough, ifSucceeds: []diag.Event{r.file.allowedEvent(a)}}
	}
	return allowed
}

func (j judge) exec(r *resolved) ruling {
	a := attempt{op: "exec", access: decide.Read}
	v, failure, ok := j.admit(r, &r.file, a)
	if !ok {
		return failure
	}
	if r.unreadable {
		e := r.file.event(a)
		e.Decision = diag.Deny
		why := decide.Verdict{Reason: "it can be run but not read, which would hide its calls from the supervisor", Hint: "Make it readable: chmod +r."}
		return j.refuse(&r.call, e, why, unix.EACCES)
	}
	// The floor would refuse an interpreter outside the roots too, but without a word.
	for i := range r.interpreters {
		if v := j.verdict(r, &r.interpreters[i], a); !v.Allowed {
			return j.refuseFile(r, &r.interpreters[i], a, v)
		}
	}
	if v.Record {
		return ruling{action: letThrough, ifSucceeds: []diag.Event{r.file.allowedEvent(a)}}
	}
	return allowed
}

const setIDReason = "a set-ID file of root's would give its powers to others, outside the sandbox"

// makesRootSetID reports whether a file with this mode would make root of whoever runs it later.
func makesRootSetID(mode uint32) bool { return ownUID == 0 && mode&(unix.S_ISUID|unix.S_ISGID) != 0 }

func (j judge) create(r *resolved) ruling {
	switch format := r.mode & unix.S_IFMT; {
	case j.visible(&r.file): // mkdir -p tries every ancestor
		return failWith(unix.EEXIST)
	case r.Operation != syscalls.MakeNode:
	case makesRootSetID(r.mode):
		return j.forbid(&r.call, setIDReason)
	case format == unix.S_IFCHR || format == unix.S_IFBLK:
		return failWith(unix.EPERM)
	}
	decision := j.performChange(r, attempt{op: r.Op, access: decide.Rename, creates: true})
	if decision.change != nil {
		decision.change.Target = r.text
	}
	return decision
}

func (j judge) remove(r *resolved) ruling {
	if r.has(unix.AT_REMOVEDIR) && r.hasEntries && j.visible(&r.file) { // rmdir -p climbs until it fails
		return failWith(unix.ENOTEMPTY)
	}
	return j.performChange(r, attempt{op: r.Op, access: decide.Rename})
}

// move judges rename and link. Both ends must be writable: a new name in the
// workspace would make a file from elsewhere writable.
func (j judge) move(r *resolved) ruling {
	from, to, isLink := &r.file, &r.other, r.Operation == syscalls.LinkFile
	source, destination := attempt{op: r.Op, access: decide.Rename}, attempt{op: r.Op, access: decide.Rename, creates: true}
	if isLink {
		source.access = decide.Alter
	}
	fromVerdict := j.verdict(r, from, source)
	switch {
	case !fromVerdict.Allowed:
		return j.refuseFile(r, from, source, fromVerdict)
	case r.errnoOfSource() != 0:
		return failWith(r.errnoOfSource())
	}
	keepsOld := isLink || r.flags == unix.RENAME_NOREPLACE
	toVerdict := j.verdict(r, to, destination)
	switch {
	case keepsOld && !toVerdict.Allowed && j.visible(to): // mv and ln try a directory as the new name first
		return failWith(unix.EEXIST)
	case !toVerdict.Allowed:
		return j.refuseFile(r, to, destination, toVerdict)
	case !to.dir.Exists():
		return failWith(to.dir.Err)
	case !from.Exists():
		return failWith(errnoOfRenamingNothing(r))
	case to.missing(destination) != 0:
		return failWith(to.missing(destination))
	case isLink && to.Exists():
		return failWith(unix.EEXIST)
	}

	exchange := !isLink && r.flags == unix.RENAME_EXCHANGE
	if v := j.policy.Move(&from.Object, &to.Object, j.tree); !v.Allowed {
		return j.refuseFile(r, to, destination, v)
	}
	if exchange && to.Exists() {
		if v := j.policy.Move(&to.Object, &from.Object, j.tree); !v.Allowed {
			return j.refuseFile(r, from, source, v)
		}
	}
	change := from.allowedEvent(source)
	if change.To, change.Exchange = to.Path, exchange; to.Exists() {
		change.ToState, change.ToHeld = stateOf(&to.Stat), to.held()
	}
	decision := ruling{action: perform, change: &change}
	if fromVerdict.Shared && !isLink {
		decision.shared = append(decision.shared, from.Path)
	}
	if toVerdict.Shared {
		decision.shared = append(decision.shared, to.Path)
	}
	return decision
}

// errnoOfRenamingNothing returns the errno of a rename whose source is not there. The kernel looks at the new name's form first.
func errnoOfRenamingNothing(r *resolved) unix.Errno {
	switch last := strings.TrimRight(r.other.name, "/"); {
	case last != "." && last != "..":
		return r.file.Err
	case r.flags == unix.RENAME_NOREPLACE:
		return unix.EEXIST
	}
	return unix.EBUSY
}

func (j judge) alter(r *resolved) ruling {
	t, a := &r.file, attempt{op: r.Op, access: decide.Alter}
	switch r.Operation {
	case syscalls.Truncate:
		a.access = decide.Write
	case syscalls.SetMode:
		if t.Is(unix.S_IFREG) && makesRootSetID(r.mode) {
			return j.forbid(&r.call, setIDReason)
		}
	case syscalls.SetTimesInSeconds, syscalls.SetTimesInMicroseconds, syscalls.SetTimesInNanoseconds:
		if t.Is(unix.S_IFCHR) && j.policy.File(&t.Object, decide.Write, j.tree).Allowed {
			return pretendSuccess // touch /dev/null
		}
	}
	decision := j.performChange(r, a)
	if decision.change != nil {
		decision.change.Mode = r.mode
	}
	return decision
}
