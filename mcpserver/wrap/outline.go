package wrap

// An outline finds, in little memory, the top-level members of messages that
// cannot be relayed, so that whoever waits for them can be told. The id may
// come after 100 MB of result. A long or broken value is kept as null.
type outline struct {
	done            []message
	current         object
	key, token      []byte
	depth           int // in braces; the brackets of a batch do not count
	quoted, escaped bool
}

// maxOutline bounds an outline's tokens, members and messages.
const maxOutline = 256

func outlineOf(line []byte) *outline {
	o := new(outline)
	o.add(line)
	return o
}

func (o *outline) add(pieces ...[]byte) {
	for _, piece := range pieces {
		for _, c := range piece {
			o.step(c)
		}
	}
}

func (o *outline) step(c byte) {
	switch {
	case o.depth == 0:
		if c == '{' {
			o.depth = 1
		}
		return
	case o.escaped:
		o.escaped = false
	case o.quoted:
		o.escaped, o.quoted = c == '\\', c != '"'
	case c == '"':
		o.quoted = true
	case o.depth == 1 && c == ':':
		o.key, o.token = o.token, nil
		return
	case o.depth == 1 && c == ',':
		o.endMember()
		return
	case o.depth == 1 && c == '}':
		o.endMessage()
		return
	case c == '{' || c == '[':
		o.depth++
	case c == '}' || c == ']':
		o.depth--
	}
	if len(o.token) < maxOutline {
		o.token = append(o.token, c)
	}
}

func (o *outline) endMember() {
	if key, v := parse(o.key), parse(o.token); key.starts('"') && len(o.current) < maxOutline {
		if v == nil {
			v = value("null")
		}
		o.current = append(o.current, member{key, v})
	}
	o.key, o.token = nil, nil
}

func (o *outline) endMessage() {
	o.endMember()
	if m := (message{o.current}); m.valid() && len(o.done) < maxOutline {
		o.done = append(o.done, m)
	}
	o.current, o.depth = nil, 0
}

// messages ends the outline.
func (o *outline) messages() []message {
	o.endMessage()
	return o.done
}
