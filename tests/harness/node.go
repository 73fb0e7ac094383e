package harness

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

var nodeDir = sync.OnceValues(func() (string, error) { return NodePackages("tests/node") })

// NodePackages copies a directory of the checkout that has npm packages to where every user can read it. Call it once for each.
func NodePackages(name string) (string, error) {
	source, dir := Repo(name), filepath.Join(os.TempDir(), filepath.Base(name))
	if _, err := os.Stat(filepath.Join(source, "node_modules")); err != nil {
		return "", fmt.Errorf("run `npm ci --ignore-scripts` in %s: %w", name, err)
	}
	// Links are quick, but need one file system and files that others may read already.
	const script = `[ -z "$(find "$1" ! -type l ! -perm -o=r)" ] && cp -RPl "$1" "$2" && exit; rm -rf "$2" && cp -R "$1" "$2" && chmod -R a+rX "$2"`
	if output, err := exec.Command("sh", "-c", script, "sh", source, dir).CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, output)
	}
	return dir, nil
}

// Node returns a path at which a lab's user can read a file of tests/node.
func Node(t testing.TB, name string) string {
	t.Helper()
	dir, err := nodeDir()
	Must(t, err)
	return filepath.Join(dir, name)
}

// A Client is the official TypeScript SDK's MCP client, connected to a server.
type Client struct {
	// What the server said at the start, and its process.
	Name, Title, Version, Instructions string
	PID                                int

	t      testing.TB
	stderr string // a file
	mu     sync.Mutex
	stdin  io.WriteCloser     // guarded by mu
	asked  []chan clientReply // by id; guarded by mu
	ended  chan struct{}
}

type clientReply struct {
	ID    int
	Value json.RawMessage
	Error string
}

// MCP starts a stdio server in dir, as the user and with the lab's environment, and connects to it.
func (l *Lab) MCP(dir string, argv ...string) *Client {
	l.T.Helper()
	stderr, err := os.Create(filepath.Join(l.T.TempDir(), "stderr"))
	Must(l.T, err)
	defer stderr.Close()
	cmd := l.Command(append([]string{"node", Node(l.T, "client.js"), dir}, argv...)...)
	cmd.Stderr = stderr
	stdin, err := cmd.StdinPipe()
	Must(l.T, err)
	stdout, err := cmd.StdoutPipe()
	Must(l.T, err)
	Must(l.T, cmd.Start())
	c := &Client{t: l.T, stderr: stderr.Name(), stdin: stdin, ended: make(chan struct{})}
	go c.listen(stdout)
	l.T.Cleanup(func() {
		defer time.AfterFunc(30*time.Second, func() { _ = cmd.Process.Kill() }).Stop()
		_ = stdin.Close()
		_ = cmd.Wait() // Close and Kill judge the end
		if l.T.Failed() {
			l.T.Log("the server's stderr:\n" + c.Stderr())
		}
	})
	c.await(c.ask("connect", nil), c)
	return c
}

func (c *Client) listen(stdout io.Reader) {
	defer close(c.ended)
	for replies := json.NewDecoder(stdout); ; {
		var reply clientReply
		if replies.Decode(&reply) != nil {
			return
		}
		c.mu.Lock()
		c.asked[reply.ID] <- reply
		c.mu.Unlock()
	}
}

func (c *Client) ask(command string, params any) chan clientReply {
	c.t.Helper()
	c.mu.Lock()
	defer c.mu.Unlock()
	id := len(c.asked)
	c.asked = append(c.asked, make(chan clientReply, 1))
	Must(c.t, json.NewEncoder(c.stdin).Encode(map[string]any{"id": id, "command": command, "params": params}))
	return c.asked[id]
}

func (c *Client) await(asked chan clientReply, value any) {
	c.t.Helper()
	select {
	case reply := <-asked:
		if reply.Error != "" {
			Must(c.t, errors.New(reply.Error))
		}
		Must(c.t, json.Unmarshal(reply.Value, value))
	case <-c.ended:
		c.t.Fatal("the client ended")
	case <-time.After(hangLimit):
		c.t.Fatal("the client hung")
	}
}

// Stderr returns what the server has written there so far.
func (c *Client) Stderr() string {
	content, _ := os.ReadFile(c.stderr) // we made it
	return string(content)
}

// A Tool is an entry of tools/list.
type Tool struct {
	Name, Description string
	InputSchema       map[string]any
}

