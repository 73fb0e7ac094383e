package audit

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"ksupervise/diag"
)

// Text is a string of the log. It holds any bytes, and prints harmlessly.
//
// In JSON, a byte that is not UTF-8 is U+FFFD and two hex digits. A real U+FFFD
// is written as its three bytes, so the form is reversible.
type Text string

const byteMark = "\ufffd"

// String returns t with nothing in it that can act on a terminal.
func (t Text) String() string { return diag.Printable(string(t)) }

// MarshalJSON writes the log's form of t.
func (t Text) MarshalJSON() ([]byte, error) { return AppendText(nil, string(t)), nil }

// UnmarshalJSON reads the log's form of a string.
func (t *Text) UnmarshalJSON(data []byte) error {
	var s string
	if len(data) >= 2 && data[0] == '"' && bytes.IndexByte(data, '\\') < 0 {
		s = string(data[1 : len(data)-1])
	} else if err := json.Unmarshal(data, &s); err != nil {
		return err
	}
	*t = Text(restoreBytes(s))
	return nil
}

func restoreBytes(s string) string {
	if !strings.Contains(s, byteMark) {
		return s
	}
	var out []byte
	for {
		before, after, found := strings.Cut(s, byteMark)
		out = append(out, before...)
		if !found {
			return string(out)
		}
		if b, err := hex.DecodeString(after[:min(2, len(after))]); err == nil && len(b) == 1 {
			out, s = append(out, b[0]), after[2:]
		} else {
			out, s = append(out, byteMark...), after
		}
	}
}

// AppendText appends s as a JSON string that is safe to print.
func AppendText(b []byte, s string) []byte {
	b = append(b, '"')
	for len(s) > 0 {
		n := 0
		for n < len(s) && s[n] >= ' ' && s[n] <= '~' && s[n] != '"' && s[n] != '\\' {
			n++
		}
		if n > 0 {
			b, s = append(b, s[:n]...), s[n:]
			continue
		}
		r, n := utf8.DecodeRuneInString(s)
		switch {
		case r == '"' || r == '\\':
			b = append(b, '\\', s[0])
		case r == utf8.RuneError:
			for i := range n {
				b = hex.AppendEncode(append(b, `\ufffd`...), []byte{s[i]})
			}
		case unicode.IsGraphic(r):
			b = append(b, s[:n]...)
		default:
			b = appendEscape(b, r)
		}
		s = s[n:]
	}
	return append(b, '"')
}

func appendEscape(b []byte, r rune) []byte {
	for _, unit := range utf16.AppendRune(nil, r) {
		b = hex.AppendEncode(append(b, `\u`...), []byte{byte(unit >> 8), byte(unit)})
	}
	return b
}
