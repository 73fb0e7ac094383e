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

	// admitting is held while a line of the client's is entered in the tracker and
	// the log, and while the pending requests are failed. It guards gone.
	admitting sync.Mutex
	gone      bool
}

// Start begins to relay. End it with Drain and Flush.
func Start(config Config) *Relay {
	config.stallLimit = cmp.Or(config.stallLimit, 10*time.Second)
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
	all, _ := messages(line)
	if all == nil {
		code := invalidRequest
		if parse(line) == nil {
			code = parseError
		}
		r.rejectClient(skim(line), code, malformed)
		return
	}
	admitted, err := r.admit(all)
	if err != nil {
		for _, m := range all {
			if m.isRequest() {
				r.tracker.cancel(m.id())
				r.client.put(failure(m.id(), internalError, err.Error()).line())
			}
		}
	} else if !r.server.put(line) {
		for _, q := range admitted {
			r.fail(q.id, "the server has stopped reading")
		}
	}
}

// admit enters the requests among the messages in the tracker and the log, before the server sees them.
func (r *Relay) admit(all []message) (admitted []*request, err error) {
	r.admitting.Lock()
	defer r.admitting.Unlock()
	if r.gone {
		return nil, fmt.Errorf("the server has ended.%s", r.tracker.lastRefusal())
	}
	for _, m := range all {
		switch {
		case m.isRequest() || m.method() == "tools/call": // a lax server runs a call that has no id
			q, err := r.tracker.open(m)
			if err != nil {
				return nil, fmt.Errorf("the call was not made, because it could not be recorded: %w", err)
			}
			admitted = append(admitted, q)
		case m.method() == "notifications/cancelled":
			r.tracker.cancel(m.params().get("requestId"))
		}
	}
	return admitted, nil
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
		r.client.put(failure(nil, code, "the line "+why).line())
	}
}

func (r *Relay) fromServer(line []byte) {
	all, batch := messages(line)
	if all == nil {
		r.handleNoise(line)
		return
	}
	patched := false
	for i, m := range all {
		if m.isResponse() {
			if changed := r.answer(m); changed != nil {
				all[i], patched = message{changed}, true
			}
		} else if m.method() == "notifications/tasks/status" {
			r.tracker.taskStatus(m.params())
		}
	}
	if patched && batch {
		values := make([]value, len(all))
		for i, m := range all {
			values[i] = m.value()
		}
		line = append(array(values), '\n')
	} else if patched {
		line = all[0].line()
	}
	r.client.put(line)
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
		r.client.put(m.line())
	}
}

func (r *Relay) serverGone() {
	r.server.close()
	r.admitting.Lock()
	defer r.admitting.Unlock()
	r.gone = true
	for _, q := range r.tracker.pendingRequests() {
		text := "the server ended before it answered."
		if q.call == nil {
			text += r.tracker.lastRefusal()
		}
		r.fail(q.id, text)
	}
	r.tracker.endAll()
}

// answer returns the patched form of a response, or nil to relay it as it is.
func (r *Relay) answer(m message) object {
	if q := r.tracker.take(m.id()); q != nil {
		return r.patch(q, m)
	}
	return nil
}

func (r *Relay) patch(q *request, m message) object {
	result := m.get("result").object()
	switch q.method {
	case "initialize", "server/discover":
		if m.get("result").starts('{') {
			result = r.addInstructions(result)
		}
	case "tools/list":
		result = r.addToolNotes(result)
	case "tools/call", "tasks/result":
		return r.conclude(q, m, result)
	case "tasks/get", "tasks/cancel":
		r.tracker.taskStatus(result)
		return nil
	default:
		return nil
	}
	if result == nil {
		return nil
	}
	return m.with("result", result.value())
}
