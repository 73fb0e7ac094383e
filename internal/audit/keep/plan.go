package keep

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"ksupervise/internal/audit"
)

// A Request says what to restore.
type Request struct {
	Call  int      // 0 for the whole run
	Paths []string // absolute and clean; none for all. A directory stands for all below it too
}

// A Plan is what a restore would do. Making one changes nothing.
type Plan struct {
	Steps []*Step // sorted by path
	// Conflicts are the reasons to do nothing unless forced.
	Conflicts []Problem
	// Impossible are the paths that cannot be restored, and have no step.
	Impossible []Problem

	history *History
	request Request
	all     map[string]*Step // for every change of the call or run, whether it is asked for or not
	files   []*wantedFile
}

// A Problem is an obstacle at one path.
type Problem struct {
	Path   audit.Text `json:"path"`
	Reason string     `json:"reason"`
}

// A Step brings one path back.
type Step struct {
	Change
	now     *object // closed: only its snapshot is used
	asked   bool
	file    *wantedFile
	inPlace bool // write into the file that is there, instead of replacing it
}

// Action says in a word what the step does: remove, create, replace or chmod.
func (s *Step) Action() string {
	switch now := &s.now.snapshot; {
	case isAbsent(s.Before):
		return "remove"
	case isAbsent(now):
		return "create"
	case now.Mode != s.Before.Mode && (isDir(now) && isDir(s.Before) || sameContent(now, s.Before)):
		return "chmod"
	}
	return "replace"
}

