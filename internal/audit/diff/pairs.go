// Package diff shows what a run with --keep changed, as git does.
package diff

import (
	"io/fs"
	"maps"
	"slices"

	"ksupervise/internal/audit"
	"ksupervise/internal/audit/disk"
	"ksupervise/internal/audit/history"
)

var view = disk.View{Unlock: true}

// A Pair is one path before and after the run, or a file that was renamed.
type Pair struct {
	Path   audit.Text      `json:"path"`
	From   audit.Text      `json:"from,omitempty"` // the path before, if that is another
	Before *audit.Snapshot `json:"before"`
	After  *audit.Snapshot `json:"after"` // nil if the run was killed first
	// Edited says that somebody else changed it too, so that not all of the difference may be the run's.
	Edited bool `json:"editedOutside,omitempty"`
}

// Pairs returns what differs, sorted by path, from the log alone. A moved directory is one pair.
func Pairs(k *history.Kept) []Pair { return pairs(k, false) }

// PairsToApply is Pairs with what a patch needs from the disk: the files in a moved
// directory, if that is still where the run left it, and what a killed run has left.
func PairsToApply(k *history.Kept) []Pair { return pairs(k, true) }

func pairs(k *history.Kept, fromDisk bool) []Pair {
	before, after, edited := map[string]*audit.Snapshot{}, map[string]*audit.Snapshot{}, map[string]bool{}
	for _, c := range k.Changes {
		now := c.After
		if now == nil && fromDisk {
			if o, err := view.Describe(c.To(), k.HasAttributes(), c.Before); err == nil {
				now = &o.Snapshot
			}
		}
		if !c.Before.IsAbsent() {
			before[c.From()] = c.Before
		}
		if edited[c.To()] = edited[c.To()] || c.Edited; now == nil || !now.IsAbsent() {
			after[c.To()] = now
		}
	}
	if fromDisk {
		addMovedFiles(k, before, after)
	}
	all := pairUp(before, after)
	for i := range all {
		all[i].Edited = edited[string(all[i].Path)]
	}
	return all
}

// addMovedFiles adds what went with a moved directory, and has no record of its own.
func addMovedFiles(k *history.Kept, before, after map[string]*audit.Snapshot) {
	dirs, changed := map[string]*history.Move{}, map[history.Place]bool{}
	for _, m := range k.Moves {
		dirs[m.To] = m
	}
	for _, c := range k.Changes {
		changed[c.Place] = true
	}
	for _, m := range k.Moves {
		_ = view.Walk(m.To, func(name string, kind fs.FileMode) error { // the directory's own line says that it was moved
			if at := history.PlaceOf(name, dirs); at.In == m && !changed[at] && !kind.IsDir() {
				if o, err := view.Stat(name); err == nil && o.Born <= k.Last.UnixNano() {
					before[at.From()], after[name] = &o.Snapshot, &o.Snapshot
				}
			}
			return nil
		})
	}
}

// pairUp pairs each file that went with the same file where it came, and the rest by path.
// Links go by path, because git would take one that is renamed to be in the way still.
func pairUp(before, after map[string]*audit.Snapshot) (all []Pair) {
	isSame := func(a, b *audit.Snapshot) bool {
		return a != nil && b != nil && a.SameInode(b) && (a.Born != 0 || a.Same(b))
	}
	gone := map[uint64][]string{}
	for _, name := range slices.Sorted(maps.Keys(before)) {
		if now, isThere := after[name]; !isSame(before[name], now) && (now != nil || !isThere) {
			gone[before[name].Inode] = append(gone[before[name].Inode], name)
		}
	}
	cameFrom, left := map[string]string{}, map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(after)) {
		if s := after[name]; s != nil && s.State != audit.StateLink && !isSame(before[name], s) {
			if i := slices.IndexFunc(gone[s.Inode], func(from string) bool { return !left[from] && isSame(before[from], s) }); i >= 0 {
				cameFrom[name], left[gone[s.Inode][i]] = gone[s.Inode][i], true
			}
		}
	}
	names := maps.Clone(before)
	maps.Copy(names, after)
	for _, name := range slices.Sorted(maps.Keys(names)) {
		p := Pair{Path: audit.Text(name), Before: audit.Absent, After: audit.Absent}
		if before[name] != nil && !left[name] {
			p.Before = before[name]
		}
		now, isThere := after[name]
		if !p.Before.IsAbsent() && (cameFrom[name] != "" || now != nil && now.State != p.Before.State) {
			all, p.Before = append(all, p), audit.Absent
		}
		if from := cameFrom[name]; from != "" {
			p.From, p.Before = audit.Text(from), before[from]
		}
		if isThere {
			p.After = now
		}
		if p.From != "" || p.After == nil || !p.Before.Same(p.After) {
			all = append(all, p)
		}
	}
	return all
}
