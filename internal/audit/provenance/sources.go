package provenance

import (
	"fmt"
	"slices"
	"time"

	"ksupervise/diag"
	"ksupervise/internal/audit"
)

// Sources are what a version may have been made from.
type Sources struct {
	Calls    []*Call    `json:"toolCalls,omitempty"`
	Programs []*Program `json:"programs"` // the writer first
	Inputs   []Input    `json:"inputs"`   // those of the same tool call first, then those that the writer read
}

// A Call is an MCP tool call.
type Call struct {
	Number          int              `json:"call"`
	Tool            audit.Text       `json:"tool"`
	ArgumentsSHA256 audit.Text       `json:"argumentsSha256,omitempty"`
	Arguments       []audit.Argument `json:"arguments,omitempty"`
}

// A File is a path and what it held.
type File struct {
	Path audit.Text `json:"path"`
	audit.Content
}

// A Program is a file that was run, and the shared libraries that it loaded.
type Program struct {
	File
	Libraries []File `json:"libraries,omitempty"`
}

// An Input is a version of a file that was read.
type Input struct {
	File
	Read time.Time `json:"read"`
}

type sources struct {
	reads, execs []use
	seen         map[useKey]bool
	inputs       map[int]audit.Content
	programs     map[int]*Program
	calls        map[int]*Call
}

// A use is the first read of an input, or run of a program, within some tool calls.
type use struct {
	useKey
	place int
	time  time.Time
	calls []int
	pid   int
	write *step // of a read: how the run itself made the file, if it did
}

type useKey struct {
	path, exe audit.Text
	number    int // of the input or program
	inCalls   string
}

func newSources() sources {
	return sources{seen: map[useKey]bool{}, inputs: map[int]audit.Content{}, programs: map[int]*Program{}, calls: map[int]*Call{}}
}

func (h *History) addUse(list *[]use, r *audit.Record, number int) {
	key := useKey{r.Path, r.Exe, number, fmt.Sprint(r.Calls)}
	if !h.sources.seen[key] {
		h.spend(r.Path + r.Exe)
		h.sources.seen[key], *list = true, append(*list, use{key, h.place, r.Time, r.Calls, r.PID, h.lastWrite(r.Path, "")})
	}
}

func (h *History) takeRead(r *audit.Record) { h.addUse(&h.sources.reads, r, r.Input) }

func (h *History) takeSource(r *audit.Record) {
	switch all := &h.sources; r.Event {
	case diag.Exec:
		h.addUse(&all.execs, r, r.Program)
		h.program(r)
	case audit.Program:
		h.program(r).Content = r.Content
	case diag.Library:
		h.spend(r.Path)
		p := h.program(r)
		p.Libraries = append(p.Libraries, File{r.Path, r.Content})
	case audit.Input:
		h.spend("")
		all.inputs[r.Input] = r.Content
	case diag.MCPCall:
		if r.Op == "start" {
			h.spend(r.Tool)
			all.calls[r.Call] = &Call{r.Call, r.Tool, r.ArgumentsSHA256, r.Arguments}
		}
	}
}

func (h *History) program(r *audit.Record) *Program {
	if h.sources.programs[r.Program] == nil {
		h.spend(r.Exe)
		h.sources.programs[r.Program] = &Program{File: File{Path: r.Exe}}
	}
	return h.sources.programs[r.Program]
}

// Sources returns what the run had read and run when it finished v. If v was written during
// tool calls, that is what belongs to those calls or to none.
func (h *History) Sources(v *Version) Sources {
	s := Sources{Programs: []*Program{}, Inputs: []Input{}}
	for _, number := range v.Calls {
		if call := h.sources.calls[number]; call != nil {
			s.Calls = append(s.Calls, call)
		}
	}
	for _, u := range v.relevant(h.sources.execs) {
		if p := h.sources.programs[u.number]; !slices.Contains(s.Programs, p) {
			s.Programs = append(s.Programs, p)
		}
	}
	if i := slices.IndexFunc(s.Programs, func(p *Program) bool { return p.Path == v.Writer }); i > 0 {
		s.Programs[0], s.Programs[i] = s.Programs[i], s.Programs[0]
	}
	// A file is no source of itself.
	seen := map[[2]audit.Text]bool{{v.Path, v.SHA256}: true, {v.Path}: true}
	for _, u := range v.relevant(h.sources.reads) {
		content := h.sources.inputs[u.number]
		if key := [2]audit.Text{u.path, content.SHA256}; !seen[key] && !h.isByProduct(u, v) {
			seen[key], s.Inputs = true, append(s.Inputs, Input{File{u.path, content}, u.time})
		}
	}
	return s
}

// isByProduct reports whether a file that was read is one that the work on v itself made, and that
// its writer merely read back, was begun after v, or is gone now. Such a file adds nothing, since
// its own sources are among those of v.
func (h *History) isByProduct(read use, v *Version) bool {
	if read.write == nil || !slices.Equal(read.write.calls, v.Calls) {
		return false
	}
	return read.write.pid == read.pid || read.write.place >= v.begun || h.lastWrite(read.path, "") != read.write
}

// relevant returns the uses that may have led to v, the likeliest first.
func (v *Version) relevant(uses []use) []use {
	var ranks [4][]use
	for _, u := range uses {
		inCall := slices.ContainsFunc(u.calls, func(call int) bool { return slices.Contains(v.Calls, call) })
		if u.place > v.until || !inCall && len(u.calls) > 0 && len(v.Calls) > 0 {
			continue
		}
		rank := 0
		if !inCall {
			rank += 2
		}
		if u.exe != v.Writer {
			rank++
		}
		ranks[rank] = append(ranks[rank], u)
	}
	return slices.Concat(ranks[:]...)
}

// Limits returns a sentence for each thing that this run's log cannot tell about where its files came from.
func Limits(start *audit.Start) (limits []string) {
	if start.HashesAtEnd() {
		limits = append(limits,
			"An early release wrote this log. It hashed outputs only when the run ended, so it cannot tell an edit from outside from the run's own work, "+
				"it has no hash of inputs, tool arguments or libraries, and it shows a call that failed as a change.")
	}
	if start.Layers.Watch == "changes" {
		limits = append(limits, "The run did not record reads (--watch changes), so its inputs are unknown.")
	}
	return limits
}
