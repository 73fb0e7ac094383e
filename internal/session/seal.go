package session

import "ksupervise/internal/audit/progress"

// seal closes the audit log. If hashing takes long, a terminal shows how far it has come.
func (s *Session) seal(status int, o Output) error {
	if !o.Quiet && !o.JSON {
		defer progress.Show(func() string { return "hashing for the audit log: " + progress.Bytes(s.log.Progress()) })()
	}
	return s.log.Close(status)
}

// alert prints a warning about the audit log, from any goroutine. --quiet silences refusals, not this.
func (o Output) alert(text string) {
	p := newPrinter(Output{JSON: o.JSON})
	p.warn(text)
	p.close("")
}
