package index

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"ksupervise/internal/audit"
	"ksupervise/internal/audit/review"
)

// These bound the size of an entry.
const (
	maxMarks = 20000
	maxNames = 64 << 10
)

// A Log is what is known of one log.
type Log struct {
	review.Entry
	Verdict      audit.Verdict
	Serial       audit.Serial
	UserPrograms []review.UserProgram
	// SHA256 stands for all of the log: it is the hash of an intact one's last record, and of any other's whole file.
	SHA256 audit.Text
	Err    error // why the file could not be read; the rest is then empty

	outputs
}

// outputs say which logs are worth reading for a file.
type outputs struct {
	Marks     []uint64 `json:",omitempty"` // see mark
	ManyMarks bool     `json:",omitempty"` // the log has more
	Names     string   `json:",omitempty"` // the changed paths in lower case, a line each
	ManyNames bool     `json:",omitempty"`
}

// Of returns what the index would know of a run, apart from its outputs.
func Of(run *review.Run) *Log {
	l := &Log{Entry: run.Entry(), Verdict: run.Verdict, Serial: run.Serial, UserPrograms: run.UserPrograms(), SHA256: audit.Text(run.Verdict.Head)}
	if run.Verdict.Result != audit.Intact {
		l.SHA256 = hashOfFile(string(run.Verdict.File))
	}
	return l
}

// Unreadable returns the Log of a file that cannot be opened.
func Unreadable(path string, err error) *Log {
	return Of(&review.Run{Verdict: audit.Verdict{File: audit.Text(path), Result: audit.Unreadable, Problem: audit.Text(audit.Cause(err).Error()).String()}})
}

// hashOfFile returns "" for a file that cannot be read again.
func hashOfFile(path string) audit.Text {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, file); err != nil {
		return ""
	}
	return audit.Text(fmt.Sprintf("%x", hash.Sum(nil)))
}

func readLog(path string, trust audit.Trust) *Log {
	var o outputs
	run, err := review.LoadOutline(path, trust, func(r *audit.Record) {
		if (r.Event == audit.Output || r.Event == audit.Outside) && r.SHA256 != "" && !o.ManyMarks {
			o.Marks = append(o.Marks, mark(r.SHA256))
			o.ManyMarks = len(o.Marks) > maxMarks
		}
	})
	if err != nil {
		return &Log{Err: err}
	}
	var names strings.Builder
	for _, c := range slices.Concat(run.Changes.Rows, run.Flagged.Rows) {
		names.WriteString(strings.ToLower(string(c.Path)) + "\n")
	}
	if o.ManyNames = names.Len() > maxNames || run.Changes.Omitted+run.Flagged.Omitted > 0; !o.ManyNames {
		o.Names = names.String()
	}
	l := Of(run)
	l.outputs = o
	return l
}

// mark shortens a hash to what the index keeps of it.
func mark(sha256 audit.Text) uint64 {
	n, _ := strconv.ParseUint(string(sha256[:min(len(sha256), 16)]), 16, 64) // no hash at all gives 0
	return n
}

// MayHold reports whether the log may have an output, or an edit from outside, whose hash begins with those digits.
func (l *Log) MayHold(digits string) bool {
	wanted, unknownBits := mark(audit.Text(digits)), 4*max(16-len(digits), 0)
	return l.ManyMarks || slices.ContainsFunc(l.Marks, func(m uint64) bool { return m>>unknownBits == wanted })
}

// MayName reports whether the log may have changed a path that holds text, which is in lower case.
func (l *Log) MayName(text string) bool { return l.ManyNames || strings.Contains(l.Names, text) }

// ByHash returns a function that gives the logs which may have an output, or an edit
// from outside, with a hash. Those must then be read.
func ByHash(logs []*Log) func(sha256 audit.Text) []*Log {
	byMark, always := map[uint64][]*Log{}, []*Log{}
	for _, l := range logs {
		if l.ManyMarks {
			always = append(always, l)
			continue
		}
		for _, m := range l.Marks {
			if known := byMark[m]; len(known) == 0 || known[len(known)-1] != l {
				byMark[m] = append(known, l)
			}
		}
	}
	return func(sha256 audit.Text) []*Log { return slices.Concat(byMark[mark(sha256)], always) }
}
