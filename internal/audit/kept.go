package audit

import (
	"crypto/sha256"
	"encoding/hex"

	"ksupervise/diag"
	"ksupervise/internal/files"
)

// Kept is the kind of record that --keep adds. Its Op is one of those below.
const Kept diag.Kind = "kept"

// The operations of a Kept record.
const (
	// KeptBefore describes a path that the run is about to change. The first one after the
	// start or end of a tool call has the content in the store, unless that is only moved.
	KeptBefore = "before"
	// KeptAfter describes what the run has made of the path since.
	KeptAfter = "after"
	// KeptCopy describes a file whose content was left where it was by earlier records, and is now about to be destroyed.
	KeptCopy = "copy"
	// KeptRoot names a path that the run may change from now on.
	KeptRoot = "root"
	// KeptRestore marks the log of a restore. Its Path is the log that is being restored.
	KeptRestore = "restore"
	// KeptPrune says that the store of the log at Path is being removed.
	KeptPrune = "prune"
)

// A Snapshot is what was at a path at one moment.
type Snapshot struct {
	State      Text   `json:"state"`
	Mode       uint32 `json:"mode,omitempty"` // type and permissions, as stat gives them
	UID        uint32 `json:"uid,omitempty"`
	GID        uint32 `json:"gid,omitempty"`
	Device     uint64 `json:"device,omitempty"`
	Inode      uint64 `json:"inode,omitempty"`
	Born       int64  `json:"born,omitempty"`       // in nanoseconds since 1970, if the file system says
	Attributes Text   `json:"attributes,omitempty"` // the hash of its extended attributes, if it has any
	Target     Text   `json:"target,omitempty"`     // of a symbolic link
	Links      uint64 `json:"links,omitempty"`      // of a file, as are the rest
	Size       int64  `json:"size,omitempty"`
	Modified   int64  `json:"modified,omitempty"` // in nanoseconds since 1970
	SHA256     Text   `json:"sha256,omitempty"`
	Stored     bool   `json:"stored,omitempty"`  // the store has the content
	Chunks     Text   `json:"chunks,omitempty"`  // the hash of the list of its pieces, if the store has it in pieces
	NotKept    Text   `json:"notKept,omitempty"` // why it does not, though the content may have been destroyed
	Open       bool   `json:"open,omitempty"`    // the run had it open for writing
}

// Absent is the snapshot of a path at which there is nothing. It must not be changed.
var Absent = &Snapshot{State: StateAbsent}

// IsFile reports whether there was a regular file.
func (s *Snapshot) IsFile() bool { return s.State == StateFile }

// IsDir reports whether there was a directory.
func (s *Snapshot) IsDir() bool { return s.State == StateDirectory }

// IsAbsent reports whether there was nothing.
func (s *Snapshot) IsAbsent() bool { return s.State == StateAbsent }

// ID returns the file's identity, which holds while it exists and its file system stays mounted.
func (s *Snapshot) ID() files.ID { return files.ID{Device: s.Device, Inode: s.Inode} }

// SameInode reports whether both are of one file. Unlike ID it holds after a restart, and
// tells a file from a later one with the same number where the file system records births.
func (s *Snapshot) SameInode(other *Snapshot) bool {
	return s.State == other.State && s.Inode == other.Inode && (s.Born == other.Born || s.Born == 0 || other.Born == 0)
}

// SameContent reports whether both are of files with the same bytes. Without hashes it goes by size and time.
func (s *Snapshot) SameContent(other *Snapshot) bool {
	if !s.IsFile() || !other.IsFile() || s.Size != other.Size {
		return false
	} else if s.SHA256 != "" && other.SHA256 != "" {
		return s.SHA256 == other.SHA256
	}
	return s.Modified == other.Modified
}

// Same reports whether both agree in type, permissions, attributes and content.
func (s *Snapshot) Same(other *Snapshot) bool {
	return s.Mode == other.Mode && s.Attributes == other.Attributes && s.Target == other.Target && (!s.IsFile() || s.SameContent(other))
}

// HashOf returns the SHA-256 of data, as a log gives it.
func HashOf(data []byte) Text {
	sum := sha256.Sum256(data)
	return Text(hex.EncodeToString(sum[:]))
}
