package mcpserver

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// A schema is the part of JSON Schema that every client understands.
type schema struct {
	Type        string             `json:"type,omitempty"`
	Description string             `json:"description,omitempty"`
	Enum        []string           `json:"enum,omitempty"`
	Minimum     json.Number        `json:"minimum,omitempty"`
	Above       json.Number        `json:"exclusiveMinimum,omitempty"`
	Maximum     json.Number        `json:"maximum,omitempty"`
	Items       *schema            `json:"items,omitempty"`
	MinItems    int                `json:"minItems,omitempty"`
	MaxItems    int                `json:"maxItems,omitempty"`
	AnyOf       []*schema          `json:"anyOf,omitempty"`
	Properties  map[string]*schema `json:"properties,omitempty"`
	Required    []string           `json:"required,omitempty"`
	Additional  *bool              `json:"additionalProperties,omitempty"`
}

var jsonTypes = map[reflect.Kind]string{
	reflect.Bool: "boolean", reflect.Int: "integer", reflect.Float64: "number", reflect.String: "string",
	reflect.Map: "object", reflect.Struct: "object", reflect.Slice: "array", reflect.Array: "array",
}

// schemaOf describes a Go type. An `any` is a name or an object. A field's tags
// are json, help, need (it is required), and for it or its items enum, min, above and max.
// The tag or makes an `any` a name, an object or a "list" of those; a name or a "vector"; or a name or a "number".
func schemaOf(t reflect.Type) *schema {
	if t == reflect.TypeFor[json.RawMessage]() { // any value
		return &schema{AnyOf: []*schema{{Type: "number"}, {Type: "string"}, {Type: "boolean"}, {Type: "object"}, {Type: "array", Items: &schema{}}}}
	}
	s := &schema{Type: jsonTypes[t.Kind()]}
	switch t.Kind() {
	case reflect.Pointer:
		return schemaOf(t.Elem())
	case reflect.Interface:
		s.AnyOf = []*schema{{Type: "string"}, {Type: "object"}}
	case reflect.Array:
		s.Items, s.MinItems, s.MaxItems = schemaOf(t.Elem()), t.Len(), t.Len()
	case reflect.Slice:
		s.Items = schemaOf(t.Elem())
	case reflect.Struct:
		s.Properties, s.Additional = map[string]*schema{}, new(false)
		for _, field := range reflect.VisibleFields(t) {
			if !field.Anonymous {
				s.add(field)
			}
		}
	}
	return s
}

func (s *schema) add(field reflect.StructField) {
	name, tag := field.Tag.Get("json"), field.Tag.Get
	property := schemaOf(field.Type)
	s.Properties[name], property.Description = property, tag("help")
	if tag("need") != "" {
		s.Required = append(s.Required, name)
	}
	switch tag("or") {
	case "list":
		property.AnyOf = append(property.AnyOf, &schema{Type: "array", Items: schemaOf(field.Type)})
	case "vector":
		property.AnyOf[1] = schemaOf(reflect.TypeFor[[3]float64]())
	case "number":
		property.AnyOf[1].Type = "number"
	}
	if property.Items != nil {
		property = property.Items
	}
	property.Enum = strings.Fields(tag("enum"))
	property.Minimum, property.Above, property.Maximum = json.Number(tag("min")), json.Number(tag("above")), json.Number(tag("max"))
}

// dropEmpty removes the members that are null or empty, at any depth, because agents
// fill in optional arguments that they do not mean. The inside of a free-form object,
// such as params, stays as it is. It reports whether value itself is then empty.
func (s *schema) dropEmpty(value any) bool {
	switch v := value.(type) {
	case []any:
		for i := 0; i < len(v) && s.Items != nil; i++ {
			s.Items.dropEmpty(v[i])
		}
		return len(v) == 0
	case map[string]any:
		if s.AnyOf != nil { // a name or a query, and {} is a query like any other
			return false
		}
		maps.DeleteFunc(v, func(name string, member any) bool {
			return s.Properties != nil && cmp.Or(s.Properties[name], &schema{}).dropEmpty(member)
		})
		return len(v) == 0
	}
	return value == nil || value == ""
}

// foldCase spells each value of an enumeration as the schema does, so that "STEP" is "step".
func (s *schema) foldCase(value any) any {
	switch v := value.(type) {
	case string:
		if i := slices.IndexFunc(s.Enum, func(choice string) bool { return strings.EqualFold(choice, v) }); i >= 0 {
			return s.Enum[i]
		}
	case []any:
		for i := 0; i < len(v) && s.Items != nil; i++ {
			v[i] = s.Items.foldCase(v[i])
		}
	case map[string]any:
		for name, member := range v {
			if property := s.Properties[name]; property != nil {
				v[name] = property.foldCase(member)
			}
		}
	}
	return value
}

func (s *schema) compile() (*jsonschema.Schema, error) {
	const name = "mem:arguments"
	var document any
	compiler := jsonschema.NewCompiler()
	if err := recode(s, &document); err != nil {
		return nil, err
	}
	if err := compiler.AddResource(name, document); err != nil {
		return nil, err
	}
	return compiler.Compile(name)
}

// validate names the arguments that do not fit.
func (s *schema) validate(arguments map[string]any) error {
	const maxTold = 10
	compiled, err := s.compile()
	if err != nil {
		return err
	}
	if err := compiled.Validate(arguments); err != nil {
		// The first line only names the schema.
		faults := strings.Split(err.Error(), "\n")[1:]
		for i, fault := range faults {
			faults[i] = strings.TrimPrefix(strings.TrimLeft(fault, " -"), "at '': ")
		}
		return errors.New(strings.Join(faults[:min(len(faults), maxTold)], "; "))
	}
	return nil
}
