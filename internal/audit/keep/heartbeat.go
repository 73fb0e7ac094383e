package keep

import (
	"math/bits"
	"os"
	"path/filepath"
	"time"
)

// After kill -9 the log does not say what the run left behind, so a restore goes by time:
// a file that changed after the run's last write was edited by someone else. The store's
// file "heartbeat" gives that time. It is rewritten at each beat while the run may be
// writing, and a last time when the run has no file open for writing any more.
const (
	heartbeatName = "heartbeat"
	beatWriting   = "writing\n"
	beatResting   = "resting\n"

	beatInterval = 100 * time.Millisecond
	// beatMargin is how long after its last beat a run that was writing may have lived.
	beatMargin = 3 * beatInterval
)

type heartbeat struct {
	file       *os.File
	timer      *time.Timer // nil while resting
	quietBeats uint        // since the last change
}

// beat notes that a change is coming. The caller holds k.mu.
func (k *Keeper) beat() (err error) {
	h := &k.heartbeat
	if h.quietBeats = 0; h.timer != nil {
		return nil
	}
	if h.file == nil {
		if err := k.store.create(); err != nil {
			return err
		}
		if h.file, err = os.OpenFile(filepath.Join(k.store.dir, heartbeatName), os.O_WRONLY|os.O_CREATE, 0o600); err != nil {
			return k.store.failure(err)
		}
	}
	if _, err := h.file.WriteAt([]byte(beatWriting), 0); err != nil {
		return k.store.failure(err)
	}
	file := h.file
	h.timer = time.AfterFunc(beatInterval, func() { k.tick(file) })
	return nil
}

func (k *Keeper) tick(file *os.File) {
	// Other threads of the run write on while a large file is being copied, so the beat must not wait for the lock.
	for !k.mu.TryLock() {
		_, _ = file.WriteAt([]byte(beatWriting), 0)
		time.Sleep(beatInterval / 10)
	}
	defer k.mu.Unlock()
	h := &k.heartbeat
	if h.timer == nil {
		return
	}
	// Finding the open files takes milliseconds, so it is done ever more rarely.
	if h.quietBeats++; h.quietBeats > 1 && bits.OnesCount(h.quietBeats) == 1 && k.underway.none() {
		k.forgetClosed()
	}
	if h.quietBeats > 1 && len(k.writers) == 0 && k.underway.none() {
		_, _ = file.WriteAt([]byte(beatResting), 0) // a beat that is lost only makes a restore ask for --force
		h.timer = nil
		return
	}
	_, _ = file.WriteAt([]byte(beatWriting), 0)
	h.timer.Reset(beatInterval)
}

// stop ends the beats. If the log describes all that the run left, the file is not needed.
func (h *heartbeat) stop(described bool) {
	if h.timer != nil {
		h.timer.Stop()
		h.timer = nil
	}
	if h.file != nil {
		if _ = h.file.Close(); described {
			_ = os.Remove(h.file.Name())
		}
	}
}

// lastWrite returns the latest time at which a killed run can have written a file, or the zero time.
func lastWrite(store string) time.Time {
	name := filepath.Join(store, heartbeatName)
	info, err := os.Stat(name)
	if err != nil {
		return time.Time{}
	}
	if text, _ := os.ReadFile(name); string(text) == beatResting {
		return info.ModTime()
	}
	return info.ModTime().Add(beatMargin)
}
