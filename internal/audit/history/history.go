// Package history is what happened to the files of one run, worked out from its log. It replays
// the changes on a tree of files by identity, and everything that ksupervise says about those
// files is a view of that tree:
//
//   - Fates: what became of each path, for the summary and the report
//   - Versions and Sources: who made each content and from what, for origin and attestations
//   - Kept: how each path was before and after, for diff and restore
package history

import (
	"regexp"
	"slices"
	"sync"
	"time"

	"ksupervise/diag"
	"ksupervise/internal/audit"
	"ksupervise/internal/audit/tree"
)

// maxItems bounds the memory that one log can take, to a few gigabytes.
const maxItems = 4 << 20

type (
	name = tree.Name[nameFacts, fileFacts]
	file = tree.File[nameFacts, fileFacts]
)

// nameFacts are what the log says of one name.
type nameFacts struct {
	*uses        // nil until a change or output names it
	spans []span // what was kept
	// edited says that somebody else changed it after the run had begun to.
	edited bool
}

type uses struct {
	Use
	path    audit.Text // when it was last named
	ops     []audit.Text
	outcome audit.Text // of its last change
	made    bool       // some change to it is known to have been made

	content   audit.Content // in its output record, unless the run has changed it since
	link, via audit.Text
	outputAt  int64 // the seq of that record
	outside   *audit.Content
	flag      string
}

// fileFacts are what the log says of one file.
type fileFacts struct {
	foundAt     *name // where it was first met, unless the run made it
	isDropped   bool  // the run has removed or replaced one of its names
	isDirectory bool
	linked      bool // it has had several names
	altered     bool // its content, mode, owner or times may differ from before
	overwritten bool
	unsure      bool // it took part in a change whose outcome is unknown

	write   *write   // the open for writing whose result is not yet logged
	writer  *write   // the latest, logged or not
	version *Version // its latest
	shared  bool     // it holds what somebody else may have written
	amended bool     // it may hold some of what it held before the run wrote it
}

// A History is gathered from the records that audit.ReadEffects gives.
type History struct {
	audit.Start
	Roots audit.Roots
	// Versions are in the log's order. One that the run made and then renamed has its last name.
	Versions []*Version
	// Restores is the log that this run took back, if it was a restore. Pruned are the logs whose stores it removed.
	Restores audit.Text
	Pruned   []audit.Text
	// Last is the time of the last record, and Status what run.end says.
	Last   time.Time
	Status *int
	// Cut says that the log had more than the history has room for.
	Cut bool

	tree    tree.Tree[nameFacts, fileFacts]
	named   []*name // those with uses
	found   []*file // those that the run did not make
	items   int
	place   int                   // how many records have been taken
	linked  map[audit.Text]*write // the latest write under each path to a file with several names
	early   []*audit.Record       // see Finish
	sources sources
	kept    kept
}

// New returns an empty history. If call is not 0, it is of only the time in which that tool call was in flight.
func New(call int) *History {
	return &History{Roots: (&audit.Policy{}).Roots(), linked: map[audit.Text]*write{}, sources: newSources(), kept: newKept(call)}
}

// Read returns the history in a log, of one tool call unless call is 0. The caller judges the verdict.
func Read(log string, trust audit.Trust, call int) (*History, audit.Verdict, error) {
	h := New(call)
	v, err := audit.ReadEffects(log, trust, func(r *audit.Record) error {
		h.Take(r)
		return nil
	})
	h.Finish()
	return h, v, err
}

// Take adds the next record.
func (h *History) Take(r *audit.Record) {
	if r.Event != audit.Checkpoint && r.Time.After(h.Last) {
		h.Last = r.Time
	}
	switch h.Cut = h.Cut || h.items+h.tree.Size+h.kept.byPath.Size+4*len(h.early) > maxItems; {
	case r.Event == audit.RunStart:
		h.Start, h.Roots = r.Start, r.Policy.Roots()
	case r.Event == audit.RunEnd:
		h.Status = r.Status
	case h.Cut || r.Decision == audit.Deny || r.Decision == audit.Probe:
	case h.HashesAtEnd():
		h.early = append(h.early, r)
	default:
		h.take(r)
	}
}

