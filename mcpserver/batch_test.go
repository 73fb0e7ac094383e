package mcpserver

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestBatchIsAnsweredAsOneArray(t *testing.T) {
	const notification = `{"jsonrpc":"2.0","method":"notifications/initialized"}`
	call := func(tool string) string { return strings.TrimSpace(request(tool, `{}`)) }
	lines := serve(t, strings.NewReader("[]\n["+notification+"]\n["+
		call("inspect")+","+notification+","+call("absent")+`,{"jsonrpc":"2.0","id":2,"method":"ping"},7]`))
	if len(lines) != 2 || !strings.Contains(lines[0], "A batch must have") {
		t.Fatal(lines)
	}
	var responses []struct{ Result, Error any }
	if err := json.Unmarshal([]byte(lines[1]), &responses); err != nil || len(responses) != 4 ||
		!strings.Contains(lines[1], "missing property 'of'") || !strings.Contains(lines[1], "was not found") {
		t.Error(err, lines[1])
	}
}
