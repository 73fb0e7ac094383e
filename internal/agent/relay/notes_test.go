package relay

import (
	"encoding/json"
	"strings"
	"testing"
)

// conversations hold a call that names /o/v.txt and whose result does not, followed by another call.
var conversations = map[string]string{
	"Anthropic": `{"z":1.0,"messages":[{"role":"user","content":"Go"},{"content":[{"type":"tool_use","id":"a","input":{"file":"/o/v.txt"}},{"type":"tool_use","id":"b"}]},
		{"content":[{"tool_use_id":"a","content":[{"type":"text","text":"FIRST"}]},{"tool_use_id":"b","content":"SECOND"}]}]}`,
	"Chat Completions": `{"z":1.0,"messages":[{"content":null,"tool_calls":[{"id":"a","function":{"arguments":"{\"file\":\"/o/v.txt\"}"}},{"id":"b"}]},
		{"role":"tool","tool_call_id":"a","content":"FIRST"},{"role":"tool","tool_call_id":"b","content":"SECOND"}]}`,
	"Responses": `{"z":1.0,"input":[{"type":"function_call","id":"x","call_id":"a","arguments":"/o/v.txt"},{"type":"function_call_output","id":"y","call_id":"a","output":"FIRST"},
		{"type":"function_call_output","call_id":"b","output":"SECOND"}]}`,
	"Gemini": `{"z":1.0,"contents":[{"parts":[{"functionCall":{"id":"a","args":{"file":"/o/v.txt"}}}]},
		{"parts":[{"functionResponse":{"id":"a","response":{"error":"FIRST"}}},{"functionResponse":{"id":"b","response":{"output":"SECOND"}}}]}]}`,
}

func TestANoteGoesIntoTheResultOfItsCallEveryTime(t *testing.T) {
	for api, request := range conversations {
		var n notebook
		n.add([]Note{{Names: []string{"/o/v.txt"}, Text: "THE FILE"}, {Names: []string{"/o"}, Text: "ITS DIRECTORY"}, {Names: []string{"/p"}, Text: "ANOTHER"}})
		got := string(n.insert([]byte(request)))
		_, afterFirst, _ := strings.Cut(got, "FIRST")
		between, _, _ := strings.Cut(afterFirst, "SECOND")
		if !json.Valid([]byte(got)) || !strings.Contains(between, "THE FILE") || strings.Contains(got, "ITS DIRECTORY") || strings.Contains(got, "ANOTHER") ||
			!strings.HasPrefix(got, request[:60]) || !strings.HasSuffix(got, request[len(request)-40:]) {
			t.Errorf("%s: %s", api, got)
		}
		for range noteLife {
			if again := string(n.insert([]byte(request))); again != got {
				t.Errorf("%s: then %s", api, again)
			}
		}
		if len(n.waiting) > 0 {
			t.Errorf("%s: still waiting: %v", api, n.waiting)
		}
	}
}

func FuzzNotes(f *testing.F) {
	for _, request := range conversations {
		f.Add(request)
	}
	f.Add(`{"messages":[null,7,{"tool_call_id":"/o/v.txt"},{"functionResponse":{"ID":"/o/v.txt","response":null}}]}`)
	f.Fuzz(func(t *testing.T, request string) {
		var n notebook
		n.add([]Note{{Names: []string{"/o/v.txt"}, Text: "refused"}})
		if got := n.insert([]byte(request)); json.Valid(got) != json.Valid([]byte(request)) || len(n.attached) == 0 && string(got) != request {
			t.Errorf("%s", got)
		}
	})
}
