package supervisor

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime"

	"golang.org/x/sys/unix"

	"ksupervise/diag"
	"ksupervise/supervisor/internal/jobs"
	"ksupervise/supervisor/internal/proc"
	"ksupervise/supervisor/internal/ptrace"
	"ksupervise/supervisor/internal/tree"
	"ksupervise/supervisor/internal/wake"
	"ksupervise/syscalls"
)

// A traceLoop follows every thread of the tree, and feeds the calls that stop for ptrace
// to the pipeline. All of it runs on the trace thread.
type traceLoop struct {
	*pipeline
	mail          *wake.Mailbox
	jobs          jobs.Control
	notifications *notifyLoop
	returns       returns
	cores         coreDumps

	stub     *stubProcess
	launched bool         // the stub has put its filter on
	streams  []diag.Event // to be recorded when the stub has become the command
	ending   bool         // whatever still runs is to be killed
	status   int
	failure  error
}

func newTraceLoop(p *pipeline, mail *wake.Mailbox) *traceLoop {
	l := &traceLoop{pipeline: p, mail: mail, returns: returns{}, cores: coreDumps{}, streams: streamChanges(p.tree.Streams)}
	l.notifications = &notifyLoop{pipeline: p, mail: mail, returns: l.returns}
	l.jobs = jobs.Control{Post: mail.Post, Quietly: l.notifications.betweenHandOvers}
	return l
}

// run starts the command, and serves the tree until no process is left.
func (l *traceLoop) run(cmd *Command, catchSignals func() <-chan os.Signal) (status int, err error) {
	if l.stub, err = takeStub(); err != nil {
		return 0, err
	}
	defer l.stub.close()
	defer l.notifications.stop()
	if err := l.stub.seize(l.setup, cmd); err != nil {
		return l.stub.abandon(err)
	}
	if l.jobs.Command = l.stub.pid; l.tree.Add(l.stub.pid) == nil {
		l.end(errors.New("the command cannot be seen in /proc, which must be mounted for this PID namespace"))
		_ = unix.Kill(l.stub.pid, unix.SIGKILL)
	} else {
		l.stub.openGate()
	}
	defer l.jobs.Relay(catchSignals())() // in time, since the stub's exec stops until the loop below serves it
	if cmd.Started != nil {
		cmd.Started()
	}
	waiter := ptrace.NewWaiter()
	defer waiter.Close()
	var yielder wake.Yielder
	for {
		if yielder.Due() {
			runtime.Gosched()
		}
		l.mail.DoWork()
		switch event, err := waiter.Next(l.mail.HasWork); {
		case err == nil:
			l.handle(event)
		case errors.Is(err, unix.ECHILD):
			l.mail.DoWork() // a failure to record the last exit is still in the mail
			return l.status, l.failure
		case !errors.Is(err, unix.EINTR):
			l.end(fmt.Errorf("waiting for the command: %w", err))
			return l.status, l.failure
		}
	}
}

// end kills every tracee, and any that turns up later.
func (l *traceLoop) end(cause error) {
	l.failure, l.ending = cmp.Or(l.failure, cause), true
	for _, pid := range l.tree.Processes() {
		_ = unix.Kill(pid, unix.SIGKILL) // it may be gone already
	}
}

func (l *traceLoop) handle(e ptrace.Event) {
	if e.Kind == ptrace.Ended {
		l.ended(int(e.Tracee), e.Status)
		return
	}
	t := l.tree.Add(int(e.Tracee))
	if t == nil || l.ending {
		_ = unix.Kill(int(e.Tracee), unix.SIGKILL) // a stopped tracee's id cannot have been reused
		return
	}
	l.tree.Cwd.Seen(t)
	switch e.Kind {
	case ptrace.Filtered:
		l.launched = true
		l.stopped(t)
	case ptrace.CallBoundary:
		l.returns.atBoundary(t)
	case ptrace.Executed:
		l.executed(t)
	case ptrace.Forked: // the child is named while its parent is known
		if child, ok := e.Tracee.OtherThread(); ok {
			l.tree.Add(child)
		}
		l.returns.resume(t, 0)
	case ptrace.JobStopped:
		l.jobs.Stopped(t.PID, e.Signal)
		e.Tracee.StayStopped()
	case ptrace.Ready:
		l.jobs.Continued(t.PID)
		l.returns.resume(t, 0)
	case ptrace.Signalled:
		l.signalled(t, e.Signal)
	}
}

var foreignCall = &syscalls.Call{
	Name: "interface of another architecture", Class: syscalls.Forbidden, Operation: syscalls.Refuse, Reason: "32-bit programs cannot be supervised",
}

// stopped serves a call that the filter has stopped.
func (l *traceLoop) stopped(t *tree.Thread) {
	info, err := ptrace.Tracee(t.TID).Syscall()
	if err != nil {
		if !errors.Is(err, unix.ESRCH) {
			l.end(fmt.Errorf("this kernel does not tell a tracer about a call (PTRACE_GET_SYSCALL_INFO: %w); it needs Linux 5.3 or later", err))
		}
		return
	}
	// The number decides, not the filter's data, which a filter of the tracee's own could replace.
	c := call{Call: syscalls.Lookup(info.Number), args: info.Args, thread: t, waiting: func() bool { return stoppedForUs(t) }}
	if info.Arch != syscalls.Arch() {
		c.Call = foreignCall
	}
	if c.Class == syscalls.Exec { // the kernel refuses to run a file that we still have open for writing
		l.notifications.betweenHandOvers(func() {})
	}
	l.serve(c, func(r reply) {
		if r.kind == replyLater {
			finishOnWorker(c, r, func(r reply) { l.mail.Post(func() { l.deliver(t, info, r) }) })
		} else {
			l.deliver(t, info, r)
		}
	})
}

