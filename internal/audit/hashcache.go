package audit

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// minCached is the size from which hashing a program again shows in a run's time. Chromium takes a second.
	minCached = 256 << 10
	// settled is how long a file must have been left alone, so that any change moves its ctime.
	settled = 10 * time.Second
)

// cachedHash names the file that keeps the hash of this version of a large
// installed program, or returns "". It lies in the state directory, out of the tree's reach.
func cachedHash(program int, v fileVersion) string {
	var st unix.Stat_t
	state, err := StateDir()
	if err != nil || v.size < minCached || time.Since(time.Unix(v.changed.Unix())) < settled ||
		unix.Fstat(program, &st) != nil || st.Uid != 0 || versionOf(&st) != v {
		return ""
	}
	return fmt.Sprintf("%s/hashes/%x-%x-%x-%x-%x", state, v.dev, v.ino, v.size, v.modified.Nano(), v.changed.Nano())
}

// programSum is sum, done once for each version of a large installed program.
func (h hasher) programSum(program int, v fileVersion) ([]byte, error) {
	cache := cachedHash(program, v)
	if cache == "" {
		return h.sum(program, v)
	}
	if sum, _ := os.ReadFile(cache); len(sum) == sha256.Size {
		return sum, nil
	}
	sum, err := h.sum(program, v)
	if err == nil { // without a cache, the next run just hashes again
		_, _ = os.Mkdir(filepath.Dir(cache), 0o700), os.WriteFile(cache, sum, 0o600)
	}
	return sum, err
}
