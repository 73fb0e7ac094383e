package setting

import (
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
)

// IsOn reports whether a variable's value means yes.
func IsOn(value string) bool {
	switch strings.ToLower(strings.TrimSpace(value)) {
	case "1", "true", "yes", "on":
		return true
	}
	return false
}

// FromVariable returns the value that the setting's variable gives to f, or nil if it is unset, empty, or neither yes nor no.
func (d *Declaration) FromVariable(f Field) any {
	text := os.Getenv(d.Variable)
	switch {
	case text == "":
		return nil
	case f.Kind() == reflect.Bool && !IsOn(text) && !slices.Contains([]string{"0", "false", "no", "off"}, strings.ToLower(strings.TrimSpace(text))):
		return nil // a slip of the pen must not turn a protection off
	case f.Kind() == reflect.Bool:
		return IsOn(text)
	case f.Kind() == reflect.Slice:
		return strings.FieldsFunc(text, func(r rune) bool { return r == ':' })
	}
	return text
}

// The keys under which a flag's annotations hold its Choices and its Group.
const (
	ChoicesAnnotation = "choices"
	GroupAnnotation   = "heading"
)

// AddFlag adds the setting's flag. Each time that it is given, set gets a value of f's type.
func (d *Declaration) AddFlag(flags *pflag.FlagSet, f Field, set func(value any) error) {
	flag := flags.VarPF(&flagValue{f, set}, d.Name, "", d.Help)
	if f.Kind() == reflect.Bool {
		flag.NoOptDefVal = "true"
	}
	flag.Annotations = map[string][]string{ChoicesAnnotation: d.Choices, GroupAnnotation: {d.Group}}
}

type flagValue struct {
	field Field
	set   func(any) error
}

func (v *flagValue) Type() string {
	return map[reflect.Kind]string{reflect.Bool: "bool", reflect.String: "string", reflect.Slice: "stringArray", reflect.Pointer: "int"}[v.field.Kind()]
}

func (v *flagValue) String() string {
	if v.field.Kind() == reflect.Bool {
		return strconv.FormatBool(v.field.Bool())
	}
	return strings.Join(v.field.Texts(), ",")
}

func (v *flagValue) Set(text string) (err error) {
	var value any = text
	switch v.field.Kind() {
	case reflect.Bool:
		value, err = strconv.ParseBool(text)
	case reflect.Slice:
		value = []string{text}
	case reflect.Pointer:
		value, err = parseNumber(text)
	}
	if err != nil {
		return err
	}
	return v.set(value)
}

func parseNumber(text string) (*int, error) {
	n, err := strconv.ParseInt(text, 0, 0)
	return new(int(n)), err
}
