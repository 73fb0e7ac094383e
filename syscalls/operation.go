package syscalls

// An Operation is what a call does. Calls with the same Operation differ only in
// where their operands are, and their rows say that.
type Operation uint8

// The operations. Where a comment names Value or Flags, those are the row's.
const (
	NotJudged Operation = iota // the call is Free, Absent or Unknown
	Refuse                     // for the row's Reason

	OpenFile // a row without Flags is creat
	Execute
	Stat
	TestAccess // the wanted access is at Value
	ReadLink
	ChangeDirectory
	ChangeRoot
	WatchFile // the events to watch are at Value

	MakeDirectory // the mode is at Value
	MakeNode      // the type and mode are at Value
	MakeSymlink   // the link's text is argument 0
	Unlink
	RemoveDirectory
	RenameFile
	LinkFile

	// These change a file without opening it. The new value starts at Value.
	Truncate
	SetMode
	SetOwner
	SetTimesInSeconds
	SetTimesInMicroseconds
	SetTimesInNanoseconds
	SetAttribute
	RemoveAttribute

	MakeSocket
	ConnectSocket
	BindSocket
	ListenOnSocket
	SendTo      // the address and its length are at Value
	SendMessage // a message header with the address is at Value
	SetSocketOption

	// These name a process at Value.
	Kill          // or a group, or everyone; the signal follows
	SignalProcess // the signal follows
	SignalThread  // the thread and the signal follow
	OpenProcess
	ReachMemory
	ActOnProcess
	JoinGroup
	SetPriority   // argument 0 says whether it is a process, a group or a user
	SetIOPriority // likewise

	SignalByDescriptor
	SetSignalOwner // fcntl; the command is at Value
	ControlProcess // prctl; the option is at Value
	SetUmask
	Clone

	GetIPC     // by key
	UseIPC     // by id
	ControlIPC // by id; the command is at Value
)

// operations gives each operation's Class, and the word for it in events.
var operations = [...]struct {
	class Class
	word  string
}{
	Refuse: {Forbidden, ""},

	OpenFile: {Open, ""}, Execute: {Exec, "exec"},
	Stat: {Look, "stat"}, TestAccess: {Look, "access"}, ReadLink: {Look, "stat"},
	ChangeDirectory: {Look, "chdir"}, ChangeRoot: {Look, "chdir"}, WatchFile: {Watch, "watch"},

	MakeDirectory: {Create, "mkdir"}, MakeNode: {Create, "mknod"}, MakeSymlink: {Create, "symlink"},
	Unlink: {Remove, "remove"}, RemoveDirectory: {Remove, "remove"},
	RenameFile: {Rename, "rename"}, LinkFile: {Link, "link"},

	Truncate: {Alter, "truncate"}, SetMode: {Alter, "chmod"}, SetOwner: {Alter, "chown"},
	SetTimesInSeconds: {Alter, "utimes"}, SetTimesInMicroseconds: {Alter, "utimes"}, SetTimesInNanoseconds: {Alter, "utimes"},
	SetAttribute: {Alter, "xattr"}, RemoveAttribute: {Alter, "xattr"},

	MakeSocket: {Socket, ""}, ConnectSocket: {Connect, ""}, BindSocket: {Bind, ""}, ListenOnSocket: {Listen, ""},
	SendTo: {Send, ""}, SendMessage: {Send, ""}, SetSocketOption: {SocketOption, ""},

	Kill: {Signal, ""}, SignalProcess: {Signal, ""}, SignalThread: {Signal, ""}, SignalByDescriptor: {Signal, ""},
	OpenProcess: {Process, ""}, ReachMemory: {Process, ""}, ActOnProcess: {Process, ""}, JoinGroup: {Process, ""},
	SetPriority: {Process, ""}, SetIOPriority: {Process, ""},

	SetSignalOwner: {Control, ""}, ControlProcess: {Control, ""}, SetUmask: {Control, ""}, Clone: {Control, ""},

	GetIPC: {IPC, ""}, UseIPC: {IPC, ""}, ControlIPC: {IPC, ""},
}
