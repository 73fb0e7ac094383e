package restore

import (
	"fmt"
	"slices"

	"ksupervise/internal/audit"
	"ksupervise/internal/audit/disk"
	"ksupervise/internal/files"
)

// A wantedFile is a file to bring back, with the steps for its names. It has several if they were hard links.
type wantedFile struct {
	*audit.Snapshot
	steps []*Step
	// source is a path that has the content now. If it is empty, the content comes from the store.
	source string
	// reuse says that the source itself gets the names, and not a copy of it.
	reuse bool
	// id is the file that the names should lead to, if that exists already.
	id     files.ID
	staged string // its name in the staging directory
}

// done reports whether one of the file's names is as it was.
func (f *wantedFile) done(s *Step) bool {
	return s.now.Same(f.Snapshot) && s.now.Modified == f.Modified && s.now.ID() == f.id && !s.ownerDiffers()
}

// ownerDiffers reports whether the run changed the owner or group, and that is still so.
func (s *Step) ownerDiffers() bool {
	owner := func(s *audit.Snapshot) [2]uint32 { return [2]uint32{s.UID, s.GID} }
	return s.After != nil && s.After.ID() == s.Before.ID() && s.now.ID() == s.Before.ID() &&
		owner(s.After) != owner(s.Before) && owner(&s.now.Snapshot) == owner(s.After)
}

// stagedPath returns where a file is put together.
func (p *Plan) stagedPath(f *wantedFile) string {
	return p.dirs.path(f.steps[0].staging.Place) + "/" + f.staged
}

// findSources groups the steps by file, and finds where each file's content can be had.
func (p *Plan) findSources() error {
	type version struct {
		files.ID
		size, modified int64
		staging        *staging
	}
	versions := map[version][]*wantedFile{}
	for _, s := range p.asked() {
		if !s.Before.IsFile() {
			continue
		}
		v := version{s.Before.ID(), s.Before.Size, s.Before.Modified, s.staging}
		if i := slices.IndexFunc(versions[v], func(f *wantedFile) bool { return f.Same(s.Before) }); i >= 0 {
			s.file = versions[v][i]
		} else {
			s.file = &wantedFile{Snapshot: s.Before, staged: fmt.Sprintf("%x-%x-%x-%x-%d", v.Device, v.Inode, v.size, v.modified, len(versions[v]))}
			versions[v], p.files = append(versions[v], s.file), append(p.files, s.file)
		}
		if s.file.steps = append(s.file.steps, s); s.Before.Stored {
			s.file.Snapshot = s.Before
		}
	}
	search := sourceSearch{Plan: p, byID: map[files.ID][]*Step{}, byPath: map[string]*Step{}, taken: map[files.ID]bool{}}
	for _, s := range p.all {
		if !s.now.IsFile() {
			continue
		}
		search.byID[s.now.ID()], search.byPath[s.now.Path] = append(search.byID[s.now.ID()], s), s
		if s.After != nil && s.After.ID() != s.now.ID() {
			search.byID[s.After.ID()] = append(search.byID[s.After.ID()], s)
		}
	}
	for _, f := range p.files {
		if err := search.find(f); err != nil {
			return err
		}
	}
	return nil
}

type sourceSearch struct {
	*Plan
	byID       map[files.ID][]*Step // by the file that is at their path now, and by the one that the run left there
	byPath     map[string]*Step
	taken      map[files.ID]bool     // files that are reused already
	everywhere map[files.ID][]string // nil until the roots have been searched
}

func (search *sourceSearch) find(f *wantedFile) error {
	first := f.steps[0]
	if now := first.now; now.Path == search.kept.Roots.Holding(now.Path) || now.Mount != first.staging.mount[0] {
		first.inPlace = now.IsFile() // it is a root or a mount by itself, so nothing can be renamed over it
	} else if len(f.steps) == 1 && search.kept.Verdict.Running && first.After != nil && first.After.Open {
		first.inPlace = now.IsFile() && now.ID() == f.ID() // or the server would write on into a file without a name
	}
	hasOtherNames := slices.ContainsFunc(f.steps, func(s *Step) bool { return s.Before.Links > uint64(len(f.steps)) })
	if first.inPlace {
		f.id = first.now.ID()
	} else if f.SHA256 == "" || hasOtherNames || !search.findRestored(f) {
		if err := search.findOriginal(f, hasOtherNames); err != nil {
			return err
		} else if !f.reuse && (f.source == "" || f.SHA256 != "") {
			search.findRestored(f)
		}
	}
	if f.source == "" && !f.Stored {
		reason := "its content was only moved, so it was not copied, and it is no longer where the run left it"
		if f.NotKept != "" {
			reason = "its content was not kept: " + f.NotKept.String()
		}
		for _, s := range f.steps {
			if !f.done(s) {
				search.giveUp(s, reason)
			}
		}
	}
	return nil
}

// findOriginal looks for the very file, unchanged: at a path that the run changed, where an
// interrupted restore put it aside, or under a name of it that the run left alone.
func (search *sourceSearch) findOriginal(f *wantedFile, hasOtherNames bool) error {
	var names, successors []string // an earlier restore may have put a copy where the run left the file
	for _, s := range search.byID[f.ID()] {
		if s.now.ID() == f.ID() {
			names = append(names, s.now.Path)
		} else {
			successors = append(successors, s.now.Path)
		}
	}
	slices.Sort(names)
	slices.Sort(successors)
	staged := search.stagedPath(f)
	if f.steps[0].staging.isLeftOver {
		names = append(names, staged)
	}
	if hasOtherNames {
		names = append(names, search.namesOf(f)...)
	}
	for _, name := range append(names, successors...) {
		o, err := search.lookAndHash(name, f.Snapshot)
		if err != nil {
			return err
		} else if !o.SameContent(f.Snapshot) {
			continue
		}
		// A file that stays where it is may be linked only if it was linked before, and is still the same.
		s := search.byPath[name]
		leaves := name == staged || s != nil && s.asked
		if !search.taken[o.ID()] && o.Modified == f.Modified && (leaves || hasOtherNames && o.ID() == f.ID() && o.Same(f.Snapshot)) {
			f.source, f.reuse, f.id, search.taken[o.ID()] = name, true, o.ID(), true
			return nil
		}
		f.source = name
	}
	return nil
}

func (search *sourceSearch) namesOf(f *wantedFile) []string {
	if search.everywhere == nil {
		search.everywhere = map[files.ID][]string{}
		for _, f := range search.files {
			search.everywhere[f.ID()] = nil
		}
		_ = view.Search(search.kept.Roots, 0, func(o *disk.Object) bool { // without its other names it comes back as a copy
			if names, wanted := search.everywhere[o.ID()]; wanted {
				search.everywhere[o.ID()] = append(names, o.Path)
			}
			return true
		})
	}
	return search.everywhere[f.ID()]
}

// findRestored accepts the file that is there now, if it is a true copy and has exactly these names.
func (search *sourceSearch) findRestored(f *wantedFile) bool {
	now := f.steps[0].now
	if now.Same(f.Snapshot) && now.Modified == f.Modified && now.Links == uint64(len(f.steps)) && !search.taken[now.ID()] &&
		!slices.ContainsFunc(f.steps, func(s *Step) bool { return s.now.ID() != now.ID() }) {
		f.source, f.reuse, f.id, search.taken[now.ID()] = now.Path, true, now.ID(), true
	}
	return f.reuse
}
