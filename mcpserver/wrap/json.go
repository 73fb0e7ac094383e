package wrap

import (
	"bytes"
	"encoding/json"
	"slices"
)

// A value is the text of a valid JSON value, without space around it, or nil
// if there is none. It is taken apart and put together without being decoded,
// which keeps order, large numbers and escapes as they were.
type value []byte

// An object is the members of a JSON object, in order.
type object []member

type member struct{ key, value value }

// parse returns nil unless text is JSON.
func parse(text []byte) value {
	if !json.Valid(text) {
		return nil
	}
	return bytes.TrimSpace(text)
}

// encode takes only types that cannot fail to be encoded.
func encode(v any) value {
	var b bytes.Buffer
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(v)
	return bytes.TrimSpace(b.Bytes())
}

// MarshalJSON lets a value be part of what is encoded.
func (v value) MarshalJSON() ([]byte, error) {
	if v == nil {
		return []byte("null"), nil
	}
	return v, nil
}

func (v value) starts(c byte) bool { return len(v) > 0 && v[0] == c }

func (v value) is(literal string) bool { return string(v) == literal }

// text returns "" unless v is a string.
func (v value) text() (s string) {
	if !v.starts('"') {
		return ""
	}
	if bytes.IndexByte(v, '\\') < 0 {
		return string(v[1 : len(v)-1])
	}
	_ = json.Unmarshal(v, &s) // v is valid
	return s
}

// texts returns every string in v, at any depth.
func (v value) texts() (all []string) {
	for i := 0; i < len(v); i++ {
		if v[i] == '"' {
			end := v.closingQuote(i)
			all, i = append(all, v[i:end+1].text()), end
		}
	}
	return all
}

func (v value) closingQuote(opening int) int {
	i := opening + 1
	for ; v[i] != '"'; i++ {
		if v[i] == '\\' {
			i++
		}
	}
	return i
}

// parts returns an array's items, or an object's keys and values in turn.
func (v value) parts() (parts []value) {
	depth, start := 0, 1
	for i := 1; i < len(v); i++ {
		switch c := v[i]; {
		case c == '"':
			i = v.closingQuote(i)
		case depth == 0 && (c == ',' || c == ':' || i == len(v)-1):
			if part := bytes.TrimSpace(v[start:i]); len(part) > 0 {
				parts = append(parts, part)
			}
			start = i + 1
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
		}
	}
	return parts
}

// items returns nil unless v is an array.
func (v value) items() []value {
	if !v.starts('[') {
		return nil
	}
	return v.parts()
}

// object returns nil unless v is an object.
func (v value) object() (o object) {
	if !v.starts('{') {
		return nil
	}
	for pair := range slices.Chunk(v.parts(), 2) {
		o = append(o, member{pair[0], pair[1]})
	}
	return o
}

// index finds the last member of that name, which is the one that JSON parsers keep.
func (o object) index(name string) int {
	for i, m := range slices.Backward(o) {
		if m.key.text() == name {
			return i
		}
	}
	return -1
}

func (o object) get(name string) value {
	if i := o.index(name); i >= 0 {
		return o[i].value
	}
	return nil
}

// with returns a copy of o in which name has the value v.
func (o object) with(name string, v value) object {
	o = slices.Clone(o)
	if i := o.index(name); i >= 0 {
		o[i].value = v
		return o
	}
	return append(o, member{encode(name), v})
}

func (o object) without(name string) object {
	return slices.DeleteFunc(slices.Clone(o), func(m member) bool { return m.key.text() == name })
}

func (o object) value() value {
	v := value{'{'}
	for i, m := range o {
		if i > 0 {
			v = append(v, ',')
		}
		v = append(append(append(v, m.key...), ':'), m.value...)
	}
	return append(v, '}')
}

func array(items []value) value {
	v := value{'['}
	for i, item := range items {
		if i > 0 {
			v = append(v, ',')
		}
		v = append(v, item...)
	}
	return append(v, ']')
}
