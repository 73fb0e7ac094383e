package audit

import "fmt"

// An Integrity is what verifying a log found.
type Integrity string

// The findings, from good to bad.
const (
	// Intact: every record is covered by a trusted signature, and the last is run.end.
	Intact Integrity = "intact"
	// Unsealed: nothing is wrong with what is there, but the end is missing.
	Unsealed Integrity = "unsealed"
	// Untrusted: the log agrees with itself, but no trusted key signed it.
	Untrusted Integrity = "untrusted"
	// Altered: the chain or a signature is broken.
	Altered Integrity = "altered"
	// Unreadable: the file is no log, or one of a newer format.
	Unreadable Integrity = "unreadable"
)

// A Verdict is the result of verifying one log.
type Verdict struct {
	File    Text      `json:"file"`
	Run     Text      `json:"run,omitempty"`
	Result  Integrity `json:"result"`
	Line    int64     `json:"line,omitempty"`    // the first that is at fault
	Problem string    `json:"problem,omitempty"` // set if Altered or Unreadable, or if the key is another user's
	Records int64     `json:"records"`
	Signed  int64     `json:"signedRecords"`     // how many, from the start, the last good signature covers
	Head    string    `json:"head,omitempty"`    // the hash of the last of those
	Key     string    `json:"key,omitempty"`     // the fingerprint of the key that the log names
	Torn    bool      `json:"torn,omitempty"`    // the file ends in the middle of a record
	Running bool      `json:"running,omitempty"` // the log is still being written
	// Converted: the file has gained a byte order mark or CRLF line ends, which are no part of any record.
	Converted bool `json:"converted,omitempty"`
}

// ExitStatus returns 0 for an intact log, 3 for an unsealed one, and otherwise 1.
func (v Verdict) ExitStatus() int {
	switch v.Result {
	case Intact:
		return 0
	case Unsealed:
		return 3
	}
	return 1
}

// String returns the file, the result and its explanation on one line.
func (v Verdict) String() string { return fmt.Sprintf("%s: %s: %s", v.File, v.Result, v.Explanation()) }

// Explanation returns the finding in words, to follow the result.
func (v Verdict) Explanation() string {
	var text string
	switch v.Result {
	case Intact:
		text = fmt.Sprintf("all %d records are chained, and sealed with the trusted key %s", v.Records, v.Key)
	case Unsealed:
		text = "the run was killed, or the end of its log was cut off"
		if v.Running {
			text = "the run is still going"
		}
		if v.Records == 0 {
			return "the file holds no whole record: " + text
		}
		text += fmt.Sprintf("; %d of %d records are signed and intact", v.Signed, v.Records)
		if v.Torn {
			text += "; the last line is torn"
		}
	case Untrusted:
		if v.Problem != "" {
			return v.Problem
		}
		text = fmt.Sprintf("signed with the key %s, which is not trusted, so anyone may have written it; if that is its owner's key, name the file with --key", v.Key)
	case Altered:
		text = fmt.Sprintf("line %d: %s", v.Line, v.Problem)
	case Unreadable:
		return v.Problem
	}
	if v.Converted {
		text += " (the file has been saved with CRLF line ends or a byte order mark)"
	}
	return text
}
