package collab

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"ksupervise/diag"
	"ksupervise/internal/cad/script"
)

// The codes of conflicts.
const (
	paramConflict = "collab.conflict.param"
	sameFeature   = "collab.conflict.same-feature"
	deletedRef    = "collab.conflict.deleted-ref"
	cycle         = "collab.conflict.cycle"
	forwardRef    = "collab.conflict.forward-ref"
	duplicateID   = "collab.conflict.duplicate-id"
	invalidValue  = "collab.conflict.invalid-value"
	unowned       = "collab.conflict.unowned"
)

// maxItems is the most statements in a script, and the most items in a list that is merged item by item.
const maxItems = 3000

// three holds a thing as it is in the common ancestor, in the branch to merge into, and in yours.
type three[T any] struct{ base, head, yours T }

func each[T, U any](v three[T], f func(T) U) three[U] {
	return three[U]{f(v.base), f(v.head), f(v.yours)}
}

func (v three[T]) all() []T { return []T{v.base, v.head, v.yours} }

// split applies a split that can fail to all three.
func split(c three[code], f func(code) (list, bool)) (three[list], bool) {
	all := true
	return each(c, func(c code) list {
		l, ok := f(c)
		all = all && ok && len(l.items) <= maxItems
		return l
	}), all
}

// choose returns the value that has both sides' changes, if there is one. Values are compared by what same makes of them.
func choose[T any](v three[T], same func(T) string) (T, bool) {
	k := each(v, same)
	if k.head == k.base && k.yours != k.base {
		return v.yours, true
	}
	return v.head, k.yours == k.base || k.yours == k.head
}

// A Conflict is a place where the two sides' changes cannot both be kept.
type Conflict struct {
	Code    string `json:"code"`
	Message string `json:"message"`
	// Target is a variable, then the calls that lead to the place, such as plate.hole. It is "param" for a script's parameter.
	Target string `json:"target"`
	Name   string `json:"name,omitempty"` // of the parameter, option or argument
	// The three versions: a number, a boolean or a string if it is one, else code, and nil where there is none.
	Base  any `json:"base"`
	Head  any `json:"head"`
	Yours any `json:"yours"`
}

// A Change is a statement of yours that differs from base.
type Change struct {
	Op     string `json:"op"` // add, change or remove
	Target string `json:"target"`
}

// A place names a part of the script for a conflict.
type place struct{ target, name string }

func (p place) String() string {
	if p.target == "param" {
		return "the parameter " + p.name
	} else if p.name != "" {
		return p.name + " of " + p.target
	}
	return p.target
}

func dotted(a, b string) string { return strings.Trim(a+"."+b, ".") }

type merger struct {
	ctx       context.Context
	conflicts []Conflict
	changes   []Change
}

// merge merges three versions of a script. The text has head's line ends, and is of no use if there are conflicts.
func merge(ctx context.Context, texts three[string]) (merged string, m *merger, err error) {
	m = &merger{ctx: ctx, changes: []Change{}}
	var lists []list
	for i, text := range texts.all() {
		l, err := parseScript(text)
		if err != nil {
			return "", nil, diag.New("script.syntax-error", fmt.Sprintf("The script at %s cannot be merged: %v.", versionNames.all()[i], err), "Correct it, and run the check again.")
		}
		if len(l.items) > maxItems {
			return "", nil, diag.New(script.Limit, fmt.Sprintf("The script at %s has more than %d statements.", versionNames.all()[i], maxItems), "")
		}
		lists = append(lists, l)
	}
	versions := three[list]{lists[0], lists[1], lists[2]}
	if merged = m.list(versions, place{target: "the script"}, statementList); len(m.conflicts) == 0 {
		m.checkWhole(merged, versions)
	}
	if strings.Contains(texts.head, "\r\n") {
		merged = strings.ReplaceAll(merged, "\n", "\r\n")
	}
	return merged, m, ctx.Err()
}

func parseScript(text string) (list, error) {
	tokens, rest, err := lex(strings.ReplaceAll(text, "\r\n", "\n"))
	return statements(tokens, rest), err
}

func (m *merger) conflict(code string, at place, versions three[code], format string, args ...any) string {
	v := each(versions, literal)
	m.conflicts = append(m.conflicts, Conflict{code, fmt.Sprintf(format, args...), at.target, at.name, v.base, v.head, v.yours})
	return ""
}

// whole merges code that at most one side has changed, apart from its layout.
func whole(c three[code]) (string, bool) {
	chosen, ok := choose(c, code.String)
	if !ok {
		chosen, ok = choose(c, func(c code) string { return c.meaning() + "\x00" + c.comments() })
	}
	return chosen.String(), ok
}

