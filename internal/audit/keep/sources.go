package keep

import (
	"fmt"
	"path"
	"slices"
)

// A wantedFile is a file to bring back, with the steps for its names. It has several if they were hard links.
type wantedFile struct {
	*snapshot
	steps []*Step
	// source is a path that has the content now. If it is empty, the content comes from the store.
	source string
	// reuse says that the source itself gets the names, and not a copy of it.
	reuse bool
	// inode is the file that the names should lead to, if that exists already.
	inode  inode
	staged string // where it is put together
}

// done reports whether one of the file's names is as it was.
func (f *wantedFile) done(s *Step) bool {
	now := &s.now.snapshot
	return same(now, f.snapshot) && now.Modified == f.Modified && inodeOf(now) == f.inode && !s.ownerDiffers()
}

// ownerDiffers reports whether the run changed the owner or group, and that is still so.
func (s *Step) ownerDiffers() bool {
	owner := func(s *snapshot) [2]uint32 { return [2]uint32{s.UID, s.GID} }
	return s.After != nil && inodeOf(s.After) == inodeOf(s.Before) && inodeOf(&s.now.snapshot) == inodeOf(s.Before) &&
		owner(s.After) != owner(s.Before) && owner(&s.now.snapshot) == owner(s.After)
}

// findSources groups the steps by file, and finds where each file's content can be had.
func (p *Plan) findSources() error {
	type version struct {
		inode
		size, modified int64
	}
	files := map[version][]*wantedFile{}
	for _, s := range p.asked() {
		if !isFile(s.Before) {
			continue
		}
		v := version{inodeOf(s.Before), s.Before.Size, s.Before.Modified}
		if i := slices.IndexFunc(files[v], func(f *wantedFile) bool { return same(f.snapshot, s.Before) }); i >= 0 {
			s.file = files[v][i]
		} else {
			name := fmt.Sprintf("%x-%x-%x-%x-%d", v.device, v.number, v.size, v.modified, len(files[v]))
			s.file = &wantedFile{snapshot: s.Before, staged: path.Join(p.stagingDir(s), name)}
			files[v], p.files = append(files[v], s.file), append(p.files, s.file)
		}
		if s.file.steps = append(s.file.steps, s); s.Before.Stored {
			s.file.snapshot = s.Before
		}
	}
	search := sourceSearch{Plan: p, byInode: map[inode][]*Step{}, taken: map[inode]bool{}}
	for _, s := range p.all {
		search.byInode[inodeOf(&s.now.snapshot)] = append(search.byInode[inodeOf(&s.now.snapshot)], s)
		if s.After != nil && inodeOf(s.After) != inodeOf(&s.now.snapshot) {
			search.byInode[inodeOf(s.After)] = append(search.byInode[inodeOf(s.After)], s)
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
	byInode    map[inode][]*Step  // by the file that is at their path now, and by the one that the run left there
	taken      map[inode]bool     // files that are reused already
	everywhere map[inode][]string // nil until the roots have been searched
}

func (search *sourceSearch) find(f *wantedFile) error {
	first := f.steps[0]
	if now := &first.now.snapshot; first.now.path == search.history.roots.of(first.now.path) {
		first.inPlace = isFile(now) // a --write root that is a single file has no directory of ours to stage in
	} else if len(f.steps) == 1 && search.history.Verdict.Running && first.After != nil && first.After.Open {
		first.inPlace = isFile(now) && inodeOf(now) == inodeOf(f.snapshot) // or the server would write on into a file without a name
	}
	hasOtherNames := slices.ContainsFunc(f.steps, func(s *Step) bool { return s.Before.Links > uint64(len(f.steps)) })
	if first.inPlace {
		f.inode = inodeOf(&first.now.snapshot)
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
	for _, s := range search.byInode[inodeOf(f.snapshot)] {
		if inodeOf(&s.now.snapshot) == inodeOf(f.snapshot) {
			names = append(names, s.now.path)
		} else {
			successors = append(successors, s.now.path)
		}
	}
	slices.Sort(names)
	slices.Sort(successors)
	if search.interrupted(f.steps[0]) {
		names = append(names, f.staged)
	}
	if hasOtherNames {
		if search.everywhere == nil {
			wanted := map[inode]bool{}
			for _, f := range search.files {
				wanted[inodeOf(f.snapshot)] = true
			}
			search.everywhere = search.history.roots.filesWhere(func(s *snapshot) bool { return wanted[inodeOf(s)] })
		}
		names = append(names, search.everywhere[inodeOf(f.snapshot)]...)
	}
	for _, name := range append(names, successors...) {
		o, err := lookAndHash(name, f.snapshot)
		if err != nil {
			return err
		} else if !sameContent(&o.snapshot, f.snapshot) {
			continue
		}
		// A file that stays where it is may be linked only if it was linked before, and is still the same.
		s, id := search.all[name], inodeOf(&o.snapshot)
		leaves := name == f.staged || s != nil && s.asked
		if !search.taken[id] && o.Modified == f.Modified && (leaves || hasOtherNames && id == inodeOf(f.snapshot) && o.Mode == f.Mode) {
			f.source, f.reuse, f.inode, search.taken[id] = name, true, id, true
			return nil
		}
		f.source = name
	}
	return nil
}

// findRestored accepts the file that is there now, if it is a true copy and has exactly these names.
func (search *sourceSearch) findRestored(f *wantedFile) bool {
	now := &f.steps[0].now.snapshot
	id := inodeOf(now)
	if same(now, f.snapshot) && now.Modified == f.Modified && now.Links == uint64(len(f.steps)) && !search.taken[id] &&
		!slices.ContainsFunc(f.steps, func(s *Step) bool { return inodeOf(&s.now.snapshot) != id }) {
		f.source, f.reuse, f.inode, search.taken[id] = f.steps[0].now.path, true, id, true
	}
	return f.reuse
}
