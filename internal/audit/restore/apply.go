package restore

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"ksupervise/diag"
	"ksupervise/internal/audit"
	"ksupervise/internal/audit/disk"
	"ksupervise/internal/audit/store"
)

var errMeanwhile = errors.New("it was changed while the restore was running")

// A Log is the restore's own log, which keeps what is replaced. See recorder.Writer.
type Log interface {
	Prepare(diag.Event) error
	Record(diag.Event) error
	Mark(op, path string) error
}

// A restorer carries out a plan.
type restorer struct {
	*Plan
	log     Log
	program string
	changes uint64
}

// IsEmpty reports whether there is nothing to do, not even to tidy up after a restore that was killed at its very end.
func (p *Plan) IsEmpty() bool {
	return len(p.Steps) == 0 && (!p.isWhole() || !slices.ContainsFunc(slices.Collect(maps.Values(p.stagings)), func(s *staging) bool { return s.isLeftOver }))
}

func (p *Plan) isWhole() bool { return len(p.paths) == 0 && len(p.Impossible) == 0 }

// Apply carries out the plan's steps, whatever its conflicts.
func (p *Plan) Apply(log Log) error {
	r := &restorer{Plan: p, log: log}
	r.program, _ = os.Executable()
	restored, _ := filepath.Abs(string(p.kept.Verdict.File))
	if err := log.Mark(audit.KeptRestore, restored); err != nil {
		return err
	}
	if err := r.each(r.Steps, r.stage); err != nil {
		_ = r.tidy(false) // the first error is the one to tell
		return err
	}
	backward := slices.Clone(r.Steps)
	slices.Reverse(backward)
	if err := r.each(r.Steps, r.takeOut); err != nil {
		return err
	} else if err := r.each(backward, r.clear); err != nil {
		return err
	} else if err := r.each(r.Steps, r.put); err != nil {
		return err
	}
	return r.tidy(r.isWhole())
}

func (r *restorer) each(steps []*Step, work func(*Step) error) error {
	for _, s := range steps {
		if err := work(s); err != nil {
			return fmt.Errorf("cannot restore %s: %w", string(r.Path(s)), err)
		}
	}
	return nil
}

// tidy removes the staging directories. One that was left over may hold the only copy of what has not been restored.
func (r *restorer) tidy(leftOversToo bool) error {
	for _, s := range r.stagings {
		if s.isLeftOver && !leftOversToo || !s.isLeftOver && !s.isMade {
			continue
		}
		s.isLeftOver, s.isMade = false, false
		dir := r.dirs.path(s.Place)
		entries, err := view.List(dir)
		for _, entry := range entries {
			err = errors.Join(err, r.remove(dir+"/"+entry.Name()))
		}
		if err == nil {
			err = r.remove(dir)
		}
		if err != nil {
			return fmt.Errorf("cannot remove %s: %w", dir, err)
		}
	}
	return nil
}

// stage makes a step's staging directory, and puts its file together there.
func (r *restorer) stage(s *Step) error {
	if s.inPlace || s.now.Path == r.kept.Roots.Holding(s.now.Path) {
		return nil
	}
	if dir := r.dirs.path(s.staging.Place); !s.staging.isLeftOver && !s.staging.isMade {
		if err := r.mkdir(dir); err != nil {
			return fmt.Errorf("cannot make %s: %w", dir, err)
		}
		s.staging.isMade = true
	}
	f := s.file
	if f == nil || f.reuse && f.source == r.stagedPath(f) {
		return nil
	}
	staged := r.stagedPath(f)
	if !f.reuse || r.replace(staged, staged, func(part string) error { return r.link(f.source, part) }) != nil {
		err := r.replace(staged, staged, func(part string) error {
			return r.inParent(diag.Event{Op: diag.OpCreate, Path: part}, func(dir int, base string) error { return r.create(dir, base, f) })
		})
		if err != nil {
			return err
		}
	}
	f.source, f.reuse = staged, true
	return nil
}

func (r *restorer) create(dir int, base string, f *wantedFile) error {
	fd, err := unix.Openat(dir, base, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return err
	}
	return r.write(os.NewFile(uintptr(fd), base), f)
}

// write gives an empty file its content and all else, and closes it.
func (r *restorer) write(to *os.File, f *wantedFile) error {
	o, err := view.Of(to)
	if err != nil {
		return errors.Join(err, to.Close())
	}
	defer o.Close()
	if err := errors.Join(r.copy(to, f), to.Truncate(f.Size), to.Close()); err != nil {
		return err
	}
	o.Modified = ^f.Modified // writing has moved it
	return r.describe(o, f.Snapshot)
}

func (r *restorer) copy(to *os.File, f *wantedFile) error {
	if f.source == "" {
		return r.kept.Store.Copy(to, f.Snapshot)
	}
	o, err := view.Look(f.source)
	if err != nil {
		return err
	}
	defer o.Close()
	if !o.IsFile() || o.Size != f.Size {
		return errMeanwhile
	}
	source, err := o.Open(unix.O_RDONLY)
	if err != nil {
		return err
	}
	defer source.Close()
	return disk.Extents(source, f.Size, func(hole int64, data *io.SectionReader) error {
		err := store.Skip(to, hole)
		if err == nil {
			_, err = io.Copy(to, data)
		}
		return err
	})
}

// takeOut moves a directory that must go back into the staging directory, out of everything's way.
func (r *restorer) takeOut(s *Step) error {
	if s.Left == nil || s.Left == s.holds {
		return nil
	}
	return r.moveDirectory(r.dirs.at[s.Left], r.dirs.path(s.staging.Place)+"/"+r.stagedName(s.Left))
}

