// Package query is the wire format between the supervisor and package inside:
// prctl(Option, request, length, buffer, size) returns the reply's length, and
// fills the buffer if it fits. Both are JSON.
package query

import (
	"encoding/hex"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"ksupervise/diag"
	"ksupervise/syscalls"
)

// Option is the prctl's first argument.
const Option = syscalls.PrivatePrctl

// MaxRequest is the length of the longest request.
const MaxRequest = 64 << 10

// The requests.
const (
	Policy   = "policy"
	Check    = "check"
	Refusals = "refusals"
	Report   = "report"
	Notice   = "notice"
	Claim    = "claim"
	Call     = "call"
)

// Request is what a supervised process asks.
type Request struct {
	Op    string
	Path  []byte     `json:",omitzero"`
	Write bool       `json:",omitzero"`
	Mark  int        `json:",omitzero"`
	Event diag.Event `json:",omitzero"`
	// Arguments are those of a Call, as JSON.
	Arguments []byte `json:",omitzero"`
}

// Encode returns the wire form of a request or a reply.
func Encode(message any) ([]byte, error) {
	return json.Marshal(message, json.WithMarshalers(json.MarshalToFunc(func(e *jsontext.Encoder, s string) error {
		return e.WriteToken(jsontext.String(escape(s)))
	})))
}

// Decode reads the wire form.
func Decode(text []byte, message any) error {
	return json.Unmarshal(text, message, json.WithUnmarshalers(json.UnmarshalFromFunc(func(d *jsontext.Decoder, s *string) error {
		token, err := d.ReadToken()
		if err == nil && token.Kind() == '"' {
			*s = unescape(token.String())
		}
		return err
	})))
}

// A name is bytes, and JSON has only UTF-8. So a byte that is not UTF-8 travels as
// escapeMark and two hex digits, and a real escapeMark as its three bytes.
const escapeMark = string(utf8.RuneError)

func escape(s string) string {
	var b strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		if r == utf8.RuneError {
			size = 1
			b.WriteString(escapeMark + hex.EncodeToString([]byte{s[0]}))
		} else {
			b.WriteString(s[:size])
		}
		s = s[size:]
	}
	return b.String()
}

func unescape(s string) string {
	parts := strings.Split(s, escapeMark)
	for i, part := range parts[1:] {
		if raw, err := hex.DecodeString(part[:min(2, len(part))]); err == nil && len(raw) == 1 {
			parts[i+1] = string(raw) + part[2:]
		} else {
			parts[i+1] = escapeMark + part
		}
	}
	return strings.Join(parts, "")
}
