package collector

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"ksupervise/internal/audit"
)

// maxClockError is how far a run's start may be from the collector's time. Both read one clock.
const maxClockError = 5 * time.Minute

// A record is a line that a run has sent.
type record struct {
	audit.Record
	line    []byte // without its newline
	members []byte // those between the first four and the signature, each after a comma
}

func (r *record) isSigned() bool {
	return r.Event == audit.RunStart || r.Event == audit.Checkpoint || r.Event == audit.RunEnd
}

// parseRecord takes only a line that every reader of the copy will understand in the same way.
func parseRecord(text []byte) (*record, error) {
	r := new(record)
	line, whole := bytes.CutSuffix(text, []byte("}\n"))
	if whole && utf8.Valid(text) && json.Unmarshal(text, &r.Record) == nil && r.Seq > 0 && audit.IsKind(r.Event) {
		header := fmt.Appendf(nil, `{"seq":%d,"time":"%s","event":"%s","prev":"%s"`, r.Seq, r.Time.UTC().Format(audit.TimeLayout), r.Event, string(r.Prev))
		members, ok := bytes.CutPrefix(line, header)
		if ok && r.isSigned() {
			members, ok = bytes.CutSuffix(members, fmt.Appendf(nil, `,"sig":"%s"`, string(r.Sig)))
		}
		if ok && isHex(r.Prev) && !strings.ContainsAny(string(r.Sig), `"\`) {
			r.line, r.members = text[:len(text)-1], members
			return r, nil
		}
	}
	return nil, errors.New("that is not a record of an audit log")
}

func isHex(text audit.Text) bool { return strings.Trim(string(text), "0123456789abcdef") == "" }

// appendTo appends the copy of the record to lines. The collector's members come last, where they override the run's.
func (r *record) appendTo(lines []byte, chain *audit.Chain, now time.Time, key ed25519.PrivateKey) ([]byte, error) {
	members := append(slices.Clip(r.members), `,"received":"`...)
	members = append(now.UTC().AppendFormat(members, audit.TimeLayout), '"')
	if !r.isSigned() {
		return chain.Append(lines, r.Event, r.Time, members)
	}
	sent := sha256.Sum256(r.line)
	members = append(hex.AppendEncode(append(members, `,"sent":"`...), sent[:]), '"')
	lines, _, err := chain.AppendSigned(lines, r.Event, r.Time, members, key)
	return lines, err
}

// vouchedStart returns the members of run.start, with those that the collector knows for itself in place of the run's.
func (c *logCopy) vouchedStart(start *record, serial audit.Serial) ([]byte, error) {
	if start.Format != audit.Format {
		return nil, fmt.Errorf("this collector takes logs of format %d only", audit.Format)
	}
	var members []byte
	replaced := []string{"user", "uid", "host", "key", "serial", "unnumbered", "collected", "received", "sent", "sig"}
	in := json.NewDecoder(bytes.NewReader(start.line))
	_, _ = in.Token() // the line has been decoded once, so none of this fails
	for i := 0; in.More(); i++ {
		token, _ := in.Token()
		name, _ := token.(string)
		var value json.RawMessage
		if err := in.Decode(&value); err != nil {
			return nil, err
		} else if i >= 4 && !slices.ContainsFunc(replaced, func(ours string) bool { return strings.EqualFold(ours, name) }) {
			members = append(append(audit.AppendText(append(members, ','), name), ':'), value...)
		}
	}
	own, err := json.Marshal(audit.Start{
		User: audit.Text(c.account.name), UID: new(int(c.account.uid)), Host: audit.Text(c.server.host),
		Key: audit.Text(base64.StdEncoding.EncodeToString(c.server.Key())), Serial: serial,
		Collected: &audit.Collected{PID: int(c.pid), User: start.User, UID: start.UID, Key: start.Key},
	})
	if err != nil {
		return nil, err
	}
	return append(append(members, ','), own[1:len(own)-1]...), nil
}
