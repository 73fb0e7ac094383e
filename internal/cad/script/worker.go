package script

import (
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"time"

	"ksupervise/diag"
	"ksupervise/internal/cad/helper"
)

const workerArgument = "--script-engine"

// Any program that links this package, a test too, can serve as the worker.
func init() {
	if len(os.Args) == 2 && os.Args[1] == workerArgument {
		work()
	}
}

// A link is the worker's end of the dialogue with Run.
type link struct {
	requests *json.Encoder
	replies  *json.Decoder
	mu       sync.Mutex // guards requests
}

func (l *link) send(r request) {
	l.mu.Lock()
	defer l.mu.Unlock()
	err := l.requests.Encode(r)
	if err != nil { // a number that overflowed
		_ = l.requests.Encode(request{Ask: "end", Result: &Result{}, Failure: diag.New(InvalidArgs, "The geometry is degenerate: "+err.Error(), "")})
	}
	if err != nil || r.Ask == "end" {
		os.Exit(0)
	}
}

// work runs one script and exits.
func work() {
	debug.SetMaxStack(memoryLimit / 4)
	debug.SetMemoryLimit(memoryLimit * 3 / 4) // so that garbage is collected before it counts
	l := &link{requests: json.NewEncoder(os.Stdout), replies: json.NewDecoder(os.Stdin)}
	var first opening
	if err := l.replies.Decode(&first); err != nil {
		os.Exit(2)
	}
	e := newEngine(first.Job, l)
	runtime.LockOSThread()
	go watch(e, helper.ThreadClock(), first.TimeLimit)
	failure := e.run()
	l.send(request{Ask: "end", Nodes: e.unsent, Result: &e.result, Failure: failure})
}

// watch stops the script at its limits. An interrupt tells the script's line;
// a script that does not heed it soon is ended without one.
func watch(e *engine, clock helper.CPUClock, limit time.Duration) {
	heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	var failure *diag.Diagnostic
	for grace := 200; grace > 0; {
		time.Sleep(5 * time.Millisecond)
		metrics.Read(heap)
		switch size := heap[0].Value.Uint64(); {
		case size > 2*memoryLimit:
			failure, grace = outOfMemory(), 0
		case failure != nil:
			grace--
		case size > memoryLimit:
			failure = outOfMemory()
			e.vm.Interrupt(failure)
		case clock.Used() > limit:
			failure = diag.New(Limit, fmt.Sprintf("The script ran for more than %v of processor time and was stopped.", limit), "Look for a loop without end, or raise "+timeSetting+".")
			e.vm.Interrupt(failure)
		}
	}
	e.link.send(request{Ask: "end", Result: &Result{}, Failure: failure})
}

// ask has the host answer a request into answer.
func (e *engine) ask(r request, answer any) {
	if e.asked++; e.asked > askLimit {
		e.stop(diag.New(Limit, fmt.Sprintf("The script read files or measured shapes more than %d times.", askLimit), ""))
	}
	r.Nodes, e.unsent = e.unsent, nil
	e.link.send(r)
	a := reply{Value: answer}
	if err := e.link.replies.Decode(&a); err != nil {
		os.Exit(2)
	}
	switch {
	case a.Failure == nil:
	case diag.IsRefusal(a.Failure.Code):
		e.stop(a.Failure)
	default:
		panic(a.Failure)
	}
}
