package supervisor

import (
	"cmp"
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"ksupervise/supervisor/internal/creds"
	"ksupervise/supervisor/internal/ptrace"
	"ksupervise/supervisor/internal/rootlock"
	"ksupervise/supervisor/internal/sockets"
	"ksupervise/supervisor/internal/tree"
	"ksupervise/syscalls"
)

// A call is a system call whose thread waits for the supervisor. Its arguments are
// registers, which no other thread can change; what they point to is not safe.
type call struct {
	*syscalls.Call // its row in the table
	args           [6]uint64
	thread         *tree.Thread
	// notified says that it came by seccomp notification, and so can be answered with a descriptor.
	notified bool
	// mayWait says that it is being served on a worker, where waiting holds up no other call.
	mayWait bool
	// waiting reports whether the thread is still in the call.
	waiting func() bool
}

// int returns an argument as the kernel reads an int.
func (c *call) int(arg int) int { return int(int32(c.args[arg])) }

// errWouldWait is how a stage gives up a call that must be served on a worker. Nothing has been recorded or done.
var errWouldWait = errors.New("the call needs a thread that can wait")

// A pipeline serves calls. Each stage takes a value and returns one, so any thread can run it.
type pipeline struct {
	*world
	resolver resolver
	judge    judge
	recorder *recorder
	actor    actor
}

// A world is what the stages know besides the call. All of it is safe for concurrent use.
type world struct {
	*setup
	tree    *tree.Tree
	roots   *rootlock.Set
	sockets *sockets.Registry
}

// serve takes one call through the five stages, and gives the reply to deliver.
func (p *pipeline) serve(c call, deliver func(reply)) {
	var resolved *resolved
	defer func() { resolved.recycle() }() // after the reply, so that the thread does not wait for the closing of files
	deliver(p.guarded(c, func() (reply, error) {
		request, err := decode(c, ptrace.Memory(c.thread.TID))
		if err != nil {
			return reply{}, err
		}
		resolved, err = p.resolver.resolve(request)
		defer resolved.unlock()
		if err != nil {
			return reply{}, err
		}
		ruling, err := p.judge.decide(resolved)
		if err != nil {
			return reply{}, err
		}
		ruling, err = p.recorder.recordRuling(c, ruling)
		if err != nil {
			return reply{}, err
		}
		return p.recorder.recordOutcome(resolved, ruling, p.actor.act(resolved, ruling)), nil
	}))
}

// guarded runs stages with no more privilege than the tracee has, and turns their error into
// a reply: errWouldWait starts the call anew on a worker, and any other, or a panic, fails it.
// Whatever the reply leaves to be done later is guarded too.
func (p *pipeline) guarded(c call, stages func() (reply, error)) (r reply) {
	defer func() {
		if cause := recover(); cause != nil {
			r = p.failed(c, fmt.Errorf("%v", cause))
		}
	}()
	if c.mayBePerformed() {
		restore, err := creds.Lower(c.thread.TID)
		defer restore()
		if err != nil {
			return p.failed(c, err)
		}
	}
	r, err := stages()
	if errors.Is(err, errWouldWait) && !c.mayWait {
		return p.serveOnWorker(c)
	} else if err != nil {
		return p.failed(c, err)
	}
	if r.rest != nil {
		r.rest = p.guardedLater(c, r.rest)
	}
	return r
}

func (p *pipeline) serveOnWorker(c call) reply {
	c.mayWait = true
	return later(func() (result reply) {
		p.serve(c, func(r reply) { result = r })
		return result
	})
}

func (p *pipeline) guardedLater(c call, rest func() reply) func() reply {
	return func() reply { return p.guarded(c, func() (reply, error) { return rest(), nil }) }
}

// mayBePerformed reports whether the supervisor may make this call itself, on a file or a System V object.
func (c *call) mayBePerformed() bool {
	return c.notified || c.changesFiles() || c.Class == syscalls.Bind || c.Operation == syscalls.GetIPC
}

func (c *call) changesFiles() bool {
	switch c.Class {
	case syscalls.Create, syscalls.Remove, syscalls.Rename, syscalls.Link, syscalls.Alter:
		return true
	}
	return false
}

// failed answers a call that could not be served. The tracee gets the kernel's
// errno if the fault is its own. Anything else is a refusal.
func (p *pipeline) failed(c call, err error) reply {
	errno, _ := errors.AsType[unix.Errno](err)
	switch errno {
	case unix.EFAULT, unix.EINVAL, unix.EBADF, unix.ENOTSOCK, unix.ENAMETOOLONG, unix.ENOENT, unix.ESRCH, unix.E2BIG, unix.ERANGE, unix.EBADMSG:
		return fail(errno)
	}
	if !c.waiting() { // it was killed in mid-call
		return fail(unix.ESRCH)
	}
	refusal := p.judge.forbid(&c, fmt.Sprintf("the supervisor could not examine the call (%v)", err))
	_, _ = p.recorder.recordRuling(c, refusal) // the call fails either way
	return fail(refusal.errno)
}

// newPipeline sets up the stages for one run. It must be called on the trace thread. kill ends the run.
func newPipeline(s *setup, cmd *Command, kill func(error)) (*pipeline, error) {
	w := &world{setup: s, tree: tree.New(unix.Gettid()), sockets: &sockets.Registry{}}
	var err error
	if w.tree.Streams, err = tree.NewStreams(cmd.Streams); err != nil {
		return nil, err
	}
	if err := cmp.Or(s.fillFloor(), s.addStreamsToFloor(w.tree.Streams)); err != nil {
		return nil, err
	}
	if w.roots, err = rootlock.Open(writableRoots(s.policy), sharedDirectories(s.policy)); err != nil {
		return nil, err
	}
	recorder := &recorder{record: cmd.Record, prepare: cmd.Prepare, kill: kill}
	return &pipeline{
		world:    w,
		resolver: resolver{w, recorder.rootMoved},
		judge:    judge{w},
		recorder: recorder,
		actor:    actor{w, creds.OwnUmask(), recorder, make(standIns, maxStandIns)},
	}, nil
}

// close ends the run's work. A worker that still waits for a file system can then record
// nothing, and so does nothing. No process of the tree may be left.
func (p *pipeline) close() {
	p.roots.Close()
	p.actor.standIns.wait()
	p.recorder.close()
	p.tree.Shared.RemoveAll()
	p.tree.IPC.RemoveAll()
}
