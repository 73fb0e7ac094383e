package session

import (
	"encoding/json"
	"fmt"
	"hash/maphash"
	"os"
	"os/signal"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"ksupervise/diag"
)

// Output says how refusals appear on stderr.
type Output struct {
	JSON    bool // as JSON lines
	Quiet   bool // not at all
	Verbose bool // with the probes
}

const (
	maxPrinted  = 200   // distinct refusals in text form; a screenful more would help nobody
	maxMessages = 20000 // distinct messages of any kind, which bounds memory
	maxSuspects = 5
	// stuckAfter is how long the end of a run waits for a stderr that takes nothing.
	stuckAfter = 2 * time.Second
)

// A printer tells the user of refusals, each once. The trace thread calls it, so
// it never waits for stderr.
type printer struct {
	Output
	refused  bool
	seed     maphash.Seed
	seen     map[uint64]bool
	unshown  bool
	suspects []diag.Event // the latest probes that could explain a failure

	queue   chan string
	written chan struct{} // ticks with progress, and is closed at the end
}

func newPrinter(o Output) *printer {
	// A reader that has closed stderr must not end the run, as it would by Go's default.
	signal.Notify(make(chan os.Signal, 1), unix.SIGPIPE)
	p := &printer{Output: o, seed: maphash.MakeSeed(), seen: map[uint64]bool{}, queue: make(chan string, 1024), written: make(chan struct{}, 1)}
	go func() {
		for text := range p.queue {
			_, _ = os.Stderr.WriteString(text)
			select {
			case p.written <- struct{}{}:
			default:
			}
		}
		close(p.written)
	}()
	return p
}

func (p *printer) send(text string) {
	select {
	case p.queue <- text:
	default:
		p.unshown = true
	}
}

func (p *printer) event(e *diag.Event) {
	p.refused = p.refused || e.Decision == diag.Deny
	switch {
	case p.Quiet || e.Reported:
	case e.Decision == diag.Deny, e.Decision == diag.Probe && p.Verbose:
		if p.first(e) {
			p.print(e, e.Diagnostic())
		}
	case e.MayExplainFailure():
		p.suspects = slices.DeleteFunc(p.suspects, func(old diag.Event) bool { return old.Path == e.Path && old.Address == e.Address })
		p.suspects = append(p.suspects[max(0, len(p.suspects)-maxSuspects+1):], *e)
	case e.Op == "listen" && e.Reason != "" && e.Decision == diag.Allow && p.first(e):
		p.warn(fmt.Sprintf("%s listens on %s: %s", e.Exe, e.Address, e.Reason))
	}
}

func (p *printer) key(e *diag.Event) uint64 {
	subject := e.Path + e.Address
	if subject == "" {
		subject = e.Reason
	}
	return maphash.Comparable(p.seed, [3]string{e.Exe, e.Op, subject})
}

func (p *printer) first(e *diag.Event) bool {
	key := p.key(e)
	if p.seen[key] {
		return false
	}
	if len(p.seen) >= maxMessages || len(p.seen) >= maxPrinted && !p.JSON && !p.Verbose {
		p.unshown = true
		return false
	}
	p.seen[key] = true
	return true
}

func (p *printer) print(e *diag.Event, d *diag.Diagnostic) {
	if !p.JSON {
		p.send(d.Text())
		return
	}
	line, _ := json.Marshal(struct { // strings and numbers always encode
		*diag.Diagnostic
		PID      int           `json:"pid,omitempty"`
		Exe      string        `json:"exe,omitempty"`
		Op       string        `json:"op,omitempty"`
		Path     string        `json:"path,omitempty"`
		Given    string        `json:"given,omitempty"`
		Address  string        `json:"address,omitempty"`
		Decision diag.Decision `json:"decision,omitempty"`
		Grant    diag.Grant    `json:"grant,omitzero"`
	}{d, e.PID, e.Exe, e.Op, e.Path, e.Given, e.Address, e.Decision, e.Grant})
	p.send(string(line) + "\n")
}

func (p *printer) warn(text string) {
	switch {
	case p.Quiet:
	case p.JSON:
		d := diag.New("ksupervise.warning", text, "")
		d.Severity = diag.Warn
		p.print(&diag.Event{}, d)
	default:
		p.send("ksupervise: warning: " + diag.Printable(text) + "\n")
	}
}

// close ends the output. A failure that no refusal explains gets the probes that might.
func (p *printer) close(failed bool, log string) {
	for i := range p.suspects {
		if e := &p.suspects[i]; failed && !p.refused {
			d := e.Diagnostic()
			d.Severity, d.Message = diag.Warn, d.Message+" It was hidden from the command, which then failed."
			p.print(e, d)
		}
	}
	if p.unshown {
		for len(p.queue) == cap(p.queue) && p.progress() {
		}
		p.warn("there were more refusals than are shown; all are in " + log)
	}
	close(p.queue)
	for p.progress() {
	}
}

// progress waits until more has been written, and reports false at the end or if stderr is stuck.
func (p *printer) progress() bool {
	select {
	case _, more := <-p.written:
		return more
	case <-time.After(stuckAfter):
		return false
	}
}
