package tracker

import (
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"ksupervise/diag"
	"ksupervise/internal/audit"
	"ksupervise/internal/audit/disk"
	"ksupervise/internal/audit/tree"
)

func (t *Tracker) applyMove(e *diag.Event, calls []int) {
	from, to := t.nameAt(e.Path, e.State), t.nameAt(e.To, e.ToState)
	if e.State.Mode != 0 && idOf(e.State) == idOf(e.ToState) {
		return // they are two names of one file, so nothing happens
	}
	if e.Op == diag.OpRename {
		defer t.vacate(t.touchedBelow(from, to), e.Exchange, calls)
	}
	switch {
	case from != nil && to != nil:
		if replaced := to.File; !e.Exchange {
			t.put(to, nil)
			defer t.refresh(replaced, e.Op)
		}
		tree.Apply(e.Op, from, to, e.Exchange)
	case to != nil:
		t.arrive(to, e, calls)
	case from != nil && e.Exchange:
		t.arrive(from, e, calls)
	case from != nil && e.Op == diag.OpRename:
		defer t.refresh(from.File, e.Op)
		t.put(from, nil)
	}
	// A link's source counts, because it can be changed under its new name.
	for _, n := range []*name{from, to} {
		if n == nil {
			continue
		}
		t.touch(n, calls)
		t.refresh(n.File, e.Op)
		for child := range n.Below() {
			if child.Data.touched && child.File != nil {
				t.touch(child, child.Data.calls) // the log gets its new path
			}
		}
		if n.File != nil && isDirectory(n.File.Data.left) {
			t.moved[n] = true
		}
	}
}

// touchedBelow returns the paths of the files that the run has changed in some directories.
func (t *Tracker) touchedBelow(dirs ...*name) (paths []string) {
	for _, dir := range dirs {
		if dir == nil {
			continue
		}
		for n := range dir.Below() {
			if n.Data.touched && n.File != nil {
				paths = append(paths, n.Path())
			}
		}
	}
	slices.Sort(paths)
	return paths
}

// vacate sees to it that the log's last word on some paths is not of the files that have left them with a directory.
func (t *Tracker) vacate(paths []string, isRefilled bool, calls []int) {
	for _, path := range paths {
		if n := t.tree.Find(path); n != nil && n.Data.touched && n.File != nil {
			continue // it gets its record in turn
		}
		if isRefilled {
			if o, err := t.view.Stat(path); err == nil && !o.IsAbsent() {
				t.bind(t.tree.At(path), o.FileState())
				t.touch(t.tree.At(path), calls)
				continue
			}
		}
		t.Log.Add(Finding{Kind: audit.Output, Path: path, Content: audit.Content{State: audit.StateAbsent}, Calls: calls})
	}
}

// arrive takes what has come to a name from where nothing is followed. Each file in it may be open for writing.
func (t *Tracker) arrive(n *name, e *diag.Event, calls []int) {
	view, top := t.lookingView(), n.Path()
	take := func(path string, _ fs.FileMode) error {
		o, err := view.Stat(path)
		if err != nil {
			return nil // the end of the run tries again
		}
		n := t.tree.At(path)
		if t.bind(n, o.FileState()); t.Store != nil && path != top {
			t.announce(n, path, audit.Absent, calls)
		}
		if t.touch(n, calls); o.IsFile() && !n.File.Data.open {
			n.File.Data.uncounted = true
			t.opened(n.File, &diag.Event{PID: e.PID}, nil)
		}
		return nil
	}
	t.put(n, nil)
	_, _ = take(top, 0), view.Walk(top, take) // what cannot be listed now is met again by listMoved
	_ = t.Log.Flush()                         // the next change meets the error
}

// listMoved counts as changed those files in a moved directory that act by themselves where they are now.
// The others need no record: the log says where the directory went.
func (t *Tracker) listMoved(view disk.View, when moment) {
	for _, n := range slices.Collect(maps.Keys(t.moved)) {
		top, roots := n.Path(), t.Roots
		if top != "" && t.isChanging(top) {
			continue
		}
		var flagged []string
		var err error
		walk := func() {
			err = view.Walk(top, func(path string, kind fs.FileMode) error {
				if !kind.IsDir() && roots.WhyFlagged(path) != "" {
					flagged = append(flagged, path)
				}
				if t.late() {
					return fs.SkipAll
				}
				return nil
			})
		}
		if delete(t.moved, n); top == "" || n.File == nil {
			continue
		} else if view.Unlock {
			walk()
		} else {
			t.unlocked(walk)
		}
		if n.Path() != top || t.isChanging(top) || err != nil && when != atEnd {
			t.moved[n] = true
			continue
		} else if err != nil {
			t.notice(fmt.Sprintf("%s was moved, and not all of it could be listed: %v", top, err))
		}
		for _, path := range flagged {
			if o, err := view.Stat(path); err != nil {
				t.moved[n] = true
			} else if child := t.tree.At(path); !child.Data.touched && !o.IsAbsent() {
				t.bind(child, o.FileState())
				t.touch(child, n.Data.calls)
			}
		}
	}
}

// logRemovals logs the names that are gone from a directory, while that still has its path.
func (t *Tracker) logRemovals(dir *name) {
	for n := range dir.Below() {
		if t.unlogged[n] && n.File == nil {
			t.logName(n, &disk.Object{Snapshot: *audit.Absent, Path: n.Path()}, nil)
		}
	}
}
