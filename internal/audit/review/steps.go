package review

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"ksupervise/diag"
	"ksupervise/internal/audit"
)

// A Step is one thing that a whole agent did: a command, a tool call, or else changes that it made in between.
type Step struct {
	Time    time.Time `json:"time"`
	Command Text      `json:"command,omitempty"`
	Status  *int      `json:"status,omitempty"` // of the command
	Call    int       `json:"call,omitempty"`
	Program Text      `json:"program,omitempty"` // that made changes outside any command or call
	// Files are those that it changed, but for its own temporary ones. A git directory stands for all that it holds.
	Files []Text `json:"files,omitempty"`
	// Uncertain says that other tool calls ran too, and may have changed some of them.
	Uncertain bool `json:"uncertain,omitempty"`

	seq  int64
	made map[Text]bool // for each of Files, whether the step made it
}

// A Granted is a grant that a run was given.
type Granted struct {
	Time time.Time `json:"time"`
	audit.Grant
	By     Text `json:"by"`
	Reason Text `json:"reason"`
}

// A Model is one that an agent asked.
type Model struct {
	Address  Text `json:"address"`
	Name     Text `json:"name,omitempty"`
	Requests int  `json:"requests"`
}

// stepFacts are gathered from the records. Changes get their steps only at the end, since the
// parent of a process that starts no program is known only when that process has ended.
type stepFacts struct {
	processes map[int]*ancestor
	changes   []stepChange
}

type ancestor struct {
	parent *ancestor
	step   *Step // if it is the shell of a command
}

type stepChange struct {
	seq      int64
	time     time.Time
	op       diag.Op
	path, to Text
	existed  bool
	program  Text
	by       *ancestor
	calls    []int
}

const maxStepChanges = 1 << 20

func (f *stepFacts) process(pid int) *ancestor {
	if f.processes == nil {
		f.processes = map[int]*ancestor{}
	}
	if f.processes[pid] == nil {
		f.processes[pid] = new(ancestor)
	}
	return f.processes[pid]
}

// takeForSteps sees every record. It reports whether that is one which only it needs.
func (r *Run) takeForSteps(e *audit.Record) (done bool) {
	switch f := &r.stepFacts; {
	case e.Event == diag.Granted:
		if g, fresh := r.Grants.row(number(e.Seq), len(e.Grant.Value+e.By+e.Reason)); fresh {
			*g = Granted{e.Time, e.Grant, e.By, e.Reason}
		}
	case e.Event == diag.Model:
		if m, _ := r.Models.row(e.Address+"\x00"+e.Model, 0); m != nil && e.Op == "request" {
			*m = Model{e.Address, e.Model, m.Requests + 1}
		}
	case e.Event == diag.AgentCommand:
		if s, fresh := r.Steps.row(number(e.Seq), min(len(e.Command), maxField)); fresh {
			*s, f.process(e.PID).step = Step{Time: e.Time, Command: clip(e.Command, maxField), seq: e.Seq}, s
		}
	case len(r.Models.Rows) == 0: // no agent's run, or none that has been told anything yet
		return false
	default:
		r.takeFromAgent(e)
		return false
	}
	return true
}

func (r *Run) takeFromAgent(e *audit.Record) {
	switch f := &r.stepFacts; {
	case e.Event == diag.MCPCall && e.Operation() == diag.OpStart:
		if s, fresh := r.Steps.row("call "+number(e.Call), 0); fresh {
			*s = Step{Time: e.Time, Call: e.Call, seq: e.Seq}
		}
	case e.Event == diag.Exec:
		f.process(e.PID).parent = f.process(e.PPID)
	case e.Event == diag.Exit:
		p := f.process(e.PID)
		if p.parent = cmp.Or(p.parent, f.process(e.PPID)); p.step != nil {
			p.step.Status = e.Status
		}
		delete(f.processes, e.PID)
	case !e.IsChange() || e.PID == 0 || e.Operation() == diag.OpMkdir || r.isScratch(e.Path) && (e.To == "" || r.isScratch(e.To)):
	case len(f.changes) == maxStepChanges:
		r.Steps.Omitted++
	default:
		f.changes = append(f.changes, stepChange{e.Seq, e.Time, e.Operation(), e.Path, e.To, e.Exists, Name(e.Exe), f.process(e.PID), e.Calls})
	}
}

