package recorder

import (
	"errors"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"time"

	"ksupervise/diag"
)

// checkPlace says, once, if the log is no longer where it was made. It says so in the
// log, to syslog and to the user, because a deleted log cannot speak for itself.
func (w *Writer) checkPlace() {
	problem := w.displacement()
	if problem == "" {
		return
	}
	first := false
	w.background(func() {
		if first, w.displaced = !w.displaced, true; first {
			w.add(diag.Notice, time.Now(), fields(nil).text("reason", problem))
			if w.arm(); w.syslog != nil {
				w.syslog.post(syslogWarning, syslogQueue, diag.Notice, w.chain.Seq(), fields(nil).text("reason", clip(problem, syslogField)))
			}
		}
	})
	if first && w.warn != nil {
		w.warn(problem)
	}
}

// displacement words what has become of the log's file, or returns "" if it still has its name.
func (w *Writer) displacement() string {
	open, err := w.file.Stat()
	if err != nil {
		return ""
	}
	named, err := os.Stat(w.path)
	if err == nil && os.SameFile(open, named) || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return ""
	}
	now, err := os.Readlink("/proc/self/fd/" + strconv.Itoa(w.fd))
	if err != nil || strings.HasSuffix(now, " (deleted)") {
		return "the audit log " + w.path + " was deleted during the run, so this run's record is lost"
	}
	return "the audit log " + w.path + " was moved during the run, to " + now
}
