package audit

import (
	"bufio"
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"ksupervise/diag"
)

const notALog = "this is not a ksupervise audit log"

// Trust is what a reviewer knows from outside a log.
type Trust struct {
	Keys []ed25519.PublicKey
	// Owners has, by fingerprint, the only users whose logs a key may sign. A key that is not here may sign anyone's.
	Owners map[string][]Text
	// Head, unless empty, is the hex hash of a signed record that the log must hold.
	Head string
}

// ReadFile verifies the log at path in one pass, in constant memory. Unless visit is
// nil it gets each record that can be decoded, also those after an alteration; the
// first is always a run.start. An error is one of the file or of visit.
func ReadFile(path string, trust Trust, visit func(*Record) error) (Verdict, error) {
	file, err := os.Open(path)
	if err != nil {
		return Verdict{}, fmt.Errorf("cannot read the audit log: %w", err)
	}
	defer file.Close()
	running := errors.Is(unix.Flock(int(file.Fd()), unix.LOCK_SH|unix.LOCK_NB), unix.EWOULDBLOCK)
	v, err := read(file, trust, visit)
	v.File, v.Running = Text(path), running && v.Result == Unsealed
	return v, err
}

func read(in io.Reader, trust Trust, visit func(*Record) error) (Verdict, error) {
	c := checker{trust: trust}
	lines := bufio.NewScanner(in)
	lines.Buffer(make([]byte, 64<<10), maxLine+len(byteOrderMark)+1)
	lines.Split(splitLines)
	for c.v.Result != Unreadable && lines.Scan() {
		line, whole := c.trim(lines.Bytes())
		if !whole {
			c.torn(line)
			break
		}
		if record := c.check(line, visit != nil); record != nil && visit != nil && c.started {
			if err := visit(record); err != nil {
				return c.v, err
			}
		}
	}
	if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
		c.fault(c.v.Records+1, "it is longer than 4 MiB, which no record is")
	} else if err != nil {
		return c.v, fmt.Errorf("cannot read the audit log: %w", err)
	}
	return c.verdict(), nil
}

// splitLines keeps the newline, by which a whole record is told from a torn one.
func splitLines(data []byte, atEOF bool) (int, []byte, error) {
	if i := bytes.IndexByte(data, '\n'); i >= 0 {
		return i + 1, data[:i+1], nil
	} else if atEOF && len(data) > 0 {
		return len(data), data, nil
	}
	return 0, nil, nil
}

// A checker follows the chain. It keeps the first fault.
type checker struct {
	trust Trust
	v     Verdict

	key      ed25519.PublicKey // the one that the log names
	head     digest
	familiar bool // some line looked like a record
	started  bool
	sealed   bool
	sawHead  bool
	misused  string // why the key, though trusted, is not one for this log
}

func (c *checker) fault(line int64, format string, args ...any) {
	if c.v.Result == "" {
		c.v.Result, c.v.Line, c.v.Problem = Altered, line, fmt.Sprintf(format, args...)
	}
}

func (c *checker) trim(raw []byte) (line []byte, whole bool) {
	line, whole = bytes.CutSuffix(raw, []byte("\n"))
	length := len(line)
	if whole {
		line = bytes.TrimSuffix(line, []byte("\r"))
	}
	if c.v.Records == 0 {
		line = bytes.TrimPrefix(line, []byte(byteOrderMark))
	}
	c.v.Converted = c.v.Converted || len(line) != length
	return line, whole
}

// torn checks a last line that has no newline: it must be the start of the next
// record. After a power cut some file systems leave zeros instead.
func (c *checker) torn(line []byte) {
	n := c.v.Records + 1
	line = bytes.TrimRight(line, "\x00")
	want := fmt.Appendf(nil, `{"seq":%d,"time":"`, n)
	switch {
	case c.sealed:
		c.fault(n, "text follows the end of the run")
	case bytes.HasPrefix(line, want) || bytes.HasPrefix(want, line):
		c.v.Torn, c.familiar = true, c.familiar || len(line) > 0
	default:
		c.fault(n, "it is not a record")
	}
}