func (h *History) take(r *audit.Record) {
	h.place++
	h.takeKept(r)
	switch {
	case !h.kept.isWanted():
	case r.IsChange():
		h.takeChange(r)
	case r.Event == audit.Output:
		h.takeOutput(r)
	case r.Event == audit.Outside:
		h.takeOutside(r)
	case r.Event == diag.Flag:
		h.use(h.tree.At(string(r.Path)), r.Path).flag = string(r.Reason)
	default:
		h.takeSource(r)
	}
}

// Finish completes the history after the last record.
//
// The log of an early release has no outcomes, so its changes are taken only now,
// without those that must have failed, going by how the run left each path.
func (h *History) Finish() {
	final, last, failed := map[audit.Text]audit.Text{}, map[audit.Text]*audit.Record{}, map[*audit.Record]bool{}
	for _, r := range h.early {
		if r.Event == audit.Output {
			final[r.Path] = r.State
		} else if r.IsChange() {
			// mv first tries the name of the directory that it moves something into.
			if before := last[r.Path]; before != nil && before.Op == r.Op && before.Path == r.Path && before.PID == r.PID && before.Replaces {
				failed[before] = true
			}
			last[r.Path], last[r.To], failed[r] = r, r, r.Operation().MakesFile() && r.Exists
		}
	}
	for _, r := range h.early {
		takesName := r.Operation() == diag.OpRemove || r.Operation() == diag.OpRename
		if state := final[r.Path]; !failed[r] && (!takesName || last[r.Path] != r || state == "" || state == audit.StateAbsent) {
			h.take(r)
		}
	}
	h.early = nil
}

// use returns the uses of a name, which the log has just given as path.
func (h *History) use(n *name, path audit.Text) *uses {
	if n.Data.uses == nil {
		n.Data.uses, h.named = new(uses), append(h.named, n)
	}
	n.Data.path = path
	return n.Data.uses
}

// find returns the file that a name is known to hold.
func (h *History) find(n *name) *file {
	// One with a Home may have been met as a directory on the way to another name.
	if n.File == nil || n.File.Home != nil && n.File.Data.foundAt == nil {
		n.Found().Data.foundAt = n
		h.found = append(h.found, n.File)
	}
	return n.File
}

// nameless matches what the kernel calls a file that was made with O_TMPFILE. Only older logs do not say so.
var nameless = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`/#\d+( \(deleted\))?$`) })

func (h *History) takeChange(r *audit.Record) {
	op := r.Operation()
	if op == diag.OpLink && (r.Unnamed || h.WorkspaceID == nil && nameless().MatchString(string(r.Path))) {
		made := *r
		made.Op, made.Path, made.To, made.Exists, made.Unnamed = audit.Text(diag.OpCreate), r.To, "", false, false
		r, op = &made, diag.OpCreate
	}
	if r.Unnamed || r.SameFile || len(r.Path) == 0 || r.Path[0] != '/' {
		return
	} else if r.Outcome == "" && !h.HashesAtEnd() && op == diag.OpWrite && len(h.Roots.Readable) < 1000 {
		h.Roots.Readable = append(h.Roots.Readable, string(r.Path)) // a redirected stream is in the real /tmp, not the run's
	}
	at := h.tree.At(string(r.Path))
	var to *name
	if r.To != "" {
		to = h.tree.At(string(r.To))
	}
	// A change without an outcome comes last, perhaps after the record of its result.
	isLogged := r.Outcome == audit.Unknown && at.Data.uses != nil && at.Data.outputAt > r.Seq
	if h.note(at, r.Path, r, isLogged); to != nil {
		h.note(to, r.To, r, isLogged)
	}
	if isLogged || r.Outcome == audit.Unknown && (op == diag.OpRemove && isFull(at) || op == diag.OpRename && !r.Exchange && isFull(to)) {
		return
	}
	if r.Exists || !op.MakesFile() {
		facts := &h.find(at).Data
		facts.isDirectory, facts.unsure = facts.isDirectory || r.Directory, facts.unsure || r.Outcome == audit.Unknown
		facts.linked = facts.linked || r.Links > 1 || op == diag.OpLink
	}
	if to != nil && (r.Replaces || r.Exchange) {
		facts := &h.find(to).Data
		facts.isDirectory, facts.unsure = facts.isDirectory || r.Directory && !r.Exchange, facts.unsure || r.Outcome == audit.Unknown
	} else if to != nil && to != at {
		to.Put(nil)
	}
	h.apply(r, at, to)
}

