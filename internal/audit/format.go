// Package audit is the format of a run's log, and reads and verifies it: JSON Lines in
// which each record holds the hash of the one before, and some hold a signature.
// docs/reference/log-format.md describes the format. Package recorder writes a log, and
// packages review, report and export show one.
//
// A signature shows that the holder of the key wrote the log. It does not stop
// that holder from writing another.
package audit

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"ksupervise/diag"
)

// Format is the version of the log that is written, and the newest that is read.
const Format = 1

// The kinds of record that the log adds to those of diag.
const (
	RunStart   diag.Kind = "run.start"
	Program    diag.Kind = "program"
	Checkpoint diag.Kind = "checkpoint"
	Output     diag.Kind = "output"
	Outside    diag.Kind = "outside"
	Input      diag.Kind = "input"
	RunEnd     diag.Kind = "run.end"
)

// The states in which an Output record finds a changed path.
const (
	StateFile      = "file"
	StateDirectory = "directory"
	StateLink      = "link"
	StateSpecial   = "special"
	StateAbsent    = "absent"
	StateUnknown   = "unknown"
)

const (
	// MaxText is where a string is cut, which keeps the longest record within maxLine.
	MaxText = 64 << 10
	// TimeLayout is the form of every time in a log.
	TimeLayout = "2006-01-02T15:04:05.000000Z"

	maxLine   = 4 << 20
	extension = ".jsonl"
	shortID   = 8 // characters of a run id in the name of its log
	// sigMember begins the last member of a signed record. What precedes it on the line is signed.
	sigMember = `,"sig":"`
)

// FileName returns the name that a run's log has in a directory of logs. Names sort by time.
func FileName(started time.Time, run string) string {
	return started.UTC().Format("20060102T150405.000000Z-") + run[:shortID] + extension
}

// StateDir returns the directory of the user's key and logs. It may not exist yet.
func StateDir() (string, error) {
	if dir := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return filepath.Join(dir, "ksupervise"), nil
	}
	if home := os.Getenv("HOME"); filepath.IsAbs(home) {
		return filepath.Join(home, ".local", "state", "ksupervise"), nil
	}
	return "", errors.New("there is no place for the audit log and its key: set HOME or XDG_STATE_HOME to an absolute path")
}

// DefaultDir returns the directory that logs go to unless another is named.
func DefaultDir() (string, error) { return inStateDir("audit") }

// DefaultKeyFile returns the path of the user's own key.
func DefaultKeyFile() (string, error) { return inStateDir("audit.key") }

func inStateDir(name string) (string, error) {
	dir, err := StateDir()
	if err != nil {
		return "", err
	}
	return filepath.Join(dir, name), nil
}

// StateHint completes an error that says that the state directory cannot be written, as on a container's read-only root.
func StateHint(err error) string {
	if errors.Is(err, syscall.EROFS) || errors.Is(err, os.ErrPermission) {
		return ". The key and the logs need a writable place outside the workspace: set XDG_STATE_HOME to one, such as a volume of the container"
	}
	return ""
}

// Sync waits until a file is on disk, where its file system can be asked to.
func Sync(file *os.File) error {
	if err := file.Sync(); !errors.Is(err, syscall.EINVAL) && !errors.Is(err, syscall.ENOTSUP) {
		return err
	}
	return nil
}

// Cause returns err without the operation and path, for messages that name them better.
func Cause(err error) error {
	if e, ok := errors.AsType[*os.PathError](err); ok {
		return e.Err
	}
	return err
}
