package wrap

// A skimmer finds the id and method of messages that cannot be relayed, so that
// whoever waits for them can be sent an error. A JSON parser cannot do this: the
// line is either broken or too large to hold, and its id may come last, after the
// fault or after a string of 100 MB. A long or broken value is kept as null.
type skimmer struct {
	done            []message
	current         object
	key, token      []byte
	depth           int // in braces; the brackets of a batch do not count
	quoted, escaped bool
}

// maxSkimmed bounds the bytes of a token, the members of a message, and the messages of a line.
const maxSkimmed = 256

func skim(line []byte) *skimmer {
	s := new(skimmer)
	s.add(line)
	return s
}

func (s *skimmer) add(pieces ...[]byte) {
	for _, piece := range pieces {
		for _, c := range piece {
			s.step(c)
		}
	}
}

func (s *skimmer) step(c byte) {
	switch {
	case s.depth == 0:
		if c == '{' {
			s.depth = 1
		}
		return
	case s.escaped:
		s.escaped = false
	case s.quoted:
		s.escaped, s.quoted = c == '\\', c != '"'
	case c == '"':
		s.quoted = true
	case s.depth == 1 && c == ':':
		s.key, s.token = s.token, nil
		return
	case s.depth == 1 && c == ',':
		s.endMember()
		return
	case s.depth == 1 && c == '}':
		s.endMessage()
		return
	case c == '{' || c == '[':
		s.depth++
	case c == '}' || c == ']':
		s.depth--
	}
	if len(s.token) < maxSkimmed {
		s.token = append(s.token, c)
	}
}

func (s *skimmer) endMember() {
	if key, v := parse(s.key), parse(s.token); key.starts('"') && len(s.current) < maxSkimmed {
		if v == nil {
			v = value("null")
		}
		s.current = append(s.current, member{key, v})
	}
	s.key, s.token = nil, nil
}

func (s *skimmer) endMessage() {
	s.endMember()
	if m := (message{s.current}); m.valid() && len(s.done) < maxSkimmed {
		s.done = append(s.done, m)
	}
	s.current, s.depth = nil, 0
}

// messages returns what was found. Nothing may be added afterwards.
func (s *skimmer) messages() []message {
	s.endMessage()
	return s.done
}
