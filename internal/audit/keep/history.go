package keep

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"ksupervise/diag"
	"ksupervise/internal/audit"
)

// ErrNotKept says that a run was made without --keep.
var ErrNotKept = errors.New("the run was made without --keep, so its log has no earlier content and cannot tell how to take its changes back")

// A History is what a log says was kept.
type History struct {
	Verdict audit.Verdict
	Start   audit.Start
	// Restores is the log that this run took back, if it was a restore.
	Restores audit.Text

	store    storeReader
	roots    roots
	periods  []*period
	calls    map[int]bool // true once the call has ended
	uncopied map[inode][]*snapshot
	last     time.Time // of the last record
	status   *int      // in run.end
}

// A period is the time from one start or end of a tool call to the next.
type period struct {
	calls   []int // in flight
	changes map[audit.Text]*Change
}

// A Change is what a run, or a tool call, did to one path.
type Change struct {
	Path   audit.Text
	Before *audit.Snapshot
	After  *audit.Snapshot // nil if the run was killed first
	// EditedBetween says that something outside the run changed the path between two of the run's changes.
	EditedBetween bool
	// Overlaps says that another tool call was in flight, and may have made the change.
	Overlaps bool
}

// Read reads the history in a log. The caller judges its Verdict.
func Read(log string, trust audit.Trust) (*History, error) {
	h := &History{store: storeReader{dir: StoreOf(log)}, calls: map[int]bool{}, uncopied: map[inode][]*snapshot{}}
	h.periods = []*period{{}}
	var err error
	h.Verdict, err = audit.ReadFile(log, trust, h.add)
	return h, err
}

func (h *History) add(r *audit.Record) error {
	now := h.periods[len(h.periods)-1]
	if r.Event != audit.Checkpoint {
		h.last = r.Time
	}
	switch {
	case r.Event == audit.RunStart:
		h.Start = r.Start
		for _, root := range append([]audit.Text{r.Policy.Workspace}, r.Policy.Write...) {
			h.roots = append(h.roots, string(root))
		}
	case r.Event == audit.RunEnd:
		h.status = r.Status
	case r.Event == diag.MCPCall:
		calls := slices.DeleteFunc(slices.Clone(now.calls), func(call int) bool { return call == r.Call })
		if h.calls[r.Call] = r.Op == "end"; r.Op == "start" {
			calls = append(calls, r.Call)
		}
		h.periods = append(h.periods, &period{calls: calls})
	case r.Event == audit.Kept && r.Op == audit.KeptRestore:
		h.Restores = r.Path
	case r.Event == audit.Kept && r.Kept != nil:
		if name := string(r.Path); !path.IsAbs(name) || path.Clean(name) != name || h.roots.of(name) == "" {
			return fmt.Errorf("record %d of the log names %s, which the run could not have changed", r.Seq, name)
		}
		h.addSnapshot(now, string(r.Op), r.Path, r.Kept)
	}
	return nil
}

func (h *History) addSnapshot(now *period, op string, name audit.Text, s *snapshot) {
	if id := inodeOf(s); isFile(s) && op != audit.KeptAfter {
		if !s.Stored && s.NotKept == "" {
			h.uncopied[id] = append(h.uncopied[id], s)
		} else {
			// This is the content that earlier records of the same file left where it was.
			for _, earlier := range h.uncopied[id] {
				if sameContent(earlier, s) {
					earlier.SHA256, earlier.Stored, earlier.NotKept = s.SHA256, s.Stored, s.NotKept
				}
			}
			delete(h.uncopied, id)
		}
	}
	if c := now.changes[name]; c != nil && op == audit.KeptAfter {
		c.After = s
	} else if c == nil && op == audit.KeptBefore {
		if now.changes == nil {
			now.changes = map[audit.Text]*Change{}
		}
		now.changes[name] = &Change{Path: name, Before: s}
	}
}

// Changes returns what a tool call changed, or the whole run if call is 0, sorted by path.
func (h *History) Changes(call int) ([]Change, error) {
	if _, known := h.calls[call]; !h.Start.Policy.Keep {
		return nil, ErrNotKept
	} else if call != 0 && !known {
		return nil, fmt.Errorf("the run has no tool call %d: it made %d", call, len(h.calls))
	}
	all := map[audit.Text]*Change{}
	for _, p := range h.periods {
		if call != 0 && !slices.Contains(p.calls, call) {
			continue
		}
		for name, c := range p.changes {
			sum := all[name]
			if sum == nil {
				sum = &Change{Path: name, Before: c.Before}
				all[name] = sum
			} else if sum.After != nil && !sum.After.Open && !same(sum.After, c.Before) {
				sum.EditedBetween = true
			}
			sum.After, sum.Overlaps = c.After, sum.Overlaps || call != 0 && len(p.calls) > 1 && c.differs()
		}
	}
	var changes []Change
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if all[name].differs() {
			changes = append(changes, *all[name])
		}
	}
	return changes, nil
}

// differs reports whether the path may have ended up other than it began.
func (c *Change) differs() bool {
	a, b := c.Before, c.After
	return b == nil || !same(a, b) || a.Modified != b.Modified || a.UID != b.UID || a.GID != b.GID ||
		isFile(a) && inodeOf(a) != inodeOf(b) && (max(a.Links, b.Links) > 1 || a.SHA256 == "" || b.SHA256 == "")
}

// Ongoing reports whether a tool call, or the run if call is 0, is still going.
func (h *History) Ongoing(call int) bool { return h.Verdict.Running && !h.calls[call] }

// Succeeded reports whether the run came to its end without an error of ksupervise's own.
func (h *History) Succeeded() bool { return h.status != nil && *h.status != 125 }

// Relative returns a path as seen from the workspace, if it lies there.
func (h *History) Relative(name audit.Text) audit.Text {
	if rest, inside := strings.CutPrefix(string(name), h.roots[0]+"/"); inside {
		return audit.Text(rest)
	}
	return name
}

// Destroyed reports whether the change removed or replaced a file's content.
func (c *Change) Destroyed() bool {
	return isFile(c.Before) && (c.After == nil || !sameContent(c.Before, c.After))
}

// Lost returns why the content that a change destroyed is not in the store, or "" if it is there or
// was only moved. It does not check the content, or whether the path has changed since; NewPlan does.
func (h *History) Lost(c Change) string {
	if c.Before.NotKept != "" {
		return "it was not kept: " + c.Before.NotKept.String()
	} else if !c.Before.Stored {
		return ""
	} else if err := h.store.readIndex(); errors.Is(err, ErrNoStore) {
		return ErrNoStore.Error()
	} else if err != nil {
		return diag.Printable(err.Error())
	}
	return ""
}
