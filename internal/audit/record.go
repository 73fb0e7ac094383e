package audit

import (
	"time"

	"ksupervise/diag"
)

// The decisions, as a Record holds them.
const (
	Allow = Text(diag.Allow)
	Deny  = Text(diag.Deny)
	Probe = Text(diag.Probe)
)

// A Record is one line of a log, as it is read. Its types are the format's own,
// so that an old log opens whatever becomes of the supervisor's.
type Record struct {
	Seq   int64     `json:"seq"`
	Time  time.Time `json:"time"`
	Event diag.Kind `json:"event"`
	Prev  Text      `json:"prev"`

	// A collector adds these to its copy: when it got the record and, if that is signed, the hash of the line that it got.
	Received time.Time `json:"received,omitzero"`
	Sent     Text      `json:"sent,omitempty"`

	Start

	PID      int       `json:"pid,omitempty"`
	PPID     int       `json:"ppid,omitempty"`
	Exe      Text      `json:"exe,omitempty"`
	Program  int       `json:"program,omitempty"`
	Started  time.Time `json:"started,omitzero"`
	Status   *int      `json:"status,omitempty"`
	Leftover bool      `json:"leftover,omitempty"`

	// A process.exec says what root did not install: the program, or the script that the kernel started it for.
	UserProgram  bool `json:"userProgram,omitempty"`
	Script       Text `json:"script,omitempty"`
	ScriptSHA256 Text `json:"scriptSha256,omitempty"`

	Op       Text  `json:"op,omitempty"`
	Path     Text  `json:"path,omitempty"`
	Given    Text  `json:"given,omitempty"`
	To       Text  `json:"to,omitempty"`
	Address  Text  `json:"address,omitempty"`
	Write    bool  `json:"write,omitempty"`
	Exists   bool  `json:"exists,omitempty"`
	Replaces bool  `json:"replaces,omitempty"`
	Decision Text  `json:"decision,omitempty"`
	Code     Text  `json:"code,omitempty"`
	Reported bool  `json:"reported,omitempty"`
	Reason   Text  `json:"reason,omitempty"`
	Hint     Text  `json:"hint,omitempty"`
	Grant    Grant `json:"grant,omitzero"`
	Calls    []int `json:"calls,omitempty"`
	Repeats  int   `json:"repeats,omitempty"`

	Change    uint64 `json:"change,omitempty"`
	Outcome   Text   `json:"outcome,omitempty"` // see ReadEffects
	Error     Text   `json:"error,omitempty"`
	Mode      Text   `json:"mode,omitempty"` // in octal
	LinkText  Text   `json:"target,omitempty"`
	Exchange  bool   `json:"exchange,omitempty"`
	Truncates bool   `json:"truncates,omitempty"`
	Directory bool   `json:"directory,omitempty"`
	Links     int    `json:"links,omitempty"`
	Amends    bool   `json:"amends,omitempty"`   // write: the file is not empty, and the open leaves it so
	Unnamed   bool   `json:"unnamed,omitempty"`  // the file has no name any more, or none yet
	SameFile  bool   `json:"sameFile,omitempty"` // rename: both names lead to one file, so nothing happens
	Input     int    `json:"input,omitempty"`

	Call      int  `json:"call,omitempty"`
	Tool      Text `json:"tool,omitempty"`
	RequestID Text `json:"requestId,omitempty"`
	Failed    bool `json:"failed,omitempty"`

	ArgumentsSHA256 Text       `json:"argumentsSha256,omitempty"`
	Arguments       []Argument `json:"arguments,omitempty"`

	By       Text `json:"by,omitempty"`       // grant
	Command  Text `json:"command,omitempty"`  // command
	Model    Text `json:"model,omitempty"`    // model
	Question int  `json:"question,omitempty"` // model: the number that a request and its response share

	Content
	Via       Text      `json:"via,omitempty"`
	Open      bool      `json:"open,omitempty"`
	Unchanged bool      `json:"unchanged,omitempty"`
	Unwatched bool      `json:"unwatched,omitempty"`
	Closed    time.Time `json:"closed,omitzero"`

	Kept *Snapshot `json:"kept,omitempty"`

	Incomplete bool `json:"incomplete,omitempty"`
	Sig        Text `json:"sig,omitempty"`
}

// Start is what run.start says of a run. A process.exec uses Argv and ArgvCut too.
type Start struct {
	Format           int    `json:"format,omitempty"`
	Run              Text   `json:"run,omitempty"`
	Version          Text   `json:"version,omitempty"`
	User             Text   `json:"user,omitempty"`
	UID              *int   `json:"uid,omitempty"`
	LoginUID         *int   `json:"loginUid,omitempty"`
	Host             Text   `json:"host,omitempty"`
	Job              Text   `json:"job,omitempty"`
	ArrayJob         Text   `json:"arrayJob,omitempty"`
	ArrayTask        Text   `json:"arrayTask,omitempty"`
	Step             Text   `json:"step,omitempty"`
	Rank             Text   `json:"rank,omitempty"`
	Kernel           Text   `json:"kernel,omitempty"`
	SupervisorSHA256 Text   `json:"supervisorSha256,omitempty"`
	Cwd              Text   `json:"cwd,omitempty"`
	Argv             []Text `json:"argv,omitempty"`
	ArgvCut          bool   `json:"argvCut,omitempty"`
	Policy           Policy `json:"policy,omitzero"`
	Layers           Layers `json:"layers,omitzero"`
	Syslog           Text   `json:"syslog,omitempty"`
	Key              Text   `json:"key,omitempty"`
	Serial           Serial `json:"serial,omitzero"`
	Unnumbered       Text   `json:"unnumbered,omitempty"` // why there is no Serial
	// WorkspaceID tells the workspace under a new name, and from another with its name. Logs without
	// it have a record for each file in a moved directory, and their kept records go by path alone.
	WorkspaceID *Snapshot `json:"workspaceId,omitempty"`

	// Why is the run's --reason. In a Record it has the same member as Reason.
	Why       Text       `json:"reason,omitempty"`
	Stdin     Text       `json:"stdin,omitempty"`     // pipe, socket, file or terminal
	Collector Text       `json:"collector,omitempty"` // its socket
	Collected *Collected `json:"collected,omitempty"`
}

