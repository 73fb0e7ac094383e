package session

import (
	"errors"
	"slices"
	"sync"
	"time"

	"ksupervise/diag"
	"ksupervise/supervisor/inside"
	"ksupervise/supervisor/keeper"
	"ksupervise/supervisor/query"
)

var kindsOfCode = map[string]diag.Kind{diag.PathDenied: diag.File, diag.NetworkDenied: diag.Net, diag.CommandRefused: diag.Syscall}

// answer replies to a question from package inside. No question changes the policy, and what one says is logged as only reported.
func (s *Session) answer(q keeper.Query) ([]byte, error) {
	var reply inside.Reply
	var e diag.Event
	now, told := s.now.Load(), &q.Request.Event
	switch q.Request.Op {
	case query.Policy:
		reply.Policy = now.policy
		s.refusals.nest(q.Asker.PID, q.Above)
	case query.Refusals:
		reply.Events, reply.Mark = s.refusals.since(q.Asker.Subtree, q.Request.Mark)
	case query.Check:
		if reply.Answer = now.adviser.Answer(q.Checked); !reply.Answer.Allowed { // the answer tells where an outside link leads
			e = diag.Event{
				Kind: diag.File, Op: diag.OpStat, Path: reply.Answer.Resolved, Given: string(q.Request.Path),
				Decision: diag.Probe, Code: diag.PathDenied, Reason: reply.Answer.Reason, Grant: reply.Answer.Grant,
			}
			reply.Answer.Hint = s.withGrantCommand(reply.Answer.Hint, reply.Answer.Grant)
		}
	case query.Call: // it may wait for hashes, so it must not hold up the tree's events
		if told.Op != diag.OpStart && told.Op != diag.OpEnd {
			return nil, errors.New("neither a start nor an end")
		}
		if err := s.Record(diag.Event{
			Kind: diag.MCPCall, Time: time.Now(), PID: q.Asker.PID, Reported: true,
			Op: told.Op, Tool: told.Tool, RequestID: told.RequestID, Arguments: string(q.Request.Arguments), Failed: told.Failed, Code: told.Code,
		}); err != nil {
			return nil, err
		}
	case query.Notice:
		e = diag.Event{Kind: diag.Notice, Reason: told.Reason, Reported: true}
	case query.Claim:
		claim := diag.Event{Kind: diag.MCPCall, Op: diag.OpClaim, PID: q.Asker.PID, RequestID: told.RequestID, Helper: told.Helper, Path: told.Path}
		if err := s.log.Record(claim); err != nil {
			return nil, err
		}
	case query.Report:
		e = diag.Event{
			Kind: kindsOfCode[told.Code], Decision: diag.Deny, Reported: true, Code: told.Code, Op: told.Op,
			Path: told.Path, Given: told.Given, Address: told.Address, Write: told.Write, Reason: told.Reason, Hint: told.Hint, Grant: told.Grant,
		}
		if e.Kind == "" {
			return nil, errors.New("unknown code")
		}
	default:
		return nil, errors.New("unknown question")
	}
	if e.Kind != "" {
		e.Time, e.PID, e.Exe, e.Subtree, e.Branch = time.Now(), q.Asker.PID, q.Asker.Exe, q.Asker.Subtree, q.Asker.Branch
		if err := s.fromTree(e); err != nil {
			s.supervisor.Kill(err)
			return nil, err
		}
	}
	return query.Encode(reply)
}

const keptRefusals = 64

// subtreeRefusals keeps the latest refusals below each process that has asked for that. It is safe for concurrent use.
type subtreeRefusals struct {
	mu    sync.Mutex
	lists map[int]refusalList
}

type refusalList struct {
	count  int
	latest []diag.Event
	above  int // the subtree that this one lies in, which gets its refusals too
}

// maxNesting bounds how many subtrees get one refusal.
const maxNesting = 8

func (r *subtreeRefusals) nest(subtree, above int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.lists == nil {
		r.lists = map[int]refusalList{}
	}
	if subtree != above { // or it has asked before
		r.lists[subtree] = refusalList{above: above}
	}
}

// note keeps e if it could explain a failure.
func (r *subtreeRefusals) note(e *diag.Event) {
	if e.Subtree == 0 {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if e.Kind == diag.Exit && e.PID == e.Subtree {
		delete(r.lists, e.Subtree)
	} else if !e.Reported && (e.Decision == diag.Deny || e.MayExplainFailure()) {
		for subtree, depth := e.Subtree, 0; depth < maxNesting; depth++ {
			l, asked := r.lists[subtree]
			if !asked {
				break
			}
			r.lists[subtree] = refusalList{l.count + 1, append(l.latest[max(0, len(l.latest)-keptRefusals+1):], *e), l.above}
			subtree = l.above
		}
	}
}

// since returns a subtree's refusals after the first mark of them, and how many there have been.
func (r *subtreeRefusals) since(subtree, mark int) (events []diag.Event, count int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	l := r.lists[subtree]
	return slices.Clone(l.latest[len(l.latest)-min(max(l.count-mark, 0), len(l.latest)):]), l.count
}
