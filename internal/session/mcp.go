package session

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"ksupervise/diag"
	"ksupervise/mcpserver/wrap"
)

// mcpGrace is what a server gets after SIGTERM. Clients follow that with SIGKILL
// in 400 ms, and the log must be sealed by then.
const mcpGrace = 100 * time.Millisecond

// RunMCP is Run for a stdio MCP server: it starts in the workspace, and talks to
// the client on this process's stdin and stdout through a wrap.Relay. It sets
// c's streams and callbacks itself.
func RunMCP(c Config) (int, error) {
	// The session's own printer belongs to the trace thread.
	out := newPrinter(c.Output)
	defer out.close("")
	if d := wrap.CheckLauncher(c.Argv); d != nil {
		out.print(&diag.Event{}, d)
		return StatusFailed, nil
	}
	if name := filepath.Base(c.Argv[0]); name == "npx" || name == "npm" {
		// Or npm would retry for a minute to fetch what is not installed.
		if err := os.Setenv("npm_config_offline", "true"); err != nil {
			return StatusFailed, err
		}
	}
	stdin, toServer, err := os.Pipe()
	if err != nil {
		return StatusFailed, fmt.Errorf("cannot make the server's input: %w", err)
	}
	defer toServer.Close()
	fromServer, stdout, err := os.Pipe()
	if err != nil {
		_ = stdin.Close()
		return StatusFailed, fmt.Errorf("cannot make the server's output: %w", err)
	}
	defer fromServer.Close()

	var relay *wrap.Relay
	var terminated <-chan os.Signal
	c.Stdin, c.Stdout, c.InWorkspace, c.Grace = stdin, stdout, true, mcpGrace
	config := wrap.Config{Warn: out.warn, FromClient: os.Stdin, ToClient: os.Stdout, FromServer: fromServer, ToServer: toServer}
	if Supervised() {
		return serveNested(c, config)
	}
	c.Ready = func(s *Session) {
		terminated, config.Sandbox, config.Record = s.terminated, wrap.Told(s.Policy), s.Record
		if c.Ask {
			config.Grant = func(g diag.Grant, why string) error {
				_, err := s.give(g, "accepted by the client", why) // which may have answered without its user
				return err
			}
		}
		relay = wrap.Start(config)
	}
	c.Observe = func(e diag.Event) { relay.Observe(e) }
	c.Ended = func(int) {
		c.closeStreams() // if the server never started
		relay.Drain()
	}
	status, err := Run(c)
	if relay == nil {
		return status, err
	}
	flushed := make(chan bool, 1)
	go func() { flushed <- relay.Flush() }()
	select {
	case whole := <-flushed:
		if !whole {
			out.warn("the client stopped reading, so the rest of the server's output was dropped")
		}
	case <-terminated:
		select {
		case <-flushed:
		case <-time.After(mcpGrace):
		}
	}
	return status, err
}
