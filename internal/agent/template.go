package agent

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"ksupervise/internal/files"
)

// A text is a template of package text/template, with the functions of a Plan.
type text struct{ source string }

func (t *text) UnmarshalText(source []byte) error {
	t.source = string(source)
	if _, err := new(Plan).parse(t.source); err != nil {
		return errors.New(strings.TrimPrefix(err.Error(), "template: :"))
	}
	return nil
}

// maxNesting bounds how deeply values may name each other.
const maxNesting = 16

func (p *Plan) parse(source string) (*template.Template, error) {
	return template.New("").Funcs(template.FuncMap{
		"env": p.variable, "setting": p.setting, "names": p.names, "file": p.file, "value": p.value, "argument": p.argument,
		"match": match, "json": asJSON, "list": func(items ...string) []string { return items },
		"url": func() string { return p.url }, "key": func() bool { return p.Key != "" },
		"relay": func() string { return p.place.Relay }, "token": func() string { return p.place.Token },
		"workspace": func() string { return p.place.Workspace }, "home": func() string { return p.place.Home },
		"conversations": p.conversations,
	}).Parse(source)
}

// render returns what a template stands for, without space around it. It keeps the first error in p.err.
func (p *Plan) render(source string) string {
	if p.depth++; p.depth > maxNesting && p.err == nil {
		p.err = p.Profile.errorNear(source, errors.New("values name each other in a circle"))
	}
	defer func() { p.depth-- }()
	if p.err != nil {
		return ""
	}
	var result strings.Builder
	t, err := p.parse(source)
	if err == nil {
		err = t.Execute(&result, nil)
	}
	if err != nil && p.err == nil {
		p.err = p.Profile.errorNear(source, err)
	}
	return strings.TrimSpace(result.String())
}

func (p *Plan) variable(name string) string {
	if p.findingKey && name != "" {
		p.keyVariables = append(p.keyVariables, name)
	}
	return os.Getenv(name)
}

func (p *Plan) value(name string) (string, error) {
	t, ok := p.Profile.Values[name]
	if !ok {
		return "", fmt.Errorf("[values] has no %q", name)
	}
	return p.render(t.source), nil
}

// argument returns the value that the user has given the agent for one of these flags.
func (p *Plan) argument(flags ...string) (value string) {
	for i, word := range p.Args {
		if flag, joined, ok := strings.Cut(word, "="); ok && slices.Contains(flags, flag) {
			value = joined
		} else if slices.Contains(flags, word) && i+1 < len(p.Args) {
			value = p.Args[i+1]
		}
	}
	return value
}

// realPath returns where the user has the file of that name, which is absolute or starts at home.
func (p *Plan) realPath(name string) string {
	if name = strings.TrimPrefix(name, "~/"); filepath.IsAbs(name) {
		return name
	}
	for from, to := range p.moved {
		if files.Under(name, from) {
			return to + name[len(from):]
		}
	}
	return filepath.Join(p.realHome, name)
}

// file returns the content of a real file, or "" if there is none.
func (p *Plan) file(name string) string {
	if name == "" {
		return ""
	}
	name = p.realPath(name)
	content, known := p.contents[name]
	if !known {
		raw, err := readText(name, maxSettings)
		if err != nil && !errors.Is(err, fs.ErrNotExist) && p.err == nil {
			p.err = err
		}
		content = string(raw)
		p.contents[name] = content
	}
	return content
}

// document returns a real settings file. A missing one is empty.
func (p *Plan) document(name string) document {
	d, err := parseDocument(name, []byte(p.file(name)))
	if err != nil && p.err == nil {
		p.err = fmt.Errorf("%s: %w", p.realPath(name), err)
	}
	return d
}

// setting returns a string of a real settings file, or "". Anything else that is set is given as JSON.
func (p *Plan) setting(name string, keys ...string) string {
	switch v := p.document(name).get(keys).(type) {
	case nil:
		return ""
	case string:
		return v
	default:
		return asJSON(v)
	}
}

// names returns the keys of a table in a real settings file, sorted and separated by spaces.
func (p *Plan) names(name string, keys ...string) string {
	table, _ := p.document(name).get(keys).(document)
	return strings.Join(table.keys(), " ")
}

// match returns what the last group of a regular expression finds in subject, or else all that it finds.
func match(expression, subject string) (string, error) {
	r, err := regexp.Compile(expression)
	if err != nil {
		return "", err
	}
	if found := r.FindStringSubmatch(subject); found != nil {
		return found[len(found)-1], nil
	}
	return "", nil
}

func asJSON(v any) string {
	encoded, _ := json.Marshal(v) // a value that JSON lacks, such as NaN, counts as unset
	return string(encoded)
}
