package audit

import (
	"crypto/sha256"
	"strings"

	"ksupervise/diag"
)

// SignOffsDir is the name of the directory, beside the logs or at the top of a collector's, that holds their sign-offs.
const SignOffsDir = "sign-offs"

// CollectorKeyFile is the name under which a collector leaves its public key in its directory.
const CollectorKeyFile = "collector.pem"

// Collected marks a collector's copy of a log. There the user, host, key and serial number of
// run.start are the collector's word, and this holds what the run said of itself.
type Collected struct {
	PID  int  `json:"pid"` // of the process that connected
	User Text `json:"user,omitempty"`
	UID  *int `json:"uid,omitempty"`
	Key  Text `json:"key,omitempty"`
}

// Posed reports whether the run named another user than the one that a collector saw.
func (s *Start) Posed() bool {
	c := s.Collected
	return c != nil && (c.UID == nil || s.UID == nil || *c.UID != *s.UID || c.User != "" && s.User != "" && c.User != s.User)
}

// ChainAfter returns the chain of a log whose last record has that number and line, without its newline.
func ChainAfter(seq int64, line []byte) Chain { return Chain{seq: seq, head: sha256.Sum256(line)} }

// IsKind reports whether a record can be of that kind, in this release or a later one.
func IsKind(kind diag.Kind) bool {
	return kind != "" && len(kind) <= 32 && strings.Trim(string(kind), ".abcdefghijklmnopqrstuvwxyz") == ""
}
