package keep

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"ksupervise/diag"
	"ksupervise/internal/audit"
)

// A restore first puts every file together in a staging directory in its root, and then renames
// each into place. So a path is always either as it was found or as it is wanted, and a full disk
// stops the restore before it has changed anything. The directory has the same name each time,
// so that a restore that was killed is finished by running it again.
const stagingPrefix = ".ksupervise-restore-"

func (p *Plan) stagingDir(s *Step) string {
	name := fmt.Sprintf("%s%.8s-%d", stagingPrefix, hashOfBytes([]byte(p.history.Start.Run)), p.request.Call)
	return path.Join(p.history.roots.of(s.now.path), name)
}

// interrupted reports whether an earlier try at this restore has left its staging directory.
func (p *Plan) interrupted(s *Step) bool {
	o, err := lookAndHash(p.stagingDir(s))
	return err == nil && isDir(&o.snapshot)
}

// Roots returns the run's workspace, and then its --write roots.
func (h *History) Roots() []string { return h.roots }

// A restorer carries out a plan.
type restorer struct {
	*Plan
	log     Log
	keeper  *Keeper
	reused  map[inode]bool
	program string
	changes uint64
}

// Apply carries out the plan's steps, whatever its conflicts. It records them in a
// new log, and keeps all that it replaces, so that the restore can be restored.
func (p *Plan) Apply(log Log) error {
	r := &restorer{Plan: p, log: log, keeper: New(log, p.history.roots, Limits{}), reused: map[inode]bool{}}
	r.program, _ = os.Executable()
	restored, _ := filepath.Abs(string(p.history.Verdict.File))
	err := log.RecordKept(audit.KeptRestore, restored, nil)
	if err == nil {
		err = r.apply()
	}
	return errors.Join(err, r.keeper.Close())
}

func (r *restorer) apply() error {
	resumed := slices.ContainsFunc(r.Steps, r.interrupted)
	if err := r.stage(); err != nil {
		if !resumed {
			_ = r.Tidy() // the first error is the one to tell
		}
		return err
	}
	for _, s := range slices.Backward(r.Steps) {
		if now := &s.now.snapshot; !isAbsent(now) && (isAbsent(s.Before) || isDir(now) != isDir(s.Before)) {
			if err := r.change(s, "remove", func() error { return remove(s.now.path, isDir(now)) }); err != nil {
				return err
			}
			s.now.snapshot = absent
		}
	}
	for _, s := range r.Steps {
		if err := r.put(s); err != nil {
			return err
		}
	}
	return r.Tidy()
}

// Tidy removes the staging directories. Apply does so itself; a plan without steps needs it
// if an earlier restore was killed at its very end.
func (p *Plan) Tidy() error {
	done := map[string]bool{}
	for _, s := range p.all {
		dir := p.stagingDir(s)
		if done[dir] {
			continue
		}
		done[dir] = true
		o, err := look(dir)
		if err != nil {
			return err
		}
		children, err := o.children()
		o.close()
		for _, name := range children {
			err = errors.Join(err, remove(name, false))
		}
		if err == nil && isDir(&o.snapshot) {
			err = remove(dir, true)
		}
		if err != nil {
			return fmt.Errorf("cannot remove %s: %w", dir, err)
		}
	}
	return nil
}

func remove(name string, isDir bool) error {
	return inParent(name, func(dir int, base string) error {
		if isDir {
			return unix.Unlinkat(dir, base, unix.AT_REMOVEDIR)
		}
		return unix.Unlinkat(dir, base, 0)
	})
}

