package session

import (
	"fmt"
	"hash/maphash"
	"os"
	"os/signal"
	"path"
	"strings"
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
	// stuckAfter is how long the end of a run waits for a stderr that takes nothing.
	stuckAfter = 2 * time.Second
)

// A printer tells the user of refusals, each once. The trace thread calls it, so
// it never waits for stderr.
type printer struct {
	Output
	refused   bool
	seed      maphash.Seed
	seen      map[uint64]bool
	unshown   bool
	suspects  map[int][]diag.Event // by process, the latest probes that could explain a failure
	explained map[int]bool         // the processes that have had a refusal, which is the better explanation
	notices   []diag.Event
	// commandRuns says that the command may have written to stderr too.
	commandRuns bool
	// tellNarrowed says that the first listener that gets loopback in place of every address is to be mentioned.
	tellNarrowed bool
	// toModel, while it is set, gets the refusals of a whole agent. All else is held back until release.
	toModel func(e *diag.Event, text string)
	held    []string

	queue   chan message
	written chan struct{} // ticks with progress, and is closed at the end
}

type message struct {
	text         string
	afterCommand bool
}

// atStartOfLine reports whether stderr is known to hold no unfinished line. Only a file can tell:
// the command writes to a terminal or a pipe directly, and what it wrote cannot be read back.
func atStartOfLine() bool {
	var stat unix.Stat_t
	if unix.Fstat(2, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG {
		return false
	}
	file, err := os.Open("/proc/self/fd/2")
	if err != nil {
		return false
	}
	defer file.Close()
	last := []byte{0}
	_, _ = file.ReadAt(last, stat.Size-1)
	return stat.Size == 0 || last[0] == '\n'
}

func newPrinter(o Output) *printer {
	// A reader that has closed stderr must not end the run, as it would by Go's default.
	signal.Notify(make(chan os.Signal, 1), unix.SIGPIPE)
	p := &printer{Output: o, seed: maphash.MakeSeed(), seen: map[uint64]bool{}, suspects: map[int][]diag.Event{}, explained: map[int]bool{}, queue: make(chan message, 1024), written: make(chan struct{}, 1)}
	go func() {
		for m := range p.queue {
			if m.afterCommand && !atStartOfLine() {
				m.text = "\n" + m.text
			}
			_, _ = os.Stderr.WriteString(m.text)
			select {
			case p.written <- struct{}{}:
			default:
			}
		}
		close(p.written)
	}()
	return p
}

// release prints what was held back while an agent had the screen.
func (p *printer) release() {
	p.toModel = nil
	if len(p.held) > 0 {
		p.send(strings.Join(p.held, ""))
	}
}

func (p *printer) send(text string) {
	if p.toModel != nil {
		p.held = append(p.held, text) // first bounds their number
		return
	}
	select {
	case p.queue <- message{text, p.commandRuns}:
	default:
		p.unshown = true
	}
}

func (p *printer) event(e *diag.Event) {
	p.refused = p.refused || e.Decision == diag.Deny
	if e.Decision == diag.Deny && len(p.explained) < maxSuspectProcesses {
		p.explained[e.PID] = true
	}
	switch {
	case e.Reported && e.Op == opStart && p.first(e): // whoever has started that run may not show its stderr
		p.warn(e.Reason)
	case p.Quiet && p.toModel == nil, e.Reported:
	case e.Decision == diag.Deny, e.Decision == diag.Probe && p.Verbose:
		if p.first(e) {
			p.print(e, e.Diagnostic())
		}
	case e.Kind == diag.Exit:
		p.exited(e)
	case e.Noticed:
		p.notice(e)
	case e.MayExplainFailure():
		p.suspect(e)
	case e.Op == diag.OpListen && e.Decision == diag.Allow && e.Given != "":
		if p.tellNarrowed {
			p.say("note", diag.Info, fmt.Sprintf("%s listens on %s: %s", e.Exe, e.Address, e.Reason))
		}
		p.tellNarrowed = false
	case e.Op == diag.OpListen && e.Reason != "" && e.Decision == diag.Allow && p.first(e):
		p.warn(fmt.Sprintf("%s listens on %s: %s", e.Exe, e.Address, e.Reason))
	}
}

func (p *printer) key(e *diag.Event) uint64 {
	// One message serves for all that one flag would mend. Each change counts, except in a program's own directory, such as ~/.gradle.
	if e.Decision == diag.Deny && (e.Grant.Setting == "read" || e.Grant.Setting == "write" && strings.HasPrefix(path.Base(e.Grant.Value), ".")) {
		return maphash.Comparable(p.seed, [3]string{e.Exe, e.Grant.Setting, e.Grant.Value})
	}
	subject := e.Path + e.Address
	if subject == "" {
		subject = e.Reason
	}
	return maphash.Comparable(p.seed, [3]string{e.Exe, string(e.Op), subject})
}

func (p *printer) first(e *diag.Event) bool {
	key := p.key(e)
	if p.toModel != nil && e.Decision == diag.Deny && !e.Reported { // each command is told, and each of the agent's own tools
		if key += uint64(e.Branch); e.Branch == 0 {
			return true
		}
	}
	if p.seen[key] {
		return false
	}
	if len(p.seen) >= maxMessages || len(p.seen) >= maxPrinted && !p.JSON && !p.Verbose && p.toModel == nil {
		p.unshown = true
		return false
	}
	p.seen[key] = true
	return true
}

func (p *printer) print(e *diag.Event, d *diag.Diagnostic) {
	if p.toModel != nil && (e.Decision == diag.Deny || d.Severity == diag.Warn && e.Branch != 0) {
		p.toModel(e, d.Text())
		return
	}
	if !p.JSON {
		p.send(d.Text())
		return
	}
	var line strings.Builder
	_ = diag.NewEncoder(&line).Encode(struct { // strings and numbers always encode
		*diag.Diagnostic
		PID      int           `json:"pid,omitempty"`
		Exe      string        `json:"exe,omitempty"`
		Op       string        `json:"op,omitempty"`
		Path     string        `json:"path,omitempty"`
		Given    string        `json:"given,omitempty"`
		Address  string        `json:"address,omitempty"`
		Decision diag.Decision `json:"decision,omitempty"`
		Grant    diag.Grant    `json:"grant,omitzero"`
	}{d, e.PID, e.Exe, string(e.Op), e.Path, e.Given, e.Address, e.Decision, e.Grant})
	p.send(line.String())
}

func (p *printer) warn(text string) { p.say("warning", diag.Warn, text) }

// note prints text, if there is any.
func (p *printer) note(text string) {
	if text != "" {
		p.say("note", diag.Info, text)
	}
}

// say prints a message of our own, which is about no single attempt.
func (p *printer) say(label, severity, text string) {
	switch {
	case p.Quiet:
	case p.JSON:
		d := diag.New("ksupervise."+label, text, "")
		d.Severity = severity
		p.print(&diag.Event{}, d)
	default:
		p.send("ksupervise: " + label + ": " + diag.Printable(text) + "\n")
	}
}

// close ends the output. log is where the rest can be found.
func (p *printer) close(log string) {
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
