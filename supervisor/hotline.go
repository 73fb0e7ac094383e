package supervisor

import (
	"encoding/json"
	"slices"

	"golang.org/x/sys/unix"

	"ksupervise/diag"
	"ksupervise/supervisor/internal/hotline"
)

const journalLength = 64

// A journal keeps the latest refusals of a process and its descendants, for it to ask about.
type journal struct {
	owner  *process
	count  int
	latest []diag.Event
}

func (j *journal) add(e *diag.Event) {
	if j == nil || e.Reported || e.Decision != diag.Deny && !e.MayExplainFailure() {
		return
	}
	j.count++
	j.latest = append(j.latest[max(0, len(j.latest)-journalLength+1):], *e)
}

func (j *journal) since(mark int) []diag.Event {
	return j.latest[len(j.latest)-min(max(j.count-mark, 0), len(j.latest)):]
}

// answerHotline serves package inside. The request is the tracee's, and is trusted with nothing.
func (s *Supervisor) answerHotline(c *call) outcome {
	if c.args[2] > hotline.MaxRequest {
		return fail(unix.E2BIG)
	}
	question := make([]byte, c.args[2])
	if err := c.task.read(c.args[1], question); err != nil {
		return s.trouble(err)
	}
	var request hotline.Request
	if json.Unmarshal(question, &request) != nil {
		return fail(unix.EBADMSG)
	}
	reply, ok := s.reply(c.task, &request)
	text, err := json.Marshal(reply)
	if !ok || err != nil {
		return fail(unix.EBADMSG)
	}
	if uint64(len(text)) <= c.args[4] {
		if err := c.task.write(c.args[3], text); err != nil {
			return s.trouble(err)
		}
	}
	return outcome{result: int64(len(text))}
}

func (s *Supervisor) reply(t *task, request *hotline.Request) (reply hotline.Reply, ok bool) {
	told := &request.Event
	switch request.Op {
	case hotline.Policy:
		if t.journal == nil || t.journal.owner != t.process {
			t.journal = &journal{owner: t.process}
		}
		reply.Policy = s.policy
	case hotline.Check:
		reply.Answer = s.policy.Check(s.view(t), string(request.Path), request.Write)
		if !reply.Answer.Allowed { // the answer tells where an outside link leads, so it is on record
			s.emit(t.process, diag.Event{Kind: diag.File, Op: "stat", Path: reply.Answer.Resolved, Given: string(request.Path),
				Decision: diag.Probe, Code: diag.PathDenied, Reason: reply.Answer.Reason})
		}
	case hotline.Refusals:
		if t.journal != nil {
			reply.Events, reply.Mark = t.journal.since(request.Mark), t.journal.count
		}
	case hotline.Notice:
		s.emit(t.process, diag.Event{Kind: diag.Notice, Reason: told.Reason, Reported: true})
	case hotline.Report:
		kind := slices.Index([]string{diag.PathDenied, diag.NetworkDenied, diag.CommandRefused}, told.Code)
		if kind < 0 {
			return reply, false
		}
		s.emit(t.process, diag.Event{
			Kind: []diag.Kind{diag.File, diag.Net, diag.Syscall}[kind], Decision: diag.Deny, Reported: true, Code: told.Code, Op: told.Op,
			Path: told.Path, Given: told.Given, Address: told.Address, Write: told.Write, Reason: told.Reason, Hint: told.Hint, Grant: told.Grant,
		})
	default:
		return reply, false
	}
	return reply, true
}