// check takes the next whole line, and returns its record if it was decoded.
func (c *checker) check(line []byte, decode bool) *Record {
	c.v.Records++
	n, before := c.v.Records, c.head
	c.head = sha256.Sum256(line)
	h, ok := parseHeader(line)
	if c.familiar = c.familiar || ok; !c.familiar && n > 2 {
		c.v.Result, c.v.Problem = Unreadable, notALog
	}
	if n == 1 && c.isNewer(line) {
		return nil
	}
	// Verifying needs only the header of an unsigned record: the next hash covers the rest.
	var record *Record
	signed := h.kind == RunStart || h.kind == Checkpoint || h.kind == RunEnd
	if ok && (decode || signed) {
		record = new(Record)
		ok = json.Unmarshal(line, record) == nil
		record.Seq, record.Event = h.seq, h.kind
	}
	switch {
	case len(bytes.TrimSpace(line)) == 0:
		c.fault(n, "it is blank, which no line of a log is")
	case c.sealed:
		c.fault(n, "text follows the end of the run")
	case !ok:
		c.fault(n, "it is not a record")
	case h.seq != n:
		c.fault(n, "it holds record %d, so records were removed, added or moved", h.seq)
	case (h.kind == RunStart) != (n == 1):
		c.fault(n, "a log has one run.start, on its first line")
	case h.prev != before && c.v.Signed == n-1:
		c.fault(n, "it does not hold the hash of the line before")
	case h.prev != before:
		c.fault(n-1, "its hash is not the one that line %d holds", n)
	}
	if !ok || h.kind == RunStart && c.started {
		return nil
	}
	if h.kind == RunStart {
		c.start(record)
	}
	if signed && c.v.Result == "" {
		c.checkSignature(line, h.kind)
	}
	return record
}

// isNewer asks no more of a later format than that its first line names it.
func (c *checker) isNewer(line []byte) bool {
	var start struct {
		Event  diag.Kind
		Format int
	}
	if json.Unmarshal(line, &start) != nil || start.Event != RunStart || start.Format <= Format {
		return false
	}
	c.v.Result = Unreadable
	c.v.Problem = fmt.Sprintf("the log has format %d, and this ksupervise reads up to format %d: use a newer ksupervise", start.Format, Format)
	return true
}

func (c *checker) start(r *Record) {
	c.started, c.v.Run, r.Why = true, r.Run, r.Reason
	if key, err := base64.StdEncoding.DecodeString(string(r.Key)); err == nil && len(key) == ed25519.PublicKeySize && r.Format == Format {
		c.key, c.v.Key, c.misused = key, Fingerprint(key), c.trust.notTheOwners(key, &r.Start)
	} else {
		c.fault(c.v.Records, "it names no valid format or key")
	}
}

func (c *checker) checkSignature(line []byte, kind diag.Kind) {
	n := c.v.Records
	i := bytes.LastIndex(line, []byte(sigMember))
	text, ok := bytes.CutSuffix(line[min(len(line), i+len(sigMember)):], []byte(`"}`))
	sig, _ := base64.StdEncoding.AppendDecode(nil, text)
	// Nothing covers the signature of the last line, so only one spelling of it is taken.
	ok = ok && i > 0 && base64.StdEncoding.EncodeToString(sig) == string(text) && ed25519.Verify(c.key, line[:i], sig)
	switch {
	case ok:
		c.v.Signed, c.v.Head, c.sealed = n, hex.EncodeToString(c.head[:]), kind == RunEnd
		c.sawHead = c.sawHead || c.v.Head == c.trust.Head
	case c.v.Signed == n-1:
		c.fault(n, "its signature does not match it")
	default:
		c.fault(n, "its signature does not match, so one of lines %d to %d was rewritten", c.v.Signed+1, n)
	}
}

func (c *checker) verdict() Verdict {
	if c.v.Result == Altered && !c.familiar {
		problem := notALog
		if c.v.Records == 0 {
			problem += " (line 1: " + c.v.Problem + ")"
		}
		return Verdict{Result: Unreadable, Problem: problem}
	}
	if c.trust.Head != "" && !c.sawHead {
		c.fault(c.v.Records+1, "the log ends without the record whose hash was given, so it was cut or rewritten")
	}
	switch {
	case c.v.Result != "":
	case c.started && !slices.ContainsFunc(c.trust.Keys, func(key ed25519.PublicKey) bool { return key.Equal(c.key) }):
		c.v.Result = Untrusted
	case c.misused != "":
		c.v.Result, c.v.Problem = Untrusted, c.misused
	case c.sealed:
		c.v.Result = Intact
	default:
		c.v.Result = Unsealed
	}
	return c.v
}

type header struct {
	seq  int64
	kind diag.Kind
	prev digest
}

// parseHeader reads what appendHeader wrote.
func parseHeader(line []byte) (h header, ok bool) {
	ok = true
	next := func(before string, end byte) []byte {
		rest, found := bytes.CutPrefix(line, []byte(before))
		i := bytes.IndexByte(rest, end)
		if ok = ok && found && i > 0; !ok {
			return nil
		}
		line = rest[i:]
		return rest[:i]
	}
	seq, _, kind, prev := next(`{"seq":`, ','), next(`,"time":"`, '"'), next(`","event":"`, '"'), next(`","prev":"`, '"')
	if !ok || len(prev) != 2*sha256.Size || !IsKind(diag.Kind(kind)) {
		return header{}, false
	}
	var err error
	h.seq, err = strconv.ParseInt(string(seq), 10, 64)
	_, bad := hex.Decode(h.prev[:], prev)
	h.kind = diag.Kind(kind)
	return h, err == nil && bad == nil
}
