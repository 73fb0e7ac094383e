package mcpserver

import (
	"context"
	"runtime"
	"strings"
	"testing"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
)

func TestALargeMessageIsRefusedBeforeItIsDecoded(t *testing.T) {
	const size = 20 << 20
	long, many := `"`+strings.Repeat("x", size)+`"`, "["+strings.Repeat("1,", size/2)+"1]"
	for _, c := range []struct{ message, id, want string }{
		{request("evaluate_script", `{"code":"1","params":{"a":`+many+`}}`), "1", "names and values"},
		{many, "null", "names and values"},
		{request("inspect", `{"of":"shape","file":`+long+`}`), "1", "besides the content"},
		{request("trace_from_image", `{"imageUrl":`+long+`}`), "1", "besides the content"},
		{request("evaluate_script", `{"code":"1","params":{"content_base64":`+long+`}}`), "1", "besides the content"},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		got := serve(t, strings.NewReader(c.message))[0]
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; !strings.Contains(got, `"id":`+c.id) || !strings.Contains(got, c.want) || used > 4*size {
			t.Errorf("want %s; got %.300s, after allocating %d MiB", c.want, got, used>>20)
		}
	}
}

func TestAFileMayFillAMessage(t *testing.T) {
	content := strings.Repeat("QUJD", maxText/3)
	for _, message := range []string{
		request("import_step", `{"content_base64":"`+content+`"}`),
		"[" + request("mesh_boolean", `{"a":{"data":"`+content+`"},"b":{"data":"`+content+`"}}`) + "]",
		request("trace_from_image", `{"imageUrl": "data:image/png;base64,`+content+`"}`),
	} {
		if refusal := oversize([]byte(message)); refusal != "" {
			t.Errorf("%.100s: %s", message, refusal)
		}
	}
}

func TestWaitingCallsHoldOnlySoManyBytes(t *testing.T) {
	protocol, release := server.NewMCPServer("test", "1"), make(chan struct{})
	protocol.AddTool(mcp.NewTool("wait"), func(ctx context.Context, _ mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		ctx.Value(exchangeKey{}).(*exchange).accept()
		<-release
		return mcp.NewToolResultText("done"), nil
	})
	var out strings.Builder
	s, call := &stream{protocol: protocol, out: &out}, []byte(request("wait", "{}"))
	s.pendingBytes.Store(maxPendingBytes - int64(len(call))) // room for one
	s.receive(t.Context(), call)
	s.receive(t.Context(), call)
	close(release)
	s.calls.Wait()
	s.receive(t.Context(), call)
	s.calls.Wait()
	if got := out.String(); strings.Count(got, "would hold over") != 1 || strings.Count(got, "done") != 2 {
		t.Errorf("got %s", got)
	}
}