// isFull reports whether a name holds a directory that is known not to be empty, so that it cannot have been removed.
func isFull(n *name) bool {
	if n != nil {
		for child := range n.Below() {
			if child.File != nil {
				return true
			}
		}
	}
	return false
}

func (h *History) note(n *name, path audit.Text, r *audit.Record, isLogged bool) {
	u := h.use(n, path)
	u.Add(r)
	u.ops, u.outcome, u.made = AppendNew(u.ops, r.Op), r.Outcome, u.made || r.Outcome != audit.Unknown
	if !isLogged {
		u.content, u.link, u.outside = audit.Content{}, "", nil
	}
}

func (h *History) apply(r *audit.Record, at, to *name) {
	op, f := r.Operation(), at.File
	switch {
	case r.Exchange && r.Count()%2 == 0:
		return
	case op == diag.OpRemove || op.MakesFile() && r.Exists:
		f.Data.isDropped = true
	case op == diag.OpRename && to != nil && to.File != nil && !r.Exchange:
		to.File.Data.isDropped = true
	case op == diag.OpChmod || op == diag.OpChown || op == diag.OpUtimes || op == diag.OpXattr:
		f.Data.altered = true
	}
	tree.Apply(op, at, to, r.Exchange)
	switch {
	case op.WritesContent():
		h.takeWrite(r, at.File)
	case op.MakesFile():
		at.File.Data.isDirectory = op == diag.OpMkdir
	case to != nil && f.Data.write != nil:
		f.Data.write.narrow(r)
	}
}

func (h *History) takeOutput(r *audit.Record) {
	var n *name
	if r.State != audit.StateAbsent {
		n = h.tree.At(string(r.Path))
	} else if n = h.tree.Find(string(r.Path)); n == nil || n.Data.uses == nil {
		return
	}
	u := h.use(n, r.Path)
	u.content, u.link, u.via, u.outside, u.outputAt = r.Content, r.To, r.Via, nil, r.Seq
	if r.State == audit.StateAbsent {
		n.Put(nil)
	} else if r.State != audit.StateUnknown {
		f := h.find(n)
		if f.Data.isDirectory = r.State == audit.StateDirectory; r.State == audit.StateFile {
			h.takeVersion(r, n)
		}
	}
	if u.Count > 0 {
		return
	}
	// It was changed under another name, or came with a directory.
	by := h.tree.Find(string(r.Via))
	if r.Via == "" {
		by = n.Parent()
		for steps := 0; by != nil && (by.Data.uses == nil || by.Data.Count == 0) && steps < len(r.Path); steps++ {
			by = by.Parent()
		}
	}
	if by != nil && by.Data.uses != nil {
		u.Programs, u.Calls, u.Uncertain = slices.Clip(by.Data.Programs), slices.Clip(by.Data.Calls), by.Data.Uncertain
	}
}

func (h *History) takeOutside(r *audit.Record) {
	n := h.tree.Find(string(r.Path))
	if n == nil {
		return
	} else if n.File != nil {
		n.File.Data.shared = true
	}
	if r.Open {
		return
	} else if n.Data.uses != nil {
		n.Data.outside = &r.Content
	}
	var v *Version
	if r.State == audit.StateFile {
		v = h.addVersion(r, Outside, n)
	}
	if n.File != nil {
		n.File.Data.write, n.File.Data.version = nil, v
	}
}
