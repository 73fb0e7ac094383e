package history

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"ksupervise/diag"
	"ksupervise/internal/audit"
	"ksupervise/internal/audit/store"
	"ksupervise/internal/audit/tree"
	"ksupervise/internal/files"
)

// ErrNotKept says that a run was made without --keep.
var ErrNotKept = errors.New("the run was made without --keep, so its log has no earlier content and cannot tell how to take its changes back")

// A span is the time from a name's "before" record to its "after".
type span struct {
	before, after *audit.Snapshot
	calls         []int // that may have made the change
}

// kept is what a history needs for the kept records.
type kept struct {
	call   int
	flying []int
	ended  map[int]bool // has each call that has started
	names  []*name      // those with spans
	// byPath has the names of a log whose kept records go by path alone. Nothing is ever moved in it.
	byPath   tree.Tree[nameFacts, fileFacts]
	uncopied map[files.ID][]*audit.Snapshot
	fault    error
}

func newKept(call int) kept {
	return kept{call: call, ended: map[int]bool{}, uncopied: map[files.ID][]*audit.Snapshot{}}
}

func (k *kept) isWanted() bool { return k.call == 0 || slices.Contains(k.flying, k.call) }

func (h *History) takeKept(r *audit.Record) {
	k, names := &h.kept, &h.tree
	if h.WorkspaceID == nil {
		names = &k.byPath
	}
	switch at := string(r.Path); {
	case r.Event == diag.MCPCall && r.Operation() == diag.OpStart:
		k.ended[r.Call], k.flying = false, append(slices.Clip(k.flying), r.Call)
	case r.Event == diag.MCPCall && r.Operation() == diag.OpEnd:
		k.ended[r.Call], k.flying = true, slices.DeleteFunc(slices.Clone(k.flying), func(call int) bool { return call == r.Call })
	case r.Event == audit.Outside:
		if n := names.Find(at); n != nil && len(n.Data.spans) > 0 && k.isWanted() {
			n.Data.edited = true
		}
	case r.Event != audit.Kept:
	case r.Op == audit.KeptRestore:
		h.Restores = r.Path
	case r.Op == audit.KeptPrune:
		h.Pruned = append(h.Pruned, r.Path)
	case r.Op == audit.KeptRoot:
		h.Roots.Writable = append(h.Roots.Writable, at)
	case r.Kept == nil:
	case !path.IsAbs(at) || path.Clean(at) != at || h.Roots.Holding(at) == "":
		k.fault = fmt.Errorf("record %d of the log names %s, which the run could not have changed", r.Seq, r.Path)
	default:
		if k.noteContent(r); k.isWanted() {
			h.takeSnapshot(r, names.At(at))
		}
	}
}

// noteContent gives a file that was only moved the copy that was made when it was destroyed after all.
func (k *kept) noteContent(r *audit.Record) {
	s := r.Kept
	if !s.IsFile() {
		return
	} else if !s.Stored && s.NotKept == "" {
		if r.Op != audit.KeptAfter && s.Size > store.SmallFile {
			k.uncopied[s.ID()] = append(k.uncopied[s.ID()], s)
		}
		return
	} else if len(k.uncopied[s.ID()]) == 0 {
		return
	}
	k.uncopied[s.ID()] = slices.DeleteFunc(k.uncopied[s.ID()], func(earlier *audit.Snapshot) bool {
		if !earlier.SameContent(s) {
			return false
		}
		earlier.SHA256, earlier.Stored, earlier.Chunks, earlier.NotKept = s.SHA256, s.Stored, s.Chunks, s.NotKept
		return true
	})
}

func (h *History) takeSnapshot(r *audit.Record, n *name) {
	spans := &n.Data.spans
	if r.Op == audit.KeptAfter && len(*spans) > 0 {
		(*spans)[len(*spans)-1].after = r.Kept
	} else if r.Op == audit.KeptBefore {
		if len(*spans) == 0 {
			h.kept.names = append(h.kept.names, n)
		}
		calls := r.Calls
		if h.WorkspaceID == nil {
			calls = h.kept.flying
		} else if !r.Kept.IsAbsent() {
			h.find(n).Data.isDirectory = r.Kept.IsDir()
		}
		*spans = append(*spans, span{before: r.Kept, calls: calls})
		h.items++
	}
}

