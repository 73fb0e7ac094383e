package wrap

import (
	"fmt"
	"strings"
	"testing"

	"ksupervise/diag"
)

const meta2026 = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28"}`

func (r *rig) startTask() {
	r.t.Helper()
	r.ask(1, "tools/call", `{"name":"t",`+meta2026+`}`)
	r.untouched(1, `{"resultType":"task","taskId":"k","status":"working"}`)
}

func TestTasksOf2026(t *testing.T) {
	deliveries := map[string]func(r *rig, state string) object{
		"polled": func(r *rig, state string) object {
			r.ask(2, "tasks/get", `{"taskId":"k",`+meta2026+`}`)
			return value(r.reply(2, state)).object().get("result").object()
		},
		"notified": func(r *rig, state string) object {
			r.server.send(`{"jsonrpc":"2.0","method":"notifications/tasks","params":` + state + `}`)
			return value(r.client.receive()).object().get("params").object()
		},
	}
	const broke = `"status":"failed","error":{"code":-32603,"message":"it broke"}`
	for _, c := range []struct {
		state   string
		refused bool
		want    string // "refusal", "note", or "" for no change
		logged  string
	}{
		{`"status":"completed","result":` + failed, true, "refusal", "end t 1 failed"},
		{`"status":"completed","result":` + failed, false, "", "end t 1 failed"},
		{`"status":"completed","result":` + success, true, "note", "end t 1"},
		{`"status":"completed","result":` + success, false, "", "end t 1"},
		{broke, true, "refusal", "end t 1 failed"},
		{broke, false, "", "end t 1 failed"},
		{`"status":"cancelled"`, true, "", "end t 1 failed"},
	} {
		for how, deliver := range deliveries {
			t.Run(fmt.Sprint(how, c), func(t *testing.T) {
				r := newRig(t)
				r.startTask()
				if c.refused {
					r.Observe(denial("/o/a"))
				}
				deliver(r, `{"taskId":"k","status":"working"}`)
				r.recorded("start t 1")
				sent := `{"taskId":"k",` + c.state + `}`
				for range 2 { // a client may ask again
					state := deliver(r, sent)
					got := string(state.value())
					switch c.want {
					case "refusal":
						refusal, rest := refusalIn(t, got)
						if refusal.ErrorCode != diag.PathDenied || !strings.Contains(rest, "it broke") || state.get("status").text() != "completed" {
							t.Error(got)
						}
					case "note":
						if !strings.Contains(got, "may be incomplete") || strings.Contains(got, "isError") {
							t.Error(got)
						}
					default:
						if got != sent {
							t.Error(got)
						}
					}
				}
				r.recorded("start t 1", c.logged)
			})
		}
	}
}

func TestTaskThatHasEndedAtOnce(t *testing.T) {
	r := newRig(t)
	r.ask(1, "tools/call", `{"name":"t",`+meta2026+`}`)
	r.Observe(denial("/o/a"))
	r.reply(1, `{"resultType":"task","taskId":"k","status":"completed","result":`+failed+`}`, diag.PathDenied)
	r.recorded("start t 1", "end t 1 failed")
}

func TestCancelledTaskEndsWhenTheServerAcknowledges(t *testing.T) {
	r := newRig(t)
	r.startTask()
	r.ask(2, "tasks/cancel", `{"taskId":"k",`+meta2026+`}`)
	pass(r.server, r.client, `{"jsonrpc":"2.0","id":2,"error":{"code":-32603,"message":"cannot stop"}}`)
	r.recorded("start t 1")
	r.ask(3, "tasks/cancel", `{"taskId":"k",`+meta2026+`}`)
	r.untouched(3, `{"resultType":"complete"}`)
	r.recorded("start t 1", "end t 1 failed")

	r.call(4, `{}`) // the task may still be running
	r.Observe(denial("/o/a"))
	r.reply(4, failed, "may belong to one of them")
}

func TestExpiredTaskEnds(t *testing.T) {
	r := newRig(t)
	r.startTask()
	r.ask(3, "tasks/get", `{"taskId":"k",`+meta2026+`}`)
	pass(r.server, r.client, `{"jsonrpc":"2.0","id":3,"error":{"code":-32602,"message":"expired"}}`)
	r.recorded("start t 1", "end t 1 failed")
}

func TestErrorsOf2026LeaveAnUnknownIDOut(t *testing.T) {
	r := newRig(t)
	r.startTask()
	r.client.send("hello")
	r.client.receive(`{"jsonrpc":"2.0","error":{"code":-32700`)
	pass(r.server, r.client, `{"jsonrpc":"2.0","error":{"code":-32700,"message":"x"}}`)
}
