package recorder

import (
	"encoding/json"
	"maps"
	"slices"

	"ksupervise/diag"
	"ksupervise/internal/audit"
)

const (
	// minHashedText is the length from which an argument gets a hash of its own. A
	// shorter text, such as a password, could be guessed from it.
	minHashedText = 32
	maxArguments  = 16
	maxName       = 256
)

// recordCall logs the start or end of a tool call, once the tracker has logged all that belongs before it.
func (w *Writer) recordCall(e *diag.Event) error {
	if e.Op == diag.OpClaim {
		return w.foreground(func() {
			if number := w.calls.claim(e); number != 0 && len(w.calls.flying) > 1 {
				f := w.scratch[:0].text("op", string(e.Op)).count("call", number).count("pid", e.Helper).text("path", e.Path)
				w.add(e.Kind, e.Time, f.flag("reported", true))
			}
		})
	}
	var arguments fields
	if e.Op == diag.OpStart && e.Arguments != "" {
		arguments = arguments.arguments(e.Arguments)
	}
	return w.tracker.AtCall(e.Op, func() error {
		return w.foreground(func() {
			w.writeLastChange()
			f := w.scratch[:0].count("pid", e.PID).text("op", string(e.Op)).count("call", w.calls.note(e)).text("tool", e.Tool).text("requestId", e.RequestID)
			w.add(e.Kind, e.Time, append(f.text("code", e.Code).flag("failed", e.Failed), arguments...))
			if e.Op == diag.OpEnd {
				_ = w.checkpoint() // kept in w.err
			}
		})
	})
}

// arguments appends the hash of a call's arguments as they were sent, and the hash of each
// long text among them. That of a script given inline is thus the hash of its file.
func (f fields) arguments(text string) fields {
	f = f.text("argumentsSha256", string(audit.HashOf([]byte(text))))
	var values map[string]json.RawMessage
	_ = json.Unmarshal([]byte(text), &values) // what is no object has no parts
	var long []audit.Argument
	for _, name := range slices.Sorted(maps.Keys(values)) {
		var value string
		if len(long) < maxArguments && len(name) <= maxName && json.Unmarshal(values[name], &value) == nil && len(value) >= minHashedText {
			long = append(long, audit.Argument{Name: audit.Text(name), Size: len(value), SHA256: audit.HashOf([]byte(value))})
		}
	}
	if len(long) == 0 {
		return f
	}
	list, _ := json.Marshal(long) // texts and numbers always encode
	return append(f.name("arguments"), list...)
}
