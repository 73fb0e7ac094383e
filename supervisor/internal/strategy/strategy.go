// Package strategy says, for each kind of operation and for what the machine offers,
// who acts and what holds if the program wins a race.
//
// A check alone can be raced: after the supervisor has looked, another thread can change
// the path, a link on it, the descriptor or the address. So either the supervisor makes the
// call itself on what it judged, or the Landlock floor stands behind the program's own call.
//
// Table is the only place where the supervisor's behaviour depends on the machine.
// A test keeps the table in docs/security.md equal to it.
package strategy

import (
	"fmt"
	"slices"
)

// An Operation is a kind of call whose handling depends on the machine or the settings.
type Operation string

// The operations.
const (
	OpenToRead        Operation = "open for reading"
	Execute           Operation = "exec"
	OpenToChange      Operation = "open for writing, create"
	TruncateByReading Operation = "open for reading, with O_TRUNC"
	OtherChange       Operation = "any other change to a file or a name"
	BindToPath        Operation = "bind to a path"
	Connect           Operation = "connect, listen"
	SignalByPidfd     Operation = "signal by pidfd"
	SetSignalOwner    Operation = "F_SETOWN_EX"
	ReachMemory       Operation = "process_vm_readv, process_vm_writev"
)

// An Actor is who makes an allowed call.
type Actor string

// The actors.
const (
	Supervisor Actor = "the supervisor"
	Program    Actor = "the program"
	Nobody     Actor = "refused"
)

// A Condition is something that the machine offers, or that the settings ask for.
type Condition string

// The conditions.
const (
	Notification Condition = "seccomp notification"
	CopySockets  Condition = "pidfd_getfd"
	Strict       Condition = "--watch strict"
	Protecting   Condition = "--protect, --protect-autorun or --hide"
	Hiding       Condition = "--hide"
)

// A Row says how an operation is handled where the floor has at least a Landlock ABI, and a condition holds.
type Row struct {
	Operation Operation
	MinABI    int
	If        Condition // empty for always
	Actor     Actor
	// IfRaced says what holds against a program that wins a race.
	IfRaced string
	// Weaker is set where a run must warn that it lacks a guarantee. A %v in it stands for why Lacks is missing.
	Weaker string
	Lacks  Condition
}

const (
	nothingToRace = "the call acts on what was judged"
	floorRefuses  = "the floor refuses it"
	noFloor       = "files: checked only, because --landlock-abi 0 removes the floor: a program that races a path can reach a refused file"
)

// Table has the rows of each operation in order. The first that fits is used.
var Table = []Row{
	{Operation: OpenToRead, If: Strict, Actor: Supervisor, IfRaced: nothingToRace},
	{Operation: OpenToRead, MinABI: 1, Actor: Program, IfRaced: "the floor keeps it within the policy; the log may name another file"},
	{Operation: OpenToRead, Actor: Program, IfRaced: "nothing", Weaker: noFloor},

	{Operation: Execute, If: Strict, Actor: Program, IfRaced: "what was loaded is judged again before it runs"},
	{Operation: Execute, MinABI: 1, Actor: Program, IfRaced: floorRefuses},
	{Operation: Execute, Actor: Program, IfRaced: "nothing", Weaker: noFloor},

	{Operation: OpenToChange, If: Notification, Actor: Supervisor, IfRaced: nothingToRace},
	{Operation: OpenToChange, Actor: Program, IfRaced: "the floor keeps it within the policy; the log may name another file, or none", Lacks: Notification,
		Weaker: "changes: checked only, because there is no seccomp notification (%v): a program that races an open can write a file in the workspace that the log does not name"},

	{Operation: TruncateByReading, If: Notification, Actor: Supervisor, IfRaced: nothingToRace},
	{Operation: TruncateByReading, MinABI: 3, Actor: Program, IfRaced: "as for writing"},
	{Operation: TruncateByReading, Actor: Nobody},

	{Operation: OtherChange, Actor: Supervisor, IfRaced: nothingToRace},

	{Operation: BindToPath, If: CopySockets, Actor: Supervisor, IfRaced: nothingToRace},
	{Operation: BindToPath, If: Protecting, Actor: Nobody},
	{Operation: BindToPath, Actor: Program, IfRaced: "the floor keeps it within the policy; the log may name another socket, or none"},

	{Operation: Connect, If: CopySockets, Actor: Supervisor, IfRaced: nothingToRace},
	{Operation: Connect, Actor: Program, IfRaced: "nothing", Lacks: CopySockets,
		Weaker: "network: checked only, because pidfd_getfd is denied (%v): a program that races connect can reach a refused address; " +
			"in a container, add the capability SYS_PTRACE or use no network"},

	{Operation: SignalByPidfd, MinABI: 6, Actor: Program, IfRaced: floorRefuses},
	{Operation: SignalByPidfd, Actor: Supervisor, IfRaced: nothingToRace},

	{Operation: SetSignalOwner, MinABI: 6, Actor: Program, IfRaced: floorRefuses},
	{Operation: SetSignalOwner, Actor: Nobody},

	// A process that has raced an exec holds a hidden file in its memory until we have killed it.
	{Operation: ReachMemory, If: Hiding, Actor: Nobody},
	{Operation: ReachMemory, MinABI: 1, Actor: Program, IfRaced: floorRefuses},
	{Operation: ReachMemory, Actor: Nobody},
}

// A Machine is what a run has to work with.
type Machine struct {
	LandlockABI int
	Holds       map[Condition]bool
	// WhyNot gives the cause for a condition that the machine does not offer.
	WhyNot map[Condition]error
}

// A Choice has the row that a run uses for each operation.
type Choice map[Operation]Row

// Choose picks the rows for a machine.
func Choose(m Machine) Choice {
	choice := Choice{}
	for _, row := range Table {
		if _, chosen := choice[row.Operation]; chosen || m.LandlockABI < row.MinABI || row.If != "" && !m.Holds[row.If] {
			continue
		}
		if row.Lacks != "" {
			row.Weaker = fmt.Sprintf(row.Weaker, m.WhyNot[row.Lacks])
		}
		choice[row.Operation] = row
	}
	return choice
}

// Actor returns who makes an operation's calls.
func (c Choice) Actor(operation Operation) Actor { return c[operation].Actor }

// Weaker returns a sentence for each guarantee that the run lacks.
func (c Choice) Weaker() (sentences []string) {
	for _, row := range Table {
		if sentence := c[row.Operation].Weaker; sentence != "" && !slices.Contains(sentences, sentence) {
			sentences = append(sentences, sentence)
		}
	}
	return sentences
}
