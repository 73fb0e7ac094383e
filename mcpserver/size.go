package mcpserver

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"
)

// A decoded value takes about a hundred bytes, however short it is in the message, and an
// error may repeat a text several times. So only a file's content may fill a whole message.
const (
	maxMessage = 64 << 20
	maxValues  = 250_000
	maxText    = 8 << 20 // bytes of a message besides the content of files
)

// oversize says which limit on its content a message is past, or returns "". It decodes nothing, and leaves bad JSON to others.
func oversize(message []byte) string {
	// jsontext reads a bytes.Buffer in place.
	decoder := jsontext.NewDecoder(bytes.NewBuffer(message), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	values, text := 0, len(message)
	for {
		start := decoder.InputOffset()
		token, err := decoder.ReadToken()
		if err != nil {
			break
		}
		if kind := token.Kind(); kind != '}' && kind != ']' {
			values++
		}
		if values > maxValues {
			return fmt.Sprintf("The message has more than %d names and values.", maxValues)
		}
		if value := message[start:decoder.InputOffset()]; len(value) > 64<<10 && holdsFile(string(decoder.StackPointer()), value) {
			text -= len(value)
		}
	}
	if text > maxText {
		return fmt.Sprintf("The message has more than %d MiB besides the content of files. Put what is large in a file, and give its path.", maxText>>20)
	}
	return ""
}

// holdsFile reports whether the value at a JSON pointer is the content of a file.
func holdsFile(pointer string, value []byte) bool {
	_, argument, _ := strings.Cut(pointer, "/params/arguments/")
	return slices.Contains([]string{"content_base64", "a/data", "b/data"}, argument) ||
		argument == "imageUrl" && bytes.Contains(bytes.ToLower(value[:100]), []byte(`"data:`))
}

// idOf returns the id of a message that is refused, if that can be had cheaply.
func idOf(message []byte) (id mcp.RequestId) {
	var head struct{ ID json.RawMessage }
	if json.Unmarshal(message, &head) == nil && len(head.ID) < 1<<10 {
		_ = json.Unmarshal(head.ID, &id) // without one, the answer's id is null
	}
	return id
}
