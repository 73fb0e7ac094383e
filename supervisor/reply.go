package supervisor

import (
	"errors"

	"golang.org/x/sys/unix"

	"ksupervise/supervisor/internal/notify"
	"ksupervise/supervisor/internal/ptrace"
)

// A reply is what the waiting thread gets.
type reply struct {
	kind replyKind
	// result is, for replyResult, what the call returns: an errno if negative, or a request to restart.
	result int64

	// For replyDescriptor: ours, which whoever gets the reply closes, and how the thread is to have it.
	descriptor  int
	number      int // or notify.AnyNumber
	closeOnExec bool
	isTerminal  bool // it is to become the controlling terminal

	// The rest needs a thread that has stopped for ptrace.

	// For replyLetThrough: arguments to replace, by position, and another call to make instead, unless that is 0.
	arguments map[int]uint64
	instead   int
	// finish runs on the trace thread when the call has returned, and gives the result that the program gets.
	finish func(result int64) int64
}

type replyKind int

const (
	replyResult     replyKind = iota // the kernel skips the call
	replyLetThrough                  // the kernel runs it
	replyDescriptor                  // it returns a copy of our descriptor
)

func letThrough() reply { return reply{kind: replyLetThrough} }

func fail(errno unix.Errno) reply { return reply{result: -int64(errno)} }

func (r reply) fails(errno unix.Errno) bool {
	return r.kind == replyResult && r.result == -int64(errno)
}

// again is the result by which a thread takes its signals, and then makes the same call once more.
const again = -int64(ptrace.RestartAlways)

// resultOf passes on the results of a call that the supervisor made.
func resultOf(n int, err error) reply {
	if err == nil {
		return reply{result: int64(n)}
	}
	errno, ok := errors.AsType[unix.Errno](err)
	if !ok {
		errno = unix.EIO
	}
	return fail(errno)
}

// descriptorOf passes on the results of a call by which the supervisor got a descriptor.
func descriptorOf(fd int, err error, closeOnExec bool) reply {
	if err != nil {
		return resultOf(0, err)
	}
	return reply{kind: replyDescriptor, descriptor: fd, number: notify.AnyNumber, closeOnExec: closeOnExec}
}

// finishing adds a step to those that run when the call has returned.
func (r reply) finishing(step func(result int64) int64) reply {
	if earlier := r.finish; earlier != nil {
		r.finish = func(result int64) int64 { return step(earlier(result)) }
	} else {
		r.finish = step
	}
	return r
}

// then has f run as soon as the call's result is known, whoever makes the call.
func (r reply) then(f func(result int64)) reply {
	if r.kind != replyLetThrough {
		f(r.result)
		return r
	}
	return r.finishing(func(result int64) int64 { f(result); return result })
}

// discard releases a reply that nobody waits for.
func (r reply) discard() {
	if r.kind == replyDescriptor {
		unix.Close(r.descriptor)
	}
	if r.finish != nil {
		r.finish(-int64(unix.ESRCH))
	}
}

// A detour is the error of a call that cannot be judged yet. The thread gets the reply, and then makes the call again.
type detour struct{ reply reply }

func (detour) Error() string { return "the thread must do something else first" }
