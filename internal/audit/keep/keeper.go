package keep

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"ksupervise/diag"
	"ksupervise/internal/audit"
)

// Limits say how much content is kept. Zero means no limit.
type Limits struct{ File, Run int64 }

// DefaultLimits hold for a supervised run.
var DefaultLimits = Limits{File: 1 << 30, Run: 16 << 30}

// A Log is the audit log of the run; see recorder.Writer.
type Log interface {
	Path() string
	Record(diag.Event) error
	RecordKept(op, path string, s *audit.Snapshot) error
	Hurried() <-chan struct{}
	OpenForWriting() (isOpen func(inode uint64) bool)
}

// A Keeper saves what one run's changes would destroy. Its methods are safe for concurrent use.
type Keeper struct {
	log      Log
	roots    roots
	limits   Limits
	underway underway

	mu        sync.Mutex // guards the rest, and is held while files are copied
	store     storeWriter
	heartbeat heartbeat
	// These three are about the current period.
	changed  map[string]bool // the paths that have a "before" record
	uncopied map[inode]bool  // large files that were only moved or given a new mode, so that their content is not in the store
	allNamed map[inode]bool  // files with several names, each of which is in changed

	writers map[string]bool // paths at which a file may be open for writing
}

// New returns the keeper of a run. The workspace comes first among the writable roots.
func New(log Log, writable []string, limits Limits) *Keeper {
	return &Keeper{
		log: log, roots: writable, limits: limits, store: storeWriter{dir: StoreOf(log.Path())},
		changed: map[string]bool{}, uncopied: map[inode]bool{}, allNamed: map[inode]bool{}, writers: map[string]bool{},
	}
}

// A fate is what a change does to the content of a file.
type fate int

const (
	survives    fate = iota // under this name or another that is kept
	overwritten             // or may be, later
	removed                 // loses this name, and gets no other
)

// Prepare saves what a change would destroy. It suits supervisor.Command.Prepare.
// Once it reports ready, Outcome must follow.
func (k *Keeper) Prepare(e diag.Event, mayWait bool) (ready bool, err error) {
	if !k.concerns(&e) {
		return true, nil
	}
	if mayWait {
		k.mu.Lock()
	} else if isSlow(&e) || !k.mu.TryLock() {
		return false, nil
	}
	defer k.mu.Unlock()
	if err := k.prepare(&e); err != nil {
		return false, err
	}
	k.underway.add(e.Path)
	return true, nil
}

// Outcome takes the outcome of a change. It never waits for a file system.
func (k *Keeper) Outcome(e diag.Event) {
	if k.concerns(&e) {
		k.underway.remove(e.Path)
	}
}

func isRegular(s diag.FileState) bool { return s.Mode&unix.S_IFMT == unix.S_IFREG }

// concerns reports whether a change can affect a kept path. A file in the scratch directory can, if it has a second name.
func (k *Keeper) concerns(e *diag.Event) bool {
	if e.Op == "xattr" || e.Op == "write" && e.State.Mode != 0 && !isRegular(e.State) {
		return false
	}
	return k.roots.keeps(e.Path) || k.roots.keeps(e.To) || isRegular(e.State) && e.State.Links > 1
}

func isSlow(e *diag.Event) bool {
	for _, s := range []diag.FileState{e.State, e.ToState} {
		if s.Size > smallFile && isRegular(s) || e.Op == "rename" && s.Mode&unix.S_IFMT == unix.S_IFDIR {
			return true
		}
	}
	return isRegular(e.State) && e.State.Links > 1 && e.To == "" && e.Op != "remove"
}

func (k *Keeper) prepare(e *diag.Event) error {
	err := errors.Join(k.beat(), k.store.detach(inode{e.State.Device, e.State.Inode}), k.store.detach(inode{e.ToState.Device, e.ToState.Inode}))
	if err != nil {
		return err
	}
	if e.Op == "remove" || e.Op == "rename" {
		if err := cmp.Or(k.checkPath(e.Path, e.State), k.checkPath(e.To, e.ToState)); err != nil {
			return err
		}
	}
	switch e.Op {
	case "remove":
		return k.notePath(e.Path, removed)
	case "rename":
		if e.Exchange {
			return errors.Join(k.noteMove(e.Path, e.To), k.noteMove(e.To, e.Path))
		}
		return errors.Join(k.notePath(e.To, removed), k.noteMove(e.Path, e.To))
	case "link":
		clear(k.allNamed)
		k.writers[e.To] = true // it may name a file made with O_TMPFILE
		return k.notePath(e.To, survives)
	case "mkdir", "mknod", "symlink":
		return k.notePath(e.Path, survives)
	case "chmod", "chown":
		return k.noteAllNames(e, survives)
	}
	// A new time counts as new content too, since that is how a file that is not copied is recognised.
	return k.noteAllNames(e, overwritten)
}

