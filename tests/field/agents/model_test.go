//go:build field

package agents

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
)

type object = map[string]any

// A step is a tool call that the scripted model asks for.
type step struct {
	server, tool string
	arguments    object
}

// A model plays a model API on loopback. It asks for its steps in turn, and keeps what it is told of each.
type model struct {
	url   string
	steps []step

	mu      sync.Mutex
	results map[string]string // as JSON, by call id; guarded by mu
}

func startModel(t *testing.T, steps []step) *model {
	m := &model{steps: steps, results: map[string]string{}}
	routes := http.NewServeMux()
	routes.HandleFunc("POST /v1/messages", m.anthropic)
	routes.HandleFunc("POST /v1/responses", m.openAI)
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	m.url = server.URL
	return m
}

func callID(step int) string { return fmt.Sprint("call_", step) }

// result returns what the model was sent as the result of a step.
func (m *model) result(step int) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.results[callID(step)]
}

// next takes the results in a request, and returns the first step that has none, or nil.
func (m *model) next(results map[string]json.RawMessage) (*step, string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for id, result := range results {
		m.results[id] = string(result)
	}
	for i := range m.steps {
		if _, done := m.results[callID(i)]; !done {
			return &m.steps[i], callID(i)
		}
	}
	return nil, ""
}

func sendEvents(w http.ResponseWriter, events ...object) {
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range events {
		fmt.Fprintf(w, "event: %s\ndata: %s\n\n", event["type"], asJSON(event))
	}
}

func asJSON(value any) string {
	text, _ := json.Marshal(value) // only maps, slices and strings
	return string(text)
}

// anthropic answers a request to the Messages API.
func (m *model) anthropic(w http.ResponseWriter, r *http.Request) {
	var request struct {
		Messages []struct{ Content json.RawMessage }
		Tools    []struct{ Name string }
	}
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	results := map[string]json.RawMessage{}
	for _, message := range request.Messages {
		var blocks []struct {
			ID      string `json:"tool_use_id"`
			Content json.RawMessage
		}
		_ = json.Unmarshal(message.Content, &blocks) // plain text has no blocks
		for _, block := range blocks {
			results[block.ID] = block.Content
		}
	}
	block, delta, stop := object{"type": "text", "text": ""}, object{"type": "text_delta", "text": "Finished."}, "end_turn"
	if s, id := m.next(results); s != nil && len(request.Tools) > 0 {
		block = object{"type": "tool_use", "id": id, "name": "mcp__" + s.server + "__" + s.tool, "input": object{}}
		delta, stop = object{"type": "input_json_delta", "partial_json": asJSON(s.arguments)}, "tool_use"
	}
	usage := object{"input_tokens": 1, "output_tokens": 1}
	sendEvents(w,
		object{"type": "message_start", "message": object{"id": fmt.Sprint("msg_", len(request.Messages)), "type": "message", "role": "assistant", "model": "scripted", "content": []any{}, "usage": usage}},
		object{"type": "content_block_start", "index": 0, "content_block": block},
		object{"type": "content_block_delta", "index": 0, "delta": delta},
		object{"type": "content_block_stop", "index": 0},
		object{"type": "message_delta", "delta": object{"stop_reason": stop}, "usage": usage},
		object{"type": "message_stop"})
}

// openAI answers a request to the Responses API.
func (m *model) openAI(w http.ResponseWriter, r *http.Request) {
	var request struct {
		Input []struct {
			ID     string `json:"call_id"`
			Output json.RawMessage
		}
	}
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	results := map[string]json.RawMessage{}
	for _, item := range request.Input {
		if item.Output != nil {
			results[item.ID] = item.Output
		}
	}
	item := object{"type": "message", "role": "assistant", "content": []any{object{"type": "output_text", "text": "Finished."}}}
	if s, id := m.next(results); s != nil {
		item = object{"type": "function_call", "call_id": id, "namespace": "mcp__" + s.server, "name": s.tool, "arguments": asJSON(s.arguments)}
	}
	response := object{"id": fmt.Sprint("resp_", len(request.Input))}
	sendEvents(w,
		object{"type": "response.created", "response": response},
		object{"type": "response.output_item.done", "item": item},
		object{"type": "response.completed", "response": response})
}
