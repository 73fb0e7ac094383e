package mcpserver

import (
	"sync"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
)

// heartbeat is how often the latest stage is repeated, so that a client does not give up on a long one.
const heartbeat = 5 * time.Second

// progress sends a call's progress notifications. It is nil if the client asked for none.
type progress struct {
	token any
	send  func(any)

	mu     sync.Mutex // guards the rest
	count  int
	latest string
	timer  *time.Timer // nil once stopped
}

func newProgress(request mcp.CallToolRequest, send func(any)) *progress {
	if request.Params.Meta == nil || request.Params.Meta.ProgressToken == nil {
		return nil
	}
	p := &progress{token: request.Params.Meta.ProgressToken, send: send, latest: "Waiting for other calls to end"}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.timer = time.AfterFunc(heartbeat, func() { p.stage("") })
	return p
}

// stage tells the client what the call is doing now; the empty text means the same as before.
func (p *progress) stage(text string) {
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.timer == nil {
		return
	}
	if p.count++; text != "" {
		p.latest = text
	}
	p.send(fields{
		"jsonrpc": mcp.JSONRPC_VERSION, "method": "notifications/progress",
		"params": fields{"progressToken": p.token, "progress": p.count, "message": p.latest},
	})
	p.timer.Reset(heartbeat)
}

func (p *progress) stop() {
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.timer.Stop()
	p.timer = nil
}
