package supervisor

import (
	"os"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"ksupervise/decide"
	"ksupervise/diag"
	"ksupervise/supervisor/internal/proc"
	"ksupervise/supervisor/internal/strategy"
)

// Stage 3, decide, for open.

func (j judge) open(r *resolved) ruling {
	t, mode := &r.file, r.flags&unix.O_ACCMODE
	creates, unnamed := r.has(unix.O_CREAT), r.has(unix.O_TMPFILE)
	switch {
	case mode == unix.O_ACCMODE, mode == unix.O_RDONLY && r.has(unix.O_TRUNC) && j.refuses(strategy.TruncateByReading):
		refusal := j.forbid(&r.call, "the floor cannot bound an open that neither reads nor writes, or that truncates without writing")
		refusal.errno = unix.EACCES
		return refusal
	case (creates || unnamed) && makesRootSetID(r.mode):
		return j.forbid(&r.call, setIDReason)
	}
	if errno := j.errnoOfOpen(r); errno != 0 {
		return failWith(errno)
	}

	a := attemptOfOpen(r)
	v := j.verdict(r, t, a)
	// O_TRUNC makes no exception: it does not empty a FIFO, and others may write to a file afterwards.
	alsoReads := a.op == "write" && mode != unix.O_WRONLY
	if v.Allowed && alsoReads {
		if reading := j.verdict(r, t, readAttempt); !reading.Allowed {
			a, v = readAttempt, reading
		}
	}
	switch {
	case !v.Allowed:
		return j.refuseFile(r, t, a, v)
	case t.missing(a) != 0:
		return failWith(t.missing(a))
	case r.notified && isMemoryOfAnother(r):
		return j.forbid(&r.call, "the supervisor would open that process's memory with more right to it than the program has")
	}

	decision := ruling{action: j.whoOpens(r, v)}
	decision.checkAfterwards = j.routing.NotifyReads && (r.has(unix.O_PATH) || r.forProgramOnly)
	switch {
	case unnamed, a.access == decide.Lookup: // a file without a name is on record once it gets one
	case a.access == decide.Read:
		decision.noteRead(r, a, v)
	case v.Record && decision.action == letThrough && r.notified: // a device, which opening does not change
		decision.events = append(decision.events, t.allowedEvent(a))
	case v.Record:
		empties := t.Is(unix.S_IFREG) && r.has(unix.O_TRUNC)
		if decision.noteChange(t, a, v); decision.change != nil {
			decision.change.Truncates = empties
		}
		if alsoReads && !empties && !v.Shared {
			decision.ifSucceeds = append(decision.ifSucceeds, t.allowedEvent(readAttempt))
		}
	}
	return decision
}

var readAttempt = attempt{op: "read", access: decide.Read}

// attemptOfOpen says what an open wants of its file.
func attemptOfOpen(r *resolved) attempt {
	switch {
	case r.has(unix.O_PATH):
		return attempt{op: "stat", access: decide.Lookup}
	case r.has(unix.O_TMPFILE) && r.file.Exists():
		return attempt{op: "create", access: decide.Write}
	case r.has(unix.O_CREAT) && !r.file.Exists():
		return attempt{op: "create", access: decide.Write, creates: true}
	case r.flags&(unix.O_ACCMODE|unix.O_TRUNC) != 0:
		return attempt{op: "write", access: decide.Write}
	case r.file.Is(unix.S_IFDIR):
		return attempt{op: "list", access: decide.Read}
	}
	return readAttempt
}

// errnoOfOpen returns the errno of an open that cannot succeed, whatever the policy. It
// does so only for a file that the tree may look up, so it tells the program nothing new.
func (j judge) errnoOfOpen(r *resolved) unix.Errno {
	t, creates := &r.file, r.has(unix.O_CREAT)
	var errno unix.Errno
	switch bare := strings.TrimRight(t.name, "/"); {
	case r.has(unix.O_PATH):
	case creates && bare != t.name && bare != "." && bare != ".." && t.dir.Exists():
		errno = unix.EISDIR
	case creates && r.has(unix.O_EXCL) && t.Exists():
		errno = unix.EEXIST
	case r.has(unix.O_DIRECTORY) && t.Exists() && !t.Is(unix.S_IFDIR):
		errno = unix.ENOTDIR
	case t.Is(unix.S_IFLNK):
		errno = unix.ELOOP
	case t.Is(unix.S_IFDIR) && r.opensToChange() && !r.has(unix.O_TMPFILE):
		errno = unix.EISDIR
	case creates && t.Exists() && plantedInStickyDirectory(t):
		errno = unix.EACCES
	}
	if errno != 0 && j.policy.File(&t.Object, decide.Lookup, j.tree).Allowed {
		return errno
	}
	return 0
}

