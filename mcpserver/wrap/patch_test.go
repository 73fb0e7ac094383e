package wrap

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"ksupervise/diag"
	"ksupervise/tests/harness"
)

func TestEveryProtocolRevision(t *testing.T) {
	for _, revision := range mcp.ValidProtocolVersions {
		t.Run(revision, func(t *testing.T) {
			r, ctx := newRig(t), t.Context()
			s := server.NewMCPServer("s", "1", server.WithInstructions("Own words."), server.WithPaginationLimit(1))
			for _, name := range []string{"errs", "fails"} {
				s.AddTool(mcp.NewTool(name, mcp.WithString("path")), func(context.Context, mcp.CallToolRequest) (*mcp.CallToolResult, error) {
					if r.Observe(denial("/o/a")); name == "errs" {
						return nil, errors.New("it broke")
					}
					return mcp.NewToolResultError("it broke"), nil
				})
			}
			served := make(chan error)
			go func() { served <- server.NewStdioServer(s).Listen(ctx, r.server.in, r.server.out) }()
			c := client.NewClient(transport.NewIO(r.client.in, r.client.out, io.NopCloser(strings.NewReader(""))), client.WithProtocolVersion(revision))
			harness.Must(t, c.Start(ctx))
			hello, err := c.Initialize(ctx, mcp.InitializeRequest{Params: mcp.InitializeParams{ProtocolVersion: revision, ClientInfo: mcp.Implementation{Name: "c", Version: "1"}}})
			harness.Must(t, err)
			if hello.ProtocolVersion != revision || !strings.HasPrefix(hello.Instructions, modeIsOn) || !strings.HasSuffix(hello.Instructions, "\n\nOwn words.") {
				t.Errorf("%+v", hello)
			}
			list, err := c.ListTools(ctx, mcp.ListToolsRequest{})
			if err != nil || len(list.Tools) != 2 {
				t.Fatal(list, err)
			}
			for _, tool := range list.Tools {
				result, err := c.CallTool(ctx, mcp.CallToolRequest{Params: mcp.CallToolParams{Name: tool.Name}})
				harness.Must(t, err)
				refusal, rest := refusalIn(t, response(0, string(encode(result))))
				if !strings.HasPrefix(tool.Description, NotePrefix) || refusal.ErrorCode != diag.PathDenied || !strings.Contains(rest, "it broke") {
					t.Errorf("%+v: %+v", tool, result)
				}
			}
			harness.Must(t, errors.Join(c.Close(), <-served))
		})
	}
}

func TestNotesGoOnAffectedToolsOnly(t *testing.T) {
	r := newRig(t)
	const (
		text  = `{"type":"string"}`
		plain = `{"name":"b", "inputSchema":{"properties":{"profile":` + text + `,"xpath":` + text + `,"max_files":{"type":"number"},"source":{"type":"string","enum":["x"]}}}}`
	)
	r.ask(1, "tools/list", "{}")
	r.reply(1, `{"tools":[{"x":18446744073709551616,"description":"Does.","name":"a","inputSchema":{"properties":{"outDir":`+text+`,"baseURL":`+text+
		`,"parts":{"items":{"properties":{"file":{"anyOf":[`+text+`]}}}}}}},`+plain+`],"nextCursor":"c\u003d"}`,
		`{"result":{"tools":[{"x":18446744073709551616,"description":"Does.\n\nSANDBOX MODE: `, "in: outDir, parts.file.", "in: baseURL.",
		plain+`],"nextCursor":"c\u003d"},"jsonrpc":"2.0","id":1}`)
}

func TestNothingIsStatedTwice(t *testing.T) {
	r := newRig(t)
	const schema = `"inputSchema":{"properties":{"path":{"type":"string"}}}`
	r.ask(1, "tools/list", "{}")
	r.untouched(1, `{"tools":[{"description":"SANDBOX MODE: mine",`+schema+`}]}`)
	r.ask(2, "initialize", "{}")
	r.untouched(2, `{"instructions":"SANDBOX MODE is ON"}`)
	r.ask(3, "tools/list", "{}")
	r.untouched(3, `{"tools":[{`+schema+`}]}`)
}

func TestFailedCallBecomesTheRefusal(t *testing.T) {
	for result, own := range map[string]string{
		failed: "it broke",
		`{"content":[{"type":"text","text":"{\"ok\":false,\"error\":\"EACCES\"}"}]}`:     "EACCES",
		`{"content":[{"type":"text","text":"EACCES"}],"structuredContent":{"ok":false}}`: "EACCES",
		`{"structuredContent":{"ok":false,"error":"EACCES"}}`:                            "EACCES",
	} {
		r := newRig(t)
		r.call(1, "{}")
		r.Observe(denial("/o/a"))
		refusal, rest := refusalIn(t, r.reply(1, result))
		want := `{"ok":false,"error":"cat (pid 7) may not read /o/a: it is outside the workspace.","errorCode":"cli.sandbox-path-denied","hint":"Pass --read.",` +
			`"nextAction":{"kind":"check-file-path"},"sandbox":{"workspaceRoot":"/w","network":{"outbound":"refused","loopback":"refused"},"docs":"` + Docs + `"}}`
		if string(encode(refusal)) != want || !strings.Contains(rest, own) {
			t.Errorf("%s: %s, then %s", result, encode(refusal), rest)
		}
		r.recorded("start t 1", "end t 1 failed")
	}
}

