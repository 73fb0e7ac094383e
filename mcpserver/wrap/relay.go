// Package wrap stands between an MCP client and any stdio server. It states
// the sandbox's constraints, records each tool call, and puts what the
// supervisor refused into the result of the call that was running.
//
// It enforces nothing: that is the supervisor's job. What a server says about
// itself is relayed, not checked.
package wrap

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"ksupervise/diag"
)

// maxNoise is how many lines that are no messages are shown.
const maxNoise = 20

// Config connects a Relay.
type Config struct {
	Sandbox    Sandbox
	FromClient io.Reader
	ToClient   io.Writer
	FromServer io.Reader
	ToServer   io.WriteCloser
	// Record is given the start and the end of each tool call. A call whose start it rejects is not made.
	Record func(diag.Event) error
	// Warn tells the user of a fault in the server's output. It is not called after Drain, or from two goroutines.
	Warn func(text string)
	// Grant, if set, has the client asked whether to allow what made a call fail. It is called if the client accepts.
	Grant func(g diag.Grant, why string) error
	// Poll, if set, is called before each message is handled, for an owner who must fetch the events for Observe.
	Poll func()

	// stallLimit is how long a client may take no output once it has closed its
	// side or the server has ended. Zero means ten seconds.
	stallLimit time.Duration
}

// A Relay carries the messages of one client and one server.
type Relay struct {
	config         Config
	client, server *outbox
	tracker        *tracker
	drained        chan struct{} // closed at the end of the server's output
	noise          int           // belongs to the goroutine that reads the server
	announced      atomic.Bool   // the server states the constraints itself
	since2026      atomic.Bool   // the client speaks revision 2026-07-28 or later
	outputRules    sync.Map      // an outputRule for each tool that has been listed, by name
	questions      questions

	// admitting is held while a line of the client's is entered in the tracker and
	// the log, and while the pending requests are failed. It guards gone.
	admitting sync.Mutex
	gone      bool
}

// Start begins to relay. End it with Drain and Flush.
func Start(config Config) *Relay {
	config.stallLimit = cmp.Or(config.stallLimit, 10*time.Second)
	if config.Poll == nil {
		config.Poll = func() {}
	}
	r := &Relay{
		config: config, client: newOutbox(config.ToClient), server: newOutbox(config.ToServer),
		tracker: newTracker(config.Record), drained: make(chan struct{}),
	}
	go func() {
		readLines(config.FromClient, r.fromClient, func(o *skimmer) { r.rejectClient(o, invalidRequest, tooLong) })
		r.server.close()
		r.client.await(config.stallLimit) // if the client also stops reading, drop its output, or the server could never finish
	}()
	go func() {
		defer close(r.drained)
		readLines(config.FromServer, r.fromServer, func(o *skimmer) {
			r.warn("a line from the server " + tooLong)
			r.rejectServer(o, tooLong)
		})
		r.serverGone()
	}()
	go func() {
		<-r.client.done
		r.server.close()
	}()
	go func() {
		<-r.server.done
		_ = config.ToServer.Close()
	}()
	return r
}

// Observe takes the supervisor's events. It never waits for client, server or log.
// An event must be given before the process that caused it runs on.
func (r *Relay) Observe(e diag.Event) { r.tracker.observe(e) }

// Drain is called when the server has ended. It returns when the server's
// output has been read and every call's end recorded, whatever the client does.
func (r *Relay) Drain() {
	r.client.stopWaiting()
	<-r.drained
}

// Flush, after Drain, waits for the client to take the rest. It returns false if the client has stopped reading.
func (r *Relay) Flush() bool {
	r.client.close()
	return r.client.await(r.config.stallLimit)
}

// Why a line is not relayed.
const (
	tooLong   = "is larger than the limit of 64 MiB" // maxLine
	malformed = "is not valid JSON-RPC"
)

func (r *Relay) fromClient(line []byte) {
	line = bytes.TrimPrefix(line, []byte("\uFEFF"))
	whole := parse(line)
	r.config.Poll()
	switch m, items := (message{whole.object()}), whole.items(); {
	case m.valid() && r.config.Grant != nil && r.takeAnswer(m):
	case m.valid():
		r.forward(m, line, nil)
	case len(items) > 0:
		r.batchFromClient(line, items)
	case whole == nil:
		r.rejectClient(skim(line), parseError, malformed)
	default:
		r.rejectClient(skim(line), invalidRequest, malformed)
	}
}

// forward sends the server the line that holds one message of the client's.
func (r *Relay) forward(m message, line []byte, b *batch) {
	if err := r.admit(m, b); err != nil {
		if m.isRequest() {
			r.respond(b, m.id(), failure(m.id(), internalError, err.Error()).value())
		}
	} else if !r.server.put(line) && m.isRequest() {
		r.fail(m.id(), "the server has stopped reading")
	}
}

// admit enters a message in the tracker and the log, before the server sees it.
func (r *Relay) admit(m message, b *batch) error {
	r.admitting.Lock()
	defer r.admitting.Unlock()
	switch {
	case r.gone:
		return fmt.Errorf("the server has ended.%s", r.tracker.lastRefusal())
	case m.isRequest() || m.method() == "tools/call": // a lax server runs a call that has no id
		q, err := r.tracker.open(m, b)
		if err != nil {
			return fmt.Errorf("the call was not made, because it could not be recorded: %w", err)
		}
		r.since2026.Store(q.since2026)
	case m.method() == "notifications/cancelled":
		if q := r.tracker.cancel(m.params().get("requestId")); q != nil {
			r.respond(q.batch, q.id, nil)
		}
	}
	return nil
}

