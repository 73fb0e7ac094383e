package collab

import (
	"strings"

	"github.com/tdewolff/parse/v2/js"
)

// An item is a statement, one call of a chain, an argument, or a member of an object.
type item struct {
	code
	lead string // the white space and comments before it
	tail string // a comment after it, on its last line
	// key is what the item has in common with its other versions.
	key string
	// unique says that the key alone identifies it, as a variable's name does.
	unique bool
}

// A list is a row of items, and the white space and comments at its two ends.
type list struct {
	items            []*item
	opening, closing string
	lastComma        bool
}

// newList makes items of pieces of code. gaps has the white space and comments before each piece, and after the last.
func newList(pieces []code, gaps []string) list {
	var l list
	for i, gap := range gaps {
		if rest, _, found := strings.Cut(gap, "\n"); i > 0 && found && strings.HasPrefix(strings.TrimSpace(rest), "//") {
			l.items[i-1].tail, gap = rest, gap[len(rest):]
		}
		if i == len(pieces) {
			l.closing = gap
		} else {
			l.items = append(l.items, &item{code: pieces[i], lead: gap})
		}
	}
	return l
}

// statements splits a script. The comments at its top belong to no statement.
func statements(script code, rest string) list {
	var pieces []code
	var gaps []string
	for len(script) > 0 {
		end := statementEnd(script)
		pieces, gaps, script = append(pieces, script[:end]), append(gaps, script[0].before), script[end:]
	}
	l := newList(pieces, append(gaps, rest))
	if len(l.items) > 0 {
		l.opening, l.items[0].lead = l.items[0].lead, ""
	}
	for _, statement := range l.items {
		statement.key, statement.unique = statementKey(statement.code)
	}
	l.settleKeys()
	return l
}

// statementEnd returns the length of the first statement. Where it is in doubt, it takes two statements for one.
func statementEnd(c code) int {
	start := c.pastExport()
	isBlock := c.is(start, "function", "async", "class", "interface", "enum", "for", "while", "if", "switch", "try", "{")
	for i := 0; i < len(c); i = c.next(i) {
		end := c.next(i)
		switch {
		case end == len(c):
		case c.is(end, "else", "catch", "finally", ";"), c.is(start, "do") && c.is(end, "while") && c[:end].find("while") < 0:
		case c.is(i, ";"):
			return end
		case c.is(i, "(") && (c.is(i-1, "if", "for", "while") && !c.is(i-2, ".") || c.is(i-2, "for")): // its body follows
		case !c.isName(end) && !js.IsReservedWord(c[end].kind) || c.is(end, "in", "instanceof", "as", "satisfies", "extends"):
		case isBlock && c.is(i, "{"), strings.Contains(c[end].before, "\n") && c[:end].endsValue():
			return end
		}
	}
	return len(c)
}

func (c code) pastExport() int {
	if c.is(0, "export") && !c.is(1, "default") {
		return 1
	}
	return 0
}

// declared returns the names that a statement declares.
func (c code) declared() (names []string) {
	c = c[c.pastExport():]
	if c.is(0, "async") {
		c = c[1:]
	}
	if c.is(0, "function", "class", "enum", "interface", "type") && c.isName(1) {
		return []string{c[1].text}
	}
	if !c.is(0, "const", "let", "var") {
		return nil
	}
	for i := 1; i < len(c); i = c.next(i) {
		switch {
		case i > 1 && !c.is(i-1, ","):
		case c.isName(i) && (i+1 == len(c) || c.is(i+1, "=", ":", ";")):
			names = append(names, c[i].text)
		case c.is(i, "{", "["):
			for k := i + 1; k < c.next(i); k++ {
				if c.isName(k) && c.is(k-1, "{", "[", ",", ":", "...") && c.is(k+1, "}", "]", ",", "=") {
					names = append(names, c[k].text)
				}
			}
		}
	}
	return names
}

