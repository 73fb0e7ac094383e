package supervisor

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"ksupervise/decide"
	"ksupervise/supervisor/internal/proc"
	"ksupervise/supervisor/internal/rootlock"
	"ksupervise/supervisor/internal/strategy"
	"ksupervise/syscalls"
)

// Stage 2, resolve: find the files, sockets and processes that a request names, and take
// hold of the files. For a change, also lock their roots.

// resolved is a request with the facts on which it is decided. Whoever gets one releases it.
type resolved struct {
	request
	file, other target // for operand and otherOperand
	lock        rootlock.Lock

	interpreters   []target // exec: what the program's first line or ELF header names, what that names, and so on
	unreadable     bool     // exec: the program can be run but not read
	hasEntries     bool     // rmdir, outside the roots: the directory is not empty
	forProgramOnly bool     // open: see onlyProgramCanOpen

	socket  socketFacts
	aim     aim
	ipc     ipcFacts
	checked decide.Answer // to a query that asks about a path
}

// A target is a file operand, resolved.
type target struct {
	decide.Object
	given string
	// For a name that is to be made or removed: its directory, and the name there with any slashes after it.
	dir  decide.Object
	name string
}

// held returns a path that leads to the very object that was judged.
func (t *target) held() string { return proc.OwnDescriptor(t.FD) }

func (t *target) close() {
	t.Close()
	t.dir.Close()
}

// unlock gives up what others would notice once the thread runs again: the lock, and our copy of a socket, which keeps its port open.
func (r *resolved) unlock() {
	r.lock.Release()
	r.socket.copy.Close()
	r.socket.copy = nil
}

// release also closes the files. It may be called twice.
func (r *resolved) release() {
	r.unlock()
	r.file.close()
	r.other.close()
	for i := range r.interpreters {
		r.interpreters[i].close()
	}
}

// spareResolved saves each call an allocation that would cost a tenth of its time.
var spareResolved = sync.Pool{New: func() any { return new(resolved) }}

// recycle releases r for good. No function that outlives the call may have kept it.
func (r *resolved) recycle() {
	if r != nil {
		r.release()
		spareResolved.Put(r)
	}
}

// detach gives up the lock, and hands the descriptors to the result, for work that is left for later.
func (r *resolved) detach() *resolved {
	r.lock.Release()
	moved := *r
	r.file.Object, r.file.dir, r.socket.copy = decide.Object{}, decide.Object{}, nil
	return &moved
}

type resolver struct {
	*world
	rootMoved func(rootlock.Move)
}

func (s resolver) resolve(request request) (*resolved, error) {
	r := spareResolved.Get().(*resolved)
	*r = resolved{request: request}
	defer func() {
		if cause := recover(); cause != nil { // the caller never gets r, so its lock would stay taken
			r.release()
			panic(cause)
		}
	}()
	q := &r.request
	if !q.mayWait && s.needsWorker(q) {
		return r, errWouldWait
	}
	if err := s.resolveFiles(r); err != nil {
		return r, err
	}
	var err error
	switch q.Class {
	case syscalls.Open:
		r.forProgramOnly = s.routing.NotifyReads && s.onlyProgramCanOpen(r)
	case syscalls.Exec:
		err = s.resolveProgram(r)
	case syscalls.Remove:
		r.hasEntries = r.file.Is(unix.S_IFDIR) && !s.roots.Holds(path.Dir(r.file.Path)) && hasEntries(r.file.held())
	case syscalls.Alter:
		if q.changesACL() && r.file.Is(unix.S_IFDIR) && s.policy.Protects() {
			r.mode = modeAfterACLChange(r)
		}
	case syscalls.Connect, syscalls.Bind, syscalls.Listen, syscalls.Send:
		err = s.resolveSocket(r)
	case syscalls.Signal, syscalls.Process, syscalls.Control:
		r.aim, err = s.resolveAim(q)
	case syscalls.IPC:
		r.ipc = s.resolveIPC(q)
	}
	if q.query != nil && len(q.query.Path) > 0 {
		r.checked = s.policy.Check(s.view(q), string(q.query.Path), q.query.Write)
	}
	return r, err
}

