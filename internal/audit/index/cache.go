package index

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"

	"ksupervise/internal/audit"
	"ksupervise/internal/audit/hashing"
	"ksupervise/internal/audit/review"
	"ksupervise/internal/files"
)

// A cache is the index's file, which lies in the reviewer's state directory, out of any run's reach.
type cache struct {
	path  string
	build hashing.Version // of this program: another may judge a log differently

	mu sync.Mutex // guards all below
	stored
	used    map[string]bool
	changed bool
}

// stored is the content of the file.
type stored struct {
	Entries  map[string]*entry
	Verified map[string]bool // see Index.WithVerified
}

type entry struct {
	Version hashing.Version
	// Standing says whether the log's key was trusted, and as whose.
	Standing     string
	Entry        review.Entry
	Verdict      audit.Verdict
	Serial       audit.Serial
	UserPrograms []review.UserProgram `json:",omitempty"`
	SHA256       audit.Text
	outputs
	// Who and Result are those of Entry, whose JSON leaves them out.
	Who    audit.Text
	Result string
}

func newEntry(version hashing.Version, standing string, l *Log) *entry {
	e := &entry{version, standing, l.Entry, l.Verdict, l.Serial, l.UserPrograms, l.SHA256, l.outputs, l.Who, l.Result}
	e.Entry.File, e.Verdict.File = "", ""
	return e
}

// log returns the entry as that of the log that is now called path.
func (e *entry) log(path string) *Log {
	l := &Log{Entry: e.Entry, Verdict: e.Verdict, Serial: e.Serial, UserPrograms: e.UserPrograms, SHA256: e.SHA256, outputs: e.outputs}
	l.File, l.Verdict.File = audit.Text(path), audit.Text(path)
	l.Who, l.Result, l.ShortID = e.Who, e.Result, review.ShortID(l.Run)
	return l
}

// openCache returns nil if there is no place for one. A file that is damaged, or from another build, counts as empty.
func openCache() *cache {
	var self unix.Stat_t
	state, err := audit.StateDir()
	if err != nil || unix.Stat("/proc/self/exe", &self) != nil {
		return nil
	}
	c := &cache{path: filepath.Join(state, "index"), build: hashing.VersionOf(&self), used: map[string]bool{}}
	text, _ := os.ReadFile(c.path)
	if len(text) < sha256.Size || !bytes.Equal(text[:sha256.Size], c.check(text[sha256.Size:])) ||
		json.Unmarshal(text[sha256.Size:], &c.stored) != nil {
		c.stored = stored{map[string]*entry{}, map[string]bool{}}
	}
	return c
}

// check returns the hash with which the file begins.
func (c *cache) check(body []byte) []byte {
	hash := sha256.New()
	fmt.Fprint(hash, c.build)
	hash.Write(body)
	return hash.Sum(nil)
}

func (c *cache) get(path string) *entry {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.used[path] = true
	return c.Entries[path]
}

func (c *cache) put(path string, e *entry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.Entries[path], c.changed = e, true
}

// save replaces the file if there is anything new. If it cannot, the next command reads the logs again.
func (c *cache) save() {
	if c == nil || !c.changed {
		return
	}
	c.changed = false
	for path := range c.Entries {
		if c.used[path] {
			continue
		} else if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
			delete(c.Entries, path)
		}
	}
	var body bytes.Buffer
	if json.NewEncoder(&body).Encode(c.stored) != nil || os.MkdirAll(filepath.Dir(c.path), 0o700) != nil {
		return
	}
	_ = files.Replace(c.path, append(c.check(body.Bytes()), body.Bytes()...), 0o600) // without it the next search is only slower
}
