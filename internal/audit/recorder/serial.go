package recorder

import (
	"path/filepath"

	"ksupervise/internal/audit"
	"ksupervise/internal/audit/serial"
)

// signStart numbers the run and writes run.start. A run that cannot be numbered goes ahead, and says why.
func (w *Writer) signStart(start fields) error {
	if filepath.Ext(w.path) != ".jsonl" {
		// It would be missed by whoever checks its directory.
		return w.sign(audit.RunStart, w.started, start.text("unnumbered", "the log's name does not end in .jsonl"))
	}
	s, done, err := serial.Next(audit.Fingerprint(audit.PublicKey(w.key)), filepath.Dir(w.path))
	if err != nil {
		if w.warn != nil {
			w.warn("this run has no serial number, so `audit verify --complete` would not miss its log: " + err.Error())
		}
		return w.sign(audit.RunStart, w.started, start.text("unnumbered", err.Error()))
	}
	start = audit.AppendText(append(start.name("serial"), `{"series":`...), string(s.Series))
	err = w.sign(audit.RunStart, w.started, append(start.integer("number", s.Number).text("dir", string(s.Dir)), '}'))
	done(err == nil)
	return err
}
