package mcpserver

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
)

const (
	// These limit the calls that are at work or waiting, and the size of their messages together.
	maxPending      = 256
	maxPendingBytes = 2 * maxMessage
)

// A stream carries messages, one to a line. It stands in for mcp-go's stdio
// transport, which has no limit on a line, cancels calls at the end of input,
// and can send a call's progress after its result.
type stream struct {
	protocol     *server.MCPServer
	calls        sync.WaitGroup
	pending      atomic.Int32
	pendingBytes atomic.Int64
	client       string // the name that it gave in initialize; belongs to the goroutine of serve

	mu  sync.Mutex // guards out, so that messages stay whole
	out io.Writer
}

// An exchange is one tool call on a stream. Its handler finds it in the context.
type exchange struct {
	send    func(message any)
	request []byte // the whole message
	client  string // the name that it gave in initialize
	// accept lets the next message be read. From then on the call can be cancelled.
	accept func()
	// cancelled is set by the handler: a cancelled call gets no response.
	cancelled bool
}

type exchangeKey struct{}

func (s *stream) send(message any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	encoder := json.NewEncoder(s.out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(message) // a client that has gone closes our input too
}

func rejection(id mcp.RequestId, code int, format string, args ...any) any {
	return mcp.NewJSONRPCError(id, code, fmt.Sprintf(format, args...), nil)
}

func (s *stream) serve(ctx context.Context, in io.Reader) error {
	defer s.calls.Wait()
	type read struct {
		line []byte
		err  error
	}
	reads := make(chan read)
	go func() {
		for reader := bufio.NewReaderSize(in, 64<<10); ; {
			line, err := readLine(reader)
			select {
			case reads <- read{line, err}:
			case <-ctx.Done():
				return
			}
			if err != nil {
				return
			}
		}
	}()
	for {
		select {
		case <-ctx.Done():
			return nil
		case r := <-reads:
			if s.receive(ctx, r.line); errors.Is(r.err, io.EOF) {
				return nil
			} else if r.err != nil {
				return r.err
			}
		}
	}
}

// readLine returns the next line. Of one that is too long it keeps a little more than the limit.
func readLine(reader *bufio.Reader) (line []byte, err error) {
	var pieces [][]byte // joined once, since a growing line would be copied many times
	size := 0
	for err = bufio.ErrBufferFull; errors.Is(err, bufio.ErrBufferFull); {
		var piece []byte
		if piece, err = reader.ReadSlice('\n'); size <= maxMessage {
			pieces, size = append(pieces, bytes.Clone(bytes.TrimSuffix(piece, []byte("\n")))), size+len(piece)
		}
	}
	return slices.Concat(pieces...), err
}

func (s *stream) receive(ctx context.Context, line []byte) {
	if len(line) > maxMessage {
		s.send(rejection(mcp.RequestId{}, mcp.INVALID_REQUEST, "The message is larger than %d MiB.", maxMessage>>20))
		return
	}
	if line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff"))); len(line) == 0 {
		return
	}
	if refusal := oversize(line); refusal != "" {
		s.send(rejection(idOf(line), mcp.INVALID_REQUEST, "%s", refusal))
		return
	}
	var batch []json.RawMessage
	if line[0] == '[' && json.Unmarshal(line, &batch) == nil {
		s.receiveBatch(ctx, batch)
		return
	}
	s.handle(ctx, line, func(response any) {
		if response != nil {
			s.send(response)
		}
	})
}

// handle takes one message. It calls respond once, now or later, with nil if there is no response.
func (s *stream) handle(ctx context.Context, line []byte, respond func(response any)) {
	var head struct {
		ID     mcp.RequestId
		Method mcp.MCPMethod
		Params struct {
			Name       string
			ClientInfo mcp.Implementation
		}
	}
	_ = json.Unmarshal(line, &head) // HandleMessage says what is wrong
	if head.Method == mcp.MethodInitialize {
		s.client = head.Params.ClientInfo.Name
	}
	x, size := &exchange{send: s.send, request: line, client: s.client}, int64(len(line))
	handle := func() {
		s.pendingBytes.Add(size)
		response := s.protocol.HandleMessage(context.WithValue(ctx, exchangeKey{}, x), line)
		s.pendingBytes.Add(-size)
		if x.cancelled {
			response = nil
		}
		respond(response)
	}
	switch {
	case head.Method != mcp.MethodToolsCall && head.Method != mcp.MethodSubscriptionsListen:
		x.accept = func() {}
		handle()
	case head.Method == mcp.MethodToolsCall && !head.ID.IsNil() && s.protocol.GetTool(head.Params.Name) == nil:
		names := slices.Sorted(maps.Keys(s.protocol.ListTools()))
		respond(rejection(head.ID, mcp.INVALID_PARAMS, "The tool %.80q was not found. The tools are %s.", head.Params.Name, strings.Join(names, ", ")))
	case s.pending.Load() >= maxPending:
		respond(rejection(head.ID, mcp.INTERNAL_ERROR, "%d calls are waiting already. Try again when some have ended.", maxPending))
	case s.pendingBytes.Load()+size > maxPendingBytes:
		respond(rejection(head.ID, mcp.INTERNAL_ERROR, "With this call, those that are waiting would hold over %d MiB. Try again when some have ended.", maxPendingBytes>>20))
	case head.Method == mcp.MethodSubscriptionsListen: // lasts as long as the client likes
		s.pending.Add(1)
		go func() {
			defer s.pending.Add(-1)
			handle()
		}()
	default:
		accepted := make(chan struct{})
		x.accept = sync.OnceFunc(func() { close(accepted) })
		s.pending.Add(1)
		s.calls.Go(func() {
			defer s.pending.Add(-1)
			defer x.accept()
			handle()
		})
		<-accepted
	}
}