// failureWithoutID is the error for a line in which no request can be found.
func (r *Relay) failureWithoutID(code int, text string) message {
	m := failure(nil, code, text)
	if r.since2026.Load() {
		m.object = m.without("id") // earlier revisions have null
	}
	return m
}

// rejectClient answers for a line that the server will not see.
func (r *Relay) rejectClient(o *skimmer, code int, why string) {
	all := o.messages()
	for _, m := range all {
		if m.isResponse() {
			r.server.put(failure(m.id(), internalError, "the client's answer "+why).line())
		} else if m.isRequest() {
			r.client.put(failure(m.id(), code, "the request "+why).line())
		}
	}
	if len(all) == 0 {
		r.client.put(r.failureWithoutID(code, "the line "+why).line())
	}
}

func (r *Relay) fromServer(line []byte) {
	all, isArray := messages(line)
	if all == nil {
		r.handleNoise(line)
		return
	}
	r.config.Poll()
	var rest []message // what is not held back for a batch of the client's
	changed := false
	for _, m := range all {
		var q *request
		if m.isResponse() {
			q = r.tracker.take(m.id())
		}
		if patched := r.patch(q, m); patched != nil {
			m, changed = message{patched}, true
		}
		switch {
		case q != nil && q.batch != nil:
			r.respond(q.batch, q.id, m.value())
			changed = true
		case q != nil && r.config.Grant != nil && r.askAbout(q, m):
			changed = true
		default:
			rest = append(rest, m)
		}
	}
	switch {
	case !changed:
		r.client.put(line)
	case len(rest) == 0:
	case isArray:
		values := make([]value, len(rest))
		for i, m := range rest {
			values[i] = m.value()
		}
		r.client.put(append(array(values), '\n'))
	default:
		r.client.put(rest[0].line())
	}
}

// handleNoise reports a line of the server's that is not JSON-RPC, and does not relay it.
// If it was a broken answer, the client gets an error instead.
func (r *Relay) handleNoise(line []byte) {
	noise := line
	if start := bytes.IndexByte(line, '{'); start == 0 {
		r.rejectServer(skim(line), malformed)
	} else if start > 0 {
		// Text that was printed without a line end is on the same line as the next message.
		if all, _ := messages(line[start:]); len(all) == 1 && all[0].isResponse() && r.tracker.isPending(all[0].id()) {
			noise = line[:start]
			r.fromServer(line[start:])
		}
	}
	noise = bytes.TrimSpace(noise)
	r.warn("not JSON-RPC, so kept off stdout: " + diag.Printable(string(noise[:min(len(noise), 300)])))
}

// rejectServer answers for a line that the client will not see.
func (r *Relay) rejectServer(o *skimmer, why string) {
	for _, m := range o.messages() {
		if m.isResponse() {
			r.fail(m.id(), "the server's answer "+why)
		} else if m.isRequest() {
			// Waiting for room could deadlock: the server may read nothing until we have read more.
			r.server.offer(failure(m.id(), invalidRequest, "the request "+why).line())
		}
	}
}

func (r *Relay) warn(text string) {
	if r.noise++; r.noise <= maxNoise {
		r.config.Warn(text)
	} else if r.noise == maxNoise+1 {
		r.config.Warn("further faults in the server's output are not shown")
	}
}

// fail answers a request in the server's place, if it is still pending.
func (r *Relay) fail(id value, text string) {
	if q := r.tracker.take(id); q != nil {
		m := failure(id, internalError, text)
		if changed := r.patch(q, m); changed != nil {
			m.object = changed
		}
		r.respond(q.batch, id, m.value())
	}
}

func (r *Relay) serverGone() {
	r.server.close()
	r.admitting.Lock()
	defer r.admitting.Unlock()
	r.gone = true
	r.config.Poll()
	for _, q := range r.tracker.pendingRequests() {
		text := "the server ended before it answered."
		if q.call == nil {
			text += r.tracker.lastRefusal()
		}
		r.fail(q.id, text)
	}
	r.tracker.endAll()
}

// patch returns the patched form of a message of the server's, or nil to relay it as it is.
// If the message answers a pending request, that is q.
func (r *Relay) patch(q *request, m message) object {
	if q == nil {
		if method := m.method(); method == "notifications/tasks" || method == "notifications/tasks/status" {
			if state := r.taskChanged(m.params()); state != nil {
				return m.with("params", state.value())
			}
		}
		return nil
	}
	var result object
	switch q.method {
	case "initialize", "server/discover":
		if m.get("result").starts('{') {
			result = r.addInstructions(m.get("result").object())
		}
	case "tools/list":
		page := m.get("result").object()
		for _, step := range []func(object) object{r.addToolNotes, r.allowNotes} {
			if changed := step(page); changed != nil {
				page, result = changed, changed
			}
		}
	case "tools/call", "tasks/result":
		result = r.callAnswered(q, m)
	case "tasks/get", "tasks/cancel":
		result = r.taskAnswered(q, m)
	}
	if result == nil {
		return nil
	}
	return m.without("error").with("result", result.value())
}
