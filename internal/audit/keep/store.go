package keep

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"ksupervise/internal/audit"
)

// A store is the directory LOG.kept beside a log. It holds content by its SHA-256: a large
// one as a file with the hash as its name, and small ones one after the other in the file
// "pack", each after a line with its hash and size. Making a file for each would cost
// more than the change that it is kept for.
const (
	storeSuffix = ".kept"
	packName    = "pack"
	packHeader  = "ksupervise kept 1\n"
	partName    = "part" // a large file on its way in

	// smallFile is the largest content that goes into the pack.
	smallFile = 256 << 10
)

// StoreOf returns the directory that holds what was kept for a log.
func StoreOf(log string) string { return strings.TrimSuffix(log, ".jsonl") + storeSuffix }

// A storeWriter adds to a store, which it makes when it is first needed.
type storeWriter struct {
	dir      string
	pack     *os.File
	packSize int64
	size     int64 // of all content
	has      map[audit.Text]bool
	// linked are the large files that were about to be removed, and came in as a further
	// name and not as a copy. If one is not removed after all, it must be detached.
	linked map[inode]audit.Text
}

func (s *storeWriter) failure(err error) error {
	if err == nil || errors.Is(err, errStopped) {
		return err
	}
	return fmt.Errorf("--keep cannot write its store %s: %w", s.dir, audit.Cause(err))
}

func (s *storeWriter) create() error {
	if s.pack != nil {
		return nil
	}
	if err := os.Mkdir(s.dir, 0o700); err != nil {
		return s.failure(err)
	}
	pack, err := os.OpenFile(filepath.Join(s.dir, packName), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		_, err = pack.WriteString(packHeader)
	}
	if err != nil {
		_, _ = pack.Close(), os.RemoveAll(s.dir)
		return s.failure(err)
	}
	s.pack, s.packSize, s.has, s.linked = pack, int64(len(packHeader)), map[audit.Text]bool{}, map[inode]audit.Text{}
	return nil
}

// addSmall stores content in the pack, and returns its hash.
func (s *storeWriter) addSmall(data []byte) (audit.Text, error) {
	sum := hashOfBytes(data)
	if err := s.create(); err != nil || s.has[sum] {
		return sum, err
	}
	entry := append(fmt.Appendf(nil, "%s %d\n", string(sum), len(data)), data...)
	if _, err := s.pack.WriteAt(entry, s.packSize); err != nil {
		_ = s.pack.Truncate(s.packSize) // a torn last entry would be ignored anyway
		return "", s.failure(err)
	}
	s.has[sum], s.packSize, s.size = true, s.packSize+int64(len(entry)), s.size+int64(len(data))
	return sum, nil
}

// addLarge stores a file's content, and returns its hash and size. A file whose last name
// is about to be removed is linked into the store if that is possible.
func (s *storeWriter) addLarge(o *object, removed bool, stop <-chan struct{}) (sum audit.Text, size int64, err error) {
	if err := s.create(); err != nil {
		return "", 0, err
	}
	file, err := o.open(unix.O_RDONLY)
	if err != nil {
		return "", 0, err
	}
	defer file.Close()
	part := filepath.Join(s.dir, partName)
	defer os.Remove(part)
	linked := removed && o.Links == 1 && o.Mode&0o6400 == 0o400 && hasNoWriter(file) &&
		unix.Linkat(unix.AT_FDCWD, o.held(), unix.AT_FDCWD, part, unix.AT_SYMLINK_FOLLOW) == nil
	if !linked {
		err = clone(file, part, stop)
	}
	if err == nil {
		sum, size, err = hashPath(part, stop)
	}
	if err != nil || s.has[sum] {
		return sum, size, s.failure(err)
	}
	if err := os.Rename(part, filepath.Join(s.dir, string(sum))); err != nil {
		return "", 0, s.failure(err)
	}
	if s.has[sum], s.size = true, s.size+size; linked {
		s.linked[inodeOf(&o.snapshot)] = sum
	}
	return sum, size, nil
}

// hasNoWriter reports whether no process has the file open for writing. Only then does the kernel grant a read lease.
func hasNoWriter(file *os.File) bool {
	_, err := unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
	_, _ = unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_UNLCK)
	return err == nil
}

// clone copies a file to a new one, as a reflink where the file system has them.
func clone(file *os.File, to string, stop <-chan struct{}) error {
	copied, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if unix.IoctlFileClone(int(copied.Fd()), int(file.Fd())) != nil {
		err = copyFile(copied, file, stop)
	}
	return errors.Join(err, copied.Close())
}