// finishSteps gives each change to its step.
func (r *Run) finishSteps() {
	begun := slices.Clone(r.Steps.Rows)
	for _, c := range r.stepFacts.changes {
		var steps []*Step
		for p, depth := c.by, 0; p != nil && depth < 1000 && steps == nil; p, depth = p.parent, depth+1 { // a forged log can make a loop
			if p.step != nil {
				steps = []*Step{p.step}
			}
		}
		for _, call := range c.calls {
			if s := r.Steps.byKey["call "+number(call)]; s != nil && (steps == nil || steps[0].Call != 0) {
				steps = append(steps, s)
			}
		}
		if steps == nil {
			after, _ := slices.BinarySearchFunc(begun, c.seq, func(s *Step, seq int64) int { return cmp.Compare(s.seq, seq) })
			s, fresh := r.Steps.row(number(after)+" "+c.program, 0)
			if s == nil {
				continue
			} else if steps = []*Step{s}; fresh {
				*s = Step{Time: c.time, Program: c.program, seq: c.seq}
			}
		}
		for _, s := range steps {
			r.addToStep(s, &c)
			s.Uncertain = s.Uncertain || len(steps) > 1
		}
	}
	for _, s := range r.Steps.Rows {
		s.Files = slices.DeleteFunc(s.Files, func(path Text) bool {
			_, listed := s.made[path]
			delete(s.made, path)
			return !listed
		})
	}
	r.Steps.Rows = slices.DeleteFunc(r.Steps.Rows, func(s *Step) bool { return s.Program != "" && len(s.Files) == 0 })
	slices.SortFunc(r.Steps.Rows, func(a, b *Step) int { return cmp.Compare(a.seq, b.seq) })
	r.stepFacts = stepFacts{}
}

func (r *Run) addToStep(s *Step, c *stepChange) {
	add := func(path Text, made bool) {
		if repository, _, inGit := strings.Cut(string(path), "/.git/"); inGit {
			path, made = Text(repository+"/.git"), false
		}
		if _, listed := s.made[path]; !listed && path != "" && !r.isScratch(path) {
			s.made[path], s.Files = made, append(s.Files, path)
		}
	}
	if s.made == nil {
		s.made = map[Text]bool{}
	}
	if takesName := c.op == diag.OpRemove || c.op == diag.OpRename; takesName && s.made[c.path] {
		delete(s.made, c.path)
	} else {
		add(c.path, !c.existed)
	}
	add(c.to, false)
}

// summariseSteps lists the grants, and all the steps of an agent.
func (r *Run) summariseSteps(b *strings.Builder) {
	if grants := r.Grants.Rows; len(grants) > 0 {
		fmt.Fprintf(b, "%-11s%s\n", "Granted", amount(len(grants), r.Grants.Omitted, "grant"))
		for _, g := range grants {
			fmt.Fprintf(b, "  %s: %s; %s\n", Text(g.Diag().Flag()), clip(g.Reason, 300), clip(g.By, 100))
		}
	}
	if len(r.Models.Rows) == 0 {
		return
	}
	list(b, "Model", amount(len(r.Models.Rows), r.Models.Omitted, "endpoint"), r.Models.Rows, func(m *Model) string {
		return fmt.Sprintf("%s to %s at %s", Count(m.Requests, "request"), clip(cmp.Or(m.Name, "no named model"), 80), clip(m.Address, 200))
	})
	fmt.Fprintf(b, "%-11s%s\n", "Steps", amount(len(r.Steps.Rows), r.Steps.Omitted, "step"))
	for _, s := range r.Steps.Rows {
		fmt.Fprintf(b, "  %s\n", r.describeStep(s))
		if len(s.Files) == 0 {
			continue
		}
		var names []string
		for _, path := range s.Files[:min(len(s.Files), maxListed)] {
			names = append(names, r.brief(path).String())
		}
		if more := len(s.Files) - len(names); more > 0 {
			names = append(names, fmt.Sprintf("and %d more", more))
		}
		fmt.Fprintf(b, "      %s %s\n", map[bool]string{false: "changed", true: "it or a call beside it changed"}[s.Uncertain], strings.Join(names, ", "))
	}
}

func (r *Run) describeStep(s *Step) string {
	switch call := r.Calls.byKey[number(s.Call)]; {
	case s.Program != "":
		return s.Program.String() + ", outside any command or call"
	case call != nil:
		return fmt.Sprintf("call %d %s: %s", s.Call, clip(call.Tool, 80), call.Result())
	case s.Call != 0:
		return fmt.Sprintf("call %d", s.Call)
	case s.Status != nil && *s.Status != 0:
		return fmt.Sprintf("$ %s   (exit %d)", clip(s.Command, 300), *s.Status)
	}
	return "$ " + clip(s.Command, 300).String()
}
