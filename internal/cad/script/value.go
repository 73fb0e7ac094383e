package script

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"ksupervise/diag"
	"ksupervise/internal/cad/mesh"
)

// Codes that several calls share.
const (
	InvalidArgs = "feature.invalid-args"
	Unsupported = "feature.unsupported"
)

const manual = "docs/kernelcad/scripts.md lists the calls and their options."

// reject ends a call with a diagnostic. Arguments are read by functions that
// panic in this way; attempt turns the panic back into an error.
func reject(code, hint, format string, args ...any) {
	panic(diag.New(code, fmt.Sprintf(format, args...), hint))
}

func attempt(read func()) (failure *diag.Diagnostic) {
	defer func() {
		switch p := recover().(type) {
		case nil:
		case *diag.Diagnostic:
			failure = p
		default:
			panic(p)
		}
	}()
	read()
	return nil
}

// A value is an argument in the form of decoded JSON, or one of the API's objects.
type value struct {
	name string // as an error names it, such as "hole: counterbore.depth"
	data any
}

func (v value) given() bool { return v.data != nil }

func (v value) must(be string) {
	got := "something else"
	switch data := v.data.(type) {
	case nil:
		got = "nothing"
	case string:
		got = fmt.Sprintf("%.60q", data)
	case float64, bool:
		got = fmt.Sprint(data)
	case []any:
		got = fmt.Sprintf("a list of %d", len(data))
	case map[string]any:
		got = "an object"
	case fmt.Stringer:
		got = data.String()
	}
	reject(InvalidArgs, manual, "%s must be %s; got %s.", v.name, be, got)
}

// or returns v, or a default if it is not given.
func (v value) or(fallback any) value {
	if !v.given() {
		v.data = fallback
	}
	return v
}

func is[T any](v value) bool {
	_, ok := v.data.(T)
	return ok
}

func as[T any](v value, be string) T {
	data, ok := v.data.(T)
	if !ok {
		v.must(be)
	}
	return data
}

func (v value) text() string  { return as[string](v, "a string") }
func (v value) flag() bool    { return as[bool](v.or(false), "true or false") }
func (v value) label() string { return v.or("").text() }

func (v value) number() float64 {
	n := as[float64](v, "a number")
	if !(math.Abs(n) <= 1e12) {
		v.must("a finite number, at most 1e12")
	}
	return n
}

func (v value) numberOr(fallback float64) float64 { return v.or(fallback).number() }

func (v value) optionalNumber() *float64 {
	if !v.given() {
		return nil
	}
	return new(v.number())
}

func (v value) between(low, high float64) float64 {
	if n := v.number(); n < low || n > high {
		v.must(fmt.Sprintf("from %g to %g", low, high))
	}
	return v.number()
}

func (v value) positive() float64 {
	if v.number() <= 0 {
		v.must("greater than 0")
	}
	return v.number()
}

// optionalPositive returns 0 for a value that is not given.
func (v value) optionalPositive() float64 {
	if !v.given() {
		return 0
	}
	return v.positive()
}

// length is a size that OpenCASCADE can tell from nothing.
func (v value) length() float64 {
	v.positive()
	return v.between(1e-4, 1e7)
}

func (v value) whole(low, high int) int {
	n := v.between(float64(low), float64(high))
	if n != math.Trunc(n) {
		v.must("a whole number")
	}
	return int(n)
}

// oneOf returns the choice that v names, in any letter case.
func (v value) oneOf(choices ...string) string {
	text, _ := v.data.(string)
	i := slices.IndexFunc(choices, func(c string) bool { return strings.EqualFold(c, text) })
	if i < 0 {
		v.must("one of " + strings.Join(choices, ", "))
	}
	return choices[i]
}

func keysOf[T any](m map[string]T) []string { return slices.Sorted(maps.Keys(m)) }

func pick[T any](v value, table map[string]T) T { return table[v.oneOf(keysOf(table)...)] }

func (v value) list() []value {
	var items []value
	for i, item := range as[[]any](v, "a list") {
		items = append(items, value{v.name + "[" + strconv.Itoa(i) + "]", item})
	}
	return items
}

// several reads one item, or a list of at least one.
func (v value) several() []value {
	if !is[[]any](v) {
		return []value{v}
	}
	if len(v.list()) == 0 {
		v.must("a list that is not empty")
	}
	return v.list()
}

func (v value) coordinates(n int, be string) (p mesh.Vec) {
	if len(as[[]any](v, be)) != n {
		v.must(be)
	}
	for i, item := range v.list() {
		p[i] = item.number()
	}
	return p
}

func (v value) vec() mesh.Vec   { return v.coordinates(3, "[x, y, z]") }
func (v value) point() mesh.Vec { return v.coordinates(2, "[x, y]") }

// place is a point that defaults to the origin.
func (v value) place() mesh.Vec {
	if !v.given() {
		return mesh.Vec{}
	}
	return v.vec()
}

func (v value) optionalVec() *mesh.Vec {
	if !v.given() {
		return nil
	}
	return new(v.vec())
}

var (
	xAxis, yAxis, zAxis = mesh.Vec{1, 0, 0}, mesh.Vec{0, 1, 0}, mesh.Vec{0, 0, 1}

	axes = map[string]mesh.Vec{
		"X": xAxis, "Y": yAxis, "Z": zAxis, "+X": xAxis, "+Y": yAxis, "+Z": zAxis, "-X": {-1, 0, 0}, "-Y": {0, -1, 0}, "-Z": {0, 0, -1},
	}
	normals = map[string]mesh.Vec{"xy": zAxis, "xz": yAxis, "yz": xAxis}
)

// direction reads a vector or an axis's letter.
func (v value) direction() mesh.Vec {
	if is[string](v) {
		return pick(v, axes)
	}
	if v.vec().Len() < 1e-12 {
		reject(InvalidArgs, "", "%s must be a direction; got the zero vector.", v.name)
	}
	return v.vec().Unit()
}

// optionalDirection returns the zero vector for a value that is not given.
func (v value) optionalDirection() mesh.Vec {
	if !v.given() {
		return mesh.Vec{}
	}
	return v.direction()
}

// plane reads 'xy' or {plane: 'xy', offset}.
func (v value) plane() (name string, offset float64) {
	if is[map[string]any](v) {
		offset = v.object("plane offset").get("offset").numberOr(0)
		v = v.get("plane")
	}
	return v.oneOf(keysOf(normals)...), offset
}

// object demands an object with none but the given keys. One that is not given is empty.
func (v value) object(keys string) value {
	known := strings.Fields(keys)
	members := as[map[string]any](v.or(map[string]any{}), "an object")
	for _, key := range keysOf(members) {
		if members[key] != nil && !slices.Contains(known, key) {
			hint := manual
			if len(known) > 0 {
				hint = "The supported options are " + strings.Join(known, ", ") + "."
			}
			reject(Unsupported, hint, "%s has the option %.60q, which is not supported.", v.name, key)
		}
	}
	return v
}

// get returns a member, which is not given if v is no object.
func (v value) get(key string) value {
	members, _ := v.data.(map[string]any)
	return value{v.name + "." + key, members[key]}
}
