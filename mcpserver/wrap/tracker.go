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
	id        value
	serial    int
	method    string
	since2026 bool    // of protocol 2026-07-28 or later
	call      *call   // for tools/call and tasks/result
	task      string  // the task that it asks about
	batch     *batch  // if it came in one
	message   message // of a tools/call, which may have to be sent again
}

// A call is one run of a tool. If it becomes a task, it outlives its request.
type call struct {
	id        value
	tool      string
	arguments value

	// The tracker's mu guards these.
	task             string // its id, once it is one
	refusals, probes []*attempt
	checks           []*attempt // the server has asked about these paths, and been told of a grant
	cause            *attempt   // why it has failed, if the sandbox is why
}

// An attempt is a refusal or a probe that one or more calls may have caused.
type attempt struct {
	diag.Event
	overlapping bool // other calls were running
	claimed     bool // the server has reported it for one of them; guarded by the tracker's mu
}

// A tracker knows which requests await an answer, which tool calls are running, and what was refused while they ran.
type tracker struct {
	record func(diag.Event) error // never called with mu held

	mu            sync.Mutex            // guards the rest
	pending       map[string][]*request // by idKey; more than one only if the client reuses an id
	serial        int
	running       map[*call]bool
	tasks         map[string]*call // by task id
	awaitingInput map[string]*call // by tool: it has asked for input, and will be called again
	cancelled     time.Time        // when a call was last cancelled
	last          *diag.Event      // the latest refusal; a probe only if there has been no refusal
}

func newTracker(record func(diag.Event) error) *tracker {
	return &tracker{
		record: record, pending: map[string][]*request{}, running: map[*call]bool{},
		tasks: map[string]*call{}, awaitingInput: map[string]*call{},
	}
}

// observe gives a refusal, or a probe that may explain a failure, to every running call.
func (t *tracker) observe(e diag.Event) {
	hidden := e.MayExplainFailure()
	onlyProposes := e.Decision != diag.Deny && !hidden
	if onlyProposes && !e.Grant.WhileRunning() {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if onlyProposes {
		for c := range t.running {
			c.checks = keep(c.checks, &attempt{Event: e})
		}
		return
	}
	a := &attempt{Event: e, overlapping: len(t.running) > 1 || time.Since(t.cancelled) < afterCancel}
	if !hidden || t.last == nil || t.last.Decision == diag.Probe {
		t.last = &a.Event
	}
	for c := range t.running {
		if hidden {
			c.probes = keep(c.probes, a)
		} else {
			c.refusals = keep(c.refusals, a)
		}
	}
}

// keep adds an attempt to a list, unless it repeats one.
func keep(list []*attempt, a *attempt) []*attempt {
	repeats := func(old *attempt) bool {
		return !old.claimed && old.Op == a.Op && old.Path == a.Path && old.Address == a.Address && old.Reason == a.Reason
	}
	if slices.ContainsFunc(list, repeats) {
		return list
	}
	if len(list) == maxKept {
		list = slices.Delete(list, 0, 1)
	}
	return append(list, a)
}

// lastRefusal returns sentences that may say why the server has ended.
func (t *tracker) lastRefusal() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.last == nil {
		return ""
	}
	return " The sandbox's last refusal: " + sentence(t.last)
}

