// Package provenance works out from one log which versions of files the run made, and from what.
//
// What a run read before it finished a file is only a candidate for that file's source:
// the log cannot tell which of it was used.
package provenance

import (
	"time"

	"ksupervise/diag"
	"ksupervise/internal/audit"
)

// A Role is what a run had to do with a version of a file.
type Role string

// The roles.
const (
	Made    Role = "made"    // the run wrote it
	Handled Role = "handled" // the run renamed, linked, opened or restored it, or changed its mode or times
	Outside Role = "outside" // somebody else made it of a file that the run had written
)

// A Version is one content that the log found at a path.
type Version struct {
	Path audit.Text `json:"path"`
	audit.Content
	Role   Role       `json:"role"`
	Time   time.Time  `json:"time"`             // of the record
	Seq    int64      `json:"seq"`              // likewise
	Writer audit.Text `json:"writer,omitempty"` // the program that last opened it for writing
	Calls  []int      `json:"calls,omitempty"`  // the tool calls in flight then
	Open   bool       `json:"open,omitempty"`   // it was still open for writing

	begun int // the place in the log of the write
	until int // the place in the log where this content first had a record
}

// A History is gathered from the records that audit.ReadEffects gives.
type History struct {
	// Versions are in the log's order. One that the run made and then renamed has its last name.
	Versions []*Version
	// Cut says that the log had more than the history has room for.
	Cut bool

	room      int
	place     int // how many records have been taken
	workspace string
	isRestore bool // the run only put back what others had made
	steps     map[audit.Text][]*step
	sources   sources
}

// NewHistory returns a history with room for about that many changes, reads and programs.
func NewHistory(room int) *History {
	return &History{room: room, steps: map[audit.Text][]*step{}, sources: newSources()}
}

// Take adds the next record.
func (h *History) Take(r *audit.Record) {
	h.place++
	switch {
	case h.Cut:
	case r.Event == audit.RunStart:
		h.workspace = string(r.Policy.Workspace)
	case r.Event == audit.Kept:
		h.isRestore = h.isRestore || r.Op == audit.KeptRestore
	case r.IsChange():
		h.takeChange(r)
	case r.Event == audit.Output && r.State == audit.StateFile && !h.isScratch(r.Path):
		h.takeOutput(r)
	case r.Event == audit.Outside:
		h.addStep(r.Path, &step{kind: lost, certain: true})
		if r.State == audit.StateFile {
			h.addVersion(r, Outside)
		}
	case r.Event == diag.File && r.Decision == audit.Allow && (r.Op == "read" || r.Op == "exec") && !h.isScratch(r.Path):
		h.takeRead(r)
	default:
		h.takeSource(r)
	}
}

func (h *History) isScratch(path audit.Text) bool { return audit.IsScratch(h.workspace, string(path)) }

// spend takes room for one more item with that text.
func (h *History) spend(text audit.Text) {
	h.room -= 1 + len(text)/256
	h.Cut = h.Cut || h.room < 0
}

func (h *History) addVersion(r *audit.Record, role Role) *Version {
	h.spend(r.Path)
	v := &Version{Path: r.Path, Content: r.Content, Role: role, Time: r.Time, Seq: r.Seq, Open: r.Open, until: h.place}
	h.Versions = append(h.Versions, v)
	return v
}

func (h *History) takeOutput(r *audit.Record) {
	write := h.lastWrite(r.Path, r.Via)
	var earlier *Version
	if write != nil {
		earlier = write.result
	}
	switch {
	case h.isRestore:
		h.addVersion(r, Handled)
	case write != nil && r.Unchanged:
		write.result = h.addVersion(r, Handled)
	case earlier != nil && earlier.Role == Made && earlier.SHA256 == r.SHA256 && r.SHA256 != "":
		if earlier.Open = earlier.Open && r.Open; !write.linked {
			earlier.Path = r.Path
		} else if earlier.Path != r.Path {
			v := h.addVersion(r, Made)
			v.Writer, v.Calls, v.begun, v.until = earlier.Writer, earlier.Calls, earlier.begun, earlier.until
		}
	// If the content has changed since the write's own result, the run did not do that.
	case write == nil || earlier != nil && !earlier.Open:
		h.addVersion(r, Handled)
	default:
		write.result = h.addVersion(r, Made)
		write.result.Writer, write.result.Calls, write.result.begun = write.exe, write.calls, write.place
	}
}
