// Package recorder writes the audit log of one run, from the supervisor's events.
package recorder

import (
	"crypto/ed25519"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"ksupervise/diag"
	"ksupervise/internal/audit"
	"ksupervise/internal/audit/collector"
	"ksupervise/internal/audit/hashing"
	"ksupervise/internal/audit/tracker"
)

const (
	// checkpointDelay is the longest that a record stays unsigned, or in the buffer.
	checkpointDelay = 2 * time.Second
	bufferSize      = 32 << 10
)

// Options describe a run and say where its log goes. The caller sees to it that
// the supervised tree can reach neither the log nor the key.
type Options struct {
	File    string // empty: a new file in Dir
	Dir     string // empty: DefaultDir
	KeyFile string // empty: DefaultKeyFile, made if need be
	Syslog  string // a Unix socket; empty: none
	// Collector is the socket of the collector that must have each record before the run goes on. Empty: none.
	Collector string
	Reason    string // why the run is made

	Version string
	Argv    []string
	Policy  any // a *policy.Policy; all of it is recorded
	Layers  diag.Layers

	// Workspace and Writable are the roots in which the run can make changes.
	Workspace string
	Writable  []string
	// Readable are those that it can only read, and ScratchHome is its home directory, if it has one of its own.
	Readable    []string
	ScratchHome string
	// Keep has the log's store save what a change would destroy. KeepLimit, unless 0, is the room for that in bytes.
	Keep      bool
	KeepLimit int64
	// IsRestore says that ksupervise makes the changes itself.
	IsRestore bool

	// Warn, if set, is called from any goroutine with what the user must be told.
	Warn func(text string)
	// Failed is called, from another goroutine, when a write that no caller waits for fails.
	Failed func(error)
}

// A Writer writes the log of one run. Its methods are safe for concurrent use.
type Writer struct {
	shortID string
	path    string
	file    *os.File
	fd      int // of file
	key     ed25519.PrivateKey
	syslog  *syslog // nil if there is none
	failed  func(error)
	warn    func(string)
	started time.Time

	workspace string
	collector *collector.Client // nil if there is none; mu guards its use

	hurry     chan struct{} // closed by Hurry
	hurryOnce sync.Once
	giveUp    chan struct{} // closed when there is no more time for hashing
	budget    hashing.Budget
	programs  programs
	libraries libraries
	tracker   *tracker.Tracker

	mu         sync.Mutex // guards all below
	err        error      // the first failure; nothing is written after it
	closing    bool       // no more events are taken
	sealed     bool       // no more records are written
	chain      audit.Chain
	signed     int64  // seq of the last signed record
	buffer     []byte // whole records that are not yet written
	scratch    fields
	timer      *time.Timer // nil while everything is signed
	repeats    repeats
	calls      calls
	lastChange *lastChange
	displaced  bool // the user has been told that the log was deleted or moved
}

// Create starts a log with its run.start record. It never replaces a file.
func Create(o Options) (*Writer, error) {
	key, err := audit.SigningKey(o.KeyFile)
	if err != nil {
		return nil, err
	}
	w := &Writer{key: key, workspace: o.Workspace, failed: o.Failed, warn: o.Warn, started: time.Now(), hurry: make(chan struct{}), giveUp: make(chan struct{})}
	w.budget.GiveUp = w.giveUp
	run := newRunID()
	w.shortID, _, _ = strings.Cut(run, "-")
	start, err := startFields(o, run, w.budget.NewHasher().Self(), audit.PublicKey(key))
	if err != nil {
		return nil, err
	}
	if w.syslog, err = dialSyslog(o.Syslog, run); err != nil {
		return nil, err
	}
	if err := w.open(o, run); err != nil {
		w.syslog.close()
		return nil, err
	}
	if err = w.dialCollector(o.Collector, run); err == nil {
		err = w.signStart(start)
	}
	if err != nil {
		w.collector.Close()
		w.syslog.close()
		_, _ = w.file.Close(), os.Remove(w.path)
		return nil, err
	}
	w.startTracker(o, logMode(filepath.Dir(w.path)))
	return w, nil
}

// newRunID returns a version 4 UUID.
func newRunID() string {
	var id [16]byte
	_, _ = rand.Read(id[:]) // never fails
	id[6], id[8] = id[6]&0x0f|0x40, id[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])
}

