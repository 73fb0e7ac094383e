package agent_test

import (
	"context"
	"encoding/json"
	"io"
	"strings"
	"testing"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"

	"ksupervise/diag"
	"ksupervise/tests/harness"
)

// A user answers every question alike.
type user struct {
	answer    mcp.ElicitationResponse
	questions chan string
}

func (u user) Elicit(_ context.Context, request mcp.ElicitationRequest) (*mcp.ElicitationResult, error) {
	u.questions <- request.Params.Message
	return &mcp.ElicitationResult{ElicitationResponse: u.answer}, nil
}

func TestAsk(t *testing.T) {
	answers := map[string]mcp.ElicitationResponse{
		"accepted": {Action: mcp.ElicitationResponseActionAccept, Content: map[string]any{"allow": true, "reason": "from the vendor"}},
		"declined": {Action: mcp.ElicitationResponseActionDecline},
	}
	for _, revision := range []string{"2025-11-25", "2026-07-28"} {
		for name, answer := range answers {
			t.Run(revision+" "+name, func(t *testing.T) {
				l := newLab(t)
				script := l.Write(l.O+"/part.kcad.ts", "return box(1, 2, 3)")
				server := l.Command("ksupervise", "--ask", "kernelcad", "mcp")
				in, err := server.StdinPipe()
				harness.Must(t, err)
				out, err := server.StdoutPipe()
				harness.Must(t, err)
				harness.Must(t, server.Start())
				u := user{answer, make(chan string, 9)}
				c := client.NewClient(transport.NewIO(out, in, io.NopCloser(strings.NewReader(""))), client.WithElicitationHandler(u))
				harness.Must(t, c.Start(t.Context()))
				greeting, err := c.Initialize(t.Context(), mcp.InitializeRequest{Params: mcp.InitializeParams{ProtocolVersion: revision}})
				if err != nil || greeting.ProtocolVersion != revision {
					t.Fatal(greeting, err)
				}
				for range 2 {
					result, err := c.CallTool(t.Context(), mcp.CallToolRequest{Params: mcp.CallToolParams{Name: "evaluate_script", Arguments: map[string]any{"file": script}}})
					harness.Must(t, err)
					if text, _ := json.Marshal(result); result.IsError != (name == "declined") || strings.Contains(string(text), diag.PathDenied) != result.IsError {
						t.Errorf("%s", text)
					}
				}
				harness.Must(t, c.Close())
				harness.Must(t, server.Wait())
				if len(u.questions) != 1 || !strings.Contains(<-u.questions, "read "+script) {
					t.Error("want one question, about the script")
				}
				switch grants := records(l, "grant"); {
				case name == "declined" && len(grants) == 0:
				case name == "accepted" && len(grants) == 1 && grants[0].By == "accepted by the client" && grants[0].Reason == "from the vendor":
				default:
					t.Errorf("%+v", grants)
				}
			})
		}
	}
}
