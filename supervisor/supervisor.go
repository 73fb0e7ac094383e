// Package supervisor runs a command and all that it starts under a policy.
//
// A seccomp filter stops each call that names a file, an address or a process, and
// the call goes through five stages: decode, resolve, decide, record, act. Start
// reading at pipeline.go; docs/architecture.md has the picture.
//
// The tracee can change its operands after they were read, so a check alone is never
// relied on to prevent a change or a connection. The supervisor makes those calls itself,
// on what it judged, and the Landlock floor denies them to the tree.
//
// It does not hide that a file exists from a program that races stat, and it does
// not judge what is done through a descriptor that was rightly opened. See
// docs/security.md.
package supervisor

import (
	"os"
	"runtime"
	"sync"

	"ksupervise/decide"
	"ksupervise/diag"
	"ksupervise/supervisor/internal/jobs"
	"ksupervise/supervisor/internal/wake"
)

// A Command is what to run.
type Command struct {
	Path      string
	Argv, Env []string
	Dir       string      // empty for the caller's
	Streams   [3]*os.File // the only descriptors that it inherits
	// Started, if set, is called once the command has its own copies of Streams.
	Started func()
	// Record gets each event, one at a time, while the tracee waits. A change or a
	// connection comes before it takes effect. An error ends the run.
	Record func(diag.Event) error
	// Prepare, if set, gets each allowed change just before Record does, while the tree
	// can make no other change in that root. It may be called on several threads at once.
	// Unless mayWait is set, it leaves slow work undone and reports false, and is called
	// again from a thread that can wait. An error refuses the change, and is the reason given.
	Prepare func(change diag.Event, mayWait bool) (ready bool, err error)
}

// A Supervisor runs one command.
type Supervisor struct {
	setup *setup
	mail  wake.Mailbox // takes work for the trace thread
	loop  *traceLoop   // belongs to the trace thread
}

// New finds out which layers this machine gives for a policy, and begins to build the floor.
// Nothing runs yet. The policy must not change afterwards. If a root cannot be put into the floor, Run says so.
func New(policy *decide.Policy) (*Supervisor, error) {
	setup, err := newSetup(policy)
	if err != nil {
		return nil, err
	}
	return &Supervisor{setup: setup}, nil
}

// Layers returns the protections that a run has.
func (s *Supervisor) Layers() diag.Layers { return s.setup.layers() }

// Run runs the command until it ends, ends what it left running, and returns
// its exit status, or 128+n after signal n. Meanwhile it passes the calling
// process's signals on, and stops that process when the terminal stops the command.
func (s *Supervisor) Run(cmd Command) (status int, err error) {
	reserveProcessors()
	done, catchSignals := make(chan struct{}), sync.OnceValue(jobs.Catch)
	go func() {
		// This is the trace thread. It is never unlocked, so it ends with this
		// goroutine, and takes along any tracee that is left.
		runtime.LockOSThread()
		status, err = s.run(&cmd, catchSignals)
		close(done)
	}()
	catchSignals() // it takes half a millisecond, in which the trace thread starts the stub
	<-done
	return status, err
}

// reserveProcessors is needed because the trace thread and the receivers sleep in system calls. If they
// hold all of Go's processors, its scheduler takes those away at each call, which costs more than the call.
func reserveProcessors() {
	if needed := receivers() + 3; runtime.GOMAXPROCS(0) < needed {
		runtime.GOMAXPROCS(needed)
	}
}

func (s *Supervisor) run(cmd *Command, catchSignals func() <-chan os.Signal) (int, error) {
	defer s.setup.close()
	if err := s.mail.Open(); err != nil {
		return 0, err
	}
	defer s.mail.Close()
	p, err := newPipeline(s.setup, cmd, s.Kill)
	if err != nil {
		return 0, err
	}
	defer p.close()
	s.loop = newTraceLoop(p, &s.mail)
	return s.loop.run(cmd, catchSignals)
}

// Kill ends the tree at once. Run then returns cause, which may be nil. It is safe from any goroutine.
func (s *Supervisor) Kill(cause error) { s.mail.Post(func() { s.loop.end(cause) }) }
