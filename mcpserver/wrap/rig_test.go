package wrap

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"ksupervise/diag"
	"ksupervise/tests/harness"
)

// An end is the client's or the server's side of a relay, played by a test.
type end struct {
	t       testing.TB
	in, out *os.File
	lines   *bufio.Reader
}

// A rig is a relay between two ends, over real pipes.
type rig struct {
	*Relay
	t              testing.TB
	client, server *end

	mu       sync.Mutex // guards the rest
	records  []string
	warnings []string
	logFull  bool
}

func newEnd(t testing.TB) (e *end, from, to *os.File) {
	from, out, err := os.Pipe()
	harness.Must(t, err)
	in, to, err := os.Pipe()
	harness.Must(t, errors.Join(err, in.SetDeadline(time.Now().Add(2*time.Minute)), out.SetDeadline(time.Now().Add(2*time.Minute))))
	t.Cleanup(func() { _ = errors.Join(from.Close(), out.Close(), in.Close(), to.Close()) })
	return &end{t, in, out, bufio.NewReader(in)}, from, to
}

func newRig(t testing.TB, changes ...func(*Config)) *rig {
	r := &rig{t: t}
	config := Config{Sandbox: Sandbox{Workspace: "/w"}, Record: r.record, stallLimit: 50 * time.Millisecond}
	config.Warn = func(text string) { r.locked(func() { r.warnings = append(r.warnings, text) }) }
	r.client, config.FromClient, config.ToClient = newEnd(t)
	r.server, config.FromServer, config.ToServer = newEnd(t)
	for _, change := range changes {
		change(&config)
	}
	r.Relay = Start(config)
	return r
}

func (r *rig) locked(f func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f()
}

func (r *rig) record(e diag.Event) (err error) {
	r.locked(func() {
		text := string(e.Op) + " " + e.Tool + " " + e.RequestID
		if e.Failed {
			text += " failed"
		}
		if r.logFull {
			err = errors.New("disk full")
		} else {
			r.records = append(r.records, strings.TrimSpace(text+" "+e.Code))
		}
	})
	return err
}

func (r *rig) recorded(want ...string) {
	r.t.Helper()
	r.locked(func() {
		if !slices.Equal(r.records, want) {
			r.t.Errorf("recorded %q, want %q", r.records, want)
		}
	})
}

func (e *end) send(line string) {
	e.t.Helper()
	_, err := e.out.WriteString(line + "\n")
	harness.Must(e.t, err)
}

func (e *end) receive(texts ...string) string {
	e.t.Helper()
	line, err := e.lines.ReadString('\n')
	harness.Must(e.t, err)
	if !json.Valid([]byte(line)) {
		e.t.Fatalf("not JSON: %.300s", line)
	}
	for _, text := range texts {
		if !strings.Contains(line, text) {
			e.t.Fatalf("want %s in %.2000s", text, line)
		}
	}
	return strings.TrimSuffix(line, "\n")
}

func (e *end) awaitEOF() {
	e.t.Helper()
	_, err := io.Copy(io.Discard, e.lines)
	harness.Must(e.t, err)
}

// pass demands that a line arrives as it was sent.
func pass(from, to *end, line string) {
	from.t.Helper()
	from.send(line)
	if got := to.receive(); got != line {
		from.t.Fatalf("sent %.300s\n got %.300s", line, got)
	}
}

func (r *rig) ask(id any, method, params string) {
	r.t.Helper()
	pass(r.client, r.server, fmt.Sprintf(`{"jsonrpc":"2.0","id":%v,"method":%q,"params":%s}`, id, method, params))
}

func (r *rig) call(id any, arguments string) {
	r.t.Helper()
	r.ask(id, "tools/call", `{"name":"t","arguments":`+arguments+`}`)
}

// response has the id last, as the TypeScript SDK does.
func response(id any, result string) string {
	return fmt.Sprintf(`{"result":%s,"jsonrpc":"2.0","id":%v}`, result, id)
}

func (r *rig) reply(id any, result string, texts ...string) string {
	r.t.Helper()
	r.server.send(response(id, result))
	return r.client.receive(texts...)
}

func (r *rig) untouched(id any, result string) {
	r.t.Helper()
	pass(r.server, r.client, response(id, result))
}

func denial(path string) diag.Event {
	return diag.Event{
		Kind: diag.File, PID: 7, Exe: "/bin/cat", Op: "read", Path: path, Given: path, Exists: true,
		Decision: diag.Deny, Code: diag.PathDenied, Reason: "it is outside the workspace", Hint: "Pass --read.",
	}
}

func probe(path string, exists bool) diag.Event {
	e := denial(path)
	e.Op, e.Decision, e.Exists = "stat", diag.Probe, exists
	return e
}

// refusalIn demands the shape of a refused call, and returns its object and the texts after it.
func refusalIn(t *testing.T, line string) (refusal Refusal, rest string) {
	t.Helper()
	var m struct {
		Error  any
		Result struct {
			IsError           bool
			StructuredContent any
			Content           []struct{ Text string }
		}
	}
	harness.Must(t, json.Unmarshal([]byte(line), &m))
	if m.Error != nil || !m.Result.IsError || m.Result.StructuredContent != nil || json.Unmarshal([]byte(m.Result.Content[0].Text), &refusal) != nil {
		t.Fatalf("not a refusal: %s", line)
	}
	return refusal, fmt.Sprint(m.Result.Content[1:])
}

const (
	success = `{"content":[{"type":"text","text":"done"}]}`
	failed  = `{"content":[{"type":"text","text":"it broke"}],"isError":true}`
)
