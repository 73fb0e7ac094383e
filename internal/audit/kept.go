package audit

import "ksupervise/diag"

// Kept is the kind of record that --keep adds. Its Op is one of those below.
const Kept diag.Kind = "kept"

// The operations of a Kept record. A run is divided into periods by the start and end of each tool call.
const (
	// KeptBefore describes a path before its first change in a period.
	KeptBefore = "before"
	// KeptAfter describes it at the end of that period.
	KeptAfter = "after"
	// KeptCopy describes a file whose content was left where it was by earlier records, and is now about to be destroyed.
	KeptCopy = "copy"
	// KeptRestore marks the log of a restore. Its Path is the log that is being restored.
	KeptRestore = "restore"
)

// A Snapshot is what was at a path at one moment.
type Snapshot struct {
	State    Text   `json:"state"`
	Mode     uint32 `json:"mode,omitempty"` // type and permissions, as stat gives them
	UID      uint32 `json:"uid,omitempty"`
	GID      uint32 `json:"gid,omitempty"`
	Device   uint64 `json:"device,omitempty"`
	Inode    uint64 `json:"inode,omitempty"`
	Target   Text   `json:"target,omitempty"` // of a symbolic link
	Links    uint64 `json:"links,omitempty"`  // of a file, as are the rest
	Size     int64  `json:"size,omitempty"`
	Modified int64  `json:"modified,omitempty"` // in nanoseconds since 1970
	SHA256   Text   `json:"sha256,omitempty"`
	Stored   bool   `json:"stored,omitempty"`  // the store has the content
	NotKept  Text   `json:"notKept,omitempty"` // why it does not, though the content was destroyed
	Open     bool   `json:"open,omitempty"`    // the run had it open for writing
}
