package relay

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"sync"
)

// An agent's own tools, such as the one that reads a file, run in the agent's process and have no output stream.
// Of a refusal they tell the model only "permission denied" or "not found". So the relay adds the explanation to the
// tool's result, on its way to the model. An agent sends its whole conversation with each request, so the same
// words go into the same result every time. Nothing else of a request is changed.

const (
	maxNotes = 64
	// noteLife is for how many requests a note waits for its result. Subagents send requests of their own meanwhile.
	noteLife = 8
	// recentResults is how many of a request's last results can get a new note.
	recentResults = 16
)

// A Note explains a refusal. It belongs to a tool call whose arguments or result hold one of the names.
type Note struct {
	Names []string
	Text  string
	age   int
}

type notebook struct {
	mu       sync.Mutex // guards the rest
	waiting  []Note
	attached map[string]string // texts by the id of a call
}

func (n *notebook) add(notes []Note) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.waiting = append(n.waiting, notes...)
	n.waiting = n.waiting[max(0, len(n.waiting)-maxNotes):]
}

// insert returns the request with the notes in its results.
func (n *notebook) insert(request []byte) []byte {
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(n.waiting)+len(n.attached) == 0 {
		return request
	}
	results := findResults(request)
	for _, r := range slices.Backward(results[max(0, len(results)-recentResults):]) {
		n.attach(r)
	}
	for i := range n.waiting {
		n.waiting[i].age++
	}
	n.waiting = slices.DeleteFunc(n.waiting, func(note Note) bool { return note.age >= noteLife })

	var changed []byte
	for _, r := range results {
		if before, after, found := bytes.Cut(request, r.raw); found && n.attached[r.id] != "" {
			changed, request = append(append(changed, before...), r.with(n.attached[r.id])...), after
		}
	}
	return append(changed, request...)
}

// attach gives a result the note that fits it best, such as that on a file rather than on its directory.
func (n *notebook) attach(r result) {
	if n.attached[r.id] != "" {
		return
	}
	text, longest := "", 0
	n.waiting = slices.DeleteFunc(n.waiting, func(note Note) (fits bool) {
		for _, name := range note.Names {
			if quoted := bytes.Trim(encode(name), `"`); bytes.Contains(r.raw, quoted) || bytes.Contains(r.call, quoted) {
				if fits = true; len(name) >= longest {
					text, longest = note.Text, len(name)
				}
			}
		}
		return fits
	})
	if text != "" && !bytes.Contains(r.raw, []byte("cli.sandbox-")) { // as when the MCP wrapper has explained it
		if n.attached == nil {
			n.attached = map[string]string{}
		}
		n.attached[r.id] = text
	}
}

// A result is that of a tool call, as it stands in a request.
type result struct {
	id        string
	raw, call json.RawMessage
}

// A part is any item of a conversation, in the APIs of Anthropic, OpenAI (both Chat Completions and Responses) or Gemini.
type part struct {
	ID         string `json:"id"`
	CallID     string `json:"call_id"`
	ToolUseID  string `json:"tool_use_id"`
	ToolCallID string `json:"tool_call_id"`
	Type       string `json:"type"`

	FunctionCall, FunctionResponse *struct{ ID string }

	Messages, Input, Contents, Content, Parts []json.RawMessage
	ToolCalls                                 []json.RawMessage `json:"tool_calls"`
}

// findResults returns the results in a request, in order.
func findResults(request []byte) (results []result) {
	calls := map[string]json.RawMessage{}
	var search func(raw json.RawMessage, depth int)
	search = func(raw json.RawMessage, depth int) {
		var p part
		_ = json.Unmarshal(raw, &p) // it skips a member of another type, such as content that is plain text
		id := cmp.Or(p.ToolUseID, p.ToolCallID)
		switch {
		case p.FunctionResponse != nil:
			id = cmp.Or(p.FunctionResponse.ID, string(raw))
		case p.FunctionCall != nil:
			calls[p.FunctionCall.ID] = raw
		case strings.HasSuffix(p.Type, "_output"):
			id = p.CallID
		case id == "":
			calls[cmp.Or(p.CallID, p.ID)] = raw
		}
		if id != "" {
			results = append(results, result{id, raw, calls[id]})
		} else if depth < 2 {
			for _, inner := range slices.Concat(p.Messages, p.Input, p.Contents, p.Content, p.Parts, p.ToolCalls) {
				search(inner, depth+1)
			}
		}
	}
	search(request, 0)
	return results
}

type object = map[string]json.RawMessage

// with returns the result with a note at its end.
func (r result) with(note string) []byte {
	var whole, inner, response object
	_ = json.Unmarshal(r.raw, &whole) // findResults has read it as an object
	if json.Unmarshal(whole["functionResponse"], &inner) == nil && json.Unmarshal(inner["response"], &response) == nil && response != nil {
		response["sandbox"] = encode(note)
		inner["response"] = encode(response)
		whole["functionResponse"] = encode(inner)
		return encode(whole)
	}
	member, kind := "content", "text"
	if whole["output"] != nil {
		member, kind = "output", "input_text"
	}
	var text string
	var items []json.RawMessage
	if json.Unmarshal(whole[member], &text) == nil {
		whole[member] = encode(text + "\n\n" + note)
	} else if json.Unmarshal(whole[member], &items) == nil {
		whole[member] = encode(append(items, encode(map[string]string{"type": kind, "text": note})))
	}
	return encode(whole)
}

func encode(v any) json.RawMessage {
	var b bytes.Buffer
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(v) // only strings, and JSON that has been parsed
	return bytes.TrimSpace(b.Bytes())
}
