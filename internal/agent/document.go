package agent

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/tailscale/hujson"
)

// maxSettings is the size of the largest settings file. Claude Code's grows with every project.
const maxSettings = 64 << 20

// A document is the content of a settings file, or a table in it.
type document map[string]any

func isJSON(name string) bool { return path.Ext(name) == ".json" || path.Ext(name) == ".jsonc" }
func isTOML(name string) bool { return path.Ext(name) == ".toml" }

// parseDocument reads JSON with comments, TOML, or else lines of NAME=VALUE, going by the file's name.
func parseDocument(name string, content []byte) (document, error) {
	var table map[string]any
	var err error
	switch {
	case len(bytes.TrimSpace(content)) == 0:
	case isTOML(name):
		err = toml.Unmarshal(content, &table)
		if malformed, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ := malformed.Position()
			err = fmt.Errorf("line %d: %w", line, err)
		}
	case isJSON(name):
		if content, err = hujson.Standardize(content); err == nil {
			decoder := json.NewDecoder(bytes.NewReader(content))
			decoder.UseNumber()
			err = decoder.Decode(&table)
		}
	default:
		table = map[string]any{}
		for line := range strings.Lines(string(content)) {
			if key, value, ok := strings.Cut(strings.TrimPrefix(strings.TrimSpace(line), "export "), "="); ok {
				value, _, _ = strings.Cut(value, " #")
				table[strings.TrimSpace(key)] = strings.Trim(value, ` "'`)
			}
		}
	}
	return asDocument(table), err
}

// asDocument copies a table, and gives it and the tables in it the type document.
func asDocument(table map[string]any) document {
	d := document{}
	for key, v := range table {
		if inner, ok := v.(map[string]any); ok {
			v = asDocument(inner)
		}
		d[key] = v
	}
	return d
}

func (d document) encode(name string) ([]byte, error) {
	if isTOML(name) {
		return toml.Marshal(d)
	}
	return json.MarshalIndent(d, "", "  ")
}

func (d document) keys() []string { return slices.Sorted(maps.Keys(d)) }

func (d document) get(keys []string) (v any) {
	v = d
	for _, key := range keys {
		table, _ := v.(document)
		v = table[key]
	}
	return v
}

// set makes the tables on the way to the value.
func (d document) set(keys []string, v any) {
	for _, key := range keys[:len(keys)-1] {
		if _, ok := d[key].(document); !ok {
			d[key] = document{}
		}
		d = d[key].(document)
	}
	d[keys[len(keys)-1]] = v
}

// remove takes "*" for every key.
func (d document) remove(keys []string) {
	for key, v := range d {
		if inner, _ := v.(document); key != keys[0] && keys[0] != "*" {
			continue
		} else if len(keys) == 1 {
			delete(d, key)
		} else {
			inner.remove(keys[1:])
		}
	}
}

// each calls f for every value that is no table.
func (d document) each(above []string, f func(keys []string, v any)) {
	for key, v := range d {
		keys := append(slices.Clip(above), key)
		if inner, ok := v.(document); ok {
			inner.each(keys, f)
		} else {
			f(keys, v)
		}
	}
}