func hashPath(name string, stop <-chan struct{}) (sum audit.Text, size int64, err error) {
	file, err := os.Open(name)
	if err != nil {
		return "", 0, err
	}
	defer file.Close()
	if size, err = file.Seek(0, io.SeekEnd); err == nil {
		sum, err = hashOf(file, stop)
	}
	return sum, size, err
}

// detach replaces the store's link to a file by a copy, if it has one.
func (s *storeWriter) detach(id inode) error {
	sum, linked := s.linked[id]
	if !linked {
		return nil
	}
	name, part := filepath.Join(s.dir, string(sum)), filepath.Join(s.dir, partName)
	file, err := os.Open(name)
	if err != nil {
		return s.failure(err)
	}
	defer file.Close()
	defer os.Remove(part)
	if err = clone(file, part, nil); err == nil {
		err = os.Rename(part, name)
	}
	if err == nil {
		delete(s.linked, id)
	}
	return s.failure(err)
}

// detachSurvivors detaches the files whose removal has failed.
func (s *storeWriter) detachSurvivors() (err error) {
	for id, sum := range s.linked {
		var st unix.Stat_t
		if unix.Stat(filepath.Join(s.dir, string(sum)), &st) == nil && st.Nlink > 1 {
			err = errors.Join(err, s.detach(id))
		}
	}
	return err
}

// ErrNoStore says that the content that a log's run kept is gone.
var ErrNoStore = errors.New("the kept content has been pruned, or was not copied with the log")

// A storeReader reads a store. All that it returns has been checked against its hash.
type storeReader struct {
	dir    string
	packed map[audit.Text][2]int64 // offset and size; nil until the pack has been read
}

func (s *storeReader) damaged(format string, args ...any) error {
	return fmt.Errorf("the store %s is damaged: %s", s.dir, fmt.Sprintf(format, args...))
}

func (s *storeReader) readIndex() error {
	if s.packed != nil {
		return nil
	} else if _, err := os.Stat(s.dir); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("there is no %s: %w", s.dir, ErrNoStore)
	}
	pack, err := os.Open(filepath.Join(s.dir, packName))
	if errors.Is(err, fs.ErrNotExist) {
		return s.damaged("its file %q is missing", packName)
	} else if err != nil {
		return fmt.Errorf("cannot read the store %s: %w", s.dir, audit.Cause(err))
	}
	defer pack.Close()
	in := bufio.NewReader(pack)
	if line, _ := in.ReadSlice('\n'); string(line) != packHeader {
		return s.damaged("its file %q does not begin with %q", packName, strings.TrimSpace(packHeader))
	}
	s.packed = map[audit.Text][2]int64{}
	// The index ends at the first fault. That matters only if something beyond it is asked for.
	for offset := int64(len(packHeader)); ; {
		var sum string
		var size int
		line, err := in.ReadSlice('\n')
		if err == nil {
			_, err = fmt.Sscanf(string(line), "%s %d\n", &sum, &size)
		}
		if err == nil {
			_, err = in.Discard(size)
		}
		if err != nil {
			return nil
		}
		s.packed[audit.Text(sum)] = [2]int64{offset + int64(len(line)), int64(size)}
		offset += int64(len(line) + size)
	}
}

// copyTo writes the stored content of a snapshot of a path. After an error, what was written must not be used.
func (s *storeReader) copyTo(to io.Writer, of *snapshot, name audit.Text) error {
	if err := s.readIndex(); err != nil {
		return err
	} else if _, err := hex.DecodeString(string(of.SHA256)); err != nil {
		return s.damaged("the log has no valid hash for %s", string(name))
	}
	place, packed := s.packed[of.SHA256]
	holder := packName
	if !packed {
		place, holder = [2]int64{0, of.Size}, string(of.SHA256)
	}
	file, err := os.Open(filepath.Join(s.dir, holder))
	if errors.Is(err, fs.ErrNotExist) {
		return s.damaged("the content of %s is missing (sha256 %s)", string(name), of.SHA256)
	} else if err != nil {
		return fmt.Errorf("cannot read the store %s: %w", s.dir, audit.Cause(err))
	}
	defer file.Close()
	hash := sha256.New()
	if _, err := io.Copy(io.MultiWriter(to, hash), io.NewSectionReader(file, place[0], place[1])); err != nil {
		return err
	} else if hex.EncodeToString(hash.Sum(nil)) != string(of.SHA256) {
		return s.damaged("the content of %s, in its file %q, does not have the hash that the log gives", string(name), holder)
	}
	return nil
}

func (s *storeReader) read(of *snapshot, name audit.Text) ([]byte, error) {
	var content bytes.Buffer
	err := s.copyTo(&content, of, name)
	return content.Bytes(), err
}
