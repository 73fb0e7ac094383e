package recorder

import (
	"bytes"
	"os"
	"slices"
	"strconv"

	"ksupervise/diag"
	"ksupervise/internal/files"
)

const (
	maxFlying = 1024
	// maxNamed is how many of the newest calls in flight a record names.
	maxNamed   = 32
	maxClaims  = 256
	maxParents = 1 << 16
)

// calls numbers the MCP tool calls of a run, and knows which are in flight.
type calls struct {
	last    int
	flying  []*call     // oldest first
	parents map[int]int // of the processes that have been asked about
}

type call struct {
	number    int
	requestID string
	wrapper   int // the process in the run through which its server is reached; 0 if the whole run is that server

	// What the server has said is this call's doing.
	helpers []int
	paths   []string
}

// note returns the number of the call that e starts or ends.
func (c *calls) note(e *diag.Event) (number int) {
	id := e.RequestID[:min(len(e.RequestID), maxName)]
	if i := slices.IndexFunc(c.flying, func(f *call) bool { return f.requestID == id && f.wrapper == e.PID }); i >= 0 && e.Op == diag.OpEnd {
		number = c.flying[i].number
		c.flying = slices.Delete(c.flying, i, i+1)
		return number
	}
	if c.last++; e.Op == diag.OpStart {
		c.flying = append(slices.Delete(c.flying, 0, max(0, len(c.flying)+1-maxFlying)), &call{number: c.last, requestID: id, wrapper: e.PID})
	}
	return c.last
}

// claim takes a server's word that a process or a path belongs to a call, and returns the call's number, or 0.
func (c *calls) claim(e *diag.Event) (number int) {
	id, line := e.RequestID[:min(len(e.RequestID), maxName)], c.lineOf(e.PID)
	for _, f := range c.flying {
		if f.requestID != id || f.wrapper != 0 && !slices.Contains(line, f.wrapper) || len(f.helpers)+len(f.paths) >= maxClaims {
			continue
		}
		if e.Helper != 0 {
			for _, other := range c.flying { // a helper that lives on serves one call after another
				other.helpers = slices.DeleteFunc(other.helpers, func(pid int) bool { return pid == e.Helper })
			}
			f.helpers = append(f.helpers, e.Helper)
		} else if e.Path != "" {
			f.paths = append(f.paths, e.Path)
		}
		return f.number
	}
	return 0
}

// of returns the calls in flight to which something that a process does to some paths may belong.
func (c *calls) of(pid int, paths ...string) []int {
	var possible, byHelper, byPath, line []int
	if slices.ContainsFunc(c.flying, func(f *call) bool { return f.wrapper != 0 || len(f.helpers) > 0 }) {
		line = c.lineOf(pid)
	}
	for _, f := range c.flying {
		if f.wrapper != 0 && len(line) > 1 && !slices.Contains(line, f.wrapper) {
			continue
		}
		if possible = append(possible, f.number); slices.ContainsFunc(f.helpers, func(helper int) bool { return slices.Contains(line, helper) }) {
			byHelper = append(byHelper, f.number)
		} else if slices.ContainsFunc(f.paths, func(claimed string) bool {
			return slices.ContainsFunc(paths, func(path string) bool { return files.Under(path, claimed) })
		}) {
			byPath = append(byPath, f.number)
		}
	}
	if byHelper != nil {
		possible = byHelper
	} else if byPath != nil {
		possible = byPath
	}
	return possible[max(0, len(possible)-maxNamed):]
}

// lineOf returns a process and its ancestors in the run, as far as they are known.
func (c *calls) lineOf(pid int) (line []int) {
	for self := os.Getpid(); pid > 1 && !slices.Contains(line, pid); pid = c.parents[pid] {
		if line = append(line, pid); pid == self {
			break
		} else if _, known := c.parents[pid]; !known {
			c.setParent(pid, parentOf(pid))
		}
	}
	return line
}

func (c *calls) setParent(pid, parent int) {
	if c.parents == nil || len(c.parents) >= maxParents {
		c.parents = map[int]int{}
	}
	c.parents[pid] = parent
}

// parentOf returns 0 for a process that has ended.
func parentOf(pid int) int {
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	// After the program's name come its state and its parent.
	if fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:]); len(fields) > 1 {
		parent, _ := strconv.Atoi(string(fields[1]))
		return parent
	}
	return 0
}
