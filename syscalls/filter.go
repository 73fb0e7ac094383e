package syscalls

import (
	"runtime"
	"slices"

	seccomp "github.com/elastic/go-seccomp-bpf"
	"github.com/elastic/go-seccomp-bpf/arch"
	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// WriteFlags are the open flags of which any makes an open a change.
const WriteFlags = unix.O_WRONLY | unix.O_RDWR | unix.O_CREAT | unix.O_TRUNC

// A Routing says which calls reach the supervisor, and how. In the zero Routing,
// every judged call stops for the tracer.
type Routing struct {
	// SkipReads lets calls that only read go straight to the kernel.
	SkipReads bool
	// NotifyChanges sends an open that may change a file to the seccomp listener, which can hand over a descriptor.
	NotifyChanges bool
	// NotifyReads sends the other opens there too, except those with O_PATH, whose descriptors cannot be handed over.
	NotifyReads bool
}

// What the filter can do with a call.
const (
	allow   = unix.SECCOMP_RET_ALLOW
	trace   = unix.SECCOMP_RET_TRACE
	notify  = unix.SECCOMP_RET_USER_NOTIF
	missing = unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)
)

// A rule gives the action of the first case whose test holds, or else otherwise.
type rule struct {
	cases     []ruleCase
	otherwise uint32
}

type ruleCase struct {
	Test
	action uint32
}

func (r Routing) rule(c *Call) rule {
	switch {
	case c.Class == Free:
		return rule{otherwise: allow}
	case c.Class == Absent:
		return rule{otherwise: missing}
	case c.Class == Look && r.SkipReads && c.Operation != ChangeRoot: // chroot changes what later paths mean
		return rule{otherwise: allow}
	case c.Class == Open:
		return r.openRule(c)
	case c.When == nil:
		return rule{otherwise: trace}
	}
	conditional := rule{otherwise: allow}
	for _, test := range c.When {
		conditional.cases = append(conditional.cases, ruleCase{test, trace})
	}
	return conditional
}

func (r Routing) openRule(c *Call) rule {
	var look, read, change uint32 = trace, trace, trace
	if r.SkipReads {
		look, read = allow, allow
	}
	if r.NotifyReads {
		read = notify
	}
	if r.NotifyChanges {
		change = notify
	}
	if c.Flags == None {
		return rule{otherwise: change}
	}
	return rule{[]ruleCase{{has(c.Flags, unix.O_PATH), look}, {has(c.Flags, WriteFlags), change}}, read}
}

// Notifies reports whether a call with these arguments goes to the seccomp listener.
func (r Routing) Notifies(c *Call, args *[6]uint64) bool {
	rule := r.rule(c)
	if i := slices.IndexFunc(rule.cases, func(c ruleCase) bool { return c.holds(args) }); i >= 0 {
		return rule.cases[i].action == notify
	}
	return rule.otherwise == notify
}

// Filter returns the seccomp program in which every judged call stops for the tracer.
// With changesOnly, calls that only read do not stop.
func Filter(changesOnly bool) ([]bpf.Instruction, error) {
	return Routing{SkipReads: changesOnly}.Filter()
}

// Filter returns the seccomp program for this architecture. Whatever it does not
// know stops for the supervisor, and fails with ENOSYS if there is none.
func (r Routing) Filter() ([]bpf.Instruction, error) {
	return r.assemble(architectures[runtime.GOARCH], native(), &seccomp.Policy{})
}

// blockSize is how many call numbers one block of the filter decides. When the kernel installs
// a filter it runs it for every number, which takes over a millisecond if that is one long list.
const blockSize = 48

