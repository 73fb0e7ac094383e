// Package restore takes back what a run with --keep changed. A Plan compares the run's history
// with the files as they are now; applying it is a run of its own, which can be taken back in turn.
package restore

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"ksupervise/internal/audit"
	"ksupervise/internal/audit/disk"
	"ksupervise/internal/audit/history"
	"ksupervise/internal/audit/store"
	"ksupervise/internal/files"
)

// view is how a restore reaches every file.
var view = disk.View{Unlock: true}

// A Plan is what a restore would do. Making one changes nothing.
type Plan struct {
	Steps []*Step // sorted by path
	// Conflicts are the reasons to do nothing unless forced.
	Conflicts []Problem
	// Impossible are the paths that cannot be restored, and have no step.
	Impossible []Problem

	kept     *history.Kept
	paths    []string                // that were asked for; none for all
	all      map[history.Place]*Step // for every change of the call or run, whether it is asked for or not
	dirs     directories
	files    []*wantedFile
	stagings map[string]*staging // by the path of a directory that is restored to
}

// A Problem is an obstacle at one path.
type Problem struct {
	Path   audit.Text `json:"path"`
	Reason string     `json:"reason"`
}

// A Step brings one place back.
type Step struct {
	history.Change
	now     *disk.Object  // closed: only its snapshot is used
	holds   *history.Move // the moved directory that is there now
	asked   bool
	file    *wantedFile
	inPlace bool // write into the file that is there, instead of replacing it
	staging *staging
}

// Action says in a word what the step does: remove, create, replace, chmod, or move for a whole directory.
func (s *Step) Action() string {
	switch now := &s.now.Snapshot; {
	case s.Left != s.holds && (s.Left != nil || s.Before.IsAbsent()):
		return "move"
	case s.Before.IsAbsent():
		return "remove"
	case now.IsAbsent():
		return "create"
	case !now.Same(s.Before) && s.Left == s.holds && (now.IsDir() && s.Before.IsDir() || now.SameContent(s.Before)):
		return "chmod"
	}
	return "replace"
}

// Path returns the path that the step is about.
func (p *Plan) Path(s *Step) audit.Text {
	if !s.Before.IsAbsent() && (s.In == nil || p.dirs.origin[s.In].asked) {
		return audit.Text(s.From())
	}
	return audit.Text(s.now.Path)
}

// NewPlan compares what was kept with the files as they are now, and checks all the stored content that the plan needs.
// The paths are absolute and clean; none stand for all, and a directory for all below it too.
func NewPlan(kept *history.Kept, paths []string) (*Plan, error) {
	p := &Plan{kept: kept, paths: paths, all: map[history.Place]*Step{}, stagings: map[string]*staging{}}
	for _, c := range kept.Changes {
		s := &Step{Change: *c}
		if c.Before.State == audit.StateSpecial && c.Before.Mode&unix.S_IFMT != unix.S_IFIFO {
			s.Before = audit.Absent // a socket is of no use without its server
		}
		p.all[c.Place] = s
	}
	p.findDirectories()
	for _, s := range p.all {
		if err := p.lookAt(s); err != nil {
			return nil, err
		}
	}
	p.choose()
	for _, step := range []func() error{p.addParents, p.checkDirectories, p.findSources, p.checkStore} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	for _, s := range p.asked() {
		if !s.done() {
			p.Steps = append(p.Steps, s)
			p.checkForEdits(s)
		}
	}
	slices.SortStableFunc(p.Conflicts, func(a, b Problem) int { return cmp.Compare(a.Path, b.Path) })
	return p, nil
}

// lookAt finds out what is at a step's place. Inside another moved directory, nothing of that place is.
func (p *Plan) lookAt(s *Step) (err error) {
	name := p.dirs.path(s.Place)
	if s.now = (&disk.Object{Snapshot: *audit.Absent, Path: name}); !p.dirs.isLost(s.In) && p.dirs.placeOf(name) == s.Place {
		s.now, err = p.lookAndHash(name, s.Before, s.After)
		s.holds = p.dirs.byPath[name]
	}
	s.staging = p.stagingFor(name)
	return err
}

func (p *Plan) lookAndHash(name string, others ...*audit.Snapshot) (*disk.Object, error) {
	o, err := view.Describe(name, p.kept.HasAttributes(), others...)
	if err != nil {
		return nil, fmt.Errorf("cannot read %w", err)
	}
	return o, nil
}

