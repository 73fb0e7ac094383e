package audit

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"strconv"
	"strings"
	"time"

	"ksupervise/diag"
)

type digest = [sha256.Size]byte

// A Chain turns records into the lines of one log. The zero value is ready for the first.
type Chain struct {
	seq  int64
	head digest // of the last line

	second     int64  // of the last record's time
	secondText string // that time, up to its fraction
}

// Seq returns the number of the last record.
func (c *Chain) Seq() int64 { return c.seq }

// Head returns the hash of the last record, in hex.
func (c *Chain) Head() string { return hex.EncodeToString(c.head[:]) }

// Append appends the next record to b. members is JSON text, with a comma before each member.
func (c *Chain) Append(b []byte, kind diag.Kind, at time.Time, members []byte) ([]byte, error) {
	return c.end(append(c.appendHeader(b, kind, at), members...), len(b))
}

// AppendSigned is Append for a record that holds a signature, which it also returns.
func (c *Chain) AppendSigned(b []byte, kind diag.Kind, at time.Time, members []byte, key ed25519.PrivateKey) (longer []byte, sig string, err error) {
	longer = append(c.appendHeader(b, kind, at), members...)
	sig = base64.StdEncoding.EncodeToString(ed25519.Sign(key, longer[len(b):]))
	longer, err = c.end(append(longer, sigMember+sig+`"`...), len(b))
	return longer, sig, err
}

// appendHeader begins a record. The four members always come first, and in this order.
func (c *Chain) appendHeader(b []byte, kind diag.Kind, at time.Time) []byte {
	b = strconv.AppendInt(append(b, `{"seq":`...), c.seq+1, 10)
	b = c.appendTime(append(b, `,"time":"`...), at)
	b = append(append(b, `","event":"`...), kind...)
	b = hex.AppendEncode(append(b, `","prev":"`...), c.head[:])
	return append(b, '"')
}

// appendTime writes at in TimeLayout. Formatting all of it for each record would take longer than hashing the record.
func (c *Chain) appendTime(b []byte, at time.Time) []byte {
	if c.secondText == "" || at.Unix() != c.second {
		c.second = at.Unix()
		c.secondText, _, _ = strings.Cut(at.UTC().Format(TimeLayout), ".")
	}
	b = append(b, c.secondText...)
	point := len(b)
	b = strconv.AppendInt(b, int64(1e6+at.Nanosecond()/1e3), 10) // the leading 1 keeps the zeros
	b[point] = '.'
	return append(b, 'Z')
}

// end completes the record that begins at b[start].
func (c *Chain) end(b []byte, start int) ([]byte, error) {
	if b = append(b, '}', '\n'); len(b)-start > maxLine {
		return b[:start], errors.New("a record is longer than 4 MiB")
	}
	c.seq, c.head = c.seq+1, sha256.Sum256(b[start:len(b)-1])
	return b, nil
}