func (w *Writer) open(o Options, run string) (err error) {
	if o.File == "" {
		if o.Dir == "" {
			if o.Dir, err = audit.DefaultDir(); err != nil {
				return err
			}
		}
		if err := os.MkdirAll(o.Dir, 0o700); err != nil {
			return fmt.Errorf("cannot make the directory for audit logs %s: %w%s", o.Dir, audit.Cause(err), audit.StateHint(err))
		}
		o.File = filepath.Join(o.Dir, audit.FileName(w.started, run))
	}
	if w.path, err = filepath.Abs(o.File); err != nil {
		return err
	}
	w.file, err = os.OpenFile(o.File, os.O_WRONLY|os.O_CREATE|os.O_EXCL|os.O_APPEND, logMode(filepath.Dir(w.path)))
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s already exists, and an audit log never replaces a file: name a new one", w.path)
	} else if err != nil {
		return fmt.Errorf("cannot create the audit log %s: %w", w.path, audit.Cause(err))
	}
	// The lock only tells readers that the run is still going.
	w.fd = int(w.file.Fd())
	_ = unix.Flock(w.fd, unix.LOCK_EX|unix.LOCK_NB)
	return nil
}

// logMode keeps a log private, except in a set-group-ID directory, which is how
// a site hands logs to its reviewers' group.
func logMode(dir string) fs.FileMode {
	if info, err := os.Stat(dir); err == nil && info.Mode()&fs.ModeSetgid != 0 {
		return 0o640
	}
	return 0o600
}

// ShortID returns the part of the run's id by which commands name it.
func (w *Writer) ShortID() string { return w.shortID }

// Path returns the absolute path of the log.
func (w *Writer) Path() string { return w.path }

// add appends a record to the buffer. The caller holds mu, as for all that follows.
func (w *Writer) add(kind diag.Kind, at time.Time, members fields) {
	var err error
	w.buffer, err = w.chain.Append(w.buffer, kind, at, members)
	if w.fail(err); len(w.buffer) >= bufferSize {
		_ = w.flush() // kept in w.err
	}
}

// sign writes a signed record, and everything before it.
func (w *Writer) sign(kind diag.Kind, at time.Time, members fields) error {
	buffer, sig, err := w.chain.AppendSigned(w.buffer, kind, at, members, w.key)
	w.buffer, w.signed = buffer, w.chain.Seq()
	if w.fail(err); w.flush() == nil && w.syslog != nil {
		w.syslog.head(kind, w.signed, fields(nil).text("head", w.chain.Head()).text("sig", sig).text("log", clip(w.path, 4*syslogField)))
	}
	return w.err
}

func (w *Writer) flush() error {
	if w.err == nil && len(w.buffer) > 0 {
		_, err := w.file.Write(w.buffer)
		if w.fail(err); w.err == nil && w.collector != nil {
			w.err = w.collector.Send(w.buffer)
		}
	}
	w.buffer = w.buffer[:0]
	return w.err
}

// fail keeps the first error.
func (w *Writer) fail(err error) {
	if err != nil && w.err == nil {
		w.err = fmt.Errorf("cannot write the audit log %s: %w", w.path, audit.Cause(err))
	}
}

// checkpoint signs what is unsigned.
func (w *Writer) checkpoint() error {
	w.disarm()
	w.writeRepeats()
	if w.signed == w.chain.Seq() {
		return w.err
	}
	return w.sign(audit.Checkpoint, time.Now(), nil)
}

// arm sees to it that a checkpoint follows. An idle run has no timer.
func (w *Writer) arm() {
	if w.timer == nil && !w.closing {
		w.timer = time.AfterFunc(checkpointDelay, w.tick)
	}
}

func (w *Writer) disarm() {
	if w.timer != nil {
		w.timer.Stop()
		w.timer = nil
	}
}

func (w *Writer) tick() {
	w.checkPlace()
	w.background(func() { _ = w.checkpoint() })
	// Network file systems report a full disk only now.
	if err := audit.Sync(w.file); err != nil {
		w.background(func() { w.fail(err) })
	}
}

// background takes mu for work that no caller waits for, and reports whether the log takes more.
func (w *Writer) background(work func()) bool {
	w.mu.Lock()
	if w.sealed || w.err != nil {
		w.mu.Unlock()
		return false
	}
	work()
	err, closing := w.err, w.closing
	w.mu.Unlock()
	if err != nil && !closing && w.failed != nil {
		w.failed(err)
	}
	return err == nil
}
