package wrap

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strconv"
)

// maxLine is the size limit of a message, without its line end.
const maxLine = 64 << 20

// JSON-RPC's error codes.
const (
	parseError     = -32700
	invalidRequest = -32600
	internalError  = -32603
)

// A message is a JSON-RPC request, notification or response.
type message struct{ object }

func (m message) id() value      { return m.get("id") }
func (m message) method() string { return m.get("method").text() }
func (m message) params() object { return m.get("params").object() }

// since2026 reports whether a request is of revision 2026-07-28 or later, in which each one names its revision.
func (m message) since2026() bool {
	return m.params().get("_meta").object().get("io.modelcontextprotocol/protocolVersion").text() >= "2026-07-28"
}

func (m message) isRequest() bool { return m.method() != "" && m.id() != nil }

func (m message) isResponse() bool {
	return m.method() == "" && (m.get("error") != nil || m.id() != nil && m.get("result") != nil)
}

func (m message) valid() bool {
	return m.get("jsonrpc").text() == "2.0" && (m.method() != "" || m.isResponse())
}

// messages returns the one message or the batch in a line, or nil if the line holds anything else.
func messages(line []byte) (all []message, batch bool) {
	whole := parse(line)
	items := []value{whole}
	if batch = whole.starts('['); batch {
		items = whole.items()
	}
	for _, item := range items {
		m := message{item.object()}
		if !m.valid() {
			return nil, false
		}
		all = append(all, m)
	}
	return all, batch
}

func failure(id value, code int, text string) message {
	return message{encode(struct {
		Version string `json:"jsonrpc"`
		ID      value  `json:"id"`
		Error   any    `json:"error"`
	}{"2.0", id, map[string]any{"code": code, "message": "ksupervise: " + text}}).object()}
}

func (m message) line() []byte { return append(m.value(), '\n') }

// idKey is equal for two spellings of one id, and differs between 1 and "1".
func idKey(id value) string {
	if id.starts('"') {
		return `"` + id.text()
	}
	if number, err := strconv.ParseFloat(string(id), 64); err == nil && bytes.ContainsAny(id, ".eE") {
		return strconv.FormatFloat(number, 'f', -1, 64)
	}
	return string(id)
}

// readLines calls each with every line that is not blank, its line end
// included. A line past the size limit is only skimmed, and goes to tooLong.
func readLines(from io.Reader, each func(line []byte), tooLong func(*skimmer)) {
	in := bufio.NewReaderSize(from, 64<<10)
	var (
		pieces [][]byte
		size   int
		long   *skimmer
	)
	for {
		piece, err := in.ReadSlice('\n')
		pieces = append(pieces, bytes.Clone(piece))
		lineEnd := len(piece) - len(bytes.TrimSuffix(bytes.TrimSuffix(piece, []byte("\n")), []byte("\r")))
		if size += len(piece); size-lineEnd > maxLine {
			if long == nil {
				long = new(skimmer)
			}
			long.add(pieces...)
			pieces = nil
		}
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		if err != nil {
			pieces = append(pieces, []byte{'\n'})
		}
		line, skimmed := bytes.Join(pieces, nil), long
		pieces, size, long = nil, 0, nil
		if skimmed != nil {
			tooLong(skimmed)
		} else if len(bytes.TrimSpace(line)) > 0 {
			each(line)
		}
		if err != nil {
			return
		}
	}
}
