package wrap

import (
	"bytes"
	"io"
	"strings"
	"testing"

	"ksupervise/diag"
)

// FuzzRelay gives a relay any lines from the client and then from the server. Whatever it passes on must be
// JSON-RPC, and every call that it logs as started must end.
func FuzzRelay(f *testing.F) {
	call := `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"t","arguments":{"path":"/o/a"},` + canAsk2026 + `}}`
	list := `{"jsonrpc":"2.0","id":"l","method":"tools/list"}`
	tools := `{"tools":[{"name":"t","inputSchema":{"properties":{"path":{"type":"string"}}},"outputSchema":{"type":"object","additionalProperties":false}}]}`
	for _, seed := range [][2]string{
		{call, response(1, failed)},
		{"\ufeff" + call + "\r", "noise " + response(1, success)},
		{`{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"capabilities":{"elicitation":{}}}}`, response(0, `{"instructions":"x"}`)},
		{list + "\n" + call, response(`"l"`, tools) + "\n" + response("1.0", `{"content":[],"structuredContent":{"a":1}}`)},
		{"[" + call + ",7," + list + "]", "[" + response(1, failed) + "]"},
		{call, response(1, `{"resultType":"task","taskId":"k"}`) + "\n" + `{"jsonrpc":"2.0","method":"notifications/tasks","params":{"taskId":"k","status":"failed","error":{"code":1}}}`},
		{call + "\n" + `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`, `{"jsonrpc":"2.0","id":1,"error":{"code":-32042}}`},
		{`{"id":1,"method":"a\"`, `{"id":[1,{"id":2}],"result":`},
	} {
		f.Add(seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, fromClient, fromServer string) {
		var toClient, toServer bytes.Buffer
		running := 0
		record := func(e diag.Event) error {
			running += map[diag.Op]int{"start": 1, "end": -1}[e.Op]
			return nil
		}
		r := &Relay{
			config: Config{Record: record, Warn: func(string) {}, Poll: func() {}, Grant: func(diag.Grant, string) error { return nil }},
			client: newOutbox(&toClient), server: newOutbox(&toServer), tracker: newTracker(record),
		}
		readLines(strings.NewReader(fromClient), r.fromClient, nil)
		r.Observe(mendable("/o/a"))
		readLines(strings.NewReader(fromServer), r.fromServer, nil)
		r.serverGone()
		r.client.close()
		<-r.client.done
		<-r.server.done
		readLines(io.MultiReader(&toClient, &toServer), func(line []byte) {
			if all, _ := messages(line); all == nil {
				t.Errorf("passed on %q", line)
			}
		}, nil)
		if running != 0 {
			t.Errorf("%d calls have not ended", running)
		}
	})
}
