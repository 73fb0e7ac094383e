package recorder

import (
	"errors"
	"time"

	"ksupervise/diag"
	"ksupervise/internal/audit"
	"ksupervise/internal/mask"
)

var errClosed = errors.New("the audit log is already closed")

// Record logs an event. When it returns, a change, connection, refusal or exec is in
// the file or counted as a repeat of one that is; the rest may wait in a buffer.
// After an error the run must stop. For an Exec the process must be stopped.
func (w *Writer) Record(e diag.Event) error {
	if e.Time.IsZero() {
		e.Time = time.Now()
	}
	if e.Kind == diag.MCPCall {
		return w.recordCall(&e)
	}
	// The tracker calls the log, so it is called without the log's lock.
	input, isAllowed := 0, e.Kind == diag.File && e.Decision == diag.Allow
	switch {
	case e.Kind == diag.Exec || e.Kind == diag.Exit:
		w.tracker.Process(&e)
		if e.Kind == diag.Exec {
			e.Time = time.Now() // later than the files that have just been found finished
		}
	case e.Kind == diag.Outcome || isAllowed && e.Write && e.Change == 0:
		defer w.tracker.Changed(&e)
	case isAllowed && !e.Write:
		input = w.tracker.Read(&e)
	}
	return w.foreground(func() {
		switch {
		case e.Kind == diag.Exec:
			w.recordExec(&e)
		case e.Kind == diag.Exit:
			w.recordExit(&e)
		case e.Kind == diag.Library:
			w.recordLibrary(&e)
		case e.Kind == diag.Granted, e.Kind == diag.AgentCommand, e.Kind == diag.Model:
			w.recordAgentEvent(&e)
		case e.Kind == diag.Flag:
			w.add(e.Kind, e.Time, fields(nil).text("path", e.Path).text("target", e.Target).text("reason", e.Reason).numbers("calls", w.calls.of(e.PID)))
		case e.Kind == diag.Outcome:
			w.recordOutcome(&e)
		case isAllowed && e.Write:
			w.recordChange(&e)
		default:
			w.recordAttempt(&e, input)
		}
	})
}

// foreground takes mu for work that a caller waits for.
func (w *Writer) foreground(work func()) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.err != nil {
		return w.err
	} else if w.closing {
		return errClosed
	}
	work()
	if w.signed != w.chain.Seq() || len(w.repeats.counted) > 0 {
		w.arm()
	}
	return w.err
}

func (w *Writer) recordExit(e *diag.Event) {
	f := w.scratch[:0].count("pid", e.PID).count("ppid", e.PPID).text("exe", e.Exe).integer("status", int64(e.Status))
	if !e.Started.IsZero() {
		f = f.text("started", e.Started.UTC().Format(audit.TimeLayout))
	}
	w.add(e.Kind, e.Time, f.flag("leftover", e.Leftover))
	delete(w.calls.parents, e.PID)
}

func (w *Writer) recordExec(e *diag.Event) {
	number, unhashed := w.programs.identify(w, e)
	if w.programs.byExe == nil || len(w.programs.byExe) >= maxKnownPrograms {
		w.programs.byExe = map[string]int{}
	}
	w.programs.byExe[e.Exe] = number
	f := w.scratch[:0].count("pid", e.PID).count("ppid", e.PPID).text("exe", e.Exe).count("program", number).argv(e.Argv).origin(e, w.workspace)
	w.calls.setParent(e.PID, e.PPID)
	w.add(e.Kind, e.Time, f.numbers("calls", w.calls.of(e.PID)))
	if unhashed != "" {
		w.add(audit.Program, e.Time, programFields(number, e.Exe).text("unhashed", unhashed))
	}
	_ = w.flush() // kept in w.err
}

// recordAttempt logs a read, a use of the network, a refusal, a probe or a notice.
func (w *Writer) recordAttempt(e *diag.Event, input int) {
	read := e.Kind == diag.File && e.Decision == diag.Allow
	f := w.scratch[:0].count("pid", e.PID)
	afterPID := len(f)
	f = f.attempt(e).numbers("calls", w.calls.of(e.PID, e.Path)).count("input", input)
	w.scratch = f
	if w.isRepeat(e, f[afterPID:]) {
		return
	}
	w.add(e.Kind, e.Time, f)
	if read || e.Decision == diag.Probe {
		return
	}
	if w.flush() == nil && e.Decision == diag.Deny && w.syslog != nil {
		w.syslog.refusal(e, w.chain.Seq())
	}
}

func (f fields) attempt(e *diag.Event) fields {
	f = f.text("exe", e.Exe).text("op", string(e.Op)).text("path", e.Path)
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
