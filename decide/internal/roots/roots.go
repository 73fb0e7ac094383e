// Package roots keeps the directories and files that a policy opens up, and the ancestors that lead to them.
package roots

import (
	"maps"
	"path"
	"slices"
	"strings"

	"ksupervise/decide/internal/resolve"
	"ksupervise/internal/files"
)

// Kind orders roots by how much they allow. Zero means no root.
type Kind int

// The kinds of root.
const (
	Implicit Kind = iota + 1 // read-only, and needed by programs in order to run
	Readable                 // read-only, and asked for
	Device
	Private // writable, and the run's own: its /tmp and /dev/shm
	Writable
)

// A Set holds roots by their resolved paths. Once nothing more is added, it is safe for concurrent use.
// The fields are exported only so that a Set can be sent to another process.
type Set struct {
	Kinds     map[string]Kind
	Ancestors map[string]bool
	Writable  []string // those roots again, the shortest first
	Longest   int      // the length of the longest root
}

// NewSet returns a set without roots.
func NewSet() *Set { return &Set{Kinds: map[string]Kind{}, Ancestors: map[string]bool{"/": true}} }

// Clone returns a copy to which more can be added.
func (s *Set) Clone() *Set {
	return &Set{maps.Clone(s.Kinds), maps.Clone(s.Ancestors), slices.Clone(s.Writable), s.Longest}
}

// All returns the roots of one kind, in order.
func (s *Set) All(kind Kind) (paths []string) {
	for path, its := range s.Kinds {
		if its == kind {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return paths
}

// Add makes l a root.
func (s *Set) Add(l resolve.Location, kind Kind) {
	s.Kinds[l.Path] = max(kind, s.Kinds[l.Path])
	if kind == Writable {
		s.Writable = append(s.Writable, l.Path)
		slices.SortFunc(s.Writable, func(a, b string) int { return len(a) - len(b) })
	}
	s.Longest = max(s.Longest, len(l.Path))
	s.AddAncestors(l)
}

// AddAncestors records l, the links that led to it and the directories above them all.
func (s *Set) AddAncestors(l resolve.Location) {
	for _, name := range append(l.Links, l.Path) {
		for ; path.IsAbs(name) && !s.Ancestors[name]; name = path.Dir(name) {
			s.Ancestors[name] = true
		}
	}
}

// IsAncestor reports whether name lies on the way to a root, so that it may be looked up and entered.
func (s *Set) IsAncestor(name string) bool { return s.Ancestors[name] }

// Of returns the root that gives the most access to name, and of equal ones the outermost.
func (s *Set) Of(name string) (root string, kind Kind) {
	for _, root := range s.Writable { // most paths lie in one, and no root gives more
		if files.Under(name, root) {
			return root, Writable
		}
	}
	name = name[:min(len(name), s.Longest+1)] // what lies deeper cannot be a root
	for end := len(name); end > 0; end = strings.LastIndexByte(name[:end], '/') {
		if k := s.Kinds[name[:end]]; k >= kind && k != 0 {
			root, kind = name[:end], k
		}
	}
	return root, kind
}

// KindOf returns the kind of the root that Of returns.
func (s *Set) KindOf(name string) Kind {
	_, kind := s.Of(name)
	return kind
}

// WritableLink returns a link on the way to l that lies in a writable root, or "".
// An earlier run may have made such a link, so where it leads is not to be trusted.
func (s *Set) WritableLink(l resolve.Location) string {
	for _, link := range l.Links {
		if s.KindOf(link) == Writable {
			return link
		}
	}
	return ""
}

// CanChange reports whether the tree could change the file at l, or the way there.
func (s *Set) CanChange(l resolve.Location) bool {
	return s.KindOf(l.Path) == Writable || s.WritableLink(l) != ""
}
