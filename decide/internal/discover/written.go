package discover

import (
	"crypto/sha256"
	"encoding/hex"
	"os"
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"ksupervise/decide/internal/resolve"
)

// Written knows the places that a run could write, now or at any time before. What lies there
// must not decide what another run may read: a link or a pyvenv.cfg there may be that run's work.
//
// Each writable root has an empty file in the state directory, named by the hash of its path. So
// asking costs the same however many there are, and machines that share the directory need no lock.
type Written struct {
	// StateDir is out of every run's reach. It may be empty.
	StateDir string
	// Marker is the name of the directory that a run makes in its workspace. It shows a workspace
	// that has been moved, or that a run with another state directory has used.
	Marker string
	// Now reports whether the run that is being set up can write a path.
	Now func(string) bool

	known map[string]bool
}

func (w *Written) entry(root string) string {
	sum := sha256.Sum256([]byte(root))
	return w.StateDir + "/written/" + hex.EncodeToString(sum[:16])
}

// Note records a writable root, by its resolved path. It must be called before a run can write there.
func (w *Written) Note(root string) error {
	if w.StateDir == "" || exists(w.entry(root)) {
		return nil
	}
	if err := os.MkdirAll(path.Dir(w.entry(root)), 0o700); err != nil {
		return err
	}
	return os.WriteFile(w.entry(root), nil, 0o600)
}

// Holds reports whether a resolved path lies in such a place. It is not safe for concurrent use.
func (w *Written) Holds(name string) bool {
	if name == "/" || !path.IsAbs(name) {
		return false
	}
	held, known := w.known[name]
	if !known {
		held = w.Now(name) || w.Holds(path.Dir(name)) || w.StateDir != "" && exists(w.entry(name)) || exists(name+"/"+w.Marker)
		if w.known == nil {
			w.known = map[string]bool{}
		}
		w.known[name] = held
	}
	return held
}

// HoldsLink reports whether a run could have made one of the links on the way to l.
func (w *Written) HoldsLink(l resolve.Location) bool {
	return slices.ContainsFunc(l.Links, func(link string) bool { return w.Holds(path.Dir(link)) })
}

// Reaches reports whether a run could have changed the file at l, or the way there.
func (w *Written) Reaches(l resolve.Location) bool { return w.Holds(l.Path) || w.HoldsLink(l) }

func exists(name string) bool {
	var stat unix.Stat_t
	return unix.Lstat(name, &stat) == nil
}
