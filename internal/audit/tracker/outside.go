package tracker

import (
	"maps"
	"slices"

	"golang.org/x/sys/unix"

	"ksupervise/internal/audit"
	"ksupervise/internal/audit/disk"
)

// observe compares what a name holds with what the run left there, and logs a difference as somebody else's edit.
func (t *Tracker) observe(n *name, o *disk.Object) {
	var left fileState
	if n.File != nil {
		left = n.File.Data
	}
	now := o.FileState()
	isSame := idOf(left.left) == o.ID() && (left.left.Mode^o.Mode)&unix.S_IFMT == 0
	if isSame && (left.open || left.left == now || n.File != nil && t.isAltering(n.File)) {
		return
	} else if !isSame && (!n.Data.touched || n.File != nil && left.left.Mode == 0) {
		t.bind(n, now)
		return
	}
	// A new time or mode alone is no edit.
	var whyNoHash error
	isEdited := !isSame || !sameData(left.left, now)
	if o.IsFile() && (isEdited || left.sum != "" && o.Size <= maxHeldSize) && (n.Data.touched || isSame && len(n.File.Names) > 1) {
		if o.SHA256, whyNoHash = t.hashNow(o, o.FileState()); left.sum != "" && o.SHA256 != "" {
			isEdited = o.SHA256 != left.sum
		}
	}
	names := []*name{n}
	if isSame {
		names = n.File.Names
	}
	for _, other := range names {
		if isEdited || left.left.Mode != o.Mode {
			other.Data.period = 0 // what the run does to it next destroys somebody's work, which is kept too
		}
		if isEdited && other.Data.touched {
			t.logOutsideEdit(other, Finding{Content: contentOf(&o.Snapshot, whyNoHash), Link: string(o.Target)})
		}
	}
	if !isSame {
		t.bind(n, now)
	}
	if f := n.File; f != nil && !f.Data.open && (isSame || len(f.Names) == 1) {
		if f.Data.left = o.FileState(); isEdited || !isSame {
			f.Data.sum, f.Data.written, f.Data.unchanged = o.SHA256, false, false
			f.Data.version++
			t.inputs.remember(f.Data.left, o.SHA256)
		}
	}
}

// logOutsideEdit logs what somebody else has made of a name, after what is known of the run's own version.
func (t *Tracker) logOutsideEdit(n *name, found Finding) {
	found.Kind, found.Path = audit.Outside, n.Path()
	if f := n.File; n.Data.changed && f != nil && isRegular(f.Data.left) {
		own := audit.Content{State: audit.StateFile, Size: new(f.Data.left.Size), SHA256: f.Data.sum}
		if own.SHA256 == "" || f.Data.open {
			own.SHA256, own.Unhashed = "", "it was changed from outside before its hash was taken"
		}
		t.logOutput(n, found.Path, own, "")
	}
	n.Data.changed = false
	t.Log.Add(found)
}

// checkAll looks a last time at each file that the run has finished.
func (t *Tracker) checkAll() {
	paths := map[string]*name{}
	for n := range t.tree.All() {
		if n.Data.touched && n.File != nil && isRegular(n.File.Data.left) {
			paths[n.Path()] = n
		}
	}
	for _, path := range slices.Sorted(maps.Keys(paths)) {
		if t.late() || t.isChanging(path) {
			continue
		} else if o, err := t.view.Unlocked().Look(path); err == nil {
			t.observe(paths[path], o)
			o.Close()
		}
	}
}