// assemble returns the test of the architecture, and then one block for each range of call numbers.
func (r Routing) assemble(info *arch.Info, calls []Call, policy *seccomp.Policy) ([]bpf.Instruction, error) {
	program := []bpf.Instruction{
		bpf.LoadAbsolute{Off: archOffset, Size: 4},
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: uint32(info.ID), SkipTrue: 1},
		bpf.RetConstant{Val: trace},
		bpf.LoadAbsolute{Off: numberOffset, Size: 4},
	}
	for first := 0; first < len(calls); first += blockSize {
		end := min(first+blockSize, len(calls))
		block, err := r.block(info, first, calls[first:end], policy)
		if err != nil {
			return nil, err
		}
		if end < len(calls) { // the last block also takes the numbers beyond the table
			block = onlyIf(bpf.JumpLessThan, end, block)
		}
		program = append(program, block...)
	}
	return program, nil
}

// block returns the code for calls, whose numbers start at first. Every way through it returns.
//
// go-seccomp-bpf assembles every call that is decided by its name alone, through policy. Before
// that comes what the library cannot do safely: the calls that it does not know, and the
// tests on arguments, where version 1.6.0 can let a call through that should stop.
func (r Routing) block(info *arch.Info, first int, calls []Call, policy *seccomp.Policy) ([]bpf.Instruction, error) {
	var byHand []bpf.Instruction
	names := map[uint32][]string{}
	for i := range calls {
		c := &calls[i]
		rule := r.rule(c)
		_, known := info.SyscallNames[c.Name]
		switch {
		case rule.cases == nil && rule.otherwise == trace: // the policy's default
		case rule.cases == nil && known:
			names[rule.otherwise] = append(names[rule.otherwise], c.Name)
		default:
			byHand = append(byHand, onlyIf(bpf.JumpEqual, first+i, rule.instructions())...)
		}
	}
	policy.DefaultAction, policy.Syscalls = seccomp.ActionTrace, nil
	for _, action := range []uint32{notify, allow, missing} {
		policy.Syscalls = append(policy.Syscalls, seccomp.SyscallGroup{Names: names[action], Action: seccomp.Action(action)})
	}
	byName, err := policy.Assemble()
	return append(byHand, byName...), err
}

// onlyIf returns code that runs body only if condition holds between the call's number, which has been loaded, and number.
func onlyIf(condition bpf.JumpTest, number int, body []bpf.Instruction) []bpf.Instruction {
	return append([]bpf.Instruction{bpf.JumpIf{Cond: condition, Val: uint32(number), SkipTrue: 1}, bpf.Jump{Skip: uint32(len(body))}}, body...)
}

// Where the filter finds things in struct seccomp_data. Both architectures are little-endian.
const (
	numberOffset = 0
	archOffset   = 4
	argsOffset   = 16
)

// instructions returns the code that decides on a call once its number is known. Every way through it returns.
func (r rule) instructions() (body []bpf.Instruction) {
	for _, c := range r.cases {
		low := uint32(argsOffset + 8*c.Arg)
		var tests []bpf.Instruction
		returnIf := func(condition bpf.JumpTest, value uint32) {
			tests = append(tests, bpf.JumpIf{Cond: condition, Val: value, SkipFalse: 1}, bpf.RetConstant{Val: c.action})
		}
		for _, value := range c.Values {
			returnIf(bpf.JumpEqual, value)
		}
		if c.Bits != 0 {
			returnIf(bpf.JumpBitsSet, c.Bits)
		} else if c.Values == nil {
			returnIf(bpf.JumpNotEqual, 0)
			tests = append(tests, bpf.LoadAbsolute{Off: low + 4, Size: 4})
			returnIf(bpf.JumpNotEqual, 0)
		}
		body = append(body, bpf.LoadAbsolute{Off: low, Size: 4})
		if c.Unless != 0 {
			body = append(body, bpf.JumpIf{Cond: bpf.JumpBitsSet, Val: c.Unless, SkipFalse: 1}, bpf.Jump{Skip: uint32(len(tests))})
		}
		body = append(body, tests...)
	}
	return append(body, bpf.RetConstant{Val: r.otherwise})
}
