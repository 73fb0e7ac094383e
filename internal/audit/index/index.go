// Package index answers questions about many logs without reading them all each time.
//
// It is only a cache of what reading and verifying each log gave. An entry is used only while
// its log has the same inode, size, mtime and ctime, and the file can be deleted at any time.
package index

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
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
	// maxMarks bounds the size of an entry.
	maxMarks = 20000
)

// A Log is what is known of one log.
type Log struct {
	review.Entry
	Verdict audit.Verdict
	Err     error // why the file could not be read; the rest is then empty
	marks   []uint64
	many    bool // it has more hashes than marks holds
}

// mark shortens a hash to what the index keeps of it.
func mark(sha256 audit.Text) uint64 {
	n, _ := strconv.ParseUint(string(sha256[:min(len(sha256), 16)]), 16, 64) // no hash at all gives 0
	return n
}

// ByHash returns a function that gives the logs which may have an output, or an edit
// from outside, with a hash. Those must then be read.
func ByHash(logs []*Log) func(sha256 audit.Text) []*Log {
	byMark, always := map[uint64][]*Log{}, []*Log{}
	for _, l := range logs {
		if l.many {
			always = append(always, l)
			continue
		}
		for _, m := range l.marks {
			if known := byMark[m]; len(known) == 0 || known[len(known)-1] != l {
				byMark[m] = append(known, l)
			}
		}
	}
	return func(sha256 audit.Text) []*Log { return slices.Concat(byMark[mark(sha256)], always) }
}

// Read returns what is known of each log, in the order given. It counts in done those that it has dealt with.
func Read(paths []string, trust audit.Trust, done *atomic.Int64) []*Log {
	var cache *cache
	if len(paths) >= minLogs {
		cache = openCache()
	}
	trusted := map[string]bool{}
	for _, key := range trust.Keys {
		trusted[audit.Fingerprint(key)] = true
	}
	here, _ := os.Getwd() // without it, relative paths only fail to match
	logs := make([]*Log, len(paths))
	var next atomic.Int64
	var workers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), 8) {
		workers.Go(func() {
			for i := next.Add(1) - 1; i < int64(len(paths)); i = next.Add(1) - 1 {
				logs[i] = cache.read(here, paths[i], trust, trusted)
				done.Add(1)
			}
		})
	}
	workers.Wait()
	cache.save()
	return logs
}

// read returns the entry of a log if it still holds, and otherwise reads the log. c may be nil.
func (c *cache) read(here, path string, trust audit.Trust, trusted map[string]bool) *Log {
	var st unix.Stat_t
	if c == nil || unix.Stat(path, &st) != nil {
		return readLog(path, trust)
	}
	absolute, version := path, hashing.VersionOf(&st)
	if !filepath.IsAbs(path) {
		absolute = filepath.Join(here, path)
	}
	if e := c.get(absolute); e != nil && e.Version == version && trusted[e.Verdict.Key] == (e.Verdict.Result != audit.Untrusted) {
		return e.log(path)
	}
	quiet := time.Since(time.Unix(0, version.Changed)) >= settled
	l := readLog(path, trust)
	// A damaged log is read every time, and so is one that is still being written.
	if quiet && l.Err == nil && l.Verdict.Result != audit.Altered && l.Verdict.Result != audit.Unreadable && l.Result != review.Running {
		c.put(absolute, newEntry(version, l))
	}
	return l
}

func readLog(path string, trust audit.Trust) *Log {
	l := new(Log)
	run, err := review.LoadOutline(path, trust, func(r *audit.Record) {
		if (r.Event == audit.Output || r.Event == audit.Outside) && r.SHA256 != "" && !l.many {
			l.marks = append(l.marks, mark(r.SHA256))
			l.many = len(l.marks) > maxMarks
		}
	})
	if err != nil {
		return &Log{Err: err}
	}
	l.Entry, l.Verdict = run.Entry(), run.Verdict
	return l
}
