// Package tree follows files by identity through a run's changes. It holds only the names
// that it has been told of, so moving a directory costs the same whatever is in it.
//
// The tracker keeps one while a run goes on, and package history builds the same one from
// the log. Each hangs its own data on it: N on a name, and F on a file.
package tree

import (
	"iter"
	"slices"
	"strings"

	"ksupervise/diag"
	"ksupervise/internal/files"
)

// maxDepth is more than a path in a log can have. It ends the climb out of a loop, which a forged log can make.
const maxDepth = 1 << 15

// A Name is an entry of a directory. It stays with that directory when the directory is moved.
type Name[N, F any] struct {
	Data  N
	File  *File[N, F] // what it holds now; nil if nothing, or if that is not known yet
	First *File[N, F] // what it held at the start

	dir   *File[N, F]
	base  string
	known bool // it has been seen to hold something, or nothing
}

// A File is a file, directory or symbolic link, whatever its names.
type File[N, F any] struct {
	Data  F
	Names []*Name[N, F] // those that it is known to have now
	Home  *Name[N, F]   // where it was at the start; nil if it came later

	entries map[string]*Name[N, F]
}

// A Tree is the names below /. The zero Tree is empty.
type Tree[N, F any] struct {
	// Size is how many names have been made, and not forgotten.
	Size int
	top  Name[N, F]
}

// At returns the name at an absolute path. It takes the directories on the way to exist.
func (t *Tree[N, F]) At(path string) *Name[N, F] {
	n := &t.top
	for base := range strings.SplitSeq(strings.TrimPrefix(path, "/"), "/") {
		dir := n.Found()
		if n = dir.entries[base]; n != nil {
			continue
		} else if dir.entries == nil {
			dir.entries = map[string]*Name[N, F]{}
		}
		n = &Name[N, F]{dir: dir, base: strings.Clone(base)}
		dir.entries[n.base] = n
		t.Size++
	}
	return n
}

// Find returns the name at an absolute path, or nil if the tree has none.
func (t *Tree[N, F]) Find(path string) *Name[N, F] {
	n := &t.top
	for base := range strings.SplitSeq(strings.TrimPrefix(path, "/"), "/") {
		if n == nil || n.File == nil {
			return nil
		}
		n = n.File.entries[base]
	}
	return n
}

// All returns every name that has a path.
func (t *Tree[N, F]) All() iter.Seq[*Name[N, F]] { return t.top.Below() }

// Apply makes a change that has succeeded. For a rename or link it needs both names; to
// must have been Found if it held something. It reports whether the change could be made.
func Apply[N, F any](op diag.Op, at, to *Name[N, F], exchange bool) bool {
	if op.MakesFile() {
		at.Put(new(File[N, F]))
		return true
	}
	switch file := at.Found(); {
	case op == diag.OpRemove:
		at.Put(nil)
	case op != diag.OpRename && op != diag.OpLink:
	case to == nil || to.File == file || files.Overlap(at.Path(), to.Path()):
		return false // renaming a file onto another of its names does nothing
	case op == diag.OpLink:
		to.Put(file)
	case exchange:
		at.Put(to.Found())
		to.Put(file)
	default:
		at.Put(nil)
		to.Put(file)
	}
	return true
}

// Found notes that the name holds something, and returns that. Unless the name
// or its directory is known to be newer, the file has been there from the start.
func (n *Name[N, F]) Found() *File[N, F] {
	if n.File == nil {
		file := new(File[N, F])
		if !n.known && (n.dir == nil || n.dir.Home != nil) {
			file.Home, n.First = n, file
		}
		n.Put(file)
	}
	return n.File
}

// Put makes the name hold a file, or nothing.
func (n *Name[N, F]) Put(file *File[N, F]) {
	if old := n.File; old != nil {
		old.Names = slices.DeleteFunc(old.Names, func(other *Name[N, F]) bool { return other == n })
	}
	if n.File, n.known = file, true; file != nil {
		file.Names = append(file.Names, n)
	}
}

// Forget takes a name that holds nothing out of the tree.
func (t *Tree[N, F]) Forget(n *Name[N, F]) {
	delete(n.dir.entries, n.base)
	t.Size--
}

// Parent returns the name of the directory that n is in, or nil if that has none.
func (n *Name[N, F]) Parent() *Name[N, F] {
	if n.dir == nil || len(n.dir.Names) == 0 {
		return nil
	}
	return n.dir.Names[0]
}

// Path returns where the name is now, or "" if its directory is gone.
func (n *Name[N, F]) Path() string { return n.climb((*Name[N, F]).Parent) }

// FirstPath returns where the name was at the start, or "" if its directory is newer.
func (n *Name[N, F]) FirstPath() string {
	return n.climb(func(n *Name[N, F]) *Name[N, F] { return n.dir.Home })
}

func (n *Name[N, F]) climb(up func(*Name[N, F]) *Name[N, F]) string {
	bases := make([]string, 0, 16)
	for n.dir != nil {
		if bases, n = append(bases, n.base), up(n); n == nil || len(bases) > maxDepth {
			return ""
		}
	}
	bases = append(bases, "")
	slices.Reverse(bases)
	return strings.Join(bases, "/")
}

// Below returns the names in and below the directory that n holds.
func (n *Name[N, F]) Below() iter.Seq[*Name[N, F]] {
	return func(yield func(*Name[N, F]) bool) { n.visit(yield) }
}

func (n *Name[N, F]) visit(yield func(*Name[N, F]) bool) bool {
	if n.File != nil {
		for _, child := range n.File.entries {
			if !yield(child) || !child.visit(yield) {
				return false
			}
		}
	}
	return true
}
