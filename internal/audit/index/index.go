// Package index answers questions about many logs without reading them all each time.
//
// It is only a cache of what reading and verifying each log gave. An entry is used only while
// its log has the same inode, size, mtime and ctime, and the file can be deleted at any time.
package index

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"ksupervise/internal/audit"
	"ksupervise/internal/audit/hashing"
	"ksupervise/internal/audit/review"
)

const (
	// minLogs is the number of logs from which the index saves time.
	minLogs = 20
	// settled is how long a log must have been left alone, so that any change moves its ctime.
	settled = 2 * time.Second
)

// An Index reads logs, and keeps its file in memory from one reading to the next.
// The zero value is ready. It is not safe for concurrent use.
type Index struct {
	cache *cache // nil while it is not needed, or has no place
}

// Read is Index.Read, for one who reads only once.
func Read(paths []string, trust audit.Trust, done *atomic.Int64) []*Log {
	return new(Index).Read(paths, trust, done)
}

// Read returns what is known of each log, in the order given. It counts in done those that it has dealt with.
func (x *Index) Read(paths []string, trust audit.Trust, done *atomic.Int64) []*Log {
	if x.cache == nil && len(paths) >= minLogs {
		x.cache = openCache()
	}
	standing := map[string]string{} // of each trusted key
	for _, key := range trust.Keys {
		name := audit.Fingerprint(key)
		standing[name] = fmt.Sprintf("%q", trust.Owners[name])
	}
	here, _ := os.Getwd() // without it, relative paths only fail to match
	logs := make([]*Log, len(paths))
	var next atomic.Int64
	var workers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), 8) {
		workers.Go(func() {
			for i := next.Add(1) - 1; i < int64(len(paths)); i = next.Add(1) - 1 {
				logs[i] = x.cache.read(here, paths[i], trust, standing)
				done.Add(1)
			}
		})
	}
	workers.Wait()
	x.cache.save()
	return logs
}

// WithVerified lends use the set of checks of sign-offs that have passed, and keeps what use makes of it. The set may be nil.
func (x *Index) WithVerified(use func(verified map[string]bool)) {
	if x.cache == nil {
		use(nil)
		return
	}
	before := maps.Clone(x.cache.Verified)
	use(x.cache.Verified)
	x.cache.changed = x.cache.changed || !maps.Equal(before, x.cache.Verified)
	x.cache.save()
}

// read returns the entry of a log if it still holds, and otherwise reads the log. c may be nil.
func (c *cache) read(here, path string, trust audit.Trust, standing map[string]string) *Log {
	var st unix.Stat_t
	if c == nil || unix.Stat(path, &st) != nil {
		return readLog(path, trust)
	}
	absolute, version := path, hashing.VersionOf(&st)
	if !filepath.IsAbs(path) {
		absolute = filepath.Join(here, path)
	}
	if e := c.get(absolute); e != nil && e.Version == version && e.Standing == standing[e.Verdict.Key] {
		return e.log(path)
	}
	quiet := time.Since(time.Unix(0, version.Changed)) >= settled
	l := readLog(path, trust)
	// A damaged log is read every time, and so is one that is still being written.
	if quiet && l.Err == nil && l.Verdict.Result != audit.Altered && l.Verdict.Result != audit.Unreadable && l.Result != review.Running {
		c.put(absolute, newEntry(version, standing[l.Verdict.Key], l))
	}
	return l
}