func (r *restorer) stage() error {
	made, staged := map[string]bool{}, map[*wantedFile]bool{}
	for _, s := range r.Steps {
		dir := r.stagingDir(s)
		if path.Dir(dir) == s.now.path {
			continue // the root itself
		}
		if !made[dir] {
			made[dir] = true
			if err := inParent(dir, func(dir int, base string) error { return unix.Mkdirat(dir, base, 0o700) }); err != nil && !r.interrupted(s) {
				return fmt.Errorf("cannot make %s: %w", dir, err)
			}
		}
		if f := s.file; f != nil && !s.inPlace && !staged[f] {
			staged[f] = true
			if err := r.stageFile(f); err != nil {
				return fmt.Errorf("cannot restore %s: %w", s.now.path, err)
			}
		}
	}
	return nil
}

func (r *restorer) stageFile(f *wantedFile) error {
	if f.source == f.staged {
		r.reused[f.inode] = true
		return nil
	}
	if f.reuse && replace(f.staged, f.staged, linkTo(f.source)) == nil {
		r.reused[f.inode] = true
		return nil
	}
	return replace(f.staged, f.staged, func(dir int, base string) error {
		fd, err := unix.Openat(dir, base, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
		if err != nil {
			return err
		}
		file := os.NewFile(uintptr(fd), f.staged)
		return errors.Join(r.writeContent(file, f), setAttributes(fmt.Sprint("/proc/self/fd/", fd), f.snapshot), file.Close())
	})
}

func (r *restorer) writeContent(to io.Writer, f *wantedFile) error {
	if f.source == "" {
		return r.history.store.copyTo(to, f.snapshot, f.steps[0].Path)
	}
	o, err := look(f.source)
	if err != nil {
		return err
	}
	defer o.close()
	if !isFile(&o.snapshot) {
		return errMeanwhile
	}
	source, err := o.open(unix.O_RDONLY)
	if err != nil {
		return err
	}
	defer source.Close()
	return copyFile(to, source, nil)
}

func linkTo(source string) func(dir int, base string) error {
	return func(dir int, base string) error {
		return inParent(source, func(from int, name string) error { return unix.Linkat(from, name, dir, base, 0) })
	}
}

// replace has create make something beside a staged name, and then renames it to a path.
func replace(name, staged string, create func(dir int, base string) error) error {
	return inParent(staged+".new", func(staging int, part string) error {
		_ = unix.Unlinkat(staging, part, 0) // an interrupted restore may have left it
		// Renaming does nothing if both names lead to one file.
		defer func() { _ = unix.Unlinkat(staging, part, 0) }()
		if err := create(staging, part); err != nil {
			return err
		}
		return inParent(name, func(dir int, base string) error { return unix.Renameat(staging, part, dir, base) })
	})
}

// put makes what belongs at a step's path. Nothing is there that a rename could not replace.
func (r *restorer) put(s *Step) error {
	name, wanted, op := s.now.path, s.Before, "write"
	if isAbsent(&s.now.snapshot) {
		op = "create"
	}
	create := func() error { return nil }
	switch spare := path.Join(r.stagingDir(s), "entry"); {
	case isAbsent(wanted):
		return nil
	case isDir(wanted) && isDir(&s.now.snapshot):
		op = "chmod"
	case isDir(wanted):
		op, create = "mkdir", func() error {
			return inParent(name, func(dir int, base string) error { return unix.Mkdirat(dir, base, 0o700) })
		}
	case wanted.State == audit.StateLink:
		return r.change(s, "symlink", func() error {
			return replace(name, spare, func(dir int, base string) error {
				err := unix.Symlinkat(string(wanted.Target), dir, base)
				_ = unix.Fchownat(dir, base, int(wanted.UID), int(wanted.GID), unix.AT_SYMLINK_NOFOLLOW) // only root may give it away
				return err
			})
		})
	case wanted.State == audit.StateSpecial:
		op, create = "mknod", func() error {
			return replace(name, spare, func(dir int, base string) error { return unix.Mknodat(dir, base, unix.S_IFIFO|0o600, 0) })
		}
	case s.inPlace:
		create = func() error { return r.overwrite(s) }
	default:
		create = func() error { return putFile(s) }
	}
	return r.change(s, op, func() error {
		if err := create(); err != nil {
			return err
		}
		o, err := look(name)
		if err != nil {
			return err
		}
		defer o.close()
		if o.State != wanted.State {
			return errMeanwhile
		}
		return setAttributes(o.held(), wanted)
	})
}

// putFile gives a staged file one of its names.
func putFile(s *Step) error {
	f := s.file
	if len(f.steps) > 1 {
		return replace(s.now.path, f.staged, linkTo(f.staged))
	}
	return inParent(f.staged, func(staging int, staged string) error {
		return inParent(s.now.path, func(dir int, base string) error { return unix.Renameat(staging, staged, dir, base) })
	})
}

func (r *restorer) overwrite(s *Step) error {
	o, err := look(s.now.path)
	if err != nil {
		return err
	}
	defer o.close()
	if !isFile(&o.snapshot) {
		return errMeanwhile
	} else if sameContent(&s.now.snapshot, s.Before) {
		return nil
	}
	file, err := o.open(unix.O_WRONLY | unix.O_TRUNC)
	if err != nil {
		return err
	}
	return errors.Join(r.writeContent(file, s.file), file.Close())
}

// setAttributes gives a file or directory the owner, mode and time of a snapshot.
func setAttributes(held string, s *snapshot) error {
	mode := s.Mode & 0o7777
	if unix.Chown(held, int(s.UID), int(s.GID)) != nil {
		// Only root may give a file away. It must not run with the rights of its new owner.
		if _ = unix.Chown(held, -1, int(s.GID)); isFile(s) {
			mode &^= unix.S_ISUID | unix.S_ISGID
		}
	}
	var st unix.Stat_t
	err := unix.Stat(held, &st)
	if err == nil && st.Mode&0o7777 != mode {
		err = unix.Chmod(held, mode)
	}
	if err == nil && isFile(s) && st.Mtim.Nano() != s.Modified {
		err = unix.UtimesNano(held, []unix.Timespec{{Nsec: unix.UTIME_OMIT}, unix.NsecToTimespec(s.Modified)})
	}
	return err
}

var errMeanwhile = errors.New("it was changed while the restore was running")

// change keeps what is at a step's path, logs the change, and makes it.
func (r *restorer) change(s *Step, op string, perform func() error) error {
	err := r.keepCurrent(s)
	r.changes++
	e := diag.Event{Kind: diag.File, PID: os.Getpid(), Exe: r.program, Op: diag.Op(op), Path: s.now.path, Write: true, Decision: diag.Allow, Change: r.changes}
	e.Exists, e.Mode, e.Target = !isAbsent(&s.now.snapshot), s.Before.Mode&0o7777, string(s.Before.Target)
	if err == nil {
		err = r.log.Record(e)
	}
	if err == nil {
		if err = perform(); err != nil && !errors.As(err, &e.Errno) {
			e.Errno = unix.EIO
		}
		e.Kind, e.Decision = diag.Outcome, ""
		err = errors.Join(err, r.log.Record(e))
	}
	if err != nil {
		return fmt.Errorf("cannot restore %s: %w", s.now.path, err)
	}
	return nil
}

// keepCurrent keeps what is at a step's path, which must be what the plan saw.
func (r *restorer) keepCurrent(s *Step) error {
	o, err := look(s.now.path)
	if err != nil {
		return err
	}
	defer o.close()
	seen, f := &s.now.snapshot, removed
	if r.reused[inodeOf(seen)] {
		f = survives
	} else if s.inPlace {
		f = overwritten
	}
	if inodeOf(&o.snapshot) != inodeOf(seen) || o.Size != seen.Size || o.Modified != seen.Modified {
		return errMeanwhile
	}
	o.Mode, o.Links = seen.Mode, seen.Links // a reused file has been staged, and perhaps restored under another name
	r.keeper.mu.Lock()
	defer r.keeper.mu.Unlock()
	return errors.Join(r.keeper.beat(), r.keeper.note(o, f))
}
