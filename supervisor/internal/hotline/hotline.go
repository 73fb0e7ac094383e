// Package hotline is the wire format between the supervisor and package inside:
// prctl(Option, request, length, buffer, size) returns the reply's length, and
// fills the buffer if it fits. Both are JSON.
package hotline

import (
	"ksupervise/decide"
	"ksupervise/diag"
	"ksupervise/syscalls"
)

// Option is the prctl's first argument.
const Option = syscalls.PrivatePrctl

// MaxRequest is the length of the longest request.
const MaxRequest = 64 << 10

// The requests.
const (
	Policy   = "policy"
	Check    = "check"
	Refusals = "refusals"
	Report   = "report"
	Notice   = "notice"
)

// Request is what a supervised process asks.
type Request struct {
	Op    string
	Path  []byte     `json:",omitempty"`
	Write bool       `json:",omitempty"`
	Mark  int        `json:",omitempty"`
	Event diag.Event `json:",omitzero"`
}

// Reply is the supervisor's answer.
type Reply struct {
	Policy *decide.Policy `json:",omitempty"`
	Answer decide.Answer  `json:",omitzero"`
	Events []diag.Event   `json:",omitempty"`
	Mark   int            `json:",omitempty"`
}
