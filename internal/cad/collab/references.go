package collab

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tdewolff/parse/v2/js"
)

// A use is a statement, by its key, that names a variable.
type use struct{ statement, variable string }

// references says which variables a script's statements declare and use.
type references struct {
	declaredAt map[string]int // the index of the statement
	hoisted    map[string]bool
	uses       [][]string // by statement
}

func referencesOf(l list) references {
	r := references{declaredAt: map[string]int{}, hoisted: map[string]bool{}}
	for i, statement := range l.items {
		for _, name := range statement.declared() {
			r.declaredAt[name], r.hoisted[name] = i, !statement.is(statement.pastExport(), "const", "let", "class", "enum")
		}
		var names []string
		for k, t := range statement.code {
			isKey := statement.is(k+1, ":") && statement.is(k-1, "{", ",")
			if statement.isName(k) && !statement.is(k-1, ".", "?.") && !isKey {
				names = append(names, t.text)
			}
		}
		slices.Sort(names)
		r.uses = append(r.uses, slices.Compact(names))
	}
	return r
}

// unmet calls found for each use of a name that no earlier statement declares.
func (r references) unmet(found func(statement int, name string, declaredLater bool)) {
	for i, names := range r.uses {
		for _, name := range names {
			if at, declared := r.declaredAt[name]; !declared || at > i && !r.hoisted[name] {
				found(i, name, declared)
			}
		}
	}
}

// needs reports whether one statement uses another, however indirectly.
func (r references) needs(from, to int, seen map[int]bool) bool {
	if from == to || seen[from] {
		return from == to
	}
	seen[from] = true
	return slices.ContainsFunc(r.uses[from], func(name string) bool {
		at, declared := r.declaredAt[name]
		return declared && r.needs(at, to, seen)
	})
}

// checkWhole looks for what is wrong only once the two sides' changes stand together. It knows nothing
// of scopes, so it passes over whatever one side has by itself, such as a local variable with a name that is also global.
func (m *merger) checkWhole(merged string, versions three[list]) {
	l, err := parseScript(merged)
	if err != nil {
		return // the gate reports it, with its line
	}
	known, everDeclared, faults := map[use]bool{}, map[string]bool{}, map[string]bool{}
	for _, side := range []list{versions.head, versions.yours} {
		r := referencesOf(side)
		r.unmet(func(i int, name string, _ bool) { known[use{side.items[i].key, name}] = true })
		for name := range r.declaredAt {
			everDeclared[name] = true
		}
		for _, fault := range declarationFaults(side) {
			faults[fault.Message] = true
		}
	}
	r := referencesOf(l)
	r.unmet(func(i int, name string, declaredLater bool) {
		switch at := (place{l.items[i].key, name}); {
		case known[use{at.target, name}] || !everDeclared[name]:
		case !declaredLater:
			m.conflict(deletedRef, at, three[code]{}, "One side removed %s, which the other uses in %s.", name, at.target)
		case r.needs(r.declaredAt[name], i, map[int]bool{}):
			m.conflict(cycle, at, three[code]{}, "After the merge, %s and %s would each be made from the other.", at.target, name)
		default:
			m.conflict(forwardRef, at, three[code]{}, "After the merge, %s would use %s before it is declared.", at.target, name)
		}
	})
	for _, fault := range declarationFaults(l) {
		if !faults[fault.Message] {
			m.conflicts = append(m.conflicts, fault)
		}
	}
}

// declarationFaults finds names that are declared twice, and parameters whose default is outside their limits.
func declarationFaults(l list) (faults []Conflict) {
	seen := map[place]bool{}
	declare := func(at place) {
		if seen[at] {
			faults = append(faults, Conflict{Code: duplicateID, Message: "Both sides declare " + at.String() + ".", Target: at.target, Name: at.name})
		}
		seen[at] = true
	}
	for _, statement := range l.items {
		for _, name := range statement.declared() {
			declare(place{target: name})
		}
		for _, p := range parametersOf(statement.code) {
			if declare(place{"param", p.name}); !p.fits() {
				message := "After the merge, the parameter " + p.name + " would be " + p.value.meaning() + ", which its limits or choices do not allow."
				faults = append(faults, Conflict{Code: invalidValue, Message: message, Target: "param", Name: p.name})
			}
		}
	}
	return faults
}

// A parameter is the code of a declaration by param or params.
type parameter struct {
	name    string
	value   code
	options map[string]code
}

func parametersOf(c code) (found []parameter) {
	for i := range c {
		if !c.is(i, "param", "params") || !c.is(i+1, "(") {
			continue
		}
		l, _ := elements(c[i+1 : c.next(i+1)])
		switch arguments := append(l.items, &item{}); {
		case c.is(i, "param") && len(l.items) >= 2 && len(arguments[0].code) == 1 && arguments[0].code[0].kind == js.StringToken:
			found = append(found, parameter{unquoted(arguments[0].code[0]), arguments[1].code, optionsOf(arguments[2].code)})
		case c.is(i, "params"):
			for name, value := range optionsOf(arguments[0].code) {
				found = append(found, parameter{name, optionsOf(value)["default"], optionsOf(value)})
			}
		}
	}
	slices.SortStableFunc(found, func(a, b parameter) int { return cmp.Compare(a.name, b.name) })
	return found
}

// optionsOf returns the values of an object's members, or nothing for other code.
func optionsOf(c code) map[string]code {
	options := map[string]code{}
	if l, ok := members(c); ok {
		for _, member := range l.items {
			options[member.key] = memberValue(member.code)
		}
	}
	return options
}

// fits reports whether the default keeps to the limits and choices, as far as they are written out.
func (p parameter) fits() bool {
	if value, ok := literal(p.value).(float64); ok {
		low, hasLow := literal(p.options["min"]).(float64)
		high, hasHigh := literal(p.options["max"]).(float64)
		if hasLow && value < low || hasHigh && value > high {
			return false
		}
	}
	if !p.options["choices"].bracketed("[") || !isLiteral(p.value) {
		return true
	}
	choices, _ := elements(p.options["choices"])
	return slices.ContainsFunc(choices.items, func(choice *item) bool { return !isLiteral(choice.code) || literal(choice.code) == literal(p.value) })
}

func isLiteral(c code) bool { return len(c) > 0 && literal(c) != c.String() }

// literal returns the number, boolean or string that code spells out, else its text, and nil for no code.
func literal(c code) any {
	if len(c) == 0 {
		return nil
	}
	text := strings.ReplaceAll(c.meaning(), " ", "")
	if number, err := strconv.ParseFloat(text, 64); err == nil && !math.IsInf(number, 0) && !math.IsNaN(number) {
		return number
	}
	switch {
	case text == "true" || text == "false":
		return text == "true"
	case len(c) == 1 && c[0].kind == js.StringToken:
		return unquoted(c[0])
	}
	return c.String()
}
