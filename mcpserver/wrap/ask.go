package wrap

import (
	"crypto/rand"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"ksupervise/diag"
)

// With Config.Grant, a call that fails for want of a grant is not answered at once. The client is asked whether
// to give that grant. If it accepts, the call is made again; otherwise it gets the answer that was held back.
//
// Before revision 2026-07-28 the question is a request of ours, elicitation/create. Since then it is
// an interim result, and the client sends the call again with its answer.

const (
	// questionPrefix starts the id of a question. The rest is random, so that the server cannot
	// put a harmless question of its own under that id and have the answer count for ours.
	questionPrefix = "ksupervise-ask-"
	// inputName is the name of our question among the inputRequests of an interim result.
	inputName    = "ksupervise-grant"
	maxQuestions = 64
)

// A question is one that the client has yet to answer.
type question struct {
	id     string
	grant  diag.Grant
	call   *request
	answer message // to the call, held back
}

type questions struct {
	mu        sync.Mutex // guards the rest
	canElicit bool       // the client has said so in initialize
	open      []*question
	settled   map[diag.Grant]bool // accepted or declined, and not to be asked about again
}

// showsForms reports whether a client with these capabilities can put a form to its user.
func showsForms(capabilities value) bool {
	modes := capabilities.object().get("elicitation")
	return modes.starts('{') && (modes.object().get("form") != nil || modes.object().get("url") == nil)
}

// add enters a question, unless it is not to be asked.
func (qs *questions) add(q *question) bool {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	able := qs.canElicit
	if q.call.since2026 {
		able = showsForms(q.call.message.params().get("_meta").object().get("io.modelcontextprotocol/clientCapabilities"))
		if len(qs.open) == maxQuestions { // such a client may drop a question without a word
			qs.open = qs.open[1:]
		}
	}
	if !able || qs.settled[q.grant] || len(qs.open) == maxQuestions {
		return false
	}
	qs.open = append(qs.open, q)
	return true
}

// take removes and returns the first open question that fits, or nil.
func (qs *questions) take(fits func(*question) bool) *question {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	i := slices.IndexFunc(qs.open, fits)
	if i < 0 {
		return nil
	}
	q := qs.open[i]
	qs.open = slices.Delete(qs.open, i, i+1)
	return q
}

func (qs *questions) settle(g diag.Grant) {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	if qs.settled == nil {
		qs.settled = map[diag.Grant]bool{}
	}
	qs.settled[g] = true
}

// askAbout takes the answer to a request. It reports whether it has held that back, and asked the client instead.
func (r *Relay) askAbout(call *request, answer message) bool {
	if call.method != "tools/call" || answer.get("result").object().get("content") == nil { // a task's result comes too late for this
		return false
	}
	refusal := r.tracker.grantable(call.call)
	if refusal == nil {
		return false
	}
	q := &question{id: questionPrefix + rand.Text(), grant: refusal.Grant, call: call, answer: answer}
	if !r.questions.add(q) {
		return false
	}
	ask := object{}.with("method", encode("elicitation/create")).with("params", form(call.call.tool, refusal))
	m := object{}.with("jsonrpc", encode("2.0"))
	if call.since2026 {
		m = m.with("id", call.id).with("result", object{}.with("resultType", encode("input_required")).
			with("inputRequests", object{}.with(inputName, ask.value()).value()).with("requestState", encode(q.id)).value())
	} else {
		m = append(m.with("id", encode(q.id)), ask...)
	}
	r.client.put(message{m}.line())
	return true
}

// form returns the question. It has a required field with no default, since some clients accept an empty form by themselves.
func form(tool string, refusal *diag.Event) value {
	wish := map[string]string{"read": "read", "write": "read and change", "allow-connect": "connect to"}[refusal.Grant.Setting]
	text := fmt.Sprintf("ksupervise refused %s access to %s during a call of %s. May this server %s %s until it ends? The call is then made again.",
		filepath.Base(refusal.Exe), refusal.Path+refusal.Address, tool, wish, refusal.Grant.Value)
	if refusal.Kind == diag.Net {
		text += " It was refused because " + refusal.Reason + "."
	}
	type fields = map[string]any
	return encode(fields{"message": diag.Printable(text), "requestedSchema": fields{
		"type": "object", "required": []string{"allow"},
		"properties": fields{
			"allow":  fields{"type": "boolean", "title": diag.Printable("Allow " + refusal.Grant.Flag())},
			"reason": fields{"type": "string", "title": "Why, for the audit log"},
		},
	}})
}

// takeAnswer sees each message of the client's. It reports whether that was meant for us, and not for the server.
func (r *Relay) takeAnswer(m message) bool {
	named := func(id string) *question { return r.questions.take(func(q *question) bool { return q.id == id }) }
	switch method := m.method(); {
	case method == "initialize":
		r.questions.mu.Lock()
		defer r.questions.mu.Unlock()
		r.questions.canElicit = showsForms(m.params().get("capabilities"))
	case method == "notifications/cancelled":
		id := idKey(m.params().get("requestId"))
		q := r.questions.take(func(q *question) bool { return !q.call.since2026 && idKey(q.call.id) == id })
		if q != nil {
			r.client.put([]byte(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":"` + q.id + "\"}}\n"))
		}
		return q != nil
	case m.isResponse() && strings.HasPrefix(m.id().text(), questionPrefix):
		if q := named(m.id().text()); q != nil {
			r.conclude(q, m.get("result").object(), q.call.id)
		}
		return true
	case method == "tools/call" && m.isRequest() && strings.HasPrefix(m.params().get("requestState").text(), questionPrefix):
		if q := named(m.params().get("requestState").text()); q != nil {
			r.conclude(q, m.params().get("inputResponses").object().get(inputName).object(), m.id())
		} else {
			r.client.put(failure(m.id(), invalidRequest, "that question is no longer open; make the call anew").line())
		}
		return true
	}
	return false
}

// conclude acts on the client's reply to a question. The call now has the given id.
func (r *Relay) conclude(q *question, reply object, id value) {
	action, content := reply.get("action").text(), reply.get("content").object()
	outcome := "the client did not accept it."
	if action == "accept" || action == "decline" {
		r.questions.settle(q.grant)
	}
	if action == "accept" && content.get("allow").is("true") {
		why := strings.TrimSpace(content.get("reason").text())
		if why == "" {
			why = "a call of " + q.call.call.tool + " needed it"
		}
		err := r.config.Grant(q.grant, why)
		if err == nil {
			again := message{q.call.message.with("id", id)}
			r.forward(again, again.line(), nil)
			return
		}
		outcome = "the client accepted it, but it could not be given: " + err.Error() + "."
	}
	result := q.answer.get("result").object()
	note := textItem(diag.Printable(NotePrefix + " " + q.grant.Flag() + " was asked for, and " + outcome))
	result = result.with("content", array(append(result.get("content").items(), note)))
	r.client.put(message{q.answer.with("id", id).with("result", result.value())}.line())
}