// A Serial is a run's place among those that one key has logged, on one host, to one directory.
type Serial struct {
	Series Text  `json:"series"` // random, and the same for all that one counter has numbered
	Number int64 `json:"number"` // from 1
	Dir    Text  `json:"dir"`
}

// HashesAtEnd reports whether an early release wrote the log. Such a log has no outcomes,
// no hash of an input, argument or library, and hashes its outputs only when the run ends.
func (s *Start) HashesAtEnd() bool { return s.Kernel == "" }

// An Argument is a long text among the arguments of a tool call.
type Argument struct {
	Name   Text `json:"name"`
	Size   int  `json:"size"`
	SHA256 Text `json:"sha256"`
}

// Content is what was found at a path: in a program, library, input, output or outside record.
type Content struct {
	State    Text   `json:"state,omitempty"`
	Size     *int64 `json:"size,omitempty"`
	SHA256   Text   `json:"sha256,omitempty"`
	Unhashed Text   `json:"unhashed,omitempty"`
	// LaterSHA256 is the hash of a file that may have changed since it ran.
	LaterSHA256 Text `json:"laterSha256,omitempty"`
}

// Policy is the recorded form of policy.Policy.
type Policy struct {
	Workspace          Text              `json:"workspace"`
	Read               []Text            `json:"read"`
	Write              []Text            `json:"write"`
	Implicit           []Text            `json:"implicit"`
	AllowConnect       []Text            `json:"allowConnect"`
	Hosts              map[string][]Text `json:"hosts,omitempty"`
	AllowLoopback      bool              `json:"allowLoopback"`
	ListenLoopbackOnly bool              `json:"listenLoopbackOnly"`
	BindLoopback       bool              `json:"bindLoopback,omitempty"`
	AllowListen        []Text            `json:"allowListen,omitempty"`
	BestEffort         bool              `json:"bestEffort,omitempty"`
	Watch              Text              `json:"watch"`
	Protect            []Text            `json:"protect,omitempty"`
	Hide               []Text            `json:"hide,omitempty"`
	GuardAutorun       bool              `json:"guardAutorun,omitempty"`
	ProtectAutorun     bool              `json:"protectAutorun,omitempty"`
	PrivateTmp         bool              `json:"privateTmp,omitempty"`
	Keep               bool              `json:"keep,omitempty"`
	KeepLimit          Text              `json:"keepLimit,omitempty"`
	ScratchHome        Text              `json:"scratchHome"`
	DropSecrets        bool              `json:"dropSecrets,omitempty"`
	KeepEnv            []Text            `json:"keepEnv,omitempty"`
	Dropped            []Text            `json:"dropped,omitempty"`
	FailOnRefusal      bool              `json:"failOnRefusal,omitempty"`
	Devices            []Text            `json:"devices"`
	Home               Text              `json:"home"`
	MaxLandlockABI     *int              `json:"maxLandlockAbi,omitempty"`
	MinLandlockABI     int               `json:"minLandlockAbi,omitempty"`
	Site               Text              `json:"site,omitempty"`
}

// Layers is the recorded form of diag.Layers.
type Layers struct {
	Ptrace      bool   `json:"ptrace"`
	LandlockABI int    `json:"landlockAbi"`
	Wall        bool   `json:"wall,omitempty"`
	Network     Text   `json:"network"`
	Changes     Text   `json:"changes,omitempty"`
	Watch       Text   `json:"watch"`
	Weaker      []Text `json:"weaker,omitempty"`
	BestEffort  bool   `json:"bestEffort,omitempty"`
}

// Grant is the recorded form of diag.Grant.
type Grant struct {
	Setting Text `json:"setting"`
	Value   Text `json:"value,omitempty"`
}

// Diag returns the grant in the supervisor's form.
func (g Grant) Diag() diag.Grant {
	return diag.Grant{Setting: string(g.Setting), Value: string(g.Value)}
}

// Operation returns the Op of a record that comes from an event.
func (r *Record) Operation() diag.Op { return diag.Op(r.Op) }

// Count returns how many occurrences r stands for.
func (r *Record) Count() int { return max(r.Repeats, 1) }

// Target returns the path or address that r is about.
func (r *Record) Target() Text {
	if r.Address != "" {
		return r.Address
	}
	return r.Path
}
