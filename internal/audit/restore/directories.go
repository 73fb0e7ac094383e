package restore

import (
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"ksupervise/internal/audit"
	"ksupervise/internal/audit/disk"
	"ksupervise/internal/audit/history"
	"ksupervise/internal/files"
)

// directories says where the directories that the run moved are now.
type directories struct {
	at     map[*history.Move]string // lacks those that were not found
	byPath map[string]*history.Move
	// origin and arrival are the steps at the place that each had before the run, and after it.
	origin, arrival map[*history.Move]*Step
	doubts          map[*history.Move]string
}

// path returns the path that a place has now.
func (d *directories) path(p history.Place) string {
	if d.isLost(p.In) {
		return p.To()
	}
	return d.at[p.In] + p.Rest
}

func (d *directories) placeOf(path string) history.Place { return history.PlaceOf(path, d.byPath) }

func (d *directories) isLost(m *history.Move) bool { return m != nil && d.at[m] == "" }

func (d *directories) put(m *history.Move, path string) { d.at[m], d.byPath[path] = path, m }

// moved notes that the restore has renamed a directory.
func (d *directories) moved(from, to string) {
	clear(d.byPath)
	for m, at := range d.at {
		if files.Under(at, from) {
			at = to + at[len(from):]
		}
		d.put(m, at)
	}
}

// findDirectories finds each moved directory by its identity: where the run left it, where it was before, or anywhere else.
func (p *Plan) findDirectories() {
	d := &p.dirs
	*d = directories{map[*history.Move]string{}, map[string]*history.Move{}, map[*history.Move]*Step{}, map[*history.Move]*Step{}, map[*history.Move]string{}}
	for _, s := range p.all {
		d.origin[s.Left], d.arrival[s.Came] = s, s
	}
	missing, staging := slices.Clone(p.kept.Moves), p.stagingName()
	claim := func(o *disk.Object) bool {
		missing = slices.DeleteFunc(missing, func(m *history.Move) bool {
			isIt := d.byPath[o.Path] == nil && (m.Dir.SameInode(&o.Snapshot) || strings.Contains(o.Path, staging) && path.Base(o.Path) == p.stagedName(m))
			if isIt {
				d.put(m, o.Path)
			}
			return isIt
		})
		return len(missing) > 0
	}
	for _, m := range p.kept.Moves {
		for _, name := range []string{m.To, m.From} {
			if o, err := view.Stat(name); err == nil && d.isLost(m) {
				claim(o)
			}
		}
	}
	if len(missing) > 0 {
		_ = view.Search(p.kept.Roots, fs.ModeDir, claim) // one that is not found is reported
	}
	// A copy of the workspace, or the restore of a later tool call, has another directory in its place.
	isFree := func(m *history.Move, s *Step) bool {
		o, err := view.Stat(d.path(s.Place))
		return err == nil && o.IsDir() && d.isLost(m) && d.byPath[o.Path] == nil
	}
	for _, m := range missing {
		if s := d.arrival[m]; isFree(m, s) {
			if d.put(m, d.path(s.Place)); s.Before.IsDir() {
				d.doubts[m] = fmt.Sprintf("the run moved it to %s, where there is another directory now", p.kept.Relative(m.To))
			}
		}
	}
	for _, m := range missing {
		if s := d.origin[m]; isFree(m, s) && s.After != nil && !s.After.IsDir() {
			d.put(m, d.path(s.Place)) // it has been restored
		}
	}
	for m, at := range d.at {
		if at != d.path(d.arrival[m].Place) && path.Base(path.Dir(at)) != staging && d.doubts[m] == "" {
			d.doubts[m] = fmt.Sprintf("it has been moved to %s since", p.kept.Relative(at))
		}
	}
}

// A staging is a directory in which a restore puts files together before it renames them into place, and
// through which it moves directories. So a full disk stops the restore before it has changed anything.
// It has the same name each time, so that a restore that was killed is finished by running it again.
type staging struct {
	history.Place
	mount      [2]uint64
	isLeftOver bool // an earlier try at this restore has made it
	isMade     bool
}

func (p *Plan) stagingName() string {
	return fmt.Sprintf(".ksupervise-restore-%.8s-%d", audit.HashOf([]byte(p.kept.Run)), p.kept.Call())
}

func (p *Plan) stagedName(m *history.Move) string {
	return fmt.Sprintf("directory-%.16s", audit.HashOf([]byte(p.kept.Relative(m.From))))
}

// stagingFor returns the staging directory for a path. Nothing can be renamed from one mount or
// subvolume to another, so it lies at the top of the path's, or else of its root.
func (p *Plan) stagingFor(name string) *staging {
	dir, root := path.Dir(name), p.kept.Roots.Holding(name)
	if name == root || root == "" {
		dir = name
	}
	if p.stagings[dir] != nil {
		return p.stagings[dir]
	}
	var s *staging
	if dir != root && root != "" {
		s = p.stagingFor(dir)
	}
	if o, err := view.Stat(dir); s == nil || err == nil && o.IsDir() && s.mount != [2]uint64{o.Mount, o.Device} {
		s = &staging{Place: p.dirs.placeOf(dir + "/" + p.stagingName())}
		if err == nil {
			s.mount = [2]uint64{o.Mount, o.Device}
		}
		left, err := view.Stat(p.dirs.path(s.Place))
		s.isLeftOver = err == nil && left.IsDir()
	}
	p.stagings[dir] = s
	return s
}
