package wrap

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// A value is the text of a valid JSON value, without space around it, or nil
// if there is none. It is taken apart and put together without being decoded,
// which keeps order, large numbers and escapes as they were.
type value []byte

// An object is the members of a JSON object, in order.
type object []member

type member struct{ key, value value }

// lenient accepts what the parsers of clients and servers accept, so that the wrapper drops nothing that they would take.
var lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

// parse returns nil unless text is JSON.
func parse(text []byte) value {
	if !jsontext.Value(text).IsValid(lenient...) {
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

// decoder reads v in place: jsontext does not copy a bytes.Buffer.
func (v value) decoder() *jsontext.Decoder {
	return jsontext.NewDecoder(bytes.NewBuffer(v), lenient...)
}

// text returns "" unless v is a string.
func (v value) text() string {
	if !v.starts('"') {
		return ""
	}
	text, _ := jsontext.AppendUnquote(nil, v) // it only objects to bad UTF-8, which it replaces
	return string(text)
}

// texts returns every string in v, at any depth.
func (v value) texts() (all []string) {
	for decoder := v.decoder(); ; {
		token, err := decoder.ReadToken()
		if err != nil {
			return all
		}
		if token.Kind() == '"' {
			all = append(all, token.String())
		}
	}
}

// parts returns an array's items, or an object's keys and values in turn.
func (v value) parts() (parts []value) {
	decoder := v.decoder()
	_, _ = decoder.ReadToken() // the opening bracket or brace
	for kind := decoder.PeekKind(); kind != ']' && kind != '}'; kind = decoder.PeekKind() {
		part, err := decoder.ReadValue()
		if err != nil {
			return nil
		}
		end := int(decoder.InputOffset())
		parts = append(parts, v[end-len(part):end])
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
