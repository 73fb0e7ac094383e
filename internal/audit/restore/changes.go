package restore

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"ksupervise/diag"
	"ksupervise/internal/audit/disk"
)

// A restore makes each change as the supervisor does: it has the log prepare and record it, and then tells the outcome.

// change makes a change. perform gets what is at the event's Path.
func (r *restorer) change(e diag.Event, perform func(*disk.Object) error) error {
	o, err := view.Look(e.Path)
	if err != nil {
		return err
	}
	defer o.Close()
	if e.Op == diag.OpRemove {
		o.Close() // NFS would leave a file that is open in its directory
	} else if e.To != "" {
		to, err := view.Stat(e.To)
		if err != nil {
			return err
		}
		e.ToState = to.FileState()
	}
	r.changes++
	e.Kind, e.PID, e.Exe, e.Write, e.Decision, e.Change = diag.File, os.Getpid(), r.program, true, diag.Allow, r.changes
	e.State, e.Exists = o.FileState(), !o.IsAbsent()
	if err := r.log.Prepare(e); err != nil {
		return err
	} else if err := r.log.Record(e); err != nil {
		return err
	}
	if err = perform(o); err != nil && !errors.As(err, &e.Errno) {
		e.Errno = unix.EIO
	}
	// A file that was made and could not be filled is there all the same.
	if e.Op.MakesFile() && !e.Exists {
		if made, _ := view.Stat(e.Path); made != nil && !made.IsAbsent() {
			e.State, e.Errno = made.FileState(), 0
		}
	}
	e.Kind, e.Decision = diag.Outcome, ""
	return errors.Join(err, r.log.Record(e))
}

// inParent is change, for one that is made in the directory that holds the event's Path.
func (r *restorer) inParent(e diag.Event, perform func(dir int, base string) error) error {
	return r.change(e, func(*disk.Object) error { return view.InParent(e.Path, perform) })
}

func (r *restorer) mkdir(name string) error {
	return r.inParent(diag.Event{Op: diag.OpMkdir, Path: name}, func(dir int, base string) error { return unix.Mkdirat(dir, base, 0o700) })
}

// remove removes a file or an empty directory, if there is one.
func (r *restorer) remove(name string) error {
	o, err := view.Stat(name)
	if err != nil || o.IsAbsent() {
		return err
	}
	return r.inParent(diag.Event{Op: diag.OpRemove, Path: name}, func(dir int, base string) error {
		if o.IsDir() {
			return unix.Unlinkat(dir, base, unix.AT_REMOVEDIR)
		}
		return unix.Unlinkat(dir, base, 0)
	})
}

func (r *restorer) link(from, to string) error {
	return r.inParent(diag.Event{Op: diag.OpLink, Path: from, To: to}, func(fromDir int, fromBase string) error {
		return view.InParent(to, func(dir int, base string) error { return unix.Linkat(fromDir, fromBase, dir, base, 0) })
	})
}

func (r *restorer) rename(from, to string) error {
	return r.change(diag.Event{Op: diag.OpRename, Path: from, To: to}, func(o *disk.Object) error {
		move := func() error {
			return view.InParent(from, func(fromDir int, fromBase string) error {
				return view.InParent(to, func(dir int, base string) error { return unix.Renameat(fromDir, fromBase, dir, base) })
			})
		}
		if o.IsDir() {
			return o.AsOwner(move) // a directory that gets a new parent is written to
		}
		return move()
	})
}
