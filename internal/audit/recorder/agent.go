package recorder

import (
	"ksupervise/diag"
	"ksupervise/internal/audit"
	"ksupervise/internal/mask"
)

// recordAgentEvent logs a grant, a command of an agent's, or a message to or from its model.
func (w *Writer) recordAgentEvent(e *diag.Event) {
	if e.Kind == diag.AgentCommand {
		w.forgetRepeats() // so that each command's reads are logged under its own processes
	}
	f := w.scratch[:0].count("pid", e.PID).text("op", string(e.Op)).text("command", mask.Text(e.Command)).text("address", e.Address)
	if m := e.Message; m != nil {
		f = f.count("question", m.Question).text("model", m.Model).integer("size", m.Size).text("sha256", m.SHA256).count("status", m.Status)
	}
	if e.Kind == diag.Granted {
		f = audit.AppendText(append(f.name("grant"), `{"setting":`...), e.Grant.Setting)
		f = append(f.text("value", e.Grant.Value), '}')
	}
	w.add(e.Kind, e.Time, f.text("by", e.By).text("reason", e.Reason))
	_ = w.flush() // kept in w.err
}
