package wrap

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"ksupervise/diag"
)

const (
	canAsk2026 = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{"elicitation":{"form":{}}}}`
	accepted   = `{"action":"accept","content":{"allow":true,"reason":"vendor model"}}`
)

func mendable(path string) diag.Event {
	e := denial(path)
	e.Grant = diag.Grant{Setting: "read", Value: path}
	return e
}

// askingRig returns a rig whose grants arrive on the channel, and fail with refusal.
func askingRig(t *testing.T, capabilities string, refusal error) (*rig, chan string) {
	grants := make(chan string, 9)
	r := newRig(t, func(c *Config) {
		c.Grant = func(g diag.Grant, why string) error {
			grants <- g.Flag() + ": " + why
			return refusal
		}
	})
	r.ask(0, "initialize", `{"capabilities":`+capabilities+`}`)
	r.reply(0, `{}`)
	return r, grants
}

func TestAskingInBothForms(t *testing.T) {
	// Each makes a call that is refused, answers the question, and returns the id that the call then has.
	forms := map[string]func(r *rig, reply string) int{
		"request": func(r *rig, reply string) int {
			r.call(1, `{"path":"/o/a"}`)
			r.Observe(mendable("/o/a"))
			asked := value(r.reply(1, failed, "elicitation/create", "read /o/a until", `"required":["allow"]`)).object()
			r.client.send(response(string(asked.get("id")), reply))
			return 1
		},
		"interim result": func(r *rig, reply string) int {
			r.ask(1, "tools/call", `{"name":"t","arguments":{"path":"/o/a"},`+canAsk2026+`}`)
			r.Observe(mendable("/o/a"))
			asked := value(r.reply(1, failed, "input_required", "read /o/a until", `"required":["allow"]`)).object().get("result").object()
			r.client.send(fmt.Sprintf(`{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"t","requestState":%s,"inputResponses":{%q:%s},%s}}`,
				asked.get("requestState"), inputName, reply, canAsk2026))
			return 2
		},
	}
	for name, refuseAndReply := range forms {
		t.Run(name, func(t *testing.T) {
			r, grants := askingRig(t, `{"elicitation":{}}`, nil)
			id := refuseAndReply(r, accepted)
			if again := r.server.receive(fmt.Sprint(`"id":`, id), `{"path":"/o/a"}`); strings.Contains(again, "ksupervise") {
				t.Errorf("the server sees the question: %s", again)
			}
			r.untouched(id, success)
			if got := <-grants; got != "--read /o/a: vendor model" {
				t.Error(got)
			}
			r.recorded("start t 1", "end t 1 failed", fmt.Sprint("start t ", id), fmt.Sprint("end t ", id))

			for _, reply := range []string{`{"action":"decline"}`, `{"action":"accept","content":{}}`, `{"action":"accept","content":{"allow":false}}`} {
				r, grants = askingRig(t, `{"elicitation":{}}`, nil)
				line := r.client.receive(fmt.Sprint(`"id":`, refuseAndReply(r, reply)), "did not accept")
				if refusal, _ := refusalIn(t, line); refusal.ErrorCode != diag.PathDenied || len(grants) > 0 {
					t.Errorf("%s: %s", reply, line)
				}
				r.call(3, `{}`) // and it is not asked again
				r.Observe(mendable("/o/a"))
				refusalIn(t, r.reply(3, failed))
			}

			r, _ = askingRig(t, `{"elicitation":{}}`, errors.New("the site forbids it"))
			refuseAndReply(r, accepted)
			refusalIn(t, r.client.receive("the site forbids it"))
		})
	}
}

func TestWhatIsNotAskedAbout(t *testing.T) {
	claimed := mendable("/o/a")
	claimed.Reported = true
	for name, c := range map[string]struct {
		capabilities string
		refusal      diag.Event
		result       string
	}{
		"a client that cannot ask":        {`{}`, mendable("/o/a"), failed},
		"a client that only opens links":  {`{"elicitation":{"url":{}}}`, mendable("/o/a"), failed},
		"a refusal that no grant mends":   {`{"elicitation":{}}`, denial("/o/a"), failed},
		"a grant that the server made up": {`{"elicitation":{}}`, claimed, failed},
		"a call that succeeded":           {`{"elicitation":{}}`, mendable("/o/a"), success},
	} {
		r, _ := askingRig(t, c.capabilities, nil)
		r.call(1, `{}`)
		r.Observe(c.refusal)
		if line := r.reply(1, c.result); strings.Contains(line, "elicitation") {
			t.Errorf("%s: %s", name, line)
		}
	}
}

func TestCancellingACallWithdrawsItsQuestion(t *testing.T) {
	r, grants := askingRig(t, `{"elicitation":{}}`, nil)
	r.call(1, `{}`)
	r.Observe(mendable("/o/a"))
	id := string(value(r.reply(1, failed, "elicitation/create")).object().get("id"))
	r.client.send(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`)
	r.client.receive("notifications/cancelled", id)
	r.client.send(response(id, accepted))
	if r.ask(2, "ping", `{}`); len(grants) > 0 {
		t.Error("granted:", <-grants)
	}
}