// plantedInStickyDirectory applies the sysctls fs.protected_regular and fs.protected_fifos, which keep O_CREAT
// from opening what another user has put into a directory such as /tmp. The kernel cannot, since we open the file by descriptor.
func plantedInStickyDirectory(t *target) bool {
	dir := &t.dir.Stat
	if !t.dir.Exists() || dir.Mode&unix.S_ISVTX == 0 || t.Stat.Uid == dir.Uid || t.Stat.Uid == ownUID {
		return false
	}
	sysctl := map[uint32]string{unix.S_IFREG: "protected_regular", unix.S_IFIFO: "protected_fifos"}[t.Stat.Mode&unix.S_IFMT]
	level := strings.TrimSpace(proc.Read("/proc/sys/fs/" + sysctl))
	return dir.Mode&unix.S_IWOTH != 0 && level != "0" || dir.Mode&unix.S_IWGRP != 0 && level == "2"
}

// whoOpens chooses between the supervisor and the program, for an allowed open.
func (j judge) whoOpens(r *resolved, v decide.Verdict) action {
	// The floor lets the tree open for writing only what is no file of a root: devices, pipes,
	// its own entries of /proc. So a race on such an open can neither change nor read those files.
	floorBoundsIt := r.flags&unix.O_ACCMODE != unix.O_RDONLY
	switch {
	case !r.notified, r.forProgramOnly:
		return letThrough
	case floorBoundsIt && v.Record && amongDevices(r.file.Path) && !r.file.Is(unix.S_IFREG) && r.file.Exists():
		return letThrough
	case floorBoundsIt && !v.Record && !j.performs(strategy.OpenToRead):
		return letThrough
	}
	return perform
}

// noteRead adds the events of an allowed open for reading. One that fails is no read.
func (d *ruling) noteRead(r *resolved, a attempt, v decide.Verdict) {
	t := &r.file
	if t.Is(unix.S_IFREG) && isLibrary(t.Path) {
		d.events = append(d.events, diag.Event{Kind: diag.Library, Path: t.Path, State: stateOf(&t.Stat), Held: t.held()})
	}
	switch {
	case !v.Record:
	case d.action == letThrough && surelyOpens(r): // which spares the thread a second stop
		d.events = append(d.events, t.allowedEvent(a))
	default:
		d.ifSucceeds = append(d.ifSucceeds, t.allowedEvent(a))
	}
}

var ownUID = uint32(os.Geteuid())

// surelyOpens reports whether the program's own open for reading will succeed, short of its running out of descriptors.
func surelyOpens(r *resolved) bool {
	t := &r.file
	if !t.Is(unix.S_IFREG) && !t.Is(unix.S_IFDIR) || r.flags&(unix.O_NOATIME|unix.O_DIRECT) != 0 {
		return false
	}
	if t.Stat.Uid == ownUID {
		return t.Stat.Mode&unix.S_IRUSR != 0
	}
	// Root's tracees may have dropped their capabilities.
	return ownUID != 0 && unix.Faccessat2(t.FD, "", unix.R_OK, unix.AT_EMPTY_PATH) == nil
}

// isLibrary reports whether a path ends like libz.so or libz.so.1.
func isLibrary(name string) bool {
	return strings.HasSuffix(strings.TrimRight(name, ".0123456789"), ".so")
}

func isMemoryOfAnother(r *resolved) bool {
	name := r.file.Path
	return path.Base(name) == "mem" && strings.HasPrefix(name, "/proc/") && !strings.HasPrefix(name, "/proc/"+strconv.Itoa(r.thread.PID)+"/")
}
