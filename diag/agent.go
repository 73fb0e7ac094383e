package diag

// The kinds of event that the keeper adds for grants and for whole agents.
const (
	// Granted says that the run's policy is wider by Grant from now on.
	Granted Kind = "grant"
	// AgentCommand follows the Exec of a process that an agent started to run a shell command.
	AgentCommand Kind = "command"
	// Model is a request that is about to go to the model at Address, or the end of its response. Op says which.
	Model Kind = "model"
)

// WhileRunning reports whether g is of a kind that a run can be given after its start.
func (g Grant) WhileRunning() bool {
	return g.Value != "" && (g.Setting == "read" || g.Setting == "write" || g.Setting == "allow-connect")
}

// A ModelMessage describes a request to a model or a response, without its content.
type ModelMessage struct {
	Question int    // the same for a request and its response, from 1
	Model    string // as the request names it
	Size     int64
	SHA256   string
	Status   int // of a response, as in HTTP
}
