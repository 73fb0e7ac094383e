package tracker

import (
	"fmt"

	"golang.org/x/sys/unix"

	"ksupervise/internal/audit/hashing"
)

const (
	maxLinked = 10000
	// maxSearched bounds the search for other names in a very large workspace.
	maxSearched = 1000000
)

// A linkedFile is a file with several names, which the run has changed through one.
type linkedFile struct {
	path string
	author
	found, names uint64 // how many of its names the search has found, and how many there are
}

func (t *Tracker) noteLinks(c change) {
	changesAll := c.op == "write" || c.op == "truncate" || c.op == "chmod"
	if changesAll && isRegular(c.state) && c.state.Links > 1 && len(t.linked) <= maxLinked && t.roots.holding(c.path) != nil {
		t.linked[fileID{c.state.Device, c.state.Inode}] = &linkedFile{path: c.path, author: c.author}
	}
}

// isLinked reports whether the run may have changed this file under another name.
func (t *Tracker) isLinked(v hashing.Version) bool {
	return t.linked[fileID{v.Device, v.Inode}] != nil || len(t.linked) > maxLinked
}

// findOtherNames searches the writable roots for the other names of those files, and counts them as changed.
func (t *Tracker) findOtherNames(r *reader) {
	missing, searched, complete := len(t.linked), 0, len(t.linked) <= maxLinked
	w := walker{unlock: true, visit: func(dir int, name, path string) bool {
		var st unix.Stat_t
		if searched++; unix.Fstatat(dir, name, &st, unix.AT_SYMLINK_NOFOLLOW) == nil && st.Mode&unix.S_IFMT == unix.S_IFREG {
			if l := t.linked[fileID{st.Dev, st.Ino}]; l != nil {
				if l.found, l.names = l.found+1, uint64(st.Nlink); l.found == l.names { //nolint:unconvert // Nlink is narrower on arm64
					missing--
				}
				if path != l.path {
					t.Locked(func() { complete = t.touch(path, l.author) == nil && complete })
				}
			}
		}
		return missing > 0 && searched < maxSearched && !r.hasher.Late()
	}}
	for _, root := range t.roots.outermost() {
		if missing > 0 {
			complete = (w.walk(root.fd, root.path) || missing == 0) && complete
		}
	}
	if !complete {
		t.notice("the run changed files that have several names, and the search for the other names was cut short")
	}
	for _, l := range t.linked {
		if complete && l.found < l.names {
			t.notice(fmt.Sprintf("%s was changed, and %d of its %d hard links lie outside the writable roots", l.path, l.names-l.found, l.names))
		}
	}
}