// asked returns the steps that are asked for. A directory comes before what belongs in it.
func (p *Plan) asked() []*Step {
	steps := slices.DeleteFunc(slices.Collect(maps.Values(p.all)), func(s *Step) bool { return !s.asked })
	slices.SortFunc(steps, func(a, b *Step) int { return a.Compare(b.Place) })
	return steps
}

func (p *Plan) conflict(s *Step, reason string) {
	p.Conflicts = append(p.Conflicts, Problem{p.Path(s), reason})
}

func (p *Plan) giveUp(s *Step, reason string) {
	p.Impossible = append(p.Impossible, Problem{p.Path(s), reason})
	s.asked = false
}

// choose marks the steps that are asked for.
func (p *Plan) choose() {
	for _, asked := range p.paths {
		found := false
		for _, s := range p.all {
			if files.Under(s.From(), asked) || files.Under(s.To(), asked) || s.Left != nil && files.Under(asked, s.From()) {
				found = true
				p.ask(s)
			}
		}
		if !found {
			p.Impossible = append(p.Impossible, Problem{audit.Text(asked), "the log has no change to it"})
		}
	}
	for _, s := range p.all {
		s.asked = s.asked || len(p.paths) == 0
	}
	for _, s := range p.asked() {
		if p.dirs.isLost(s.Left) {
			p.giveUp(s, fmt.Sprintf("the run moved it to %s, and it is no longer there", p.kept.Relative(s.Left.To)))
		} else if p.dirs.isLost(s.In) {
			s.asked = false
		}
	}
}

// ask asks for a step. A moved directory goes back whole, and what is in its way goes.
func (p *Plan) ask(s *Step) {
	if s.asked {
		return
	}
	s.asked = true
	for _, m := range []*history.Move{s.Left, s.Came, s.holds} {
		if m != nil {
			p.ask(p.dirs.origin[m])
			p.ask(p.dirs.arrival[m])
		}
	}
	if s.Left != nil || s.Came != nil {
		for _, other := range p.all {
			if other.In == s.In && files.Under(other.Rest, s.Rest) {
				p.ask(other)
			}
		}
	}
}

