package collector

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"ksupervise/diag"
	"ksupervise/internal/audit"
)

// A logCopy is the collector's copy of one run. Record n of the copy is record n of the run's own log.
type logCopy struct {
	server  *Server
	account *account
	pid     int32
	path    string

	file   *os.File // nil until the run's first record has come
	size   int64    // of the whole records in file
	chain  audit.Chain
	sealed bool // it has the run's end

	syncMu   sync.Mutex // guards the two below
	unsynced map[string]bool
	syncErr  error
	syncing  sync.Mutex // held by the goroutine that waits for the disk
}

// isPlainName reports whether name is harmless as the name of a file.
func isPlainName(name string) bool {
	return name != "" && name[0] != '.' && len(name) <= 128 && strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz0123456789._-") == ""
}

// openCopy finds the copy that a run has begun, or prepares for a new one. Only the user's own can be named.
func (s *Server) openCopy(a *account, name string, pid int32) (*logCopy, error) {
	if !isPlainName(name) || filepath.Ext(name) != ".jsonl" {
		return nil, errors.New("that is not the name of a log")
	}
	s.mu.Lock()
	taken := a.open[name]
	a.open[name] = true
	s.mu.Unlock()
	if taken {
		return nil, errors.New("another connection is writing that log")
	}
	c := &logCopy{server: s, account: a, pid: pid, path: filepath.Join(a.dir, name), unsynced: map[string]bool{}}
	if err := c.resume(); err != nil && !errors.Is(err, fs.ErrNotExist) {
		_ = c.close()
		return nil, err
	}
	return c, nil
}

func (c *logCopy) started() bool { return c.file != nil }

func (c *logCopy) open() (err error) {
	if c.file, err = os.OpenFile(c.path, os.O_RDWR, 0); err == nil {
		_ = unix.Flock(int(c.file.Fd()), unix.LOCK_EX|unix.LOCK_NB) // it only tells readers that the run is still going
	}
	return err
}

// resume goes on after the last whole record. A collector that was killed may have left a part of another.
func (c *logCopy) resume() error {
	if err := c.open(); err != nil {
		return err
	}
	c.account.large.Lock()
	defer c.account.large.Unlock()
	size, err := c.file.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	tail := make([]byte, min(size, 2*maxRecords))
	if _, err := c.file.ReadAt(tail, size-int64(len(tail))); err != nil {
		return err
	}
	end := max(bytes.LastIndexByte(tail, '\n'), 0)
	line := tail[bytes.LastIndexByte(tail[:end], '\n')+1 : end]
	var last audit.Record
	if json.Unmarshal(line, &last) != nil {
		return errors.New("the collector's copy of that log is damaged")
	} else if last.Event == audit.Checkpoint && last.Sent == "" {
		return errors.New("the collector has ended that log, and takes no more of it")
	}
	c.chain, c.sealed, c.size = audit.ChainAfter(last.Seq, line), last.Event == audit.RunEnd, size-int64(len(tail)-end-1)
	if c.size == size {
		return nil
	}
	return c.file.Truncate(c.size)
}

// add writes the records that the copy does not have yet: all of them, or none.
func (c *logCopy) add(records []byte) error {
	var lines []byte
	chain, sealed, signed, now := c.chain, c.sealed, false, time.Now()
	for line := range bytes.Lines(records) {
		r, err := parseRecord(line)
		switch {
		case err != nil:
			return err
		case r.Seq <= c.chain.Seq():
			continue
		case sealed:
			return errors.New("a record follows the end of the run")
		case r.Seq != chain.Seq()+1:
			return fmt.Errorf("record %d came where %d was due", r.Seq, chain.Seq()+1)
		case (r.Event == audit.RunStart) != (r.Seq == 1):
			return errors.New("a log has one run.start, on its first line")
		case r.Event == audit.RunStart:
			err = c.begin(r, now)
			chain = c.chain
		default:
			lines, err = r.appendTo(lines, &chain, now, c.server.key)
			sealed, signed = r.Event == audit.RunEnd, signed || r.Event == audit.Checkpoint
		}
		if err != nil {
			return err
		}
	}
	if !c.started() {
		return errMessage
	} else if err := c.account.reserve(int64(len(lines))); err != nil {
		return err
	} else if err := c.write(lines, chain); err != nil {
		c.account.used.Add(-int64(len(lines)))
		return err
	}
	if c.sealed = sealed; signed && c.syncing.TryLock() {
		go func() {
			defer c.syncing.Unlock()
			c.sync()
		}()
	}
	return nil
}

