package diag

import (
	"fmt"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Kind says what an event is about. It is the audit log's "event" field.
type Kind string

// The kinds of event.
const (
	Exec    Kind = "process.exec"
	Exit    Kind = "process.exit"
	File    Kind = "file"
	Net     Kind = "net"
	Syscall Kind = "syscall"
	MCPCall Kind = "mcp.call"
	// Notice is something that a reviewer should know and that is no refusal,
	// such as a browser that runs without its own sandbox. Reason holds it.
	Notice Kind = "notice"
	// Outcome says how a change ended. It repeats the File event that announced the
	// change, with the same Change, but has no Decision. Errno is 0 if the change was made.
	Outcome Kind = "outcome"
	// Library says that the program Exe opened the shared library at Path. It comes once for each pair.
	Library Kind = "library"
	// Flag says that the run left something at Path that may act after it has ended. Reason
	// says what, and Target is where it leads if it is a link.
	Flag Kind = "flag"
)

// Decision is what became of an attempt.
type Decision string

// The decisions. A Probe is refused like a Deny, but is not worth an alarm.
const (
	Allow Decision = "allow"
	Deny  Decision = "deny"
	Probe Decision = "probe"
)

// A Grant is the narrowest setting that would allow something refused. Setting
// is the name of both the flag and the policy file's key, such as "read".
type Grant struct {
	Setting string `json:"setting"`
	Value   string `json:"value,omitempty"`
}

// Flag returns the grant as it is typed on a command line.
func (g Grant) Flag() string {
	if g.Value == "" {
		return "--" + g.Setting
	}
	return "--" + g.Setting + " " + ShellWord(g.Value)
}

// An Event is one thing that the supervised tree did or tried. Paths and
// arguments are bytes, not necessarily UTF-8, and are the tree's own words.
type Event struct {
	Kind Kind
	Time time.Time
	PID  int    // the process, not the thread
	PPID int    // Exec and Exit
	Exe  string // the program that PID runs
	// Subtree is the nearest process, PID or one above it, that has asked for its refusals to be kept. It is not logged.
	Subtree int `json:"-"`

	Argv     []string  // Exec
	Started  time.Time // Exit: when the process was forked; it may never have had an Exec
	Status   int       // Exit: the exit status, or 128+n after signal n
	Leftover bool      // Exit: ended by the supervisor, because the command had ended

	Op      Op
	Path    string // File: the object reached; in a refusal, the one refused
	Given   string // File: the path as the program gave it
	To      string // File: the new name of an allowed rename or link
	Write   bool   // File: the operation changes something
	Exists  bool   // File: Path exists
	Address string // Net: IP:PORT, unix:PATH or unix:@NAME; HOST:PORT of a request to the proxy; the HOST to resolve

	// Change numbers an allowed change, from 1, if an Outcome will follow. Within one
	// writable root, outcomes come in the order in which the changes took effect.
	Change    uint64        `json:",omitzero"`
	Errno     syscall.Errno `json:",omitzero"` // Outcome: why the call failed
	Mode      uint32        `json:",omitzero"` // chmod: the new permissions
	Target    string        `json:",omitzero"` // symlink: the text of the link
	Exchange  bool          `json:",omitzero"` // rename: Path and To change places
	Truncates bool          `json:",omitzero"` // write: the open empties the file
	// State and ToState describe what Path and To led to when the call was judged.
	// In the Outcome of a call that made a file, State describes the new file.
	State, ToState FileState `json:"-"`

	Decision Decision
	Code     string // set unless allowed
	Reason   string // why it was refused, is a mere probe, or deserves a warning
	Hint     string // what to do about a refusal
	Grant    Grant  // zero if nothing should allow it
	Noticed  bool   `json:",omitzero"` // a Probe that is mentioned when the run ends, such as of the user's settings
	Reported bool   // a process of the tree says so; Reason is its whole message

	Tool      string // MCPCall
	RequestID string // MCPCall: the JSON text of the id
	Arguments string `json:"-"`         // MCPCall, at its start: the JSON text of the arguments
	Helper    int    `json:",omitzero"` // MCPCall, in a claim
	Failed    bool   // MCPCall, at its end

	// Branch is the child of the command, or of an agent, that PID is or lies below. It is 0 for the command or agent itself.
	Branch int `json:"-"`

	By      string        `json:",omitzero"` // Granted: who gave Grant; Reason says why
	Command string        `json:",omitzero"` // AgentCommand: the command as the model wrote it
	Message *ModelMessage `json:",omitzero"` // Model
}

// A FileState identifies a file and its version. It is zero where there is no file.
type FileState struct {
	Device, Inode uint64
	Mode          uint32 // type and permissions, as stat gives them
	Links         uint64
	Size          int64
	// Modified and Changed are mtime and ctime, in nanoseconds since 1970.
	Modified, Changed int64
}

// StateOf returns the state in a stat result.
func StateOf(s *unix.Stat_t) FileState {
	return FileState{
		Device: s.Dev, Inode: s.Ino, Mode: s.Mode, Size: s.Size, Modified: s.Mtim.Nano(), Changed: s.Ctim.Nano(),
		Links: uint64(s.Nlink), //nolint:unconvert // it has 32 bits on arm64
	}
}

// MayExplainFailure reports whether e is a probe worth showing if its process fails: one
// that hit something that exists or tried a change, and is not known to be harmless.
func (e *Event) MayExplainFailure() bool {
	return e.Decision == Probe && (e.Exists || e.Write) && e.Hint != ""
}

// Diagnostic explains a refusal or a probe.
func (e *Event) Diagnostic() *Diagnostic {
	message := e.Reason
	if !e.Reported {
		message = fmt.Sprintf("%s (pid %d) may not %s: %s.", filepath.Base(e.Exe), e.PID, e.attempt(), e.Reason)
	}
	d := New(e.Code, Printable(message), Printable(e.Hint))
	if e.Decision == Probe {
		d.Severity = Info
	}
	return d
}

func (e *Event) attempt() string {
	verb := e.Op.verb()
	switch {
	case e.Kind == Syscall:
		return "use the system call " + string(e.Op)
	case e.Kind == Net:
		return verb + " " + e.Address
	case e.Given != "" && e.Given != e.Path:
		return fmt.Sprintf(`%s "%s" (it resolves to %s)`, verb, e.Given, e.Path)
	}
	return verb + " " + e.Path
}

// Layers says which protections are in force in a run.
type Layers struct {
	Ptrace bool `json:"ptrace"`
	// LandlockABI is the version that the floor uses; 0 means that there is no floor.
	LandlockABI int `json:"landlockAbi"`
	// Wall says that Landlock confines the supervisor too.
	Wall bool `json:"wall,omitempty"`
	// Network is "enforced". A log of version 0.1 may have "checked only".
	Network string `json:"network"`
	// Changes is "performed" where the supervisor makes every change itself, or else "checked only".
	Changes string `json:"changes,omitempty"`
	// Watch is "all", "strict" when the supervisor makes every open, or "changes" when reads are left to the floor.
	Watch string `json:"watch"`
	// BestEffort says that the run went ahead although the machine lacks a layer.
	BestEffort bool `json:"bestEffort,omitempty"`
	// Weaker has a sentence for each guarantee that this run lacks.
	Weaker []string `json:"weaker,omitempty"`
	// Warnings are those of Weaker that deserve a warning at each run.
	Warnings []string `json:"-"`
}