// needsWorker reports whether a request may take long even on a local file system.
func (s resolver) needsWorker(q *request) bool {
	switch q.Class {
	case syscalls.Rename:
		return s.policy.Protects() // the decision reads all of a directory that moves
	case syscalls.Bind:
		return q.operand.lookUp != nothing
	case syscalls.Connect:
		return q.address.Inet().IsValid() // the way to a listener is tried first
	}
	return q.query != nil && len(q.query.Path) > 0
}

// resolveFiles resolves the file operands. Where that must stay true until the call has been
// made, it then locks their roots, and resolves them again if the tree changed something there meanwhile.
func (s resolver) resolveFiles(r *resolved) error {
	if r.operand.lookUp == nothing {
		return nil
	}
	began := s.roots.Now()
	err := s.resolveOperands(r)
	for err == nil {
		var locked bool
		if r.lock, locked = s.roots.Lock(s.pathsToLock(r), r.mayWait); !locked {
			return errWouldWait
		}
		if !r.lock.ChangedSince(began) {
			return nil
		}
		if err = s.resolveOperands(r); err == nil && r.lock.Covers(s.pathsToLock(r)) {
			return nil
		}
		r.lock.Release()
	}
	return err
}

func (s resolver) pathsToLock(r *resolved) []string {
	switch {
	case r.Class == syscalls.Bind && s.performs(strategy.BindToPath):
		return s.roots.Paths() // bind takes no directory descriptor, so the kernel will walk the whole path again
	case r.changesFiles(), r.opensToChange(), r.Class == syscalls.Bind:
		return []string{r.file.Path, r.other.Path}
	case s.roots.InSystemDirectory(r.file.Path): // whose it is can change
		return []string{r.file.Path}
	}
	return nil
}

func (s resolver) resolveOperands(r *resolved) error {
	r.other.close()
	r.other = target{}
	if err := s.resolveOperand(&r.request, r.operand, &r.file); err != nil || r.otherOperand.lookUp == nothing || r.errnoOfSource() != 0 {
		return err
	}
	return s.resolveOperand(&r.request, r.otherOperand, &r.other)
}

// errnoOfSource returns the errno with which a rename or link fails before the kernel looks at the new name.
func (r *resolved) errnoOfSource() unix.Errno {
	if r.Operation == syscalls.LinkFile {
		return r.file.Err
	}
	return r.file.dir.Err
}

func (s resolver) view(q *request) decide.View {
	// A program gives a directory's descriptor in order to reach that very one, even if another takes its name.
	byDescriptor := q.operand.dir != unix.AT_FDCWD || q.otherOperand.lookUp != nothing && q.otherOperand.dir != unix.AT_FDCWD
	exact := byDescriptor && q.mayBePerformed() || q.Class == syscalls.Connect
	// Both ends of a rename or link must be reached through the same mounts, which may be the tracee's own copies.
	ownRoot := s.tree.Chrooted.Load() || exact && q.otherOperand.lookUp != nothing && !proc.SharesNamespace(q.thread.TID, "mnt")
	view := decide.View{PID: q.thread.PID, TID: q.thread.TID, Chrooted: ownRoot, Quick: !exact, NoWait: !q.mayWait, Tree: s.tree}
	if relative := !path.IsAbs(q.operand.given) && q.operand.dir == unix.AT_FDCWD; relative && !s.routing.SkipReads { // where we hear of every chdir
		view.Cwd = s.tree.Cwd.Of(q.thread)
	}
	return view
}

