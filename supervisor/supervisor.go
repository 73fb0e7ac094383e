// Package supervisor runs a command and all that it starts under a policy.
//
// A seccomp filter stops each call that names a file, an address or a process.
// The trace loop decodes it, asks package decide, records the event, and acts.
// Because the tracee can change its operands after they were read, a check alone
// is never relied on to prevent a change or a connection: either the Landlock
// floor stands behind it, or the supervisor makes the call itself.
//
// It does not hide that a file exists from a program that races stat, and it does
// not judge what is done through a descriptor that was rightly opened. See
// docs/security.md.
package supervisor

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"ksupervise/decide"
	"ksupervise/diag"
)

// A Command is what to run.
type Command struct {
	Path      string
	Argv, Env []string
	Dir       string      // empty for the caller's
	Streams   [3]*os.File // the only descriptors that it inherits
	// Started, if set, is called once the command has its own copies of Streams.
	Started func()
	// Record gets each event on the trace thread, while the tracee is stopped and
	// before the call takes effect. An error ends the run.
	Record func(diag.Event) error
	// Prepare, if set, gets each allowed change just before Record does, while the tree
	// can make no other change in that root. It may be called on several threads at once.
	// Unless mayWait is set, it leaves slow work undone and reports false, and is called
	// again from a thread that can wait. An error refuses the change, and is the reason given.
	Prepare func(change diag.Event, mayWait bool) (ready bool, err error)
}

// A Supervisor runs one command.
type Supervisor struct {
	policy *decide.Policy
	floor  *floor
	filter func() ([]unix.SockFilter, error)
	layers diag.Layers
	mail   mailbox
	jobs   jobControl

	// The rest belongs to the trace thread.
	record   func(diag.Event) error
	tree     tree
	sockets  sockets
	ipc      map[ipcObject]bool
	call     call // the one being judged
	launched bool // the stub has put its filter on
	chrooted bool // some tracee may have a root of its own
	ending   bool // whatever still runs is to be killed
	status   int
	failure  error
}

// New builds the floor for a policy and finds out which layers this machine gives.
// Nothing runs yet.
func New(policy *decide.Policy) (*Supervisor, error) {
	filter := sync.OnceValues(func() ([]unix.SockFilter, error) { return assembleFilter(policy) })
	go func() { _, _ = filter() }() // on another core, meanwhile
	floor, err := newFloor(policy)
	if err != nil {
		return nil, err
	}
	s := &Supervisor{policy: policy, floor: floor, filter: filter, ipc: map[ipcObject]bool{}}
	s.layers = diag.Layers{Ptrace: true, LandlockABI: floor.abi, Network: "enforced", Watch: policy.Watch, Weaker: floor.weaker}
	if floor.noConnect != nil {
		s.layers.Network = "checked only"
	}
	if policy.Watch == decide.WatchChanges {
		s.layers.Weaker = append(s.layers.Weaker, "watch changes: reads are left to the floor, and neither explained nor recorded; "+
			"any file can be looked up, and /proc, /dev/shm and /dev/pts can be read as far as the user may")
	}
	return s, nil
}

// Layers returns the protections that a run has.
func (s *Supervisor) Layers() diag.Layers { return s.layers }

// Run runs the command until it ends, ends what it left running, and returns
// its exit status, or 128+n after signal n. Meanwhile it passes the calling
// process's signals on, and stops that process when the terminal stops the command.
func (s *Supervisor) Run(cmd Command) (int, error) {
	done := make(chan error)
	go func() {
		// ptrace belongs to a thread. It is never unlocked, so it ends with this
		// goroutine, and takes along any tracee that is left.
		runtime.LockOSThread()
		done <- s.run(cmd)
	}()
	err := <-done
	return s.status, err
}

func (s *Supervisor) run(cmd Command) error {
	s.record = cmd.Record
	defer s.floor.close()
	if err := errors.Join(s.mail.open(), s.tree.open(cmd.Streams)); err != nil {
		return err
	}
	defer s.mail.close()
	if err := s.floor.addStreams(s.tree.streams); err != nil {
		return err
	}
	pid, gate, err := s.startStub(&cmd)
	if err != nil {
		return err
	}
	defer s.relaySignals()() // while the stub starts
	if err := s.launch(&cmd, pid, gate); err != nil {
		return err
	}
	if cmd.Started != nil {
		cmd.Started()
	}
	s.trace()
	s.tree.removeSharedMemory()
	s.removeIPC()
	return s.failure
}

// Kill ends the tree at once. Run then returns cause, which may be nil. It is safe from any goroutine.
func (s *Supervisor) Kill(cause error) { s.mail.post(func() { s.end(cause) }) }

// end kills every tracee, and any that turns up later. On the trace thread.
func (s *Supervisor) end(cause error) {
	s.failure = cmp.Or(s.failure, cause)
	s.ending = true
	for _, t := range s.tree.tasks {
		_ = unix.Kill(t.pid, unix.SIGKILL) // it may be gone already
	}
}

// emit records an event of p. If that fails the run ends, and the call must not go ahead.
func (s *Supervisor) emit(p *process, e diag.Event) bool {
	if s.failure != nil {
		return false
	}
	e.Time, e.PID, e.Exe = time.Now(), p.pid, p.exe
	if err := s.record(e); err != nil {
		s.end(fmt.Errorf("the run was stopped: %w", err))
		return false
	}
	p.journal.add(&e)
	return true
}
