// Package setting turns the declaration of a setting into its flag, its variable and its key in a policy file.
//
// The values live in a struct whose fields are tagged with the settings' names.
// A field is a string, a []string, a bool or a *int.
package setting

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// A Declaration is all that is said of one setting.
type Declaration struct {
	// Name is both the flag and the key.
	Name string
	// Variable carries the setting in the environment, if it is not empty. Colons separate a list's values.
	Variable string
	// Help is the flag's line of help, with the name of its value in back quotes.
	Help string
	// Group is the heading under which that line stands.
	Group string
	// Path says that values are paths. In a file, relative ones start at the file's directory.
	Path bool
	// Choices are the possible values, if there are only a few. Letter case does not count.
	Choices []string
	// Check says why one value cannot be used. It may be nil.
	Check func(value string) error
	Site  SiteRule
	// Incidental says that the setting changes nothing of what a command can reach. Runs that differ only in such settings share a scratch home.
	Incidental bool
}

// A SiteRule says what a setting's key means in the site policy.
type SiteRule int

// The site rules.
const (
	NoSiteKey   SiteRule = iota
	Ceiling              // users may ask for no more than the site names
	Requirement          // every run gets what the site names
)

// A ValueError is a value that cannot be used.
type ValueError struct {
	Name, Value string
	Cause       error
}

func (e *ValueError) Error() string { return fmt.Sprintf("%s %q: %v", e.Name, e.Value, e.Cause) }

// A Field is where a struct keeps one setting.
type Field struct{ reflect.Value }

// FieldOf returns the field with the given key in its toml tag. It panics if there is none.
func FieldOf(structure any, key string) Field {
	value := reflect.ValueOf(structure).Elem()
	fields, known := fieldsByKey.Load(value.Type())
	if !known {
		byKey := map[string]reflect.StructField{}
		for field := range value.Type().Fields() {
			tagged, _, _ := strings.Cut(field.Tag.Get("toml"), ",")
			byKey[tagged] = field
		}
		fields, _ = fieldsByKey.LoadOrStore(value.Type(), byKey)
	}
	field := fields.(map[string]reflect.StructField)[key]
	return Field{value.Field(field.Index[0])}
}

// fieldsByKey has a map for each type of struct, since reading tags is slow.
var fieldsByKey sync.Map

// Texts returns the field's values as they are typed after a flag. A switch that is on has one, which is empty.
func (f Field) Texts() []string {
	if f.IsZero() {
		return nil
	}
	switch value := f.Interface().(type) {
	case []string:
		return value
	case string:
		return []string{value}
	case *int:
		return []string{fmt.Sprint(*value)}
	}
	return []string{""}
}

// Assign gives the field a value of its own type; a list is added to what it holds.
func (f Field) Assign(value any) error {
	given := reflect.ValueOf(value)
	if !given.IsValid() || given.Type() != f.Type() {
		return errors.New("the value must be " + map[reflect.Kind]string{
			reflect.Bool: "true or false", reflect.String: "text in quotes", reflect.Slice: `a list, such as ["a", "b"]`, reflect.Pointer: "a whole number",
		}[f.Kind()])
	}
	if list, ok := value.([]string); ok {
		joined := append([]string{}, f.Interface().([]string)...) // not nil: an empty list is set too
		given = reflect.ValueOf(append(joined, list...))
	}
	f.Set(given)
	return nil
}

// Validate checks the field's values, and brings a choice into lower case.
func (d *Declaration) Validate(f Field) error {
	for _, text := range f.Texts() {
		if d.Choices != nil {
			if f.SetString(strings.ToLower(text)); !slices.Contains(d.Choices, f.String()) {
				return &ValueError{d.Name, text, errors.New("want " + strings.Join(d.Choices, " or "))}
			}
		} else if d.Check != nil {
			if err := d.Check(text); err != nil {
				return &ValueError{d.Name, text, err}
			}
		}
	}
	return nil
}
