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
	// Notify sends the calls on files to the seccomp listener, which answers in half the time.
	Notify bool
	// SkipReads lets calls that only read go straight to the kernel.
	SkipReads bool
	// Devices lets an ioctl run that is on neither list of ioctl.go. Only a run that was given a device has it.
	Devices bool
}

// A call that has stopped for the tracer cannot be given a descriptor. So the supervisor puts
// HandOverMark into its argument HandOverArgument, which it does not use, and that sends it on to the listener.
const (
	HandOverArgument = 5
	HandOverMark     = 0x4b534644 // "KSFD"
)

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

// rule says what the filter does with a call.
func (r Routing) rule(c *Call) rule {
	judged := rule{otherwise: trace}
	if r.Notify && c.Kind.isQuick() {
		judged.otherwise = notify
	}
	switch {
	case c.Kind == Free, r.SkipReads && c.Kind.onlyLooks():
		return rule{otherwise: allow}
	case c.Kind == Absent:
		return rule{otherwise: missing}
	case c.Kind == Open && c.Flags != None:
		judged = r.openRule(c, judged.otherwise)
	case c.Kind == ControlDevice:
		judged = r.ioctlRule()
	case c.Kind == ControlFile:
		judged = fcntlRule()
	case c.When != nil:
		for _, test := range c.When {
			judged.cases = append(judged.cases, ruleCase{test, judged.otherwise})
		}
		judged.otherwise = allow
	}
	if c.Kind.mayGetDescriptor() {
		judged.cases = slices.Insert(judged.cases, 0, ruleCase{is(HandOverArgument, HandOverMark), notify})
	}
	return judged
}

// openRule keeps O_PATH with the tracer, which can change the path: such a descriptor cannot be handed over.
func (r Routing) openRule(c *Call, judged uint32) rule {
	if !r.SkipReads {
		return rule{[]ruleCase{{has(c.Flags, unix.O_PATH), trace}}, judged}
	}
	// These are the flags of the C library's shm_open, which must find the run's own /dev/shm.
	sharedMemory := Test{Arg: c.Flags, Mask: ^uint32(unix.O_NONBLOCK | largeFile), Values: []uint32{unix.O_NOFOLLOW | unix.O_CLOEXEC}}
	return rule{[]ruleCase{{has(c.Flags, unix.O_PATH), allow}, {has(c.Flags, WriteFlags), judged}, {sharedMemory, judged}}, allow}
}

// largeFile is O_LARGEFILE, as x86-64 and arm64 have it. musl passes it.
const largeFile = (0x8000 | 0x20000) &^ unix.O_NOFOLLOW

// fcntlRule stops the commands that make a descriptor send signals.
func fcntlRule() rule {
	return rule{[]ruleCase{
		{is(1, unix.F_SETOWN, unix.F_SETOWN_EX), trace},
		{Test{Arg: 2, Mask: unix.O_ASYNC, Values: []uint32{0}}, allow},
		{is(1, unix.F_SETFL), trace},
	}, allow}
}

func (r Routing) action(c *Call, args *[6]uint64) uint32 {
	rule := r.rule(c)
	if i := slices.IndexFunc(rule.cases, func(c ruleCase) bool { return c.holds(args) }); i >= 0 {
		return rule.cases[i].action
	}
	return rule.otherwise
}

// Notifies reports whether a call with these arguments goes to the seccomp listener.
func (r Routing) Notifies(c *Call, args *[6]uint64) bool { return r.action(c, args) == notify }

// Judges reports whether a call with these arguments goes to the supervisor at all.
func (r Routing) Judges(c *Call, args *[6]uint64) bool { return r.action(c, args) != allow }

// Filter returns the seccomp program for this architecture. Whatever it does not
// know stops for the supervisor, and fails with ENOSYS if there is none.
func (r Routing) Filter() ([]bpf.Instruction, error) {
	return r.assemble(architectures[runtime.GOARCH], native(), &seccomp.Policy{})
}

// TruncationFilter returns the program for the supervisor itself, where Landlock cannot refuse to empty a
// file. It denies the two calls that do so without an open for writing, which Landlock does check.
func TruncationFilter() []bpf.Instruction {
	const denied = unix.SECCOMP_RET_ERRNO | uint32(unix.EACCES)
	program := []bpf.Instruction{bpf.LoadAbsolute{Off: numberOffset, Size: 4}}
	for number, c := range native() {
		if c.Kind == Truncate {
			program = append(program, onlyIf(bpf.JumpEqual, number, rule{otherwise: denied}.instructions())...)
		} else if c.Kind == Open && c.Flags != None {
			notWriting := Test{Arg: c.Flags, Mask: unix.O_TRUNC | unix.O_ACCMODE, Values: []uint32{unix.O_TRUNC, unix.O_TRUNC | unix.O_ACCMODE}}
			program = append(program, onlyIf(bpf.JumpEqual, number, rule{[]ruleCase{{notWriting, denied}}, allow}.instructions())...)
		}
	}
	return append(program, bpf.RetConstant{Val: allow})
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
		if c.Mask != 0 {
			body = append(body, bpf.ALUOpConstant{Op: bpf.ALUOpAnd, Val: c.Mask})
		}
		body = append(body, tests...)
	}
	return append(body, bpf.RetConstant{Val: r.otherwise})
}