var errAstray = errors.New("--keep cannot find the file by this path: its root has been moved, or the path is longer than 4096 bytes")

// checkPath demands that a path leads to the file that the supervisor judged.
func (k *Keeper) checkPath(name string, state diag.FileState) error {
	if state.Mode == 0 || !k.roots.keeps(name) {
		return nil
	}
	o, err := look(name)
	if err != nil {
		return cannotKeep(err)
	}
	if o.close(); inodeOf(&o.snapshot) != (inode{state.Device, state.Inode}) {
		return errAstray
	}
	return nil
}

// noteMove notes a path and everything below it, under the old name and the new.
func (k *Keeper) noteMove(from, to string) error {
	return walk(from, func(o *object) error {
		target, f := to+strings.TrimPrefix(o.path, from), survives
		if !k.roots.keeps(target) {
			f = overwritten // what happens to it there is not watched
		}
		if isFile(&o.snapshot) && (k.writers[o.path] || !k.roots.keeps(o.path)) {
			k.writers[target] = true
		}
		return errors.Join(k.note(o, f), k.notePath(target, survives))
	})
}

// noteAllNames notes a file that is changed in place, under each of its names.
func (k *Keeper) noteAllNames(e *diag.Event, f fate) error {
	o, err := look(e.Path)
	if err != nil {
		return cannotKeep(err)
	}
	defer o.close()
	names, id := []string{e.Path}, inode{e.State.Device, e.State.Inode}
	// The path may also have been removed, or be too deep for the kernel to give it whole.
	if isRegular(e.State) && (e.State.Links > 1 && !k.allNamed[id] || e.State.Links == 1 && inodeOf(&o.snapshot) != id) {
		names = append(names, k.roots.filesWhere(func(s *snapshot) bool { return inodeOf(s) == id })[id]...)
		if len(names) == 1 && k.roots.keeps(e.Path) && inodeOf(&o.snapshot) != id {
			return errAstray
		}
	}
	err = k.note(o, f)
	for i, name := range names {
		if i > 0 {
			err = errors.Join(err, k.notePath(name, f))
		}
		if e.Op == "write" || e.Op == "create" {
			k.writers[name] = true
		}
	}
	if err == nil && len(names) > 1 && f == overwritten && e.Op == "write" {
		k.allNamed[id] = true
	}
	return err
}

func cannotKeep(err error) error { return fmt.Errorf("--keep cannot read %w", err) }

func (k *Keeper) notePath(name string, f fate) error {
	if !k.roots.keeps(name) || k.changed[name] && len(k.uncopied) == 0 {
		return nil
	}
	o, err := look(name)
	if err != nil {
		return cannotKeep(err)
	}
	defer o.close()
	return k.note(o, f)
}

// note logs an object as it is before its first change in this period, and saves its content unless that survives.
func (k *Keeper) note(o *object, f fate) error {
	op, id := audit.KeptBefore, inodeOf(&o.snapshot)
	if !k.roots.keeps(o.path) {
		return nil
	} else if k.changed[o.path] {
		if op = audit.KeptCopy; f == survives || !k.uncopied[id] {
			return nil
		}
	}
	if isFile(&o.snapshot) && f == survives && o.Size > smallFile {
		k.uncopied[id] = true
	} else if isFile(&o.snapshot) {
		if err := k.save(o, f); err != nil {
			return err
		}
		delete(k.uncopied, id)
	}
	k.changed[o.path] = true
	return k.log.RecordKept(op, o.path, &o.snapshot)
}

// save puts a file's content into the store, or notes in its snapshot why not.
func (k *Keeper) save(o *object, f fate) (err error) {
	switch {
	case k.limits.File > 0 && o.Size > k.limits.File:
		o.NotKept = audit.Text("it is larger than " + sizeText(k.limits.File))
		return nil
	case k.limits.Run > 0 && k.store.size+o.Size > k.limits.Run:
		o.NotKept = audit.Text("the run had kept as much as it may, " + sizeText(k.limits.Run))
		return nil
	case o.Size > smallFile:
		o.SHA256, o.Size, err = k.store.addLarge(o, f == removed, k.log.Hurried())
	default:
		var data []byte
		if data, err = o.read(); err != nil {
			return cannotKeep(err)
		}
		o.Size = int64(len(data))
		o.SHA256, err = k.store.addSmall(data)
	}
	o.Stored = err == nil
	return err
}

func sizeText(bytes int64) string {
	if bytes%(1<<30) == 0 {
		return fmt.Sprint(bytes>>30, " GiB")
	}
	return fmt.Sprint(bytes, " bytes")
}