func (r *restorer) moveDirectory(from, to string) error {
	if from == to {
		return nil
	}
	err := r.rename(from, to)
	if err == nil {
		r.dirs.moved(from, to)
	}
	return err
}

// check demands that a step's place holds what the plan saw.
func (r *restorer) check(s *Step) error {
	o, err := view.Stat(r.dirs.path(s.Place))
	if err == nil && (o.ID() != s.now.ID() || o.Size != s.now.Size || o.Modified != s.now.Modified) {
		return errMeanwhile
	}
	return err
}

// clear removes what a rename could not replace.
func (r *restorer) clear(s *Step) (err error) {
	if s.mustClear() {
		if err = r.check(s); err == nil {
			err = r.remove(r.dirs.path(s.Place))
		}
	} else if s.holds == nil || s.holds == s.Left {
		return nil
	}
	s.now.Snapshot = *audit.Absent
	return err
}

// put makes what belongs at a step's place.
func (r *restorer) put(s *Step) error {
	name, wanted, spare := r.dirs.path(s.Place), s.Before, r.dirs.path(s.staging.Place)+"/entry"
	if wanted.IsAbsent() {
		return nil
	}
	err := r.check(s)
	switch {
	case err != nil || wanted.IsDir() && s.now.IsDir():
	case s.Left != nil:
		err = r.moveDirectory(r.dirs.at[s.Left], name)
	case wanted.IsDir():
		err = r.mkdir(name)
	case wanted.State == audit.StateLink:
		return r.replace(name, spare, func(part string) error {
			return r.inParent(diag.Event{Op: diag.OpSymlink, Path: part, Target: string(wanted.Target)}, func(dir int, base string) error {
				err := unix.Symlinkat(string(wanted.Target), dir, base)
				_ = unix.Fchownat(dir, base, int(wanted.UID), int(wanted.GID), unix.AT_SYMLINK_NOFOLLOW) // only root may give it away
				return err
			})
		})
	case wanted.State == audit.StateSpecial:
		err = r.replace(name, spare, func(part string) error {
			return r.inParent(diag.Event{Op: diag.OpMknod, Path: part}, func(dir int, base string) error { return unix.Mknodat(dir, base, unix.S_IFIFO|0o600, 0) })
		})
	case s.inPlace:
		err = r.overwrite(name, s)
	case len(s.file.steps) == 1:
		err = r.rename(r.stagedPath(s.file), name)
	default:
		staged := r.stagedPath(s.file)
		err = r.replace(name, staged, func(part string) error { return r.link(staged, part) })
	}
	if err != nil {
		return err
	}
	return r.setAttributes(name, wanted)
}

// replace has create make something beside a staged name, and then renames it to a path.
func (r *restorer) replace(name, staged string, create func(part string) error) error {
	part := staged + ".new"
	err := r.remove(part) // an interrupted restore may have left it
	if err == nil {
		err = create(part)
	}
	if err == nil {
		err = r.rename(part, name)
	}
	if err == nil {
		err = r.remove(part) // renaming does nothing if both names lead to one file
	}
	return err
}

func (r *restorer) overwrite(name string, s *Step) error {
	if s.now.SameContent(s.Before) {
		return nil
	}
	return r.change(diag.Event{Op: diag.OpWrite, Path: name, Truncates: true}, func(o *disk.Object) error {
		if !o.IsFile() {
			return errMeanwhile
		}
		file, err := o.Open(unix.O_WRONLY | unix.O_TRUNC)
		if err != nil {
			return err
		}
		return r.write(file, s.file)
	})
}

// setAttributes is describe for the file at a path, as a change of its own if there is any.
func (r *restorer) setAttributes(name string, s *audit.Snapshot) error {
	now, err := r.lookAndHash(name)
	if err != nil || now.Mode == s.Mode && now.UID == s.UID && now.GID == s.GID && now.Attributes == s.Attributes && now.Modified == s.Modified {
		return err
	}
	e := diag.Event{Op: diag.OpChmod, Path: name, Mode: s.Mode & 0o7777}
	if now.Modified != s.Modified {
		e.Op = diag.OpUtimes
	}
	return r.change(e, func(o *disk.Object) error { return r.describe(o, s) })
}

// describe gives a file or directory the attributes, owner, mode and time of a snapshot.
func (r *restorer) describe(o *disk.Object, s *audit.Snapshot) (err error) {
	if o.State != s.State {
		return errMeanwhile
	} else if r.kept.HasAttributes() {
		_, err = o.ReadAttributes()
	}
	if err == nil && o.Attributes != s.Attributes {
		var attributes []byte
		if attributes, err = r.attributes(s, &o.Snapshot); err == nil {
			err = o.SetAttributes(attributes)
		}
	}
	mode := s.Mode & 0o7777
	if (o.UID != s.UID || o.GID != s.GID) && unix.Chown(o.Held(), int(s.UID), int(s.GID)) != nil {
		// Only root may give a file away. It must not run with the rights of its new owner.
		if _ = unix.Chown(o.Held(), -1, int(s.GID)); s.IsFile() {
			mode &^= unix.S_ISUID | unix.S_ISGID
		}
	}
	var st unix.Stat_t
	if err == nil && (unix.Stat(o.Held(), &st) != nil || st.Mode&0o7777 != mode) {
		err = unix.Chmod(o.Held(), mode)
	}
	if err == nil && o.Modified != s.Modified {
		err = unix.UtimesNano(o.Held(), []unix.Timespec{{Nsec: unix.UTIME_OMIT}, unix.NsecToTimespec(s.Modified)})
	}
	return err
}
