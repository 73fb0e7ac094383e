// Package inside lets a supervised program talk to its supervisor, through a
// prctl that the kernel does not know and that only the supervisor answers.
// Nothing asked here can widen the policy.
package inside

import (
	"errors"
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"

	"ksupervise/decide/advice"
	"ksupervise/decide/policy"
	"ksupervise/diag"
	"ksupervise/supervisor/query"
)

// Reply is the keeper's answer to a request.
type Reply struct {
	Policy *policy.Policy `json:",omitzero"`
	Answer advice.Answer  `json:",omitzero"`
	Events []diag.Event   `json:",omitzero"`
	Mark   int            `json:",omitzero"`
}

// ErrUnsupervised is the answer when no supervisor is there.
var ErrUnsupervised = errors.New("not running under ksupervise")

// Policy returns the policy in force, to look at: it cannot decide, so ask Check.
// From the first call on, the supervisor keeps the refusals of the caller and of
// the processes that it starts afterwards, for Refusals.
func Policy() (*policy.Policy, error) {
	reply, err := ask(query.Request{Op: query.Policy})
	return reply.Policy, err
}

// Check asks for the decision on a path argument, from the caller's working
// directory. A refusal is logged only as a probe; see Report.
func Check(path string, write bool) (advice.Answer, error) {
	reply, err := ask(query.Request{Op: query.Check, Path: []byte(path), Write: write})
	return reply.Answer, err
}

// Refusals returns the latest refusals in the caller's subtree since the mark,
// oldest first, and the next mark. The first mark is 0. Probes that hit something
// that exists are among them, with Decision diag.Probe: they may explain a failure.
func Refusals(mark int) (refusals []diag.Event, next int, err error) {
	reply, err := ask(query.Request{Op: query.Refusals, Mark: mark})
	return reply.Events, reply.Mark, err
}

// Report puts a refusal that the caller made itself into the audit log. Of e,
// Code, Op, Path, Given, Address, Write, Reason (the whole message), Hint and
// Grant count. The supervisor does not print it.
func Report(e diag.Event) error {
	_, err := ask(query.Request{Op: query.Report, Event: e})
	return err
}

// Notice puts text into the audit log, if there is a supervisor.
func Notice(text string) {
	_, _ = ask(query.Request{Op: query.Notice, Event: diag.Event{Reason: text}})
}

// Claim tells the audit log that a process, or else what lies at an absolute path, belongs to one of the
// caller's MCP tool calls. requestID is the JSON text of that call's id.
func Claim(requestID string, pid int, path string) {
	_, _ = ask(query.Request{Op: query.Claim, Event: diag.Event{RequestID: requestID, Helper: pid, Path: path}})
}

// Call puts the start or end of an MCP tool call into the audit log, as the caller's own word.
// Arguments of more than 40 KiB are left out, so the log has no hash of them.
func Call(e diag.Event) error {
	const maxArguments, maxName = 40 << 10, 1 << 10
	request := query.Request{Op: query.Call, Event: e}
	for _, text := range []*string{&request.Event.Tool, &request.Event.RequestID, &request.Event.Code} {
		*text = (*text)[:min(len(*text), maxName)]
	}
	if len(e.Arguments) <= maxArguments {
		request.Arguments = []byte(e.Arguments)
	}
	_, err := ask(request)
	return err
}

func ask(request query.Request) (reply Reply, err error) {
	question, err := query.Encode(request)
	if err != nil {
		return reply, err
	}
	for size := uintptr(8 << 10); ; {
		answer := make([]byte, size)
		n, _, errno := unix.Syscall6(unix.SYS_PRCTL, query.Option,
			uintptr(unsafe.Pointer(&question[0])), uintptr(len(question)), uintptr(unsafe.Pointer(&answer[0])), size, 0)
		switch {
		case errno == unix.EINVAL:
			return reply, ErrUnsupervised
		case errno != 0:
			return reply, fmt.Errorf("asking the supervisor: %w", errno)
		case n <= size:
			return reply, query.Decode(answer[:n], &reply)
		}
		size = n
	}
}
