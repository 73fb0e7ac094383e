package supervisor

import (
	"errors"

	"golang.org/x/sys/unix"
)

// A reply is what the waiting thread gets. The zero reply makes the call return 0 without running.
type reply struct {
	kind replyKind
	// result is what the call returns: an errno if negative. For replyRestart, it says how to restart.
	result int64

	// For replyLetThrough: arguments to replace while the kernel runs the call, by
	// position, and what to run on the trace thread when it has returned.
	arguments map[int]uint64
	returned  func(result int64)

	// For replyDescriptor: our descriptor, which whoever gets the reply closes.
	descriptor  int
	closeOnExec bool
	// changedPath is the path as it was given, if opening it changed something and so must not be repeated.
	changedPath string

	// For replyLater: the rest of the work. With blocks, the program would wait there
	// too, as for a FIFO or a connection, so a signal may interrupt it.
	rest   func() reply
	blocks bool
}

type replyKind int

const (
	replyResult     replyKind = iota // the kernel skips the call
	replyLetThrough                  // the kernel runs it
	replyDescriptor                  // it returns a copy of our descriptor
	replyRestart                     // the thread takes its signals, and then makes the call again
	replyLater                       // a worker must go on with it
)

var letThroughReply = reply{kind: replyLetThrough}

func fail(errno unix.Errno) reply { return reply{result: -int64(errno)} }

// restart takes ptrace.RestartAlways or ptrace.RestartUnlessCaught.
func restart(how unix.Errno) reply { return reply{kind: replyRestart, result: -int64(how)} }

func later(rest func() reply) reply { return reply{kind: replyLater, rest: rest} }

// resultOf passes on the result of a call that the supervisor made.
func resultOf(err error) reply {
	if err == nil {
		return reply{}
	}
	errno, ok := errors.AsType[unix.Errno](err)
	if !ok {
		errno = unix.EIO
	}
	return fail(errno)
}

// then has f run as soon as the call's result is known, whoever makes the call. A call that is to be restarted has failed.
func (r reply) then(f func(result int64)) reply {
	switch earlier, rest := r.returned, r.rest; r.kind {
	case replyLetThrough:
		r.returned = func(result int64) {
			if earlier != nil {
				earlier(result)
			}
			f(result)
		}
	case replyLater:
		r.rest = func() reply { return rest().then(f) }
	default:
		f(r.result)
	}
	return r
}

// discard releases a reply that nobody waits for.
func (r reply) discard() {
	if r.kind == replyDescriptor {
		unix.Close(r.descriptor)
	}
	if r.returned != nil {
		r.returned(-int64(unix.ESRCH))
	}
}
