package provenance

import (
	"regexp"
	"slices"
	"sort"
	"strings"
	"sync"

	"ksupervise/internal/audit"
)

// A step is something that happened to the content at one path.
type step struct {
	kind    stepKind
	place   int
	certain bool // otherwise the call may have failed

	from audit.Text // arrived: the former name

	exe    audit.Text // written: by which program
	pid    int
	calls  []int
	result *Version // its latest output record
	linked bool     // the file has, or had, several names
}

type stepKind int

const (
	written stepKind = iota
	arrived          // by a rename or link, of the file or of a directory above it
	lost
)

// maxHops bounds the renames through which one file is followed.
const maxHops = 1000

// nameless matches what the kernel calls a file that was made with O_TMPFILE.
var nameless = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`/#\d+( \(deleted\))?$`) })

func (h *History) addStep(path audit.Text, s *step) {
	h.spend(path)
	s.place, h.steps[path] = h.place, append(h.steps[path], s)
}

func (h *History) takeChange(r *audit.Record) {
	certain := r.Outcome == audit.Done
	switch {
	case r.Op == "create" || r.Op == "write" || r.Op == "truncate":
		h.addStep(r.Path, &step{kind: written, pid: r.PID, exe: r.Exe, calls: r.Calls, linked: r.Links > 1})
	case r.Op == "link" && nameless().MatchString(string(r.Path)):
		h.addStep(r.To, &step{kind: written, pid: r.PID, exe: r.Exe, calls: r.Calls})
	case r.Op == "link":
		if write := h.lastWrite(r.Path, ""); write != nil {
			write.linked = true
		}
		h.addStep(r.To, &step{kind: arrived, from: r.Path, certain: certain})
	case r.Op == "rename" && r.Path != r.To:
		h.addStep(r.To, &step{kind: arrived, from: r.Path, certain: certain})
		if r.Exchange {
			h.addStep(r.Path, &step{kind: arrived, from: r.To, certain: certain})
		} else {
			h.addStep(r.Path, &step{kind: lost, certain: certain})
		}
	case r.Op == "remove":
		h.addStep(r.Path, &step{kind: lost, certain: certain})
	}
}

// lastWrite returns the write that gave path its content, or nil if the run made none.
// via is another name of the file, which may be gone by now.
func (h *History) lastWrite(path, via audit.Text) *step {
	hops := maxHops
	write := h.follow(path, h.place+1, &hops)
	for _, s := range slices.Backward(h.steps[via]) {
		if s.kind == written && (write == nil || s.place > write.place) {
			return s
		}
	}
	return write
}

// follow goes back from a place in the log, through renames, to the write of what path held then.
func (h *History) follow(path audit.Text, before int, hops *int) *step {
	for ; *hops > 0; *hops-- {
		s, below := h.latestStep(path, before)
		if s == nil || s.kind == written {
			return s
		}
		if *hops--; s.kind == arrived {
			if write := h.follow(s.from+below, s.place, hops); write != nil {
				return write
			}
		}
		if s.certain {
			break
		}
		before = s.place
	}
	return nil
}

// latestStep returns the last step before a place that concerns path or a directory
// above it, and the part of path that lies below the step's own.
func (h *History) latestStep(path audit.Text, before int) (latest *step, below audit.Text) {
	for end := len(path); end > 0; end = strings.LastIndexByte(string(path[:end]), '/') {
		steps := h.steps[path[:end]]
		n := sort.Search(len(steps), func(i int) bool { return steps[i].place >= before })
		if n > 0 && (latest == nil || steps[n-1].place > latest.place) && (end == len(path) || steps[n-1].kind != written) {
			latest, below = steps[n-1], path[end:]
		}
	}
	return latest, below
}