// addParents sees to it that whatever is put back has real directories above it.
func (p *Plan) addParents() error {
	checked := map[history.Place]bool{}
	for again := true; again; {
		again = false
		for _, s := range p.asked() {
			root := p.kept.Roots.Holding(s.now.Path)
			for at := s.Place; !s.Before.IsAbsent() && p.dirs.path(at) != root && path.Dir(at.Rest) != "/"; {
				if at.Rest = path.Dir(at.Rest); checked[at] {
					break
				}
				checked[at], again = true, len(p.paths) > 0
				if err := p.addParent(at, root); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (p *Plan) addParent(at history.Place, root string) error {
	if known := p.all[at]; known != nil && known.Before.IsDir() {
		if !known.now.IsDir() || known.holds != known.Left {
			p.ask(known)
		}
		return nil
	}
	s := &Step{Change: history.Change{Place: at}, asked: true}
	if err := p.lookAt(s); err != nil {
		return err
	} else if s.now.IsDir() {
		return nil
	} else if s.now.Path == root {
		return fmt.Errorf("%s, where the run worked, is no longer a directory, or is reached through a link", root)
	}
	above, err := view.Stat(root)
	if err != nil {
		return err
	}
	if s.Before, s.After = &above.Snapshot, &above.Snapshot; !p.kept.Roots.Lasts(s.now.Path) {
		s.After = audit.Absent // the scratch directory may be deleted at any time
	}
	p.all[at] = s
	return nil
}

// mustClear reports whether what is at a step's place has to be removed before anything can be put there.
func (s *Step) mustClear() bool {
	return !s.now.IsAbsent() && s.holds == nil && (s.Before.IsAbsent() || s.now.IsDir() != s.Before.IsDir() || s.Left != nil)
}

// checkDirectories looks, in each directory that must go, for entries that the restore would not remove.
func (p *Plan) checkDirectories() error {
	for _, s := range slices.Backward(p.asked()) {
		if !s.now.IsDir() || !s.mustClear() {
			continue
		}
		entries, err := view.List(s.now.Path)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			inner, m := p.all[history.Place{In: s.In, Rest: s.Rest + "/" + entry.Name()}], p.dirs.byPath[s.now.Path+"/"+entry.Name()]
			if inner != nil && inner.asked && inner.Before.IsAbsent() && m == nil || m != nil && p.dirs.origin[m].asked {
				continue
			}
			if reason := "it holds " + audit.Text(entry.Name()).String() + ", which was put there since"; s.Before.IsAbsent() {
				s.asked = false
				p.conflict(s, reason+"; --force leaves the directory")
			} else {
				p.giveUp(s, "it is now a directory, and "+reason)
			}
			break
		}
	}
	for _, s := range p.asked() {
		if s.holds != nil && s.holds != s.Left && !p.dirs.origin[s.holds].asked {
			if s.asked = false; !s.Before.IsAbsent() {
				p.giveUp(s, "a directory that the run moved there cannot be moved back")
			}
		}
	}
	return nil
}

// done reports whether the path is as it was, perhaps because an interrupted restore got that far.
func (s *Step) done() bool {
	if s.file != nil {
		return s.file.done(s)
	}
	return s.holds == s.Left && s.now.Same(s.Before)
}

// checkForEdits notes a conflict unless the path is as the run left it.
func (p *Plan) checkForEdits(s *Step) {
	switch now := &s.now.Snapshot; {
	case s.holds != s.Left && p.dirs.doubts[s.Left] != "":
		p.conflict(s, p.dirs.doubts[s.Left])
	case now.Same(s.Before) && s.Left == s.holds: // only its time or its hard links are put back
	case (now.IsAbsent() || now.IsDir()) && s.staging.isLeftOver:
	case s.After == nil && !p.isLeftByKilledRun(s):
		p.conflict(s, "it has changed since the run was killed")
	case s.After != nil && !now.Same(s.After) && !p.isRestoredUnderAnotherName(s):
		p.conflict(s, describeEdit(s.After, now))
	case s.Edited:
		p.conflict(s, "it was also edited from outside while the run was going")
	case s.Overlaps && len(p.paths) == 0:
		p.conflict(s, "another tool call was running, and may have made this change; name the path if you mean it")
	}
}

func describeEdit(left, now *audit.Snapshot) string {
	switch {
	case now.IsAbsent():
		return "it has been removed since"
	case left.IsAbsent():
		return "something has been put there since"
	case left.State != now.State:
		return "it has been replaced by a " + string(now.State) + " since"
	}
	return "it has changed since"
}

// isRestoredUnderAnotherName reports whether a path holds a file that an earlier restore has given back its mode.
func (p *Plan) isRestoredUnderAnotherName(s *Step) bool {
	return s.now.Links > 1 && s.now.SameContent(s.After) && slices.ContainsFunc(p.kept.Changes, func(c *history.Change) bool {
		return c.Before.ID() == s.now.ID() && c.Before.Same(&s.now.Snapshot)
	})
}

// isLeftByKilledRun reports whether a path that has no last snapshot is as the run left it.
func (p *Plan) isLeftByKilledRun(s *Step) bool {
	end := max(p.kept.Last.UnixNano(), p.kept.Store.LastWrite().UnixNano())
	if now := s.now; now.IsAbsent() || now.IsDir() || now.Changed <= end {
		return true
	} else if !now.IsFile() || now.Modified > end || now.Born > end {
		return false
	}
	// Nothing has been written to it since. An earlier restore has moved its ctime if it gave it a name, or took one.
	return s.staging.isLeftOver || s.Linked || s.now.Links > 1 || slices.ContainsFunc(p.files, func(f *wantedFile) bool {
		return f.ID() == s.now.ID() && f.SameContent(&s.now.Snapshot)
	})
}

// checkStore gives up each step whose content or attributes the store cannot give.
func (p *Plan) checkStore() error {
	checked := map[*wantedFile]error{}
	for _, s := range p.asked() {
		if s.done() {
			continue
		}
		_, err := p.attributes(s.Before, &s.now.Snapshot)
		if f := s.file; err == nil && f != nil && f.source == "" {
			if _, isChecked := checked[f]; !isChecked {
				checked[f] = p.kept.Store.Copy(io.Discard, f.Snapshot)
			}
			err = checked[f]
		}
		if errors.Is(err, store.ErrDamaged) && s.Before.IsDir() {
			// What belongs in it needs it all the same.
			p.Impossible = append(p.Impossible, Problem{p.Path(s), "its extended attributes: " + audit.Text(err.Error()).String()})
			s.Before = new(*s.Before)
			s.Before.Attributes = ""
		} else if errors.Is(err, store.ErrDamaged) {
			p.giveUp(s, audit.Text(err.Error()).String())
		} else if err != nil {
			return err
		}
	}
	return nil
}

// attributes returns the extended attributes of a snapshot, unless it is of a directory that has them already.
func (p *Plan) attributes(wanted, now *audit.Snapshot) ([]byte, error) {
	if wanted.Attributes == "" || wanted.IsDir() && wanted.Attributes == now.Attributes {
		return nil, nil
	}
	return p.kept.Store.Piece(wanted.Attributes)
}