// Call returns the tool call that the history is of, or 0.
func (h *History) Call() int { return h.kept.call }

// CallHasEnded reports whether the history is of a tool call that has ended.
func (h *History) CallHasEnded() bool { return h.kept.ended[h.kept.call] }

// HasAttributes reports whether the log's snapshots tell of extended attributes.
func (h *History) HasAttributes() bool { return h.WorkspaceID != nil }

// A Move is a directory from before the run that is now elsewhere. What lay in it has gone with it.
type Move struct {
	From, To string
	Dir      *audit.Snapshot // before the run
}

// A Place is a path in terms that hold before and after the run's moves.
type Place struct {
	In   *Move  // the nearest moved directory above it, or nil
	Rest string // the path from there on, or the whole path; it starts with a slash
}

// From returns the path of the place before the run.
func (p Place) From() string {
	if p.In == nil {
		return p.Rest
	}
	return p.In.From + p.Rest
}

// To returns the path of the place after the run.
func (p Place) To() string {
	if p.In == nil {
		return p.Rest
	}
	return p.In.To + p.Rest
}

// Compare orders places by their paths before the run.
func (p Place) Compare(other Place) int {
	if order := strings.Compare(p.From(), other.From()); order != 0 {
		return order
	}
	return strings.Compare(p.To(), other.To())
}

// PlaceOf returns the place at a path, given the path of each moved directory.
func PlaceOf(path string, dirs map[string]*Move) Place {
	for end := strings.LastIndexByte(path, '/'); end > 0 && len(dirs) > 0; end = strings.LastIndexByte(path[:end], '/') {
		if m := dirs[path[:end]]; m != nil {
			return Place{m, path[end:]}
		}
	}
	return Place{nil, path}
}

// A Change is what a run, or a tool call, did to one place.
type Change struct {
	Place
	Before *audit.Snapshot
	After  *audit.Snapshot // nil if the run was killed first
	// Left is the moved directory that was here before, and Came the one that is here after.
	Left, Came *Move
	// Linked says that the file which is here after has had other names.
	Linked bool
	// Edited says that somebody else changed it too, after the run's first change.
	Edited bool
	// Overlaps says that another tool call was in flight, and may have made the change.
	Overlaps bool

	isOurs bool // not only other tool calls have changed it
}

// Kept is how each place was before and after a run with --keep, or one of its tool calls.
type Kept struct {
	*History
	Verdict audit.Verdict
	Store   *store.Reader
	// Roots are those of the history, as they are named now.
	Roots   audit.Roots
	Changes []*Change // sorted by their path before the run
	Moves   []*Move   // sorted by their path after it
}

// Kept returns what the run or call changed. The verdict is that of its log. workspace is where the run's is now.
func (h *History) Kept(v audit.Verdict, workspace string) (*Kept, error) {
	if _, known := h.kept.ended[h.kept.call]; !h.Policy.Keep {
		return nil, ErrNotKept
	} else if h.kept.call != 0 && !known {
		return nil, fmt.Errorf("the run has no tool call %d: it made %d", h.kept.call, len(h.kept.ended))
	} else if h.Cut {
		return nil, errors.New("the run changed too many files to be taken in at once")
	} else if h.kept.fault != nil {
		return nil, h.kept.fault
	}
	k := &Kept{History: h, Verdict: v, Store: &store.Reader{Dir: store.Of(string(v.File))}, Roots: h.Roots}
	// named returns a path of the log as it is named now, or "" if it does not last.
	named := func(name string) string {
		if !h.Roots.Lasts(name) || path.Clean(name) != name {
			return ""
		} else if files.Under(name, h.Roots.Writable[0]) {
			return workspace + name[len(h.Roots.Writable[0]):]
		}
		return name
	}
	k.Roots.Writable = slices.Clone(h.Roots.Writable)
	for i, root := range k.Roots.Writable {
		k.Roots.Writable[i] = cmp.Or(named(root), root)
	}
	from, to := map[string]*Move{}, map[string]*Move{}
	for _, n := range h.kept.names {
		if f, before := n.First, n.Data.spans[0].before; f != nil && before.IsDir() && len(f.Names) > 0 && f.Names[0] != n {
			if m := (&Move{named(n.FirstPath()), named(f.Names[0].Path()), before}); m.From != "" && m.To != "" && len(f.Names[0].Data.spans) > 0 {
				from[m.From], to[m.To], k.Moves = m, m, append(k.Moves, m)
			}
		}
	}
	slices.SortFunc(k.Moves, func(a, b *Move) int { return strings.Compare(a.To, b.To) })
	k.gather(named, from, to)
	return k, nil
}