// gap merges white space and comments.
func (m *merger) gap(texts three[string], at place) string {
	text, ok := choose(texts, func(s string) string { return s })
	if !ok {
		text, ok = choose(texts, func(s string) string { return strings.Join(strings.Fields(s), " ") })
	}
	if t := each(texts, strings.TrimSpace); !ok {
		m.conflicts = append(m.conflicts, Conflict{unowned, fmt.Sprintf("Both sides changed a comment at %s.", at), at.target, at.name, t.base, t.head, t.yours})
	}
	return text
}

// statement merges a statement that is in all three versions.
func (m *merger) statement(c three[code], at place) string {
	if text, ok := whole(c); ok {
		return text
	}
	var befores, values, afters []code
	for _, statement := range c.all() {
		before, value, after := valueOf(statement)
		befores, values, afters = append(befores, before), append(values, value), append(afters, after)
	}
	before, ok := whole(three[code]{befores[0], befores[1], befores[2]})
	if !ok || slices.ContainsFunc(c.all(), isPlainCode) {
		return m.conflict(unowned, at, c, "Both sides changed %s, which is neither a feature nor a parameter.", at)
	}
	if before != "" {
		before += cmp.Or(values[1][0].before, " ")
	}
	return before + m.value(three[code]{values[0], values[1], values[2]}, at) + afters[1].String()
}

// isPlainCode reports whether a statement is a function, a loop, a number or the like, rather than calls, an object or a result.
func isPlainCode(statement code) bool {
	_, value, _ := valueOf(statement)
	_, isChain := chain(value)
	isCalls := isChain && value.find("(") >= 0 && !value.is(0, "Math")
	return len(value) == 0 || !isCalls && !value.bracketed("{") && !value.bracketed("[") && !statement.is(0, "return") && !statement.is(1, "default")
}

// value merges an expression: a chain by its calls, a call by its arguments, and an object by its members.
func (m *merger) value(c three[code], at place) string {
	if text, ok := whole(c); ok {
		return text
	}
	if l, ok := split(c, members); ok {
		return "{" + m.list(l, at, memberList) + "}"
	}
	if l, ok := split(c, shapeArray); ok {
		return "[" + m.list(l, at, shapeList) + "]"
	}
	if l, ok := split(c, chain); ok && slices.ContainsFunc(c.all(), func(c code) bool { return c.find("(") >= 0 }) {
		return m.list(l, at, chainList)
	}
	return m.different(c, at)
}

// different reports code that both sides have changed, and that cannot be taken apart.
func (m *merger) different(c three[code], at place) string {
	if at.name == "" {
		return m.conflict(sameFeature, at, c, "Both sides changed %s, in ways that cannot be combined.", at)
	}
	shown := each(c, func(c code) string { return fmt.Sprintf("%.80s", cmp.Or(c.meaning(), "not given")) })
	return m.conflict(paramConflict, at, c, "Both sides changed %s: it was %s, and is %s at head and %s in yours.", at, shown.base, shown.head, shown.yours)
}

// link merges one call of a chain, or its start.
func (m *merger) link(c three[code], at place) string {
	if text, ok := whole(c); ok {
		return text
	}
	callee, _, _ := call(c.head)
	arguments, ok := split(c, func(c code) (list, bool) {
		name, arguments, ok := call(c)
		if !ok || name.meaning() != callee.meaning() {
			return list{}, false
		}
		return elements(arguments)
	})
	if !ok {
		return m.different(c, at)
	}
	kind, name := argumentList, callee[len(callee)-1].text
	at = place{target: dotted(at.target, name)}
	for _, l := range arguments.all() {
		for i, argument := range l.items {
			argument.key, argument.unique = fmt.Sprint("argument ", i+1), true
			if slices.Contains([]string{"union", "subtract", "intersect"}, name) {
				argument.key, argument.unique, kind = argument.code[0].text, false, shapeList
			}
		}
	}
	if first := arguments.head.items; name == "param" && len(first) > 0 {
		at = place{"param", unquoted(first[0].code[0])}
	} else if name == "params" {
		at = place{target: "param"}
	}
	return callee.String() + "(" + m.list(arguments, at, kind) + ")"
}

// shapeArray splits an array of variables. Any other array, such as a point, is one value.
func shapeArray(c code) (list, bool) {
	if !c.bracketed("[") {
		return list{}, false
	}
	l, ok := elements(c)
	for _, element := range l.items {
		element.key, ok = element.code[0].text, ok && len(element.code) == 1 && element.isName(0)
	}
	return l, ok
}
