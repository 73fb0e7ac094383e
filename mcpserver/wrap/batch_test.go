package wrap

import (
	"fmt"
	"strings"
	"testing"

	"ksupervise/diag"
	"ksupervise/tests/harness"
)

func ping(id int) string { return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"ping"}`, id) }

// sendBatch demands that the server gets each message on a line of its own.
func (r *rig) sendBatch(items ...string) {
	r.t.Helper()
	r.client.send("[" + strings.Join(items, " , ") + "]")
	for _, item := range items {
		if got := r.server.receive(); got != item {
			r.t.Fatalf("sent %s, got %s", item, got)
		}
	}
}

func TestBatchIsSplitForTheServerAndAnsweredAsOne(t *testing.T) {
	r := newRig(t)
	r.sendBatch(ping(1), `{"jsonrpc":"2.0","method":"notifications/initialized"}`, `{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"t"}}`)
	r.Observe(denial("/o/a"))
	r.server.send(response(1, "{ }"))
	r.ask(3, "ping", "{}")
	r.untouched(3, "{}") // does not wait for the batch
	r.server.send(response(2, failed))
	r.client.receive("["+response(1, "{ }")+",{", diag.PathDenied)
	r.recorded("start t 2", "end t 2 failed")
}

func TestBatchEndsWithoutEveryAnswer(t *testing.T) {
	r := newRig(t)
	r.sendBatch(`{"jsonrpc":"2.0","method":"notifications/initialized"}`) // is not answered at all
	r.sendBatch(ping(1), ping(2))
	r.server.send(response(1, "{}"))
	pass(r.client, r.server, `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":2}}`)
	r.client.receive("[" + response(1, "{}") + "]")

	r.client.send("[7," + ping(3) + "]")
	r.server.receive(ping(3))
	harness.Must(t, r.server.out.Close())
	r.client.receive(`[{"jsonrpc":"2.0","id":null,"error":{"code":-32600`, `"id":3,"error"`, "ended before it answered")
}

func TestServersBatches(t *testing.T) {
	r := newRig(t)
	pass(r.server, r.client, "["+ping(1)+", "+ping(2)+"]")
	pass(r.client, r.server, "["+response(1, "{}")+", "+response(2, "{}")+"]")
	r.sendBatch(ping(1))
	r.call(2, "{}")
	r.Observe(denial("/o/a"))
	r.server.send("[" + response(1, "{}") + "," + response(2, failed) + "]")
	r.client.receive("[" + response(1, "{}") + "]")
	r.client.receive("[{", diag.PathDenied)
}

func TestBatchLimits(t *testing.T) {
	r := newRig(t)
	r.client.send("[" + strings.Repeat(ping(1)+",", maxBatch) + ping(1) + "]")
	r.client.receive("more than 10000 messages")

	b := &batch{waiting: 1, size: maxLine}
	if line := string(b.add(value("1"), value(response(1, "{}")))); !strings.Contains(line, `"id":1,"error"`) || !strings.Contains(line, "64 MiB") {
		t.Error(line)
	}
}
