package history

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"ksupervise/diag"
	"ksupervise/internal/audit"
)

// Sources are what a version may have been made from. What a run read before it
// finished a file is only a candidate: the log cannot tell which of it was used.
type Sources struct {
	// Calls has the tool call that wrote the file, if that is known. Otherwise PossibleCalls has those that may have.
	Calls         []*Call `json:"toolCalls,omitempty"`
	PossibleCalls []*Call `json:"possibleCalls,omitempty"`
	// Command is the agent's that wrote the file. ByAgent says that the agent wrote it by itself, outside any command or call.
	Command  audit.Text `json:"agentCommand,omitempty"`
	ByAgent  bool       `json:"byAgent,omitempty"`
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
	live         map[int]*process
	hasAgent     bool
	jobs         int // how many of an agent's commands have begun
}

// A process is one of the run's. Its parent is known once it has started a program, or ended.
type process struct {
	pid    int
	parent *process
	// isJob says that it is the shell of one of an agent's commands, or an MCP server's wrapper.
	// What happens outside such a job is no source of a file that is written in it.
	isJob   bool
	command audit.Text
}

// A use is the first read of an input, or run of a program, within some tool calls and a job.
type use struct {
	useKey
	place   int
	time    time.Time
	calls   []int
	process *process
	write   *write // of a read: how the run itself made the file, if it did
}

type useKey struct {
	path, exe audit.Text
	number    int // of the input or program
	inCalls   string
	job       *process
	jobs      int
}

func newSources() sources {
	return sources{
		seen: map[useKey]bool{}, inputs: map[int]audit.Content{}, programs: map[int]*Program{}, calls: map[int]*Call{}, live: map[int]*process{},
	}
}

func (s *sources) process(pid int) *process {
	if s.live[pid] == nil {
		s.live[pid] = &process{pid: pid}
	}
	return s.live[pid]
}

// job returns the nearest job that is or started the process, and whether that can be told.
func (p *process) job() (job *process, known bool) {
	for steps := 0; !p.isJob && p.parent != nil && steps < 1000; steps++ { // a forged log can make a loop
		p, known = p.parent, true
	}
	if p.isJob {
		return p, true
	}
	return nil, known
}

func (h *History) addUse(list *[]use, r *audit.Record, number int) {
	p := h.sources.process(r.PID)
	job, _ := p.job()
	u := use{useKey{r.Path, r.Exe, number, fmt.Sprint(r.Calls), job, h.sources.jobs}, h.place, r.Time, r.Calls, p, nil}
	if n := h.tree.Find(string(r.Path)); n != nil && n.File != nil && !n.File.Data.shared {
		u.write = n.File.Data.writer
	}
	if !h.sources.seen[u.useKey] {
		h.sources.seen[u.useKey], *list = true, append(*list, u)
		h.items++
	}
}

func (h *History) takeSource(r *audit.Record) {
	switch all, op := &h.sources, r.Operation(); r.Event {
	case diag.File:
		if r.Decision == audit.Allow && (op == diag.OpRead || op == diag.OpExec) && !h.Roots.IsScratch(string(r.Path)) {
			h.addUse(&all.reads, r, r.Input)
		}
	case diag.Exec:
		all.process(r.PID).parent = all.process(r.PPID)
		h.addUse(&all.execs, r, r.Program)
		h.program(r)
	case diag.Exit:
		// The end of a process that never started a program is all that tells of its parent.
		if p := all.live[r.PID]; p != nil && p.parent == nil {
			p.parent = all.process(r.PPID)
		}
		delete(all.live, r.PID)
	case diag.AgentCommand:
		all.process(r.PID).isJob, all.process(r.PID).command = true, r.Command
		all.jobs++
	case diag.Model:
		all.hasAgent = true
	case diag.Granted:
		if r.Grant.Setting == "read" && len(h.Roots.Readable) < 1000 {
			h.Roots.Readable = append(h.Roots.Readable, string(r.Grant.Value))
		}
	case audit.Program:
		h.program(r).Content = r.Content
	case diag.Library:
		p := h.program(r)
		p.Libraries = append(p.Libraries, File{r.Path, r.Content})
		h.items++
	case audit.Input:
		all.inputs[r.Input] = r.Content
		h.items++
	case diag.MCPCall:
		if op == diag.OpStart {
			all.calls[r.Call] = &Call{r.Call, r.Tool, r.ArgumentsSHA256, r.Arguments}
			all.process(r.PID).isJob = r.PID != 0
			h.items++
		}
	}
}

