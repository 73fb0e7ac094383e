package history

import (
	"cmp"
	"slices"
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
	Shared  Role = "shared"  // the run wrote the file, and so may somebody else have
)

// A Version is one content that the log found at a path.
type Version struct {
	Path audit.Text `json:"path"`
	audit.Content
	Role   Role       `json:"role"`
	Begun  time.Time  `json:"begun,omitzero"`   // when the run opened the file to write this
	Time   time.Time  `json:"time"`             // when it was found finished
	Seq    int64      `json:"seq"`              // of its record
	Writer audit.Text `json:"writer,omitempty"` // the program that last opened it for writing
	PID    int        `json:"pid,omitempty"`    // likewise
	Calls  []int      `json:"calls,omitempty"`  // the tool call that wrote it or, if several are given, one of those
	Open   bool       `json:"open,omitempty"`   // it was still open for writing
	// Amended says that the run edited in place a file that it had not made.
	Amended bool `json:"amended,omitempty"`
	// Unwatched says that another writer would not have been noticed while the run had the file open.
	Unwatched bool `json:"unwatched,omitempty"`

	name  *name
	write *write
	until int // the place in the log where this content first had a record
}

// A write is an open for writing.
type write struct {
	of        *file
	process   *process
	exe       audit.Text
	calls     []int
	place     int
	begun     time.Time // of the first open since the file's last version
	truncates bool
}

// narrow uses a rename or link of a file that is being written, by its writer, to rule out tool calls.
func (w *write) narrow(r *audit.Record) {
	both := slices.DeleteFunc(slices.Clone(w.calls), func(call int) bool { return !slices.Contains(r.Calls, call) })
	if len(both) > 0 && r.PID == w.process.pid {
		w.calls = both
	}
}

func (h *History) takeWrite(r *audit.Record, f *file) {
	op, facts := r.Operation(), &f.Data
	w := &write{of: f, process: h.sources.process(r.PID), exe: r.Exe, calls: r.Calls, place: h.place, begun: r.Time, truncates: r.Truncates || op == diag.OpTruncate}
	if facts.write != nil && !r.Truncates {
		w.begun, w.truncates = facts.write.begun, w.truncates || facts.write.truncates
	}
	if r.Truncates || op == diag.OpCreate {
		facts.shared, facts.amended = false, false
	} else if r.Amends && (facts.writer == nil || facts.version != nil && facts.version.Role == Handled) {
		facts.amended = true
	}
	if facts.startWrite(w); r.Links > 1 {
		h.linked[r.Path] = w
		h.items++
	}
}

func (facts *fileFacts) startWrite(w *write) {
	facts.write, facts.writer = w, w
	facts.overwritten, facts.altered = facts.overwritten || w.truncates, facts.altered || w.truncates
}

func (h *History) addVersion(r *audit.Record, role Role, n *name) *Version {
	v := &Version{Path: r.Path, Content: r.Content, Role: role, Time: cmp.Or(r.Closed, r.Time), Seq: r.Seq, Open: r.Open, name: n, until: h.place}
	if !h.Roots.IsScratch(string(r.Path)) {
		h.Versions = append(h.Versions, v)
		h.items++
	}
	return v
}

// takeVersion takes the output record of a regular file.
func (h *History) takeVersion(r *audit.Record, n *name) {
	facts := &n.File.Data
	if other := h.linked[r.Via]; other != nil && other.of != n.File && facts.writer != other {
		facts.startWrite(other)
		facts.shared = facts.shared && !other.truncates || other.of.Data.shared
		facts.amended, facts.linked = other.of.Data.amended, true
	}
	w, earlier := facts.write, facts.version
	if !r.Open {
		facts.write = nil
	}
	isSame := earlier != nil && earlier.SHA256 == r.SHA256 && (r.SHA256 != "" || w == nil) && !h.Roots.IsScratch(string(earlier.Path))
	switch {
	case isSame && (w == nil || r.Unchanged || earlier.Open && earlier.write == w):
		if earlier.Open = earlier.Open && r.Open; earlier.name == n || earlier.name.File != n.File {
			earlier.Path, earlier.name = r.Path, n
		} else if earlier.Role != Outside { // a further name
			copied := *earlier
			copied.Path, copied.Seq, copied.name = r.Path, r.Seq, n
			facts.version, h.Versions = &copied, append(h.Versions, &copied)
			h.items++
		}
	case w == nil || r.Unchanged:
		facts.version = h.addVersion(r, Handled, n)
	case h.Restores != "":
		facts.version, facts.altered = h.addVersion(r, Handled, n), true
	default:
		v := h.addVersion(r, Made, n)
		v.Begun, v.Writer, v.PID, v.Calls, v.Amended, v.Unwatched, v.write = w.begun, w.exe, w.process.pid, w.calls, facts.amended, r.Unwatched, w
		if earlier != nil && earlier.Open && earlier.write == w {
			v.Calls = r.Calls // it has stayed open since another call
		}
		if facts.version, facts.altered = v, true; facts.shared {
			v.Role = Shared
		}
	}
}

// Limits returns a sentence for each thing that the log cannot tell about who wrote this version.
func (v *Version) Limits() (limits []string) {
	if v.Amended {
		limits = append(limits, "The run edited this file in place, so it may hold some of what it held before.")
	}
	if v.Unwatched {
		limits = append(limits, "The file could not be watched with inotify, so another writer might not have been noticed while the run had it open.")
	}
	if len(v.Calls) > 1 {
		limits = append(limits, "Several tool calls were in flight, and the log does not say which of them wrote the file.")
	}
	return limits
}
