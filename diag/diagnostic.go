// Package diag holds what every layer reports with: the refusal codes, the
// event, and the diagnostic in its text and JSON forms.
package diag

import (
	"strings"
)

// The codes of a refusal.
const (
	PathDenied     = "cli.sandbox-path-denied"
	NetworkDenied  = "cli.sandbox-network-denied"
	CommandRefused = "cli.sandbox-command-refused"
	SyscallDenied  = "cli.sandbox-syscall-denied"
)

// The severities of a diagnostic.
const (
	Error = "error"
	Warn  = "warn"
	Info  = "info"
)

// Target is the value of every diagnostic's "target" field in kernelCAD's interface.
const Target = "export-occt"

// IsRefusal reports whether code is one of the sandbox's.
func IsRefusal(code string) bool { return strings.HasPrefix(code, "cli.sandbox-") }

// A Diagnostic tells a person or an agent what went wrong and what to do next.
// Its JSON form is kernelCAD's. A *Diagnostic is an error.
type Diagnostic struct {
	Target         string      `json:"target"`
	Code           string      `json:"code"`
	Severity       string      `json:"severity"`
	Message        string      `json:"message"`
	Hint           string      `json:"hint"`
	NextAction     *NextAction `json:"nextAction,omitempty"`
	FeatureID      string      `json:"featureId,omitempty"`
	ScriptLocation *Location   `json:"scriptLocation,omitempty"`
}

// NextAction is advice that a program can switch on.
type NextAction struct {
	Kind string `json:"kind"`
}

// Location is a place in a script. Lines and columns start at 1.
type Location struct {
	File   string `json:"file"`
	Line   int    `json:"line"`
	Column int    `json:"column"`
}

// New returns a diagnostic of severity Error.
func New(code, message, hint string) *Diagnostic {
	return &Diagnostic{Target: Target, Code: code, Severity: Error, Message: message, Hint: hint}
}

// Error returns the message.
func (d *Diagnostic) Error() string { return d.Message }

// Text returns the form for a terminal: a line with the severity, code and
// message, then an indented hint. Nothing in it can act on the terminal.
func (d *Diagnostic) Text() string {
	text := strings.ToUpper(d.Severity) + " [" + Printable(d.Code) + "] " + d.ScriptLocation.prefix() + Printable(d.Message) + "\n"
	if d.Hint != "" {
		text += "  Hint: " + Printable(d.Hint) + "\n"
	}
	return text
}
