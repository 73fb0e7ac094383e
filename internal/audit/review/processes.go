package review

import (
	"cmp"
	"slices"
	"time"

	"ksupervise/diag"
	"ksupervise/internal/audit"
)

// A Process is one process of the run, under the last program that it ran.
type Process struct {
	PID      int         `json:"pid"`
	PPID     int         `json:"ppid"`
	Exe      Text        `json:"exe"`
	Command  Text        `json:"command,omitempty"` // empty for a copy of its parent
	Earlier  []Text      `json:"earlier,omitempty"` // the commands that it ran before
	Started  time.Time   `json:"started"`
	Ended    time.Time   `json:"ended,omitzero"`
	Status   *int        `json:"status,omitempty"`
	Leftover bool        `json:"leftover,omitempty"`
	Refusals []time.Time `json:"refusals,omitempty"`
}

func (r *Run) takeProcess(e *audit.Record) {
	command := clip(CommandLine(e.Argv, e.ArgvCut), maxField)
	p := r.live[e.PID]
	if p == nil {
		if p, _ = r.Processes.row(number(e.Seq), len(command+e.Exe)); p == nil {
			return
		}
		*p = Process{PID: e.PID, PPID: e.PPID, Exe: e.Exe, Started: e.Time}
		r.live[e.PID] = p
	}
	if e.Event == diag.Exec {
		if p.Command != "" {
			p.Earlier = appendNew(p.Earlier, clip(p.Command, 256))
		}
		p.Exe, p.Command = e.Exe, command
		return
	}
	if !e.Started.IsZero() {
		p.Started = e.Started
	}
	p.Ended, p.Status, p.Leftover = e.Time, e.Status, e.Leftover
	delete(r.live, e.PID)
}

// A Node is a process and how many ancestors it has in the run.
type Node struct {
	*Process
	Depth int
}

// Tree returns the processes, each followed by its descendants in order of start.
func (r *Run) Tree() []Node {
	all := slices.Clone(r.Processes.Rows)
	slices.SortStableFunc(all, func(a, b *Process) int { return cmp.Or(a.Started.Compare(b.Started), a.PID-b.PID) })
	// A pid can be used again: the parent is the latest to have it before the child began.
	latest, children := map[int]*Process{}, map[*Process][]*Process{}
	for _, p := range all {
		parent := latest[p.PPID]
		children[parent], latest[p.PID] = append(children[parent], p), p
	}
	var nodes []Node
	var walk func(*Process, int)
	walk = func(parent *Process, depth int) {
		for _, p := range children[parent] {
			nodes = append(nodes, Node{p, depth})
			walk(p, depth+1)
		}
	}
	walk(nil, 0)
	return nodes
}
