package diag

// Op says what an event did or tried. It is the audit log's "op" field. The Op of
// a Syscall event is the call's name, and a refusal that a program reports itself
// may have one that is not listed here.
type Op string

// The operations of a File event that change nothing.
const (
	OpRead  Op = "read"
	OpList  Op = "list"
	OpExec  Op = "exec"
	OpStat  Op = "stat"
	OpChdir Op = "chdir"
	OpWatch Op = "watch"
)

// The operations of a File event that change something.
const (
	OpWrite    Op = "write"  // opens an existing file for writing
	OpCreate   Op = "create" // makes a regular file and opens it
	OpMkdir    Op = "mkdir"
	OpMknod    Op = "mknod"
	OpSymlink  Op = "symlink"
	OpLink     Op = "link"
	OpRename   Op = "rename"
	OpRemove   Op = "remove"
	OpTruncate Op = "truncate"
	OpChmod    Op = "chmod"
	OpChown    Op = "chown"
	OpUtimes   Op = "utimes"
	OpXattr    Op = "xattr" // sets or removes an extended attribute or an ACL
)

// The operations of a Net event.
const (
	OpConnect Op = "connect"
	OpSend    Op = "send"
	OpBind    Op = "bind"
	OpListen  Op = "listen"
	OpAccept  Op = "accept" // takes a connection from outside the tree; Address is the peer
	OpSocket  Op = "socket"
	OpResolve Op = "resolve"
)

// The operations of an MCPCall event.
const (
	OpStart Op = "start"
	OpEnd   Op = "end"
	// OpClaim is a server's word that the process Helper, or the file at Path, belongs to a call that is in flight.
	OpClaim Op = "claim"
)

// MakesFile reports whether the operation makes a new file, directory or symbolic link.
func (op Op) MakesFile() bool {
	return op == OpCreate || op == OpMkdir || op == OpMknod || op == OpSymlink
}

// WritesContent reports whether the operation can change what a regular file holds.
func (op Op) WritesContent() bool {
	return op == OpWrite || op == OpCreate || op == OpTruncate
}

var verbs = map[Op]string{
	OpExec: "run", OpStat: "look up", OpChdir: "enter", OpMkdir: "make the directory",
	OpMknod: "create", OpSymlink: "create the link", OpLink: "hard-link",
	OpChmod: "change the mode of", OpChown: "change the owner of",
	OpUtimes: "change the times of", OpXattr: "change the attributes of",
	OpConnect: "connect to", OpSend: "send to", OpBind: "listen on", OpListen: "listen on",
	OpAccept: "accept a connection from", OpSocket: "open a socket of", OpResolve: "look up the host",
}

// verb completes "may not …".
func (op Op) verb() string {
	if verb := verbs[op]; verb != "" {
		return verb
	}
	return string(op)
}
