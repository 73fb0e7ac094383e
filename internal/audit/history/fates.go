package history

import (
	"path"
	"slices"

	"ksupervise/diag"
	"ksupervise/internal/audit"
)

// What a run's changes to a path came to.
const (
	WasCreated   = "created"
	WasModified  = "modified"
	WasRemoved   = "removed"
	WasMoved     = "moved in"  // with its directory
	WasLinked    = "linked"    // given another name
	WasTemporary = "temporary" // not there before, and not there after
	WasUnchanged = "unchanged" // opened for writing or moved about, and left as it was
	WasUnknown   = "unknown"   // the run was killed in the middle of the change
	WasTouched   = "touched"   // the log does not say how it ended
)

// A Fate is what became of a path that the run changed.
type Fate struct {
	Path    audit.Text   `json:"path"`
	Outcome string       `json:"outcome"`
	Ops     []audit.Text `json:"ops,omitempty"`
	Link    audit.Text   `json:"link,omitempty"` // where it leads, if it ended as a symbolic link
	Flag    string       `json:"flag,omitempty"` // why it may later run unsupervised
	IsNoted bool         `json:"-"`              // a record gives the Flag, and not only the path's name
	Via     audit.Text   `json:"via,omitempty"`  // the other name of this file by which it was changed
	From    audit.Text   `json:"from,omitempty"` // where what it holds was before the run, if elsewhere
	MovedTo audit.Text   `json:"to,omitempty"`   // where what it held is now, if elsewhere
	// Lost says what the run did to the content that the path had before: removed, overwritten or replaced.
	Lost string `json:"lost,omitempty"`
	// Outside is what somebody else made of the file after the run's last change to it.
	Outside *audit.Content `json:"editedOutside,omitempty"`
	audit.Content
	Use

	existed bool
	last    *name // the name that has this path now, or had it last
	holds   bool  // last holds a file
}

// fates gathers the names of a history by their paths.
type fates struct {
	*History
	rows   []*Fate
	byPath map[string]*Fate
}

// Fates returns what became of each path, in the order in which the log first names them. What
// lies in a moved directory is left out, unless the run changed it or it acts by itself.
func (h *History) Fates() []*Fate {
	all := fates{History: h, byPath: map[string]*Fate{}}
	for _, n := range h.named {
		all.addName(n)
	}
	for _, f := range h.found {
		all.addFile(f)
	}
	for _, row := range all.rows {
		if !row.IsNoted {
			row.Flag = h.Roots.WhyFlagged(string(row.Path))
		}
		row.conclude()
	}
	return all.rows
}

func (all *fates) row(path string) *Fate {
	if all.byPath[path] == nil {
		all.byPath[path] = &Fate{Path: audit.Text(path)}
		all.rows = append(all.rows, all.byPath[path])
	}
	return all.byPath[path]
}

// addName gives a name's uses to the path that it had at the start, and to the one that it has now.
func (all *fates) addName(n *name) {
	var first, now string
	if n.File != nil {
		now = n.Path()
	}
	if n.First != nil && (n.First != n.File || now == "" || all.Roots.IsScratch(now)) {
		first = n.FirstPath()
	}
	if first == "" && now == "" {
		first = string(n.Data.path)
	}
	for _, path := range slices.Compact([]string{first, now}) {
		if path == "" {
			continue
		}
		row := all.row(path)
		row.merge(n.Data.Use)
		row.Ops = AppendNew(row.Ops, n.Data.ops...)
		row.existed = row.existed || n.First != nil && path == n.FirstPath()
		if n.Data.flag != "" {
			row.Flag, row.IsNoted = n.Data.flag, true
		}
		if !row.holds {
			row.last, row.holds = n, path == now
		}
	}
}

// addFile says of a file that the run did not make where it went, and whether its content is lost.
func (all *fates) addFile(f *file) {
	facts, home := &f.Data, f.Data.foundAt
	first := home.FirstPath()
	if first == "" && home.Data.uses != nil {
		first = string(home.Data.path)
	}
	if first == "" || all.Roots.IsScratch(first) || f.Home == nil && facts.writer == nil && home.Data.uses != nil && home.Data.Count == 0 {
		return // it came from the scratch directory
	}
	var lasting []string
	for _, n := range f.Names {
		if path := n.Path(); path != "" && !all.Roots.IsScratch(path) {
			lasting = append(lasting, path)
		}
	}
	lost, row := "", all.byPath[first]
	if len(lasting) > 0 && !slices.Contains(lasting, first) {
		if moved := all.byPath[lasting[0]]; moved != nil {
			moved.From = audit.Text(first)
		}
		if row != nil && home.File != f {
			row.MovedTo = audit.Text(lasting[0])
		} else {
			row = all.byPath[lasting[0]] // it went with its directory
		}
	}
	switch {
	case facts.unsure:
	case facts.overwritten && len(lasting) > 0:
		lost = "overwritten"
	case len(lasting) > 0 || !facts.isDropped && len(f.Names) == 0:
	case facts.isDirectory && (len(f.Names) == 0 || f.Names[0] == home): // it was empty, or went with one above it
	case row != nil && row.holds:
		lost = "replaced"
	default:
		lost = "removed" // or moved to the scratch directory, a directory with all that is in it
	}
	if lost != "" && row == nil {
		row = all.row(first)
	}
	if lost != "" {
		row.Lost, row.existed = lost, row.existed || row.Path == audit.Text(first)
	}
}

func (row *Fate) conclude() {
	u := new(uses)
	if row.last != nil {
		u = row.last.Data.uses
	}
	if row.Content, row.Outside = (audit.Content{State: audit.StateAbsent}), u.outside; row.holds {
		row.Content, row.Link, row.Via = u.content, u.link, u.via
	}
	isKnown := u.content.State != "" && u.content.State != audit.StateUnknown
	switch {
	case u.outcome == audit.Unknown && (!u.made || !isKnown):
		row.Outcome, row.Content = WasUnknown, u.content
	case u.outcome == "" && !isKnown && row.last != nil && row.last.Path() == string(row.Path):
		row.Outcome, row.Content = WasTouched, u.content
	case !row.holds && row.existed:
		row.Outcome = WasRemoved
	case !row.holds:
		row.Outcome = WasTemporary
	default:
		row.Outcome = row.outcomeOfFile()
	}
}

func (row *Fate) outcomeOfFile() string {
	n := row.last
	facts := &n.File.Data
	if row.State == "" && facts.isDirectory {
		row.State = audit.StateDirectory
	}
	if facts.writer != nil { // it may have used another name
		row.Programs = AppendNew(row.Programs, audit.Text(path.Base(string(facts.writer.exe))))
	}
	switch isSameFile := n.File == n.First && (row.From == "" || !row.existed); {
	case !isSameFile && row.existed:
		return WasModified
	case !isSameFile:
		return WasCreated
	case facts.altered || facts.write != nil && row.SHA256 == "" || row.Via != "" && facts.writer == nil:
		return WasModified
	case row.From != "" || len(row.Ops) == 0:
		return WasMoved
	case slices.Contains(row.Ops, audit.Text(diag.OpLink)):
		return WasLinked
	}
	return WasUnchanged
}
