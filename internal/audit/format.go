// Package audit writes, reads and verifies the log of a run: JSON Lines in which
// each record holds the hash of the one before, and some hold a signature.
// docs/audit-format.md describes the format.
//
// A signature shows that the holder of the key wrote the log. It does not stop
// that holder from writing another.
package audit

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"ksupervise/diag"
)

// formatVersion is the version of the log that this package writes, and the newest that it reads.
const formatVersion = 1

// The kinds of record that the log adds to those of diag.
const (
	RunStart   diag.Kind = "run.start"
	Program    diag.Kind = "program"
	Checkpoint diag.Kind = "checkpoint"
	Output     diag.Kind = "output"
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
	maxLine    = 4 << 20
	extension  = ".jsonl"
	shortID    = 8 // characters of a run id in the name of its log
	timeLayout = "2006-01-02T15:04:05.000000Z"
	// sigMember begins the last member of a signed record. What precedes it on the line is signed.
	sigMember = `,"sig":"`
)

type digest = [sha256.Size]byte

// appendHeader begins a record. The four members always come first, and in this order.
func appendHeader(b []byte, seq int64, at time.Time, kind diag.Kind, prev *digest) []byte {
	b = strconv.AppendInt(append(b, `{"seq":`...), seq, 10)
	b = at.UTC().AppendFormat(append(b, `,"time":"`...), timeLayout)
	b = append(append(b, `","event":"`...), kind...)
	b = hex.AppendEncode(append(b, `","prev":"`...), prev[:])
	return append(b, '"')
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

// cause returns err without the operation and path, for messages that name them better.
func cause(err error) error {
	if e, ok := errors.AsType[*os.PathError](err); ok {
		return e.Err
	}
	return err
}
