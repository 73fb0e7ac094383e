// Package review answers a reviewer's questions from an audit log: what a run
// came to, which events match a filter, and what policy would have let it pass.
package review

import (
	"encoding/json"
	"strconv"
	"time"

	"ksupervise/diag"
	"ksupervise/internal/audit"
	"ksupervise/internal/audit/history"
)

// Text is a string of the log.
type Text = audit.Text

// A Run is a log in brief. Its size is bounded, whatever the log's.
type Run struct {
	Verdict audit.Verdict `json:"verification"`
	audit.Start
	Started    time.Time `json:"started"`
	Ended      time.Time `json:"ended"`  // of the last record
	Status     *int      `json:"status"` // nil unless the log has its end
	Incomplete bool      `json:"incomplete,omitempty"`
	Refused    int       `json:"refused"` // attempts, with repeats
	// Limits has a sentence for each thing that this log cannot tell.
	Limits []string `json:"limits,omitempty"`

	Delivered    Table[Delivery]    `json:"delivered"`
	Refusals     Table[Attempt]     `json:"refusals"`
	Flagged      Table[Change]      `json:"flagged"` // changes to files that later run unsupervised
	Changes      Table[Change]      `json:"changes"` // the other changes, outside the scratch directory
	Scratch      Table[Change]      `json:"scratch"` // changes there, and to devices
	OutsideEdits Table[OutsideEdit] `json:"outsideEdits"`
	Reads        Table[Read]        `json:"reads"`
	Connections  Table[Attempt]     `json:"connections"`
	Probes       Table[Attempt]     `json:"probes"`
	Notices      Table[Attempt]     `json:"notices"`
	Calls        Table[Call]        `json:"calls"`
	Grants       Table[Granted]     `json:"grants"`
	Models       Table[Model]       `json:"models"`
	Steps        Table[Step]        `json:"steps"` // of a whole agent
	Processes    Table[Process]     `json:"processes"`
	Programs     Table[Program]     `json:"programs"`
	Libraries    Table[Library]     `json:"libraries"`

	live    map[int]*Process // by pid
	history *history.History
	kept    *history.Kept // nil unless the run can be restored
	shared  []sharedRefusal

	attention attention
	stepFacts stepFacts
}

// A Table holds the first rows of one kind, and counts the records that found no room.
type Table[T any] struct {
	Rows    []*T
	Omitted int
	byKey   map[Text]*T
	size    int
}

// MarshalJSON writes an empty table's rows as [], which scripts can loop over.
func (t *Table[T]) MarshalJSON() ([]byte, error) {
	return json.Marshal(struct {
		Rows    []*T `json:"rows"`
		Omitted int  `json:"omittedRecords,omitempty"`
	}{append([]*T{}, t.Rows...), t.Omitted})
}

const (
	maxRows      = 10000
	maxTableSize = 4 << 20 // of the text in a table
	maxListed    = history.MaxListed
	maxField     = 4 << 10
)

// row returns the row of that key, and whether it is new. It returns nil if
// there is no room for a new one with size bytes of other text.
func (t *Table[T]) row(key Text, size int) (row *T, fresh bool) {
	if row = t.byKey[key]; row != nil {
		return row, false
	} else if len(t.Rows) >= maxRows || t.size > maxTableSize {
		t.Omitted++
		return nil, false
	}
	if t.byKey == nil {
		t.byKey = map[Text]*T{}
	}
	row = new(T)
	t.byKey[key], t.Rows, t.size = row, append(t.Rows, row), t.size+len(key)+size
	return row, true
}

// Use says who did something, and how often.
type Use = history.Use

// An Attempt is a refusal, probe, connection or notice, with its repeats.
type Attempt struct {
	Event    diag.Kind   `json:"event"`
	Op       Text        `json:"op,omitempty"`
	Target   Text        `json:"target,omitempty"`
	Given    Text        `json:"given,omitempty"`
	Code     Text        `json:"code,omitempty"`
	Reason   Text        `json:"reason,omitempty"`
	Hint     Text        `json:"hint,omitempty"`
	Grant    audit.Grant `json:"grant,omitzero"`
	Exists   bool        `json:"exists,omitempty"`
	Reported bool        `json:"reported,omitempty"`
	Use

	write bool
}

// A Read is a file that was read, or a directory that was listed.
type Read struct {
	Path Text `json:"path"`
	Op   Text `json:"op"`
	Use
}

// A Call is an MCP tool call. Its counts are of what is known to be its doing.
type Call struct {
	Number          int       `json:"call"`
	Tool            Text      `json:"tool"`
	RequestID       Text      `json:"requestId"`
	Started         time.Time `json:"started"`
	Ended           time.Time `json:"ended,omitzero"`
	Failed          bool      `json:"failed,omitempty"`
	Code            Text      `json:"code,omitempty"`
	ArgumentsSHA256 Text      `json:"argumentsSha256,omitempty"`
	Reads           int       `json:"reads"`
	Changes         int       `json:"changes"`
	Refused         int       `json:"refused"`
	// Uncertain counts what happened while other calls were in flight too, and may be theirs.
	Uncertain Counts `json:"uncertain,omitzero"`
}

