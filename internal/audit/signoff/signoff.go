// Package signoff makes and checks a reviewer's signed statement about some logs.
//
// A sign-off is a JSON file with an SSH signature beside it, in NAME.json.sig. ssh-keygen makes and checks
// the signature, so that passphrases, agents and tokens work, and so that no ksupervise is needed to check one.
package signoff

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"ksupervise/internal/audit"
)

// Namespace keeps a sign-off's signature from passing for any other that the same key makes.
const Namespace = "ksupervise-sign-off"

const (
	format          = 1
	extension       = ".json"
	signatureSuffix = ".sig"
	maxComment      = 4000
	maxStatement    = 32 << 20
	maxSignature    = 64 << 10
)

// A Meaning is what a signer says of the runs.
type Meaning string

// The meanings.
const (
	Reviewed Meaning = "reviewed"
	Approved Meaning = "approved"
	Rejected Meaning = "rejected"
)

// ParseMeaning takes a meaning in any letter case.
func ParseMeaning(text string) (Meaning, error) {
	m := Meaning(strings.ToLower(strings.TrimSpace(text)))
	if m != Reviewed && m != Approved && m != Rejected {
		return "", fmt.Errorf("the meaning %q is none of reviewed, approved and rejected", text)
	}
	return m, nil
}

// A Subject is what is signed of one log.
type Subject struct {
	Run audit.Text `json:"run"`
	// SHA256 is the hash of an intact log's last record, which covers all the others. Of any other log it is that of the whole file.
	SHA256 audit.Text `json:"sha256"`
}

// A Statement is the content of a sign-off's file.
type Statement struct {
	Format  int        `json:"ksuperviseSignOff"`
	Name    audit.Text `json:"name"`
	Meaning Meaning    `json:"meaning"`
	Time    time.Time  `json:"time"`
	Comment audit.Text `json:"comment,omitempty"`
	Account audit.Text `json:"account"` // under which it was signed
	Logs    []Subject  `json:"logs"`
}

// A SignOff is a statement that has been verified, as it applies to one run.
type SignOff struct {
	Name    audit.Text `json:"name"`
	Meaning Meaning    `json:"meaning"`
	Time    time.Time  `json:"time"`
	Comment audit.Text `json:"comment,omitempty"`
	Key     audit.Text `json:"key"`              // its fingerprint
	OwnRun  bool       `json:"ownRun,omitempty"` // the signer made the run
}

// String returns the sign-off in a few words.
func (s SignOff) String() string {
	text := fmt.Sprintf("%s by %s", s.Meaning, s.Name)
	if s.OwnRun {
		text += " (own run)"
	}
	return text
}

// IsOwnRun reports whether the signer with that name and account is a run's user.
func IsOwnRun(name, account, user audit.Text) bool {
	local, _, _ := strings.Cut(string(name), "@")
	return user != "" && (account == user || strings.EqualFold(local, string(user)))
}

// Standing returns the last approval or rejection of each signer among sign-offs that are in order of time.
func Standing(all []SignOff) (standing []SignOff) {
	for _, s := range all {
		if s.Meaning != Reviewed {
			standing = append(slices.DeleteFunc(standing, func(earlier SignOff) bool { return earlier.Name == s.Name }), s)
		}
	}
	return standing
}

// CheckApproved says why a run does not count as approved, if it does not. A rejection holds until its own signer approves.
func CheckApproved(all []SignOff, byAnother bool) error {
	err := errors.New("nobody has approved it")
	for _, s := range Standing(all) {
		switch {
		case s.Meaning == Rejected:
			return fmt.Errorf("%s has rejected it", s.Name)
		case !byAnother || !s.OwnRun:
			err = nil
		case err != nil:
			err = fmt.Errorf("only %s, who made it, has approved it", s.Name)
		}
	}
	return err
}

// DirFor returns the directory for the sign-offs of the logs in dir. A collector has one for all its hosts and users.
func DirFor(dir string) string {
	dir, _ = filepath.Abs(dir)
	if uid := filepath.Base(dir); strings.Trim(uid, "0123456789") == "" {
		top := filepath.Dir(filepath.Dir(dir))
		if _, err := os.Stat(filepath.Join(top, audit.CollectorKeyFile)); err == nil {
			dir = top
		}
	}
	return filepath.Join(dir, audit.SignOffsDir)
}