func TestSuccessfulCallGetsANote(t *testing.T) {
	r := newRig(t)
	r.call(1, "{}")
	for i := range 10_000 {
		r.Observe(denial(fmt.Sprint("/o/", i)))
	}
	line := r.reply(1, `{"_meta":{"k":1},"content":[{"type":"text","text":"done"}],"structuredContent":{"ok":true}}`,
		`{"_meta":{"k":1,"ksupervise/refusals":[{`, `"done"},{"type":"text","text":"SANDBOX MODE: `, `"structuredContent":{"ok":true}`, "More are in the audit log")
	if strings.Contains(line, "isError") || len(line) > 4000 {
		t.Error(line)
	}
}

func TestNoFalseBlame(t *testing.T) {
	r := newRig(t)
	r.Observe(denial("/o/before"))
	r.call(1, `{"path":"/o/absent"}`)
	r.Observe(probe("/o/absent", false))
	r.Observe(diag.Event{Kind: diag.File, Op: "write", Path: "/w/a", Decision: diag.Allow})
	r.untouched(1, failed)
	r.call(2, `{"path":"/o/a"}`)
	r.Observe(probe("/o/a", true))
	r.untouched(2, success)
	r.call(3, `{"path":"/o/ab"}`)
	r.Observe(probe("/o/a", true))
	if line := r.reply(3, failed, "exist and are hidden"); strings.Contains(line, "errorCode") {
		t.Error(line)
	}
}

func TestHiddenFileThatTheCallNamesIsARefusal(t *testing.T) {
	r := newRig(t)
	r.call(1, `{"paths":["\/o\/a\/b"]}`)
	r.Observe(probe("/h/.config", true))
	r.Observe(probe("/o/a", true))
	if refusal, _ := refusalIn(t, r.reply(1, failed)); !strings.Contains(refusal.Error, "/o/a") {
		t.Error(refusal.Error)
	}
}

func TestOverlappingCalls(t *testing.T) {
	r := newRig(t)
	for i := range 50 {
		r.call(i, fmt.Sprintf(`{"path":"/o/%d"}`, i))
	}
	for i := range 50 {
		r.Observe(denial(fmt.Sprint("/o/", i)))
	}
	for i := 49; i >= 0; i-- {
		refusal, _ := refusalIn(t, r.reply(i, failed))
		if !strings.Contains(refusal.Error, fmt.Sprintf("/o/%d:", i)) || !strings.HasSuffix(refusal.Error, overlapWarning) {
			t.Errorf("call %d: %s", i, refusal.Error)
		}
	}
}

func TestCancelledCallOverlapsForFiveSeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newTracker(func(diag.Event) error { return nil })
		open := func(id string) *request {
			q, err := l.open(message{parse([]byte(`{"method":"tools/call","id":` + id + `}`)).object()}, nil)
			harness.Must(t, err)
			return q
		}
		l.cancel(open("1").id)
		next := open("2")
		time.Sleep(4 * time.Second)
		l.observe(denial("/o/soon"))
		time.Sleep(time.Second)
		l.observe(denial("/o/late"))
		if refusals, _ := l.attemptsOf(next.call); len(refusals) != 2 || !refusals[0].overlapping || refusals[1].overlapping {
			t.Errorf("%s", encode(refusals))
		}
	})
}

func TestServersOwnRefusalStands(t *testing.T) {
	r := newRig(t)
	r.call(1, "{}")
	r.call(2, "{}")
	e := diag.Event{Kind: diag.Net, Decision: diag.Deny, Code: diag.CommandRefused, Reported: true, Reason: `"print" is online only`}
	r.Observe(e)
	own := textItem(string(encode(Sandbox{}.Refusal(e.Diagnostic()))))
	r.untouched(1, `{"isError":true,"content":[`+string(own)+`]}`)
	r.untouched(2, failed)
	r.call(3, "{}")
	r.untouched(3, `{"structuredContent":{"ok":false,"diagnostics":[{"code":"cli.sandbox-path-denied"}]}}`)
	r.recorded("start t 1", "start t 2", "end t 1 failed "+diag.CommandRefused, "end t 2 failed", "start t 3", "end t 3 failed "+diag.PathDenied)
}

func TestServersOwnRefusalIsNotBlamedOnAnotherCall(t *testing.T) {
	r := newRig(t)
	r.call(1, "{}")
	r.call(2, "{}")
	r.Observe(diag.Event{Kind: diag.File, Decision: diag.Deny, Code: diag.PathDenied, Reported: true, Reason: "output_path is outside"})
	r.untouched(2, failed)
}

func TestInterimResultsAreLeftAlone(t *testing.T) {
	r := newRig(t)
	r.call(1, "{}")
	r.Observe(denial("/o/a"))
	r.untouched(1, `{"resultType":"input_required","requestState":"s"}`)
	r.ask(2, "tools/call", `{"name":"t","requestState":"s"}`)
	refusalIn(t, r.reply(2, failed, "/o/a"))

	r.call(3, "{}")
	r.Observe(denial("/o/b"))
	r.untouched(3, `{"task":{"taskId":"k","status":"working"}}`)
	r.Observe(denial("/o/c"))
	r.ask(4, "tasks/get", `{"taskId":"k"}`)
	r.untouched(4, `{"taskId":"k","status":"failed"}`)
	r.ask(5, "tasks/result", `{"taskId":"k"}`)
	refusalIn(t, r.reply(5, failed, "/o/b", "/o/c"))
	r.recorded("start t 1", "end t 1", "start t 2", "end t 2 failed", "start t 3", "end t 3 failed")
}
