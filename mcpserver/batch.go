package mcpserver

import (
	"context"
	"encoding/json"
	"sync"

	"github.com/mark3labs/mcp-go/mcp"
)

// receiveBatch handles an array of messages, which revision 2025-03-26 allows. Their responses go out as one array.
func (s *stream) receiveBatch(ctx context.Context, items []json.RawMessage) {
	if len(items) == 0 || len(items) > maxPending {
		s.send(rejection(mcp.RequestId{}, mcp.INVALID_REQUEST, "A batch must have from 1 to %d messages.", maxPending))
		return
	}
	var (
		mu        sync.Mutex // guards the rest
		waiting   = len(items)
		responses []any
	)
	for _, item := range items {
		s.handle(ctx, item, func(response any) {
			mu.Lock()
			defer mu.Unlock()
			if response != nil {
				responses = append(responses, response)
			}
			if waiting--; waiting == 0 && len(responses) > 0 {
				s.send(responses)
			}
		})
	}
}