// statementKey returns the name that a statement declares, or else how it starts.
func statementKey(c code) (key string, unique bool) {
	if names := c.declared(); len(names) > 0 {
		if start := c.pastExport(); c.is(start+1, "{", "[") {
			return c[start+1].text + "…", false
		}
		return names[0], true
	}
	if c.is(0, "return") || c.is(0, "export") && c.is(1, "default") {
		return "return", true
	}
	if call := c.find("("); call > 0 && c.isName(0) && c[:call].find("=") < 0 {
		key = strings.ReplaceAll(c[:call].meaning(), " ", "")
		if c[call+1].kind != js.StringToken {
			return key, false
		}
		// These calls make something that has a name of its own.
		return key + "('" + unquoted(c[call+1]) + "')", c.is(call-1, "param", "require", "part", "mate")
	}
	return c[0].text, false
}

// settleKeys makes sure that no two unique items have one key.
func (l list) settleKeys() {
	count := map[string]int{}
	for _, it := range l.items {
		count[it.key]++
	}
	for _, it := range l.items {
		it.unique = it.unique && count[it.key] == 1
	}
}

// elements splits bracketed code at its commas. It fails for an array with a gap.
func elements(c code) (l list, ok bool) {
	var pieces []code
	var gaps []string
	inner, beforeComma := c[1:len(c)-1], ""
	for len(inner) > 0 {
		end := inner.find(",")
		if end == 0 {
			return l, false
		}
		gaps, beforeComma = append(gaps, beforeComma+inner[0].before), ""
		if end < 0 {
			pieces, inner = append(pieces, inner), nil
		} else {
			pieces, beforeComma, inner = append(pieces, inner[:end]), inner[end].before, inner[end+1:]
		}
	}
	l = newList(pieces, append(gaps, beforeComma+c[len(c)-1].before))
	l.lastComma = c.is(len(c)-2, ",")
	return l, true
}

// members splits an object into name: value and name. It fails for any other member, such as ...rest.
func members(c code) (list, bool) {
	if !c.bracketed("{") {
		return list{}, false
	}
	l, ok := elements(c)
	for _, member := range l.items {
		member.key, member.unique = unquoted(member.code[0]), true
		ok = ok && (len(member.code) == 1 || len(member.code) > 2 && member.is(1, ":"))
	}
	l.settleKeys()
	return l, ok
}

// memberValue returns the value of a member, which may be nil.
func memberValue(member code) code {
	if len(member) > 2 {
		return member[2:]
	}
	return member
}

// chain splits code such as box(1, 2, 3).fillet(1) before each dot. It fails for code of any other form.
func chain(c code) (list, bool) {
	if !c.isName(0) && !c.is(0, "(") {
		return list{}, false
	}
	pieces, gaps, start := []code{}, []string{""}, 0
	for i := c.next(0); i < len(c); i = c.next(i) {
		switch {
		case c.is(i, ".") && i+1 < len(c) && js.IsIdentifierName(c[i+1].kind):
			pieces, gaps, start = append(pieces, c[start:i]), append(gaps, c[i].before), i
			i++
		case !c.is(i, "(", "["):
			return list{}, false
		}
	}
	l := newList(append(pieces, c[start:]), append(gaps, ""))
	l.items[0].unique = true // the start is the start, whatever it is
	for _, link := range l.items[1:] {
		link.key = link.code[1].text
	}
	return l, true
}

// call splits code that is one call, such as box(1, 2, 3) or .fillet(1).
func call(c code) (callee, arguments code, ok bool) {
	i := c.find("(")
	if afterName := i == 1 || i == 2 && c.is(0, "."); !afterName || c.next(i) != len(c) || !js.IsIdentifierName(c[i-1].kind) {
		return nil, nil, false
	}
	return c[:i], c[i:], true
}

// valueOf splits a statement into what comes before its value, the value, and its semicolon.
func valueOf(statement code) (before, value, after code) {
	start, end := 0, len(statement)
	if statement.is(end-1, ";") {
		end--
	}
	switch equals := statement.find("="); {
	case statement.is(0, "return"):
		start = 1
	case statement.is(0, "export") && statement.is(1, "default"):
		start = 2
	case equals > 0 && (statement.is(statement.pastExport(), "const", "let", "var") || statement.isName(0) && !statement.is(0, "type")):
		start = equals + 1
	}
	if statement.is(start, "await") {
		start++
	}
	return statement[:min(start, end)], statement[min(start, end):end], statement[end:]
}
