//go:build field

package agents

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
)

type object = map[string]any

// A step is a tool call that the scripted model asks for.
type step struct {
	server, tool string // server is empty for a tool of the agent's own
	arguments    object
	// before, if set, is called before the model asks for the step.
	before func()
}

// modelKey is the only key that the model takes.
const modelKey = "sk-scripted-key-7731"

// A model plays a model API on loopback. It asks for its steps in turn, and keeps what it is told of each.
type model struct {
	url string

	mu      sync.Mutex // guards the rest
	steps   []step
	results map[string]string // as JSON, by call id
	history int               // how many results the last request with tools has held
}

func startModel(t *testing.T, steps []step) *model {
	m := &model{steps: steps, results: map[string]string{}}
	routes := http.NewServeMux()
	routes.HandleFunc("POST /v1/messages", m.anthropic)
	routes.HandleFunc("POST /v1/responses", m.openAI)
	routes.HandleFunc("POST /v1/chat/completions", m.chat)
	routes.HandleFunc("POST /v1beta/models/", m.gemini)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if key := cmp.Or(r.Header.Get("Authorization"), r.Header.Get("X-Api-Key"), r.Header.Get("X-Goog-Api-Key")); strings.TrimPrefix(key, "Bearer ") != modelKey {
			http.Error(w, "wrong key", http.StatusUnauthorized)
			return
		}
		routes.ServeHTTP(w, r)
	}))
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

// then adds steps.
func (m *model) then(steps ...step) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.steps = append(m.steps, steps...)
}

// remembered returns how many results the agent's conversation holds.
func (m *model) remembered() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.history
}

// next takes the results in a request, and returns the first step that has none, or nil.
// A request without tools asks for something else, such as a title.
func (m *model) next(results map[string]json.RawMessage, tools int) (next *step, id string) {
	if tools == 0 {
		return nil, ""
	}
	m.mu.Lock()
	delete(results, "")
	m.history = len(results)
	for id, result := range results {
		m.results[id] = string(result)
	}
	for i, s := range m.steps {
		if _, done := m.results[callID(i)]; !done {
			next, id, m.steps[i].before = &s, callID(i), nil
			break
		}
	}
	m.mu.Unlock()
	if next != nil && next.before != nil {
		next.before()
	}
	return next, id
}

// name returns the tool's name in an API in which that of a server's tool has this format.
func (s *step) name(format string) string {
	if s.server == "" {
		return s.tool
	}
	return fmt.Sprintf(format, s.server, s.tool)
}

func sendEvents(w http.ResponseWriter, events ...object) {
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range events {
		if event["type"] != nil {
			fmt.Fprintf(w, "event: %s\n", event["type"])
		}
		fmt.Fprintf(w, "data: %s\n\n", asJSON(event))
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
	if s, id := m.next(results, len(request.Tools)); s != nil {
		block = object{"type": "tool_use", "id": id, "name": s.name("mcp__%s__%s"), "input": object{}}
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
		Tools []any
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
	if s, id := m.next(results, len(request.Tools)); s != nil {
		item = object{"type": "function_call", "call_id": id, "name": s.tool, "arguments": asJSON(s.arguments)}
		if s.server != "" {
			item["namespace"] = "mcp__" + s.server
		}
	}
	response := object{"id": fmt.Sprint("resp_", len(request.Input))}
	sendEvents(w,
		object{"type": "response.created", "response": response},
		object{"type": "response.output_item.done", "item": item},
		object{"type": "response.completed", "response": response})
}

// chat answers a request to the Chat Completions API.
func (m *model) chat(w http.ResponseWriter, r *http.Request) {
	var request struct {
		Messages []struct {
			ID      string `json:"tool_call_id"`
			Content json.RawMessage
		}
		Tools []any
	}
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	results := map[string]json.RawMessage{}
	for _, message := range request.Messages {
		results[message.ID] = message.Content
	}
	delta, stop := object{"content": "Finished."}, "stop"
	if s, id := m.next(results, len(request.Tools)); s != nil {
		call := object{"index": 0, "id": id, "type": "function", "function": object{"name": s.name("%s_%s"), "arguments": asJSON(s.arguments)}}
		delta, stop = object{"tool_calls": []any{call}}, "tool_calls"
	}
	sendEvents(w, object{"choices": []any{object{"index": 0, "delta": delta, "finish_reason": stop}}})
}

// gemini answers a request to Google's API.
func (m *model) gemini(w http.ResponseWriter, r *http.Request) {
	var request struct {
		Contents []struct {
			Parts []struct {
				FunctionResponse struct {
					ID       string
					Response json.RawMessage
				}
			}
		}
		Tools []any
	}
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	results := map[string]json.RawMessage{}
	for _, content := range request.Contents {
		for _, part := range content.Parts {
			results[part.FunctionResponse.ID] = part.FunctionResponse.Response
		}
	}
	part := object{"text": "Finished."}
	if s, id := m.next(results, len(request.Tools)); s != nil {
		part = object{"functionCall": object{"id": id, "name": s.name("mcp_%s_%s"), "args": s.arguments}}
	}
	sendEvents(w, object{"candidates": []any{object{"content": object{"role": "model", "parts": []any{part}}, "finishReason": "STOP"}}})
}
