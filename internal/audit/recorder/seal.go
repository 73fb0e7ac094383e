package recorder

import (
	"cmp"
	"fmt"
	"time"

	"ksupervise/diag"
	"ksupervise/internal/audit"
)

// What Close may spend on each step once it is hurried.
const (
	hurriedHashing = 60 * time.Millisecond
	hurriedMarking = 40 * time.Millisecond
	hurriedSyslog  = 15 * time.Millisecond
	patientSyslog  = time.Second
)

// Hurry tells Close, whether it has begun or not, that the process is about to be
// killed: it then seals within about 150 ms, and marks what it could not hash.
func (w *Writer) Hurry() { w.hurryOnce.Do(func() { close(w.hurry) }) }

// Close records what became of each changed path, and seals the log with the
// run's exit status. The supervised tree must have ended.
func (w *Writer) Close(status int) error {
	isSlow := w.tracker.HasChanges()
	w.mu.Lock()
	if w.closing {
		w.mu.Unlock()
		return errClosed
	}
	w.closing = true
	_ = w.checkpointIf(isSlow) // kept in w.err
	w.mu.Unlock()

	complete, ofStore := w.awaitHashes()
	w.checkPlace()
	lost := w.syslog.drain(w.hurry)

	w.mu.Lock()
	defer w.mu.Unlock()
	w.sealed = true
	if lost > 0 {
		w.add(diag.Notice, time.Now(), fields(nil).text("reason", fmt.Sprintf("syslog did not take %d of the run's messages", lost)))
	}
	_ = w.sign(audit.RunEnd, time.Now(), fields(nil).integer("status", int64(status)).flag("incomplete", !complete))
	w.syslog.drain(w.hurry)
	w.syslog.close()
	w.collector.Close()
	select {
	case <-w.hurry:
	default:
		// Waiting for the disk would multiply the cost of a short run.
		if time.Since(w.started) > checkpointDelay {
			w.fail(audit.Sync(w.file))
		}
	}
	w.fail(w.file.Close())
	return cmp.Or(w.err, ofStore)
}

// Progress returns how many bytes have been hashed, and the size of all files begun so far.
func (w *Writer) Progress() (done, total int64) { return w.budget.Progress() }

// checkpointIf writes all events out before hashing begins, and signs them if that may take a while.
func (w *Writer) checkpointIf(isSlow bool) error {
	if isSlow {
		return w.checkpoint()
	}
	w.disarm()
	w.writeRepeats()
	return w.flush()
}

// awaitHashes reports whether every program and changed path got its record.
// The work has a goroutine of its own, so that a stalled disk cannot hold up a hurried seal.
func (w *Writer) awaitHashes() (bool, error) {
	var complete bool
	var ofStore error
	done := make(chan struct{})
	go func() {
		defer close(done)
		complete, ofStore = w.tracker.Finish()
		w.programs.finish()
		w.libraries.working.Wait()
	}()
	select {
	case <-done:
		return complete, ofStore
	case <-w.hurry:
	}
	defer time.AfterFunc(hurriedHashing, func() { close(w.giveUp) }).Stop()
	select {
	case <-done:
		return complete, ofStore
	case <-time.After(hurriedHashing + hurriedMarking):
		return false, nil
	}
}
