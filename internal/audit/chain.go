package audit

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"strconv"
	"time"

	"ksupervise/diag"
)

type digest = [sha256.Size]byte

// A Chain turns records into the lines of one log. The zero value is ready for the first.
type Chain struct {
	seq  int64
	head digest // of the last line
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
	b = at.UTC().AppendFormat(append(b, `,"time":"`...), TimeLayout)
	b = append(append(b, `","event":"`...), kind...)
	b = hex.AppendEncode(append(b, `","prev":"`...), c.head[:])
	return append(b, '"')
}

// end completes the record that begins at b[start].
func (c *Chain) end(b []byte, start int) ([]byte, error) {
	if b = append(b, '}', '\n'); len(b)-start > maxLine {
		return b[:start], errors.New("a record is longer than 4 MiB")
	}
	c.seq, c.head = c.seq+1, sha256.Sum256(b[start:len(b)-1])
	return b, nil
}