// Counts say how often files were read and changed, and attempts refused.
type Counts struct {
	Reads   int `json:"reads"`
	Changes int `json:"changes"`
	Refused int `json:"refused"`
}

// A Program is a distinct file that was run.
type Program struct {
	Number int  `json:"program"`
	Exe    Text `json:"exe"`
	audit.Content
}

// A Library is a distinct shared library that was loaded.
type Library struct {
	Path Text `json:"path"`
	audit.Content
	Use
}

func (r *Run) takeLibrary(e *audit.Record) {
	if l, _ := r.Libraries.row(e.Path+"\x00"+e.SHA256, 0); l != nil {
		l.Path, l.Content = e.Path, e.Content
		l.Add(e)
	}
}

// Load reads and verifies a log.
func Load(path string, trust audit.Trust) (*Run, error) {
	r, err := LoadOutline(path, trust, func(*audit.Record) {})
	r.addKept()
	return r, err
}

// LoadOutline is Load without what the run kept. It shows each record to see.
func LoadOutline(path string, trust audit.Trust, see func(*audit.Record)) (*Run, error) {
	r := &Run{live: map[int]*Process{}, history: history.New(0)}
	var err error
	r.Verdict, err = audit.ReadEffects(path, trust, func(record *audit.Record) error {
		r.take(record)
		r.history.Take(record)
		see(record)
		return nil
	})
	r.history.Finish()
	r.findDeliveries(r.addChanges())
	r.assignRefusals()
	r.finishSteps()
	return r, err
}

func (r *Run) take(e *audit.Record) {
	if e.Time.After(r.Ended) {
		r.Ended = e.Time
	}
	for _, text := range []*Text{&e.Exe, &e.Op, &e.Given, &e.Reason, &e.Hint, &e.Tool, &e.RequestID, &e.Code} {
		*text = clip(*text, maxField)
	}
	if r.takeForAttention(e); r.takeForSteps(e) {
		return
	}
	switch e.Event {
	case audit.RunStart:
		r.Start, r.Started = e.Start, e.Time
	case audit.RunEnd:
		r.Status, r.Incomplete = e.Status, e.Incomplete
	case audit.Checkpoint, diag.Outcome, diag.Flag, audit.Input, audit.Output, audit.Kept:
	case diag.Library:
		r.takeLibrary(e)
	case audit.Outside:
		r.takeOutsideEdit(e)
	case audit.Program:
		if p, fresh := r.Programs.row(number(e.Program), len(e.Exe)); fresh {
			*p = Program{Number: e.Program, Exe: e.Exe, Content: e.Content}
		}
	case diag.Exec, diag.Exit:
		r.takeProcess(e)
	case diag.MCPCall:
		r.takeCall(e)
	default:
		r.takeAttempt(e)
	}
}

func (r *Run) takeAttempt(e *audit.Record) {
	var counts Counts
	switch {
	case e.Decision == audit.Deny:
		r.refuse(e)
		counts.Refused = e.Count()
	case e.Decision == audit.Probe:
		addAttempt(&r.Probes, e)
	case e.Event == diag.Net:
		addAttempt(&r.Connections, e)
	case e.Event == diag.File && e.Write:
		counts.Changes = e.Count()
	case e.Event == diag.File:
		if read, _ := r.Reads.row(e.Path, 0); read != nil {
			read.Path, read.Op = e.Path, e.Op
			read.Add(e)
		}
		counts.Reads = e.Count()
	default:
		addAttempt(&r.Notices, e)
	}
	r.countForCalls(e.Calls, counts)
}

func (r *Run) refuse(e *audit.Record) {
	r.Refused += e.Count()
	addAttempt(&r.Refusals, e)
	if p := r.live[e.PID]; p != nil && e.Repeats == 0 {
		p.Refusals = appendNew(p.Refusals, e.Time)
	}
}

func addAttempt(t *Table[Attempt], e *audit.Record) {
	a, fresh := t.row(e.Op+"\x00"+e.Target()+"\x00"+e.Code+"\x00"+e.Reason+Text(strconv.FormatBool(e.Reported)), len(e.Given+e.Hint+e.Grant.Value))
	if fresh {
		*a = Attempt{e.Event, e.Op, e.Target(), e.Given, e.Code, e.Reason, e.Hint, e.Grant, e.Exists, e.Reported, Use{}, e.Write}
	}
	if a != nil {
		a.Add(e)
	}
}

func appendNew[T comparable](list []T, item T) []T { return history.AppendNew(list, item) }

func number[N int | int64](n N) Text { return Text(strconv.FormatInt(int64(n), 10)) }

// clip cuts t to about n bytes, between characters.
func clip(t Text, n int) Text {
	for i := range t {
		if i >= n {
			return t[:i] + "…"
		}
	}
	return t
}