// Tools returns the tools of every page, by name.
func (c *Client) Tools() map[string]Tool {
	c.t.Helper()
	var list []Tool
	c.await(c.ask("tools", nil), &list)
	tools := map[string]Tool{}
	for _, tool := range list {
		tools[tool.Name] = tool
	}
	return tools
}

// Resources returns the text of each resource, by its URI.
func (c *Client) Resources() (texts map[string]string) {
	c.t.Helper()
	c.await(c.ask("resources", nil), &texts)
	return texts
}

// Args are the arguments of a tool call.
type Args = map[string]any

// A ToolResult is how a tool call ended.
type ToolResult struct {
	Content           []struct{ Type, Text, MimeType, Data string }
	StructuredContent map[string]any
	IsError           bool
	Meta              map[string]any `json:"_meta"`
	RPCError          string         // what the SDK threw instead of giving a result
	Progress          int            // the number of progress notifications
	t                 testing.TB
}

// Call calls a tool and waits for the result.
func (c *Client) Call(tool string, args Args) ToolResult {
	c.t.Helper()
	return c.Start(tool, args)()
}

// Start calls a tool. The function that it returns waits for the result.
func (c *Client) Start(tool string, args Args) func() ToolResult {
	return c.call(Args{"name": tool, "args": args})
}

// Cancel calls a tool, and cancels the call at its first progress notification.
func (c *Client) Cancel(tool string, args Args) ToolResult {
	c.t.Helper()
	return c.call(Args{"name": tool, "args": args, "cancel": true})()
}

func (c *Client) call(params Args) func() ToolResult {
	asked := c.ask("call", params)
	return func() ToolResult {
		c.t.Helper()
		result := ToolResult{t: c.t}
		c.await(asked, &result)
		return result
	}
}

// Close ends the server as the SDK does, by closing its stdin, and demands
// that the SDK understood everything that it was sent.
func (c *Client) Close() {
	c.t.Helper()
	c.end("close")
}

// Kill is Close by SIGINT, then SIGTERM at 100 ms. It demands that these end the server.
func (c *Client) Kill() {
	c.t.Helper()
	c.end("kill")
}

func (c *Client) end(command string) {
	c.t.Helper()
	var faults []string
	c.await(c.ask(command, nil), &faults)
	for _, fault := range faults {
		// MCP allows a message about a call to cross its cancellation.
		if !strings.Contains(fault, "unknown message ID") && !strings.Contains(fault, "unknown token") {
			c.t.Errorf("the SDK complained: %s", fault)
		}
	}
}

// Text returns the text items, one to a line.
func (r ToolResult) Text() string {
	var texts []string
	for _, item := range r.Content {
		if item.Type == "text" {
			texts = append(texts, item.Text)
		}
	}
	return strings.Join(texts, "\n")
}

// OK demands success, also in kernelCAD's sense, with each of the texts in the result.
func (r ToolResult) OK(texts ...string) ToolResult {
	r.t.Helper()
	if r.IsError || r.RPCError != "" || r.StructuredContent["ok"] == false {
		r.t.Fatalf("the call failed: %s%s", r.RPCError, r.Text())
	}
	return r.holds(texts)
}

// Refused demands the refusal object with that code, and each of the texts in the result.
func (r ToolResult) Refused(code string, texts ...string) ToolResult {
	r.t.Helper()
	var refusal struct {
		OK                     *bool
		Error, ErrorCode, Hint string
		NextAction             struct{ Kind string }
		Sandbox                struct{ WorkspaceRoot string }
	}
	if !r.IsError || r.StructuredContent != nil || len(r.Content) == 0 || json.Unmarshal([]byte(r.Content[0].Text), &refusal) != nil ||
		refusal.OK == nil || *refusal.OK || refusal.ErrorCode != code ||
		refusal.Error == "" || refusal.Hint == "" || refusal.NextAction.Kind == "" || refusal.Sandbox.WorkspaceRoot == "" {
		r.t.Fatalf("want a refusal with %s, got %+v", code, r)
	}
	return r.holds(texts)
}

func (r ToolResult) holds(texts []string) ToolResult {
	r.t.Helper()
	for _, text := range texts {
		if !strings.Contains(r.Text(), text) {
			r.t.Fatalf("want %q in the result: %s", text, r.Text())
		}
	}
	return r
}
