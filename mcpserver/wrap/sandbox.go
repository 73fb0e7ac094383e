package wrap

import (
	"strings"

	"ksupervise/diag"
)

const (
	// modeIsOn and NotePrefix tell an agent, and a wrapper, that the constraints have been stated.
	modeIsOn = "SANDBOX MODE is ON"
	// NotePrefix starts the last paragraph of an affected tool's description.
	NotePrefix = "SANDBOX MODE:"

	// Docs is where kernelCAD's interface points for sandbox mode.
	Docs = "https://github.com/w1ne/kernelCAD-web/blob/develop/docs/sandbox.md"
)

// A Sandbox is the part of a policy that an agent is told.
type Sandbox struct {
	Workspace string
	Read      []string // what the user made readable, not the system's directories
	Write     []string // what is writable beside the workspace
	Loopback  bool
	Connect   []string // the addresses that the user allowed
	// Protect and Hide are the patterns of what cannot be changed, and of what cannot be read either.
	Protect, Hide []string
}

// Instructions states the constraints, for the start of a server's instructions.
func (s Sandbox) Instructions() string {
	text := modeIsOn + ". Files: read and write only inside the workspace " + diag.Printable(s.Workspace) +
		"; a symbolic link that leads out of it is refused." +
		listing(" Also writable: ", s.Write) + listing(" Read-only: ", s.Read) +
		listing(" Cannot be changed (patterns as in .gitignore): ", s.Protect) + listing(" Cannot be read or changed: ", s.Hide) +
		" Network: outbound connections and DNS are refused"
	if s.Loopback {
		text += ", but loopback is allowed."
	} else {
		text += ", loopback too."
	}
	return text + listing(" Allowed addresses: ", s.Connect) +
		" Use files in the workspace instead of URLs." +
		" A refused call returns isError with an errorCode that starts with cli.sandbox-, and a hint." +
		" Retrying it gives the same refusal: follow the hint, or ask the user."
}

// Note returns the paragraph for the description of a tool that has these path and URL arguments.
func (s Sandbox) Note(paths, urls []string) string {
	network := " URLs are refused, in: "
	if s.Loopback || len(s.Connect) > 0 {
		network = " URLs are refused unless their address has been allowed, in: "
	}
	return NotePrefix + listing(" Paths must lie inside the workspace "+diag.Printable(s.Workspace)+
		", or elsewhere only as the instructions say, in: ", paths) + listing(network, urls)
}

func listing(lead string, items []string) string {
	if len(items) == 0 {
		return ""
	}
	return lead + diag.Printable(strings.Join(items, ", ")) + "."
}

// A Refusal is what a refused tool call returns: as JSON in the first text
// item of a result that has isError and no structuredContent.
type Refusal struct {
	OK         bool            `json:"ok"`
	Error      string          `json:"error"`
	ErrorCode  string          `json:"errorCode"`
	Hint       string          `json:"hint"`
	NextAction diag.NextAction `json:"nextAction"`
	Sandbox    struct {
		WorkspaceRoot string `json:"workspaceRoot"`
		Network       struct {
			Outbound string `json:"outbound"`
			Loopback string `json:"loopback"`
		} `json:"network"`
		Docs string `json:"docs"`
	} `json:"sandbox"`
}

// Refusal returns the object for a diagnostic that has one of the sandbox's codes.
func (s Sandbox) Refusal(d *diag.Diagnostic) Refusal {
	r := Refusal{Error: d.Message, ErrorCode: d.Code, Hint: d.Hint, NextAction: diag.NextAction{Kind: "inspect-message"}}
	if d.Code == diag.PathDenied {
		r.NextAction.Kind = "check-file-path"
	}
	r.Sandbox.WorkspaceRoot, r.Sandbox.Docs = s.Workspace, Docs
	r.Sandbox.Network.Outbound, r.Sandbox.Network.Loopback = "refused", "refused"
	if s.Loopback {
		r.Sandbox.Network.Loopback = "allowed"
	}
	return r
}
