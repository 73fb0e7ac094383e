package session

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"ksupervise/diag"
	"ksupervise/internal/files"
)

// Nothing is printed over an agent's screen. A refusal goes to the model: into the output of the command that
// met it, or else by way of the relay into the result of a tool. The person gets a count at the end.

const (
	// maxProposed is how many flags the closing note proposes.
	maxProposed = 5
	// outputWait is how long a refused thread waits for its command's output to take the explanation.
	outputWait = time.Second
)

type agentOutput struct {
	// commands has, for each running command of the model's, a descriptor of its stderr; or -1 if that is
	// no place for a refusal. The key is the Branch of the command's events.
	commands sync.Map

	// Session.hearing guards the rest.
	refusals map[string]bool // the files and addresses that were refused
	proposed []diag.Grant
}

// isCommand reports whether e is of a process that does the model's bidding, rather than of the agent or its helpers.
func (a *agentRun) isCommand(e *diag.Event) bool {
	_, ok := a.commands.Load(e.Branch)
	return ok
}

// follow takes an event that has been logged. If the agent has just started a command, it returns the event for that.
func (a *agentRun) follow(e *diag.Event) *diag.Event {
	switch {
	case e.Decision == diag.Deny && e.Reported && e.Op != opStart: // kernelcad has told the model itself
		a.count(e)
	case e.PID != e.Branch:
	case e.Kind == diag.Exit:
		if output, ok := a.commands.LoadAndDelete(e.PID); ok {
			unix.Close(output.(int)) // the agent waits for the end of that output
		}
	case e.Kind == diag.Exec && !a.isCommand(e):
		if command, ok := a.plan.Profile.Command(e.Argv); ok {
			a.commands.Store(e.PID, outputOf(e.PID, e.PPID))
			return &diag.Event{Kind: diag.AgentCommand, Time: e.Time, PID: e.PID, Command: command}
		}
	}
	return nil
}

// outputOf returns a copy of the stderr of a process that waits, or -1 if that cannot be had or is the agent's own.
// It is taken at the command's start, since the command may send its own errors elsewhere.
func outputOf(pid, agent int) int {
	process, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return -1
	}
	defer unix.Close(process)
	output, err := unix.PidfdGetfd(process, 2, 0)
	if err != nil {
		return -1
	}
	var its, screen unix.Stat_t
	if unix.Fstat(output, &its) != nil || its.Mode&unix.S_IFMT == unix.S_IFCHR && !term.IsTerminal(output) || // such as /dev/null
		unix.Stat(fmt.Sprintf("/proc/%d/fd/2", agent), &screen) == nil && files.IDOf(&screen) == files.IDOf(&its) {
		unix.Close(output)
		return -1
	}
	return output
}

// tell gives the model the text of a refusal, while the refused thread waits.
func (a *agentRun) tell(e *diag.Event, text string) {
	if e.Decision == diag.Deny {
		a.count(e)
	}
	output, ok := a.commands.Load(e.Branch)
	if !ok || output == -1 {
		a.relay.Tell(e, text)
		return
	}
	written := make(chan struct{})
	go func() {
		defer close(written)
		if _, err := unix.Write(output.(int), []byte(text)); err != nil {
			a.relay.Tell(e, text)
		}
	}()
	select {
	case <-written:
	case <-time.After(outputWait): // nobody reads that output, so it gets nothing more
		a.commands.Store(e.Branch, -1)
		go func() {
			<-written
			unix.Close(output.(int))
		}()
	}
}

func (a *agentRun) count(e *diag.Event) {
	if a.refusals == nil {
		a.refusals = map[string]bool{}
	}
	if len(a.refusals) < maxMessages {
		a.refusals[e.Path+e.Address] = true
	}
	// An agent that wants a file also looks at its directory. The file is enough.
	holds := func(outer, inner diag.Grant) bool {
		return outer == inner || outer.Setting == "read" && inner.Setting == "read" && files.Under(inner.Value, outer.Value)
	}
	if e.Grant.Setting == "" || e.Reported || slices.ContainsFunc(a.proposed, func(g diag.Grant) bool { return holds(e.Grant, g) }) {
		return
	}
	if a.proposed = slices.DeleteFunc(a.proposed, func(g diag.Grant) bool { return holds(g, e.Grant) }); len(a.proposed) < maxProposed {
		a.proposed = append(a.proposed, e.Grant)
	}
}

// closingNote returns what the person is told when the agent has ended, or "".
func (a *agentRun) closingNote(run string) string {
	if len(a.refusals) == 0 {
		return ""
	}
	note := fmt.Sprintf("%d attempts were refused", len(a.refusals))
	if len(a.refusals) == 1 {
		note = "1 attempt was refused"
	}
	note += "; `ksupervise audit summary " + run + "` shows what happened."
	if len(a.proposed) > 0 {
		note += " If the agent needs it, give the next run"
	}
	for _, g := range a.proposed {
		note += " " + g.Flag()
	}
	return note
}
