package keep

import (
	"bytes"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"ksupervise/diag"
	"ksupervise/internal/audit"
)

// A run is divided into periods by the start and the end of each tool call.

const (
	// maxHashed is the largest result that is hashed at the end of a period.
	maxHashed = 256 << 20
	// hurriedEnd is how long the last period may take to end when a SIGKILL is expected.
	hurriedEnd = 50 * time.Millisecond
	// maxUnderway is how long the end of a period waits for changes that have been prepared.
	maxUnderway = 5 * time.Second
)

// ErrCallRefused marks an error of RecordCall after which the run can go on, but the call must not be made.
var ErrCallRefused = errors.New("a file that the server holds open could not be kept")

// RecordCall logs the start or end of a tool call, between the snapshots that end one period and begin the next.
// Writes through an open descriptor are not seen, so each file that is open for writing is copied now.
func (k *Keeper) RecordCall(e diag.Event) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.underway.wait(k.log.Hurried())
	k.forgetClosed()
	if err := k.endPeriod(); err != nil {
		return err
	}
	var names []string
	var open []snapshot
	var failure error
	for _, name := range slices.Sorted(maps.Keys(k.writers)) {
		o, err := look(name)
		if err != nil {
			return cannotKeep(err)
		}
		if isFile(&o.snapshot) {
			if err := k.save(o, overwritten); err != nil {
				o.SHA256, o.NotKept, failure = "", audit.Text(err.Error()), errors.Join(ErrCallRefused, err)
			}
			o.Open = true
			names, open = append(names, name), append(open, o.snapshot)
		}
		o.close()
	}
	if e.Op == "end" || failure == nil {
		failure = k.log.Record(e)
	}
	for i, name := range names {
		k.changed[name] = true
		if err := k.log.RecordKept(audit.KeptBefore, name, &open[i]); err != nil {
			return err
		}
	}
	return failure
}

// Close ends the last period. The tree must have ended.
func (k *Keeper) Close() error {
	k.mu.Lock()
	defer k.mu.Unlock()
	clear(k.writers)
	err := k.endPeriod()
	k.heartbeat.stop(len(k.changed) == 0)
	if k.store.pack != nil {
		err = errors.Join(err, k.store.failure(k.store.pack.Close()))
	}
	return err
}

// forgetClosed drops from writers the paths that are not open for writing any more. No change may be underway.
func (k *Keeper) forgetClosed() {
	if len(k.writers) == 0 {
		return
	}
	isOpen := k.log.OpenForWriting()
	maps.DeleteFunc(k.writers, func(name string, _ bool) bool {
		o, err := look(name)
		if err != nil {
			return true
		}
		defer o.close()
		return !k.roots.keeps(name) || !isFile(&o.snapshot) || !isOpen(o.Inode)
	})
}

// endPeriod logs what has become of each changed path. In a hurry it leaves some out, as kill -9 would.
func (k *Keeper) endPeriod() error {
	var deadline time.Time
	for _, name := range slices.Sorted(maps.Keys(k.changed)) {
		if deadline.IsZero() && closed(k.log.Hurried()) {
			deadline = time.Now().Add(hurriedEnd)
		} else if !deadline.IsZero() && time.Now().After(deadline) {
			return nil
		}
		delete(k.changed, name)
		o, err := look(name)
		if err != nil {
			continue // a restore will meet the same error, and report it
		}
		if isFile(&o.snapshot) {
			k.describeResult(o)
		}
		o.close()
		if err := k.log.RecordKept(audit.KeptAfter, name, &o.snapshot); err != nil {
			return err
		}
	}
	clear(k.uncopied)
	clear(k.allNamed)
	return k.store.detachSurvivors()
}

// describeResult hashes a file, so that a later edit can be told. A small text is also stored, for
// diffs. Neither is needed for a restore, which otherwise goes by size and time, so errors are ignored.
func (k *Keeper) describeResult(o *object) {
	o.Open = k.writers[o.path]
	if o.Size > smallFile {
		if o.Size <= maxHashed && !k.uncopied[inodeOf(&o.snapshot)] {
			_ = o.hash(k.log.Hurried())
		}
		return
	}
	data, err := o.read()
	if err != nil {
		return
	}
	if o.Size = int64(len(data)); isText(data) && (k.limits.Run == 0 || k.store.size < k.limits.Run/2) {
		o.SHA256, err = k.store.addSmall(data)
		o.Stored = err == nil
	}
	if !o.Stored {
		o.SHA256 = hashOfBytes(data)
	}
}

func isText(data []byte) bool { return bytes.IndexByte(data, 0) < 0 }

// underway counts the changes that have been prepared and have no outcome yet.
type underway struct {
	mu    sync.Mutex
	paths map[string]int // guarded by mu
}

func (u *underway) add(name string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.paths == nil {
		u.paths = map[string]int{}
	}
	u.paths[name]++
}

func (u *underway) remove(name string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.paths[name] > 1 {
		u.paths[name]--
	} else {
		delete(u.paths, name)
	}
}

func (u *underway) none() bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	return len(u.paths) == 0
}

// wait returns when no change is underway. A change takes microseconds, so polling is enough.
func (u *underway) wait(stop <-chan struct{}) {
	for start := time.Now(); !u.none() && !closed(stop) && time.Since(start) < maxUnderway; {
		time.Sleep(200 * time.Microsecond)
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	clear(u.paths)
}