// gather joins what each name held first, at its first place, with what it holds last, at its last.
// The two differ where a directory was removed and another took its name.
func (k *Kept) gather(named func(string) string, from, to map[string]*Move) {
	all := map[Place]*Change{}
	at := func(place Place, n *name) *Change {
		if all[place] == nil {
			all[place] = &Change{Place: place, Before: audit.Absent, After: audit.Absent}
		}
		all[place].judge(n, k.kept.call)
		return all[place]
	}
	for _, n := range k.kept.names {
		before, after := n.Data.spans[0].before, n.Data.spans[len(n.Data.spans)-1].after
		first, last := named(n.FirstPath()), named(n.Path())
		if first != "" && !before.IsAbsent() {
			c := at(PlaceOf(first, from), n)
			c.Before, c.Left = before, from[first]
		}
		if last != "" {
			c, followed := at(PlaceOf(last, to), n), k.tree.Find(n.Path())
			if c.After, c.Came = after, to[last]; followed != nil && followed.File != nil {
				// An edit goes with its file to a new name.
				c.Linked, c.Edited = followed.File.Data.linked, c.Edited || followed.File.Data.shared
			}
			if first == "" && c.Before.IsAbsent() {
				c.Before = before // somebody else may have put it into a directory that the run made
			}
		}
	}
	k.Changes = slices.DeleteFunc(slices.Collect(maps.Values(all)), func(c *Change) bool {
		return c.Left == nil && c.Came == nil && (!c.isOurs || !differ(c.Before, c.After))
	})
	slices.SortFunc(k.Changes, func(a, b *Change) int { return a.Compare(b.Place) })
}

// judge notes who else has had a hand in a name.
func (c *Change) judge(n *name, call int) {
	c.Edited, c.isOurs = c.Edited || n.Data.edited, c.isOurs || call == 0
	for i, s := range n.Data.spans {
		if last := n.Data.spans[max(i-1, 0)].after; i > 0 && last != nil && !last.Open && !s.before.Open && !last.Same(s.before) {
			c.Edited = true
		}
		if call != 0 && (differ(s.before, s.after) || !s.before.SameInode(s.after) || n.Path() != n.FirstPath() && !s.before.Open) {
			c.isOurs = c.isOurs || slices.Contains(s.calls, call)
			c.Overlaps = c.Overlaps || !slices.Equal(s.calls, []int{call})
		}
	}
}

// differ reports whether a path may have ended up other than it began.
func differ(a, b *audit.Snapshot) bool {
	return b == nil || !a.Same(b) || a.Modified != b.Modified || a.UID != b.UID || a.GID != b.GID ||
		a.IsFile() && a.ID() != b.ID() && (max(a.Links, b.Links) > 1 || a.SHA256 == "" || b.SHA256 == "")
}

// Relative returns a path as seen from the workspace, if it lies there.
func (k *Kept) Relative(name string) audit.Text {
	return audit.Text(strings.TrimPrefix(name, k.Roots.Writable[0]+"/"))
}