// begin makes the copy, with its first record.
func (c *logCopy) begin(start *record, now time.Time) error {
	if len(start.Run) != 36 || audit.FileName(start.Time, string(start.Run)) != filepath.Base(c.path) {
		return errors.New("the log is not named after its run")
	} else if now.Sub(start.Time).Abs() > maxClockError {
		return fmt.Errorf("the run says that it starts at %s, which is not now", start.Time.Format(time.RFC3339))
	}
	var chain audit.Chain
	var reserved int64
	err := c.server.numbers.begin(c.path, func(serial audit.Serial) (line []byte, err error) {
		if start.members, err = c.vouchedStart(start, serial); err != nil {
			return nil, err
		} else if line, err = start.appendTo(nil, &chain, now, c.server.key); err != nil {
			return nil, err
		} else if err = c.account.reserve(int64(len(line)) + entrySize + closingSize); err == nil {
			c.size, reserved = int64(len(line)), int64(len(line))+entrySize+closingSize
		}
		return line, err
	})
	if err != nil {
		c.account.used.Add(-reserved)
		return err
	}
	c.chain = chain
	return c.open()
}

// write appends whole records, after which the chain is as given. On a full disk it leaves none of them.
func (c *logCopy) write(lines []byte, chain audit.Chain) error {
	c.syncMu.Lock()
	err := c.syncErr
	c.syncMu.Unlock()
	if err != nil || len(lines) == 0 {
		return err
	} else if _, err := c.file.WriteAt(lines, c.size); err != nil {
		_ = c.file.Truncate(c.size) // a torn last line would be passed over anyway
		return err
	}
	c.size, c.chain = c.size+int64(len(lines)), chain
	return nil
}

// closingSize is more than abandon writes. A run reserves it at its start.
const closingSize = 1024

// abandon signs all that came of a run that has no end, and says why. Nothing can be added afterwards.
func (c *logCopy) abandon(reason string) {
	if !c.started() || c.sealed {
		return
	}
	chain, now := c.chain, time.Now()
	lines, _ := chain.Append(nil, diag.Notice, now, audit.AppendText([]byte(`,"reason":`), reason[:min(len(reason), 200)]))
	lines, _, _ = chain.AppendSigned(lines, audit.Checkpoint, now, nil, c.server.key)
	_ = c.write(lines, chain) // on a full disk the last records stay unsigned
}

// keep writes a part of a file of kept content. What the file holds already stays as it is.
func (c *logCopy) keep(name string, offset int64, content []byte) error {
	dir, base, nested := strings.Cut(name, "/")
	if !c.started() || c.sealed || !isPlainName(dir) || nested && !isPlainName(base) || strings.Contains(strings.ToLower(name), ".jsonl") {
		return errors.New("that is not the name of a running log's kept content")
	}
	path := filepath.Join(strings.TrimSuffix(c.path, ".jsonl")+".kept", name)
	var size, entries int64
	if info, err := os.Stat(path); err == nil {
		size = info.Size()
	} else {
		for missing := path; errors.Is(err, fs.ErrNotExist); _, err = os.Stat(missing) {
			missing, entries = filepath.Dir(missing), entries+1
		}
	}
	if offset > size {
		return fmt.Errorf("the kept content %s has %d bytes, and was continued at %d", name, size, offset)
	}
	content = content[min(size-offset, int64(len(content))):]
	if err := c.account.reserve(int64(len(content)) + entries*entrySize); err != nil {
		return err
	} else if entries > 1 {
		_ = os.MkdirAll(filepath.Dir(path), dirMode) // opening the file fails too
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, fileMode)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	c.syncMu.Lock()
	c.unsynced[path] = true
	c.syncMu.Unlock()
	return cmp.Or(err, file.Close())
}

// sync waits for the disk. Network file systems report a full one only now; the next write then fails.
func (c *logCopy) sync() {
	c.syncMu.Lock()
	paths := c.unsynced
	c.unsynced = map[string]bool{}
	c.syncMu.Unlock()
	var failure error
	for path := range paths {
		file, err := os.Open(path)
		if err == nil {
			err = cmp.Or(file.Sync(), file.Close())
		}
		failure = cmp.Or(failure, err)
	}
	failure = cmp.Or(failure, c.file.Sync())
	c.syncMu.Lock()
	c.syncErr = cmp.Or(c.syncErr, failure)
	c.syncMu.Unlock()
}

// close lets go of the copy once it is on the disk.
func (c *logCopy) close() (err error) {
	if c.started() {
		_ = unix.Flock(int(c.file.Fd()), unix.LOCK_UN)
		c.syncing.Lock()
		c.sync()
		err = cmp.Or(c.syncErr, c.file.Close())
	}
	c.server.mu.Lock()
	defer c.server.mu.Unlock()
	delete(c.account.open, filepath.Base(c.path))
	return err
}
