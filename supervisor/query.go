package supervisor

import (
	"golang.org/x/sys/unix"

	"ksupervise/diag"
	"ksupervise/supervisor/internal/message"
	"ksupervise/supervisor/query"
)

// query reads a question from package inside, and has the keeper answer it. The question is the tracee's, and is trusted with nothing.
func (c *call) query() (ruling, error) {
	const request, length, buffer, size = 1, 2, 3, 4
	if c.args[length] > query.MaxRequest {
		return ruling{}, unix.E2BIG
	}
	text := make([]byte, c.args[length])
	if err := c.memory().Read(c.args[request], text); err != nil {
		return ruling{}, err
	}
	var q message.Query
	if query.Decode(text, &q.Request) != nil {
		return ruling{}, unix.EBADMSG
	} else if !c.mayWait {
		return ruling{}, errWouldWait
	}
	return ruling{act: func() reply {
		switch q.Request.Op {
		case query.Policy:
			q.Above = int(c.thread.Subtree.Swap(int64(c.thread.PID)))
		case query.Check:
			q.Checked = c.policy.Argument(c.walker(), string(q.Request.Path), q.Request.Write, c.tree)
		}
		q.Asker = *stamped(c.thread.Process, diag.Event{PPID: c.thread.PPID})
		answer := c.keeper.ask(message.Report{Query: &q}, true)
		if answer.Errno != 0 {
			return fail(answer.Errno)
		} else if uint64(len(answer.Reply)) > c.args[size] { // the program asks again, with more room
			return reply{result: int64(len(answer.Reply))}
		}
		return c.returning(len(answer.Reply), c.args[buffer], answer.Reply)
	}}, nil
}
