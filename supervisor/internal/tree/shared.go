package tree

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"ksupervise/decide"
	"ksupervise/supervisor/internal/recent"
)

// Shared is the entries that the tree has made in directories that it shares with
// others: /dev/shm, and /tmp under --private-tmp. An entry is the tree's only while
// it is the very file that the tree made.
type Shared struct {
	mu      sync.Mutex // guards entries
	entries map[string]*sharedEntry
	files   recent.Map[fileID, bool] // the latest files that the tree has made there
}

type sharedEntry struct {
	// file keeps the inode in use, so that no other file can get its number. It is nil before the first call has ended.
	file  *os.File
	calls int // those under way that may make, replace or remove it
}

// HasSharedMemory reports whether the tree made /dev/shm/name.
func (t *Tree) HasSharedMemory(name string) bool {
	return t.Shared.has(decide.SharedMemory + "/" + name)
}

// HasTemporary reports whether the tree made /tmp/name.
func (t *Tree) HasTemporary(name string) bool { return t.Shared.has(decide.Temporary + "/" + name) }

func (s *Shared) has(path string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	e := s.entries[path]
	return e != nil && (e.calls > 0 || e.isAt(path))
}

func (e *sharedEntry) isAt(path string) bool {
	made, _ := e.file.Stat()
	now, _ := os.Lstat(path)
	return os.SameFile(made, now)
}

// A fileID tells files apart even if an inode number is used again.
type fileID struct {
	device, inode uint64
	born          unix.StatxTimestamp
}

func identify(fd int) (fileID, error) {
	var s unix.Statx_t
	err := unix.Statx(fd, "", unix.AT_EMPTY_PATH, unix.STATX_INO|unix.STATX_BTIME, &s)
	return fileID{unix.Mkdev(s.Dev_major, s.Dev_minor), s.Ino, s.Btime}, err
}

// AddFile notes that the tree has made the file that our descriptor holds.
func (s *Shared) AddFile(fd int) {
	if id, err := identify(fd); err == nil {
		s.files.Put(id, true)
	}
}

// Made reports whether AddFile has had this file. That is how one without a name is known as the tree's.
func (s *Shared) Made(fd int) bool {
	id, err := identify(fd)
	return err == nil && s.files.Get(id)
}

// Changing is called before an allowed call that may make, replace or remove path.
// done is called after it. Nothing is noted for a path that lies inside an entry.
func (s *Shared) Changing(path string) (done func(succeeded bool)) {
	if dir := path[:max(0, strings.LastIndexByte(path, '/'))]; dir != decide.SharedMemory && dir != decide.Temporary {
		return func(bool) {}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.entries == nil {
		s.entries = map[string]*sharedEntry{}
	}
	if s.entries[path] == nil {
		s.entries[path] = &sharedEntry{}
	}
	e := s.entries[path]
	e.calls++
	return func(succeeded bool) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if succeeded {
			_ = e.file.Close()
			e.file, _ = os.OpenFile(path, unix.O_PATH|unix.O_NOFOLLOW, 0)
		}
		if e.calls--; e.calls == 0 && e.file == nil {
			delete(s.entries, path)
		}
	}
}

// RemoveAll removes the entries that are still the tree's. No process of the tree may be left.
func (s *Shared) RemoveAll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for path, e := range s.entries {
		if e.isAt(path) && os.RemoveAll(path) != nil {
			// The tree may have left directories that cannot be listed or changed. Neither call follows a link.
			_ = filepath.WalkDir(path, func(dir string, entry fs.DirEntry, err error) error {
				if err == nil && entry.IsDir() {
					_ = os.Chmod(dir, 0o700)
				}
				return nil
			})
			_ = os.RemoveAll(path)
		}
		_ = e.file.Close()
	}
	s.entries = nil
}