// open enters a request, and records the start of a tool call.
func (t *tracker) open(m message, b *batch) (*request, error) {
	params := m.params()
	q := &request{id: slices.Clone(m.id()), method: m.method(), task: params.get("taskId").text(), batch: b}
	q.since2026 = m.since2026()
	if q.method == "tools/call" {
		q.message, q.call = m, &call{id: q.id, tool: params.get("name").text(), arguments: params.get("arguments")}
		if err := t.record(q.call.event("start")); err != nil {
			return nil, err
		}
		if q.id == nil {
			return q, t.record(q.call.event("end")) // no answer will say when it really ends
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if c := q.call; c != nil {
		t.running[c] = true
		if before := t.awaitingInput[c.tool]; before != nil && (params.get("inputResponses") != nil || params.get("requestState") != nil) {
			c.refusals, c.probes = before.refusals, before.probes
			delete(t.awaitingInput, c.tool)
		}
	} else if q.method == "tasks/result" {
		q.call = t.tasks[q.task]
	}
	t.serial++
	q.serial = t.serial
	t.pending[idKey(q.id)] = append(t.pending[idKey(q.id)], q)
	return q, nil
}

func (c *call) event(op string) diag.Event {
	return diag.Event{Kind: diag.MCPCall, Time: time.Now(), Op: diag.Op(op), Tool: c.tool, RequestID: string(c.id), Arguments: string(c.arguments)}
}

func (t *tracker) isPending(id value) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.pending[idKey(id)] != nil
}

func (t *tracker) pendingRequests() []*request {
	t.mu.Lock()
	defer t.mu.Unlock()
	all := slices.Concat(slices.Collect(maps.Values(t.pending))...)
	slices.SortFunc(all, func(a, b *request) int { return cmp.Compare(a.serial, b.serial) })
	return all
}

// take returns a request that from now on is not pending, or nil.
func (t *tracker) take(id value) *request {
	t.mu.Lock()
	defer t.mu.Unlock()
	key := idKey(id)
	same := t.pending[key]
	if same == nil {
		return nil
	}
	if t.pending[key] = same[1:]; len(same) == 1 {
		delete(t.pending, key)
	}
	return same[0]
}

// cancel ends a request that will get no answer from the server. It returns nil if none is pending.
func (t *tracker) cancel(id value) *request {
	q := t.take(id)
	if q != nil && q.method == "tools/call" {
		t.endCancelled(q.call)
	}
	return q
}

// endCancelled records the end of a call that the client has given up, and that may run on for a while.
func (t *tracker) endCancelled(c *call) {
	t.mu.Lock()
	t.cancelled = time.Now()
	t.mu.Unlock()
	t.end(c, true, "")
}

// end records the end of a call, once. Code is a refusal that the server reported itself.
func (t *tracker) end(c *call, failed bool, code string) {
	t.mu.Lock()
	running := t.running[c]
	delete(t.running, c)
	if len(c.refusals)+len(c.probes) == 0 && t.tasks[c.task] == c {
		delete(t.tasks, c.task) // its result needs no patch
	}
	t.mu.Unlock()
	if running {
		e := c.event("end")
		e.Failed, e.Code, e.Reported = failed, code, code != ""
		_ = t.record(e) // the call has been made; a log that cannot be written stops the run
	}
}

func (t *tracker) endAll() {
	t.mu.Lock()
	calls := slices.Collect(maps.Keys(t.running))
	t.mu.Unlock()
	for _, c := range calls {
		t.end(c, true, "")
	}
}

// attemptsOf returns what was refused while a call ran, except what another call is known to have caused.
func (t *tracker) attemptsOf(c *call) (refusals, probes []*attempt) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(c.refusals), func(a *attempt) bool { return a.claimed }), slices.Clone(c.probes)
}

// claim marks attempts that the server has reported for one call, so that they are not blamed on others.
func (t *tracker) claim(attempts []*attempt) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, a := range attempts {
		a.claimed = true
	}
}

// blame notes that the first of these attempts, if there is one, made a call fail.
func (t *tracker) blame(c *call, causes []*attempt) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(causes) > 0 {
		c.cause = causes[0]
	}
}

// grantable returns the refusal that made a call fail, if a grant would mend it. The event is one that the
// supervisor has seen itself: what a server reports counts only if the supervisor has proposed the same grant.
func (t *tracker) grantable(c *call) *diag.Event {
	t.mu.Lock()
	defer t.mu.Unlock()
	if c.cause == nil || !c.cause.Grant.WhileRunning() || c.cause.Op == diag.OpExec { // a granted program cannot be run
		return nil
	}
	for _, a := range slices.Concat([]*attempt{c.cause}, c.refusals, c.probes, c.checks) {
		if !a.Reported && a.Grant == c.cause.Grant {
			return &a.Event
		}
	}
	return nil
}

// awaitInput keeps a call's refusals for the call that brings the input it asked for.
func (t *tracker) awaitInput(c *call) {
	t.end(c, false, "")
	t.mu.Lock()
	defer t.mu.Unlock()
	t.awaitingInput[c.tool] = c
}

// continueAsTask lets a call run on after its request has been answered.
func (t *tracker) continueAsTask(c *call, task string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	c.task = task
	t.tasks[task] = c
}

// callOfTask returns nil if the task is unknown, or has ended with nothing to explain.
func (t *tracker) callOfTask(task string) *call {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.tasks[task]
}
