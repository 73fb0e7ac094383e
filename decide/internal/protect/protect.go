// Package protect finds out whether an operation would touch a file that a
// pattern protects or hides, by any name or through any parent.
//
// Most of that follows from the path. What does not, Scan learns once at the
// start: other hard links, and where symbolic links lead. That stays true because
// the tree can change none of it. It does not cover a link that a process outside
// the tree makes during the run.
package protect

import (
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"ksupervise/decide/internal/resolve"
	"ksupervise/internal/files"
	"ksupervise/internal/pathpattern"
)

// A List is the patterns of one setting from one source. An exception ("!x") counts only within its list.
type List struct {
	// Setting names the list in messages.
	Setting  string
	Patterns []string
	// Hides says that matches cannot be read either.
	Hides bool
	// Git says that the patterns are for git's own files. They then hold in a root that
	// lies in a git directory, and wherever git's files point to further ones.
	Git bool
	// CountsRootName says that a root matches if its own name does.
	CountsRootName bool

	start pathpattern.State
}

// A Cause is how an operation would touch what is protected.
type Cause int

// The causes.
const (
	Matches     Cause = iota + 1 // the path matches, lies in a match, or is where a matching link leads
	HardLink                     // it is another name of the match at Path
	Holds                        // it is a directory with the match at Path below it
	LeadsTo                      // it lies on the way from the link at Path to its target
	HoldsRoot                    // it is or holds the root at Path, from which patterns start
	WouldMatch                   // after a move, Path would match
	LinkInPlace                  // Path would be a symbolic link where a pattern expects a directory
	Unreadable                   // the directory at Path cannot be listed
	TooDeep                      // the path is too long to be known in full
)

// A Finding says why an operation must be refused.
type Finding struct {
	List    *List
	Pattern string
	Cause   Cause
	Path    string
}

// An Index is the result of Scan. It is never changed, so it is safe for concurrent use.
type Index struct {
	top       node
	hardLinks map[files.ID]*Finding
	hides     bool
}

// A node is a path of which Scan has learnt something. Its children are keyed by folded name.
type node struct {
	children map[string]*node
	starts   []cursor // matching starts afresh here: at a root, or where a link leads
	fixed    *Finding // the name must stay as it is
	holds    *Finding // the directory must stay readable
}

// A cursor is one list's progress along a path.
type cursor struct {
	list  *List
	state pathpattern.State
}

func (c cursor) equal(other cursor) bool { return c.list == other.list && c.state.Equal(other.state) }

// A place is all that is known of one path.
type place struct {
	node    *node // nil if Scan learnt nothing of this path
	cursors []cursor
}

func (p place) next(name string, isDirectory bool) place {
	var next place
	if p.node != nil && p.node.children != nil {
		next.node = p.node.children[pathpattern.Fold(name)]
	}
	for _, c := range p.cursors {
		if c.state = c.state.Next(name, isDirectory); c.state.Possible() != nil {
			next.cursors = append(next.cursors, c)
		}
	}
	if next.node != nil {
		next.cursors = append(next.cursors, next.node.starts...)
	}
	return next
}

// find returns the first pattern that ask gives for this place. One that hides comes before the others.
func (p place) find(ask func(pathpattern.State) *pathpattern.Pattern, cause Cause, path string) (found *Finding) {
	for _, c := range p.cursors {
		if pattern := ask(c.state); pattern != nil && (found == nil || c.list.Hides && !found.List.Hides) {
			found = &Finding{c.list, pattern.String(), cause, path}
		}
	}
	return found
}

// The questions that find can ask.
var (
	match    = pathpattern.State.Match
	underWay = pathpattern.State.UnderWay
	possible = pathpattern.State.Possible
)

// elided stands in a resolved path for the directories that lie too deep for the kernel to name.
const elided = "…"

// locate returns the place of a path, or a finding if the path is too deep to tell.
func (x *Index) locate(path string, isDirectory bool) (place, *Finding) {
	p := place{&x.top, x.top.starts}
	if !strings.HasPrefix(path, "/") { // a pipe or a socket
		return place{}, nil
	}
	for rest := path[1:]; rest != "" && (p.node != nil || p.cursors != nil); {
		var name string
		if name, rest, _ = strings.Cut(rest, "/"); name == elided || len(path)-len(rest) >= unix.PathMax {
			return place{}, p.find(possible, TooDeep, path)
		}
		p = p.next(name, isDirectory || rest != "")
	}
	return p, nil
}

// Read returns why o is hidden, or nil.
func (x *Index) Read(o *resolve.Object) *Finding {
	if !x.hides {
		return nil
	}
	if f := x.Change(o); f != nil && f.List.Hides {
		return f
	}
	return nil
}

// Change returns why o's content and metadata must stay as they are, or nil.
func (x *Index) Change(o *resolve.Object) *Finding { return x.change(o, formatOf(o), !o.Exists()) }

// Rename returns why the name o must not be made, removed or replaced, or nil.
// It does not look into a directory; Move does.
func (x *Index) Rename(o *resolve.Object) *Finding { return x.change(o, formatOf(o), true) }

// Create returns why the name o must not become a file of a type such as unix.S_IFLNK, or nil.
func (x *Index) Create(o *resolve.Object, format uint32) *Finding {
	if f := x.change(o, format, true); f != nil || format != unix.S_IFLNK {
		return f
	}
	p, _ := x.locate(o.Path, true)
	return p.find(underWay, LinkInPlace, o.Path)
}

func (x *Index) change(o *resolve.Object, format uint32, changesName bool) *Finding {
	p, found := x.locate(o.Path, countsAsDirectory(format))
	if found == nil {
		found = p.find(match, Matches, o.Path)
	}
	if link := x.hardLinks[files.IDOf(&o.Stat)]; link != nil && o.Exists() && (found == nil || link.List.Hides && !found.List.Hides) {
		return link
	}
	if found == nil && changesName && p.node != nil {
		return p.node.fixed
	}
	return found
}

// Chmod returns why the directory o must not get this mode, or nil. Whoever can reach a match now must be able to afterwards.
func (x *Index) Chmod(o *resolve.Object, mode uint32) *Finding {
	const readAndSearch = 0o555
	if !o.Is(unix.S_IFDIR) || o.Stat.Mode&^mode&readAndSearch == 0 {
		return nil
	}
	if p, _ := x.locate(o.Path, true); p.node != nil {
		return p.node.holds
	}
	return nil
}

func formatOf(o *resolve.Object) uint32 {
	if !o.Exists() {
		return 0
	}
	return o.Stat.Mode & unix.S_IFMT
}

// countsAsDirectory counts in a symbolic link, since it may come to lead to one.
func countsAsDirectory(format uint32) bool { return format == unix.S_IFDIR || format == unix.S_IFLNK }

// nodesTo returns the nodes from the top down to path, and makes those that are missing.
func (x *Index) nodesTo(path string) []*node {
	nodes := []*node{&x.top}
	for name := range strings.SplitSeq(pathpattern.Fold(path), "/") {
		if name == "" {
			continue
		}
		parent := nodes[len(nodes)-1]
		if parent.children == nil {
			parent.children = map[string]*node{}
		}
		if parent.children[name] == nil {
			parent.children[name] = &node{}
		}
		nodes = append(nodes, parent.children[name])
	}
	return nodes
}

// startAt makes matching start at path, and reports whether it did not already.
func (x *Index) startAt(path string, c cursor) bool {
	nodes := x.nodesTo(path)
	last := nodes[len(nodes)-1]
	if slices.ContainsFunc(last.starts, c.equal) {
		return false
	}
	last.starts = append(last.starts, c)
	return true
}