// resolveOperand finds what the kernel would reach, and puts it into t.
func (s resolver) resolveOperand(q *request, o operand, t *target) error {
	t.close()
	*t = target{given: o.given}
	switch o.lookUp {
	case entry, entryAfterLink:
		t.dir, t.name, t.Object = s.view(q).Entry(o.dir, o.given, o.lookUp == entryAfterLink)
	case openFile:
		var link unix.Stat_t // its mode is that of the descriptor, and 0 for O_PATH
		if unix.Lstat(proc.Descriptor(q.thread.TID, o.dir), &link) != nil || link.Mode&0o600 == 0 {
			return unix.EBADF
		}
		fallthrough
	default:
		t.Object = s.view(q).Resolve(o.dir, o.given, o.lookUp != keepLink)
	}
	switch t.Err {
	case unix.EAGAIN:
		return errWouldWait
	case 0, unix.ENOENT, unix.ENOTDIR, unix.EACCES, unix.ELOOP, unix.ENAMETOOLONG:
		if t.Path != "" {
			return s.followMovedRoot(q, t)
		}
	}
	return t.Err
}

// followMovedRoot gives t the path by which the policy knows it, in case somebody has renamed its root.
func (s resolver) followMovedRoot(q *request, t *target) error {
	// The floor stands behind a call that the program makes, so the common ones are spared the look.
	if !q.mayBePerformed() && (strings.HasPrefix(t.Path, "/usr/") || amongDevices(t.Path) || s.roots.Holds(t.Path)) {
		return nil
	}
	original, inRoot := s.roots.Original(t.Path, s.rootMoved)
	if !inRoot && (t.Exists() || t.name != "" && t.dir.Exists()) {
		return fmt.Errorf("a root of the sandbox has been moved away, and %s is not in it", t.Path)
	}
	t.Path = original
	return nil
}

func (s resolver) resolveProgram(r *resolved) error {
	if !r.file.Is(unix.S_IFREG) || r.file.Stat.Mode&0o111 == 0 {
		return nil
	}
	r.unreadable = unix.Access(r.file.held(), unix.R_OK) != nil
	const longestChain = 6 // the kernel runs five scripts in a row, and then a program's loader
	for program := &r.file; program.Is(unix.S_IFREG) && len(r.interpreters) < longestChain; {
		named := decide.Interpreter(program.held())
		if named == "" {
			break
		}
		var next target
		if err := s.resolveOperand(&r.request, operand{followLink, unix.AT_FDCWD, named}, &next); err != nil {
			if next.close(); errors.Is(err, errWouldWait) {
				return err
			}
			break // the kernel will say what is wrong with it
		}
		r.interpreters, program = append(r.interpreters, next), &next
	}
	return nil
}

func hasEntries(dir string) bool {
	f, err := os.Open(dir)
	if err != nil {
		return false
	}
	defer f.Close()
	_, err = f.Readdirnames(1)
	return !errors.Is(err, io.EOF)
}

// onlyProgramCanOpen reports whether an open has its effect only if the program makes it, and
// whether we can then check what it reached before anything uses that. Such opens are those of
// an id map in a user namespace that the tree made, and the one by which a session gets its terminal.
func (s resolver) onlyProgramCanOpen(r *resolved) bool {
	thread := r.thread
	switch {
	case r.flags&unix.O_ACCMODE == unix.O_RDONLY && r.has(unix.O_TRUNC): // an old floor would let a race empty any file
		return false
	case strings.HasPrefix(r.file.Path, "/proc/") && slices.Contains([]string{"uid_map", "gid_map", "setgroups"}, path.Base(r.file.Path)):
		if proc.SharesNamespace(thread.TID, "user") {
			return false
		}
	case strings.HasPrefix(r.file.Path, "/dev/pts/") && !r.has(unix.O_NOCTTY):
		if session, terminal := proc.Session(thread.TID); session != thread.PID || terminal != 0 {
			return false
		}
	default:
		return false
	}
	return proc.Status(thread.TID).Number("Threads") == 1 && !s.tree.SharedDescriptors.Load()
}
