package setting

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2/unstable"
)

const maxFile = 1 << 20

// ReadSmall reads a text file of at most 1 MiB, without its byte order mark.
func ReadSmall(file string) ([]byte, error) {
	f, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, maxFile+1))
	if len(text) > maxFile {
		return nil, fmt.Errorf("%s is larger than 1 MiB", file)
	}
	return bytes.TrimPrefix(text, []byte("\ufeff")), err
}

// ReadFile calls set for each key of a TOML file, with the key in lower case and
// a value for Field.Assign. A key in a table is written "table.key". The first
// fault ends the reading, and the error says on which line it stands.
//
// It takes one expression at a time, since the library's decoder needs quadratic time for a file of many keys.
func ReadFile(file string, keys []string, set func(key string, value any) error) error {
	text, err := ReadSmall(file)
	if err != nil {
		return fmt.Errorf("policy file: %w", err)
	}
	if !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 {
		return fmt.Errorf("%s:1: not UTF-8 text; save it as UTF-8", file)
	}
	r := reader{keys: keys, set: set, seen: map[string]bool{}}
	r.Reset(text)
	for r.NextExpression() {
		if at, err := r.expression(r.Expression()); err != nil {
			return fmt.Errorf("%s:%d: %w", file, r.Shape(at).Start.Line, err)
		}
	}
	if malformed, ok := errors.AsType[*unstable.ParserError](r.Error()); ok {
		return fmt.Errorf("%s:%d: %s", file, r.Shape(r.Range(malformed.Highlight)).Start.Line, malformed.Message)
	} else if r.Error() != nil {
		return fmt.Errorf("%s: %w", file, r.Error())
	}
	return nil
}

type reader struct {
	unstable.Parser
	keys  []string
	set   func(string, any) error
	seen  map[string]bool
	table string // the current table's name and a dot, or ""
}

// expression takes a key with its value, or a table's header. With an error it returns the place of the fault.
func (r *reader) expression(e *unstable.Node) (at unstable.Range, err error) {
	var parts []string
	for part := e.Key(); part.Next(); {
		at, parts = part.Node().Raw, append(parts, string(part.Node().Data))
	}
	written := strings.Join(parts, ".")
	key := r.table + strings.ToLower(written)
	known := slices.Contains(r.keys, key)
	if e.Kind != unstable.KeyValue {
		key = strings.ToLower(written) + "."
		known = e.Kind == unstable.Table && slices.ContainsFunc(r.keys, func(k string) bool { return strings.HasPrefix(k, key) })
	}
	switch {
	case !known:
		return at, fmt.Errorf("unknown key %.100q; the keys are %s", written, strings.Join(r.keys, ", "))
	case r.seen[key]:
		return at, fmt.Errorf("%s is given twice", written)
	}
	if r.seen[key] = true; e.Kind == unstable.Table {
		r.table = key
		return at, nil
	}
	err = r.set(key, valueOf(e.Value()))
	if bad, ok := errors.AsType[*ValueError](err); ok { // a list may take many lines
		for item := e.Value().Children(); item.Next(); {
			if string(item.Node().Data) == bad.Value {
				return item.Node().Raw, err
			}
		}
	}
	return at, err
}

// valueOf returns nil for a value of a type that no setting has.
func valueOf(n *unstable.Node) any {
	switch n.Kind {
	case unstable.String:
		return string(n.Data)
	case unstable.Bool:
		return string(n.Data) == "true"
	case unstable.Integer:
		if number, err := parseNumber(string(n.Data)); err == nil {
			return number
		}
	case unstable.Array:
		list := []string{}
		for item := n.Children(); item.Next(); {
			if item.Node().Kind != unstable.String {
				return nil
			}
			list = append(list, string(item.Node().Data))
		}
		return list
	}
	return nil
}
