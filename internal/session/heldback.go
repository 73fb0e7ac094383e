package session

import (
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"ksupervise/diag"
)

// What the printer holds back: probes, until their process fails, and notices, until the end of the run.

const (
	maxSuspects         = 5    // for one process
	maxSuspectProcesses = 1000 // which bounds memory
	maxNotices          = 20
	maxNoticesKept      = 1000
)

// suspect keeps the latest probes of a process, one for each file or remedy.
func (p *printer) suspect(e *diag.Event) {
	kept, known := p.suspects[e.PID]
	if !known && len(p.suspects) >= maxSuspectProcesses {
		return
	}
	kept = slices.DeleteFunc(kept, func(old diag.Event) bool {
		return old.Path == e.Path && old.Address == e.Address || e.Grant.Value != "" && old.Grant == e.Grant
	})
	p.suspects[e.PID] = append(kept[max(0, len(kept)-maxSuspects+1):], *e)
}

// exited shows the probes of a process that has failed. Being told to stop is no failure.
func (p *printer) exited(exit *diag.Event) {
	suspects, explained := p.suspects[exit.PID], p.explained[exit.PID]
	delete(p.explained, exit.PID)
	delete(p.suspects, exit.PID)
	stopped := slices.Contains([]unix.Signal{unix.SIGHUP, unix.SIGINT, unix.SIGKILL, unix.SIGPIPE, unix.SIGTERM}, unix.Signal(exit.Status-128))
	startsAgain := exit.Status == 81 && path.Base(exit.Exe) == "soffice.bin" // as LibreOffice does once it has made its profile
	if exit.Status == 0 || startsAgain || exit.Leftover || stopped || explained {
		return
	}
	for i := range suspects {
		if e := &suspects[i]; p.first(e) {
			d := e.Diagnostic()
			d.Severity, d.Message = diag.Warn, d.Message+" The process then failed."
			p.print(e, d)
		}
	}
}

// notice keeps the attempt on something that the command went without.
func (p *printer) notice(e *diag.Event) {
	if len(p.notices) < maxNoticesKept && !slices.ContainsFunc(p.notices, func(old diag.Event) bool { return old.Path == e.Path }) {
		p.notices = append(p.notices, *e)
	}
}

// printNotices names what the command went without, except where it has done no harm.
func (p *printer) printNotices(harmless func(*diag.Event) bool) {
	var texts []string
	for i := range p.notices {
		e := &p.notices[i]
		text := e.Path
		if e.Grant.Setting != "" {
			text = e.Grant.Value + " (" + e.Grant.Flag() + ")"
		}
		if !slices.Contains(texts, text) && !harmless(e) {
			texts = append(texts, text)
		}
	}
	if len(texts) > maxNotices {
		texts = append(texts[:maxNotices], "and more, which the log has")
	}
	if len(texts) > 0 {
		p.note("the command looked for these and went without: " + strings.Join(texts, ", "))
	}
}
