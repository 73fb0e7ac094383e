package disk

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"ksupervise/diag"
	"ksupervise/internal/audit"
)

// An Object is what a path led to. While it is open it stays that very file, wherever the file is moved.
type Object struct {
	audit.Snapshot
	Path    string
	Changed int64  // ctime, in nanoseconds since 1970
	Mount   uint64 // the id of its mount, or 0

	fd     int // opened with O_PATH; -1 if absent or closed
	unlock bool
}

func (o *Object) stat() error {
	// The flag makes NFS ask its server. It would otherwise give a size that is up to a minute old.
	var st unix.Statx_t
	if err := unix.Statx(o.fd, "", unix.AT_EMPTY_PATH|unix.AT_STATX_FORCE_SYNC, unix.STATX_BASIC_STATS|unix.STATX_BTIME|unix.STATX_MNT_ID, &st); err != nil {
		return err
	}
	nanoseconds := func(t unix.StatxTimestamp) int64 { return t.Sec*1e9 + int64(t.Nsec) }
	o.Snapshot = audit.Snapshot{
		State: audit.StateSpecial, Mode: uint32(st.Mode), UID: st.Uid, GID: st.Gid, Device: unix.Mkdev(st.Dev_major, st.Dev_minor), Inode: st.Ino,
	}
	if o.Changed, o.Mount = nanoseconds(st.Ctime), st.Mnt_id; st.Mask&unix.STATX_BTIME != 0 {
		o.Born = nanoseconds(st.Btime)
	}
	switch st.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		o.State, o.Size, o.Modified, o.Links = audit.StateFile, int64(st.Size), nanoseconds(st.Mtime), uint64(st.Nlink)
	case unix.S_IFDIR:
		o.State = audit.StateDirectory
	case unix.S_IFLNK:
		text := make([]byte, unix.PathMax)
		n, err := unix.Readlinkat(o.fd, "", text)
		o.State, o.Target = audit.StateLink, audit.Text(text[:max(n, 0)])
		return err
	}
	return nil
}

// Refresh looks at an open object again. If that fails, the snapshot stays.
func (o *Object) Refresh() { _ = o.stat() }

// FileState describes the object as an event does. Only a regular file has a size, links and times.
func (o *Object) FileState() diag.FileState {
	s := diag.FileState{Device: o.Device, Inode: o.Inode, Mode: o.Mode, Links: o.Links, Size: o.Size, Modified: o.Modified}
	if o.IsFile() {
		s.Changed = o.Changed
	}
	return s
}

// Close lets go of the file. The snapshot stays.
func (o *Object) Close() {
	if o.fd >= 0 {
		unix.Close(o.fd)
		o.fd = -1
	}
}

func (o *Object) failure(err error) error { return fmt.Errorf("%s: %w", o.Path, audit.Cause(err)) }

// Held returns a path that leads to this very object while it is open.
func (o *Object) Held() string { return "/proc/self/fd/" + strconv.Itoa(o.fd) }

// AsOwner does work on the object. If its mode denies that to its owner and the view may unlock,
// the owner has every right for the moment of the work. What has the set-group-ID bit
// of a foreign group is left alone, because chmod would clear that bit.
func (o *Object) AsOwner(work func() error) error {
	err := work()
	if !o.unlock || !errors.Is(err, fs.ErrPermission) || o.Mode&0o700 == 0o700 || o.Mode&unix.S_ISGID != 0 && !isOurGroup(o.GID) ||
		unix.Chmod(o.Held(), o.Mode&0o7777|0o700) != nil {
		return err
	}
	err = errors.Join(work(), unix.Chmod(o.Held(), o.Mode&0o7777))
	var st unix.Stat_t
	if unix.Fstat(o.fd, &st) == nil {
		o.Changed = st.Ctim.Nano()
	}
	return err
}

func isOurGroup(gid uint32) bool {
	groups, _ := os.Getgroups() // without them, only the first counts
	for _, ours := range append(groups, os.Getegid()) {
		if ours == int(gid) {
			return true
		}
	}
	return false
}

// Open opens a file or directory, without moving its time of access if that can be had.
func (o *Object) Open(flags int) (file *os.File, err error) {
	err = o.AsOwner(func() error {
		fd, err := unix.Open(o.Held(), flags|unix.O_CLOEXEC|unix.O_NOATIME, 0)
		if errors.Is(err, unix.EPERM) { // only its owner may ask for that
			fd, err = unix.Open(o.Held(), flags|unix.O_CLOEXEC, 0)
		}
		if err == nil {
			file = os.NewFile(uintptr(fd), o.Path)
		}
		return err
	})
	if err != nil {
		return nil, o.failure(err)
	}
	return file, nil
}

// Read returns the content of a file, up to the size that it was seen to have, and sets its SHA256.
func (o *Object) Read() ([]byte, error) {
	file, err := o.Open(unix.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data := make([]byte, o.Size)
	n, err := file.ReadAt(data, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, o.failure(err)
	}
	o.Size, o.SHA256 = int64(n), audit.HashOf(data[:n])
	return data[:n], nil
}

// IsText reports whether content is shown as lines.
func IsText(content []byte) bool { return bytes.IndexByte(content, 0) < 0 }

// Extents goes through the first size bytes of a file. It gives visit each hole's
// length together with the data that follows it, which is empty at the end.
func Extents(file *os.File, size int64, visit func(hole int64, data *io.SectionReader) error) error {
	for offset := int64(0); offset < size; {
		start, err := file.Seek(offset, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) {
			start = size
		} else if err != nil {
			start = offset // the file system knows no holes
		}
		end, err := file.Seek(start, unix.SEEK_HOLE)
		if err != nil || end <= start {
			end = size
		}
		start, end = min(start, size), min(end, size)
		if err := visit(start-offset, io.NewSectionReader(file, start, end-start)); err != nil {
			return err
		}
		offset = end
	}
	return nil
}
