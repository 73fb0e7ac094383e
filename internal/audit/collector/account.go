package collector

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
)

const (
	// maxConnections is how many runs one user may have at once.
	maxConnections = 1024
	// entrySize is what a file or directory counts towards the quota besides its content, so that empty ones are bounded too.
	entrySize = 4096
)

// An account is one user, as the collector knows it.
type account struct {
	uid   uint32
	dir   string
	quota int64
	large sync.Mutex // held while a large message is in memory

	prepare  sync.Once // sets name and used
	name     string    // empty if the system has none
	used     atomic.Int64
	exceeded atomic.Bool

	// Server.mu guards these.
	connections int
	open        map[string]bool // the names of the logs that are being written
}

// admit returns the account of a user who has connected. dismiss must follow.
func (s *Server) admit(uid uint32) (*account, error) {
	s.mu.Lock()
	a := s.accounts[uid]
	if a == nil {
		a = &account{uid: uid, dir: filepath.Join(s.hostDir(), fmt.Sprint(uid)), quota: s.Quota, open: map[string]bool{}}
		s.accounts[uid] = a
	}
	if a.connections >= maxConnections {
		s.mu.Unlock()
		return nil, fmt.Errorf("this account has %d runs already, which is the most at once", maxConnections)
	}
	a.connections++
	s.mu.Unlock()
	a.prepare.Do(func() {
		a.name = nameOf(uid)
		a.used.Store(spaceUsed(a.dir))
	})
	return a, nil
}

// dismiss forgets an account that has met its quota, so that its next run finds the room that an administrator has made.
func (s *Server) dismiss(a *account) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if a.connections--; a.connections == 0 && a.exceeded.Load() {
		delete(s.accounts, a.uid)
	}
}

// reserve counts bytes that are about to be written.
func (a *account) reserve(size int64) error {
	if a.used.Add(size) <= a.quota {
		return nil
	}
	a.used.Add(-size)
	a.exceeded.Store(true)
	return errors.New("this account has used its quota of " + FormatSize(a.quota) + "; an administrator can archive its runs, or raise --quota")
}

func spaceUsed(dir string) (size int64) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == dir {
			return nil // it is being archived, or the user has no run yet
		}
		size += entrySize
		if info, err := entry.Info(); err == nil && !entry.IsDir() {
			size += info.Size()
		}
		return nil
	})
	return size
}

// sizeUnits are the letters of 1024 to the powers from 1.
const sizeUnits = "KMGT"

// ParseSize reads a size such as 500M or 20GiB.
func ParseSize(text string) (int64, error) {
	number, shift := strings.TrimSuffix(strings.TrimSuffix(strings.ToUpper(strings.TrimSpace(text)), "B"), "I"), 0
	if number != "" {
		if i := strings.IndexByte(sizeUnits, number[len(number)-1]); i >= 0 {
			number, shift = number[:len(number)-1], 10*(i+1)
		}
	}
	n, err := strconv.ParseUint(strings.TrimSpace(number), 10, 62-shift)
	if err != nil || n == 0 {
		return 0, fmt.Errorf("%q is not a size such as 500M or 20G", text)
	}
	return int64(n) << shift, nil
}

// FormatSize writes a size exactly, in the largest unit that allows that.
func FormatSize(size int64) string {
	for i := len(sizeUnits); i > 0; i-- {
		if size%(1<<(10*i)) == 0 {
			return fmt.Sprintf("%d %ciB", size>>(10*i), sizeUnits[i-1])
		}
	}
	return fmt.Sprintf("%d bytes", size)
}
