package wrap

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"ksupervise/diag"
)

const (
	// maxKept bounds the refusals, and the probes, that one call remembers. The newest stay.
	maxKept = 128
	// afterCancel is how long a cancelled call is taken to run on, since a server need not say when it has stopped.
	afterCancel = 5 * time.Second
)

// A request is one of the client's that the server has yet to answer.
type request struct {
	id     value
	serial int
	method string
	modern bool  // of protocol 2026-07-28 or later
	call   *call // for tools/call and tasks/result
}

// A call is one run of a tool. If it becomes a task, it outlives its request.
type call struct {
	id        value
	tool      string
	arguments value

	// The ledger's mu guards these.
	task             string // its id, once it is one
	refusals, probes []*veto
}

// A veto is an event that one or more calls may have caused.
type veto struct {
	diag.Event
	shared  bool // other calls were running
	claimed bool // the server has reported it for one of them; guarded by the ledger's mu
}

// A ledger knows what is pending, and what was refused meanwhile.
type ledger struct {
	record func(diag.Event) error // never called with mu held

	mu        sync.Mutex            // guards the rest
	pending   map[string][]*request // by idKey; more than one only if the client reuses an id
	serial    int
	running   map[*call]bool
	tasks     map[string]*call // by task id
	suspended map[string]*call // by tool: it has asked for input, and will be called again
	cancelled time.Time
	last      *diag.Event
}

func newLedger(record func(diag.Event) error) *ledger {
	return &ledger{
		record: record, pending: map[string][]*request{}, running: map[*call]bool{},
		tasks: map[string]*call{}, suspended: map[string]*call{},
	}
}

func (l *ledger) observe(e diag.Event) {
	hidden := e.MayExplainFailure()
	if e.Decision != diag.Deny && !hidden {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	v := &veto{Event: e, shared: len(l.running) > 1 || time.Since(l.cancelled) < afterCancel}
	if !hidden || l.last == nil || l.last.Decision == diag.Probe {
		l.last = &v.Event
	}
	for c := range l.running {
		if hidden {
			c.probes = keep(c.probes, v)
		} else {
			c.refusals = keep(c.refusals, v)
		}
	}
}

func keep(list []*veto, v *veto) []*veto {
	repeats := func(old *veto) bool {
		return !old.claimed && old.Op == v.Op && old.Path == v.Path && old.Address == v.Address && old.Reason == v.Reason
	}
	if slices.ContainsFunc(list, repeats) {
		return list
	}
	if len(list) == maxKept {
		list = slices.Delete(list, 0, 1)
	}
	return append(list, v)
}

// lastRefusal returns sentences that may say why the server has ended.
func (l *ledger) lastRefusal() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.last == nil {
		return ""
	}
	return " The sandbox's last refusal: " + sentence(l.last)
}

// open enters a request, and records the start of a tool call.
func (l *ledger) open(m message) (*request, error) {
	params := m.params()
	q := &request{id: slices.Clone(m.id()), method: m.method()}
	q.modern = params.get("_meta").object().get("io.modelcontextprotocol/protocolVersion").text() >= "2026-07-28"
	if q.method == "tools/call" {
		q.call = &call{id: q.id, tool: params.get("name").text(), arguments: params.get("arguments")}
		if err := l.record(q.call.event("start")); err != nil {
			return nil, err
		}
		if q.id == nil {
			return q, l.record(q.call.event("end")) // no answer will say when it really ends
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if c := q.call; c != nil {
		l.running[c] = true
		if before := l.suspended[c.tool]; before != nil && (params.get("inputResponses") != nil || params.get("requestState") != nil) {
			c.refusals, c.probes = before.refusals, before.probes
			delete(l.suspended, c.tool)
		}
	} else if q.method == "tasks/result" {
		q.call = l.tasks[params.get("taskId").text()]
	}
	l.serial++
	q.serial = l.serial
	l.pending[idKey(q.id)] = append(l.pending[idKey(q.id)], q)
	return q, nil
}

func (c *call) event(op string) diag.Event {
	return diag.Event{Kind: diag.MCPCall, Time: time.Now(), Op: op, Tool: c.tool, RequestID: string(c.id)}
}

func (l *ledger) isPending(id value) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.pending[idKey(id)] != nil
}

func (l *ledger) pendingRequests() []*request {
	l.mu.Lock()
	defer l.mu.Unlock()
	all := slices.Concat(slices.Collect(maps.Values(l.pending))...)
	slices.SortFunc(all, func(a, b *request) int { return cmp.Compare(a.serial, b.serial) })
	return all
}

// take returns a request that from now on is not pending, or nil.
func (l *ledger) take(id value) *request {
	l.mu.Lock()
	defer l.mu.Unlock()
	key := idKey(id)
	same := l.pending[key]
	if same == nil {
		return nil
	}
	if l.pending[key] = same[1:]; len(same) == 1 {
		delete(l.pending, key)
	}
	return same[0]
}

// forget ends a request to which no answer is owed.
func (l *ledger) forget(id value) {
	if q := l.take(id); q != nil && q.method == "tools/call" {
		l.mu.Lock()
		l.cancelled = time.Now()
		l.mu.Unlock()
		l.end(q.call, true, "")
	}
}

// end records the end of a call, once. Code is a refusal that the server reported itself.
func (l *ledger) end(c *call, failed bool, code string) {
	l.mu.Lock()
	running := l.running[c]
	delete(l.running, c)
	if len(c.refusals)+len(c.probes) == 0 && l.tasks[c.task] == c {
		delete(l.tasks, c.task) // its result needs no patch
	}
	l.mu.Unlock()
	if running {
		e := c.event("end")
		e.Failed, e.Code, e.Reported = failed, code, code != ""
		_ = l.record(e) // the call has been made; a log that cannot be written stops the run
	}
}

func (l *ledger) endAll() {
	l.mu.Lock()
	calls := slices.Collect(maps.Keys(l.running))
	l.mu.Unlock()
	for _, c := range calls {
		l.end(c, true, "")
	}
}

// vetoes returns what a call has met that no other is known to have caused.
func (l *ledger) vetoes(c *call) (refusals, probes []*veto) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(c.refusals), func(v *veto) bool { return v.claimed }), slices.Clone(c.probes)
}

func (l *ledger) claim(vetoes []*veto) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, v := range vetoes {
		v.claimed = true
	}
}

// suspend keeps a call's refusals for the call that brings the input it asked for.
func (l *ledger) suspend(c *call) {
	l.end(c, false, "")
	l.mu.Lock()
	defer l.mu.Unlock()
	l.suspended[c.tool] = c
}

// detach lets a call run on as a task.
func (l *ledger) detach(c *call, task object) {
	l.mu.Lock()
	c.task = task.get("taskId").text()
	l.tasks[c.task] = c
	l.mu.Unlock()
	l.taskStatus(task)
}

// taskStatus ends the call of a task that has ended.
func (l *ledger) taskStatus(task object) {
	id, status := task.get("taskId").text(), task.get("status").text()
	if status != "completed" && status != "failed" && status != "cancelled" {
		return
	}
	l.mu.Lock()
	c := l.tasks[id]
	l.mu.Unlock()
	if c != nil {
		l.end(c, status != "completed", "")
	}
}
