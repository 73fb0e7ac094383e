package hashing

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"ksupervise/internal/audit"

	"golang.org/x/sys/unix"
)

const (
	// minCached is the size from which hashing a file again costs more than looking it up. Chromium takes a second.
	minCached = 32 << 10
	// settled is how long a file must have been left alone, so that any change moves its ctime.
	settled = 10 * time.Second
	// cachedFor keeps the hashes of replaced programs from piling up.
	cachedFor = 30 * 24 * time.Hour
)

// isInstalled reports whether the open file is that version of a program or library of root's
// that cannot change without getting another version.
func isInstalled(fd int, v Version) bool {
	var st unix.Stat_t
	var fs unix.Statfs_t
	return v.Size >= minCached && time.Since(time.Unix(0, v.Changed)) >= settled &&
		unix.Fstat(fd, &st) == nil && st.Uid == 0 && VersionOf(&st) == v &&
		unix.Fstatfs(fd, &fs) == nil && fs.Type != unix.TMPFS_MAGIC // there, a write through mmap moves no time
}

// Self returns the hash of this process's own program in hex, or "" if it cannot be read.
// It is cached whoever owns the file: one who can rewrite the supervisor can forge any log.
func (h *Hasher) Self() string {
	fd, err := unix.Open("/proc/self/exe", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return ""
	}
	defer unix.Close(fd)
	var st unix.Stat_t
	if unix.Fstat(fd, &st) != nil {
		return ""
	}
	sum, _ := h.cached(VersionOf(&st), true, func() ([]byte, error) {
		return h.read(fd, st.Size, func() error { return nil }) // a running program cannot be written
	})
	return hex.EncodeToString(sum)
}

// cached calls hash, unless the result may be cached and is. The cache lies in the
// state directory, out of the run's reach.
func (h *Hasher) cached(v Version, mayCache bool, hash func() ([]byte, error)) ([]byte, error) {
	state, err := audit.StateDir()
	if err != nil || !mayCache {
		return hash()
	}
	dir := filepath.Join(state, "hashes")
	file := fmt.Sprintf("%s/%x-%x-%x-%x-%x", dir, v.Device, v.Inode, v.Size, v.Modified, v.Changed)
	if entry, _ := os.ReadFile(file); len(entry) > sha256.Size && bytes.Equal(entry, withCheck(entry[:sha256.Size])) {
		return entry[:sha256.Size], nil
	}
	sum, err := hash()
	if err == nil { // without a cache, the next run just hashes again
		h.budget.pruneOnce.Do(func() { prune(dir) })
		_, _ = os.MkdirAll(dir, 0o700), os.WriteFile(file, withCheck(sum), 0o600)
	}
	return sum, err
}

// withCheck returns sum and its own hash, so that what a crash leaves of an entry is not believed.
func withCheck(sum []byte) []byte {
	check := sha256.Sum256(sum)
	return slices.Concat(sum, check[:])
}

func prune(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > cachedFor {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}
