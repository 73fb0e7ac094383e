package recorder

import (
	"errors"
	"slices"
	"strconv"
	"time"

	"ksupervise/diag"
	"ksupervise/internal/audit"
	"ksupervise/internal/audit/mask"
)

var errClosed = errors.New("the audit log is already closed")

// Record logs an event. When it returns, a change, connection, refusal or exec is in
// the file or counted as a repeat of one that is; the rest may wait in a buffer.
// After an error the run must stop. For an Exec the process must be stopped.
func (w *Writer) Record(e diag.Event) error {
	if e.Time.IsZero() {
		e.Time = time.Now()
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.err != nil {
		return w.err
	} else if w.closing {
		return errClosed
	}
	f := w.scratch[:0]
	switch e.Kind {
	case diag.Exec:
		w.recordExec(&e)
	case diag.Exit:
		f = f.count("pid", e.PID).count("ppid", e.PPID).text("exe", e.Exe).integer("status", int64(e.Status))
		if !e.Started.IsZero() {
			f = f.text("started", e.Started.UTC().Format(audit.TimeLayout))
		}
		w.add(e.Kind, e.Time, f.flag("leftover", e.Leftover))
	case diag.MCPCall:
		f = f.text("op", e.Op).count("call", w.calls.note(&e)).text("tool", e.Tool).text("requestId", e.RequestID)
		w.add(e.Kind, e.Time, f.text("code", e.Code).flag("failed", e.Failed))
		if e.Op == "end" {
			return w.checkpoint()
		}
	default:
		w.recordAttempt(&e)
	}
	w.arm()
	return w.err
}

func (w *Writer) recordExec(e *diag.Event) {
	number, unhashed := w.programs.identify(w, e)
	f := w.scratch[:0].count("pid", e.PID).count("ppid", e.PPID).text("exe", e.Exe).count("program", number).argv(e.Argv)
	w.add(e.Kind, e.Time, append(f, w.calls.member...))
	if unhashed != "" {
		w.add(audit.Program, e.Time, programFields(number, e.Exe).text("unhashed", unhashed))
	}
	_ = w.flush() // kept in w.err
}

func (w *Writer) recordAttempt(e *diag.Event) {
	change := e.Kind == diag.File && e.Write && e.Decision == diag.Allow
	f := w.scratch[:0].count("pid", e.PID)
	afterPID := len(f)
	f = append(f.attempt(e), w.calls.member...)
	if change {
		replaces, err := w.changes.note(e)
		w.fail(err)
		f = f.flag("replaces", replaces)
	}
	w.scratch = f
	if w.isRepeat(e, f[afterPID:], change) {
		return
	}
	w.add(e.Kind, e.Time, f)
	if e.Decision == diag.Probe || e.Kind == diag.File && e.Decision == diag.Allow && !change {
		return
	}
	if w.flush() == nil && e.Decision == diag.Deny && w.syslog != nil {
		w.syslog.refusal(e, w.chain.Seq())
	}
}

func (f fields) attempt(e *diag.Event) fields {
	f = f.text("exe", e.Exe).text("op", e.Op).text("path", e.Path)
	if e.Given != e.Path && e.Decision != diag.Allow {
		f = f.text("given", e.Given)
	}
	f = f.text("to", e.To).text("address", address(e)).flag("write", e.Write).flag("exists", e.Exists)
	f = f.text("decision", string(e.Decision)).text("code", e.Code)
	if e.Reported {
		f = f.flag("reported", true).text("reason", mask.Text(e.Reason))
	} else {
		f = f.text("reason", e.Reason)
	}
	if e.Decision == diag.Deny {
		f = f.text("hint", e.Hint)
	}
	if e.Grant.Setting != "" {
		f = audit.AppendText(append(f.name("grant"), `{"setting":`...), e.Grant.Setting)
		f = append(f.text("value", e.Grant.Value), '}')
	}
	return f
}

// address returns e's address. A reported one may be a whole URL, with its secrets.
func address(e *diag.Event) string {
	if e.Reported {
		return mask.Text(e.Address)
	}
	return e.Address
}

// calls numbers the MCP tool calls of a run, and knows which are in flight.
type calls struct {
	last   int
	flying []call // oldest first
	member fields // the "calls" member of a record made now
}

type call struct {
	number    int
	requestID string
}

const (
	maxFlying = 1024
	// maxNamed is how many of the newest calls in flight a record names.
	maxNamed = 32
)

// note returns the number of the call that e starts or ends.
func (c *calls) note(e *diag.Event) (number int) {
	id := e.RequestID[:min(len(e.RequestID), 256)]
	if i := slices.IndexFunc(c.flying, func(f call) bool { return f.requestID == id }); i >= 0 && e.Op == "end" {
		number = c.flying[i].number
		c.flying = slices.Delete(c.flying, i, i+1)
	} else {
		c.last++
		number = c.last
	}
	if e.Op == "start" {
		c.flying = append(slices.Delete(c.flying, 0, max(0, len(c.flying)+1-maxFlying)), call{number, id})
	}
	if c.member = c.member[:0]; len(c.flying) > 0 {
		c.member = append(c.member.name("calls"), '[')
		for _, f := range c.flying[max(0, len(c.flying)-maxNamed):] {
			c.member = append(strconv.AppendInt(c.member, int64(f.number), 10), ',')
		}
		c.member[len(c.member)-1] = ']'
	}
	return number
}
