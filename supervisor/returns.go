package supervisor

import (
	"golang.org/x/sys/unix"

	"ksupervise/supervisor/internal/ptrace"
	"ksupervise/supervisor/internal/tree"
)

// returns has the threads that must stop again when a call returns, because we want
// its result. Most calls need no such second stop. It belongs to the trace thread.
type returns map[*tree.Thread]*awaitedReturn

type awaitedReturn struct {
	// begun says that the thread is in the call. Until then, the call is whichever it makes next.
	begun    bool
	returned func(result int64) // may be nil
}

// resumeCall lets a thread go on with the call at which it has stopped. returned, unless nil, then gets the result.
func (r returns) resumeCall(t *tree.Thread, returned func(int64)) {
	if returned == nil {
		delete(r, t)
	} else {
		r[t] = &awaitedReturn{begun: true, returned: returned}
	}
	r.resume(t, 0)
}

// resume lets a stopped thread run on, with a signal or with 0.
func (r returns) resume(t *tree.Thread, signal unix.Signal) {
	if r[t] != nil {
		ptrace.Tracee(t.TID).ResumeUntilCall(signal)
	} else {
		ptrace.Tracee(t.TID).Resume(signal)
	}
}

// await has returned get the result of the call that a thread waits in, without its being
// stopped. It reports false if it is too late for that; the thread's next call is then awaited.
func (r returns) await(t *tree.Thread, returned func(int64)) bool {
	if awaited := r[t]; awaited != nil && awaited.begun {
		awaited.returned = returned
		return true
	}
	r[t] = &awaitedReturn{}
	return false
}

// atBoundary serves the stop at the start or the end of an awaited call.
func (r returns) atBoundary(t *tree.Thread) {
	info, err := ptrace.Tracee(t.TID).Syscall()
	if err != nil { // it has been killed
		return
	}
	if result, ended := info.Returned(); ended {
		r.finish(t, result)
	} else if r[t] != nil {
		r[t].begun = true
	}
	r.resume(t, 0)
}

// finish gives the result of a thread's call to whoever awaits it.
func (r returns) finish(t *tree.Thread, result int64) {
	awaited := r[t]
	if delete(r, t); awaited != nil && awaited.returned != nil {
		awaited.returned(result)
	}
}