func (h *History) program(r *audit.Record) *Program {
	if h.sources.programs[r.Program] == nil {
		h.sources.programs[r.Program] = &Program{File: File{Path: r.Exe}}
		h.items++
	}
	return h.sources.programs[r.Program]
}

// Sources returns what the run had read and run when it finished v, which it must have written.
// If v was written during tool calls, that is what belongs to those calls or to none.
func (h *History) Sources(v *Version) Sources {
	s := Sources{Programs: []*Program{}, Inputs: []Input{}}
	for _, number := range v.Calls {
		if call := h.sources.calls[number]; call != nil && len(v.Calls) == 1 {
			s.Calls = append(s.Calls, call)
		} else if call != nil {
			s.PossibleCalls = append(s.PossibleCalls, call)
		}
	}
	job, _ := v.write.process.job()
	if s.ByAgent = h.sources.hasAgent && job == nil; job != nil {
		s.Command = job.command
	}
	listed, ran := map[*Program]bool{}, map[audit.Text]bool{v.Writer: true}
	for _, u := range v.relevant(h.sources.execs) {
		ran[u.exe] = true
		if p := h.sources.programs[u.number]; !listed[p] && (!s.ByAgent || u.process == v.write.process) {
			listed[p], s.Programs = true, append(s.Programs, p)
		}
	}
	if i := slices.IndexFunc(s.Programs, func(p *Program) bool { return p.Path == v.Writer }); i > 0 {
		s.Programs[0], s.Programs[i] = s.Programs[i], s.Programs[0]
	}
	// A file is no source of itself.
	seen := map[[2]audit.Text]bool{{v.Path, v.SHA256}: true, {v.Path}: true}
	for _, u := range v.relevant(h.sources.reads) {
		// A repeated read may have no pid, or be logged after its process has ended. It is not a job's if the job never ran that program.
		if _, known := u.process.job(); job != nil && !known && !ran[u.exe] || s.ByAgent && strings.Contains(string(u.path), "/.git/") {
			continue
		}
		content := h.sources.inputs[u.number]
		if key := [2]audit.Text{u.path, content.SHA256}; !seen[key] && !u.isByProduct(v) && !u.isBookkeeping(v) {
			seen[key], s.Inputs = true, append(s.Inputs, Input{File{u.path, content}, u.time})
		}
	}
	return s
}

// isByProduct reports whether a file that was read is one that the work on v itself made, and that
// its writer merely read back, was begun after v, or is gone now. Such a file adds nothing, since
// its own sources are among those of v.
func (u use) isByProduct(v *Version) bool {
	w := u.write
	if w == nil || !slices.Equal(w.calls, v.Calls) {
		return false
	}
	ofInput, _ := w.process.job()
	ofOutput, _ := v.write.process.job()
	return ofInput == ofOutput && (w.process == u.process || w.place >= v.write.place || w.of.Data.writer != w || len(w.of.Names) == 0)
}

// isBookkeeping reports whether a file is one of git's own, which another program than the writer had read before v was begun.
func (u use) isBookkeeping(v *Version) bool {
	name := string(u.path)
	isGits := strings.Contains(name, "/.git/") || strings.HasSuffix(name, "/.gitconfig") || strings.HasSuffix(name, "/.config/git/config")
	return isGits && u.place < v.write.place && u.exe != v.Writer
}

// relevant returns the uses that may have led to v, the likeliest first.
func (v *Version) relevant(uses []use) []use {
	var ranks [4][]use
	job, _ := v.write.process.job()
	for _, u := range uses {
		inCall := slices.ContainsFunc(u.calls, func(call int) bool { return slices.Contains(v.Calls, call) })
		isLater := u.place > v.until || u.place > v.write.place && u.time.After(v.Time)
		if other, known := u.process.job(); isLater || job != nil && known && other != job || !inCall && len(u.calls) > 0 && len(v.Calls) > 0 {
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
