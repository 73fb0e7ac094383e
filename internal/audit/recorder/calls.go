package recorder

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"ksupervise/diag"
	"ksupervise/internal/audit"
)

const (
	maxFlying = 1024
	// maxNamed is how many of the newest calls in flight a record names.
	maxNamed = 32
	// hashingWait is how long the answer to a tool call waits for the hashes of its files.
	hashingWait = 10 * time.Second

	// minHashedText is the length from which an argument gets a hash of its own. A
	// shorter text, such as a password, could be guessed from it.
	minHashedText = 32
	maxArguments  = 16
	maxName       = 256
)

// calls numbers the MCP tool calls of a run, and knows which are in flight.
type calls struct {
	last    int
	flying  []call // oldest first
	numbers []int  // those that a record made now names; never changed in place
	member  fields // the same, as that record's "calls" member
}

type call struct {
	number    int
	requestID string
}

// recordCall logs the start or end of a tool call. At the end it first waits for the hashes
// of the call's files, so that they are taken before the client learns of those files.
func (w *Writer) recordCall(e *diag.Event) error {
	var arguments fields
	if e.Op == "end" {
		select {
		case <-w.tracker.EndOfCall():
		case <-w.hurry:
		case <-time.After(hashingWait):
		}
	} else if e.Arguments != "" {
		arguments = arguments.arguments(e.Arguments)
	}
	return w.foreground(func() {
		f := w.scratch[:0].text("op", string(e.Op)).count("call", w.calls.note(e)).text("tool", e.Tool).text("requestId", e.RequestID)
		w.add(e.Kind, e.Time, append(f.text("code", e.Code).flag("failed", e.Failed), arguments...))
		if e.Op == "end" {
			_ = w.checkpoint() // kept in w.err
		}
	})
}

// arguments appends the hash of a call's arguments as they were sent, and the hash of each
// long text among them. That of a script given inline is thus the hash of its file.
func (f fields) arguments(text string) fields {
	f = f.text("argumentsSha256", string(hashOf(text)))
	var values map[string]json.RawMessage
	_ = json.Unmarshal([]byte(text), &values) // what is no object has no parts
	var long []audit.Argument
	for _, name := range slices.Sorted(maps.Keys(values)) {
		var value string
		if len(long) < maxArguments && len(name) <= maxName && json.Unmarshal(values[name], &value) == nil && len(value) >= minHashedText {
			long = append(long, audit.Argument{Name: audit.Text(name), Size: len(value), SHA256: hashOf(value)})
		}
	}
	if len(long) == 0 {
		return f
	}
	list, _ := json.Marshal(long) // texts and numbers always encode
	return append(f.name("arguments"), list...)
}

func hashOf(text string) audit.Text {
	sum := sha256.Sum256([]byte(text))
	return audit.Text(hex.EncodeToString(sum[:]))
}

// note returns the number of the call that e starts or ends.
func (c *calls) note(e *diag.Event) (number int) {
	id := e.RequestID[:min(len(e.RequestID), maxName)]
	if i := slices.IndexFunc(c.flying, func(f call) bool { return f.requestID == id }); i >= 0 && e.Op == "end" {
		number = c.flying[i].number
		c.flying = slices.Delete(c.flying, i, i+1)
	} else {
		c.last++
		number = c.last
	}
	if e.Op == "start" {
		c.flying = append(slices.Delete(c.flying, 0, max(0, len(c.flying)+1-maxFlying)), call{number, id})
	}
	c.numbers = nil
	for _, f := range c.flying[max(0, len(c.flying)-maxNamed):] {
		c.numbers = append(c.numbers, f.number)
	}
	c.member = c.member[:0].numbers("calls", c.numbers)
	return number
}
