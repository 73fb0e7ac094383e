package decide

import (
	"golang.org/x/sys/unix"

	"ksupervise/decide/internal/protect"
	"ksupervise/diag"
)

// A Verdict is the decision on one attempt. The zero Verdict refuses.
type Verdict struct {
	Allowed bool
	// Record says that an allowed use belongs in the audit log.
	Record bool
	// Cause says why the attempt is refused.
	Cause Cause
	// Root is the root in which the file lies, if it lies in one.
	Root string
	Kind RootKind
	// Finding is set if the Cause is Protected.
	Finding *protect.Finding
}

// A Cause is why an attempt is refused. Package advice has the words for each.
type Cause int

// The causes.
const (
	// Stated means that the refusal's event has its Reason already.
	Stated Cause = iota

	Outside      // the file lies in no root
	ReadOnly     // its root cannot be changed
	RootItself   // it is a root, whose own name lies outside
	OtherProcess // it belongs to a process outside the tree
	NotHeld      // it has no path, and no descriptor of the tree has it open in that mode
	NameRemoved  // it was reached by a name that it has lost, and its other names are not known
	Protected    // a pattern, or the guard on what acts by itself, stands against it
	Missed       // it is absent from a directory that stands in for one of the user's
	AgentsOwn    // it is the memory, variables or descriptors of the agent that has started the caller
	GrantedLate  // it is a program in a root that was granted during the run

	Outbound        // the address is not on this machine
	OthersListener  // the listener is not the tree's
	Collector       // it is a collector of audit logs
	ModelRelay      // it is the relay to an agent's model, and the caller is not the agent
	NameServer      // it is a DNS server
	Proxy           // it is the dead proxy
	ProxyRequest    // the dead proxy was asked for this host and port
	Datagram        // no datagram is ever sent
	UnknownHost     // no exception names the host
	NotLoopback     // other machines could reach the listener
	StrangersClient // the peer is of another machine or account, or has gone
)

func allow(record bool) Verdict { return Verdict{Allowed: true, Record: record} }

// A Refusal is a refused attempt, with all that is needed to put it into words.
type Refusal struct {
	// Event has the attempt. For a file, advice chooses between Deny and Probe; for anything else, it may lower a Deny.
	Event   diag.Event
	Verdict Verdict
	// Errno is what the program gets. If it is 0, advice chooses.
	Errno unix.Errno

	// For a file:
	Object   Object
	Access   Access
	OnlyAsks bool // the call only asks whether it could make this change
	Creates  bool // the call does not need the file to exist
}
