package mcpserver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"ksupervise/diag"
	"ksupervise/internal/cad/helper"
	"ksupervise/internal/cad/model"
	"ksupervise/internal/cad/sandbox"
)

// A tool is what tools/list shows and tools/call runs.
type tool struct {
	name, description string
	readOnly          bool
	schema            *schema
	run               func(c *call, arguments map[string]any) error
}

// tools has an entry from each tool's file.
var tools []*tool

// define adds a tool whose arguments are the fields of A; see schemaOf.
func define[A any](t tool, run func(*call, A) error) {
	t.schema = schemaOf(reflect.TypeFor[A]())
	t.run = func(c *call, arguments map[string]any) error {
		if arguments["script"] != nil && t.schema.Properties["code"] != nil {
			return invalid("%s: there is no argument 'script'. Give a script's path as 'file', or its text as 'code'.", t.name)
		}
		t.schema.foldCase(arguments)
		if err := t.schema.validate(arguments); err != nil {
			return invalid("%s: %v.", t.name, err)
		}
		var decoded A
		if err := recode(arguments, &decoded); err != nil {
			return invalid("%s: %v.", t.name, err)
		}
		return run(c, decoded)
	}
	tools = append(tools, &t)
}

// recode copies a value by way of its JSON form.
func recode(from, to any) error {
	text, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, to)
}

func invalid(format string, args ...any) error {
	return diag.New(model.InvalidArgs, fmt.Sprintf(format, args...), "Correct the arguments: tools/list has the tool's schema.")
}

// noNetwork is the error for a URL outside sandbox mode, where the guard lets it pass.
func noNetwork(tool string) error {
	return diag.New(sandbox.NotBuilt, tool+": this tool does not download, and there is no remote catalog.", sandbox.Tools[tool].Offline)
}

// handler takes a call through the guard, the schema and the tool, and makes its result.
func (s *service) handler(t *tool) server.ToolHandlerFunc {
	return func(ctx context.Context, request mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		x := ctx.Value(exchangeKey{}).(*exchange)
		number := s.arrived.Add(1) // before the next message is read
		x.accept()
		if s.Guard != nil {
			var head struct{ ID json.RawMessage }
			_ = json.Unmarshal(x.request, &head) // it has been decoded once
			ctx = helper.WithClaims(ctx, func(pid int, path string) { s.Guard.Claim(string(head.ID), pid, path) })
		}
		c := &call{ctx: ctx, number: number, guard: s.Guard, viewer: s.viewer, result: fields{}, progress: newProgress(request, x.send)}
		defer c.progress.stop()
		defer func() { x.cancelled = ctx.Err() != nil }()

		arguments, err := s.admit(t, request.Params.Arguments)
		if err == nil {
			err = s.work(c, func() error { return t.run(c, arguments) })
		}
		c.note(err)
		if failure := c.failure(); failure != nil && s.Guard != nil && diag.IsRefusal(failure.Code) {
			return refused(s.told, failure)
		}
		return c.reply(clientName(request, x))
	}
}

// clientName returns what the client calls itself. Since revision 2026-07-28 it says so in each request.
func clientName(request mcp.CallToolRequest, x *exchange) string {
	if info := request.Params.Meta.ClientInfo(); info != nil {
		return info.Name
	}
	return x.client
}

// admit holds a call to its rule. It returns the arguments as they were checked.
func (s *service) admit(t *tool, given any) (map[string]any, error) {
	rule := sandbox.Tools[t.name]
	if err := s.Guard.Admit(t.name, rule); err != nil {
		return nil, err
	}
	arguments, ok := given.(map[string]any)
	if given == nil {
		arguments = map[string]any{}
	} else if !ok {
		return nil, invalid("%s: the arguments must be an object.", t.name)
	}
	t.schema.dropEmpty(arguments)
	for _, name := range slices.Sorted(maps.Keys(rule.Args)) {
		check := func(value string) (string, error) { return s.Guard.Argument(t.name, rule, name, value) }
		if _, err := rewrite(arguments, strings.Split(name, "."), check); err != nil {
			return nil, err
		}
	}
	return arguments, nil
}

// rewrite passes each string at a path of keys through check. It looks into arrays wherever they are.
func rewrite(value any, path []string, check func(string) (string, error)) (_ any, err error) {
	switch v := value.(type) {
	case string:
		if len(path) == 0 {
			return check(v)
		}
	case []any:
		for i := 0; i < len(v) && err == nil; i++ {
			v[i], err = rewrite(v[i], path, check)
		}
	case map[string]any:
		if len(path) > 0 && v[path[0]] != nil {
			v[path[0]], err = rewrite(v[path[0]], path[1:], check)
		}
	}
	return value, err
}

// work runs a call when its turn has come. If it fails and the supervisor
// refused something meanwhile, that refusal is the error.
func (s *service) work(c *call, run func() error) error {
	select {
	case s.running <- struct{}{}:
		defer func() { <-s.running }()
	case <-c.ctx.Done():
		return errors.New("the call was cancelled")
	}
	s.restoreScratch()
	number, shared, mark := s.begun.Add(1), len(s.running) > 1, s.Guard.Mark()
	c.note(run())
	veto := s.Guard.Veto(mark, c.failure())
	if veto == nil {
		return nil
	}
	if shared || s.begun.Load() != number {
		veto.Message += " Other calls were running, so the refusal may belong to one of them."
	}
	return veto
}
