// Package keep saves what a run's changes would destroy, and puts it back.
//
// A Keeper logs a snapshot of each path before its first change and again at the end of
// the tool call or run, and saves the old content in a store beside the log. A History
// reads those snapshots back. A Plan compares them with the files as they are now, and
// restores them. docs/evidence.md describes the behaviour and the store.
//
// Extended attributes, ACLs and the times of directories are not kept, and nothing is
// synced to disk: the store outlives kill -9, but perhaps not a power cut.
package keep

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"ksupervise/internal/audit"
)

// A snapshot without SHA256 identifies a file's content by its size and time of modification.
type snapshot = audit.Snapshot

var absent = snapshot{State: audit.StateAbsent}

// An inode identifies a file under any of its names.
type inode struct{ device, number uint64 }

func inodeOf(s *snapshot) inode { return inode{s.Device, s.Inode} }

func isFile(s *snapshot) bool   { return s.State == audit.StateFile }
func isDir(s *snapshot) bool    { return s.State == audit.StateDirectory }
func isAbsent(s *snapshot) bool { return s.State == audit.StateAbsent }

func snapshotOf(st *unix.Stat_t) snapshot {
	s := snapshot{State: audit.StateSpecial, Mode: st.Mode, UID: st.Uid, GID: st.Gid, Device: st.Dev, Inode: st.Ino}
	switch st.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		s.State, s.Size, s.Modified = audit.StateFile, st.Size, st.Mtim.Nano()
		s.Links = uint64(st.Nlink) //nolint:unconvert // it has 32 bits on arm64
	case unix.S_IFDIR:
		s.State = audit.StateDirectory
	case unix.S_IFLNK:
		s.State = audit.StateLink
	}
	return s
}

// sameContent reports whether two snapshots are of files with the same bytes.
func sameContent(a, b *snapshot) bool {
	if !isFile(a) || !isFile(b) || a.Size != b.Size {
		return false
	} else if a.SHA256 != "" && b.SHA256 != "" {
		return a.SHA256 == b.SHA256
	}
	return a.Modified == b.Modified
}

// same reports whether two snapshots agree in type, permissions and content.
func same(a, b *snapshot) bool {
	return a.Mode == b.Mode && a.Target == b.Target && (!isFile(a) || sameContent(a, b))
}

var errStopped = errors.New("the run was told to stop")

// hashOf reads a file from its start, and gives up when stop is closed.
func hashOf(file *os.File, stop <-chan struct{}) (audit.Text, error) {
	hash := sha256.New()
	err := copyFile(hash, file, stop)
	return audit.Text(hex.EncodeToString(hash.Sum(nil))), err
}

func hashOfBytes(data []byte) audit.Text {
	sum := sha256.Sum256(data)
	return audit.Text(hex.EncodeToString(sum[:]))
}

// copyFile copies as many bytes as the file has now, so that one that keeps growing cannot hold it up.
func copyFile(to io.Writer, file *os.File, stop <-chan struct{}) error {
	const step = 1 << 20
	info, err := file.Stat()
	for offset := int64(0); err == nil && offset < info.Size(); offset += step {
		if closed(stop) {
			return errStopped
		}
		_, err = io.Copy(to, io.NewSectionReader(file, offset, min(step, info.Size()-offset)))
	}
	return err
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
