package diag

import (
	"encoding/json"
	"fmt"
	"io"
	"unicode"
	"unicode/utf16"
)

// NewEncoder returns a JSON encoder whose output cannot act on a terminal. Go's own escapes the
// control characters of ASCII, but not others, such as U+009B, nor direction overrides.
func NewEncoder(w io.Writer) *json.Encoder { return json.NewEncoder(escaper{w}) }

// An escaper gets a whole JSON value in each write, so no character is cut in two.
type escaper struct{ io.Writer }

func (e escaper) Write(text []byte) (int, error) {
	safe := make([]byte, 0, len(text))
	for _, r := range string(text) {
		if r == '\n' || r == '\t' || unicode.IsGraphic(r) { // the first two occur only between values
			safe = append(safe, string(r)...)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			safe = fmt.Appendf(safe, `\u%04x`, unit)
		}
	}
	_, err := e.Writer.Write(safe)
	return len(text), err
}