// stoppedForUs reports false if a thread that we had stopped has been killed since.
func stoppedForUs(t *tree.Thread) bool {
	state := proc.Status(t.TID).Text("State")
	return !t.Gone() && (state == "t (tracing stop)" || state == "")
}

// deliver gives a reply to a thread that has stopped at a call.
func (l *traceLoop) deliver(t *tree.Thread, stoppedAt ptrace.Syscall, r reply) {
	if t.Gone() || l.recorder.stopped.Load() { // in the second case the thread is about to be killed
		r.discard()
		return
	}
	tracee := ptrace.Tracee(t.TID)
	var err error
	switch r.kind {
	case replyLetThrough:
		for arg, value := range r.arguments {
			err = errors.Join(err, tracee.SetArgument(arg, value))
			r = r.then(func(int64) { _ = tracee.SetArgument(arg, stoppedAt.Args[arg]) }) // the program expects its registers unchanged
		}
	case replyRestart:
		// The kernel restarts the call whose number it finds, once it has looked at the thread's signals.
		err = tracee.Skip(r.result)
		r.returned = func(int64) {
			if !t.Gone() && tracee.SetNumber(int(stoppedAt.Number)) == nil {
				tracee.Interrupt() // it must look even if another thread has taken the signal
			}
		}
	default:
		err = tracee.Skip(r.result)
	}
	if err != nil { // the call can be neither judged nor vetoed
		if !errors.Is(err, unix.ESRCH) {
			l.end(fmt.Errorf("ptrace cannot change the registers of a call (%w); it needs a container profile that allows all of ptrace", err))
		}
		_ = unix.Tgkill(t.PID, t.TID, unix.SIGKILL)
		r.discard()
		return
	}
	l.returns.resumeCall(t, r.returned)
}

func (l *traceLoop) signalled(t *tree.Thread, signal unix.Signal) {
	tracee := ptrace.Tracee(t.TID)
	l.notifications.signalled(t)
	l.cores.signalled(t, signal)
	if t.PID == l.jobs.Command {
		if sender := tracee.Sender(); l.tree.Thread(sender) == nil && l.jobs.IsDuplicate(signal, sender) {
			signal = 0
		}
	}
	l.returns.resume(t, signal)
}

func (l *traceLoop) executed(leader *tree.Thread) {
	// A thread that execs takes over its leader's id, and neither is heard of again.
	caller := leader
	if former, ok := ptrace.Tracee(leader.TID).OtherThread(); ok && former != leader.TID {
		l.returns.finish(leader, -int64(unix.ESRCH))
		caller = l.tree.Remove(former)
	}
	l.returns.finish(caller, 0)
	t := l.tree.Executed(leader)
	if !l.launched { // this is the stub's own exec
		l.returns.resume(t, 0)
		return
	}
	if l.routing.NotifyChanges && l.notifications.listener == nil {
		fd, err := l.stub.listener()
		if err != nil {
			l.end(err)
			return
		}
		l.notifications.start(fd)
	}
	l.jobs.Begin()
	if !l.routing.NotifyReads {
		l.started(t)
		return
	}
	go func() {
		if l.actor.checkLoaded(t) {
			l.mail.Post(func() { l.started(t) })
		}
	}()
}

// started records a new program, and lets it run.
func (l *traceLoop) started(t *tree.Thread) {
	if t.Gone() {
		return
	}
	l.recorder.emit(t.Process, diag.Event{Kind: diag.Exec, PPID: t.PPID, Argv: proc.CommandLine(t.PID)})
	for _, change := range l.streams {
		l.recorder.emit(t.Process, change)
	}
	if l.streams = nil; !l.recorder.stopped.Load() {
		l.returns.resume(t, 0)
	}
}

// streamChanges returns a change for each file that the command gets as a standard stream and may write.
func streamChanges(streams tree.Streams) (changes []diag.Event) {
	for _, s := range streams {
		path, err := os.Readlink(proc.OwnDescriptor(s.FD))
		isNew := len(changes) == 0 || changes[len(changes)-1].Path != path
		if err == nil && isNew && s.Write && s.Stat.Mode&unix.S_IFMT == unix.S_IFREG && s.Stat.Nlink > 0 {
			changes = append(changes, diag.Event{
				Kind: diag.File, Op: "write", Path: path, Write: true, Exists: true, State: stateOf(&s.Stat),
				Decision: diag.Allow, Reason: "it is a standard stream of the command",
			})
		}
	}
	return changes
}

func (l *traceLoop) ended(tid int, status unix.WaitStatus) {
	t := l.tree.Remove(tid)
	l.returns.finish(t, -int64(unix.ESRCH))
	if t == nil || tid != t.PID { // a leader is reported last
		return
	}
	isCommand := tid == l.jobs.Command
	if isCommand {
		var failure error
		if !l.launched {
			failure = l.stub.failure(status)
		}
		l.status, l.jobs.Command = exitStatus(status), 0
		if l.end(failure); failure != nil {
			return
		}
	}
	if core, ok := l.cores.ended(t.Process, status); ok {
		l.recorder.emit(t.Process, core)
	}
	leftover := l.ending && !isCommand && status.Signaled() && status.Signal() == unix.SIGKILL
	l.recorder.emit(t.Process, diag.Event{Kind: diag.Exit, PPID: t.PPID, Started: t.Started, Status: exitStatus(status), Leftover: leftover})
}

func exitStatus(status unix.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}
