package hashing

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"ksupervise/internal/audit"

	"golang.org/x/sys/unix"
)

const (
	// minCached is the size from which hashing a program again shows in a run's time. Chromium takes a second.
	minCached = 256 << 10
	// settled is how long a file must have been left alone, so that any change moves its ctime.
	settled = 10 * time.Second
	// cachedFor keeps the hashes of replaced programs from piling up.
	cachedFor = 30 * 24 * time.Hour
)

// cachedHash names the file that keeps the hash of this version of a large
// installed program, or returns "". It lies in the state directory, out of the tree's reach.
func cachedHash(program int, v Version) string {
	var st unix.Stat_t
	var fs unix.Statfs_t
	state, err := audit.StateDir()
	if err != nil || v.size < minCached || time.Since(time.Unix(v.changed.Unix())) < settled ||
		unix.Fstat(program, &st) != nil || st.Uid != 0 || VersionOf(&st) != v {
		return ""
	}
	if unix.Fstatfs(program, &fs) != nil || fs.Type == unix.TMPFS_MAGIC { // there, a write through mmap moves no time
		return ""
	}
	return fmt.Sprintf("%s/hashes/%x-%x-%x-%x-%x", state, v.dev, v.ino, v.size, v.modified.Nano(), v.changed.Nano())
}

// programSum is sum, done once for each version of a large installed program.
func (h Hasher) programSum(program int, v Version) ([]byte, error) {
	cache := cachedHash(program, v)
	if cache == "" {
		return h.sum(program, v)
	}
	if entry, _ := os.ReadFile(cache); len(entry) > sha256.Size && bytes.Equal(entry, withCheck(entry[:sha256.Size])) {
		return entry[:sha256.Size], nil
	}
	sum, err := h.sum(program, v)
	if err == nil { // without a cache, the next run just hashes again
		prune(filepath.Dir(cache))
		_, _ = os.Mkdir(filepath.Dir(cache), 0o700), os.WriteFile(cache, withCheck(sum), 0o600)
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