// NewPlan compares a history with the files as they are now. It checks all the stored content that the plan needs.
func NewPlan(h *History, request Request) (*Plan, error) {
	changes, err := h.Changes(request.Call)
	if err != nil {
		return nil, err
	}
	p := &Plan{history: h, request: request, all: map[string]*Step{}}
	for _, c := range changes {
		if c.Before.State == audit.StateSpecial && c.Before.Mode&unix.S_IFMT != unix.S_IFIFO {
			c.Before = &absent // a socket is of no use without its server
		}
		if _, err := p.addStep(c); err != nil {
			return nil, err
		}
	}
	for _, step := range []func() error{p.choose, p.addParents, p.checkDirectories, p.findSources} {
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
	return p, p.checkStore()
}

func (p *Plan) addStep(c Change) (*Step, error) {
	now, err := lookAndHash(string(c.Path), c.Before, c.After)
	if err != nil {
		return nil, err
	}
	s := &Step{Change: c, now: now}
	p.all[now.path] = s
	return s, nil
}

// lookAndHash returns a closed object. It has a hash if that is needed to compare it with one of the snapshots.
func lookAndHash(name string, others ...*snapshot) (*object, error) {
	o, err := look(name)
	if err == nil {
		defer o.close()
		if isFile(&o.snapshot) && slices.ContainsFunc(others, func(s *snapshot) bool { return s != nil && s.SHA256 != "" && s.Size == o.Size }) {
			err = o.hash(nil)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read %w", err)
	}
	return o, nil
}

func (p *Plan) asked() (steps []*Step) {
	for _, name := range slices.Sorted(maps.Keys(p.all)) {
		if p.all[name].asked {
			steps = append(steps, p.all[name])
		}
	}
	return steps
}

func (p *Plan) conflict(name audit.Text, reason string) {
	p.Conflicts = append(p.Conflicts, Problem{name, reason})
}

func (p *Plan) giveUp(s *Step, reason string) {
	s.asked, p.Impossible = false, append(p.Impossible, Problem{s.Path, reason})
}

// choose marks the steps that the request asks for.
func (p *Plan) choose() error {
	for _, s := range p.all {
		s.asked = len(p.request.Paths) == 0
	}
	for _, asked := range p.request.Paths {
		found := false
		for name, s := range p.all {
			if audit.Within(name, asked) {
				s.asked, found = true, true
			}
		}
		if !found {
			p.Impossible = append(p.Impossible, Problem{audit.Text(asked), "the log has no change to it"})
		}
	}
	return nil
}

// addParents sees to it that whatever is put back has real directories above it.
func (p *Plan) addParents() error {
	checked := map[string]bool{}
	for _, s := range p.asked() {
		root := p.history.roots.of(s.now.path)
		for name := s.now.path; !isAbsent(s.Before) && name != root && !checked[path.Dir(name)]; {
			name = path.Dir(name)
			checked[name] = true
			if err := p.addParent(name, root); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *Plan) addParent(name, root string) error {
	known := p.all[name]
	if known != nil && isDir(known.Before) {
		known.asked = known.asked || !isDir(&known.now.snapshot)
		return nil
	}
	now, err := lookAndHash(name)
	switch {
	case err != nil:
		return err
	case isDir(&now.snapshot):
		return nil
	case name == root:
		return fmt.Errorf("%s, where the run worked, is no longer a directory, or is reached through a link", name)
	}
	above, err := lookAndHash(root)
	if err != nil {
		return err
	}
	c := Change{Path: audit.Text(name), Before: &above.snapshot, After: &above.snapshot}
	if !p.history.roots.keeps(name) {
		c.After = &absent // the scratch directory may be deleted at any time
	}
	p.all[name] = &Step{Change: c, now: now, asked: true}
	return nil
}

// checkDirectories looks, in each directory that must go, for entries that the restore would not remove.
func (p *Plan) checkDirectories() error {
	for _, s := range slices.Backward(p.asked()) {
		if !isDir(&s.now.snapshot) || isDir(s.Before) {
			continue
		}
		dir, err := look(s.now.path)
		if err != nil {
			return err
		}
		children, err := dir.children()
		if dir.close(); err != nil {
			return err
		}
		i := slices.IndexFunc(children, func(name string) bool { c := p.all[name]; return c == nil || !c.asked || !isAbsent(c.Before) })
		if i < 0 {
			continue
		}
		if reason := "it holds " + audit.Text(path.Base(children[i])).String() + ", which was put there since"; isAbsent(s.Before) {
			s.asked = false
			p.conflict(s.Path, reason+"; --force leaves the directory")
		} else {
			p.giveUp(s, "it is now a directory, and "+reason)
		}
	}
	return nil
}

// done reports whether the path is as it was, perhaps because an interrupted restore got that far.
func (s *Step) done() bool {
	if s.file != nil {
		return s.file.done(s)
	}
	return same(&s.now.snapshot, s.Before)
}

// checkForEdits notes a conflict unless the path is as the run left it.
func (p *Plan) checkForEdits(s *Step) {
	now := &s.now.snapshot
	switch {
	case same(now, s.Before): // only its time or its hard links are put back
	case (isAbsent(now) || isDir(now)) && p.interrupted(s):
	case s.After == nil && !p.leftByKilledRun(s):
		p.conflict(s.Path, "it has changed since the run was killed")
	case s.After != nil && !same(now, s.After):
		p.conflict(s.Path, describeEdit(s.After, now))
	case s.EditedBetween:
		p.conflict(s.Path, "it was also edited from outside, between two of the run's changes")
	case s.Overlaps && len(p.request.Paths) == 0:
		p.conflict(s.Path, "another tool call was running, and may have made this change; name the path if you mean it")
	}
}

func describeEdit(left, now *snapshot) string {
	switch {
	case isAbsent(now):
		return "it has been removed since"
	case isAbsent(left):
		return "something has been put there since"
	case left.State != now.State:
		return "it has been replaced by a " + string(now.State) + " since"
	}
	return "it has changed since"
}

// leftByKilledRun reports whether a path that has no last snapshot is as the run left it.
func (p *Plan) leftByKilledRun(s *Step) bool {
	if now := &s.now.snapshot; isAbsent(now) || isDir(now) {
		return true
	}
	if s.now.changed <= max(p.history.last.UnixNano(), lastWrite(p.history.store.dir).UnixNano()) {
		return true
	}
	// A restore moves the ctime of a file that it links. Such a file has no content of its own to lose.
	return slices.ContainsFunc(p.files, func(f *wantedFile) bool {
		return inodeOf(f.snapshot) == inodeOf(&s.now.snapshot) && sameContent(f.snapshot, &s.now.snapshot)
	})
}

func (p *Plan) checkStore() error {
	checked := map[audit.Text]bool{}
	for _, s := range p.Steps {
		if f := s.file; f != nil && f.source == "" && !checked[f.SHA256] {
			checked[f.SHA256] = true
			if err := p.history.store.copyTo(io.Discard, f.snapshot, s.Path); err != nil {
				return err
			}
		}
	}
	return nil
}
