package supervisor

import (
	"os"

	"golang.org/x/sys/unix"

	"ksupervise/decide"
	"ksupervise/diag"
	"ksupervise/supervisor/internal/proc"
	"ksupervise/supervisor/internal/tree"
)

// Under --watch strict the floor is not enough, since it cannot leave out a hidden file or
// another's entry in /tmp. So where the program must make a call itself, we check what it
// reached while it is still stopped. A program that has won a race there is killed.

// checkOpened returns the check of the descriptor that an open has returned.
func (a actor) checkOpened(r *resolved) func(fd int64) {
	thread, judged, onlyLooks := r.thread, r.file.Path, r.has(unix.O_PATH)
	return func(fd int64) {
		if fd < 0 {
			return
		}
		// The link is read and not followed, because this runs on the trace thread.
		reached, err := os.Readlink(proc.Descriptor(thread.TID, int(fd)))
		if reached == judged || thread.Gone() {
			return
		}
		// An O_PATH descriptor gives no more than stat does. Its file may have been renamed in good faith, or another thread may have closed it.
		if onlyLooks && (err != nil || a.roots.Holds(reached) || a.policy.File(&decide.Object{Path: reached, NoWait: true}, decide.Lookup, a.tree).Allowed) {
			return
		}
		a.killRacer(thread, "read", reached)
	}
}

// checkLoaded judges the program and the loader that an exec has really put into memory. It may wait for a file system.
func (a actor) checkLoaded(thread *tree.Thread) (ok bool) {
	view := decide.View{PID: thread.PID, TID: thread.TID, Tree: a.tree}
	readable := func(o *decide.Object) bool {
		defer o.Close()
		o.Path, ok = a.roots.Original(o.Path, a.recorder.rootMoved)
		v := a.policy.File(o, decide.Read, a.tree)
		return ok && o.Exists() && v.Allowed && !a.isOutsidersRemovedFile(o, decide.Read, v)
	}
	// The kernel's names are from our own root, whatever the tracee's is.
	programName, _ := os.Readlink(proc.Path(thread.TID, "exe"))
	program := view.Resolve(unix.AT_FDCWD, proc.Path(thread.TID, "exe"), true)
	if !readable(&program) {
		a.killRacer(thread, "exec", programName)
		return false
	}
	mappings := proc.Mappings(thread.TID)
	for _, m := range mappings {
		if m.Inode == program.Stat.Ino && proc.SameMappedName(m.Path, programName) {
			continue
		}
		if loader := view.Resolve(unix.AT_FDCWD, m.Path, false); !readable(&loader) || loader.Stat.Ino != m.Inode {
			a.killRacer(thread, "exec", m.Path)
			return false
		}
	}
	if len(mappings) == 0 { // they cannot be read
		a.killRacer(thread, "exec", programName)
	}
	return len(mappings) > 0
}

func (a actor) killRacer(thread *tree.Thread, op, reached string) {
	if !stoppedForUs(thread) { // it has been killed, which is why it could not be examined
		return
	}
	a.recorder.emit(thread.Process, diag.Event{
		Kind: diag.File, Op: diag.Op(op), Path: reached, Exists: true, Decision: diag.Deny, Code: diag.PathDenied,
		Reason: "the call reached another file than the one that was judged, so the process was killed before it could use it",
		Hint:   "Do not change a path, or the links on it, while another thread or process opens or runs it.",
	})
	_ = unix.Kill(thread.PID, unix.SIGKILL)
}
